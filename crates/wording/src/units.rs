//! Figures as people read them. Each takes a value or `None`, which is "not reported".

use chrono::{DateTime, Datelike, SecondsFormat};

use crate::clock;
use metrics_core::snapshot::{Counts, Millis, Tags};
use metrics_core::words::units::known;
use metrics_core::words::{word, words};

pub use metrics_core::words::units::{brief_count, count, duration, percent};

const WITH_YEAR: &str = "%Y-%m-%d %H:%M";
const WITHOUT_YEAR: &str = "%m-%d %H:%M";

pub fn local_time(at: Millis) -> String {
    known(clock::local(at), |time: DateTime<_>| time.format("%Y-%m-%d %H:%M:%S %:z").to_string())
}

/// As in "2026-03-01 22:05".
pub fn time(at: Millis) -> String {
    known(clock::local(at), |time: DateTime<_>| time.format(WITH_YEAR).to_string())
}

/// As in "03-01 22:05", or "2025-03-01 22:05" for another year than this one.
pub fn brief_time(at: Millis) -> String {
    let this_year = clock::local(clock::now()).map(|now| now.year());
    known(clock::local(at), |time: DateTime<_>| {
        time.format(if Some(time.year()) == this_year { WITHOUT_YEAR } else { WITH_YEAR }).to_string()
    })
}

/// As in "2026-03-01 22:05 to 03-02 06:10". The end has its year when that is another one.
pub fn period(from: Millis, to: Millis) -> String {
    let [from, to] = [from, to].map(clock::local);
    let is_one_year = from.map(|time| time.year()) == to.map(|time| time.year());
    let show = |time, format| known(time, |time: DateTime<_>| time.format(format).to_string());
    let (from, to) = (show(from, WITH_YEAR), show(to, if is_one_year { WITHOUT_YEAR } else { WITH_YEAR }));
    words!("{from} to {to}", "{from} 至 {to}")
}

pub fn iso_time(at: Millis) -> String {
    DateTime::from_timestamp_millis(at)
        .map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true))
        .unwrap_or_default()
}

pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `plural` in the reader's language. The Chinese noun brings its measure word.
pub fn counted(number: u64, english: &str, chinese: &str) -> String {
    word(plural(number, english), format!("{} {chinese}", count(number)))
}

/// As in "score=0.8, variant=b".
pub fn tags(tags: &Tags) -> String {
    tags.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

/// The five most frequent, as in "10605008 ×3, 10505001 ×1".
pub fn top(counts: &Counts) -> String {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let more = counts.len().checked_sub(5).filter(|more| *more > 0).map(|more| words!("{more} more", "另有 {more} 种"));
    counts.iter().take(5).map(|(name, count)| format!("{name} ×{count}")).chain(more).collect::<Vec<_>>().join(", ")
}

/// A brief count of tokens, which is "at least" when some were not recorded.
pub fn tokens_so_far(tokens: Option<u64>, has_gap: bool) -> String {
    let count = brief_count(tokens);
    if has_gap && tokens.is_some() { words!("at least {count}", "至少 {count}") } else { count }
}
