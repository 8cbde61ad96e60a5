//! Reads Claude Code's lines: which are prompts, which responses, and how each turn ends.

use std::cell::Cell;
use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::bill::{Account, Charge, Spend};
use super::calls::{Calls, subagent_id, tagged};
use super::copies;
use super::counts::Counts;
use super::responses::{Responses, extra_requests};
use crate::fact::{Change, Channel, Description, End};
use crate::snapshot::{ChangedPart, Millis, Speed, StepKind, StopCause};
use crate::source::fields::Fields;
use crate::source::transcript::format::{Reader, Setting};
use crate::source::transcript::narrator::{Narrator, hash_of};

/// Line types that say nothing about work or spend.
const UNINFORMATIVE: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "content-replacement",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "relocated",
    "tag",
    "tools-used",
    "worktree-state",
];
/// Lines that start like this record a command that the user ran without the model.
const LOCAL: &[&str] = &["<local-command", "<bash-input", "<bash-std"];
/// Lines that start like this are Claude Code's own messages to the model, and not the user's prompts.
const NOTICES: &[&str] = &["<task-notification", "<system-reminder"];

#[derive(Default)]
pub struct Claude {
    root: Option<String>,
    account: Account,
    /// Hashes of the response lines read so far in the tree. A subagent's file may start with copies of its parent's.
    told: HashSet<u64>,
    session: Session,
    /// By subagent whose own file has not been read: its parent, and the lines of it that the parent's file repeats.
    relayed: IndexMap<String, (String, Vec<Value>)>,
}

#[derive(Default)]
struct Session {
    is_root: bool,
    notes: Value,
    copies: HashSet<u64>,
    own_since: Option<Millis>,
    /// Hashes of the lines read so far, because resuming a session can write a line again.
    seen: HashSet<u64>,
    responses: Responses,
    calls: Calls,
    has_own_lines: bool,
    /// The latest response's step, and the name under which the bill knows its model.
    step: Option<String>,
    billed_model: String,
    /// A slash command and its time. It is a prompt only if it reaches the model.
    command: Option<(String, Millis)>,
    /// The latest line doesn't end its response.
    is_mid_response: bool,
    /// Some versions leave out why a response stopped, so there its absence says nothing.
    omits_stop_reasons: bool,
    states_stop_reasons: bool,
    /// A request has been sent, and no response to it has been read yet.
    awaits_model: bool,
    /// A bill has come since the latest line, so the process ended in good order.
    is_billed: bool,
}

