//! Hands the stream's events to a recorder, with what the plugin's hooks would have added to them.

use std::sync::Arc;

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::gaps::{Gaps, MAX_SESSIONS};
use super::joins::Joins;
use metrics_core::fact::RecorderChange;
use metrics_core::hosts::{App, Running};
use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::{Event, Halves, Unreadable, recorder_event};
use metrics_recorder::{DEADLINE, Instance, Recorder};
use metrics_store::config::{Config, Environment};

const MAX_DEPTH: usize = 32;
const LOOKED_UP: [&str; 6] = ["title", "agent", "location", "fork", "tokens", "cost"];

/// Asks the server for a session's record.
type LookUp<'a> = &'a dyn Fn(&str) -> Option<Value>;

pub struct Relay {
    recorder: Recorder,
    instance: Arc<Instance>,
    introduced: IndexSet<String>,
    halves: Halves,
    joins: Joins,
    gaps: Gaps,
}

/// How 1.x wraps each event of its stream.
#[derive(Deserialize)]
struct Wrapped<'a> {
    #[serde(borrow)]
    payload: &'a RawValue,
}

impl Relay {
    pub fn start(app: App, config: Config, environment: Environment) -> Self {
        let (recorder, instance) = (
            Recorder::default(),
            Arc::new(Instance::new(config, environment, None, Running { app, version: None }).remote()),
        );
        recorder.start(&instance);
        Self {
            recorder,
            instance,
            introduced: IndexSet::new(),
            halves: Halves::default(),
            joins: Joins::default(),
            gaps: Gaps::default(),
        }
    }

    pub fn hear(&mut self, data: String, at: Millis, look_up: LookUp) {
        let payload = serde_json::from_str::<Wrapped>(&data).map(|wrapped| wrapped.payload.get().to_owned());
        let event = match self.halves.parse(payload.unwrap_or(data)) {
            Ok(event) => event,
            Err(Unreadable { session }) => {
                let note = session.map(|session| recorder_event(&session, &RecorderChange::Malformed(1)));
                return self.send_all(note.map(|note| (note, at)));
            }
        };
        // 1.x repeats its updates under the type `sync`.
        let Some(session) = event.session().filter(|_| event.kind() != "sync").map(str::to_owned) else { return };

        self.introduce(&session, event.parent(), at, look_up, 0);
        let notes = self.gaps.hear(&session, event.kind());
        let events = self.joins.pass(&session, event, at);
        self.send_all(events);
        self.send_all(notes.into_iter().map(|note| (note, at)));
    }

    pub fn send_due_text(&mut self, now: Millis) {
        let text = self.joins.take_due(now);
        self.send_all(text);
    }

    pub fn note_gap(&mut self, at: Millis) {
        let (text, notes) = (self.joins.take_all(), self.gaps.open(at));
        self.send_all(text.into_iter().chain(notes.into_iter().map(|note| (note, at))));
    }

    /// Returns whether everything reached the disk.
    pub fn finish(mut self) -> bool {
        let text = self.joins.take_all();
        self.send_all(text);
        self.recorder.retire();
        // No host is waiting, so a slow disk may have a second try.
        self.recorder.flush(&self.instance, DEADLINE) || self.recorder.flush_finally(&self.instance, DEADLINE)
    }

    /// Before a session's first event, says what the server knows of it and its ancestors: above all the parent, and
    /// the bill so far.
    fn introduce(&mut self, session: &str, parent: Option<&str>, at: Millis, look_up: LookUp, depth: usize) {
        if depth > MAX_DEPTH || !self.introduced.insert(session.into()) {
            return;
        }
        if self.introduced.len() > MAX_SESSIONS {
            self.introduced.shift_remove_index(0);
        }
        let info = look_up(session);
        let parent = info.as_ref().and_then(|info| info["parentID"].as_str()).or(parent);
        if let Some(parent) = parent {
            self.introduce(parent, None, at, look_up, depth + 1);
        }
        let Some(info) = &info else { return };
        let known = LOOKED_UP.into_iter().map(|key| (key, info[key].clone()));
        let members = [("sessionID", json!(session)), ("parentID", json!(parent))].into_iter().chain(known);
        let data: Value = members.filter(|(_, value)| !value.is_null()).collect();
        self.send(Event::new(json!({ "type": "metrics.session", "data": data })), at);
    }

    fn send_all(&self, events: impl IntoIterator<Item = (Event, Millis)>) {
        for (event, at) in events {
            self.send(event, at);
        }
    }

    fn send(&self, event: Event, at: Millis) {
        self.recorder.event(&self.instance, event.text, Some(at));
    }
}
