//! Money as people read it, in the currency that is in use.

use super::units::UNKNOWN;
use super::{Currency, words};
use crate::price::Cost;

/// A cent, less what a binary fraction may lack of one.
const CENT: f64 = 0.01 - 1e-9;

/// Every cost is printed here: "$0.79", "under $0.01", "at least $0.79", or "-" when it is unknown.
pub fn text(cost: Cost) -> String {
    let Some(usd) = cost.usd() else { return UNKNOWN.into() };
    let currency = Currency::current();
    let (sign, size) = (currency.sign(), usd.abs() * currency.per_usd);
    let (minus, size) = if size < CENT { ("", 0.0) } else { (if usd < 0.0 { "-" } else { "" }, size) };
    if cost.is_lower_bound() && size == 0.0 {
        // "At least nothing" would say as little, and puzzle.
        UNKNOWN.into()
    } else if cost.is_lower_bound() {
        words!("at least {minus}{sign}{size:.2}", "至少 {minus}{sign}{size:.2}")
    } else if is_under_a_cent(usd) {
        words!("under {sign}0.01", "不足 {sign}0.01")
    } else {
        format!("{minus}{sign}{size:.2}")
    }
}

/// Something, but too little for two decimals.
pub fn is_under_a_cent(usd: f64) -> bool {
    usd != 0.0 && usd.abs() * Currency::current().per_usd < CENT
}

/// A limit keeps the digits that its user gave it, as in "$5.00" or "$0.005".
pub fn limit(usd: f64) -> String {
    let currency = Currency::current();
    let amount = usd * currency.per_usd;
    // One that was given in another currency has no last digit.
    let places = if amount < CENT { 8 } else { 4 };
    let digits = format!("{amount:.places$}");
    let (cents, rest) = digits.split_at(digits.len().saturating_sub(places - 2));
    format!("{}{cents}{}", currency.sign(), rest.trim_end_matches('0'))
}
