//! Joins 1.x's text deltas, which are nineteen in twenty events, so that each doesn't take a line of the log.

use indexmap::IndexMap;
use serde_json::Value;

use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::Event;

const LONGEST_WAIT_MS: Millis = 1000;

/// The unfinished joins by session and part, oldest first.
#[derive(Default)]
pub struct Deltas(IndexMap<(String, String), Join>);

struct Join {
    first: Value,
    at: Millis,
}

impl Deltas {
    /// Keeps a delta, and hands any other event back.
    pub fn keep(&mut self, session: &str, event: Event, at: Millis) -> Option<Event> {
        let properties = &event.value["properties"];
        let ("message.part.delta", Some(part), Some(delta)) =
            (event.kind(), properties["partID"].as_str(), properties["delta"].as_str())
        else {
            return Some(event);
        };
        let key = (session.into(), part.into());
        if let Some(join) = self.0.get_mut(&key) {
            let joined = &mut join.first["properties"];
            joined["until"] = at.into();
            if let Value::String(text) = &mut joined["delta"] {
                text.push_str(delta);
            }
        } else {
            self.0.insert(key, Join { first: event.value, at });
        }
        None
    }

    /// The joins that must go before another event of `session`.
    pub fn take_of(&mut self, session: &str) -> Vec<(Event, Millis)> {
        self.take(|owner, _| owner == session)
    }

    pub fn take_due(&mut self, now: Millis) -> Vec<(Event, Millis)> {
        self.take(|_, at| !(at..at + LONGEST_WAIT_MS).contains(&now))
    }

    pub fn take_all(&mut self) -> Vec<(Event, Millis)> {
        self.take(|_, _| true)
    }

    fn take(&mut self, is_wanted: impl Fn(&str, Millis) -> bool) -> Vec<(Event, Millis)> {
        let taken = self.0.extract_if(.., |(session, _), join| is_wanted(session, join.at));
        taken.map(|(_, join)| (Event::new(join.first), join.at)).collect()
    }
}