impl Reader for Claude {
    fn begin_session(&mut self, Setting { identity, notes, inheritance, .. }: Setting, narrator: &mut Narrator) {
        self.relayed.shift_remove(&identity.id);
        self.session = Session {
            is_root: *self.root.get_or_insert_with(|| identity.id.clone()) == identity.id,
            notes: notes.clone(),
            copies: inheritance.copies.clone(),
            own_since: inheritance.own_since,
            ..Session::default()
        };
        if inheritance.origin.is_some() {
            narrator.say(Change::Forked(inheritance.origin.clone()));
        }
        for (at, bill) in &inheritance.bills {
            self.account.inherit(*at, bill);
        }
    }

    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let kind = record.get("type").str()?;
        match kind {
            "user" | "assistant" | "attachment" | "system" if self.is_copy(record) => {}
            "user" | "assistant" => {
                self.begin_line(record, narrator);
                return if kind == "user" { self.user(record, narrator) } else { self.assistant(record, narrator) };
            }
            "attachment" => self.attachment(record, narrator),
            "system" => self.system(record, narrator),
            "progress" => self.progress(record, narrator),
            "api-request" => self.session.awaits_model = true,
            // A task's end is queued when it happens, and reaches the model later.
            "queue-operation" => {
                let (text, at) = (record.get("content").text(), record.get("timestamp").date());
                if text.starts_with(NOTICES[0]) {
                    self.session.calls.notice(&text, at.unwrap_or(narrator.now()), narrator);
                }
            }
            "cost-state" if !self.session.is_root => {}
            // A bill among a fork's copies is its origin's.
            "cost-state" if !self.session.has_own_lines => self.account.inherit(0, record.value),
            "cost-state" => {
                self.account.note_bill(record)?;
                self.session.is_billed = true;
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

    fn end_session(&mut self, narrator: &mut Narrator) {
        if self.session.awaits_model {
            self.take_command(narrator);
        }
        if self.session.notes["finished"] != true {
            self.end_unfinished_turn(narrator);
        }
    }

    fn end_tree(&mut self, narrator: &mut Narrator) {
        self.retell_relayed(narrator);
        self.account.settle(self.root.as_deref().unwrap_or(""), narrator);
    }
}

impl Claude {
    /// Whether a line was paid for in another session, or has been read before.
    fn is_copy(&mut self, record: Fields) -> bool {
        let (session, at) = (&mut self.session, record.get("timestamp").date());
        if !session.copies.is_empty() && copies::key_of(record.value).is_some_and(|key| session.copies.contains(&key))
            || at.is_some_and(|at| Some(at) < session.own_since)
        {
            self.account.note_copy(at.unwrap_or(0));
            return true;
        }
        let message = record.get("message");
        let written = (record.get("type").value, message.get("id").value, message.get("usage").value);
        record.get("uuid").str().is_some_and(|uuid| !session.seen.insert(hash_of((uuid, at, written))))
    }

    /// Some versions repeat a subagent's calls and results in its parent's file, to show its progress.
    fn progress(&mut self, record: Fields, narrator: &Narrator) {
        let data = record.get("data");
        if let Some(agent) = data.get("agentId").str().filter(|_| data.get("type").is("agent_progress"))
            && self.session.has_own_lines
            && !self.is_copy(record)
        {
            let entry = self.relayed.entry(subagent_id(agent));
            entry
                .or_insert_with(|| (narrator.session.id.clone(), Vec::new()))
                .1
                .push(data.get("message").value.clone());
        }
    }

    /// Reads the subagents that have no file from what their parents repeated, which lacks their last answer.
    fn retell_relayed(&mut self, narrator: &mut Narrator) {
        for (id, (parent, lines)) in std::mem::take(&mut self.relayed) {
            self.session = Session::default();
            narrator.begin_session(id);
            narrator.advance(lines.iter().find_map(|line| Fields::new(line, &Cell::default()).get("timestamp").date()));
            narrator.say(Change::Described(Description { parent: Some(parent), ..Description::default() }));
            for line in &lines {
                self.record(Fields::new(line, &Cell::default()), narrator);
            }
            narrator.end_turn(End::COMPLETED);
        }
    }

    fn begin_line(&mut self, record: Fields, narrator: &mut Narrator) {
        narrator.advance(record.get("timestamp").date());
        if self.session.is_root {
            self.account.note_line(narrator.now());
        }
        if !std::mem::replace(&mut self.session.has_own_lines, true) {
            let notes = &self.session.notes;
            let agent = notes["agentType"].as_str().or(record.get("attributionAgent").str()).unwrap_or("claude");
            narrator.session.agent = Some(agent.into());
            let (title, host_version) =
                (notes["description"].as_str().map(str::to_owned), record.get("version").string());
            narrator.say(Change::Described(Description { title, host_version, ..Description::default() }));
        }
    }

    /// The process is gone, so a turn that still goes on was cut short. Returns whether there was one.
    fn end_unfinished_turn(&mut self, narrator: &mut Narrator) -> bool {
        let is_mid_response = std::mem::take(&mut self.session.is_mid_response);
        if !narrator.session.owes_reply && !is_mid_response {
            return false;
        }
        if self.session.is_billed && !self.session.awaits_model {
            narrator.abort_turn(StopCause::AgentExited);
        } else {
            narrator.break_off_turn();
        }
        true
    }

    fn end_turn(&mut self, outcome: End, narrator: &mut Narrator) {
        self.session.is_mid_response = false;
        narrator.end_turn(outcome);
    }

    fn prompt(&mut self, text: String, typed: Millis, narrator: &mut Narrator) {
        self.session.responses.note_prompt();
        self.session.calls.forget_early_results();
        (self.session.command, self.session.is_mid_response, self.session.is_billed) = (None, false, false);
        narrator.queued_prompt(text, typed);
    }

    fn take_command(&mut self, narrator: &mut Narrator) {
        if let Some((text, typed)) = self.session.command.take() {
            let now = narrator.now();
            narrator.rewind(typed);
            self.prompt(text, typed, narrator);
            narrator.advance(Some(now));
        }
    }

    fn user(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let content = record.get("message").get("content").present()?;
        let mut has_results = false;
        for block in content.items().filter(|block| block.get("type").is("tool_result")) {
            self.session.calls.result(block, record, narrator)?;
            self.session.responses.note_result();
            (has_results, self.session.is_mid_response) = (true, false);
        }
        let text = content.text();
        let begins_with = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        if text.starts_with("[Request interrupted") {
            self.end_turn(End::aborted(&text), narrator);
        } else if begins_with(NOTICES) && !has_results {
            self.session.calls.notice(&text, narrator.now(), narrator);
            if text.starts_with(NOTICES[0]) {
                narrator.wake();
            }
        } else if record.get("isMeta").is_true() || record.get("isCompactSummary").is_true() || has_results {
        } else if begins_with(LOCAL) {
            self.session.command = None;
            self.end_unfinished_turn(narrator);
            self.end_turn(End::COMPLETED, narrator);
        } else if let Some(name) = tagged(&text, "command-name").filter(|_| text.starts_with("<command-")) {
            let command = format!("{name} {}", tagged(&text, "command-args").unwrap_or(""));
            self.session.command = Some((command.trim().into(), narrator.now()));
        } else {
            if narrator.awaits_results() || self.session.is_billed {
                self.end_unfinished_turn(narrator);
            }
            self.prompt(text, narrator.now(), narrator);
        }
        Some(())
    }

    /// What arrives in the middle of a turn is written only as an attachment.
    fn attachment(&mut self, record: Fields, narrator: &mut Narrator) {
        let attachment = record.get("attachment");
        if !attachment.get("type").is("queued_command") {
            return;
        }
        let (text, at) = (attachment.get("prompt").text(), record.get("timestamp").date().unwrap_or(narrator.now()));
        let is_of_kind = |field: Fields, kind| field.present().is_none_or(|field| field.is(kind));
        if text.starts_with(NOTICES[0]) {
            self.session.calls.notice(&text, at, narrator);
        } else if is_of_kind(attachment.get("commandMode"), "prompt")
            && is_of_kind(attachment.get("origin").get("kind"), "human")
            && !attachment.get("isMeta").is_true()
        {
            self.begin_line(record, narrator);
            self.prompt(text, at, narrator);
        }
    }

    fn system(&mut self, record: Fields, narrator: &mut Narrator) {
        match record.get("subtype").str() {
            Some("compact_boundary") => self.compaction(record, narrator),
            Some("microcompact_boundary") => {
                self.session.calls.clear(record.get("microcompactMetadata").get("compactedToolIds"), narrator);
            }
            Some("turn_duration" | "stop_hook_summary") if !narrator.awaits_results() => {
                (narrator.session.owes_reply, self.session.is_mid_response) = (false, false);
            }
            Some("local_command") => self.session.command = None,
            _ => {}
        }
    }

    fn compaction(&mut self, record: Fields, narrator: &mut Narrator) {
        let details = record.get("compactMetadata");
        if !narrator.session.owes_reply {
            // A compaction that the user asked for starts when they asked, and not when the last turn ended.
            narrator
                .advance(record.get("timestamp").date().map(|at| at - details.get("durationMs").millis().unwrap_or(0)));
            narrator.wake();
        }
        self.begin_line(record, narrator);
        let step = narrator.new_id("compaction");
        narrator.step(&step, StepKind::Compaction);
        let spend = Spend::Compaction(details.get("preTokens").count().unwrap_or(0));
        let charge = Charge { at: narrator.now(), model: self.session.billed_model.clone(), speed: None, spend };
        self.account.charge(&narrator.session.id, &step, "usage", charge);
    }

    fn assistant(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let message = record.get("message").present()?;
        if message.get("model").is("<synthetic>") {
            self.notice_of_its_own(record, narrator);
            return Some(());
        }
        let (id, counts) = (message.get("id").or(record.get("uuid")).str()?, Counts::of_response(message.get("usage")));
        let is_new = self.told.insert(hash_of((id, counts.sent(), message.get("content").value)));
        if !is_new && self.session.step.is_none() {
            return Some(());
        }
        self.take_command(narrator);
        let (step, is_fullest) = self.session.responses.place(id, record, counts);
        let session = &mut self.session;
        session.omits_stop_reasons |= session.is_mid_response && session.step.as_ref() != Some(&step);
        narrator.session.model = message.get("model").str().map(|model| format!("anthropic/{model}"));
        narrator.session.effort = record.get("effort").string();
        session.billed_model = message.get("model").string().unwrap_or_default();
        narrator.step(&step, StepKind::Agent);
        if is_fullest && message.get("usage").get("output_tokens").count().is_some() {
            self.spend(&step, message.get("usage"), narrator);
        }
        if let Some(part) = changed_part(message) {
            narrator.missed_cache(part);
        }
        for block in message.get("content").items() {
            match block.get("type").str() {
                Some("text") => narrator.text(Channel::Text, block.get("text").string().unwrap_or_default()),
                Some("thinking") => {
                    narrator.text(Channel::Reasoning, block.get("thinking").string().unwrap_or_default());
                }
                Some("tool_use") => self.session.calls.call(block, narrator)?,
                _ => {}
            }
        }
        self.session.note_stop_reason(message);
        (self.session.step, self.session.awaits_model, self.session.is_billed) = (Some(step), false, false);
        narrator.set_outcome(End::COMPLETED, message.get("stop_reason").string());
        Some(())
    }

    /// Reads an assistant line that Claude Code wrote itself. It is either an error, or a placeholder that closes an
    /// open turn when a session is resumed.
    fn notice_of_its_own(&mut self, record: Fields, narrator: &mut Narrator) {
        if record.get("isApiErrorMessage").is_true() {
            self.take_command(narrator);
            self.session.is_mid_response = false;
            narrator.fail_turn(&record.get("message").get("content").text());
        } else if self.end_unfinished_turn(narrator) && self.session.is_root {
            self.account.note_restart(narrator.now());
        }
        self.session.awaits_model = false;
    }

    fn spend(&mut self, step: &str, usage: Fields, narrator: &mut Narrator) {
        let extras = extra_requests(usage).map(|(index, request)| (format!("iteration{index}"), request));
        let (mut for_an_hour, speed) = (None, usage.get("speed").str().and_then(Speed::named));
        for (key, request) in std::iter::once(("usage".into(), usage)).chain(extras) {
            let counts = Counts::of_response(request);
            narrator.used(&key, counts.usage(None));
            for_an_hour = counts.for_an_hour.map(|tokens| tokens + for_an_hour.unwrap_or(0)).or(for_an_hour);
            let model = request.get("model").string().unwrap_or_else(|| self.session.billed_model.clone());
            let charge = Charge { at: narrator.now(), model, speed, spend: Spend::Counted(counts) };
            self.account.charge(&narrator.session.id, step, &key, charge);
        }
        narrator.cached_for_an_hour(for_an_hour);
        narrator.served_at(speed);
    }
}

/// The provider's other reasons for a miss say only that it could not compare the requests.
fn changed_part(message: Fields) -> Option<ChangedPart> {
    match message.value["diagnostics"]["cache_miss_reason"]["type"].as_str()? {
        "model_changed" => Some(ChangedPart::Model),
        "tools_changed" => Some(ChangedPart::Tools),
        "system_changed" => Some(ChangedPart::SystemPrompt),
        "messages_changed" => Some(ChangedPart::Messages),
        _ => None,
    }
}

impl Session {
    fn note_stop_reason(&mut self, message: Fields) {
        let last_block = message.get("content").items().last().and_then(|block| block.get("type").str());
        self.is_mid_response = match (message.get("stop_reason").str(), last_block) {
            (_, Some("tool_use")) => false,
            (Some("tool_use"), _) | (None, Some("thinking")) => true,
            (Some(_), _) => false,
            (None, _) => self.is_root && self.states_stop_reasons && !self.omits_stop_reasons,
        };
        self.states_stop_reasons |= message.get("stop_reason").is("end_turn") || self.awaits_model;
    }
}
