//! The `prices` option.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::values;
use metrics_core::price::OwnPrice;
use metrics_core::snapshot::{Millis, RateTier, Rates};
use metrics_core::words::Currency;

pub const PREFIX: &str = "prices.";
const EXPECTED: &str = "expected `input` and `output` in USD per million tokens, 0 or more, and at most also \
    `cacheRead`, `cacheWrite`, `cacheLifetimeMs` and `tiers`, a list of such rates with `above`";

/// A misspelt rate would make a wrong figure, so an unknown key spoils the entry.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    cache_lifetime_ms: Option<f64>,
    above: Option<f64>,
    #[serde(default)]
    tiers: Vec<Entry>,
}

pub fn read(pattern: &str, value: &Value, currency: Currency) -> Result<OwnPrice, &'static str> {
    let entry =
        respell(value, currency).and_then(|value| Entry::deserialize(value).ok()).filter(|entry| entry.above.is_none());
    entry.and_then(|entry| entry.price(pattern.trim())).ok_or(EXPECTED)
}

/// Whether a member that could not be used was meant to give prices: by its name, or since it holds rates.
pub fn may_be_meant(key: &str, value: &Value) -> bool {
    let has_rates = |value: &Value| value.get("input").or(value.get("output")).is_some();
    strsim::jaro_winkler(&letters(key), "prices") > 0.8
        || has_rates(value)
        || value.as_object().is_some_and(|members| members.values().any(has_rates))
}

/// An entry with our names and with numbers, from one spelled as opencode, models.dev or a price list would.
/// It is `None` when two spellings give one rate different values.
fn respell(entry: &Value, currency: Currency) -> Option<Value> {
    let (mut members, mut tiers) = (Map::new(), Vec::new());
    let mut put = |name: &str, value: &Value| {
        let is_rate = !matches!(name, "above" | "cacheLifetimeMs");
        let marked = value.as_str().map(str::trim).filter(|text| is_rate && currency.unmarked(text).is_some());
        let amount = json!(amount(value).or_else(|| values::money_in(marked?, currency).ok())?);
        members.insert(name.into(), amount.clone()).is_none_or(|earlier| earlier == amount).then_some(())
    };
    for (key, value) in entry.as_object()?.iter().filter(|(_, value)| !value.is_null()) {
        match letters(key).as_str() {
            name @ ("input" | "output" | "above") => put(name, value)?,
            "cacheread" | "cachereads" | "cachedread" | "cachedinput" | "cachehit" => put("cacheRead", value)?,
            "cachewrite" | "cachewrites" | "cachedwrite" | "cachecreation" => put("cacheWrite", value)?,
            "cachelifetimems" => put("cacheLifetimeMs", value)?,
            "cache" => {
                for (side, rate) in value.as_object()? {
                    match letters(side).as_str() {
                        "read" => put("cacheRead", rate)?,
                        "write" => put("cacheWrite", rate)?,
                        _ => return None,
                    }
                }
            }
            "tiers" => {
                tiers.extend(value.as_array()?.iter().map(|tier| respell(tier, currency)).collect::<Option<Vec<_>>>()?);
            }
            "contextover200k" => {
                let mut tier = respell(value, currency)?;
                tier["above"] = json!(200_000);
                tiers.push(tier);
            }
            _ => return None,
        }
    }
    members.insert("tiers".into(), tiers.into());
    Some(members.into())
}

/// A number, perhaps in quotes and with a dollar sign. "1,500" has two readings, so it is none.
fn amount(value: &Value) -> Option<f64> {
    let quoted = || value.as_str()?.trim().trim_start_matches('$').parse().ok();
    value.as_f64().or_else(quoted).filter(|amount| amount.is_finite())
}

fn letters(name: &str) -> String {
    name.replace(|letter: char| !letter.is_alphanumeric(), "").to_lowercase()
}

impl Entry {
    fn price(&self, pattern: &str) -> Option<OwnPrice> {
        let cache_lifetime_ms = self.cache_lifetime_ms.map(|millis| millis as Millis);
        let has_rates = self.amounts().next().is_some() || !self.tiers.is_empty();
        let rates = if has_rates || cache_lifetime_ms.is_none() { Some(self.rates()?) } else { None };
        (cache_lifetime_ms.unwrap_or(0) >= 0).then(|| OwnPrice {
            pattern: pattern.into(),
            rates,
            cache_lifetime_ms,
            depth: 0,
        })
    }

    fn rates(&self) -> Option<Rates> {
        let RateTier { input, output, cache_read, cache_write, .. } = self.tier(0.0)?;
        let mut tiers: Vec<RateTier> = self.tiers.iter().map(|tier| tier.tier(tier.above?)).collect::<Option<_>>()?;
        tiers.sort_by_key(|tier| tier.above);
        Some(Rates { input, output, cache_read, cache_write, tiers })
    }

    fn tier(&self, above: f64) -> Option<RateTier> {
        let Self { cache_read, cache_write, .. } = *self;
        let tier = RateTier { above: above as u64, input: self.input?, output: self.output?, cache_read, cache_write };
        self.amounts().chain([above]).all(|amount| (0.0..1e12).contains(&amount)).then_some(tier)
    }

    fn amounts(&self) -> impl Iterator<Item = f64> {
        [self.input, self.output, self.cache_read, self.cache_write].into_iter().flatten()
    }
}
