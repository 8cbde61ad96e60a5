//! How long a tree has worked, and waited.

use crate::analysis;
use crate::ledger::Ledger;
use crate::snapshot::{Millis, WaitKind};
use crate::span;

/// The time in which any session worked, overlaps once, less the waits for a quota.
pub fn worked(ledger: &Ledger, now: Millis) -> Millis {
    let work = ledger.sessions.values().flat_map(|session| analysis::work_spans(session, now));
    span::covered(work.chain(ledger.quota_waits(now))) - ledger.quota_wait(now)
}

/// The longest of the waits that go on now. A command may be quiet for as long as it needs, and a wait for a quota has
/// a limit of its own.
pub fn longest_wait(ledger: &Ledger, now: Millis) -> Millis {
    use WaitKind::{Generation, ModelWait, Permission, Question, Retry};
    let activities = analysis::activities(ledger);
    let waits =
        activities.iter().filter(|doing| matches!(doing.state, Permission | Question | Retry | ModelWait | Generation));
    waits.filter(|wait| !wait.awaits_quota).map(|wait| now - wait.silent_since()).fold(0, Millis::max)
}
