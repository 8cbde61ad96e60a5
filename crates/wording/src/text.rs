//! Keeps recorded text from acting on a terminal or showing a secret, and measures it as a terminal does.

use std::borrow::Cow;
use std::sync::LazyLock;

use metrics_core::mask;
use regex::{Captures, Regex};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whole colour sequences, then control characters but tab and line feed, and those that reorder text.
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u{202a}-\u{202e}\u{2066}-\u{2069}]")
        .expect("a valid pattern")
});

pub fn inert(text: &str) -> Cow<'_, str> {
    ACTIVE.replace_all(text, "")
}

/// JSON escapes only the first block of control characters by itself.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    ACTIVE.replace_all(json, |found: &Captures| format!("\\u{:04x}", found[0].chars().next().map_or(0, u32::from)))
}

/// Recorded text as it may be printed. Masking comes first, since a secret that was cut, or whose lines were joined,
/// may no longer be found.
pub fn one_line(text: &str) -> String {
    let text = inert(text);
    let text = mask::text(&text);
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `columns` wide, ending in an ellipsis where something was cut.
pub fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        text.into()
    } else {
        format!("{}…", start_within(text, columns.saturating_sub(1))).into()
    }
}

/// The longest start of `text` that is at most `columns` wide.
pub fn start_within(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|&(_, character)| {
        // The emoji selector has no width, but may widen the character before it.
        used += if character == '\u{fe0f}' { 1 } else { character.width().unwrap_or(0) };
        used > columns
    });
    overflow.map_or(text, |(index, _)| &text[..index])
}
