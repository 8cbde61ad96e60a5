//! Puts right the slips in a file that have only one reading: a comma left out between two members, and a comma or a
//! colon typed with a Chinese keyboard.

use serde_json::Value;

/// Each slip costs a parse of the whole file.
const MAX_SLIPS: usize = 32;

/// The text as it parses, and the lines that were changed.
pub fn mend(text: &str) -> Option<(String, Vec<usize>)> {
    let (mut text, mut lines) = (text.to_owned(), Vec::new());
    for _ in 0..=MAX_SLIPS {
        let Err(error) = json5::from_str::<Value>(&text) else {
            lines.dedup();
            return Some((text, lines));
        };
        let place = error.position()?;
        let line_start: usize = text.split_inclusive('\n').take(place.line).map(str::len).sum();
        let (offset, next) = text[line_start..].char_indices().nth(place.column)?;
        let at = line_start + offset;
        let before = text[..at].trim_end();
        // Without a space or a bracket before it, a quote may be one inside a string.
        let is_apart = before.len() < at || before.ends_with(['}', ']']);
        let starts_member = next.is_ascii_alphabetic() || matches!(next, '"' | '\'' | '{');
        let line = before.lines().count();
        match next {
            '，' => text.replace_range(at..at + next.len_utf8(), ","),
            '：' => text.replace_range(at..at + next.len_utf8(), ":"),
            _ if is_apart && starts_member => text.insert(at, ','),
            _ => return None,
        }
        lines.push(line);
    }
    None
}
