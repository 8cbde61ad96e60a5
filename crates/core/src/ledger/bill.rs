//! Splits the host's cumulative bill for one session into steps, overhead and what was never recorded.

use serde::{Deserialize, Serialize};

use crate::fact::BillChange;
use crate::snapshot::Usage;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Bill {
    /// Unknown until the host has shown a bill or the session's start.
    pub unrecorded: Usage,
    pub overhead: Usage,
    /// By how much the host's own sum of the steps has exceeded that of the steps that are here.
    #[serde(skip_serializing_if = "Usage::is_nothing")]
    pub lacking: Usage,
    latest: Usage,
    seen_from_start: bool,
    /// A lookup shows the present, which runs ahead of the events, so only a recorder's first one is believed.
    adopted_by: Option<String>,
}

impl Bill {
    /// Whether the host keeps a bill at all.
    pub fn is_kept(&self) -> bool {
        self.unrecorded != Usage::UNKNOWN
    }

    /// Returns whether it is time to settle. `spent` is the sum of the session's steps.
    pub(super) fn change(&mut self, change: BillChange, spent: Usage, by: &str) -> bool {
        match change {
            BillChange::SeenFromStart if !self.seen_from_start && self.latest == Usage::UNKNOWN => {
                self.seen_from_start = true;
                self.unrecorded = Usage::ZERO;
                self.adopted_by = Some(by.into());
            }
            BillChange::LookedUp(bill) if self.adopted_by.as_deref() != Some(by) => {
                self.adopted_by = Some(by.into());
                self.write_off(bill, spent);
            }
            BillChange::Grew(bill) | BillChange::GrewAhead(bill)
                if self.latest == Usage::UNKNOWN || !bill.minus(self.latest).is_nothing() =>
            {
                if !self.is_kept() {
                    self.write_off(bill, spent);
                }
                self.latest = bill;
                return matches!(change, BillChange::Grew(_));
            }
            BillChange::CaughtUp => return true,
            BillChange::StepsAddUpTo(sum)
                if sum.total_tokens() > spent.plus(self.lacking).total_tokens().or(Some(0)) =>
            {
                self.lacking = sum.minus(spent);
            }
            _ => {}
        }
        false
    }

    pub(super) fn settle(&mut self, spent: Usage) {
        // A bill from before the latest adoption says nothing new.
        let accounted = self.unrecorded.plus(spent);
        if self.latest != Usage::UNKNOWN && self.latest.total_tokens() >= accounted.total_tokens() {
            self.overhead = self.latest.minus(accounted);
        }
    }

    /// Declares everything billed so far as not recorded.
    pub(super) fn start_anew(&mut self) {
        self.overhead = Usage::UNKNOWN;
        if self.latest != Usage::UNKNOWN {
            self.unrecorded = self.latest;
        }
    }

    /// Joins another witness's bill of the same session. Each bill holds spend that its witness had no step for. What
    /// the other's steps have `explained` of that, ours first, now counts as steps and must leave the bill.
    pub(super) fn absorb(&mut self, other: &Self, explained: [Usage; 2], shares_steps: bool) {
        let lacking = larger(left_of(self.lacking, explained[0]), left_of(other.lacking, explained[1]));
        self.lacking = if lacking.is_nothing() { Usage::UNKNOWN } else { lacking };
        if !self.is_kept() && !other.is_kept() {
            return;
        }
        let ((own_rest, own_overhead), (rest, overhead)) = (self.without(explained[0]), other.without(explained[1]));
        // Witnesses of different times saw different overhead.
        let overhead = if shares_steps { larger(own_overhead, overhead) } else { own_overhead.plus(overhead) };
        (self.overhead, self.unrecorded) = (overhead, left_of(larger(own_rest, rest), overhead));
        self.latest = larger(self.latest, other.latest);
    }

    /// The steps are now all that the host's store has.
    pub(super) fn trust_steps(&mut self) {
        self.lacking = Usage::UNKNOWN;
    }

    /// All that is left beside the steps once `explained` counts among them, and the overhead within that.
    fn without(&self, explained: Usage) -> (Usage, Usage) {
        let rest = left_of(self.unrecorded.plus(self.overhead), explained);
        (rest, if rest.total_tokens() < self.overhead.total_tokens() { rest } else { self.overhead })
    }

    fn write_off(&mut self, bill: Usage, spent: Usage) {
        let accounted = self.unrecorded.plus(spent).plus(self.overhead);
        self.unrecorded = self.unrecorded.plus(bill.minus(accounted));
        if bill.total_tokens() > self.latest.total_tokens() && self.latest != Usage::UNKNOWN {
            self.latest = bill;
        }
    }
}

/// Without tokens, what is left of a cost is rounding.
fn left_of(whole: Usage, part: Usage) -> Usage {
    Some(whole.minus(part)).filter(|left| left.total_tokens() > Some(0)).unwrap_or(Usage::ZERO)
}

fn larger(left: Usage, right: Usage) -> Usage {
    if right.total_tokens() > left.total_tokens() { right } else { left }
}
