//! Reads amounts as people type them, in options and in flags alike.

use metrics_core::snapshot::Millis;

/// Every amount of money in a limit is read here. The result is in USD.
pub fn money(text: &str) -> Result<f64, String> {
    amount(text).map_err(|_| "expected an amount of USD, 0 or more, such as 2.5".into())
}

pub fn amount(text: &str) -> Result<f64, String> {
    let (digits, scale) = [(['k', 'K'], 1e3), (['m', 'M'], 1e6)]
        .into_iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))
        .unwrap_or((text, 1.0));
    let number =
        digits.trim_start_matches('$').parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    number.map(|number| number * scale).ok_or_else(|| "expected a number, 0 or more, such as 2.5 or 500k".into())
}

/// Seconds, or a number with a unit.
pub fn time(text: &str) -> Result<Millis, String> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.0..1e12).contains(seconds));
    seconds.map_or_else(|| age(text), |seconds| Ok((seconds * 1000.0).round() as Millis))
}

/// A length of time with its unit, such as `90m` or `30d`.
pub fn age(text: &str) -> Result<Millis, String> {
    let age = humantime::parse_duration(text).map_err(|_| "expected a number with a unit, such as 90m, 12h or 30d")?;
    Ok(age.as_millis().min(1 << 53) as Millis)
}
