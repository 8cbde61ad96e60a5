//! Reads Codex's records: turns and how they end, and which output and usage make one step.

use std::collections::HashSet;

use super::calls::Calls;
use super::counts::{Counts, Meter};
use super::replay::Replay;
use crate::fact::{Change, Channel, Description, End};
use crate::snapshot::{Speed, StepKind, StopCause};
use crate::source::fields::Fields;
use crate::source::transcript::format::{Reader, Setting};
use crate::source::transcript::narrator::{Narrator, between};

/// Record types that say nothing about work or spend.
const UNINFORMATIVE: &[&str] = &["inter_agent_communication", "inter_agent_communication_metadata", "world_state"];

#[derive(Default)]
pub struct Codex {
    has_header: bool,
    /// One of the earliest rollouts, which have no envelopes, events or usage.
    is_bare: bool,
    provider: Option<String>,
    /// The tier that the thread's settings ask for. A turn keeps the one that it began with.
    speed: Option<Speed>,
    replay: Option<Replay>,
    /// This file continues another. Until the model writes something, a token count may be a repeat from that file.
    has_base: bool,
    meter: Meter,
    calls: Calls,
    steps: u64,
    step: Option<Step>,
    /// The responses reported by usage records, which supersede `token_count` for the rest of their turn.
    responses: HashSet<String>,
    turn: Turn,
    /// This version writes an event when a turn ends, so a turn without one was cut short.
    ends_turns: bool,
}

#[derive(Default)]
struct Turn {
    is_open: bool,
    has_usage_records: bool,
    speed: Option<Speed>,
    /// The latest error, unless the model has written something since.
    error: Option<String>,
}

/// The latest step of the turn.
#[derive(Default)]
struct Step {
    /// The step is complete, so further output starts a new one.
    is_whole: bool,
    has_usage: bool,
    response: Option<String>,
    has_output: bool,
    is_compaction: bool,
    last_text: String,
}

/// Returns the session's header if `record` is one, in the earliest layout or the current one.
pub fn header_in(record: Fields) -> Option<Fields> {
    let has = |key: &str| record.value.get(key).is_some();
    let is_bare = !has("type") && has("id") && has("timestamp") && (has("instructions") || has("git"));
    if is_bare { Some(record) } else { record.get("type").is("session_meta").then(|| record.get("payload")) }
}

impl Reader for Codex {
    fn begin_session(&mut self, _: Setting, _: &mut Narrator) {
        *self = Self::default();
    }

    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let header = header_in(record);
        if let Some(header) = header.filter(|header| !self.has_header || header.get("id").is(&narrator.session.id)) {
            self.header(record, header, narrator);
            return Some(());
        }
        if record.get("record_type").is("state") {
            return Some(());
        }
        let (kind, payload) = (record.get("type").str()?, record.get("payload"));
        if self.is_bare && payload.present().is_none() {
            self.item(record, narrator);
            return Some(());
        }
        let detail = payload.get("type").str().unwrap_or("");
        narrator.advance(record.get("timestamp").date());
        if kind == "turn_context" {
            self.set_model(payload, narrator);
        }
        self.note_speed(kind, detail, payload);
        if self.replay.as_mut().is_some_and(|replay| replay.holds(record)) {
            if detail == "token_count" {
                self.meter.read(payload.get("info"), false);
            }
            return Some(());
        }
        match (kind, detail) {
            ("token_usage_record", _) | ("event_msg", "token_usage_record") => self.usage_record(payload, narrator)?,
            ("event_msg", _) => self.event(detail, payload, narrator)?,
            ("response_item", _) => self.item(payload, narrator),
            ("compacted", _) => self.compacted(payload, narrator),
            ("session_meta" | "turn_context", _) => {}
            _ if UNINFORMATIVE.contains(&kind) => {}
            _ => narrator.unknown(kind),
        }
        Some(())
    }

    fn end_session(&mut self, narrator: &mut Narrator) {
        self.end_unfinished_turn(narrator);
    }
}

impl Codex {
    /// A thread that was taken back to an earlier turn goes on in another file, under a header with the same id.
    fn header(&mut self, record: Fields, header: Fields, narrator: &mut Narrator) {
        self.has_base = header.get("history_base").present().is_some();
        if self.has_base {
            self.meter.go_back();
        }
        self.is_bare = record.get("type").present().is_none();
        self.calls.reports_commands |= header.get("history_mode").is("paginated");
        self.provider = header.get("model_provider").string().or(self.provider.take());
        let written = record.get("timestamp").date();
        narrator.advance(written);
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        narrator.session.agent = Some(header.get("agent_role").string().unwrap_or_else(|| "codex".into()));
        let task = header.get("agent_path").str().and_then(|path| path.strip_prefix("/root/"));
        narrator.say(Change::Described(Description {
            title: task.map(str::to_owned),
            host_version: header.get("cli_version").string(),
            ..Description::default()
        }));
        self.replay = Replay::after(header, written);
        if let Some(origin) = header.get("forked_from_id").string() {
            narrator.say(Change::Forked(Some(origin)));
        }
    }

