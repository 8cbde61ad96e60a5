//! Tokens and cost, and their arithmetic, in which `None` means "not reported".

use std::iter::Sum;

records! {
    /// Five disjoint counts and their sum.
    #[derive(Copy, PartialEq)]
    pub struct Tokens {
        pub input: u64,
        pub output: u64,
        pub reasoning: Option<u64>,
        pub cache_read: Option<u64>,
        pub cache_write: Option<u64>,
        pub total: u64,
    }

    #[derive(Copy, PartialEq)]
    pub struct Usage {
        pub tokens: Option<Tokens>,
        pub cost: Option<f64>,
    }
}

impl Tokens {
    pub fn new(input: u64, output: u64, reasoning: Option<u64>, read: Option<u64>, write: Option<u64>) -> Self {
        let total =
            [Some(input), Some(output), reasoning, read, write].into_iter().flatten().fold(0, u64::saturating_add);
        Self { input, output, reasoning, cache_read: read, cache_write: write, total }
    }

    /// Everything sent to the model, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read.unwrap_or(0)).saturating_add(self.cache_write.unwrap_or(0))
    }

    /// Everything the model wrote, reasoning included.
    pub fn completion(&self) -> u64 {
        self.output.saturating_add(self.reasoning.unwrap_or(0))
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self::new(
            operation(self.input, other.input),
            operation(self.output, other.output),
            known(self.reasoning, other.reasoning, operation),
            known(self.cache_read, other.cache_read, operation),
            known(self.cache_write, other.cache_write, operation),
        )
    }
}

impl Usage {
    pub const UNKNOWN: Self = Self { tokens: None, cost: None };
    pub const ZERO: Self = Self {
        tokens: Some(Tokens {
            input: 0,
            output: 0,
            reasoning: Some(0),
            cache_read: Some(0),
            cache_write: Some(0),
            total: 0,
        }),
        cost: Some(0.0),
    };

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add, |left, right| left + right)
    }

    /// The part of `self` beyond `other`; never negative.
    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub, |left, right| (left - right).max(0.0))
    }

    pub fn total_tokens(&self) -> Option<u64> {
        self.tokens.map(|tokens| tokens.total)
    }

    pub fn is_nothing(&self) -> bool {
        self.total_tokens().unwrap_or(0) == 0 && self.cost.unwrap_or(0.0) == 0.0
    }

    pub fn cache_hit_ratio(&self) -> Option<f64> {
        let tokens = self.tokens.filter(|tokens| tokens.prompt() > 0)?;
        Some(tokens.cache_read? as f64 / tokens.prompt() as f64)
    }

    fn combine(self, other: Self, count: fn(u64, u64) -> u64, cost: fn(f64, f64) -> f64) -> Self {
        Self {
            tokens: known(self.tokens, other.tokens, |left, right| left.combine(right, count)),
            // Rounding far below any price keeps binary fractions out of sums and differences.
            cost: known(self.cost, other.cost, cost).map(|usd| (usd * 1e12).round() / 1e12),
        }
    }
}

/// Skips what is unknown; unknown only when every term is, and zero when there are no terms.
impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.reduce(Self::plus).unwrap_or(Self::ZERO)
    }
}

fn known<T: Default>(left: Option<T>, right: Option<T>, operation: impl Fn(T, T) -> T) -> Option<T> {
    (left.is_some() || right.is_some()).then(|| operation(left.unwrap_or_default(), right.unwrap_or_default()))
}
