//! opencode's events of both generations, and the bridges' own, as Facts.

mod bridge;
pub mod bulk;
mod common;
mod copies;
mod event;
pub mod guests;
mod identity;
mod next;
mod own;
mod request;
mod streaming;
mod turn;
mod v1;
mod v2;

use std::cell::Cell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use bridge::{Bridge, Halves};
pub(super) use common::{spent_quota, usage};
pub(super) use copies::is_retold;
pub use event::{Event, Priority, Unreadable, ends_work, session_in};
pub use identity::Identity;
pub use own::{build_log_event, recorder_event};
pub use request::{Condenser, upcoming};
pub use streaming::Streaming;
pub(super) use turn::closes_turn;
pub(super) use v1::Stored;

use super::fields::{Fields, Flaw};
use crate::fact::{Change, Fact, RecorderChange, StepChange, ToolChange};
use crate::snapshot::{Millis, Status, ToolStatus};

/// What must be remembered between the events of one session tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Translator {
    v1: v1::Memory,
    v2: v2::Memory,
}

/// What became of an event. A translation that gives `None` instead found a needed field missing or unusable.
enum Verdict {
    Understood,
    /// A copy or a repeat, not worth logging.
    NothingNew,
    Unknown,
}

/// Collects the Facts of one event.
struct Sink<'a> {
    session: &'a str,
    /// When the event happened, unless it says otherwise of a part.
    at: Millis,
    facts: Vec<Fact>,
}

impl Translator {
    /// The Facts in `event`, which arrived at `at`; `None` when it says nothing new.
    pub fn translate(&mut self, event: &Event, at: Millis) -> Option<Vec<Fact>> {
        let flawed = Cell::default();
        let envelope = Fields::new(&event.value, &flawed);
        let mut sink = Sink { session: event.session()?, at, facts: Vec::new() };
        let verdict = envelope.get("type").str().and_then(|kind| {
            if let Some(kind) = kind.strip_prefix(own::PREFIX) {
                self.translate_own(kind, envelope.get("data"), &mut sink)
            } else if let Some(properties) = envelope.get("properties").present() {
                self.v1.translate(kind, properties, &mut sink)
            } else {
                self.v2.translate(kind, envelope, &mut sink)
            }
        });
        match verdict {
            Some(Verdict::Understood) => {}
            Some(Verdict::NothingNew) => return None,
            Some(Verdict::Unknown) => sink.say(Change::Recorder(RecorderChange::Unknown(event.kind().into()))),
            None => sink.facts.clear(),
        }
        bulk::account_for_cuts(&event.value, &mut sink.facts);
        if verdict.is_none() || flawed.get() != Flaw::None {
            sink.say(Change::Recorder(RecorderChange::Malformed(1)));
        }
        Some(sink.facts)
    }

    /// Adds the further tries of steps that `other` has heard of.
    pub fn learn_continuations(&mut self, other: Self) {
        self.v2.learn_continuations(other.v2);
    }

    /// For each message that was taken for another try of a step, that step. The host's store keeps the two apart.
    pub fn continuations(&self) -> &BTreeMap<String, String> {
        self.v2.continuations()
    }

    /// The Facts in what 1.x has stored, without the cost of wrapping it in an event. `None` if it is unusable.
    pub(super) fn translate_stored(
        &mut self,
        kind: Stored,
        record: Fields,
        session: &str,
        at: Millis,
    ) -> Option<Vec<Fact>> {
        let mut sink = Sink { session, at, facts: Vec::new() };
        self.v1.translate_stored(kind, record, &mut sink).map(|_| sink.facts)
    }
}

impl Sink<'_> {
    /// Collects what `tell` says, as Facts about another session.
    fn about<T>(&mut self, session: &str, tell: impl FnOnce(&mut Sink) -> T) -> T {
        let mut other = Sink { session, at: self.at, facts: Vec::new() };
        let result = tell(&mut other);
        self.facts.append(&mut other.facts);
        result
    }

    fn say(&mut self, change: Change) {
        self.say_at(None, change);
    }

    fn say_at(&mut self, at: Option<Millis>, change: Change) {
        self.facts.push(Fact { session: self.session.into(), at: at.unwrap_or(self.at), change });
    }

    fn step(&mut self, at: Option<Millis>, step: &str, change: StepChange) {
        let change = if may_be_clearing_up(&change) { StepChange::UnlessAbandoned(change.into()) } else { change };
        self.say_at(at, Change::Step(step.into(), change));
    }

    fn tool(&mut self, at: Option<Millis>, step: &str, call: &str, change: ToolChange) {
        self.step(at, step, StepChange::Tool(call.into(), change));
    }
}

/// A host that goes on with a session marks what its dead predecessor left open as aborted, however much later.
fn may_be_clearing_up(change: &StepChange) -> bool {
    match change {
        StepChange::Tool(_, ToolChange::Ended(result)) => result.status == ToolStatus::Aborted,
        StepChange::Tool(_, ToolChange::Delegated(_)) => true,
        StepChange::Ended { outcome, .. } => outcome.status == Status::Aborted,
        _ => false,
    }
}
