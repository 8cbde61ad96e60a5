//! Where the time of many runs went.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::studied::Studied;
use crate::view::text;
use metrics_core::command::effect;
use metrics_core::snapshot::{MetricsOutput, Millis, WaitKind, Waits};

const MOST_COMMANDS: usize = 5;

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

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SlowCommand {
    pub job: Option<String>,
    /// That of the subagent, if one ran it.
    pub session_id: String,
    pub call_id: String,
    /// It is text.
    pub command: String,
    /// Less any wait for permission.
    pub duration_ms: Millis,
}

/// Their `job` is left out, since a label may change it.
pub fn slowest_commands(snapshot: &MetricsOutput) -> Vec<SlowCommand> {
    let calls = snapshot.all_steps().flat_map(|(session, step)| step.tools.iter().map(move |call| (session, call)));
    let mut commands: Vec<_> = calls
        .filter_map(|(session, call)| {
            Some((call.duration.saturating_sub(call.wait_ms), session, call, effect::command_line(call)?))
        })
        .filter(|(millis, ..)| *millis > 0)
        .collect();
    commands.sort_by_key(|(millis, ..)| Reverse(*millis));
    let slowest = commands.into_iter().take(MOST_COMMANDS).map(|(duration_ms, session, call, line)| SlowCommand {
        job: None,
        session_id: session.to_owned(),
        call_id: call.call_id.clone(),
        command: text::shorten(&text::one_line(line), 200).into_owned(),
        duration_ms,
    });
    slowest.collect()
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
