//! Mends a character that a host has split over two deltas.
//!
//! JavaScript keeps an emoji as two 16-bit surrogates, and a delta can end between them. A Rust string can't hold half
//! a character, so the first half is taken off its delta and kept, and the next delta gets the whole character.

use std::collections::HashMap;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;
use serde_json::Value;

use crate::source::opencode::{Event, Streaming, Unreadable};

/// A half is needed only until its part's next delta, so all are forgotten beyond this.
const MAX_PARTS: usize = 1024;

/// A second half that begins a JSON string, and a first half that ends one.
static OPENING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#":"\\u(d[c-f][0-9a-f]{2})"#).expect("a valid pattern"));
static CLOSING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\\u(d[89ab][0-9a-f]{2})""#).expect("a valid pattern"));

/// The latest first half of each part, by session and part.
#[derive(Default)]
pub struct Halves(HashMap<(String, String), u16>);

impl Halves {
    /// Parses the next event of a stream.
    pub fn parse(&mut self, json: String) -> Result<Event, Unreadable> {
        if memmem::find(json.as_bytes(), br"\ud").is_none() {
            return Event::parse(json);
        }
        let half = |pattern: &Regex| u16::from_str_radix(&pattern.captures(&json)?[1], 16).ok();
        let (opening, closing) = (half(&OPENING), half(&CLOSING));
        // Parsing puts a replacement character where each half was.
        let mut event = Event::parse(json)?;
        let Some(Streaming::Grew(part, pointer)) = event.streaming() else { return Ok(event) };
        let key = (event.session().unwrap_or_default().to_owned(), part);
        let Some(Value::String(text)) = event.value.pointer_mut(pointer) else { return Ok(event) };
        if let (Some(&first), Some(second)) = (self.0.get(&key), opening)
            && let Some(rest) = text.strip_prefix(char::REPLACEMENT_CHARACTER)
        {
            *text = String::from_utf16_lossy(&[first, second]) + rest;
        }
        if let Some(first) = closing.filter(|_| text.ends_with(char::REPLACEMENT_CHARACTER)) {
            text.pop();
            if self.0.len() >= MAX_PARTS {
                self.0.clear();
            }
            self.0.insert(key, first);
        }
        Ok(Event::new(event.value))
    }
}
