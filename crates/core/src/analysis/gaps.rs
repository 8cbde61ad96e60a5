//! What a snapshot itself knows to be missing from its totals, which makes them a lower bound.

use crate::fact::SPEND_GAP;
use crate::snapshot::MetricsOutput;

/// How the warning about a break in a server's event stream begins.
pub const STREAM_GAP: &str = "The event stream has a gap";

/// Why the run may have spent more tokens than `totals` says, in words; empty when nothing is known to be missing.
pub fn token_gaps(snapshot: &MetricsOutput) -> Vec<String> {
    let (totals, diagnostics) = (&snapshot.totals, &snapshot.diagnostics);
    let lost_subagents =
        snapshot.subagents.iter().filter(|subagent| subagent.steps.is_empty() && subagent.usage.tokens.is_none());
    let stream_gaps = diagnostics.warnings.iter().filter(|warning| warning.starts_with(STREAM_GAP));
    [
        counted(totals.unreported_steps, "step", "reported no usage"),
        counted(lost_subagents.count() as u64, "subagent", "left no record"),
        (!totals.unrecorded.is_nothing()).then(|| "some was billed while nothing recorded".into()),
        counted(diagnostics.dropped_events, "event", "got dropped"),
        counted(diagnostics.malformed_events, "record", "could not be read"),
        counted(stream_gaps.count() as u64, "break", "interrupted the event stream"),
    ]
    .into_iter()
    .flatten()
    .chain(diagnostics.warnings.iter().filter_map(|warning| warning.strip_prefix(SPEND_GAP).map(str::to_owned)))
    .collect()
}

/// Likewise for the cost, which also lacks the steps that have tokens but no price.
pub fn cost_gaps(snapshot: &MetricsOutput) -> Vec<String> {
    let costless =
        snapshot.all_steps().filter(|(_, step)| step.usage.total_tokens() > Some(0) && step.usage.cost.is_none());
    // A price of 0 for real tokens means that the host knows none.
    let unpriced = snapshot.totals.unpriced_steps + costless.count() as u64;
    token_gaps(snapshot).into_iter().chain(counted(unpriced, "step", "had no price")).collect()
}

fn counted(count: u64, noun: &str, predicate: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {noun}{} {predicate}", if count == 1 { "" } else { "s" }))
}
