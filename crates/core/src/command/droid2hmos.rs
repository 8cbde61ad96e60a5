//! Recognises calls of the droid2hmos migration tool and reads their results. The tool has no public documentation,
//! so the reading is lenient; `docs/snapshot.md` lists what it assumes.

use serde_json::{Map, Value};

use super::shell::Command;
use crate::fact::ToolResult;
use crate::snapshot::{Droid2HmosCall, Droid2HmosRetry, ToolStatus};

const NAME: &str = "droid2hmos";
const FAILING: &[&str] = &["fail", "failed", "failure", "error", "errored", "fatal", "timeout", "timed"];
const SUCCEEDING: &[&str] = &["ok", "success", "succeeded", "passed", "completed", "done"];
const MAX_EVIDENCE: usize = 200;
/// How many times over a failed search may read the output, which keeps the search linear.
const MAX_REREADS: usize = 16;

pub(super) fn is_called(tool: &str, commands: &[Command]) -> bool {
    names_it(&tool.to_lowercase())
        || commands.iter().any(|command| {
            let is_entry_script = ["cli", "index", "main", "__main__"].contains(&command.program());
            !command.only_asks_for_help() && names_it(if is_entry_script { &command.path } else { command.program() })
        })
}

/// The members of a call that its output decides; all null where no result can be found.
pub fn read(output: &str) -> Droid2HmosCall {
    let Some(result) = find_result(output) else { return Droid2HmosCall::default() };
    let text = |value: Option<&Value>| value.and_then(Value::as_str).map(str::to_owned);
    let retry = result.get("retry").filter(|retry| retry.is_object() || retry.is_string());
    let mut evidence = Vec::new();
    for (_, value) in result.iter().filter(|(key, _)| key.to_lowercase().starts_with("evidence")) {
        collect_paths(value, &mut evidence);
    }
    Droid2HmosCall {
        status: text(result.get("status")),
        retry: retry.map(|retry| Droid2HmosRetry { kind: text(retry.get("kind").or(Some(retry))) }),
        summary: result
            .get("summary")
            .filter(|summary| !summary.is_null())
            .map(|summary| text(Some(summary)).unwrap_or_else(|| summary.to_string())),
        evidence,
        ..Droid2HmosCall::default()
    }
}

pub fn has_failed(call: &Droid2HmosCall, result: &ToolResult) -> bool {
    let status = call.status.as_deref().unwrap_or("").to_lowercase();
    let says = |words: &[&str]| status.split(['_', '-', ' ']).any(|word| words.contains(&word));
    result.status == ToolStatus::Error
        || says(FAILING)
        || !says(SUCCEEDING) && result.exit_code.is_some_and(|code| code != 0)
}

fn names_it(text: &str) -> bool {
    text.split(|character: char| !character.is_ascii_alphanumeric()).any(|word| word == NAME)
}

/// The last JSON object in the text that looks most like a result; log lines may be JSON too.
fn find_result(text: &str) -> Option<Map<String, Value>> {
    let mut best: Option<(usize, Map<String, Value>)> = None;
    let (mut from, mut budget) = (0, text.len().saturating_mul(MAX_REREADS));
    while let Some(start) = text[from..].find('{').map(|offset| from + offset) {
        let mut rest = &text.as_bytes()[start..];
        let parsed = serde_json::Deserializer::from_reader(&mut rest).into_iter::<Map<String, Value>>().next();
        let consumed = text.len() - start - rest.len();
        // All that follows is inside an object that was cut off, and no result of its own.
        if parsed.as_ref().is_some_and(|parsed| parsed.as_ref().is_err_and(serde_json::Error::is_eof)) {
            break;
        }
        let Some(Ok(object)) = parsed else {
            let Some(left) = budget.checked_sub(consumed) else { break };
            (from, budget) = (start + 1, left);
            continue;
        };
        from = start + consumed;
        let inner = ["result", "data", "structuredContent"].iter().filter_map(|key| object.get(*key)?.as_object());
        for candidate in inner.chain([&object]) {
            let score = likeness(candidate);
            if score > 0 && best.as_ref().is_none_or(|(highest, _)| score >= *highest) {
                best = Some((score, candidate.clone()));
            }
        }
    }
    best.map(|(_, object)| object)
}

fn likeness(object: &Map<String, Value>) -> usize {
    let has_details = object.keys().any(|key| key == "retry" || key == "summary" || key.starts_with("evidence"));
    2 * usize::from(object.get("status").is_some_and(Value::is_string)) + usize::from(has_details)
}

fn collect_paths(value: &Value, paths: &mut Vec<String>) {
    match value {
        Value::String(path) if paths.len() < MAX_EVIDENCE && !path.is_empty() && !paths.contains(path) => {
            paths.push(path.clone());
        }
        Value::Array(items) => items.iter().for_each(|item| collect_paths(item, paths)),
        Value::Object(members) => match members.get("path").or_else(|| members.get("file")) {
            Some(path) => collect_paths(path, paths),
            None => members.values().for_each(|member| collect_paths(member, paths)),
        },
        _ => {}
    }
}
