//! pi sessions: a header, then entries that form a tree. Every branch was paid for, so every entry counts.

use std::path::Path;

use super::{Format, Identity, Narrator, Reader};
use crate::fact::{Change, Channel, Outcome};
use crate::snapshot::{Millis, StepKind, Tokens, Usage};
use crate::source::fields::Fields;

pub static FORMAT: Format = Format { name: "pi", is_document: false, identify, reader: |_| Box::<Pi>::default() };

#[derive(Default)]
struct Pi {
    /// When a fork was made; older entries are its parent's.
    forked: Option<Millis>,
    entries: u64,
}

fn identify(_: &Path, record: Fields) -> Option<Identity> {
    record.get("timestamp").date().filter(|_| record.get("type").is("session"))?;
    Some(Identity { id: record.get("id").string()?, parent: None, directory: record.get("cwd").string() })
}

pub fn is_redundant(path: &Path) -> bool {
    path.iter().any(|folder| folder == "subagent-artifacts")
}

impl Reader for Pi {
    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let (kind, at) = (record.get("type").str()?, record.get("timestamp").date());
        if at.zip(self.forked).is_some_and(|(at, forked)| at < forked) {
            return Some(());
        }
        narrator.advance(at);
        self.entries += 1;
        let id = format!("{}-{}", record.get("id").str().unwrap_or("entry"), self.entries);
        match kind {
            "session" => {
                narrator.session.agent = Some("pi".into());
                if let Some(parent) = record.get("parentSession").or(record.get("branchedFrom")).str() {
                    self.forked = at;
                    narrator.say(Change::Forked(
                        parent.trim_end_matches(".jsonl").rsplit(['_', '/', '\\']).next().map(str::to_owned),
                    ));
                }
            }
            "message" => message(&id, record.get("message"), narrator)?,
            "usage" | "compaction" | "branch_summary" => {
                if let Some(usage) = usage(record.get("usage")) {
                    narrator.step(&id, if kind == "usage" { StepKind::Agent } else { StepKind::Compaction });
                    narrator.used("usage", usage);
                }
            }
            "session_info" => narrator.entitle(record.get("name").string()),
            "model_change" | "thinking_level_change" | "custom" | "custom_message" | "label" => {}
            _ => narrator.unknown(kind),
        }
        Some(())
    }
}

fn message(id: &str, message: Fields, narrator: &mut Narrator) -> Option<()> {
    match message.get("role").str()? {
        "user" => narrator.prompt(message.get("content").text()),
        "assistant" => {
            narrator.session.model = message
                .get("provider")
                .str()
                .zip(message.get("model").str())
                .map(|(provider, model)| format!("{provider}/{model}"));
            narrator.step(id, StepKind::Agent);
            if let Some(usage) = usage(message.get("usage")) {
                narrator.used("usage", usage);
            }
            for block in message.get("content").items() {
                match block.get("type").str() {
                    Some("text") => narrator.text(Channel::Text, block.get("text").string().unwrap_or_default()),
                    Some("thinking") => {
                        narrator.text(Channel::Reasoning, block.get("thinking").string().unwrap_or_default());
                    }
                    Some("toolCall") => {
                        let (name, input) = (block.get("name").str()?, block.get("arguments"));
                        narrator.call(
                            block.get("id").str()?,
                            name,
                            input.value.clone(),
                            input.get("command").string().filter(|_| name == "bash"),
                        );
                    }
                    _ => {}
                }
            }
            let (reason, error) = (message.get("stopReason").string(), message.get("errorMessage").str().unwrap_or(""));
            let outcome = match reason.as_deref() {
                Some("error") => Outcome::failed(error),
                Some("aborted") => Outcome::aborted(error),
                _ => Outcome::COMPLETED,
            };
            narrator.set_outcome(outcome, reason);
        }
        "toolResult" => {
            if let Some(usage) = usage(message.get("usage")) {
                narrator.used(id, usage);
            }
            let (text, is_error) = (message.get("content").text(), message.get("isError").is_true());
            let failure_code =
                text.rsplit_once("Command exited with code ").and_then(|(_, code)| code.trim().parse().ok());
            let exit_code = if is_error { failure_code } else { message.get("toolName").is("bash").then_some(0) };
            narrator.result(message.get("toolCallId").str()?, is_error, text, exit_code);
        }
        _ => {}
    }
    Some(())
}

fn usage(usage: Fields) -> Option<Usage> {
    let count = |key: &str| usage.get(key).count();
    let (output, reasoning) = (count("output")?, count("reasoning"));
    let tokens = Tokens::new(
        count("input")?,
        output.saturating_sub(reasoning.unwrap_or(0)),
        reasoning,
        count("cacheRead"),
        count("cacheWrite"),
    );
    Some(Usage { tokens: Some(tokens), cost: usage.get("cost").get("total").amount() })
}
