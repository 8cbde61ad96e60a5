//! Claude Code's own bill, which it appends when it exits: the only record of cost, and of requests that leave no line.
//!
//! A bill is a running total that continues the previous bill, or that of a fork's origin. What it adds is shared among
//! the steps of its run, model by model. Tokens that no step accounts for go to the run's compactions, or to overhead
//! if there were none.

use std::cell::Cell;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::counts::Counts;
use crate::fact::{BillChange, Change, Fact, StepChange};
use crate::price::{Metered, Prices};
use crate::snapshot::{Millis, Speed, Usage};
use crate::source::fields::Fields;
use crate::source::transcript::narrator::Narrator;

/// What one tree spent, according to its responses and according to its bills.
#[derive(Default)]
pub struct Account {
    /// By session, step and usage key, the root's first.
    charges: IndexMap<(String, String, String), Charge>,
    runs: Vec<BilledRun>,
    /// The bills of the sessions that the root descends from, with their times.
    inherited: Vec<(Millis, Bill)>,
    /// The time of the last line that the root has from another session.
    last_copy: Option<Millis>,
    /// When the root was last resumed after a kill. The killed process wrote no bill, so its steps are in none.
    restarted: Millis,
}

pub struct Charge {
    pub at: Millis,
    pub model: String,
    pub speed: Option<Speed>,
    pub spend: Spend,
}

#[derive(Clone, Copy)]
pub enum Spend {
    Counted(Counts),
    /// A compaction, with the size in tokens of the context that it summarised. Only a bill counts its usage.
    Compaction(u64),
}

/// One process's work, up to its bill.
struct BilledRun {
    bill: Bill,
    restarted: Millis,
    /// When the root's next line was written.
    until: Option<Millis>,
}

#[derive(Clone, Default)]
struct Bill {
    /// When its first run began. Bills that go on from one another share it.
    opened: Option<Millis>,
    models: BTreeMap<String, Sum>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    counts: Counts,
    cost: Option<f64>,
}

impl Account {
    pub fn inherit(&mut self, at: Millis, record: &Value) {
        self.inherited.extend(Bill::of(Fields::new(record, &Cell::default())).map(|bill| (at, bill)));
    }

    pub fn note_copy(&mut self, at: Millis) {
        self.last_copy = self.last_copy.max(Some(at));
    }

    pub fn note_restart(&mut self, at: Millis) {
        self.restarted = at;
    }

    /// Notes a line of the root that is no copy. Charges from `at` on belong to the next bill.
    pub fn note_line(&mut self, at: Millis) {
        for run in self.runs.iter_mut().rev().take_while(|run| run.until.is_none()) {
            run.until = Some(at);
        }
    }

    pub fn note_bill(&mut self, record: Fields) -> Option<()> {
        let bill = Bill::of(record)?;
        // A bill that follows another with no line between them replaces it.
        self.runs.pop_if(|run| run.until.is_none() && bill.goes_on_from(&run.bill));
        self.runs.push(BilledRun { bill, restarted: self.restarted, until: None });
        Some(())
    }

    /// Replaces any earlier charge under the same names.
    pub fn charge(&mut self, session: &str, step: &str, key: &str, charge: Charge) {
        self.charges.insert((session.into(), step.into(), key.into()), charge);
    }

