//! Writes Facts for a reader. Transcripts note when things were written, not when they began or ended, so the
//! windows of rounds and steps are inferred here, in one way for all formats.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::fact::{
    Change, Channel, Description, Fact, Outcome, Prompt, Purpose, RecorderChange, StepChange, TextEdit, ToolChange,
    ToolResult,
};
use crate::snapshot::{Millis, StepKind, ToolStatus, Usage};

pub struct Narrator<'a> {
    emit: &'a mut dyn FnMut(Fact),
    /// The session that each step was first seen in. Subagents' files may replay their parent's steps.
    owners: HashMap<String, String>,
    pub session: SessionCursor,
}

#[derive(Default)]
pub struct SessionCursor {
    pub id: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// The time of the record being read.
    now: Millis,
    /// When the last piece of work ended, and so the next request left.
    last_work: Option<Millis>,
    /// The latest step, and how it will end.
    step: Option<(String, Outcome, Option<String>)>,
    /// The step of each call that awaits its result.
    calls: HashMap<String, String>,
    seen_calls: HashSet<String>,
    parts: u64,
}

impl<'a> Narrator<'a> {
    pub fn new(emit: &'a mut dyn FnMut(Fact)) -> Self {
        Self { emit, owners: HashMap::new(), session: SessionCursor::default() }
    }

    pub fn begin_session(&mut self, id: String) {
        self.session = SessionCursor { id, ..SessionCursor::default() };
    }

    pub fn end_session(&mut self) {
        self.end_turn(Outcome::COMPLETED);
    }

    /// Moves on to a record's time. Time never runs backwards within a session.
    pub fn advance(&mut self, to: Option<Millis>) {
        self.session.now = self.session.now.max(to.unwrap_or(0));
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

    pub fn entitle(&mut self, title: Option<String>) {
        self.say(Change::Described(Description { title, ..Description::default() }));
    }

    pub fn prompt(&mut self, text: String) {
        self.end_turn(Outcome::COMPLETED);
        let id = format!("prompt-{}", self.next_part());
        let (agent, model) = (self.session.agent.clone(), self.session.model.clone());
        self.say(Change::Prompt(Prompt { id: id.clone(), agent, model, part: Some((String::new(), text)) }));
        self.say(Change::PromptTaken(id));
        self.mark_work();
    }

    /// Ends the work under way at its last record. Whatever comes next begins new work.
    pub fn end_turn(&mut self, outcome: Outcome) {
        self.end_step();
        if let Some(at) = self.session.last_work.take() {
            self.say_at(at, Change::Idle(outcome));
        }
    }

    /// Makes `id` the step that further content belongs to. Returns false for a copy of another session's step.
    pub fn step(&mut self, id: &str, kind: StepKind) -> bool {
        if self.session.step.as_ref().is_some_and(|(current, ..)| current == id) {
            return true;
        }
        if *self.owners.entry(id.into()).or_insert_with(|| self.session.id.clone()) != self.session.id {
            return false;
        }
        self.end_step();
        let (agent, model) = (self.session.agent.clone(), self.session.model.clone());
        let began = self.session.last_work.unwrap_or(self.session.now);
        self.say_at(began, Change::Step(id.into(), StepChange::Opened { kind, agent, model, prompt: None }));
        self.session.step = Some((id.into(), Outcome::COMPLETED, None));
        self.mark_work();
        true
    }

    pub fn set_outcome(&mut self, outcome: Outcome, finish: Option<String>) {
        if let Some((_, known_outcome, known_finish)) = &mut self.session.step {
            (*known_outcome, *known_finish) = (outcome, finish.or(known_finish.take()));
        }
    }

    pub fn text(&mut self, channel: Channel, text: String) {
        let part = self.next_part().to_string();
        self.change_step(StepChange::Text { part, channel, edit: TextEdit::Final(text) });
    }

    /// Replaces the step's earlier usage under the same key.
    pub fn used(&mut self, key: &str, usage: Usage) {
        if let Some((id, ..)) = &self.session.step {
            self.say_at(
                self.session.last_work.unwrap_or(self.session.now),
                Change::Step(id.clone(), StepChange::Used { key: key.into(), usage }),
            );
        }
    }

    pub fn call(&mut self, id: &str, name: &str, input: Value, command: Option<String>) {
        let Some((step, ..)) = self.session.step.clone().filter(|_| self.session.seen_calls.insert(id.into())) else {
            return;
        };
        self.session.calls.insert(id.into(), step);
        self.change_step(StepChange::Tool(id.into(), ToolChange::Named(name.into())));
        self.change_step(StepChange::Tool(
            id.into(),
            ToolChange::Started { input, purpose: command.map_or(Purpose::Other, Purpose::Shell) },
        ));
    }

    pub fn delegate(&mut self, call: &str, child: &str) {
        if let Some(step) = self.session.calls.get(call).cloned() {
            self.say(Change::Step(step, StepChange::Tool(call.into(), ToolChange::Delegated(child.into()))));
        }
    }

    pub fn result(&mut self, call: &str, is_error: bool, text: String, exit_code: Option<i64>) {
        let Some(step) = self.session.calls.remove(call) else { return };
        let status = if is_error { ToolStatus::Error } else { ToolStatus::Completed };
        let result = ToolResult { status, text, exit_code, full_output: None };
        self.say(Change::Step(step, StepChange::Tool(call.into(), ToolChange::Ended(result))));
        self.mark_work();
    }

    fn change_step(&mut self, change: StepChange) {
        if let Some((id, ..)) = &self.session.step {
            self.say(Change::Step(id.clone(), change));
            self.mark_work();
        }
    }

    fn end_step(&mut self) {
        if let Some((id, outcome, finish)) = self.session.step.take() {
            let at = self.session.last_work.unwrap_or(self.session.now);
            self.say_at(at, Change::Step(id, StepChange::Ended { outcome, finish, tentative: false }));
        }
    }

    fn mark_work(&mut self) {
        self.session.last_work = Some(self.session.now);
    }

    pub fn next_part(&mut self) -> u64 {
        self.session.parts += 1;
        self.session.parts
    }
}
