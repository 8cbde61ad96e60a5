//! Writes Facts for a reader. Transcripts note when things were written, not when they began or ended, so the
//! windows of rounds and steps are inferred here, in one way for all formats.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::fact::{
    Change, Channel, Description, End, Fact, Prompt, Purpose, RecorderChange, SentRequest, StepChange, TextEdit,
    ToolChange, ToolResult,
};
use crate::snapshot::{ChangedPart, Millis, Notice, Setup, Speed, StepKind, StopCause, ToolStatus, Usage};

pub struct Narrator<'a> {
    emit: &'a mut dyn FnMut(Fact),
    pub session: SessionCursor,
}

#[derive(Default)]
pub struct SessionCursor {
    pub id: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// How hard the model is asked to think.
    pub effort: Option<String>,
    /// The model has not yet answered the latest prompt or tool result. If the transcript ends here, it was cut short.
    pub owes_reply: bool,
    /// The time of the record being read.
    now: Millis,
    /// When the last piece of work ended. The next request is taken to have been sent at that time.
    last_work: Option<Millis>,
    /// A prompt or a step has been emitted since the last turn ended.
    is_in_turn: bool,
    step: Option<OpenStep>,
    /// The calls that await their results, by the model's id for them, oldest first.
    awaiting: HashMap<String, Vec<Call>>,
    parts: u64,
}

struct OpenStep {
    id: String,
    outcome: End,
    finish: Option<String>,
    /// The hashes of the inputs that each call id has come with.
    inputs: HashMap<String, Vec<u64>>,
}

/// Identifies a call in the ledger. It includes the step, because some models reuse call ids in every message.
#[derive(Clone)]
pub struct Call {
    step: String,
    id: String,
}

impl<'a> Narrator<'a> {
    pub fn new(emit: &'a mut dyn FnMut(Fact)) -> Self {
        Self { emit, session: SessionCursor::default() }
    }

    pub fn begin_session(&mut self, id: String) {
        self.session = SessionCursor { id, ..SessionCursor::default() };
    }

    pub fn now(&self) -> Millis {
        self.session.now
    }

    /// Moves on to a record's time. Time never runs backwards within a session.
    pub fn advance(&mut self, to: Option<Millis>) {
        self.session.now = self.session.now.max(to.unwrap_or(0));
    }

    /// Goes back to the time of a record that the reader kept until later records showed what it meant.
    pub fn rewind(&mut self, to: Millis) {
        self.session.now = to.max(self.session.last_work.unwrap_or(0));
    }

    pub fn say(&mut self, change: Change) {
        self.say_at(self.session.now, change);
    }

    pub fn say_at(&mut self, at: Millis, change: Change) {
        (self.emit)(Fact { session: self.session.id.clone(), at, change });
    }

    pub fn pass(&mut self, fact: Fact) {
        (self.emit)(fact);
    }

    pub fn unknown(&mut self, kind: &str) {
        self.say(Change::Recorder(RecorderChange::Unknown(kind.into())));
    }

    pub fn notice(&mut self, notice: Notice) {
        self.say(Change::Recorder(RecorderChange::Noticed(notice)));
    }

    pub fn entitle(&mut self, title: Option<String>) {
        self.say(Change::Described(Description { title, ..Description::default() }));
    }

    pub fn next_part(&mut self) -> u64 {
        self.session.parts += 1;
        self.session.parts
    }

    /// An id for a step that the transcript gives none.
    pub fn new_id(&mut self, kind: &str) -> String {
        let part = self.next_part();
        format!("{}-{kind}-{part}", self.session.id)
    }

    pub fn prompt(&mut self, text: String) {
        self.queued_prompt(text, self.session.now);
    }

    /// Emits a prompt that was typed at `typed` and reaches the model now.
    pub fn queued_prompt(&mut self, text: String, typed: Millis) {
        self.end_turn(End::COMPLETED);
        let id = format!("prompt-{}", self.next_part());
        let (agent, model) = (self.session.agent.clone(), self.session.model.clone());
        self.say_at(typed, Change::Prompt(Prompt { id: id.clone(), agent, model, part: Some((String::new(), text)) }));
        self.say(Change::PromptTaken(id));
        (self.session.owes_reply, self.session.is_in_turn) = (true, true);
        self.mark_work();
    }

    /// Starts a new turn without a prompt, as when a background task ends and the model reacts to that. It does nothing
    /// while the model still owes a reply.
    pub fn wake(&mut self) {
        if !self.session.owes_reply {
            self.end_turn(End::COMPLETED);
            self.mark_work();
        }
    }

    /// Ends the work under way at its last record. Whatever comes next begins new work.
    pub fn end_turn(&mut self, outcome: End) {
        self.end_step();
        (self.session.owes_reply, self.session.is_in_turn) = (false, false);
        if let Some(at) = self.session.last_work.take() {
            self.say_at(at, Change::Idle(outcome));
        }
    }

