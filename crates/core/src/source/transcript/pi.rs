//! pi sessions: a header, then entries that form a tree. Every branch was paid for, so every entry counts.

use std::path::Path;

use super::format::{Folder, Format, Identity, Program, Reader, Setting, Shape, is_within};
use super::narrator::{Narrator, tool_result};
use crate::fact::{Change, Channel, End};
use crate::snapshot::{Millis, Notice, Status, StepKind, Tokens, Usage};
use crate::source::fields::Fields;

pub static FORMAT: Format = Format {
    name: "pi",
    title: "pi",
    program: Some(Program {
        name: "pi",
        aliases: &["pi-coding-agent"],
        folders: &[
            Folder::InVariable("PI_CODING_AGENT_SESSION_DIR"),
            Folder::Under { variable: "PI_CODING_AGENT_DIR", default: ".pi/agent", name: "sessions" },
        ],
        archives: &[],
        is_imported_unasked: true,
    }),
    is_side_file: |path, _| is_within(path, "subagent-artifacts"),
    shape: Shape::Lines,
    identify,
    reader: || Box::<Pi>::default(),
};

#[derive(Default)]
struct Pi {
    /// When a fork was made; older entries are its parent's.
    forked: Option<Millis>,
    origin: String,
    /// The steps and the tokens among those entries.
    inherited: (u64, u64),
    has_own_messages: bool,
    entries: u64,
}

fn identify(_: &Path, record: Fields) -> Option<Identity> {
    let began = Some(record.get("timestamp").date().filter(|_| record.get("type").is("session"))?);
    Some(Identity { id: record.get("id").string()?, parent: None, directory: record.get("cwd").string(), began })
}

impl Reader for Pi {
    fn begin_session(&mut self, _: Setting, _: &mut Narrator) {
        *self = Self::default();
    }

    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let (kind, at) = (record.get("type").str()?, record.get("timestamp").date());
        if at.zip(self.forked).is_some_and(|(at, forked)| at < forked) {
            if let Some(usage) = usage(record.get("message").get("usage")) {
                self.inherited =
                    (self.inherited.0 + 1, self.inherited.1.saturating_add(usage.total_tokens().unwrap_or(0)));
            }
            return Some(());
        }
        // An export's header has the time of the export, which is later than all its entries.
        narrator.advance(at.filter(|_| kind != "session"));
        self.has_own_messages |= kind == "message";
        self.entries += 1;
        let id = format!("{}-{}", record.get("id").str().unwrap_or("entry"), self.entries);
        match kind {
            "session" => {
                narrator.session.agent = Some("pi".into());
                narrator.session.effort = record.get("thinkingLevel").string();
                if let Some(parent) = record.get("parentSession").or(record.get("branchedFrom")).str() {
                    self.forked = at;
                    self.origin =
                        parent.trim_end_matches(".jsonl").rsplit(['_', '/', '\\']).next().unwrap_or("").into();
                    narrator.say(Change::Forked(Some(self.origin.clone())));
                }
            }
            "message" => message(&id, record.get("message"), narrator)?,
            "usage" | "compaction" | "branch_summary" => aside(&id, kind, record, narrator),
            "thinking_level_change" => narrator.session.effort = record.get("thinkingLevel").string(),
            "session_info" => narrator.entitle(record.get("name").string()),
            "model_change" | "context_edit" | "custom" | "custom_message" | "label" => {}
            _ => narrator.unknown(kind),
        }
        Some(())
    }

    fn end_session(&mut self, narrator: &mut Narrator) {
        if narrator.session.owes_reply {
            narrator.break_off_turn();
        }
        if let (steps @ 1.., tokens) = self.inherited
            && !self.has_own_messages
        {
            narrator.notice(Notice::Inherited { origin: self.origin.clone(), steps, tokens });
        }
    }
}

/// Emits a step for a request outside the conversation, such as one that writes a summary.
fn aside(id: &str, kind: &str, entry: Fields, narrator: &mut Narrator) {
    let (is_counted, is_summary) = (usage(entry.get("usage")).is_some(), kind != "usage");
    let (own_model, owed_reply) = (narrator.session.model.clone(), narrator.session.owes_reply);
    if !is_counted && !is_summary {
        return;
    } else if !is_counted {
        // Older versions don't say when the summary was asked for, so the idle time before it is not its own.
        narrator.wake();
    }
    narrator.session.model = model(entry).or(own_model.clone());
    narrator.step(id, if is_summary { StepKind::Compaction } else { StepKind::Agent });
    spend(entry.get("usage"), narrator);
    if !is_counted && entry.get("fromHook").is_true() {
        narrator.used("usage", Usage::ZERO);
    }
    (narrator.session.model, narrator.session.owes_reply) = (own_model, owed_reply);
}

fn model(entry: Fields) -> Option<String> {
    Some(format!("{}/{}", entry.get("provider").str()?, entry.get("model").str()?))
}

fn spend(reported: Fields, narrator: &mut Narrator) {
    if let Some(usage) = usage(reported) {
        narrator.used("usage", usage);
        narrator.cached_for_an_hour(reported.get("cacheWrite1h").count());
    }
}

fn message(id: &str, message: Fields, narrator: &mut Narrator) -> Option<()> {
    match message.get("role").str()? {
        "user" => {
            if narrator.session.owes_reply && narrator.awaits_results() {
                narrator.break_off_turn();
            }
            narrator.prompt(message.get("content").text());
        }
        "assistant" => {
            narrator.session.model = model(message);
            narrator.session.effort = message.get("thinkingLevel").string().or(narrator.session.effort.take());
            // The entry was written when the reply was complete, and the message when its request left.
            narrator.step_sent_at(id, message.get("timestamp").millis());
            spend(message.get("usage"), narrator);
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
                Some("error") => End::failed(error),
                Some("aborted") => End::aborted(error),
                _ => End::COMPLETED,
            };
            narrator.session.owes_reply &= outcome.status == Status::Completed;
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
            narrator.result(message.get("toolCallId").str()?, tool_result(is_error, text, exit_code));
        }
        _ => {}
    }
    Some(())
}

pub(crate) fn usage(usage: Fields) -> Option<Usage> {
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
