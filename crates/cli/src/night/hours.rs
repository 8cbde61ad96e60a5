//! Where the time of many runs went.

use std::cmp::Reverse;

use serde::Serialize;

use super::studied::Studied;
use super::timing::{MOST_COMMANDS, SlowCommand};
use metrics_core::snapshot::{Millis, WaitKind, Waits};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Time {
    #[serde(flatten)]
    pub waits: Waits,
    pub idle_ms: Millis,
    /// Runs whose time is not in the sums, since it was not recorded by kind.
    pub untimed_runs: usize,
    pub slowest_commands: Vec<SlowCommand>,
}

/// `None` if no run's time is known.
pub fn of(runs: &[Studied]) -> Option<Time> {
    let (waits, idle_ms) = runs.iter().filter_map(|run| run.study.waits).reduce(|(mut sum, idle), (waits, more)| {
        for kind in WaitKind::ALL {
            *sum.slot(kind) = sum.of(kind).saturating_add(waits.of(kind));
        }
        (sum, idle.saturating_add(more))
    })?;
    let mut commands: Vec<_> =
        runs.iter().flat_map(|run| run.study.commands.iter().map(move |command| (run, command))).collect();
    commands.sort_by_key(|(_, command)| Reverse(command.duration_ms));
    let slowest = (commands.into_iter().take(MOST_COMMANDS))
        .map(|(run, command)| SlowCommand { job: run.entry.head.header.job.clone(), ..command.clone() });
    let untimed_runs = runs.iter().filter(|run| run.study.waits.is_none()).count();
    Some(Time { waits, idle_ms, untimed_runs, slowest_commands: slowest.collect() })
}
