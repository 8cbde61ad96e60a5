//! Finds in an event log the whole of the tool inputs and results that a snapshot holds only in part.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Line;
use crate::fact::{Change, Fact, StepChange, ToolChange};
use crate::originals::Originals;
use crate::snapshot::{MetricsOutput, ToolCall};
use crate::source::opencode::{Event, Translator};

/// What the ledger leaves where it cuts a text, and the bridge where it cuts an oversized event.
static CUT_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\n\[… \d+ (?:bytes|characters) cut …\]\n|^\[… nested too deep …\]$").expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Input,
    /// The output, or the error's text.
    Output,
}

/// One side of one call, by positions, since sharing may mask ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextPlace {
    /// In `MetricsOutput::all_steps`.
    pub step: usize,
    pub call: usize,
    pub side: Side,
}

pub struct FoundText<'a> {
    pub place: TextPlace,
    pub value: Value,
    /// The snapshot's digest of it.
    pub digest: Option<&'a str>,
    /// Its event was too large to be logged whole.
    pub is_cut: bool,
}

/// Of a call's session, of its step, and its own.
type CallIds = [String; 3];

/// Takes a log's lines in order, and holds none of them.
pub struct TextFinder<'a> {
    translator: Translator,
    /// Each with the snapshot's digest of it.
    wanted: HashMap<(CallIds, Side), (TextPlace, Option<&'a str>)>,
}

impl<'a> TextFinder<'a> {
    pub fn new(snapshot: &'a MetricsOutput) -> Self {
        let mut wanted = HashMap::new();
        for (position, (session, step)) in snapshot.all_steps().enumerate() {
            for (index, call) in step.tools.iter().enumerate() {
                for (side, digest) in [(Side::Input, &call.input_digest), (Side::Output, &call.result_digest)] {
                    if side.is_cut_in(call) {
                        let ids = [session, &step.id, &call.call_id].map(str::to_owned);
                        let place = TextPlace { step: position, call: index, side };
                        wanted.insert((ids, side), (place, digest.as_deref()));
                    }
                }
            }
        }
        Self { translator: Translator::default(), wanted }
    }

    /// The texts that no line has held so far.
    pub fn missing(&self) -> impl ExactSizeIterator<Item = TextPlace> {
        self.wanted.values().map(|(place, _)| *place)
    }

    pub fn read(&mut self, line: &Line) -> Vec<FoundText<'a>> {
        let Ok(event) = Event::parse(line.event.get().into()) else { return Vec::new() };
        let facts = catch_unwind(AssertUnwindSafe(|| self.translator.translate(&event, line.at.clamp(0, 1 << 53))));
        facts.ok().flatten().into_iter().flatten().filter_map(|fact| self.take(fact, &event)).collect()
    }

    fn take(&mut self, fact: Fact, event: &Event) -> Option<FoundText<'a>> {
        let Change::Step(step, StepChange::Tool(call, change)) = fact.change else { return None };
        let (side, value) = match change {
            ToolChange::Started { input, .. } => (Side::Input, input),
            ToolChange::Ended(result) | ToolChange::Backgrounded(result) => (Side::Output, result.text.into()),
            _ => return None,
        };
        let key = ([fact.session, step, call], side);
        let &(place, digest) = self.wanted.get(&key)?;
        let originals = Originals::of_event(&event.value);
        let (measured, _) = match &value {
            Value::String(text) if side == Side::Output => originals.measure_text(text),
            _ => originals.measure_json(&value),
        };
        // A log that was replaced may have another text under the same ids.
        if digest.is_some_and(|digest| digest != measured) {
            return None;
        }
        self.wanted.remove(&key);
        let is_cut = event.value.get("cuts").is_some() && has_cut_mark(&value);
        Some(FoundText { place, value, digest, is_cut })
    }
}

impl Side {
    /// What the snapshot holds of this side of `call`.
    pub fn kept_in(self, call: &ToolCall) -> Value {
        match self {
            Self::Input => call.input.clone(),
            Self::Output => output_of(call).into(),
        }
    }

    /// A snapshot without text has sizes and nothing else.
    fn is_cut_in(self, call: &ToolCall) -> bool {
        match self {
            Self::Input if call.input.is_null() => call.input_bytes > Some("null".len() as u64),
            Self::Input => has_cut_mark(&call.input),
            Self::Output if output_of(call).is_empty() => call.result_bytes.unwrap_or(call.output_bytes) > 0,
            Self::Output => CUT_MARK.is_match(output_of(call)),
        }
    }
}

fn output_of(call: &ToolCall) -> &str {
    call.error.as_ref().unwrap_or(&call.output_preview)
}

fn has_cut_mark(value: &Value) -> bool {
    match value {
        Value::String(text) => CUT_MARK.is_match(text),
        Value::Array(items) => items.iter().any(has_cut_mark),
        Value::Object(members) => members.values().any(has_cut_mark),
        _ => false,
    }
}
