//! The rates that apply to one request.

use crate::snapshot::{RateTier, Rates, Tokens};

/// Writing to Anthropic's one-hour cache costs this many times the input rate.
const HOUR_WRITE_FACTOR: f64 = 2.0;

/// USD per token.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnitRates {
    pub input: f64,
    pub output: f64,
    pub read: f64,
    pub write: f64,
}

impl Rates {
    pub fn times(&self, factor: f64) -> Self {
        let scale = |rate: f64| rate * factor;
        let tier = |tier: &RateTier| RateTier {
            above: tier.above,
            input: scale(tier.input),
            output: scale(tier.output),
            cache_read: tier.cache_read.map(scale),
            cache_write: tier.cache_write.map(scale),
        };
        Self {
            input: scale(self.input),
            output: scale(self.output),
            cache_read: self.cache_read.map(scale),
            cache_write: self.cache_write.map(scale),
            tiers: self.tiers.iter().map(tier).collect(),
        }
    }
}

impl UnitRates {
    /// For `tokens`, at the tier of `prompt`. Without a cache rate, cached tokens cost what input does.
    pub fn of(rates: &Rates, tokens: &Tokens, cache_write_1h: u64, prompt: u64) -> Self {
        let Rates { input, output, cache_read, cache_write, .. } = *rates;
        let base = RateTier { above: 0, input, output, cache_read, cache_write };
        let tier = rates.tiers.iter().rfind(|tier| prompt > tier.above).unwrap_or(&base);
        // A tier that leaves a cache rate out keeps its proportion to the input rate.
        let cached = |pick: fn(&RateTier) -> Option<f64>| {
            pick(tier)
                .or(pick(&base).filter(|_| input > 0.0).map(|rate| rate * tier.input / input))
                .unwrap_or(tier.input)
        };
        let for_an_hour = (cache_write_1h as f64 / tokens.cache_write.unwrap_or(0).max(1) as f64).min(1.0);
        let write =
            cached(|tier| tier.cache_write) * (1.0 - for_an_hour) + tier.input * HOUR_WRITE_FACTOR * for_an_hour;
        Self { input: tier.input, output: tier.output, read: cached(|tier| tier.cache_read), write }.times(1e-6)
    }

    pub fn price(self, tokens: &Tokens) -> f64 {
        self.uncached_price(tokens)
            + self.read * tokens.cache_read.unwrap_or(0) as f64
            + self.output * tokens.completion() as f64
    }

    /// The price of the part of the prompt that was not read from a cache.
    pub fn uncached_price(self, tokens: &Tokens) -> f64 {
        self.input * tokens.input as f64 + self.write * tokens.cache_write.unwrap_or(0) as f64
    }

    pub fn times(self, factor: f64) -> Self {
        let [input, output, read, write] = [self.input, self.output, self.read, self.write].map(|rate| rate * factor);
        Self { input, output, read, write }
    }
}