    fn set_model(&self, context: Fields, narrator: &mut Narrator) {
        let provider = self.provider.as_deref().unwrap_or("openai");
        let model = context.get("model").str().map(|model| format!("{provider}/{model}"));
        narrator.session.model = model.or(narrator.session.model.take());
        narrator.session.effort = context.get("effort").string();
    }

    fn note_speed(&mut self, kind: &str, detail: &str, payload: Fields) {
        let tier = |holder: Fields| holder.get("service_tier").str().and_then(Speed::named);
        if detail == "thread_settings_applied" {
            self.speed = tier(payload.get("thread_settings"));
        } else if kind == "turn_context" {
            self.turn.speed = tier(payload).or(self.speed);
        } else if [kind, detail].iter().any(|name| ["token_count", "token_usage_record"].contains(name)) {
            self.turn.speed = tier(payload).or(self.turn.speed);
        }
    }

    fn event(&mut self, kind: &str, event: Fields, narrator: &mut Narrator) -> Option<()> {
        let item = event.get("item");
        match (kind, item.get("type").str().unwrap_or("")) {
            ("user_message", _) => self.prompt(event.get("message").string()?, narrator),
            ("item_completed", "UserMessage") => self.prompt(item.get("content").text(), narrator),
            ("task_started" | "turn_started", _) => {
                if self.turn.is_open {
                    self.end_unfinished_turn(narrator);
                }
                (self.turn, self.ends_turns) = (Turn { is_open: true, speed: self.speed, ..Turn::default() }, true);
                self.meter.begin_turn();
                narrator.wake();
            }
            ("task_complete" | "turn_complete", _) => {
                let error = event.get("error").present().map(|error| error.get("message").or(error).text());
                self.turn.error = error.or(self.turn.error.take());
                self.ends_turns = true;
                self.end_turn(narrator, |narrator| narrator.end_turn(End::COMPLETED));
            }
            ("turn_aborted", _) => {
                self.mark_unfinished_step(End::stopped(StopCause::Interrupted), narrator);
                self.end_turn(narrator, |narrator| narrator.abort_turn(StopCause::Interrupted));
            }
            ("error", _) if self.turn.is_open || narrator.session.owes_reply => {
                self.turn.error = event.get("message").string();
            }
            ("token_count", _) => {
                let has_output = self.step.as_ref().is_some_and(|step| step.has_output && !step.has_usage);
                let counts = self.meter.read(event.get("info"), has_output);
                if let Some(counts) = counts.filter(|_| !self.turn.has_usage_records && !self.has_base) {
                    self.spend(counts, None, narrator);
                }
            }
            ("exec_command_end", _) => self.calls.command_ended(event, None, narrator)?,
            ("item_completed", "CommandExecution") => {
                self.calls.command_ended(item, event.get("started_at_ms").millis(), narrator)?;
            }
            ("item_completed", "SubAgentActivity") if item.get("kind").is("started") => {
                narrator.delegate(item.get("id").str()?, item.get("agent_thread_id").str()?);
            }
            ("collab_agent_spawn_end", _) => {
                if let Some(child) = event.get("new_thread_id").str() {
                    narrator.delegate(event.get("call_id").str()?, child);
                }
            }
            ("thread_name_updated", _) => narrator.entitle(event.get("thread_name").string()),
            _ => {}
        }
        Some(())
    }

    fn prompt(&mut self, text: String, narrator: &mut Narrator) {
        self.calls.end_turn(narrator);
        if !self.turn.is_open {
            self.meter.begin_turn();
        }
        self.turn.is_open |= self.ends_turns;
        self.step = None;
        narrator.prompt(text);
    }

    /// Ends the turn by its error if it has one, else by `otherwise`.
    fn end_turn<'a>(&mut self, narrator: &mut Narrator<'a>, otherwise: fn(&mut Narrator<'a>)) {
        self.calls.end_turn(narrator);
        match self.turn.error.take() {
            Some(error) => {
                self.mark_unfinished_step(End::failed(&error), narrator);
                narrator.fail_turn(&error);
            }
            None => otherwise(narrator),
        }
        (self.turn.is_open, self.step) = (false, None);
    }