    /// Ends the turn with a request that failed just now.
    pub fn fail_turn(&mut self, message: &str) {
        if !self.session.is_in_turn {
            // Outside a turn, only a step can carry the failure.
            let id = self.new_id("error");
            self.step(&id, StepKind::Agent);
            self.set_outcome(End::failed(message), None);
        }
        self.end_step();
        self.mark_work();
        self.end_turn(End::failed(message));
    }

    /// Ends a turn that was stopped before the model had finished.
    pub fn abort_turn(&mut self, cause: StopCause) {
        if self.awaits_results() {
            self.set_outcome(End::stopped(cause), None);
        }
        self.end_turn(End::stopped(cause));
    }

    /// Ends a turn whose records just stop, as they do when the agent is killed.
    pub fn break_off_turn(&mut self) {
        self.abort_turn(StopCause::TranscriptEnds);
        self.notice(Notice::TurnBreaksOff);
    }

    /// Makes `id` the step that further content belongs to.
    pub fn step(&mut self, id: &str, kind: StepKind) {
        if self.session.step.as_ref().is_some_and(|step| step.id == id) {
            return;
        }
        self.end_step();
        let (agent, model) = (self.session.agent.clone(), self.session.model.clone());
        let began = self.session.last_work.unwrap_or(self.session.now);
        self.say_at(began, Change::Step(id.into(), StepChange::Opened { kind, agent, model, prompt: None }));
        if let Some(effort) = self.session.effort.clone() {
            let setup = Setup { model: self.session.model.clone(), variant: Some(effort), ..Setup::default() };
            self.say_at(
                began,
                Change::Requested(Box::new(SentRequest {
                    kind,
                    is_step_open: true,
                    setup,
                    messages: None,
                    speed: None,
                })),
            );
        }
        self.session.step =
            Some(OpenStep { id: id.into(), outcome: End::COMPLETED, finish: None, inputs: HashMap::new() });
        self.session.owes_reply &= kind == StepKind::Compaction;
        self.session.is_in_turn = true;
        self.mark_work();
    }

    /// Begins an agent's step whose request is known to have left at `sent`.
    pub fn step_sent_at(&mut self, id: &str, sent: Option<Millis>) {
        self.end_step();
        let sent = sent.filter(|&sent| sent <= self.session.now);
        self.session.last_work = self.session.last_work.max(sent);
        self.step(id, StepKind::Agent);
    }

    /// The current step turns out to have been a compaction.
    pub fn mark_compaction(&mut self) {
        self.change_step(StepChange::Opened { kind: StepKind::Compaction, agent: None, model: None, prompt: None });
    }

    pub fn set_outcome(&mut self, outcome: End, finish: Option<String>) {
        if let Some(step) = &mut self.session.step {
            (step.outcome, step.finish) = (outcome, finish.or(step.finish.take()));
        }
    }

    pub fn text(&mut self, channel: Channel, text: String) {
        let part = self.next_part().to_string();
        self.change_step(StepChange::Text { part, channel, edit: TextEdit::Final(text) });
    }

    /// Replaces the step's earlier usage under the same key.
    pub fn used(&mut self, key: &str, usage: Usage) {
        self.annotate_step(StepChange::Used { key: key.into(), usage });
    }

    pub fn cached_for_an_hour(&mut self, tokens: Option<u64>) {
        if let Some(tokens) = tokens {
            self.annotate_step(StepChange::CachedForAnHour(tokens));
        }
    }

    pub fn served_at(&mut self, speed: Option<Speed>) {
        if let Some(speed) = speed {
            self.annotate_step(StepChange::ServedAt(speed));
        }
    }

    pub fn missed_cache(&mut self, part: ChangedPart) {
        self.annotate_step(StepChange::MissedCache(part));
    }

    /// The agent has just cleared the call's result from the context.
    pub fn prune(&mut self, call: &Call) {
        self.change_call(call, self.session.now, ToolChange::Pruned);
    }

    /// Adds a call to the current step. Returns `None` if no step is open, or if the step already has this call.
    pub fn call(&mut self, id: &str, name: &str, input: Value, command: Option<String>) -> Option<Call> {
        let call = self.name_call(id, name, &input)?;
        self.start_call(&call, self.session.now, input, command);
        Some(call)
    }

    /// Adds a call without starting it, for when its command is known only later. `start_call` completes it.
    pub fn name_call(&mut self, id: &str, name: &str, input: &Value) -> Option<Call> {
        let (step, hash) = (self.session.step.as_mut()?, hash_of(input));
        let inputs = step.inputs.entry(id.into()).or_default();
        if inputs.contains(&hash) {
            return None;
        }
        inputs.push(hash);
        let own_id = if inputs.len() == 1 { id.into() } else { format!("{id}/{}", inputs.len()) };
        let call = Call { step: step.id.clone(), id: own_id };
        let awaiting = self.session.awaiting.entry(id.into()).or_default();
        awaiting.retain(|earlier| earlier.step == call.step);
        awaiting.push(call.clone());
        self.change_call(&call, self.session.now, ToolChange::Named(name.into()));
        self.session.owes_reply = true;
        self.mark_work();
        Some(call)
    }

