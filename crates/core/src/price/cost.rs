//! An amount of money that knows how far it can be trusted.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use crate::snapshot::{Amount, MetricsOutput, Usage};

/// In JSON it is a number of USD, or null when unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// The USD of the terms that have a price.
    pub known: f64,
    /// Some of it was worked out from rates rather than billed.
    pub is_estimate: bool,
    /// Some term has no price, so the whole is more than `known`.
    pub is_partial: bool,
    pub unpriced_steps: u64,
    /// Some spend was never recorded, so the whole may be more than `known`.
    pub has_gap: bool,
}

impl Cost {
    pub const ZERO: Self = Self::exact(0.0);
    pub const UNKNOWN: Self = Self { is_partial: true, ..Self::ZERO };

    pub const fn exact(usd: f64) -> Self {
        Self { known: usd, is_estimate: false, is_partial: false, unpriced_steps: 0, has_gap: false }
    }

    pub const fn estimate(usd: f64) -> Self {
        Self { is_estimate: true, ..Self::exact(usd) }
    }

    /// The host's own figure. A price of 0 for real tokens means that the host knows none.
    pub fn billed(usage: Usage) -> Self {
        match usage.cost {
            Some(usd) if usd > 0.0 || usage.is_nothing() => Self::exact(usd),
            _ => Self::UNKNOWN,
        }
    }

    /// The host's own figure for a whole run, which lacks the steps that the host gave no price.
    pub fn billed_run(snapshot: &MetricsOutput) -> Self {
        let billed = Self::billed(snapshot.totals.usage);
        let steps = snapshot.all_steps().map(|(_, step)| step.usage);
        let unpriced_steps =
            steps.filter(|usage| usage.total_tokens() > Some(0) && usage.cost <= Some(0.0)).count() as u64;
        Self { is_partial: billed.is_partial || unpriced_steps > 0, unpriced_steps, ..billed }
    }

    /// `None` when it is unknown: unknown plus zero is not zero.
    pub fn usd(self) -> Option<f64> {
        // Rounding far below any price keeps binary fractions out of sight.
        (self.known != 0.0 || !self.is_partial).then(|| (self.known * 1e12).round() / 1e12 + 0.0)
    }

    pub fn is_lower_bound(self) -> bool {
        self.is_partial || self.has_gap
    }

    /// The figure, if it lacks nothing.
    pub fn whole(self) -> Option<f64> {
        self.usd().filter(|_| !self.is_partial)
    }
}

impl From<Cost> for Amount {
    fn from(cost: Cost) -> Self {
        let Cost { is_estimate, is_partial, unpriced_steps, has_gap, .. } = cost;
        Self { usd: cost.usd(), is_estimate, is_partial, unpriced_steps, has_gap }
    }
}

impl From<Amount> for Cost {
    fn from(Amount { usd, is_estimate, is_partial, unpriced_steps, has_gap }: Amount) -> Self {
        Self {
            known: usd.unwrap_or(0.0),
            is_estimate,
            is_partial: is_partial || usd.is_none(),
            unpriced_steps,
            has_gap,
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            known: self.known + other.known,
            is_estimate: self.is_estimate || other.is_estimate,
            is_partial: self.is_partial || other.is_partial,
            unpriced_steps: self.unpriced_steps.saturating_add(other.unpriced_steps),
            has_gap: self.has_gap || other.has_gap,
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Self::add)
    }
}

impl serde::Serialize for Cost {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.usd().serialize(serializer)
    }
}
