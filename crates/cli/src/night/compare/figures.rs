//! The figures that are compared: one table for runs and for batches.

use serde::{Serialize, Serializer};
use serde_json::json;

use metrics_core::price::Cost;
use metrics_core::snapshot::{BuildResult, MetricsOutput, Tokens, WaitKind};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Unit {
    #[default]
    Count,
    Cost,
    Time,
    /// A size, which reruns replace rather than add to.
    Lines,
}

#[derive(Clone)]
pub struct Figure {
    pub name: String,
    pub unit: Unit,
    pub amount: Amount,
}

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub value: Option<f64>,
    pub is_estimate: bool,
    /// It lacks something unpriced, so nothing can be said of a change in it.
    pub is_partial: bool,
    pub has_gap: bool,
}

/// One figure of both sides.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub unit: Unit,
    pub a: Amount,
    pub b: Amount,
}

/// In JSON, an object with a member per figure.
pub struct Pairs(pub Vec<(String, Pair)>);

pub fn of(snapshot: &MetricsOutput, list_cost: Cost) -> Vec<Figure> {
    let (totals, lines) = (&snapshot.totals, &snapshot.code_stats.lines);
    let tokens = |pick: fn(Tokens) -> Option<u64>| totals.usage.tokens.and_then(pick);
    let size = |length: usize| Some(length as u64);
    let counts = [
        ("tokens", totals.usage.total_tokens()),
        ("inputTokens", tokens(|tokens| Some(tokens.input))),
        ("outputTokens", tokens(|tokens| Some(tokens.output))),
        ("reasoningTokens", tokens(|tokens| tokens.reasoning)),
        ("cacheReadTokens", tokens(|tokens| tokens.cache_read)),
        ("cacheWriteTokens", tokens(|tokens| tokens.cache_write)),
        ("rounds", Some(totals.rounds)),
        ("steps", Some(totals.steps)),
        ("subagents", size(snapshot.subagents.len())),
        ("toolCalls", Some(totals.tool_calls)),
        ("failures", size(snapshot.failures.len())),
        ("builds", size(snapshot.builds.len())),
        ("failedBuilds", size(snapshot.builds.iter().filter(|build| build.result == BuildResult::Failed).count())),
        ("fixCycles", size(snapshot.fix_cycles.len())),
    ];
    let waits = snapshot.wait_breakdown.as_ref().map(|breakdown| &breakdown.total);
    let times = (WaitKind::ALL
        .map(|kind| (format!("{}Ms", kind.as_str()), waits.map(|total| total.waits.of(kind))))
        .into_iter())
    .chain([("idleMs".into(), waits.map(|total| total.idle_ms)), ("hangMs".into(), snapshot.hang_ms)]);
    let android = lines.android.kotlin_lines + lines.android.java_lines + lines.android.xml_lines;
    let sizes = [("businessCodeLines", lines.business_code_lines), ("androidLines", android)];

    let figure = |name: &str, unit, value| Figure { name: name.into(), unit, amount: Amount::exact(value) };
    let money = |name: &str, value, Cost { is_estimate, is_partial, has_gap, .. }| Figure {
        name: name.into(),
        unit: Unit::Cost,
        amount: Amount { value, is_estimate, is_partial, has_gap },
    };
    let mut figures = vec![money("cost", totals.usage.cost, Cost::from(snapshot.digest.billed))];
    figures.extend(counts.map(|(name, count)| figure(name, Unit::Count, count.map(|count| count as f64))));
    figures.push(figure("durationMs", Unit::Time, Some(snapshot.header.duration() as f64)));
    figures.extend(times.map(|(name, time)| figure(&name, Unit::Time, time.map(|time| time as f64))));
    figures.extend(sizes.map(|(name, size)| figure(name, Unit::Lines, lines.scanned_at.map(|_| size as f64))));
    figures.push(money("listCost", list_cost.usd(), list_cost));
    figures
}

/// Adds a later run's figures to those so far.
pub fn add(figures: &mut [Figure], later: &[Figure]) {
    for (figure, later) in figures.iter_mut().zip(later) {
        let (sum, later) = (&mut figure.amount, later.amount);
        let earlier = sum.value.filter(|_| figure.unit != Unit::Lines).unwrap_or(0.0);
        sum.value = later.value.map(|value| value + earlier).or(sum.value);
        sum.is_estimate |= later.is_estimate;
        sum.is_partial |= later.is_partial;
        sum.has_gap |= later.has_gap;
    }
}

impl Amount {
    pub fn exact(value: Option<f64>) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn as_cost(self) -> Cost {
        let is_partial = self.is_partial || self.value.is_none();
        Cost {
            known: self.value.unwrap_or(0.0),
            is_estimate: self.is_estimate,
            is_partial,
            unpriced_steps: 0,
            has_gap: self.has_gap,
        }
    }
}

impl Pair {
    pub fn delta(self) -> Option<f64> {
        let delta = self.b.value? - self.a.value?;
        (!self.a.is_partial && !self.b.is_partial).then_some((delta * 1e9).round() / 1e9)
    }

    pub fn growth(self) -> Option<f64> {
        Some(self.delta()? / self.a.value.filter(|a| *a > 0.0)?)
    }

    pub fn is_blank(self) -> bool {
        self.a.value.unwrap_or(0.0) == 0.0 && self.b.value.unwrap_or(0.0) == 0.0
    }
}

impl Pairs {
    pub fn of(a: &[Figure], b: &[Figure]) -> Self {
        Self(a.iter().zip(b).map(|(a, b)| (a.name.clone(), Pair { unit: a.unit, a: a.amount, b: b.amount })).collect())
    }

    /// Unknown on both sides where there is no such figure.
    pub fn get(&self, wanted: &str) -> Pair {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, pair)| *pair).unwrap_or_default()
    }
}

impl Serialize for Pair {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = |value: Option<f64>| {
            if self.unit == Unit::Cost { json!(value) } else { json!(value.map(|value| value as i64)) }
        };
        json!({ "a": number(self.a.value), "b": number(self.b.value), "delta": number(self.delta()) })
            .serialize(serializer)
    }
}

impl Serialize for Pairs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, pair)| (name, pair)))
    }
}
