//! The `redact` option for one session tree: events in, the same events out with their secrets masked.
//!
//! What comes out is both logged and accounted, so a replay of the log gives the same snapshot. Every event comes out
//! at once and keeps its time. Only the last word of a text that is still streaming waits.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::json::{self, Ids};
use super::stand_ins::StandIns;
use super::stream::Stream;
use crate::originals::Originals;
use crate::snapshot::Millis;
use crate::source::opencode::{Event, Streaming};

/// Far more texts than a tree streams at once. Past it, the oldest is taken to have ended.
const MAX_STREAMS: usize = 256;

#[derive(Default)]
pub struct Redactor {
    /// By session and part.
    parts: IndexMap<(String, String), Part>,
    stand_ins: StandIns,
}

#[derive(Default)]
struct Part {
    stream: Stream,
    /// Its latest delta, when that came and where its text is. A held word goes out as if it had come with it.
    latest: Option<(Value, Millis, &'static str)>,
}

impl Redactor {
    /// The events to record in place of one that arrived at `at`. Its own masked form is the last.
    pub fn mask(&mut self, event: &Event, at: Millis) -> Vec<(Event, Millis)> {
        let (session, mut value, mut events) = (event.session().unwrap_or(""), event.value.clone(), Vec::new());
        // The pieces of a text that the accounting doesn't follow can't be judged one by one, and nothing needs them.
        let pieces: Vec<_> = event.pieces().filter_map(|path| Some((path, take(&mut value, path)?))).collect();
        let mut is_changed = !pieces.is_empty();
        if json::json(&mut value, Ids::Keep) {
            is_changed = true;
            let mut originals = Originals::default();
            self.stand_ins.note_all(&event.value, &value, &mut originals);
            value[Originals::KEY] = json!(originals);
        }
        match event.streaming() {
            Some(Streaming::Began(part)) => {
                self.parts.entry((session.into(), part)).or_default();
            }
            Some(Streaming::Grew(part, path)) => {
                if let Some((_, piece)) = pieces.iter().find(|(found, _)| *found == path) {
                    let midway = || Part { stream: Stream::joined_midway(), latest: None };
                    self.parts.entry((session.into(), part)).or_insert_with(midway).grow(&mut value, at, path, piece);
                }
            }
            Some(Streaming::SoFar(part, path)) => {
                let (mut stream, whole) = (Stream::default(), event.value.pointer(path).and_then(Value::as_str));
                put(&mut value, path, stream.push(whole.unwrap_or("")) + &stream.release());
                is_changed |= stream.length > 0;
                let part = self.parts.entry((session.into(), part)).or_default();
                if stream.length > part.stream.length {
                    part.stream = stream;
                }
            }
            // The whole text replaces its pieces.
            Some(Streaming::Ended(part)) => drop(self.parts.shift_remove(&(session.into(), part))),
            Some(pause @ (Streaming::Paused | Streaming::Stopped)) => {
                let parts = self.parts.iter_mut().filter(|((owner, _), _)| owner == session);
                events.extend(parts.filter_map(|(_, part)| part.release()));
                self.parts.retain(|(owner, _), _| owner != session || pause == Streaming::Paused);
            }
            None => {}
        }
        if self.parts.len() > MAX_STREAMS {
            events.extend(self.parts.shift_remove_index(0).and_then(|(_, mut part)| part.release()));
        }
        events.push((if is_changed { Event::new(value) } else { Event { value, text: event.text.clone() } }, at));
        events
    }

    /// Whether `flush` has something to give.
    pub fn is_holding(&self) -> bool {
        self.parts.values().any(|part| part.latest.is_some() && part.stream.is_holding())
    }

    /// The events that carry all that is held back. Texts may go on afterwards.
    pub fn flush(&mut self) -> Vec<(Event, Millis)> {
        self.parts.values_mut().filter_map(Part::release).collect()
    }
}

impl Part {
    fn grow(&mut self, delta: &mut Value, at: Millis, path: &'static str, piece: &str) {
        let is_repeat =
            delta["id"].is_string() && self.latest.as_ref().is_some_and(|(latest, ..)| latest["id"] == delta["id"]);
        if !is_repeat {
            self.latest = Some((delta.clone(), at, path));
            put(delta, path, self.stream.push(piece));
        }
    }

    fn release(&mut self) -> Option<(Event, Millis)> {
        let (latest, at, path) = self.latest.as_ref()?;
        let word = Some(self.stream.release()).filter(|word| !word.is_empty())?;
        let mut delta = latest.clone();
        put(&mut delta, path, word);
        // With the same id it would be taken for a repeat.
        if let Some(Value::String(id)) = delta.get_mut("id") {
            id.push_str("-rest");
        }
        Some((Event::new(delta), *at))
    }
}

fn take(event: &mut Value, path: &str) -> Option<String> {
    let Value::String(text) = event.pointer_mut(path)? else { return None };
    Some(std::mem::take(text))
}

fn put(event: &mut Value, path: &str, text: String) {
    if let Some(slot) = event.pointer_mut(path) {
        *slot = text.into();
    }
}
