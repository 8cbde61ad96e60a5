//! Figures as people read them. Each takes a value or `None`, which is "not reported".

use crate::snapshot::Millis;

pub const UNKNOWN: &str = "-";

pub fn known<T>(value: impl Into<Option<T>>, format: impl FnOnce(T) -> String) -> String {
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
