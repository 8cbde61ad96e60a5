//! Joins 1.x's text deltas, which are nineteen in twenty events, so that each doesn't take a line of the log.

use serde_json::Value;

use super::{Event, bulk};
use crate::snapshot::Millis;

/// With the pause between two looks, text waits no longer than a second.
const LONGEST_WAIT_MS: Millis = 900;
const MAX_UNITS: usize = 1 << 20;

/// The unfinished joins, oldest first. `Key` tells one part from another.
pub struct Joins<Key>(Vec<(Key, Join)>);

pub struct Join {
    /// The first delta, which lends the join all but its text.
    pub first: Event,
    at: Millis,
    /// When it was begun, which for a replay is long after `at`.
    begun: Millis,
    /// Kept as it came, since a delta may end in the middle of a character.
    text: Vec<u16>,
    /// The last delta's arrival.
    until: Millis,
}

impl<Key> Default for Joins<Key> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Key: PartialEq> Joins<Key> {
    /// `begin` is asked if the part has no join.
    pub fn add(&mut self, key: Key, text: &[u16], at: Millis, begin: impl FnOnce() -> Join) {
        let index = self.0.iter().rposition(|(known, join)| *known == key && !join.is_full()).unwrap_or_else(|| {
            self.0.push((key, begin()));
            self.0.len() - 1
        });
        let join = &mut self.0[index].1;
        join.text.extend_from_slice(text);
        join.until = at;
    }

    /// Those that must go before another event of `session`.
    pub fn take_of(&mut self, session: Option<&str>) -> impl Iterator<Item = Join> {
        self.take(move |join| join.first.session() == session)
    }

    pub fn take_due(&mut self, now: Millis) -> impl Iterator<Item = Join> {
        self.take(move |join| join.is_full() || !(join.begun..join.begun + LONGEST_WAIT_MS).contains(&now))
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Join> {
        self.take(|_| true)
    }

    fn take(&mut self, is_wanted: impl Fn(&Join) -> bool) -> impl Iterator<Item = Join> {
        self.0.extract_if(.., move |(_, join)| is_wanted(join)).map(|(_, join)| join)
    }
}

impl Join {
    /// The part that `event` is a delta of.
    pub fn part_of(event: &Event) -> Option<&str> {
        event.value["properties"]["partID"].as_str().filter(|_| event.kind() == "message.part.delta")
    }

    pub fn new(first: Event, at: Millis, now: Millis) -> Self {
        Self { first, at, begun: now, text: Vec::new(), until: at }
    }

    pub fn finish(self) -> (Event, Millis) {
        let mut value = self.first.value;
        if let Some(Value::Object(properties)) = value.get_mut("properties") {
            properties.insert("delta".into(), String::from_utf16_lossy(&self.text).into());
            properties.insert("until".into(), self.until.into());
        }
        (bulk::slim(value), self.at)
    }

    fn is_full(&self) -> bool {
        self.text.len() > MAX_UNITS
    }
}
