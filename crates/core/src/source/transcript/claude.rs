//! Claude Code transcripts: one line per content block, with subagents in files of their own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Format, Identity, Narrator, Reader, Transcript};
use crate::fact::{Change, Channel, Description, Outcome};
use crate::snapshot::{StepKind, Tokens, Usage};
use crate::source::fields::Fields;

pub const NAME: &str = "claude";
pub static FORMAT: Format = Format {
    name: NAME,
    is_document: false,
    identify,
    reader: |file| Box::new(Claude { path: file.path.clone(), ..Claude::default() }),
};

/// Line types that say nothing about work or spend.
const UNINFORMATIVE: &[&str] = &[
    "agent-name",
    "agent-setting",
    "atis-latch",
    "attachment",
    "bridge-session",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "system",
    "worktree-state",
];
/// How user lines that no person typed as a prompt begin.
const NOT_PROMPTS: &[&str] = &["<local-command", "<task-notification", "<system-reminder", "<bash-std"];

#[derive(Default)]
struct Claude {
    path: PathBuf,
    /// The latest other session that a line named, and whether that one's own file is there.
    origin: Option<(String, bool)>,
    /// Per message: its first request's id, and the largest output so far. Early lines hold partial counts.
    messages: HashMap<String, (Option<String>, u64)>,
    is_described: bool,
}

fn identify(path: &Path, record: Fields) -> Option<Identity> {
    record.get("message").present().filter(|_| matches!(record.get("type").str(), Some("user" | "assistant")))?;
    let (session, directory) = (record.get("sessionId").string()?, record.get("cwd").string());
    Some(match record.get("agentId").str().filter(|_| record.get("isSidechain").is_true()) {
        Some(agent) => Identity { id: subagent_id(agent), parent: Some(session), directory },
        // A resumed session's file may open with copies of lines under its origin's id.
        None => Identity { id: uuid_in_name(path).map_or(session, str::to_owned), parent: None, directory },
    })
}

fn uuid_in_name(path: &Path) -> Option<&str> {
    path.file_stem()?
        .to_str()
        .filter(|stem| stem.len() == 36 && stem.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))
}

pub fn is_redundant(path: &Path) -> bool {
    path.ends_with("journal.jsonl") || path.to_string_lossy().ends_with(".meta.json")
}

pub fn subagent_files(transcript: &Transcript) -> Vec<PathBuf> {
    let entries =
        ignore::WalkBuilder::new(transcript.path.with_extension("").join("subagents")).standard_filters(false).build();
    let files = entries.flatten().map(ignore::DirEntry::into_path);
    files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl") && !is_redundant(path)).collect()
}

impl Reader for Claude {
    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let kind = record.get("type").str()?;
        match kind {
            "user" | "assistant" if self.is_copy(record, narrator) => {}
            "user" | "assistant" => {
                narrator.advance(record.get("timestamp").date());
                if !std::mem::replace(&mut self.is_described, true) {
                    self.describe(record, narrator);
                }
                if kind == "user" { user_line(record, narrator) } else { self.assistant_line(record, narrator) }?;
            }
            "summary" | "ai-title" | "custom-title" => {
                narrator
                    .entitle(record.get("customTitle").or(record.get("aiTitle")).or(record.get("summary")).string());
            }
            _ if UNINFORMATIVE.contains(&kind) => {}
            _ => narrator.unknown(kind),
        }
        Some(())
    }
}

impl Claude {
    /// Whether a line was paid for in another session, whose own file will tell of it.
    fn is_copy(&mut self, record: Fields, narrator: &mut Narrator) -> bool {
        let is_other = |named: &&str| uuid_in_name(&self.path).is_some_and(|own| own != *named);
        let Some(named) = record.get("sessionId").str().filter(is_other) else { return false };
        if self.origin.as_ref().is_none_or(|(known, _)| known != named) {
            self.origin = Some((named.into(), self.path.with_file_name(format!("{named}.jsonl")).is_file()));
            narrator.say(Change::Forked(Some(named.into())));
        }
        self.origin.as_ref().is_some_and(|(_, has_file)| *has_file)
    }

