//! A run as a table of many shows it, judged and priced from its head wherever that is enough.

use crate::clock;
use crate::error::Result;
use crate::view::reason;
use metrics_core::command::build::HVIGOR;
use metrics_core::price::{Cost, Prices};
use metrics_core::snapshot::{BuildResult, DecidingBuild, Millis, Spend, Status, Usage};
use metrics_store::head::Head;
use metrics_store::runs::{Entry, Outcome};

#[derive(Clone)]
pub struct Listed {
    pub entry: Entry,
    pub outcome: Outcome,
    pub list_cost: Cost,
}

impl Listed {
    /// `entry` must have a digest of today's format.
    pub fn new(entry: Entry, list_cost: Cost) -> Self {
        Self { outcome: Outcome::of(entry.state, &entry.head.digest), entry, list_cost }
    }

    pub fn read(mut entry: Entry, prices: Prices) -> Result<Self> {
        if entry.head.digest.spend.is_none() && prices.own.is_empty() {
            complete_if_plain(&mut entry.head);
        }
        if let Some(list_cost) = price_of_head(&entry.head, prices) {
            return Ok(Self::new(entry, list_cost));
        }
        let snapshot = entry.files.load(clock::now())?.snapshot;
        let list_cost = prices.of_run(&snapshot);
        entry.head.digest = snapshot.digest;
        Ok(Self::new(entry, list_cost))
    }

    pub fn billed(&self) -> Cost {
        let (totals, mut spend) = (&self.entry.head.totals, self.entry.head.digest.spend.iter().flatten());
        let billed = Cost::billed_run(totals);
        Cost { is_partial: billed.is_partial || spend.any(|group| group.usage.cost.is_none()), ..billed }
    }

    pub fn reason(&self, now: Millis) -> String {
        reason::reason(&self.entry.head, self.outcome, now)
    }
}

/// A head of format 1 says enough of a run that went well and that the host priced in full.
fn complete_if_plain(head: &mut Head) {
    let (totals, digest) = (&head.totals, &mut head.digest);
    let steps = totals.own.plus(totals.subagents);
    let is_priced = !head.header.imported && totals.unpriced_steps == 0 && steps.cost > Some(0.0);
    let last_build = digest.last_build.as_ref();
    let is_settled = last_build.is_none_or(|build| build.tool == HVIGOR && build.result == BuildResult::Success);
    if head.status == Status::Completed && is_priced && is_settled {
        digest.deciding_build = last_build.map(|build| DecidingBuild {
            tool: build.tool.clone(),
            result: build.result,
            ..DecidingBuild::default()
        });
        digest.spend = Some(vec![Spend { usage: steps, steps: totals.steps, ..Spend::default() }]);
    }
}

/// `None` when the steps have to be read: the digest is old, or a price changes within one of its groups.
pub fn price_of_head(head: &Head, prices: Prices) -> Option<Cost> {
    let of_group = |group: &Spend| {
        let tariff = prices.tariff(group.model.as_deref(), group.rates.as_ref());
        let [cheapest, dearest] = [group.smallest_prompt, group.largest_prompt]
            .map(|prompt| tariff.quote(group.usage, group.cache_write_1h, prompt));
        (cheapest == dearest).then_some(Cost { unpriced_steps: dearest.unpriced_steps * group.steps, ..dearest })
    };
    let steps: Cost = head.digest.spend.as_ref()?.iter().map(of_group).sum::<Option<_>>()?;
    let overhead = prices.of_overhead(head.header.model.as_deref(), head.totals.overhead);
    Some(if head.totals.usage == Usage::UNKNOWN { Cost::UNKNOWN } else { steps + overhead })
}
