//! Money on a screen. One cost leads, the one at list prices, and the bill is shown only where it differs.

use super::{Cell, Section};
use crate::language::{word, words};
use metrics_core::price::Cost;

pub use metrics_core::words::money::{is_under_a_cent, limit, text};

pub fn cell(amount: Cost) -> Cell {
    Cell::number(text(amount))
}

/// A rise or a fall, as in "+$0.12" or "down by under $0.01".
pub fn change(usd: f64) -> String {
    let size = text(Cost::exact(usd.abs()));
    match (is_under_a_cent(usd), usd > 0.0) {
        (true, true) => words!("up by {size}", "增加{size}"),
        (true, false) => words!("down by {size}", "减少{size}"),
        (false, true) => format!("+{size}"),
        (false, false) => format!("-{size}"),
    }
}

/// A change that is only "about" so large if either of the two `costs` lacks something.
pub fn change_between(usd: f64, costs: [Cost; 2]) -> String {
    let is_rough = costs.iter().any(|cost| cost.is_lower_bound()) && !is_under_a_cent(usd);
    if is_rough { words!("about {}", "约 {}", change(usd)) } else { change(usd) }
}

/// Whether a bill is known, and reads as another amount than the cost.
pub fn bill_differs(cost: Cost, billed: Cost) -> bool {
    let amount = |of: Cost| of.usd().map(|usd| text(Cost::exact(usd)));
    billed.usd().is_some() && amount(billed) != amount(cost)
}

/// The header of a column of bills.
pub fn billed() -> &'static str {
    word("billed", "实际计费")
}

/// Takes the column of bills out of a table in which it would only repeat the costs. A pair is a cost and its bill.
pub fn drop_same_bills(table: &mut Section, pairs: impl IntoIterator<Item = (Cost, Cost)>) {
    if !pairs.into_iter().any(|(cost, billed)| bill_differs(cost, billed)) {
        table.remove_column(billed());
    }
}

/// What a screen says once of its `costs`; empty when they are the host's own figures and lack nothing.
pub fn legend(costs: impl IntoIterator<Item = Cost>) -> String {
    let all: Cost = costs.into_iter().filter(|amount| amount.usd().is_some()).sum();
    let lack = match (all.is_partial, all.has_gap) {
        (true, true) => Some(word("Some usage has no price, or was not recorded.", "部分用量没有价格或未被记录。")),
        (true, false) => Some(word("Some steps have no price.", "部分步骤没有价格。")),
        (false, true) => Some(word("Some usage was not recorded.", "部分用量未被记录。")),
        (false, false) => None,
    };
    let estimate = all.is_estimate.then(|| word("Costs are estimates from list prices.", "费用是按标价估算的。"));
    estimate.into_iter().chain(lack).collect::<Vec<_>>().join(word(" ", ""))
}