    /// Gives the steps their cost and the compactions their tokens, and tells the ledger what is left.
    pub fn settle(&self, root: &str, narrator: &mut Narrator) {
        if self.runs.is_empty() {
            return;
        }
        let mut in_order: Vec<usize> = (0..self.charges.len()).collect();
        in_order.sort_by_key(|&index| self.charges[index].at);
        let (mut settled, mut overhead) = (vec![None; self.charges.len()], Usage::UNKNOWN);
        let mut later = &in_order[..];
        for (position, run) in self.runs.iter().enumerate() {
            let count = later.partition_point(|&index| run.until.is_none_or(|until| self.charges[index].at < until));
            let (own, since) = (&later[..count], run.restarted.max(run.bill.opened.unwrap_or(0)));
            let own = &own[own.partition_point(|&index| self.charges[index].at < since)..];
            later = &later[count..];
            let before = self.bill_before(position, own);
            let added = before.as_ref().map_or_else(|| run.bill.clone(), |before| run.bill.minus(before));
            for (sum, charges) in self.by_model(&added, own) {
                let left = self.share_out(sum, &charges, before.is_some(), &mut settled);
                overhead = left.map_or(overhead, |left| overhead.plus(left.usage()));
            }
        }

        let mut spent_by_root = Usage::UNKNOWN;
        for (((session, step, key), charge), settled) in self.charges.iter().zip(settled) {
            let mut say = |change| {
                narrator.pass(Fact {
                    session: session.clone(),
                    at: charge.at,
                    change: Change::Step(step.clone(), change),
                });
            };
            let usage = match (settled, charge.spend) {
                (Some(sum), spend) => {
                    say(StepChange::Used { key: key.clone(), usage: sum.usage() });
                    if let (Spend::Compaction(_), Some(tokens)) = (spend, sum.counts.for_an_hour) {
                        say(StepChange::CachedForAnHour(tokens));
                    }
                    sum.usage()
                }
                (None, Spend::Counted(counts)) => counts.usage(None),
                (None, Spend::Compaction(_)) => Usage::UNKNOWN,
            };
            spent_by_root = if session == root { spent_by_root.plus(usage) } else { spent_by_root };
        }
        let mut tell = |change| narrator.pass(Fact { session: root.into(), at: 0, change: Change::Bill(change) });
        tell(BillChange::SeenFromStart);
        if !overhead.is_nothing() {
            tell(BillChange::Grew(spent_by_root.plus(overhead)));
        }
    }

    /// The bill that this run's bill continues. It is empty for a fresh start, and `None` if it was not found.
    fn bill_before(&self, position: usize, own: &[usize]) -> Option<Bill> {
        let bill = &self.runs[position].bill;
        if let Some(run) = self.runs[..position].iter().rfind(|run| bill.goes_on_from(&run.bill)) {
            return Some(run.bill.clone());
        }
        if self.last_copy.is_none_or(|last_copy| bill.opened > Some(last_copy)) {
            return Some(Bill::default());
        }
        let began = own.first().map_or(Millis::MAX, |&index| self.charges[index].at);
        let spent = own.iter().fold(Counts::default(), |sum, &index| sum.plus(self.charges[index].counts()));
        let fits = |(at, earlier): &&(Millis, Bill)| {
            *at <= began && bill.goes_on_from(earlier) && bill.minus(earlier).total().counts.covers(spent)
        };
        self.inherited.iter().filter(fits).max_by_key(|(at, _)| *at).map(|(_, earlier)| earlier.clone())
    }

    /// Splits a bill by model, and pairs each part with its charges. If a charge's model is not in the bill, as when a
    /// relay renames it, the whole bill is one part.
    fn by_model(&self, bill: &Bill, own: &[usize]) -> Vec<(Sum, Vec<usize>)> {
        let model = |index: &usize| plain_name(&self.charges[*index].model);
        if !own.iter().all(|index| bill.models.contains_key(model(index))) {
            return vec![(bill.total(), own.into())];
        }
        let of = |name: &str| own.iter().copied().filter(|index| model(index) == name).collect();
        bill.models.iter().map(|(name, sum)| (*sum, of(name))).collect()
    }

    /// Shares the cost of `sum` among `charges` by their list prices, and returns what is left over. If `is_own` is
    /// false, `sum` includes another session's spend, so it only sets the price and nothing is left over.
    fn share_out(&self, sum: Sum, charges: &[usize], is_own: bool, settled: &mut [Option<Sum>]) -> Option<Sum> {
        let (mut left, mut shares, mut compactions, mut is_whole) = (sum.counts, Vec::new(), Vec::new(), is_own);
        for &index in charges.iter().rev() {
            match self.charges[index].spend {
                // What doesn't fit is the work of an earlier process, which was killed before it could write a bill.
                Spend::Counted(counts) if !left.covers(counts) => {
                    is_whole = false;
                    break;
                }
                Spend::Counted(counts) => {
                    left = left.minus(counts);
                    shares.push((index, counts));
                }
                Spend::Compaction(size) => compactions.push((index, size.max(1) as f64)),
            }
        }
        let has_rest = is_whole && left.output.saturating_add(left.prompt()) > 0;
        let mut sizes: f64 = compactions.iter().map(|(_, size)| size).sum();
        for &(index, size) in compactions.iter().filter(|_| has_rest) {
            let share = left.times((size / sizes).min(1.0));
            (left, sizes) = (left.minus(share), sizes - size);
            shares.push((index, share));
        }

        let (weights, weight_left) = self
            .list_prices(&shares, left)
            .unwrap_or_else(|| (shares.iter().map(|(_, counts)| counts.usual_weight()).collect(), left.usual_weight()));
        let whole = (weights.iter().sum::<f64>() + weight_left).max(f64::MIN_POSITIVE);
        let priced = |counts, weight: f64| Sum { counts, cost: sum.cost.map(|cost| cost * weight / whole) };
        for ((index, counts), weight) in shares.into_iter().zip(weights) {
            settled[index] = Some(priced(counts, weight));
        }
        (has_rest && compactions.is_empty()).then(|| priced(left, weight_left))
    }

