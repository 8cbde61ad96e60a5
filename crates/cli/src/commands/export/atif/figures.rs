//! Tokens and cost in ATIF's terms: the prompt includes the cache, and the completion includes reasoning.

use serde_json::{Value, json};

use super::outline::Outline;
use crate::share::Shared;
use metrics_core::price::Cost;
use metrics_core::snapshot::Usage;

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
    let (usage, billed, list_cost) =
        outline.subagent.map_or((totals.usage, Cost::billed_run(totals), explanation.list_cost), |subagent| {
            let list_cost = outline.tree_steps().into_iter().map(|step| explanation.steps[step].list_cost).sum();
            (subagent.tree_usage, Cost::billed(subagent.tree_usage), list_cost)
        });
    let mut extra = extra(usage, list_cost);
    if outline.subagent.is_none() {
        let part = |usage: Usage| known(counts("", usage, Cost::billed(usage)));
        (extra["own"], extra["subagents"]) = (part(totals.own), part(totals.subagents));
        extra["outside_steps"] = part(totals.overhead);
        extra["cost_is_partial"] = billed.usd().map(|_| billed.is_partial).into();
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
        "list_cost_is_partial": list_cost.usd().and(list_cost.is_partial.then_some(true)),
    })
}
