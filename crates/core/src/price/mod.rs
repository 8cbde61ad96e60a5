//! What tokens cost at list prices. A run is priced step by step whenever it is read with other prices than
//! it was stored with, so a better price applies to all history.

pub mod catalogue;
mod cost;
mod names;
mod rates;
mod tariff;

pub use cost::Cost;
pub use names::{bare_name, spellings};
pub use rates::UnitRates;
pub use tariff::{Applied, Basis, Metered, Tariff};

use std::cmp::Reverse;

use crate::snapshot::{Header, MetricsOutput, Millis, Rates, Step, Usage};

/// Prices runs from the user's own prices, the host's figures and rates, and the catalogue.
#[derive(Clone, Copy, Default)]
pub struct Prices<'a> {
    pub own: &'a [OwnPrice],
    /// Some of the user's own prices could not be read, so a list cost keeps no limit.
    pub is_incomplete: bool,
}

/// One entry of the `prices` option.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnPrice {
    /// A "provider/model" or a model, in which `*` stands for any characters.
    pub pattern: String,
    pub rates: Option<Rates>,
    pub cache_lifetime_ms: Option<Millis>,
    /// How many sources of options that have prices prevail over its own.
    #[serde(default)]
    pub depth: u8,
}

impl OwnPrice {
    /// Whether it is for `model`, or for all that such a pattern names.
    pub fn covers(&self, model: &str) -> bool {
        names::matches(&self.pattern, model)
    }
}

/// Where a price came from. The first of these that applies counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The `prices` option.
    Option,
    /// The host's or agent's own figure.
    Billed,
    /// The host's rates at the time.
    Recorded,
    Catalogue,
}

impl<'a> Prices<'a> {
    /// Differs between any two sets of prices.
    pub fn fingerprint(self) -> String {
        format!("{} {}", *catalogue::FINGERPRINT, serde_json::json!(self.own))
    }

    pub fn tariff(self, model: Option<&str>, recorded: Option<&'a Rates>) -> Tariff<'a> {
        Tariff {
            own: model.and_then(|model| self.own_price(model, |price| price.rates.is_some())?.rates.as_ref()),
            recorded,
            listed: model.and_then(catalogue::find),
        }
    }

    /// Of the option's entries that `has` what is wanted, the one that names `model` most exactly in the first source that
    /// names it at all.
    pub fn own_price(self, model: &str, has: fn(&OwnPrice) -> bool) -> Option<&'a OwnPrice> {
        let matching = self.own.iter().filter(|price| has(price) && price.covers(model));
        matching.rev().max_by_key(|price| {
            (Reverse(price.depth), !price.pattern.contains('*'), price.pattern.replace('*', "").len())
        })
    }

    /// The list cost of the whole tree, overhead included.
    pub fn of_run(self, snapshot: &'a MetricsOutput) -> Cost {
        if snapshot.totals.usage == Usage::UNKNOWN {
            return Cost::UNKNOWN;
        }
        let steps: Cost = self.of_steps(snapshot).map(|(_, _, cost)| cost).sum();
        steps + self.of_overhead(&snapshot.header, snapshot.totals.overhead)
    }

    /// Every step of the tree, with the id of its session and its list cost.
    pub fn of_steps(self, snapshot: &'a MetricsOutput) -> impl Iterator<Item = (&'a str, &'a Step, Cost)> {
        let mut tariff_of = self.tariffs(snapshot);
        snapshot.all_steps().map(move |(session, step)| (session, step, tariff_of(step).of_step(step)))
    }

    /// Spend outside steps names no model, so unless it was billed it is priced as the root's.
    pub fn of_overhead(self, header: &Header, overhead: Usage) -> Cost {
        self.of_overhead_as(header.model.as_deref(), header.start_time, overhead)
    }

    pub fn of_overhead_as(self, model: Option<&str>, at: Millis, overhead: Usage) -> Cost {
        let metered = Metered { usage: overhead, at, ..Metered::default() };
        Cost { unpriced_steps: 0, ..self.tariff(model, None).quote(metered) }
    }

    /// Whether a request to `model` will have a price, even if the host bills nothing for it.
    pub fn knows(self, model: &str, recorded: Option<&'a Rates>) -> bool {
        let Tariff { own, recorded, listed } = self.tariff(Some(model), recorded);
        own.or(recorded).is_some() || listed.is_some()
    }

    /// Finds each step's tariff, which is mostly that of the step before.
    pub fn tariffs(self, snapshot: &'a MetricsOutput) -> impl FnMut(&'a Step) -> Tariff<'a> {
        let requests = &snapshot.requests;
        let mut latest = (None, Tariff::default());
        move |step| {
            let model = step.model.as_deref();
            if latest.0 != model {
                latest = (model, self.tariff(model, None));
            }
            let setup = step.request.as_ref().and_then(|request| requests.setup(request));
            Tariff { recorded: setup.and_then(|setup| setup.rates.as_ref()), ..latest.1 }
        }
    }
}
