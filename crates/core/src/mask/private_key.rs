//! Private keys in PEM form: whole, or with either end or both cut off, and with their lines numbered, indented,
//! quoted or joined by `\n` escapes.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::compile;

const BEGIN: &str = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----";
const END: &str = "-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----";
/// What tools put before a line: its number, perhaps after a file's name, and punctuation.
const MARGIN: &str = r"^(?:[^\s]+[:-][0-9]+[:-]|\s*Line [0-9]+:)?[^A-Za-z]*?";
/// Markers further apart belong to different keys.
const MAX_KEY_BYTES: usize = 16 << 10;
/// Writers wrap at 64, 70 or 76 characters, and a diff may add a `+`.
const FULL_LINE: Range<usize> = 60..78;

struct Patterns {
    marker: Regex,
    line_break: Regex,
    long_run: Regex,
    /// A line that holds one run of base64 and no other word.
    body: Regex,
    /// A line that may come between those of a key: without letters, a header, or the mark of a cut.
    filler: Regex,
    /// A key's first and last piece, in a line that holds more.
    first_piece: Regex,
    last_piece: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    marker: compile(&format!("({BEGIN})(?: *[A-Za-z0-9+/=]{{16,}})*|(?:[A-Za-z0-9+/=]{{4,}} *)?{END}")),
    line_break: compile(r"\r?\n|(?:\\+r)?\\+n"),
    long_run: compile("[A-Za-z0-9+/]{60,}={0,2}"),
    body: compile(&format!("{MARGIN}([A-Za-z0-9+/=]+)[^A-Za-z0-9]*$")),
    filler: compile(&format!(r"{MARGIN}(?:$|(?:Proc-Type|DEK-Info|Version|Comment):|\[… )")),
    first_piece: compile(r#"(?:["'=:…]|\.\.\.) ?([A-Za-z0-9+/]+)$"#),
    last_piece: compile(r#"^[^A-Za-z"']*?([A-Za-z0-9+/=]+)(?:\\*["']|…|\.\.\.)"#),
});

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Marker,
    FullLine,
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    static HINT: LazyLock<Regex> = LazyLock::new(|| compile("PRIVATE KEY|[A-Za-z0-9+/]{60}"));
    if !HINT.is_match(text) {
        return Vec::new();
    }
    let (mut secrets, mut begin, mut ends) = (Vec::new(), None, (Vec::new(), Vec::new()));
    for found in PATTERNS.marker.captures_iter(text) {
        let marker = found.get_match().range();
        if found.get(1).is_some() {
            begin = Some(marker.start);
            ends.0.push(marker.end);
        } else if let Some(start) = begin.take().filter(|start| marker.end - start <= MAX_KEY_BYTES) {
            secrets.push(start..marker.end);
            ends.0.pop();
        } else {
            ends.1.push(marker.start);
        }
        secrets.push(marker);
    }
    let mut from = 0;
    let breaks = PATTERNS.line_break.find_iter(text).map(|found| (found.start(), found.end()));
    let lines: Vec<Range<usize>> =
        breaks.chain([(text.len(), text.len())]).map(|(end, next)| std::mem::replace(&mut from, next)..end).collect();
    follow(text, lines.iter(), &ends.0, &PATTERNS.last_piece, &mut secrets);
    follow(text, lines.iter().rev(), &ends.1, &PATTERNS.first_piece, &mut secrets);
    secrets
}

/// Goes through the lines in one direction, and takes those that follow on a lone marker or a full line of a key.
fn follow<'a>(
    text: &str,
    lines: impl Iterator<Item = &'a Range<usize>>,
    markers: &[usize],
    piece: &Regex,
    secrets: &mut Vec<Range<usize>>,
) {
    let mut cause = None;
    for range in lines {
        let line = &text[range.clone()];
        let place = |found: regex::Match| range.start + found.start()..range.start + found.end();
        let run = |pattern: &Regex| pattern.captures(line).and_then(|found| found.get(1));
        let known = secrets.len();
        secrets.extend(PATTERNS.long_run.find_iter(line).filter(|run| is_full_line(run.as_str())).map(place));
        if markers.get(markers.partition_point(|&at| at < range.start)).is_some_and(|&at| at <= range.end) {
            cause = Some(Cause::Marker);
        } else if secrets.len() > known {
            cause = cause.or(Some(Cause::FullLine));
        } else if cause.is_some() && !PATTERNS.filler.is_match(line) {
            let body = run(&PATTERNS.body);
            secrets.extend(body.or_else(|| run(piece)).map(place));
            cause =
                cause.filter(|&cause| body.is_some_and(|body| cause == Cause::Marker || body.len() >= FULL_LINE.start));
        }
    }
}

/// Random base64 is two fifths of each case, and has digits. Paths, names and hex digits are far from that.
fn is_full_line(run: &str) -> bool {
    let is_common = |is_case: fn(&u8) -> bool| run.bytes().filter(is_case).count() * 5 >= run.len();
    FULL_LINE.contains(&run.len())
        && run.contains(|letter: char| letter.is_ascii_digit() || letter == '+')
        && is_common(u8::is_ascii_uppercase)
        && is_common(u8::is_ascii_lowercase)
        && !is_path(run)
}

/// Folders with capitals in their names have both cases too, but their small letters stand together.
fn is_path(run: &str) -> bool {
    let words = run.split(|letter: char| !letter.is_ascii_lowercase()).map(str::len).filter(|&letters| letters >= 3);
    run.matches('/').count() >= 3 && !run.contains('+') && words.sum::<usize>() * 5 >= run.len() * 2
}
