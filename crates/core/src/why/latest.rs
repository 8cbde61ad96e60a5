//! The newest finding of a run that may still be working. It judges recent steps only, so it can be asked often.

use std::collections::HashMap;

use super::account::Account;
use super::finding::FindingKind;
use super::run::PricedRun;
use super::{cache, context, findings};
use crate::price::Prices;
use crate::snapshot::{LatestFinding, MetricsOutput, Millis};

const RECENT_STEPS: usize = 100;
/// A step is judged against the one before it, which a compaction may stand in front of.
const LEAD_STEPS: usize = 2;

pub fn latest_finding(snapshot: &MetricsOutput, prices: Prices) -> Option<LatestFinding> {
    let since = start_of_recent(snapshot);
    let run = PricedRun::tail(snapshot, prices, |steps| {
        match steps.iter().rev().take(RECENT_STEPS).take_while(|step| step.start_time >= since).count() {
            0 => steps.len(),
            recent => steps.len().saturating_sub(recent + LEAD_STEPS),
        }
    });
    let caching = cache::examine(&run);
    let account = Account::new(&run, context::trace(&run), &caching.breaks);
    let places: HashMap<_, _> =
        run.steps.iter().map(|priced| ((run.sessions[priced.session].id, &*priced.step.id), priced)).collect();
    let found = findings::find(&run, &account, caching);
    // Only a run's end shows that a tool was never used. Of findings that end together, the dearest counts.
    let dated = found.iter().rev().filter(|finding| finding.kind() != FindingKind::UnusedTools).filter_map(|finding| {
        let last = places.get(&(&*finding.session_id, &**finding.steps.last()?))?;
        (last.step.start_time >= since).then_some((finding, last))
    });
    let (finding, last) = dated.max_by_key(|(_, last)| last.step.start_time)?;
    let spans_steps = !matches!(finding.kind(), FindingKind::CacheBreak | FindingKind::LargeOutput);
    Some(LatestFinding {
        kind: finding.kind().into_str().into(),
        cause: finding.cause().map(|cause| cause.into_str().into()),
        at: last.step.start_time,
        tokens: finding.tokens,
        list_cost: finding.list_cost.usd(),
        is_estimate: finding.list_cost.is_estimate,
        is_partial: finding.list_cost.is_partial || spans_steps && run.sessions[last.session].skipped > 0,
    })
}

fn start_of_recent(snapshot: &MetricsOutput) -> Millis {
    let sessions = std::iter::once(&snapshot.steps).chain(snapshot.subagents.iter().map(|child| &child.steps));
    let steps = sessions.flat_map(|steps| steps.iter().rev().take(RECENT_STEPS));
    let mut starts: Vec<Millis> = steps.map(|step| step.start_time).collect();
    starts.len().checked_sub(RECENT_STEPS).map_or(Millis::MIN, |place| *starts.select_nth_unstable(place).1)
}
