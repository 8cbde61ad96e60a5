//! What one run must keep to.

use serde::Serialize;

use super::budget::{self, Budget};
use crate::clock;
use crate::context::Context;
use crate::error::Result;
use crate::language::{word, words};
use crate::values::{amount, time};
use crate::view::{doubts, money, names, reason, units};
use metrics_core::price::{Cost, Prices};
use metrics_core::snapshot::{DecidingBuild, MetricsOutput, Millis};
use metrics_core::why::explain;
use metrics_store::head::Head;
use metrics_store::runs::{Run, State};

#[derive(clap::Args)]
pub struct Limits {
    /// The most that may be billed: USD, or an amount in the option `currency`, such as ¥30
    #[arg(long, value_name = "AMOUNT")]
    max_cost: Option<String>,
    /// The most that it may cost at list prices, which subscriptions and imports have too
    #[arg(long, value_name = "AMOUNT")]
    max_list_cost: Option<String>,
    /// The most that the findings of `why` may cost together
    #[arg(long, value_name = "AMOUNT")]
    max_findings_cost: Option<String>,
    /// The most tokens of all kinds, such as 500k or 2M
    #[arg(long, value_name = "N", value_parser = amount)]
    max_tokens: Option<f64>,
    /// The longest from start to end: seconds, or with a unit such as 90m
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_duration: Option<Millis>,
    /// The most time lost to hangs
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_hang: Option<Millis>,
    /// The most entries in `failures`
    #[arg(long, value_name = "N")]
    max_failures: Option<u64>,
    /// No failed build may stand, and no source file may be edited after the last pass
    #[arg(long)]
    require_green_build: bool,
}

#[derive(Serialize)]
pub struct Breach {
    pub check: &'static str,
    pub limit: Option<f64>,
    pub actual: Option<f64>,
    pub message: String,
}

/// With gaps it is a lower bound, which can break a limit but never keep one.
#[derive(Clone, Default)]
pub struct Figure {
    pub value: Option<f64>,
    pub gaps: Vec<String>,
    pub is_estimate: bool,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Money,
    Count,
    Time,
}

/// What a run spent.
pub struct Spent {
    pub cost: Figure,
    pub list_cost: Figure,
    pub tokens: Figure,
}

impl Limits {
    pub fn budget(&self, context: &Context) -> Result<Budget> {
        Ok(Budget {
            billed: budget::read("max-cost", self.max_cost.as_deref(), context)?,
            cost: budget::read("max-list-cost", self.max_list_cost.as_deref(), context)?,
            findings: budget::read("max-findings-cost", self.max_findings_cost.as_deref(), context)?,
        })
    }

