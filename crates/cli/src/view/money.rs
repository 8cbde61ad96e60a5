//! Money as people read it: `~` marks an estimate, `+` a sum that lacks something unpriced or unrecorded, and `-` is unknown.

use super::{Cell, UNKNOWN};
use crate::language::{word, words};
use metrics_core::price::Cost;
use metrics_core::words::Currency;

/// The one precision of the amounts in a column.
#[derive(Clone, Copy)]
pub struct Money {
    decimals: usize,
}

impl Money {
    /// Cents once any amount reaches a whole unit of the currency, else hundredths of a cent.
    pub fn fitting(amounts: impl IntoIterator<Item = Cost>) -> Self {
        let largest =
            amounts.into_iter().map(|amount| amount.known.abs()).fold(0.0, f64::max) * Currency::current().per_usd;
        Self { decimals: if largest > 0.0 && largest < 1.0 { 4 } else { 2 } }
    }

    pub fn text(self, amount: Cost) -> String {
        let Some(usd) = amount.usd() else { return UNKNOWN.into() };
        let (decimals, least) = (self.decimals, 0.1_f64.powi(self.decimals as i32));
        let (about, more) = (if amount.is_estimate { "~" } else { "" }, if amount.is_lower_bound() { "+" } else { "" });
        let currency = Currency::current();
        let sign = currency.sign();
        match usd.abs() * currency.per_usd {
            // Something is not nothing. But "less than" says "about" already, and can't be said of a lower bound.
            size if size > 0.0 && size < least / 2.0 && more.is_empty() => format!("<{sign}{least:.decimals$}"),
            size => format!("{about}{}{sign}{size:.decimals$}{more}", if usd < 0.0 { "-" } else { "" }),
        }
    }

    pub fn cell(self, amount: Cost) -> Cell {
        Cell::number(self.text(amount))
    }
}

/// An amount that stands alone.
pub fn text(amount: Cost) -> String {
    Money::fitting([amount]).text(amount)
}

/// What the marks on `amounts` mean; empty when they have none.
pub fn legend(amounts: impl IntoIterator<Item = Cost>) -> String {
    let all: Cost = amounts.into_iter().filter(|amount| amount.usd().is_some()).sum();
    let lack = match (all.is_partial, all.has_gap) {
        (true, true) => word("some spend has no price, or was not recorded", "部分用量没有价格或未被记录"),
        (true, false) => word("some steps have no price", "部分步骤没有价格"),
        (false, _) => word("some spend was not recorded", "部分用量未被记录"),
    };
    let marks = [
        (all.is_estimate, word("~ is an estimate at list prices", "~ 表示按标价估算").to_owned()),
        (all.is_lower_bound(), words!("+ means at least this much: {lack}", "+ 表示至少这么多：{lack}")),
    ];
    marks
        .into_iter()
        .filter_map(|(is_shown, meaning)| is_shown.then_some(meaning))
        .collect::<Vec<_>>()
        .join(word("; ", "；"))
}
