//! Writes a JSON object piece by piece, so that its long lists are never in memory as a whole.

use std::io::{self, Write};

use serde_json::Value;

use crate::view::text;

pub fn write_value(value: &Value, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(text::inert_json(&value.to_string()).as_bytes())
}

/// Writes an object that has members, and leaves it open for more.
pub fn write_members(object: &Value, out: &mut dyn Write) -> io::Result<()> {
    let mut members = object.to_string();
    members.pop();
    out.write_all(text::inert_json(&members).as_bytes())
}

/// Adds a list to the open object, each item on a line of its own.
pub fn write_list<T>(
    key: &str,
    items: impl IntoIterator<Item = T>,
    out: &mut dyn Write,
    mut write: impl FnMut(T, &mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, ",\n\"{key}\":[")?;
    for (index, item) in items.into_iter().enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        write(item, out)?;
    }
    out.write_all(b"]")
}