    pub fn breaches(&self, Run { snapshot, state }: &Run, budget: Budget, prices: Prices) -> Vec<Breach> {
        let unfinished = (*state != State::Completed).then(|| {
            let why = reason::reason(&Head::of(snapshot), *state, clock::now());
            let state = names::state(*state);
            Breach::plain("status", words!("the run is {state}, not completed: {why}", "运行未完成（{state}）：{why}"))
        });
        let spent = Spent::of(snapshot);
        let exact = |value| Figure { value, ..Figure::default() };
        let (millis, number) = (|time: Millis| time as f64, |count: u64| count as f64);
        let (duration, hang) = (exact(Some(millis(snapshot.header.duration()))), exact(snapshot.hang_ms.map(millis)));
        [
            unfinished,
            spent.cost.against("max-cost", budget.billed, Unit::Money),
            spent.list_cost.by(prices).against("max-list-cost", budget.cost, Unit::Money),
            budget.findings.and_then(|limit| {
                findings_cost(snapshot, prices).by(prices).against("max-findings-cost", Some(limit), Unit::Money)
            }),
            spent.tokens.against("max-tokens", self.max_tokens, Unit::Count),
            duration.against("max-duration", self.max_duration.map(millis), Unit::Time),
            hang.against("max-hang", self.max_hang.map(millis), Unit::Time),
            exact(Some(snapshot.failures.len() as f64)).against(
                "max-failures",
                self.max_failures.map(number),
                Unit::Count,
            ),
            red_build(snapshot)
                .filter(|_| self.require_green_build)
                .map(|why| Breach::plain("require-green-build", why)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl Breach {
    pub fn plain(check: &'static str, message: String) -> Self {
        Self { check, limit: None, actual: None, message }
    }
}

impl Figure {
    /// It lacks whatever the run's record does, and may have a gap of its own.
    fn new(value: Option<f64>, snapshot: &MetricsOutput, own_gap: Option<String>) -> Self {
        Self {
            value,
            gaps: doubts::gaps(&snapshot.digest.gaps).into_iter().chain(own_gap).collect(),
            is_estimate: false,
        }
    }

    fn of_cost(cost: Cost, snapshot: &MetricsOutput, if_partial: &str) -> Self {
        Self {
            is_estimate: cost.is_estimate,
            ..Self::new(cost.usd(), snapshot, cost.is_partial.then(|| if_partial.into()))
        }
    }

    /// A figure that rests on `prices` is unknown while some of them can't be read.
    pub fn by(mut self, prices: Prices) -> Self {
        let unread = word("the configuration's prices could not all be read", "配置中的价格未能全部读取");
        self.gaps.extend(prices.is_incomplete.then(|| unread.into()));
        self
    }

    pub fn against(&self, check: &'static str, limit: Option<f64>, unit: Unit) -> Option<Breach> {
        let (actual, message) = match (limit?, self.value) {
            (limit, Some(value)) if value > limit => (self.value, self.excess(value, limit, unit)),
            _ if !self.gaps.is_empty() => {
                (None, words!("the figure is unknown: {}", "数值未知：{}", self.gaps.join(", ")))
            }
            (_, None) => (None, word("the figure is unknown", "数值未知").into()),
            _ => return None,
        };
        Some(Breach { check, limit, actual, message })
    }

    fn excess(&self, value: f64, limit: f64, unit: Unit) -> String {
        let over =
            |[value, limit]: [String; 2]| words!("{value} is over the limit of {limit}", "{value}，超过上限 {limit}");
        let sentence = match unit {
            Unit::Count => over([value, limit].map(|count| units::count(count as u64))),
            Unit::Time => over([value, limit].map(|time| units::duration(time as Millis))),
            // Two decimals could make the cost look no higher than its limit.
            Unit::Money if self.gaps.is_empty() && money::is_under_a_cent(value - limit) => {
                let (limit, excess) = (money::limit(limit), money::text(Cost::exact(value - limit)));
                words!("over the limit of {limit} by {excess}", "超过上限 {limit}，超出{excess}")
            }
            Unit::Money => {
                over([money::text(Cost { has_gap: !self.gaps.is_empty(), ..Cost::exact(value) }), money::limit(limit)])
            }
        };
        if self.is_estimate {
            words!("{sentence}, at list prices", "{sentence}（按标价估算）")
        } else {
            sentence
        }
    }
}

impl Spent {
    pub fn of(snapshot: &MetricsOutput) -> Self {
        let (usage, digest) = (snapshot.totals.usage, &snapshot.digest);
        let unpriced = digest.billed.unpriced_steps;
        let no_price = words!("{} had no price", "{}没有价格", units::counted(unpriced, "step", "步"));
        let tokens = usage.total_tokens().map(|count| count as f64);
        Self {
            cost: Figure::new(usage.cost, snapshot, (unpriced > 0).then_some(no_price)),
            list_cost: Figure::of_cost(
                digest.list_cost.into(),
                snapshot,
                word("some of it has no list price", "部分用量没有标价"),
            ),
            tokens: Figure::new(tokens, snapshot, None),
        }
    }
}

fn findings_cost(snapshot: &MetricsOutput, prices: Prices) -> Figure {
    let claimed = explain(snapshot, prices).findings_cost();
    let figure = Figure::of_cost(claimed, snapshot, word("some findings have no price", "部分发现没有价格"));
    Figure { value: snapshot.totals.usage.tokens.and(figure.value), ..figure }
}

fn red_build(snapshot: &MetricsOutput) -> Option<String> {
    let digest = &snapshot.digest;
    (!digest.deciding_build.as_ref().is_some_and(DecidingBuild::is_green)).then(|| reason::of_builds(digest))
}