    fn end_unfinished_turn(&mut self, narrator: &mut Narrator) {
        if self.turn.is_open || narrator.session.owes_reply || self.turn.error.is_some() {
            self.mark_unfinished_step(End::stopped(StopCause::TranscriptEnds), narrator);
            self.end_turn(narrator, Narrator::break_off_turn);
        }
    }

    fn mark_unfinished_step(&self, outcome: End, narrator: &mut Narrator) {
        if self.step.as_ref().is_some_and(|step| !step.is_whole) {
            narrator.set_outcome(outcome, None);
        }
    }

    fn begin_step(&mut self, kind: StepKind, narrator: &mut Narrator) -> &mut Step {
        self.steps += 1;
        narrator.step(&format!("{}-{}", narrator.session.id, self.steps), kind);
        self.step.insert(Step::default())
    }

    /// The step that the model's output belongs to.
    fn writing_step(&mut self, narrator: &mut Narrator) -> &mut Step {
        (self.has_base, self.turn.error) = (false, None);
        if self.step.as_ref().is_none_or(|step| step.is_whole) {
            self.begin_step(StepKind::Agent, narrator);
        }
        let step = self.step.get_or_insert_default();
        step.has_output = true;
        step
    }

    fn usage_record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let (counts, response) = (Counts::of(record.get("usage"))?, record.get("response_id").string()?);
        self.turn.has_usage_records = true;
        // A relay may give every response one id, but only a new response comes with new output.
        let has_output = self.step.as_ref().is_some_and(|step| step.has_output && !step.has_usage);
        if self.responses.insert(response.clone()) || has_output {
            self.spend(counts, Some(response), narrator);
        }
        Some(())
    }

    fn spend(&mut self, counts: Counts, response: Option<String>, narrator: &mut Narrator) {
        if self.step.as_ref().is_none_or(|step| step.has_usage) {
            self.begin_step(StepKind::Agent, narrator);
        }
        let step = self.step.get_or_insert_default();
        (step.has_usage, step.is_whole, step.response) = (true, true, response);
        narrator.used("usage", counts.usage());
        narrator.served_at(self.turn.speed);
    }

    /// Marks the step that wrote a compaction's summary. Its request comes before this record and looks like any other.
    /// If the file lacks that request, a step without usage is added.
    fn compacted(&mut self, record: Fields, narrator: &mut Narrator) {
        let (response, summary) = (record.get("compaction_response_id").str(), record.get("message").text());
        let wrote_it = |step: &&mut Step| match response {
            _ if step.is_compaction => false,
            Some(response) => step.response.as_deref() == Some(response),
            None => !step.has_output || !step.last_text.is_empty() && summary.ends_with(&step.last_text),
        };
        let step = match self.step.as_mut().filter(wrote_it) {
            Some(step) => {
                narrator.mark_compaction();
                step
            }
            None => self.begin_step(StepKind::Compaction, narrator),
        };
        (step.is_whole, step.is_compaction) = (true, true);
    }

    fn item(&mut self, item: Fields, narrator: &mut Narrator) {
        let kind = item.get("type").str().unwrap_or("");
        if kind.ends_with("_call") {
            self.writing_step(narrator).last_text.clear();
            self.calls.call(kind, item, narrator);
        } else if kind.ends_with("_output") {
            self.calls.result(item, narrator);
            if let Some(step) = self.step.as_mut().filter(|_| self.is_bare) {
                step.is_whole = true;
            }
        } else if kind == "reasoning" {
            self.writing_step(narrator);
            narrator.text(Channel::Reasoning, item.get("summary").text());
        } else if kind == "message" && item.get("role").is("assistant") {
            let text = item.get("content").text();
            self.writing_step(narrator).last_text.clone_from(&text);
            narrator.text(Channel::Text, text);
            narrator.session.owes_reply &= narrator.awaits_results();
        } else if kind == "message" && item.get("role").is("user") && self.is_bare {
            self.bare_prompt(item.get("content").text(), narrator);
        }
    }

    fn bare_prompt(&mut self, text: String, narrator: &mut Narrator) {
        if text.starts_with("<environment_context>") {
            let directory = between(&text, "<cwd>", "</cwd>").or(between(&text, "Current working directory: ", "\n"));
            narrator.say(Change::Described(Description {
                directory: directory.map(str::to_owned),
                ..Description::default()
            }));
        } else if !text.starts_with("<user_instructions>") {
            self.prompt(text, narrator);
        }
    }
}
