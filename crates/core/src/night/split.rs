//! Splits the change in list cost from one piece of work to another into parts that add up.
//!
//! Price comes first: the later work is priced again at the earlier one's rates. Then the prefix, the results and the
//! rest of the conversation are each scaled to the size per step that they had earlier. The later work is then of the
//! earlier one's kind, and what still differs is the doing of the number of steps, or of compacting at another size.

use std::iter::Sum;
use std::ops::Add;

use serde::Serialize;

use crate::price::Cost;
use crate::snapshot::MetricsOutput;
use crate::why::{Explanation, FindingKind, SourceKind};

/// Peaks that differ by more than this share did not meet the same limit.
const OTHER_PEAK: f64 = 0.1;

/// Where the money of one run went, or of several.
#[derive(Clone, Copy, Default)]
pub struct Profile {
    cost: Cost,
    runs: f64,
    sessions: f64,
    steps: f64,
    /// How many of `steps` are compactions, and the sum of the runs' largest prompts.
    compactions: f64,
    peaks: f64,
    /// Input, output, cache reads and cache writes.
    billed: [Amount; 4],
    /// The prefix, tool results, what the model wrote, and what it was told.
    contents: [Amount; 4],
    /// What caches that were lost, or never used, cost beyond a read.
    cache_loss: f64,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    tokens: f64,
    usd: f64,
}

/// In USD; what made the later work dearer is positive.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Split {
    pub steps: f64,
    /// Compacting at another size: the summaries, and the context that was or wasn't carried.
    pub compaction: f64,
    pub prefix: f64,
    pub cache_breaks: f64,
    pub results: f64,
    pub price: f64,
    /// Longer prompts and answers, and whatever the number of steps can't explain.
    pub other: f64,
}

impl Profile {
    pub fn of(snapshot: &MetricsOutput, explanation: &Explanation) -> Self {
        let sessions = explanation.sessions.iter().filter(|session| session.total_tokens > 0).count() as f64;
        let mut profile = Self { cost: explanation.list_cost, runs: 1.0, sessions, ..Self::default() };
        for ((_, step), priced) in snapshot.all_steps().zip(&explanation.steps) {
            let Some((tokens, rates)) = step.usage.tokens.zip(priced.rates) else { continue };
            let counts = [Some(tokens.input), Some(tokens.completion()), tokens.cache_read, tokens.cache_write];
            let rates = [rates.input, rates.output, rates.read, rates.write];
            for ((sum, count), rate) in profile.billed.iter_mut().zip(counts).zip(rates) {
                let tokens = count.unwrap_or(0) as f64;
                *sum = *sum + Amount { tokens, usd: tokens * rate };
            }
            profile.steps += 1.0;
            profile.compactions += f64::from(priced.is_compaction);
        }
        profile.peaks = explanation.peak_context.unwrap_or(0) as f64;
        for source in &explanation.sources {
            let usd = source.list_cost.known;
            // Every step carries the whole prefix, whereas a result enters once.
            let (place, tokens) = match source.kind {
                SourceKind::Prefix => (0, source.total_tokens),
                SourceKind::Tool => (1, source.tokens),
                SourceKind::Output => (2, source.tokens),
                SourceKind::Prompt => (3, source.tokens),
                SourceKind::CacheRebuild => {
                    profile.cache_loss += usd;
                    continue;
                }
                SourceKind::Compaction | SourceKind::Overhead | SourceKind::Unattributed => continue,
            };
            profile.contents[place] = profile.contents[place] + Amount { tokens: tokens as f64, usd };
        }
        let uncached = explanation.findings.iter().filter(|finding| finding.kind() == FindingKind::NoCache);
        let never_cached: f64 = uncached.map(|finding| finding.list_cost.known).sum();
        // That money is in the contents too, and must count once.
        let left = (1.0 - ratio(never_cached, profile.contents.iter().map(|content| content.usd).sum())).max(0.0);
        profile.contents.iter_mut().for_each(|content| content.usd *= left);
        profile.cache_loss += never_cached;
        profile
    }

