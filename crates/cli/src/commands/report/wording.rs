//! Where the page has more room than a terminal, or is read long after it was written.

use crate::clock;
use crate::language::word;
use crate::view::{Cell, UNKNOWN, names};
use metrics_core::snapshot::Millis;
use metrics_store::runs::Outcome;

pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Green => word("build passed", names::outcome(outcome)),
        Outcome::Red => word("build failed", names::outcome(outcome)),
        _ => names::outcome(outcome),
    }
}

/// As in "build failed → build passed", in the colour of the last. An outcome that stayed is said once.
pub fn outcome_cell(from: Outcome, to: Outcome) -> Cell {
    let text = if from == to { outcome(to).into() } else { format!("{} → {}", outcome(from), outcome(to)) };
    Cell::text(text).toned(Cell::outcome(to).tone)
}

/// As in "2026-03-01 22:05".
pub fn date(at: Millis) -> String {
    clock::local(at).map_or_else(|| UNKNOWN.into(), |time| time.format("%Y-%m-%d %H:%M").to_string())
}
