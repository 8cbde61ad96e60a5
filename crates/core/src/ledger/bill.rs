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

    fn write_off(&mut self, bill: Usage, spent: Usage) {
        let accounted = self.unrecorded.plus(spent).plus(self.overhead);
        self.unrecorded = self.unrecorded.plus(bill.minus(accounted));
        if bill.total_tokens() > self.latest.total_tokens() && self.latest != Usage::UNKNOWN {
            self.latest = bill;
        }
    }
}
