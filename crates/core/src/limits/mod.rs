//! Judges a tree against the user's limits. The figures are those of its snapshot, read straight from the ledger,
//! because a request waits for them.

mod progress;
mod quota_wait;
mod request;
mod spending;
mod time;

pub use crate::upcoming::{Refusal, Upcoming};
pub use spending::{Meter, Spending};

use crate::ledger::Ledger;
use crate::price::Prices;
use crate::snapshot::{LimitName, LimitStop, Millis, StopReason};

/// The option `limits`.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// In the order of `LimitName::ALL`.
    maxima: [Option<f64>; LimitName::ALL.len()],
    /// Some limit was meant that could not be read.
    pub is_mistyped: bool,
}

/// How much of one limit is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub limit: LimitName,
    pub used: f64,
    pub max: f64,
}

/// All that a judgement rests on.
#[derive(Clone, Copy)]
pub struct Standing<'a> {
    pub ledger: &'a Ledger,
    pub spending: &'a Spending,
    /// The list cost of the batch's other runs, in USD.
    pub rest_of_batch: f64,
    pub now: Millis,
}

impl Limits {
    pub fn get(&self, limit: LimitName) -> Option<f64> {
        *self.maxima.get(limit as usize)?
    }

    pub fn set(&mut self, limit: LimitName, max: Option<f64>) {
        self.maxima[limit as usize] = max;
    }

    pub fn is_set(&self) -> bool {
        self.is_mistyped || self.maxima.iter().any(Option::is_some)
    }

    /// The first limit that needs prices.
    pub fn on_cost(&self) -> Option<LimitName> {
        [LimitName::ListCost, LimitName::BatchListCost].into_iter().find(|limit| self.get(*limit).is_some())
    }

    /// One for each limit that is set.
    pub fn readings(&self, Standing { ledger, spending, rest_of_batch, now }: Standing) -> Vec<Reading> {
        let read = |limit| {
            let max = self.get(limit)?;
            let used = match limit {
                LimitName::ListCost => spending.list_cost.usd().unwrap_or(0.0),
                LimitName::BatchListCost => spending.in_batch.usd().unwrap_or(0.0) + rest_of_batch,
                LimitName::Tokens => spending.tokens as f64,
                LimitName::Duration => time::worked(ledger, now) as f64,
                LimitName::Wait => time::longest_wait(ledger, now) as f64,
                LimitName::FailedBuilds => progress::failed_builds(ledger) as f64,
                LimitName::Repeats => progress::turns_of_loop(ledger) as f64,
                LimitName::Unrecognized => return None,
            };
            Some(Reading { limit, used, max })
        };
        LimitName::ALL.into_iter().filter_map(read).collect()
    }

    /// Why `request` must not leave.
    pub fn judge(&self, standing: Standing, request: &Upcoming, prices: Prices) -> Option<LimitStop> {
        let (at, on_cost) = (standing.now, self.on_cost());
        let unjudged = |limit, reason, model| LimitStop { limit, reason, model, at, ..LimitStop::default() };
        // A wait or a loop ends with the work that was stopped for it, and the rest of the tree must stop too.
        let stands = |stop: &&LimitStop| {
            stop.reason == StopReason::Reached && stop.limit.is_some_and(|limit| self.get(limit) == stop.max)
        };
        if let Some(stop) = standing.ledger.stop().filter(stands) {
            return Some(stop.clone());
        }
        if self.is_mistyped {
            return Some(unjudged(None, StopReason::Mistyped, None));
        }
        if on_cost.is_some() && prices.is_incomplete {
            return Some(unjudged(on_cost, StopReason::UnreadablePrices, None));
        }
        let reached = self.readings(standing).into_iter().find(|reading| reading.share() >= 1.0);
        reached.map(|reading| reading.stop(at)).or_else(|| {
            let next = request.model.as_ref().filter(|model| !prices.knows(model, request.rates.as_ref()));
            let model = on_cost.and(next.or(standing.spending.unpriced_model.as_ref()))?;
            Some(unjudged(on_cost, StopReason::NoPrice, Some(model.clone())))
        })
    }

    /// What is left of `maxDuration`.
    pub fn time_left(&self, ledger: &Ledger, now: Millis) -> Option<Millis> {
        Some(self.get(LimitName::Duration)? as Millis - time::worked(ledger, now))
    }

    /// The limit on time that is nearest to its end. Only these can be reached while no request is due.
    pub fn nearest_in_time(&self, ledger: &Ledger, now: Millis) -> Option<Reading> {
        let read = |limit, used: fn(&Ledger, Millis) -> Millis| {
            Some(Reading { limit, max: self.get(limit)?, used: used(ledger, now) as f64 })
        };
        let readings = [read(LimitName::Duration, time::worked), read(LimitName::Wait, time::longest_wait)];
        readings.into_iter().flatten().min_by(|left, right| left.left().total_cmp(&right.left()))
    }
}

impl Reading {
    /// The limit is reached at 1.
    pub fn share(self) -> f64 {
        self.used / self.max
    }

    pub fn left(self) -> f64 {
        (self.max - self.used).max(0.0)
    }

    pub fn stop(self, at: Millis) -> LimitStop {
        let Self { limit, used, max } = self;
        LimitStop { limit: Some(limit), reason: StopReason::Reached, max: Some(max), used: Some(used), model: None, at }
    }
}
