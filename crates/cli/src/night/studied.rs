//! What a summary needs of a run beyond its head. It takes the whole snapshot to work out, and is small enough to keep.

use std::collections::BTreeSet;
use std::convert::Infallible;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::timing::{self, Pace, SlowCommand};
use crate::cache::Cache;
use crate::clock;
use crate::context::Context;
use crate::error::Result;
use metrics_core::loops;
use metrics_core::night::errors;
use metrics_core::night::fixes::{self, Fate};
use metrics_core::price::{Cost, Prices};
use metrics_core::snapshot::{LimitName, MetricsOutput, Millis, QuotaHit, Usage, Waits};
use metrics_core::why::savings::{Host, Remedy, Replay};
use metrics_core::why::{self, Cause, Explanation, FindingKind};
use metrics_store::head::Head;
use metrics_store::runs::{Entry, Files};

pub struct Studied {
    pub entry: Entry,
    pub study: Study,
}

#[derive(Serialize, Deserialize)]
pub struct Study {
    /// There is at least one, and they add up to the run.
    pub slices: Vec<Slice>,
    pub findings: Vec<FindingSum>,
    pub errors: Vec<ErrorSum>,
    pub replay: Replay,
    /// With the idle time.
    pub waits: Option<(Waits, Millis)>,
    pub commands: Vec<SlowCommand>,
    pub quota_hits: Vec<QuotaHit>,
    /// It is the record of a program that `run` wrapped, so its id is not the host's.
    pub is_wrapped: bool,
    /// The root's last steps are a loop, or a limit stopped one anywhere in the tree.
    pub ends_in_loop: bool,
}

/// What one agent spent with one model on one local day.
#[derive(Serialize, Deserialize)]
pub struct Slice {
    /// As "2026-03-01".
    pub day: String,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub usage: Usage,
    #[serde(with = "WholeCost")]
    pub billed: Cost,
    #[serde(with = "WholeCost")]
    pub list_cost: Cost,
    pub pace: Pace,
}

impl Studied {
    /// Its job, or else its id.
    pub fn name(&self) -> &str {
        let header = &self.entry.head.header;
        header.job.as_ref().unwrap_or(&header.session_id)
    }
}

impl Slice {
    pub fn provider(&self) -> Option<&str> {
        Some(self.model.as_ref()?.split_once('/')?.0)
    }
}

/// All findings of one kind and cause that have the same remedy.
#[derive(Serialize, Deserialize)]
pub struct FindingSum {
    pub kind: FindingKind,
    pub cause: Option<Cause>,
    /// That of the dearest.
    pub remedy: Option<Remedy>,
    pub count: u64,
    pub tokens: u64,
    #[serde(with = "WholeCost")]
    pub list_cost: Cost,
}

#[derive(Serialize, Deserialize)]
pub struct ErrorSum {
    pub key: String,
    pub code: Option<String>,
    pub message: String,
    pub last_wordings: BTreeSet<String>,
    pub count: u64,
    #[serde(with = "WholeCost")]
    pub list_cost: Cost,
    /// The session and the call of the first build that had it.
    pub first_build: (String, String),
    pub fate: Fate,
}

/// A cost with its marks, which its own JSON leaves out.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Cost")]
struct WholeCost {
    known: f64,
    is_estimate: bool,
    is_partial: bool,
    unpriced_steps: u64,
    has_gap: bool,
}

/// Studies each run, or remembers it from an earlier time. An unreadable one is a warning.
pub fn study(context: &Context, entries: &[Entry]) -> Vec<Studied> {
    let (cache, prices) = (cache(context), context.prices());
    let results = context.map_in_parallel("summing up", entries, |entry| -> Result<_> {
        let mut entry = entry.clone();
        let load = || entry.files.load(prices, clock::now()).map(|run| run.snapshot);
        let examine = |snapshot: &MetricsOutput| Study::of(snapshot, &why::explain(snapshot, prices), prices);
        let study = if entry.is_settled {
            cache.find_or_make(&entry.files, &entry.head.header, || load().map(|snapshot| examine(&snapshot)))?
        } else {
            // A working run has moved on since its head was read.
            let snapshot = load()?;
            entry.head = Head::of(&snapshot);
            examine(&snapshot)
        };
        Ok(Studied { entry, study })
    });
    cache.save();
    results.into_iter().filter_map(|result| context.console.or_skip(result)).collect()
}

/// Where studies are kept. Whoever has a snapshot at hand anyway can spare the next summary reading it.
pub fn cache(context: &Context) -> Cache {
    Cache::open(context, "summaries")
}

