//! Reads the values of flags as people type them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::clock;
use metrics_core::snapshot::Millis;

pub use metrics_store::config::values::{age, amount, time};

pub fn instant(text: &str, time_of_day: NaiveTime) -> Result<Millis, String> {
    let formats = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"];
    let local = (formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&text.replace('T', " "), format).ok()))
        .or_else(|| Some(NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()?.and_time(time_of_day)))
        .and_then(clock::moment_of);
    local
        .or_else(|| Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis()))
        .or_else(|| Some(clock::now() - age(text).ok()?))
        .ok_or_else(|| {
            "expected an age such as 12h, a date such as 2026-03-01, or a time such as 2026-03-01T22:00".into()
        })
}
