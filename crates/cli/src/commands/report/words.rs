//! What the terminal's views say, as the page's data, in both languages.

use serde_json::{Value, json};

use crate::language::Language;
use crate::view::{Cell, Row, Section, Tone};

/// What `compose` makes, with `{ en, zh }` wherever the two languages differ.
pub fn in_both(compose: impl Fn() -> Value) -> Value {
    merge(Language::English.speak(&compose), Language::Chinese.speak(&compose))
}

pub fn table(section: &Section) -> Value {
    linked_table(section, "", std::iter::empty::<Option<usize>>())
}

/// Each row gets its item of `targets` under `key`. Null when there are no rows.
pub fn linked_table<T: Into<Value>>(
    section: &Section,
    key: &str,
    mut targets: impl Iterator<Item = Option<T>>,
) -> Value {
    if section.rows.is_empty() {
        return Value::Null;
    }
    let columns = section.columns();
    let rows = section.rows.iter().map(|Row { cells, note }| {
        let mut row = json!({ "cells": cells.iter().take(columns).map(cell).collect::<Value>() });
        if let Some(note) = note.as_ref().filter(|note| !note.text.is_empty()) {
            row["note"] = cell(note);
        }
        if let Some(target) = targets.next().flatten() {
            row[key] = target.into();
        }
        row
    });
    json!({
        "title": section.title,
        "headers": section.headers.iter().take(columns).collect::<Vec<_>>(),
        "isNumeric": (0..columns).map(|column| section.is_numeric(column)).collect::<Value>(),
        "rows": rows.collect::<Value>(),
    })
}

/// Its text, or its text and its tone.
pub fn cell(cell: &Cell) -> Value {
    let tone = match cell.tone {
        Tone::Plain => return json!(cell.text),
        Tone::Good => "good",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
        Tone::Muted => "muted",
        Tone::Strong => "strong",
    };
    json!([cell.text, tone])
}

/// A figure as it reads, and as it sorts.
pub fn figure(text: String, value: impl Into<Value>) -> Value {
    Value::from_iter([("text", text.into()), ("value", value.into())])
}

/// Without `<`, nothing in the JSON can end its element.
pub fn embeddable(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

fn merge(english: Value, chinese: Value) -> Value {
    match (english, chinese) {
        (Value::Array(english), Value::Array(chinese)) if english.len() == chinese.len() => {
            english.into_iter().zip(chinese).map(|(english, chinese)| merge(english, chinese)).collect()
        }
        (Value::Object(english), Value::Object(chinese)) if english.keys().eq(chinese.keys()) => english
            .into_iter()
            .zip(chinese)
            .map(|((key, english), (_, chinese))| (key, merge(english, chinese)))
            .collect(),
        (english, chinese) if english == chinese => english,
        (english, chinese) => json!({ "en": english, "zh": chinese }),
    }
}
