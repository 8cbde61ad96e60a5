//! Reads amounts as people type them, in options and in flags alike.

use serde_json::Value;

use metrics_core::snapshot::Millis;
use metrics_core::words::Currency;

fn money(text: &str) -> Result<f64, String> {
    amount(text).map_err(|_| "expected an amount of USD, 0 or more, such as 2.5".into())
}

/// Every amount of money in a limit is read here, into USD. It is in `currency` only when it is marked so.
pub fn money_in(text: &str, currency: Currency) -> Result<f64, String> {
    match currency.unmarked(text).filter(|number| !number.contains('$')) {
        Some(number) => money(&number).map(|amount| amount / currency.per_usd),
        None => money(text),
    }
}

/// The option `currency`. `null` lifts one that another source has set.
pub fn currency(value: &Value) -> Result<Currency, &'static str> {
    let given = || Currency::new(value["code"].as_str()?, value["perUsd"].as_f64()?);
    let currency = if value.is_null() { Some(Currency::USD) } else { given() };
    currency.ok_or(r#"expected a code of three letters and what one USD buys, as in { "code": "CNY", "perUsd": 7.1 }"#)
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
