//! Turns stays into money: each piece pays for its entry, and for its share of every later prompt.

use std::ops::{Add, AddAssign, Mul, Sub};

use super::cache::Break;
use super::context::Stay;
use super::run::{Priced, PricedRun};
use crate::price::Cost;

/// A part of the bill.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub usd: f64,
    /// Each token counts once for every request that held it.
    pub tokens: f64,
    /// Those of `tokens` that have no price.
    unpriced: f64,
}

pub struct Account<'a> {
    pub stays: Vec<Stay<'a>>,
    /// By step: what one token paid that was already in the prompt, and one that was new to it.
    pub carrying: Vec<Share>,
    pub entering: Vec<Share>,
    /// The sum of `carrying` before each step, which prices a stay of any length at once.
    carried: Vec<Share>,
}

impl<'a> Account<'a> {
    pub fn new(run: &PricedRun, stays: Vec<Stay<'a>>, breaks: &[Break]) -> Self {
        let (mut new, mut missed) = (vec![0.0; run.steps.len()], vec![0.0; run.steps.len()]);
        stays.iter().filter(|stay| stay.is_new).for_each(|stay| new[stay.steps.start] += stay.tokens);
        for lost in breaks {
            missed[lost.step] = lost.missed as f64;
        }
        let shares = run.steps.iter().enumerate().map(|(step, priced)| per_token(priced, new[step], missed[step]));
        let (carrying, entering): (Vec<Share>, Vec<Share>) = shares.unzip();
        let mut carried = vec![Share::default()];
        for (step, &share) in carrying.iter().enumerate() {
            carried.push(carried[step] + share);
        }
        Self { stays, carrying, entering, carried }
    }

    pub fn of_stay(&self, stay: &Stay) -> Share {
        let (first, end) = (stay.steps.start, stay.steps.end);
        let entry = if stay.is_new { self.entering[first] } else { self.carrying[first] };
        (entry + (self.carried[end] - self.carried[first + 1])) * stay.tokens
    }
}

/// What an old and a new token of the step's prompt each paid. A cache serves the oldest tokens, and the `missed` ones
/// pay as if it had: the rest of their price is the rebuild.
fn per_token(priced: &Priced, new: f64, missed: f64) -> (Share, Share) {
    let Some(tokens) = priced.turn() else { return Default::default() };
    let (Some(rates), Some(uncached), Some(premium)) = (priced.rates, priced.uncached_rate(), priced.premium()) else {
        return (Share::at(None), Share::at(None));
    };
    let (prompt, read) = (tokens.prompt() as f64, tokens.cache_read.unwrap_or(0) as f64);
    let (cheap, old) = (read + missed, (prompt - new).max(0.0));
    let cheap_rate = if cheap > 0.0 { (read * rates.read + missed * (uncached - premium)) / cheap } else { 0.0 };
    let blend = |cheap: f64, all: f64| {
        let part = if all > 0.0 { (cheap / all).clamp(0.0, 1.0) } else { 0.0 };
        Share::at(Some(part * cheap_rate + (1.0 - part) * uncached))
    };
    (blend(cheap, old), blend(cheap - old, new))
}

impl Share {
    /// One token at `rate`.
    pub fn at(rate: Option<f64>) -> Self {
        Self { usd: rate.unwrap_or(0.0), tokens: 1.0, unpriced: if rate.is_some() { 0.0 } else { 1.0 } }
    }

    pub fn of(cost: Cost, tokens: Option<u64>) -> Self {
        let tokens = tokens.unwrap_or(0) as f64;
        Self { usd: cost.known, tokens, unpriced: if cost.is_partial { tokens } else { 0.0 } }
    }

    pub fn of_step(priced: &Priced) -> Self {
        Self::of(priced.cost, priced.step.usage.total_tokens())
    }

    /// What `tokens` of the step's prompt cost beyond a read. They count with what they belong to, not here.
    pub fn beyond_a_read(priced: &Priced, tokens: f64) -> Self {
        Self { tokens: 0.0, ..Self::at(priced.premium()) * tokens }
    }

    pub fn cost(self, run: &PricedRun) -> Cost {
        let known = self.usd.max(0.0);
        Cost {
            known,
            is_estimate: run.is_estimate,
            is_partial: self.unpriced > 1e-6,
            unpriced_steps: 0,
            has_gap: false,
        }
    }
}

impl Add for Share {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { usd: self.usd + other.usd, tokens: self.tokens + other.tokens, unpriced: self.unpriced + other.unpriced }
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Share {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { usd: self.usd - other.usd, tokens: self.tokens - other.tokens, unpriced: self.unpriced - other.unpriced }
    }
}

impl Mul<f64> for Share {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { usd: self.usd * factor, tokens: self.tokens * factor, unpriced: self.unpriced * factor }
    }
}
