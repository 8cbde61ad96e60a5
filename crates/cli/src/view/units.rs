//! Figures as people read them. Each takes a value or `None`, which is "not reported".

use chrono::{DateTime, SecondsFormat};

use super::UNKNOWN;
use crate::clock;
use crate::language::word;
use metrics_core::snapshot::{Counts, Millis, Tags};

fn known<T>(value: impl Into<Option<T>>, format: impl FnOnce(T) -> String) -> String {
    value.into().map_or_else(|| UNKNOWN.into(), format)
}

pub fn count(value: impl Into<Option<u64>>) -> String {
    known(value, |value: u64| {
        let mut digits = value.to_string();
        for index in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(index, ',');
        }
        digits
    })
}

pub fn brief_count(value: impl Into<Option<u64>>) -> String {
    known(value, |value: u64| match value {
        ..1000 => value.to_string(),
        1000..999_950 => format!("{:.1}k", value as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", value as f64 / 1e6),
        _ => format!("{:.1}G", value as f64 / 1e9),
    })
}

pub fn cost(usd: impl Into<Option<f64>>) -> String {
    known(usd, |usd: f64| if usd > 0.0 && usd < 1.0 { format!("${usd:.4}") } else { format!("${usd:.2}") })
}

pub fn percent(ratio: impl Into<Option<f64>>) -> String {
    known(ratio, |ratio: f64| format!("{:.1}%", ratio * 100.0))
}

pub fn duration(millis: impl Into<Option<Millis>>) -> String {
    known(millis, |millis: Millis| match (millis / 1000, millis / 60_000) {
        (..1, _) => format!("{}ms", millis.max(0)),
        (seconds, 0) => format!("{seconds}.{}s", millis % 1000 / 100),
        (seconds, minutes @ ..60) => format!("{minutes}m{:02}s", seconds % 60),
        (_, minutes) => format!("{}h{:02}m", minutes / 60, minutes % 60),
    })
}

pub fn local_time(at: Millis) -> String {
    known(clock::local(at), |time: DateTime<_>| time.format("%Y-%m-%d %H:%M:%S %:z").to_string())
}

/// As in "03-01 22:05".
pub fn brief_time(at: Millis) -> String {
    known(clock::local(at), |time: DateTime<_>| time.format("%m-%d %H:%M").to_string())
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
    counts.iter().take(5).map(|(name, count)| format!("{name} ×{count}")).collect::<Vec<_>>().join(", ")
}

/// A brief count of tokens, with a `+` when some were not recorded.
pub fn tokens_so_far(tokens: Option<u64>, has_gap: bool) -> String {
    brief_count(tokens) + if has_gap && tokens.is_some() { "+" } else { "" }
}
