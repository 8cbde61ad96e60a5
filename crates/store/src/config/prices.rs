//! The `prices` option.

use serde::Deserialize;
use serde_json::Value;

use metrics_core::price::OwnPrice;
use metrics_core::snapshot::{Millis, RateTier, Rates};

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

pub fn read(pattern: &str, value: &Value) -> Result<OwnPrice, &'static str> {
    let entry = Entry::deserialize(value).ok().filter(|entry| value.is_object() && entry.above.is_none());
    entry.and_then(|entry| entry.price(pattern)).ok_or(EXPECTED)
}

impl Entry {
    fn price(&self, pattern: &str) -> Option<OwnPrice> {
        let cache_lifetime_ms = self.cache_lifetime_ms.map(|millis| millis as Millis);
        let has_rates = self.amounts().next().is_some() || !self.tiers.is_empty();
        let rates = if has_rates || cache_lifetime_ms.is_none() { Some(self.rates()?) } else { None };
        (cache_lifetime_ms.unwrap_or(0) >= 0).then(|| OwnPrice { pattern: pattern.into(), rates, cache_lifetime_ms })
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
