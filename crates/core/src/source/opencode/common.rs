//! The shapes that both generations share.

use crate::fact::{Change, Purpose, ToolChange};
use crate::snapshot::{Decision, Todo, Tokens, Usage};
use crate::source::fields::Fields;

/// The `tokens` and `cost` of `holder`; `None` when it has no usable tokens.
pub fn usage(holder: Fields) -> Option<Usage> {
    let (tokens, cache) = (holder.get("tokens"), holder.get("tokens").get("cache"));
    let (input, output, reasoning) =
        (tokens.get("input").count()?, tokens.get("output").count()?, tokens.get("reasoning").count());
    let counted = Tokens::new(input, output, reasoning, cache.get("read").count(), cache.get("write").count());
    // Early 1.x releases count reasoning inside the output too, which their own total gives away.
    let doubled = reasoning
        .filter(|&reasoning| tokens.get("total").count() == Some(counted.total - reasoning))
        .unwrap_or(0)
        .min(output);
    let tokens = Tokens { output: output - doubled, total: counted.total - doubled, ..counted };
    Some(Usage { tokens: Some(tokens), cost: holder.get("cost").amount() })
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
        "patch" | "apply_patch" => text("patchText").map(|patch| Purpose::Write(patched_files(&patch))),
        "todowrite" => input.value["todos"].is_array().then(|| Purpose::Plan(todos(input.get("todos")))),
        "grep" | "glob" | "list" | "lsp" | "webfetch" | "websearch" | "codesearch" | "todoread" | "question"
        | "skill" | "task" | "subagent" => Some(Purpose::Look),
        _ => None,
    };
    ToolChange::Started { input: input.value.clone(), purpose: purpose.unwrap_or(Purpose::Other) }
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

fn patched_files(patch: &str) -> Vec<String> {
    let file = |line: &str| {
        line.strip_prefix("*** Add File: ")
            .or_else(|| line.strip_prefix("*** Update File: "))
            .map(|path| path.trim().into())
    };
    patch.lines().filter_map(file).collect()
}