/// Keeps the study of a run that has just been written to `files`.
pub fn remember(cache: &Cache, files: &Files, snapshot: &MetricsOutput, prices: Prices) -> Explanation {
    let explanation = why::explain(snapshot, prices);
    let study = || Ok::<_, Infallible>(Study::of(snapshot, &explanation, prices));
    let Ok(_) = cache.find_or_make(files, &snapshot.header, study);
    explanation
}

impl Study {
    pub fn of(snapshot: &MetricsOutput, explanation: &Explanation, prices: Prices) -> Self {
        let mut findings: Vec<FindingSum> = Vec::new();
        for finding in &explanation.findings {
            let (kind, cause) = (finding.kind(), finding.cause());
            let remedy = Remedy::of(finding, Host::of(&snapshot.header));
            let is_alike = |sum: &FindingSum| (sum.kind, sum.cause, sum.remedy) == (kind, cause, remedy);
            let place = findings.iter().position(is_alike).unwrap_or_else(|| {
                findings.push(FindingSum { kind, cause, remedy, count: 0, tokens: 0, list_cost: Cost::ZERO });
                findings.len() - 1
            });
            let sum = &mut findings[place];
            (sum.count, sum.tokens) = (sum.count + 1, sum.tokens.saturating_add(finding.tokens));
            sum.list_cost += finding.list_cost;
        }
        let mut fates = fixes::of_run(snapshot);
        let errors = errors::of_run(snapshot, prices).into_iter().map(|error| {
            let errors::RunError { key, code, message, last_wordings, count, list_cost, first_build } = error;
            let fate = fates.remove(&key).unwrap_or(Fate::Stands);
            ErrorSum { key, code, message, last_wordings, count, list_cost, first_build, fate }
        });
        Self {
            slices: slices(snapshot, explanation, prices),
            findings,
            errors: errors.collect(),
            replay: explanation.replay.clone(),
            waits: snapshot.wait_breakdown.as_ref().map(|time| (time.total.waits, time.total.idle_ms)),
            commands: timing::slowest_commands(snapshot),
            quota_hits: snapshot.quota_hits.clone(),
            is_wrapped: snapshot.harness.is_some(),
            ends_in_loop: loops::at_end(&snapshot.steps).is_some()
                || snapshot.digest.stopped.as_ref().is_some_and(|stop| stop.limit == Some(LimitName::Repeats)),
        }
    }
}

/// There is at least one, and they add up to the run.
pub fn slices(snapshot: &MetricsOutput, explanation: &Explanation, prices: Prices) -> Vec<Slice> {
    let (header, totals) = (&snapshot.header, &snapshot.totals);
    let steps = snapshot.all_steps().zip(&explanation.steps).filter(|((_, step), _)| !step.usage.is_nothing());
    let mut terms: Vec<_> = steps
        .map(|((_, step), priced)| {
            ((step.start_time, &step.model, &step.agent), step.usage, priced.list_cost, Some(step))
        })
        .collect();
    // What no step spent goes with the run's start, model and agent.
    let of_run = (header.start_time, &header.model, &header.agent);
    if terms.is_empty() {
        terms.push((of_run, totals.usage, explanation.list_cost, None));
    } else if !totals.overhead.is_nothing() {
        terms.push((of_run, totals.overhead, prices.of_overhead(header, totals.overhead), None));
    }
    let mut sums = std::collections::BTreeMap::<_, (Usage, Cost, Cost, Pace)>::new();
    // No time zone's day begins within a quarter of an hour, and finding the day is the slow part.
    let mut latest = (None, NaiveDate::MIN);
    for ((at, model, agent), usage, list_cost, step) in terms {
        if latest.0 != Some(at / 900_000) {
            latest = (Some(at / 900_000), local_day(at));
        }
        let sum = sums
            .entry((latest.1, model, agent))
            .or_insert_with(|| (Usage::UNKNOWN, Cost::ZERO, Cost::ZERO, Pace::default()));
        (sum.0, sum.1, sum.2) = (sum.0.plus(usage), sum.1 + Cost::billed(usage), sum.2 + list_cost);
        if let Some(step) = step {
            sum.3.add(step);
        }
    }
    let slices = sums.into_iter().map(|((day, model, agent), (usage, billed, list_cost, pace))| Slice {
        day: day.to_string(),
        model: model.clone(),
        agent: agent.clone(),
        usage,
        billed,
        list_cost,
        pace,
    });
    slices.collect()
}

fn local_day(at: Millis) -> NaiveDate {
    clock::local(at).unwrap_or_default().date_naive()
}
