//! The figures that are compared: one table for runs and for batches.

use serde_json::{Value, json};

use crate::view::{Cell, Tone, UNKNOWN, units};
use metrics_core::snapshot::{BuildResult, MetricsOutput, Millis, Tokens, WaitKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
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
    pub value: Option<f64>,
}

/// One figure of both sides.
pub struct Pair {
    pub unit: Unit,
    pub a: Option<f64>,
    pub b: Option<f64>,
}

pub fn of(snapshot: &MetricsOutput) -> Vec<Figure> {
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

    let figure = |name: &str, unit, value| Figure { name: name.into(), unit, value };
    let mut figures = vec![figure("cost", Unit::Cost, totals.usage.cost)];
    figures.extend(counts.map(|(name, count)| figure(name, Unit::Count, count.map(|count| count as f64))));
    figures.push(figure("durationMs", Unit::Time, Some(snapshot.header.duration() as f64)));
    figures.extend(times.map(|(name, time)| figure(&name, Unit::Time, time.map(|time| time as f64))));
    figures.extend(sizes.map(|(name, size)| figure(name, Unit::Lines, lines.scanned_at.map(|_| size as f64))));
    figures
}

/// Adds a later run's figures to those so far.
pub fn add(figures: &mut [Figure], later: &[Figure]) {
    for (figure, later) in figures.iter_mut().zip(later) {
        let earlier = figure.value.filter(|_| figure.unit != Unit::Lines).unwrap_or(0.0);
        figure.value = later.value.map(|value| value + earlier).or(figure.value);
    }
}

pub fn pairs<'a>(a: &'a [Figure], b: &'a [Figure]) -> impl Iterator<Item = (&'a str, Pair)> {
    a.iter().zip(b).map(|(a, b)| (a.name.as_str(), Pair { unit: a.unit, a: a.value, b: b.value }))
}

pub fn as_json<'a>(pairs: impl Iterator<Item = (&'a str, Pair)>) -> Value {
    pairs.map(|(name, pair)| (name, pair.as_json())).collect()
}

/// "cacheReadTokens" as "cache read tokens".
pub fn label(name: &str) -> String {
    let words = name
        .trim_end_matches("Ms")
        .chars()
        .flat_map(|letter| [letter.is_uppercase().then_some(' '), Some(letter.to_ascii_lowercase())]);
    words.flatten().collect()
}

impl Pair {
    pub fn delta(&self) -> Option<f64> {
        Some(((self.b? - self.a?) * 1e9).round() / 1e9)
    }

    pub fn growth(&self) -> Option<f64> {
        Some(self.delta()? / self.a.filter(|a| *a > 0.0)?)
    }

    pub fn is_blank(&self) -> bool {
        self.a.unwrap_or(0.0) == 0.0 && self.b.unwrap_or(0.0) == 0.0
    }

    pub fn as_json(&self) -> Value {
        let number = |value: Option<f64>| {
            if self.unit == Unit::Cost { json!(value) } else { json!(value.map(|value| value as i64)) }
        };
        json!({ "a": number(self.a), "b": number(self.b), "delta": number(self.delta()) })
    }

    pub fn show(&self, value: Option<f64>) -> Cell {
        Cell::number(match self.unit {
            Unit::Cost => units::cost(value),
            Unit::Time => units::duration(value.map(|value| value as Millis)),
            Unit::Count | Unit::Lines => units::count(value.map(|value| value as u64)),
        })
    }

    pub fn change(&self) -> Cell {
        let Some(delta) = self.delta() else { return Cell::number(UNKNOWN.into()) };
        if delta == 0.0 {
            return Cell::number("=".into()).toned(Tone::Muted);
        }
        let share = self.growth().map(|growth| format!(" ({:+.0}%)", growth * 100.0)).unwrap_or_default();
        let (sign, tone) = if delta > 0.0 { ('+', Tone::Warning) } else { ('-', Tone::Good) };
        Cell::number(format!("{sign}{}{share}", self.show(Some(delta.abs())).text)).toned(if self.unit == Unit::Lines {
            Tone::Plain
        } else {
            tone
        })
    }

    pub fn row(&self, label: &str) -> Vec<Cell> {
        vec![Cell::text(label), self.show(self.a), self.show(self.b), self.change()]
    }
}
