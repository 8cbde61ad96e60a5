//! Names what lost a cache, from evidence alone.

use std::collections::{HashMap, HashSet};

use super::{Pair, idle, reasoning};
use crate::snapshot::{ChangedPart, OfferedTool, Requests, Rewrite, RewriteKind, Setup, SystemPrompt};
use crate::why::finding::{BreakReason, Cause};
use crate::why::run::{Priced, PricedRun};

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
    let reported = match after.step.cache_miss {
        Some(ChangedPart::Model) => return BreakReason::Reported(Cause::Model),
        Some(ChangedPart::Tools) => return BreakReason::Reported(Cause::Tools),
        Some(ChangedPart::SystemPrompt) => return BreakReason::Reported(Cause::SystemPrompt),
        // What follows may tell how they changed.
        Some(ChangedPart::Messages) => Some(BreakReason::Reported(Cause::History)),
        _ => None,
    };
    if was(RewriteKind::Compaction) || since.iter().any(Priced::is_compaction) {
        return BreakReason::Compaction;
    }
    if was(RewriteKind::Pruning) || since.iter().any(|priced| priced.follows_pruning) {
        return BreakReason::Pruning;
    }
    let edit = rewrites().next().map(|Rewrite { kept_messages, .. }| BreakReason::Edit { kept_messages });
    let is_revert = was(RewriteKind::Revert) || before.step.reverted && !after.step.reverted;
    let history = if is_revert { Some(BreakReason::Revert) } else { edit.map(|edit| agent.clone().unwrap_or(edit)) };
    let history = history.or_else(|| reasoning::stops_the_read(run, pair).then_some(BreakReason::DroppedReasoning));
    let (history, idle) = (history.or(reported), idle::of(run, pair));
    // A changed message leaves the system prompt readable, so it can't be why nothing at all was read.
    let (first, second) = if pair.read == 0 { (idle, history) } else { (history, idle) };
    let is_recorded =
        [before, after].iter().all(|priced| priced.setup.is_some_and(|told| told.system_prompt.is_some()));
    let by_size =
        || shrunk(run, pair).or_else(|| reasoning::left_the_prompt(run, pair).then_some(BreakReason::DroppedReasoning));
    first.or(second).or(agent).or_else(by_size).unwrap_or(BreakReason::Unknown { is_recorded })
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

/// A prompt that lost this much can't have kept its earlier messages as they were.
fn shrunk(run: &PricedRun, pair: Pair) -> Option<BreakReason> {
    let (before, after) = (&run.steps[pair.before], &run.steps[pair.step]);
    let (earlier, later) = (before.turn()?.prompt(), after.turn()?.prompt());
    // A step's tokens are those of all its attempts, and a recorded request speaks for itself.
    let is_telling = before.step.attempts.len() <= 1 && after.step.request.is_none_or(|sent| sent.messages.is_none());
    (is_telling && later < earlier - earlier / 5).then(|| BreakReason::Shrunk { tokens: earlier - later })
}
