//! Turns what one instance's TypeScript has written into the events that are recorded.

mod scripts;
#[cfg(test)]
mod tests;
mod wire;

use serde_json::Value;

use self::scripts::{Arrival, Scripts};
use self::wire::{Decoder, Record};
use super::joins::{Join, Joins};
use super::{Event, bulk};
use crate::snapshot::Millis;

#[derive(Default)]
pub struct Bridge {
    /// Whether deltas are left out when their whole text comes before they are due.
    drops_repeated_text: bool,
    decoder: Decoder,
    /// By number.
    parts: Vec<Part>,
    joins: Joins<u8>,
    scripts: Scripts,
    passed: Vec<Arrival>,
}

#[derive(Clone, Default)]
struct Part {
    first_delta: Value,
    /// How much text has come, in units.
    length: usize,
}

impl Bridge {
    pub fn new(drops_repeated_text: bool) -> Self {
        Self { drops_repeated_text, ..Self::default() }
    }

    /// Takes each record off `units` before it handles it. What has no usable stamp counts as arriving `now`.
    pub fn read(&mut self, units: &mut &[u16], now: Millis) {
        while let Some((record, at)) = self.decoder.next(units) {
            let at = at.unwrap_or(now);
            match record {
                Record::Event(event) => self.event(bulk::slim(event), at),
                Record::Part(number, first_delta) => {
                    self.parts.resize(number.into(), Part::default());
                    self.parts.push(Part { first_delta, length: 0 });
                }
                Record::Delta(number, text) => {
                    let Some(part) = self.parts.get_mut(usize::from(number)) else { continue };
                    self.joins.add(number, text, at, || part.begin_join(at, now));
                    part.length += text.len();
                }
                Record::EndJoins => self.end_text(),
            }
        }
    }

    /// Lets go of the text that has waited long enough.
    pub fn end_due_text(&mut self, now: Millis) {
        self.passed.extend(self.joins.take_due(now).map(finish));
    }

    pub fn end_text(&mut self) {
        self.passed.extend(self.joins.take_all().map(finish));
    }

    /// The events that are ready, as JSON, each with its arrival.
    pub fn take(&mut self) -> impl Iterator<Item = Arrival> {
        self.passed.drain(..)
    }

    fn event(&mut self, event: Event, at: Millis) {
        let repeated = whole_text_in(&event).filter(|_| self.drops_repeated_text);
        for join in self.joins.take_of(event.session()) {
            if repeated.is_none() || repeated != Join::part_of(&join.first) {
                self.passed.push(finish(join));
            }
        }
        self.scripts.pass(event, at, &mut self.passed);
    }
}

impl Part {
    fn begin_join(&self, at: Millis, now: Millis) -> Join {
        let mut first = self.first_delta.clone();
        // An event that equals an earlier one, id and all, is taken for a repeat.
        if let Some(Value::String(id)) = first.get_mut("id").filter(|_| self.length > 0) {
            *id = format!("{id}+{}", self.length);
        }
        Join::new(Event::new(first), at, now)
    }
}

fn finish(join: Join) -> Arrival {
    let (event, at) = join.finish();
    (event.text, at)
}

/// The part whose text `event` has in its final form.
fn whole_text_in(event: &Event) -> Option<&str> {
    let part = &event.value["properties"]["part"];
    part["id"].as_str().filter(|_| part["time"]["end"].is_number() && part["text"].as_str() > Some(""))
}
