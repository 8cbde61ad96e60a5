//! Parses one record as JSON, with a limit on the memory that it may take.

use serde_json::Value;

use crate::source::opencode::Event;

/// A parsed value takes a few hundred bytes even if its text is short, so the limit is on the number of values.
const MAX_VALUES: usize = 500_000;

/// `None` for what is no JSON object, or holds too many values.
pub fn parse(bytes: &[u8]) -> Option<Value> {
    if !bytes.trim_ascii_start().starts_with(b"{") || bytes.len() > MAX_VALUES && has_too_many_values(bytes) {
        return None;
    }
    match serde_json::from_slice(bytes) {
        Ok(record) => Some(record),
        Err(error) if error.is_eof() => None,
        // Agents written in JavaScript cut strings in the middle of emoji, as opencode does.
        Err(_) => Event::parse(String::from_utf8_lossy(bytes).into_owned()).ok().map(|event| event.value),
    }
}

fn has_too_many_values(bytes: &[u8]) -> bool {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let begins_value = |byte: &&u8| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' => return !is_in_string,
            _ => {}
        }
        false
    };
    bytes.iter().filter(begins_value).nth(MAX_VALUES).is_some()
}
