//! Names what lost a cache, from evidence alone.

use std::collections::{HashMap, HashSet};

use super::{Pair, lifetime};
use crate::snapshot::{Millis, OfferedTool, Requests, Rewrite, RewriteKind, Setup, SystemPrompt};
use crate::why::finding::{BreakReason, CallName, Filler};
use crate::why::run::{Priced, PricedRun, sent_at};

const LINES_KEPT: usize = 5;
/// No tokenizer gets fewer bytes into a token of prose, so a prefix can't be more tokens than this allows.
const FEWEST_BYTES_PER_TOKEN: u64 = 2;

/// Of several changes, the one that comes first in the request, since a cache is lost from there on.
pub fn of(run: &PricedRun, pair: Pair) -> BreakReason {
    let (before, after) = (&run.steps[pair.before], &run.steps[pair.step]);
    let since = &run.steps[pair.before + 1..=pair.step];
    let rewrites = || since.iter().filter_map(|priced| priced.step.request.as_ref()?.rewrite);
    let was = |kind| rewrites().any(|rewrite| rewrite.kind == kind);
    let agent = (before.step.agent.as_ref().zip(after.step.agent.as_ref()))
        .filter(|(from, to)| from != to)
        .map(|(from, to)| BreakReason::Agent { from: from.clone(), to: to.clone() });

    if let Some(change) = model(before, after) {
        return change;
    }
    if let Some(change) = prefix(run, pair) {
        return agent.unwrap_or(change);
    }
    if was(RewriteKind::Compaction) || since.iter().any(Priced::is_compaction) {
        return BreakReason::Compaction;
    }
    if was(RewriteKind::Pruning) || since.iter().any(|priced| priced.follows_pruning) {
        return BreakReason::Pruning;
    }
    let edit = rewrites().next().map(|Rewrite { kept_messages, .. }| BreakReason::Edit { kept_messages });
    let is_revert = was(RewriteKind::Revert) || before.step.reverted && !after.step.reverted;
    let history = if is_revert { Some(BreakReason::Revert) } else { edit.map(|edit| agent.clone().unwrap_or(edit)) };
    // A changed message leaves the system prompt readable, so it can't be why nothing at all was read.
    let (first, second) = if pair.read == 0 { (idle(run, pair), history) } else { (history, idle(run, pair)) };
    let is_recorded =
        [before, after].iter().all(|priced| priced.setup.is_some_and(|told| told.system_prompt.is_some()));
    first.or(second).or(agent).unwrap_or(BreakReason::Unknown { is_recorded })
}

fn model(before: &Priced, after: &Priced) -> Option<BreakReason> {
    let (from, to) = before.step.model.clone().zip(after.step.model.clone())?;
    if from != to {
        return Some(BreakReason::Model { from, to });
    }
    let (old, new) = before.setup.zip(after.setup).filter(|(old, new)| old.variant != new.variant)?;
    let named = |setup: &Setup| format!("{to} ({})", setup.variant.as_deref().unwrap_or("default"));
    Some(BreakReason::Model { from: named(old), to: named(new) })
}

fn prefix(run: &PricedRun, pair: Pair) -> Option<BreakReason> {
    let requests = &*run.snapshot.requests;
    let (old, new) = run.steps[pair.before].setup.zip(run.steps[pair.step].setup)?;
    let change = tools(requests, old, new).or_else(|| {
        let (old, new) = requests.system_prompt(old).zip(requests.system_prompt(new))?;
        (old.digest != new.digest).then(|| lines(requests, old, new))
    })?;
    // A read that went well into the messages shows that the provider saw no change before them.
    let messages = run.steps[pair.before].step.request.as_ref().and_then(|request| request.length).unwrap_or(0);
    let system = requests.system_prompt(old).map_or(0, |prompt| prompt.bytes);
    let tools = requests.tools_of(old).into_iter().flatten().filter_map(|tool| tool.bytes).fold(0, u64::saturating_add);
    let by_own_size = system.saturating_add(tools) / FEWEST_BYTES_PER_TOKEN;
    let by_the_rest = pair.readable.saturating_sub(messages / 8);
    (pair.read <= by_own_size.max(by_the_rest)).then_some(change)
}

fn tools(requests: &Requests, old: &Setup, new: &Setup) -> Option<BreakReason> {
    if old.toolset == new.toolset {
        return None;
    }
    let (old, new): (Vec<_>, Vec<_>) = (requests.tools_of(old)?.collect(), requests.tools_of(new)?.collect());
    let names =
        |tools: &[&OfferedTool], others: &[&OfferedTool], differs: fn(&OfferedTool, Option<&OfferedTool>) -> bool| {
            let others: HashMap<_, _> = others.iter().map(|&tool| (&tool.name, tool)).collect();
            let differing = tools.iter().filter(|tool| differs(tool, others.get(&tool.name).copied()));
            differing.map(|tool| tool.name.clone()).collect()
        };
    Some(BreakReason::Tools {
        added: names(&new, &old, |_, other| other.is_none()),
        removed: names(&old, &new, |_, other| other.is_none()),
        changed: names(&new, &old, |tool, other| other.is_some_and(|other| other.digest != tool.digest)),
    })
}

fn lines(requests: &Requests, old: &SystemPrompt, new: &SystemPrompt) -> BreakReason {
    let only_in = |prompt, other| {
        let others: HashSet<&str> = requests.lines_of(other).map(str::trim).collect();
        let own = requests.lines_of(prompt).map(str::trim).filter(|line| !line.is_empty() && !others.contains(line));
        own.take(LINES_KEPT).map(Into::into).collect()
    };
    BreakReason::SystemPrompt { added: only_in(new, old), removed: only_in(old, new) }
}

fn idle(run: &PricedRun, pair: Pair) -> Option<BreakReason> {
    let gap = sent_at(run.steps[pair.step].step).saturating_sub(sent_at(run.steps[pair.before].step));
    let lifetime = lifetime::of(run, pair).filter(|lifetime| gap > *lifetime)?;
    Some(BreakReason::Idle { gap, lifetime, filler: filler(run, pair, gap) })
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
    for (_, call) in run.calls(pair.before..pair.step) {
        let work = if call.subagent_id.is_some() { Filler::Subagent } else { Filler::Tool(CallName::of(call)) };
        times.extend([(call.duration.saturating_sub(call.wait_ms), work), (call.wait_ms, Filler::Approval)]);
    }
    let longest = times.into_iter().max_by_key(|(time, _)| *time).filter(|(time, _)| *time > gap / 3);
    longest.map_or(Filler::Unknown, |(_, filler)| filler)
}