    pub fn list_cost(&self) -> Cost {
        self.cost
    }

    /// Of each of `contents`, in a measure that doesn't grow with the steps. A last step's results enter no prompt.
    fn sizes(&self) -> [f64; 4] {
        let occasions = [self.steps, self.steps - self.sessions, self.steps, self.runs];
        std::array::from_fn(|place| ratio(self.contents[place].tokens, occasions[place]))
    }
}

impl Split {
    /// `None` unless both have a whole price: what is unpriced must not pass for a saving.
    pub fn between(earlier: &Profile, later: &Profile) -> Option<Self> {
        let (before, after) = (earlier.cost.whole()?, later.cost.whole()?);
        let dearer = |(then, now): (&Amount, &Amount)| {
            if then.tokens > 0.0 { now.usd - now.tokens * then.usd / then.tokens } else { 0.0 }
        };
        let price: f64 = earlier.billed.iter().zip(&later.billed).map(dearer).sum();
        let at_earlier_rates = if after > 0.0 { 1.0 - price / after } else { 1.0 };
        let [prefix, results, answers, prompts] = [0, 1, 2, 3].map(|place| {
            let (then, now) = (earlier.contents[place], later.contents[place]);
            match later.sizes()[place] {
                0.0 => now.usd * at_earlier_rates - then.usd,
                size => now.usd * at_earlier_rates * (1.0 - earlier.sizes()[place] / size),
            }
        });
        let writing = answers + prompts;
        let cache_breaks = later.cache_loss * at_earlier_rates - earlier.cache_loss;
        let rest = after - before - price - prefix - results - writing - cache_breaks;
        // A longer job compacts more often too, but only another size moves the peak the other way.
        let more_often = ratio(later.compactions, later.runs) - ratio(earlier.compactions, earlier.runs);
        let higher = ratio(ratio(later.peaks, later.runs), ratio(earlier.peaks, earlier.runs)) - 1.0;
        let (then, now) = (earlier.steps - earlier.compactions, later.steps - later.compactions);
        let is_resized = more_often * higher < 0.0 && higher.abs() > OTHER_PEAK;
        let compaction = if is_resized { rest - before * (ratio(now, then) - 1.0) } else { 0.0 };
        let rest = rest - compaction;
        let steps = if rest * (later.steps - earlier.steps) > 0.0 { rest } else { 0.0 };
        Some(Self { steps, compaction, prefix, cache_breaks, results, price, other: writing + rest - steps }.rounded())
    }

    pub fn total(self) -> f64 {
        self.steps + self.compaction + self.prefix + self.cache_breaks + self.results + self.price + self.other
    }

    /// Keeps binary fractions out of sight.
    fn rounded(self) -> Self {
        self.combine(self, |usd, _| (usd * 1e10).round() / 1e10 + 0.0)
    }

    fn combine(self, with: Self, operation: fn(f64, f64) -> f64) -> Self {
        Self {
            steps: operation(self.steps, with.steps),
            compaction: operation(self.compaction, with.compaction),
            prefix: operation(self.prefix, with.prefix),
            cache_breaks: operation(self.cache_breaks, with.cache_breaks),
            results: operation(self.results, with.results),
            price: operation(self.price, with.price),
            other: operation(self.other, with.other),
        }
    }
}

impl Sum for Split {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), |sum, term| sum.combine(term, f64::add)).rounded()
    }
}

impl Sum for Profile {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), |sum, term| Self {
            cost: sum.cost + term.cost,
            runs: sum.runs + term.runs,
            sessions: sum.sessions + term.sessions,
            steps: sum.steps + term.steps,
            compactions: sum.compactions + term.compactions,
            peaks: sum.peaks + term.peaks,
            billed: std::array::from_fn(|place| sum.billed[place] + term.billed[place]),
            contents: std::array::from_fn(|place| sum.contents[place] + term.contents[place]),
            cache_loss: sum.cache_loss + term.cache_loss,
        })
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { tokens: self.tokens + other.tokens, usd: self.usd + other.usd }
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
