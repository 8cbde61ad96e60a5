//! What agents say of a run in the JSON lines that they print. Without a session file, it is all there is.

use std::cell::Cell;

use serde_json::Value;

use super::fields::Fields;
use super::transcript::{claude, codex, pi, record};
use crate::snapshot::{Tokens, Usage};

/// What the run spent. Codex's and Claude Code's totals include what a session that `is_resumed` spent before.
pub fn usage(output: &str, is_resumed: bool) -> Option<Usage> {
    let lines = output.lines().filter(|line| line.contains("\"usage\""));
    let lines: Vec<Value> = lines.filter_map(|line| record::parse(line.as_bytes())).collect();
    let flawed = Cell::default();
    let of_kind = |kind: &'static str| {
        lines.iter().map(|line| Fields::new(line, &flawed)).filter(move |line| line.get("type").is(kind))
    };
    if let Some(result) = of_kind("result").next_back() {
        let turns = of_kind("result").filter_map(|result| result.get("usage").present());
        return match cursor_usage(result.get("usage")) {
            Some(usage) => Some(usage),
            None if !is_resumed && result.get("modelUsage").present().is_some() => claude_bill(result),
            None => turns.map(|usage| claude::counts::Counts::of_response(usage).usage(None)).reduce(Usage::plus),
        };
    }
    if let Some(turn) = of_kind("turn.completed").next_back() {
        return codex::counts::Counts::of(turn.get("usage")).filter(|_| !is_resumed).map(codex::counts::Counts::usage);
    }
    // pi's last event repeats all of the run's messages, so it is whole even where the output lost its middle.
    of_kind("agent_end").next()?;
    let messages = of_kind("agent_end").flat_map(|end| end.get("messages").items());
    let summaries = of_kind("compaction_end").map(|end| end.get("result"));
    messages.chain(summaries).filter_map(|entry| pi::usage(entry.get("usage"))).reduce(Usage::plus)
}

/// Whether the run says that it failed. pi and cursor-agent can do so and still exit with 0.
pub fn reports_failure(output: &str) -> bool {
    let verdict = |line: &Value| match line["type"].as_str()? {
        "result" => Some(line["is_error"] == true),
        "message_end" if line["message"]["role"] == "assistant" => Some(line["message"]["stopReason"] == "error"),
        _ => None,
    };
    let lines = output.lines().rev().filter(|line| line.contains("\"is_error\"") || line.contains("\"stopReason\""));
    lines.filter_map(|line| record::parse(line.as_bytes())).find_map(|line| verdict(&line)).unwrap_or(false)
}

fn claude_bill(result: Fields) -> Option<Usage> {
    let models = result.get("modelUsage");
    let counts = models.value.as_object()?.keys().map(|name| claude::counts::Counts::of_bill(models.get(name)));
    Some(counts.reduce(claude::counts::Counts::plus)?.usage(result.get("total_cost_usd").amount()))
}

fn cursor_usage(usage: Fields) -> Option<Usage> {
    let read = usage.get("cacheReadTokens").or(usage.get("cacheReadInputTokens")).count();
    let written = usage.get("cacheWriteTokens").or(usage.get("cacheCreationInputTokens")).count();
    let tokens =
        Tokens::new(usage.get("inputTokens").count()?, usage.get("outputTokens").count()?, None, read, written);
    Some(Usage { tokens: Some(tokens), cost: None })
}
