//! The batch in which the bridge hands events over. `src/js/wire.ts` packs it.
//!
//! Each event is a line: its arrival, a space and its JSON. Long strings follow the lines unescaped, each after a line
//! break and the *slot*, a random word that no event can hold. The JSON has the slot and a number in their place.

use memchr::memmem;

use crate::snapshot::Millis;

/// The events of `batch` as whole JSON, each with its arrival if that is a usable time.
pub fn unpack<'a>(batch: &'a str, slot: &str) -> impl Iterator<Item = (String, Option<Millis>)> + use<'a> {
    let mut pieces = split(batch, &format!("\n{slot}"));
    let (lines, opening) = (pieces.remove(0), format!("\"{slot}"));
    lines.lines().filter_map(|line| line.split_once(' ')).map(move |(at, json)| {
        let at = at.parse::<f64>().ok().filter(|at| (0.0..9e15).contains(at));
        (if pieces.is_empty() { json.into() } else { fill(json, &opening, &pieces) }, at.map(|at| at as Millis))
    })
}

/// A batch of one event.
pub fn of_one(json: &str, at: Millis) -> String {
    format!("{at} {json}\n")
}

fn fill(json: &str, opening: &str, texts: &[&str]) -> String {
    let mut pieces = split(json, opening).into_iter();
    let mut filled = String::from(pieces.next().unwrap_or_default());
    for (number, rest) in pieces.filter_map(|piece| piece.split_once('"')) {
        let text = number.parse().ok().and_then(|number: usize| texts.get(number));
        filled += &serde_json::to_string(&text).unwrap_or_default();
        filled += rest;
    }
    filled
}

/// As `str::split`, which is many times slower with a long separator.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let mut start = 0;
    let ends = memmem::find_iter(text.as_bytes(), separator).chain([text.len()]);
    ends.map(|end| &text[std::mem::replace(&mut start, end + separator.len())..end]).collect()
}
