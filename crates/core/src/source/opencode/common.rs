//! The shapes that both generations share.

use crate::fact::{Change, Purpose, ToolChange};
use crate::quota::Spent;
use crate::snapshot::{Decision, Todo, Tokens, Usage};
use crate::source::fields::Fields;

/// The `tokens` and `cost` of `holder`; `None` when it has no usable tokens.
pub fn usage(holder: Fields) -> Option<Usage> {
    let (tokens, cache) = (holder.get("tokens"), holder.get("tokens").get("cache"));
    let (mut reasoning, mut read, mut write) =
        (tokens.get("reasoning").count(), cache.get("read").count(), cache.get("write").count());
    let input = remainder(tokens.get("input"), &mut [&mut read, &mut write])?;
    let output = remainder(tokens.get("output"), &mut [&mut reasoning])?;
    let counted = Tokens::new(input, output, reasoning, read, write);
    // Early 1.x releases count reasoning inside the output too, which their own total gives away.
    let doubled = reasoning
        .filter(|&reasoning| tokens.get("total").count() == Some(counted.total - reasoning))
        .unwrap_or(0)
        .min(output);
    let tokens = Tokens { output: output - doubled, total: counted.total - doubled, ..counted };
    Some(Usage { tokens: Some(tokens), cost: holder.get("cost").amount() })
}

/// A count from which the host has subtracted `parts`. Where a provider's parts exceed their whole, old hosts stored
/// less than nothing. The whole is what was billed, so the parts give up the difference.
fn remainder(count: Fields, parts: &mut [&mut Option<u64>]) -> Option<u64> {
    let available: u64 = parts.iter().filter_map(|part| **part).sum();
    let negative = count.value.as_i64().filter(|&count| count < 0).map(i64::unsigned_abs);
    let Some(mut excess) = negative.filter(|&excess| excess <= available) else { return count.count() };
    for part in parts.iter_mut().filter_map(|part| part.as_mut()) {
        let taken = excess.min(*part);
        (*part, excess) = (*part - taken, excess - taken);
    }
    Some(0)
}

/// "provider/model", from any of the host's spellings.
pub fn model(holder: Fields) -> Option<String> {
    let name = holder.get("modelID").or(holder.get("id")).str()?;
    Some(format!("{}/{name}", holder.get("providerID").str()?))
}

pub fn started(tool: &str, input: Fields) -> ToolChange {
    // A tool's input is the model's writing, so a wrong type in it is no flaw of the event.
    let text = |key: &str| input.value[key].as_str().map(str::to_owned);
    let path = || text("filePath").or_else(|| text("path"));
    let purpose = match tool {
        "bash" | "shell" => text("command").map(Purpose::Shell),
        "read" => path().map(Purpose::Read),
        "write" | "edit" | "multiedit" => path().map(|path| Purpose::Write(vec![path])),
        "patch" | "apply_patch" => text("patchText").map(|patch| Purpose::Write(written_files(&patch))),
        "todowrite" => input.value["todos"].is_array().then(|| Purpose::Plan(todos(input.get("todos")))),
        "grep" | "glob" | "list" | "lsp" | "webfetch" | "websearch" | "codesearch" | "todoread" | "question"
        | "skill" | "task" | "subagent" => Some(Purpose::Look),
        _ => None,
    };
    ToolChange::Started {
        input: input.value.clone(),
        purpose: purpose.unwrap_or(Purpose::Other),
        directory: text("workdir"),
    }
}

pub fn todos(list: Fields) -> Vec<Todo> {
    let text = |todo: Fields, key: &str| todo.value[key].as_str().unwrap_or("").to_owned();
    list.items().map(|todo| Todo { content: text(todo, "content"), status: text(todo, "status") }).collect()
}

pub fn permission_reply(fields: Fields) -> Option<Change> {
    let decision = match fields.get("reply").str()? {
        "once" => Decision::Once,
        "always" => Decision::Always,
        "reject" => Decision::Reject,
        _ => return None,
    };
    Some(Change::Answered { ask: fields.get("requestID").string()?, decision })
}

fn written_files(patch: &str) -> Vec<String> {
    let file = |line: &str| {
        line.strip_prefix("*** Add File: ")
            .or_else(|| line.strip_prefix("*** Update File: "))
            .map(|path| path.trim().into())
    };
    patch.lines().filter_map(file).collect()
}

/// For an error of 2.x. Its own `provider.quota` is not believed, since it takes Alibaba's limit on concurrency for one.
pub fn spent_quota(error: &serde_json::Value) -> Option<Spent> {
    let [message, body] = [&error["message"], &error["response"]["body"]].map(|text| text.as_str().unwrap_or(""));
    Spent::in_error(message, body, error["retryAfterMs"].as_i64())
}

/// Whether 1.x's error for a call says that a person or a rule did not allow it. The error has no type to go by.
pub fn is_refusal(error: &str) -> bool {
    let error = error.trim_start_matches("Error: ");
    ["The user rejected permission", "The user has specified a rule"].iter().any(|start| error.starts_with(start))
}
