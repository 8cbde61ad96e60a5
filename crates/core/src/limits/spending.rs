//! What a tree has spent. Each step is priced as in the digest, but only once.

use crate::ledger::Ledger;
use crate::price::{Cost, Prices};
use crate::snapshot::{Millis, Speed, Step, Usage};

#[derive(Clone, Debug, Default)]
pub struct Spending {
    pub list_cost: Cost,
    /// The part of it that belongs to the tree's current batch.
    pub in_batch: Cost,
    pub tokens: u64,
    /// The model of a step that has no price.
    pub unpriced_model: Option<String>,
}

/// Remembers the steps' costs, by session and step. It serves one set of prices.
#[derive(Default)]
pub struct Meter(Vec<Vec<(PriceKey, Cost)>>);

/// All that can change of what a step's price depends on.
#[derive(Default, PartialEq)]
struct PriceKey(Usage, Millis, Option<u32>, Option<Speed>, Option<u64>);

impl Meter {
    pub fn read(&mut self, ledger: &Ledger, prices: Prices) -> Spending {
        let batch = ledger.batch();
        let is_in_batch: Vec<bool> =
            ledger.rounds.values().map(|round| round.batch.is_none() || round.batch == batch).collect();
        let counts_in_batch = |round: Option<u64>| {
            batch.is_none() || is_in_batch.get((round.unwrap_or(1) as usize).saturating_sub(1)) != Some(&false)
        };
        let mut spending = Spending::default();
        self.0.resize_with(ledger.sessions.len(), Vec::new);
        for (session, costs) in ledger.sessions.values().zip(&mut self.0) {
            costs.resize_with(session.steps.len(), Default::default);
            for (step, (priced_as, cost)) in session.steps.values().map(|record| &*record.step).zip(costs) {
                let key = PriceKey::of(step);
                if *priced_as != key {
                    let setup = step.request.as_ref().and_then(|request| ledger.requests.store.requests.setup(request));
                    let tariff = prices.tariff(step.model.as_deref(), setup.and_then(|setup| setup.rates.as_ref()));
                    (*priced_as, *cost) = (key, tariff.of_step(step));
                }
                spending.list_cost += *cost;
                spending.tokens = spending.tokens.saturating_add(step.usage.total_tokens().unwrap_or(0));
                if counts_in_batch(step.round) {
                    spending.in_batch += *cost;
                }
                if cost.unpriced_steps > 0 && spending.unpriced_model.is_none() {
                    spending.unpriced_model.clone_from(&step.model);
                }
            }
        }
        let start = ledger.rounds.first().map_or(0, |(_, round)| round.start);
        let price = |overhead| prices.of_overhead_as(ledger.root_session().model.as_deref(), start, overhead);
        spending.list_cost += price(ledger.overhead());
        spending.in_batch += price(ledger.overhead_within(|at| counts_in_batch(ledger.round_at(at)), start));
        spending.tokens = spending.tokens.saturating_add(ledger.overhead().total_tokens().unwrap_or(0));
        spending
    }
}

impl PriceKey {
    fn of(step: &Step) -> Self {
        Self(step.usage, step.start_time, step.request.map(|request| request.setup), step.speed, step.cache_write_1h)
    }
}
