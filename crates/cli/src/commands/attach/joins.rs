//! Joins the text deltas of 1.x, so that each doesn't take a line of the log. `src/js/deltas.ts` does this for the plugin.

use indexmap::IndexMap;

use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::Event;

/// Together with the pause between two checks, text waits no longer than a second.
const LONGEST_WAIT_MS: Millis = 900;

/// The unfinished joins by session and part, oldest first.
#[derive(Default)]
pub struct Joins(IndexMap<(String, String), Join>);

struct Join {
    /// The first delta, which gives the join all but its text.
    first: Event,
    text: String,
    /// When the first delta arrived, and when the last did.
    at: Millis,
    until: Millis,
}

impl Joins {
    /// Holds a delta. Any other event is returned, after the text that its session has waiting.
    pub fn pass(&mut self, session: &str, event: Event, at: Millis) -> Vec<(Event, Millis)> {
        let text_of = |key: &str| event.value["properties"][key].as_str().map(str::to_owned);
        if let ("message.part.delta", Some(part), Some(delta)) = (event.kind(), text_of("partID"), text_of("delta")) {
            let begun = Join { first: event, text: String::new(), at, until: at };
            let join = self.0.entry((session.into(), part)).or_insert(begun);
            join.text += &delta;
            join.until = at;
            return Vec::new();
        }
        let mut events = self.take(|join| join.first.session() == Some(session));
        events.push((event, at));
        events
    }

    pub fn take_due(&mut self, now: Millis) -> Vec<(Event, Millis)> {
        self.take(|join| !(join.at..join.at + LONGEST_WAIT_MS).contains(&now))
    }

    pub fn take_all(&mut self) -> Vec<(Event, Millis)> {
        self.take(|_| true)
    }

    fn take(&mut self, is_wanted: impl Fn(&Join) -> bool) -> Vec<(Event, Millis)> {
        let finish = |(_, Join { mut first, text, at, until })| {
            first.value["properties"]["delta"] = text.into();
            first.value["properties"]["until"] = until.into();
            (Event::new(first.value), at)
        };
        self.0.extract_if(.., |_, join| is_wanted(join)).map(finish).collect()
    }
}
