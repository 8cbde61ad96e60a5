//! Finds secrets and masks them, for what is recorded, printed or shared.
//!
//! Only the secret itself is replaced, so that quotes, line breaks and whatever else gives a text its meaning stay.
//! A secret that looks like any other word, with nothing beside it to name it, can't be found. No pattern is compiled
//! until a text needs it.

mod code;
mod command;
mod facts;
mod json;
mod private_key;
mod redactor;
mod rules;
mod stand_ins;
mod stream;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub use crate::originals::MASK;
pub use facts::FactRedactor;
pub use json::{Ids, json};
pub use redactor::Redactor;

/// The shortest text that can give a secret away, such as `?key=x`.
const MIN_TEXT: usize = 6;

pub fn text(text: &str) -> Cow<'_, str> {
    replace(text, &find(text))
}

/// Where the secrets are: in order, and apart from each other.
pub fn find(text: &str) -> Vec<Range<usize>> {
    if text.len() < MIN_TEXT {
        return Vec::new();
    }
    let mut found = if text.contains('\x1b') { find_through_colours(text) } else { find_in_plain(text) };
    found.sort_by_key(|secret| secret.start);
    found.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    found
}

fn find_in_plain(text: &str) -> Vec<Range<usize>> {
    [rules::find(text), tokens::find(text), private_key::find(text)].concat()
}

/// A colour sequence may stand between a name and its value, or inside a token.
fn find_through_colours(text: &str) -> Vec<Range<usize>> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| compile(r"\x1b\[[0-9;?]*[A-Za-z]"));
    // For each sequence: where it stood in the plain text, and how many bytes are gone by then.
    let (mut cuts, mut gone) = (vec![(0, 0)], 0);
    for colour in COLOUR.find_iter(text) {
        cuts.push((colour.start() - gone, gone + colour.len()));
        gone += colour.len();
    }
    let place = |index: usize| index + cuts[cuts.partition_point(|cut| cut.0 <= index) - 1].1;
    let found = find_in_plain(&COLOUR.replace_all(text, ""));
    found.into_iter().map(|secret| place(secret.start)..place(secret.end - 1) + 1).collect()
}

fn replace<'a>(text: &'a str, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut from) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        let before = &text[from..secret.start];
        // A number in JSON becomes a string, so that the JSON can still be read.
        let key = before.trim_end_matches(' ').strip_suffix("\":");
        let key = key.filter(|_| text[secret.clone()].bytes().all(|byte| byte.is_ascii_digit()));
        let quote = key.map_or("", |key| if key.ends_with('\\') { "\\\"" } else { "\"" });
        masked.extend([before, quote, MASK, quote]);
        from = secret.end;
    }
    (masked + &text[from..]).into()
}

/// The parts of `secrets` that lie in `window`, counted from its start.
fn within(secrets: &[Range<usize>], window: &Range<usize>) -> Vec<Range<usize>> {
    let rest = &secrets[secrets.partition_point(|secret| secret.end <= window.start)..];
    let inside = rest.iter().take_while(|secret| secret.start < window.end && !window.is_empty());
    inside.map(|secret| secret.start.saturating_sub(window.start)..secret.end.min(window.end) - window.start).collect()
}

/// Whether `word` reads as a name that a person chose, as `userName`, `app_title2` and `MAX_SIZE` do.
fn is_plain(word: &str) -> bool {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        compile(concat!(
            r"^(?:(?:(?:[A-Z]?[a-z]{1,14}(?:[A-Z][a-z]{2,14})*[0-9]{0,2}|[0-9]{1,4})(?:[._/:-]+|$))+",
            r"|[A-Z]{1,14}(?:_[A-Z]{1,14})+)$",
        ))
    });
    PLAIN.is_match(word)
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}
