//! Caches that expired between two requests, and what filled the time.

use super::{Pair, lifetime};
use crate::command::effect::{self, Effect};
use crate::snapshot::{Millis, Step, ToolCall};
use crate::why::finding::{BreakReason, CallName, Filler};
use crate::why::run::{PricedRun, sent_at};

/// Claude Code stops a command after this long, unless the call names another limit.
const CLAUDE_TIMEOUT: Millis = 120_000;

pub fn of(run: &PricedRun, pair: Pair) -> Option<BreakReason> {
    let gap = sent_at(run.steps[pair.step].step).saturating_sub(sent_at(run.steps[pair.before].step));
    let lifetime = lifetime::of(run, pair).filter(|lifetime| gap > *lifetime)?;
    // Other sessions keep only the shared start alive, so a read far beyond it shows that the cache had not expired.
    let (_, first) = run.turns(&run.sessions[run.steps[pair.step].session]).next()?;
    let has_expired = pair.read <= first.prompt().saturating_mul(2);
    has_expired.then(|| BreakReason::Idle { gap, lifetime, filler: filler(run, pair, gap) })
}

fn filler(run: &PricedRun, pair: Pair, gap: Millis) -> Filler {
    let (before, after) = (run.steps[pair.before].step, run.steps[pair.step].step);
    let is_told = run.steps[pair.before + 1..=pair.step].iter().any(|priced| priced.told.is_some());
    let is_root = run.steps[pair.step].session == 0;
    let last_output = before.attempts.last().and_then(|attempt| attempt.last_output_at);
    let first_call = before.tools.first().map_or(Millis::MAX, |call| call.start_time);
    let mut times = vec![
        (sent_at(after).saturating_sub(after.start_time), Filler::Retries),
        (last_output.map_or(0, |at| at.min(first_call).saturating_sub(sent_at(before))), Filler::Generation),
        (
            after.start_time.saturating_sub(before.end_time()),
            if is_told && is_root { Filler::Person } else { Filler::Unknown },
        ),
    ];
    for ((step, _), call) in run.calls(pair.before..pair.step) {
        let work = work_of(run.steps[step].step, call);
        let wait = if effect::asks_a_person(call) { Filler::Answer } else { Filler::Approval };
        times.extend([(call.duration.saturating_sub(call.wait_ms), work), (call.wait_ms, wait)]);
    }
    let longest = times.into_iter().max_by_key(|(time, _)| *time).filter(|(time, _)| *time > gap / 3);
    longest.map_or(Filler::Unknown, |(_, filler)| filler)
}

fn work_of(step: &Step, call: &ToolCall) -> Filler {
    // A transcript times a call from when the model made it, so a wait for approval looks like work.
    if call.subagent_id.is_some() {
        Filler::Subagent
    } else if effect::asks_a_person(call) {
        Filler::Answer
    } else if step.is_imported() && should_have_ended(call) {
        Filler::PossibleApproval(CallName::of(call))
    } else {
        Filler::Tool(CallName::of(call))
    }
}

fn should_have_ended(call: &ToolCall) -> bool {
    let timeout = call.input["timeout"].as_i64().unwrap_or(CLAUDE_TIMEOUT);
    let outlived_its_limit = call.tool == "Bash" && call.duration > timeout.saturating_add(CLAUDE_TIMEOUT / 2);
    outlived_its_limit
        || matches!(effect::of(call), Effect::Reads(_) | Effect::Looks | Effect::Edits(_) | Effect::Organises)
}