    fn describe(&self, record: Fields, narrator: &mut Narrator) {
        let beside = std::fs::read(self.path.with_extension("meta.json")).unwrap_or_default();
        let meta: serde_json::Value = serde_json::from_slice(&beside).unwrap_or_default();
        let agent = meta["agentType"].as_str().or(record.get("attributionAgent").str()).unwrap_or(NAME);
        narrator.session.agent = Some(agent.into());
        let (title, host_version) = (meta["description"].as_str().map(str::to_owned), record.get("version").string());
        narrator.say(Change::Described(Description { title, host_version, ..Description::default() }));
    }

    fn assistant_line(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let message = record.get("message").present()?;
        if message.get("model").is("<synthetic>") {
            if record.get("isApiErrorMessage").is_true() {
                narrator.end_turn(Outcome::failed(&message.get("content").text()));
            }
            return Some(());
        }
        let (id, request) = (message.get("id").or(record.get("uuid")).str()?, record.get("requestId").string());
        // Some gateways reuse a message's id for another request.
        let is_reused =
            self.messages.get(id).is_some_and(|(first, _)| first.is_some() && request.is_some() && *first != request);
        let id = if is_reused { format!("{id}/{}", request.as_deref()?) } else { id.into() };
        narrator.session.model = message.get("model").str().map(|model| format!("anthropic/{model}"));
        if !narrator.step(&id, StepKind::Agent) {
            return Some(());
        }
        let largest = &mut self.messages.entry(id).or_insert((request, 0)).1;
        let reported = message.get("usage");
        if let Some(output) = reported.get("output_tokens").count().filter(|output| output >= largest) {
            *largest = output;
            narrator.used("usage", usage(reported));
            for (index, advice) in reported
                .get("iterations")
                .items()
                .enumerate()
                .filter(|(_, item)| item.get("type").is("advisor_message"))
            {
                narrator.used(&format!("advisor{index}"), usage(advice));
            }
        }
        for block in message.get("content").items() {
            match block.get("type").str() {
                Some("text") => narrator.text(Channel::Text, block.get("text").string().unwrap_or_default()),
                Some("thinking") => {
                    narrator.text(Channel::Reasoning, block.get("thinking").string().unwrap_or_default());
                }
                Some("tool_use") => {
                    let (name, input) = (block.get("name").str()?, block.get("input"));
                    let command = input.get("command").string().filter(|_| matches!(name, "Bash" | "PowerShell"));
                    narrator.call(block.get("id").str()?, name, input.value.clone(), command);
                }
                _ => {}
            }
        }
        narrator.set_outcome(Outcome::COMPLETED, message.get("stop_reason").string());
        Some(())
    }
}

fn user_line(record: Fields, narrator: &mut Narrator) -> Option<()> {
    let content = record.get("message").get("content").present()?;
    let mut has_results = false;
    for block in content.items().filter(|block| block.get("type").is("tool_result")) {
        let (call, is_error, text) =
            (block.get("tool_use_id").str()?, block.get("is_error").is_true(), block.get("content").text());
        // The result's own usage describes only the subagent's last request, so only the link is taken.
        if let Some(agent) = record.get("toolUseResult").get("agentId").str() {
            narrator.delegate(call, &subagent_id(agent));
        }
        let failure_code = text.strip_prefix("Exit code ").and_then(|rest| rest.lines().next()?.parse().ok());
        let ran_command = record.get("toolUseResult").get("stdout").present().is_some();
        narrator.result(call, is_error, text, failure_code.or((ran_command && !is_error).then_some(0)));
        has_results = true;
    }
    let text = content.text();
    if text.starts_with("[Request interrupted") {
        narrator.end_turn(Outcome::aborted(&text));
    } else if record.get("isMeta").is_true() || record.get("isCompactSummary").is_true() || has_results {
    } else if NOT_PROMPTS.iter().any(|start| text.starts_with(start)) {
        narrator.end_turn(Outcome::COMPLETED);
    } else {
        narrator.prompt(text);
    }
    Some(())
}

fn usage(usage: Fields) -> Usage {
    let count = |key: &str| usage.get(key).count();
    let output = count("output_tokens").unwrap_or(0);
    let reasoning =
        usage.get("output_tokens_details").get("thinking_tokens").count().map(|thinking| thinking.min(output));
    let (read, written) = (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
    Usage {
        tokens: Some(Tokens::new(
            count("input_tokens").unwrap_or(0),
            output - reasoning.unwrap_or(0),
            reasoning,
            read,
            written,
        )),
        cost: None,
    }
}

fn subagent_id(agent: &str) -> String {
    format!("agent-{agent}")
}