    pub fn start_call(&mut self, call: &Call, at: Millis, input: Value, command: Option<String>) {
        let purpose = command.map_or(Purpose::Other, Purpose::Shell);
        self.change_call(call, at, ToolChange::Started { input, purpose, directory: None });
    }

    pub fn is_awaited(&self, id: &str) -> bool {
        self.session.awaiting.contains_key(id)
    }

    /// Whether a call of the current step has no result yet.
    pub fn awaits_results(&self) -> bool {
        let Some(step) = &self.session.step else { return false };
        step.inputs.keys().filter_map(|id| self.session.awaiting.get(id)).flatten().any(|call| call.step == step.id)
    }

    pub fn delegate(&mut self, id: &str, child: &str) {
        if let Some(call) = self.session.awaiting.get(id).map(|calls| calls[0].clone()) {
            self.change_call(&call, self.session.now, ToolChange::Delegated(child.into()));
        }
    }

    pub fn result(&mut self, id: &str, result: ToolResult) {
        if let Some(call) = self.take_call(id) {
            self.change_call(&call, self.session.now, ToolChange::Ended(result));
        }
    }

    /// Ends a call whose command keeps running in the background. Pass the result to `end_command` when that ends.
    pub fn early_return(&mut self, id: &str, text: String) -> Option<Call> {
        let call = self.take_call(id)?;
        self.change_call(&call, self.session.now, ToolChange::Backgrounded(completed(text, None)));
        Some(call)
    }

    pub fn end_command(&mut self, call: &Call, at: Millis, output: String, exit_code: Option<i64>) {
        self.change_call(call, at, ToolChange::BackgroundEnded(completed(output, exit_code)));
    }

    /// Emits a finished command that ran inside another call, such as a script, as a call of its own.
    pub fn inner_command(
        &mut self,
        id: &str,
        name: &str,
        (start, end): (Millis, Millis),
        command: String,
        result: ToolResult,
    ) {
        let Some(step) = &self.session.step else { return };
        let call = Call { step: step.id.clone(), id: id.into() };
        self.change_call(&call, start, ToolChange::Named(name.into()));
        self.start_call(&call, start, serde_json::json!({ "cmd": command }), Some(command));
        self.change_call(&call, end, ToolChange::Ended(result));
    }

    fn take_call(&mut self, id: &str) -> Option<Call> {
        let calls = self.session.awaiting.get_mut(id)?;
        let call = calls.remove(0);
        if calls.is_empty() {
            self.session.awaiting.remove(id);
        }
        self.mark_work();
        Some(call)
    }

    fn change_call(&mut self, call: &Call, at: Millis, change: ToolChange) {
        self.say_at(at, Change::Step(call.step.clone(), StepChange::Tool(call.id.clone(), change)));
    }

    fn change_step(&mut self, change: StepChange) {
        if let Some(step) = &self.session.step {
            self.say(Change::Step(step.id.clone(), change));
            self.mark_work();
        }
    }

    /// Changes the current step without making it last longer.
    fn annotate_step(&mut self, change: StepChange) {
        if let Some(step) = &self.session.step {
            self.say_at(self.session.last_work.unwrap_or(self.session.now), Change::Step(step.id.clone(), change));
        }
    }

    fn end_step(&mut self) {
        if let Some(OpenStep { id, outcome, finish, .. }) = self.session.step.take() {
            let at = self.session.last_work.unwrap_or(self.session.now);
            self.say_at(at, Change::Step(id, StepChange::Ended { outcome, finish, tentative: false }));
        }
    }

    fn mark_work(&mut self) {
        self.session.last_work = Some(self.session.now);
    }
}

/// Whether `id` was counted out by a reader, so that another reading may give the same prompt or step another.
pub fn is_made_up(session: &str, id: &str) -> bool {
    id.starts_with("prompt-") || id.strip_prefix(session).is_some_and(|rest| rest.starts_with('-'))
}

pub fn completed(text: String, exit_code: Option<i64>) -> ToolResult {
    tool_result(false, text, exit_code)
}

pub fn tool_result(is_error: bool, text: String, exit_code: Option<i64>) -> ToolResult {
    let status = if is_error { ToolStatus::Error } else { ToolStatus::Completed };
    ToolResult { status, text, exit_code, ..ToolResult::default() }
}

/// A hash for finding repeats within one import. It may differ between builds, so it must never be stored.
pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