    /// The list price of each charge's share, and of what is `left`. `None` if any has none.
    fn list_prices(&self, shares: &[(usize, Counts)], left: Counts) -> Option<(Vec<f64>, f64)> {
        let mut tariffs = BTreeMap::new();
        let mut price = |index: usize, counts: Counts, prompt, speed| {
            let Charge { at, model, .. } = &self.charges[index];
            let tariff = *tariffs.entry(model).or_insert_with(|| Prices::default().tariff(Some(model), None));
            let (usage, cache_write_1h) = (counts.usage(None), counts.for_an_hour.unwrap_or(0));
            let usd = tariff.quote(Metered { usage, cache_write_1h, prompt, at: *at, speed }).usd();
            usd.filter(|usd| *usd > 0.0 || usage.is_nothing())
        };
        // What is left may be many requests, so its size selects no tier.
        let rest = price(shares.first()?.0, left, 0, None)?;
        let each =
            shares.iter().map(|&(index, counts)| price(index, counts, counts.prompt(), self.charges[index].speed));
        Some((each.collect::<Option<_>>()?, rest))
    }
}

impl Charge {
    fn counts(&self) -> Counts {
        if let Spend::Counted(counts) = self.spend { counts } else { Counts::default() }
    }
}

impl Bill {
    fn of(record: Fields) -> Option<Self> {
        let (usage, mut models) = (record.get("modelUsage"), BTreeMap::<String, Sum>::new());
        let names = usage.value.as_object()?.keys();
        // For a model that it doesn't know, Claude Code puts in another's price.
        let is_priced = !record.get("hasUnknownModelCost").is_true();
        let only_cost = record.get("totalCostUSD").amount().filter(|_| names.len() == 1);
        for name in names {
            let cost = usage.get(name).get("costUSD").amount().or(only_cost).filter(|_| is_priced);
            let sum = models.entry(plain_name(name).into()).or_default();
            *sum = sum.plus(Sum { counts: Counts::of_bill(usage.get(name)), cost });
        }
        Some(Self { opened: record.get("startTime").millis(), models })
    }

    fn total(&self) -> Sum {
        self.models.values().fold(Sum::default(), |total, sum| total.plus(*sum))
    }

    fn goes_on_from(&self, earlier: &Self) -> bool {
        self.opened == earlier.opened && self.total().counts.covers(earlier.total().counts)
    }

    fn minus(&self, earlier: &Self) -> Self {
        let added = self.models.iter().map(|(name, sum)| {
            let before = earlier.models.get(name).copied().unwrap_or_default();
            let cost = sum.cost.map(|cost| (cost - before.cost.unwrap_or(0.0)).max(0.0));
            (name.clone(), Sum { counts: sum.counts.minus(before.counts), cost })
        });
        Self { opened: self.opened, models: added.collect() }
    }
}

impl Sum {
    fn plus(self, other: Self) -> Self {
        let cost = self.cost.into_iter().chain(other.cost).reduce(|left, right| left + right);
        Self { counts: self.counts.plus(other.counts), cost }
    }

    fn usage(self) -> Usage {
        // Adding rounds the cost as in every other sum, so that a share doesn't print as 0.30000000000000004.
        self.counts.usage(self.cost).plus(Usage::UNKNOWN)
    }
}

/// Drops the context size from a name such as `claude-opus-4-8[1m]`.
fn plain_name(model: &str) -> &str {
    model.split_once('[').map_or(model, |(name, _)| name)
}
