//! What a snapshot knows to be missing from its totals. With any gap, they are a lower bound.

use crate::snapshot::{Gap, GapKind, MetricsOutput};

pub fn gaps(snapshot: &MetricsOutput) -> Vec<Gap> {
    let (totals, diagnostics) = (&snapshot.totals, &snapshot.diagnostics);
    let count = |kind| match kind {
        GapKind::UnreportedSteps => totals.unreported_steps,
        GapKind::LostSubagents => {
            snapshot.subagents.iter().filter(|child| child.steps.is_empty() && child.usage.tokens.is_none()).count()
                as u64
        }
        // A bill counts all output, and what the steps lack of it is overhead.
        GapKind::UncountedOutput => {
            let unbilled = snapshot.all_steps().filter(|(_, step)| step.usage.cost.is_none());
            unbilled.filter_map(|(_, step)| step.uncounted_output_bytes()).count() as u64
        }
        GapKind::Unrecorded => u64::from(!totals.unrecorded.is_nothing()),
        GapKind::DroppedEvents => diagnostics.dropped_events,
        GapKind::UnreadableRecords => diagnostics.malformed_events,
        _ => diagnostics.notices.iter().filter(|notice| notice.gap() == Some(kind)).count() as u64,
    };
    GapKind::ALL.into_iter().map(|kind| Gap { kind, count: count(kind) }).filter(|gap| gap.count > 0).collect()
}
