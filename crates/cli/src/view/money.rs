//! Money as people read it: `~` marks an estimate, `+` a sum that lacks something unpriced, and `-` is unknown.

use super::{Cell, UNKNOWN};
use crate::language::word;
use metrics_core::price::Cost;

/// The one precision of the amounts in a column.
#[derive(Clone, Copy)]
pub struct Money {
    decimals: usize,
}

impl Money {
    /// Cents once any amount reaches a dollar, else hundredths of a cent.
    pub fn fitting(amounts: impl IntoIterator<Item = Cost>) -> Self {
        let largest = amounts.into_iter().map(|amount| amount.known.abs()).fold(0.0, f64::max);
        Self { decimals: if largest > 0.0 && largest < 1.0 { 4 } else { 2 } }
    }

    pub fn text(self, amount: Cost) -> String {
        let Some(usd) = amount.usd() else { return UNKNOWN.into() };
        let (decimals, least) = (self.decimals, 0.1_f64.powi(self.decimals as i32));
        let (about, more) = (if amount.is_estimate { "~" } else { "" }, if amount.is_partial { "+" } else { "" });
        match usd.abs() {
            // Something is not nothing.
            size if size > 0.0 && size < least / 2.0 => format!("{about}<${least:.decimals$}{more}"),
            size => format!("{about}{}${size:.decimals$}{more}", if usd < 0.0 { "-" } else { "" }),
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
    let marks = [
        (all.is_estimate, word("~ is an estimate at list prices", "~ 表示按标价估算")),
        (
            all.is_partial,
            word("+ means at least this much: some steps have no price", "+ 表示至少这么多：部分步骤没有价格"),
        ),
    ];
    marks
        .into_iter()
        .filter_map(|(is_shown, meaning)| is_shown.then_some(meaning))
        .collect::<Vec<_>>()
        .join(word("; ", "；"))
}
