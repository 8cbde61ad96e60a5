//! One model's list prices, which may depend on the date, the hour and the speed.

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, Timelike};
use serde::{Deserialize, Serialize};

use super::CATALOGUE;
use crate::snapshot::{Millis, Rates};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listed {
    /// As "provider/model".
    pub name: String,
    /// The earliest known, at the standard speed and outside peak hours.
    rates: Rates,
    /// Later rates, oldest first.
    changes: Vec<Change>,
    pub peak: Option<Peak>,
    /// By the name of a `Speed`, what it multiplies every rate by.
    pub speeds: BTreeMap<String, f64>,
    /// Set when the maker no longer lists the model: how many resellers charge these rates.
    pub resellers: Option<u64>,
}

#[derive(Deserialize)]
struct Change {
    from: Millis,
    rates: Rates,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Peak {
    pub factor: f64,
    /// Each from one hour of UTC up to another.
    pub hours: Vec<[u32; 2]>,
    from: Millis,
    weekdays_only_from: Millis,
}

impl Listed {
    pub(super) fn free(name: &str) -> Self {
        Self { name: name.into(), rates: Rates { cache_read: Some(0.0), ..Rates::default() }, ..Self::default() }
    }

    pub fn is_free(&self) -> bool {
        self.rates.input == 0.0
    }

    pub fn maker(&self) -> &str {
        self.name.split('/').next().unwrap_or("")
    }

    pub fn maker_sells_speed(&self) -> bool {
        CATALOGUE.models.iter().any(|other| !other.speeds.is_empty() && other.maker() == self.maker())
    }

    pub fn rates_at(&self, at: Millis) -> &Rates {
        self.rates_until(at).last().unwrap_or(&self.rates)
    }

    /// All rates that have applied up to `at`, oldest first.
    pub fn rates_until(&self, at: Millis) -> impl Iterator<Item = &Rates> {
        let changes = self.changes.iter().take_while(move |change| change.from <= at);
        std::iter::once(&self.rates).chain(changes.map(|change| &change.rates))
    }

    pub fn peak_factor(&self, at: Millis) -> f64 {
        self.peak.as_ref().filter(|peak| peak.holds(at)).map_or(1.0, |peak| peak.factor)
    }

    /// Whether `other` is a copy of this price list that is out of date at `at`, or can't tell the hours apart.
    pub fn supersedes(&self, other: &Rates, at: Millis) -> bool {
        let is_copy = |rates: &Rates, factor: f64| {
            (rates.input * factor - other.input).abs() + (rates.output * factor - other.output).abs() < 1e-9
        };
        match &self.peak {
            Some(peak) => self.rates_until(at).any(|rates| is_copy(rates, 1.0) || is_copy(rates, peak.factor)),
            None => !is_copy(self.rates_at(at), 1.0) && self.rates_until(at).any(|rates| is_copy(rates, 1.0)),
        }
    }
}

impl Peak {
    fn holds(&self, at: Millis) -> bool {
        let Some(time) = DateTime::from_timestamp_millis(at).filter(|_| at >= self.from) else { return false };
        let is_day_off = at >= self.weekdays_only_from && time.weekday().number_from_monday() > 5;
        !is_day_off && self.hours.iter().any(|&[start, end]| (start..end).contains(&time.hour()))
    }
}
