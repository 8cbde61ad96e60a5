//! The `limits` option. A mistake in it must not let a job run without the limit that was meant.

use serde_json::Value;

use super::values;
use metrics_core::loops::FEWEST_TURNS;
use metrics_core::snapshot::{LimitName, Millis};
use metrics_core::words::Currency;

pub const PREFIX: &str = "limits.";
/// Less than a month, since "30M" would be read as thirty of those.
const LONGEST: Millis = 30 * 86_400_000;
/// A host's timer can't be set for much longer.
const LONGEST_QUOTA_WAIT: Millis = 20 * 86_400_000;

/// A limit and its value. `null` lifts one that another source has set.
pub fn read(name: &str, value: &Value, currency: Currency) -> Result<(LimitName, Option<f64>), String> {
    let names = LimitName::ALL.map(LimitName::as_str).join(", ");
    let limit = LimitName::ALL.into_iter().find(|limit| limit.as_str() == name);
    let limit = limit.ok_or_else(|| format!("unknown limit; the limits are {names}"))?;
    if value.is_null() {
        return Ok((limit, None));
    }
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
    let whole =
        |least: usize| values::amount(&text).ok().filter(|count| count.fract() == 0.0 && *count >= least as f64);
    let (max, expected) = match limit {
        LimitName::ListCost | LimitName::BatchListCost => (
            values::money_in(&text, currency).ok(),
            r#"an amount of USD above 0, such as 5, or one in the option currency, such as "¥30""#,
        ),
        LimitName::Duration | LimitName::Wait => (
            values::age(&text).ok().filter(|time| *time <= LONGEST).map(|time| time as f64),
            r#"a time with its unit, above 0 and at most 30 days, such as "30m" or "3h""#,
        ),
        LimitName::FailedBuilds => (whole(1), "a whole number, 1 or more"),
        LimitName::Repeats => (whole(FEWEST_TURNS), "a whole number, 3 or more"),
        LimitName::Tokens | LimitName::Unrecognized => {
            (values::amount(&text).ok(), r#"a number above 0, such as 500000 or "20M""#)
        }
    };
    max.filter(|max| *max > 0.0).map(|max| (limit, Some(max))).ok_or_else(|| format!("expected {expected}"))
}

/// Whether a member that could not be used was meant to set a limit: by its name, or by a name in it.
pub fn may_be_meant(key: &str, value: &Value) -> bool {
    let is_alike = |key: &str, name: &str| {
        let letters = key.rsplit('.').next().unwrap_or(key).replace(['_', '-'], "");
        // All limits begin alike, so only the rest of a name tells them from other words.
        let [letters, name] = [&letters, name].map(str::to_lowercase);
        let [letters, name] = [&letters, &name].map(|word| word.strip_prefix("max").unwrap_or(word));
        strsim::damerau_levenshtein(letters, name) <= name.len() / 4 || (letters, name) == ("cost", "listcost")
    };
    let is_limit = |key: &str| LimitName::ALL.iter().any(|limit| is_alike(key, limit.as_str()));
    key.starts_with(PREFIX)
        || is_alike(key, "limits")
        || is_limit(key)
        || value.as_object().is_some_and(|members| members.keys().any(|key| is_limit(key)))
}

/// The same for a text that could not be parsed.
pub fn is_named_in(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.any(|line| LimitName::ALL.iter().any(|limit| line.contains(limit.as_str())))
}

/// The option `quotaWait`. `null` and `false` lift one that another source has set.
pub fn quota_wait(value: &Value) -> Result<Option<Millis>, &'static str> {
    if matches!(value, Value::Null | Value::Bool(false)) {
        return Ok(None);
    }
    let time = value.as_str().and_then(|text| values::age(text.trim()).ok()).filter(|time| *time <= LONGEST_QUOTA_WAIT);
    time.map(Some).ok_or(r#"expected a time with its unit, of at most 20 days, such as "6h""#)
}
