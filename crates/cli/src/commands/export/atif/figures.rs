//! Tokens and cost in ATIF's terms: the prompt includes the cache, and the completion includes reasoning.

use serde_json::{Value, json};

use super::outline::Outline;
use crate::share::Shared;
use metrics_core::price::Cost;
use metrics_core::snapshot::{Step, Usage};

/// Null when the step reported nothing.
pub fn of_step(usage: Usage, list_cost: Cost) -> Value {
    if usage == Usage::UNKNOWN {
        return Value::Null;
    }
    let mut metrics = counts("", usage, Cost::billed(usage));
    metrics["extra"] = known(extra(usage, list_cost));
    known(metrics)
}

pub fn of_trajectory(Shared { run, explanation }: &Shared, outline: &Outline) -> Value {
    let totals = &run.snapshot.totals;
    let (usage, billed, list_cost) = match outline.subagent.map(|subagent| subagent.tree_usage) {
        None => (totals.usage, Cost::from(run.snapshot.digest.billed), explanation.list_cost),
        Some(usage) if usage == Usage::UNKNOWN => (usage, Cost::UNKNOWN, Cost::UNKNOWN),
        Some(usage) => {
            let steps = outline.tree_steps();
            let is_unbilled = |step: &Step| !step.usage.is_nothing() && Cost::billed(step.usage).is_partial;
            let mut billed = Cost::billed(usage);
            billed.is_partial |= steps.iter().any(|(_, step)| is_unbilled(step));
            let reported = steps.iter().filter(|(_, step)| step.usage != Usage::UNKNOWN);
            (usage, billed, reported.map(|(position, _)| explanation.steps[*position].list_cost).sum())
        }
    };
    let mut extra = extra(usage, list_cost);
    extra["cost_is_partial"] = billed.usd().and(billed.is_lower_bound().then_some(true)).into();
    if outline.subagent.is_none() {
        let subagents = run.snapshot.subagents.iter().any(|subagent| subagent.usage != Usage::UNKNOWN);
        let subagents = if subagents { totals.subagents } else { Usage::UNKNOWN };
        for (name, part) in [("own", totals.own), ("subagents", subagents), ("outside_steps", totals.overhead)] {
            extra[name] = (part != Usage::UNKNOWN).then(|| known(counts("", part, Cost::billed(part)))).into();
        }
    }
    let mut metrics = counts("total_", usage, billed);
    (metrics["total_steps"], metrics["extra"]) = (outline.turns.len().into(), known(extra));
    known(metrics)
}

/// Leaves out the members that are unknown, as Harbor's own files do.
pub fn known(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, member| !member.is_null());
    }
    object
}

fn counts(prefix: &str, Usage { tokens, .. }: Usage, billed: Cost) -> Value {
    let counts = [
        ("prompt_tokens", json!(tokens.map(|tokens| tokens.prompt()))),
        ("completion_tokens", json!(tokens.map(|tokens| tokens.completion()))),
        ("cached_tokens", json!(tokens.and_then(|tokens| tokens.cache_read))),
        ("cost_usd", json!(billed)),
    ];
    counts.into_iter().map(|(name, count)| (format!("{prefix}{name}"), count)).collect()
}

fn extra(Usage { tokens, .. }: Usage, list_cost: Cost) -> Value {
    json!({
        "cache_write_tokens": tokens.and_then(|tokens| tokens.cache_write),
        "reasoning_tokens": tokens.and_then(|tokens| tokens.reasoning),
        "list_cost_usd": list_cost,
        "list_cost_is_estimate": list_cost.usd().map(|_| list_cost.is_estimate),
        "list_cost_is_partial": list_cost.usd().and(list_cost.is_lower_bound().then_some(true)),
    })
}
