//! Whether a request has overtaken the events that it must be judged by.

use crate::ledger::{Ledger, StepRecord};
use crate::snapshot::StepKind;
use crate::upcoming::Upcoming;

impl Upcoming {
    /// Whether the session's previous request has yet to report what it used.
    pub fn is_ahead_of(&self, ledger: &Ledger) -> bool {
        let is_this_one = |record: &StepRecord| {
            let step = &record.step;
            let is_retry = step.retries > Some(0) && step.first_token_latency.is_none();
            is_retry || step.kind == StepKind::Compaction && self.kind == Some(StepKind::Compaction)
        };
        let session = ledger.sessions.get(&self.session).filter(|_| self.may_overtake && self.kind.is_some());
        session.is_some_and(|session| match session.open_steps().last() {
            Some(record) => !is_this_one(record),
            None => session.awaiting_model.is_some(),
        })
    }
}
