//! What a run's rounds, subagents and fix cycles cost, from the same prices as `why`.

use std::collections::HashMap;

use metrics_core::price::Cost;
use metrics_core::snapshot::{FixCycle, MetricsOutput, Step, Subagent};
use metrics_core::why::Explanation;

/// In the order of `snapshot.rounds`.
pub fn of_rounds(snapshot: &MetricsOutput, explanation: &Explanation) -> Vec<Cost> {
    let mut sums: HashMap<_, Cost> = HashMap::new();
    for (step, cost) in steps(snapshot, explanation) {
        *sums.entry(step.round).or_default() += cost;
    }
    snapshot.rounds.iter().map(|round| sums.remove(&Some(round.index)).unwrap_or_default()).collect()
}

/// Of each subagent in `tree`, where it follows its parent: its own cost, and that with its subagents.
pub fn of_subagents(
    snapshot: &MetricsOutput,
    explanation: &Explanation,
    tree: &[(usize, &Subagent)],
) -> Vec<[Cost; 2]> {
    let children = snapshot.subagents.iter().zip(explanation.sessions.iter().skip(1));
    let own: HashMap<&str, Cost> =
        children.map(|(child, priced)| (child.session_id.as_str(), priced.list_cost)).collect();
    let of = |sums: &HashMap<&str, Cost>, id: &str| sums.get(id).copied().unwrap_or_default();
    let mut whole = own.clone();
    for (_, child) in tree.iter().rev() {
        let cost = of(&whole, &child.session_id);
        *whole.entry(&child.parent_id).or_default() += cost;
    }
    tree.iter().map(|(_, child)| [&own, &whole].map(|sums| of(sums, &child.session_id))).collect()
}

/// In the order of `snapshot.fix_cycles`. A cycle has the steps that began within it.
pub fn of_fix_cycles(snapshot: &MetricsOutput, explanation: &Explanation) -> Vec<Cost> {
    let mut steps: Vec<_> = steps(snapshot, explanation).collect();
    steps.sort_by_key(|(step, _)| step.start_time);
    let begun_by = |time| steps.partition_point(|(step, _)| step.start_time <= time);
    let cost = |cycle: &FixCycle| {
        let end = cycle.start_time.saturating_add(cycle.duration.max(0));
        steps[begun_by(cycle.start_time)..begun_by(end)].iter().map(|(_, cost)| *cost).sum()
    };
    snapshot.fix_cycles.iter().map(cost).collect()
}

fn steps<'a>(snapshot: &'a MetricsOutput, explanation: &'a Explanation) -> impl Iterator<Item = (&'a Step, Cost)> {
    snapshot.all_steps().zip(&explanation.steps).map(|((_, step), priced)| (step, priced.list_cost))
}
