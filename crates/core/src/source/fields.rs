//! Lenient access to JSON that someone else wrote.

use std::cell::Cell;

use serde_json::Value;

use crate::snapshot::Millis;

/// The largest integer that JavaScript holds exactly; also far enough from overflow for any arithmetic here.
const MAX_NUMBER: f64 = 9_007_199_254_740_991.0;

/// The worst that reading a record has met.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    #[default]
    None,
    /// A text or a list was something else, which readers of loose formats find out by trying.
    Shape,
    /// A number or a time was unusable, so some figure is off.
    Figure,
}

/// A value that may be missing. Reading it as the wrong type gives `None` and raises the shared `Flaw`.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub value: &'a Value,
    flawed: &'a Cell<Flaw>,
}

impl<'a> Fields<'a> {
    pub fn new(value: &'a Value, flawed: &'a Cell<Flaw>) -> Self {
        Self { value, flawed }
    }

    pub fn get(self, key: &str) -> Self {
        Self { value: &self.value[key], ..self }
    }

    pub fn present(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    /// `other` where this is missing.
    pub fn or(self, other: Self) -> Self {
        self.present().unwrap_or(other)
    }

    pub fn str(self) -> Option<&'a str> {
        self.checked(Flaw::Shape, self.value.as_str())
    }

    pub fn string(self) -> Option<String> {
        self.str().map(str::to_owned)
    }

    pub fn is(self, text: &str) -> bool {
        self.value.as_str() == Some(text)
    }

    pub fn is_true(self) -> bool {
        self.value.as_bool() == Some(true)
    }

    /// A number that can't be negative.
    pub fn amount(self) -> Option<f64> {
        self.checked(Flaw::Figure, self.value.as_f64().filter(|number| (0.0..=MAX_NUMBER).contains(number)))
    }

    pub fn count(self) -> Option<u64> {
        self.amount().map(|number| number as u64)
    }

    pub fn integer(self) -> Option<i64> {
        let whole = self.value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() <= MAX_NUMBER);
        self.checked(Flaw::Figure, whole.map(|number| number as i64))
    }

    pub fn millis(self) -> Option<Millis> {
        self.amount().map(|number| number as Millis)
    }

    /// A date and time with its offset.
    pub fn date(self) -> Option<Millis> {
        self.checked(
            Flaw::Figure,
            self.value.as_str().and_then(|text| text.parse::<chrono::DateTime<chrono::FixedOffset>>().ok()),
        )
        .map(|date| date.timestamp_millis())
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.checked(Flaw::Shape, self.value.as_array()).into_iter().flatten().map(move |value| Self { value, ..self })
    }

    pub fn strings(self) -> Vec<String> {
        self.items().filter_map(Self::string).collect()
    }

    /// A string, or the `text` members of a list of content blocks, one per line.
    pub fn text(self) -> String {
        match self.value {
            Value::String(text) => text.clone(),
            _ => self.items().filter_map(|block| block.get("text").str()).collect::<Vec<_>>().join("\n"),
        }
    }

    fn checked<T>(self, flaw: Flaw, read: Option<T>) -> Option<T> {
        if read.is_none() && !self.value.is_null() {
            self.flawed.set(self.flawed.get().max(flaw));
        }
        read
    }
}
