//! The gate for a whole night: each job's latest run, and what all runs spent together.

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::budget::{self, Budget};
use super::limits::{Breach, Figure, Limits, Spent, Unit};
use crate::clock;
use crate::context::Context;
use crate::error::Result;
use crate::language::{Language, word, words};
use crate::selection::{Filter, rerun_key};
use crate::values::amount;
use crate::view::{Cell, Row, Section, Tone, names};
use metrics_core::price::Prices;
use metrics_core::snapshot::Millis;
use metrics_store::files::Stamp;
use metrics_store::runs::{Entry, Files, Outcome};

#[derive(clap::Args)]
#[command(next_help_heading = "Limits for all runs together, reruns included (with --all)")]
pub struct TotalLimits {
    /// The most that may be billed for them
    #[arg(long, value_name = "AMOUNT", requires = "all")]
    max_total_cost: Option<String>,
    /// The most that they may cost at list prices
    #[arg(long, value_name = "AMOUNT", requires = "all")]
    max_total_list_cost: Option<String>,
    /// The most tokens of all kinds
    #[arg(long, value_name = "N", value_parser = amount, requires = "all")]
    max_total_tokens: Option<f64>,
    /// The fewest jobs, which catches one that never started
    #[arg(long, value_name = "N", requires = "all")]
    min_jobs: Option<u64>,
}

#[derive(Serialize)]
pub struct Judgement {
    pub passed: bool,
    /// Each job's latest run; those that did not pass come first.
    runs: Vec<Judged>,
    /// Of the selection as a whole.
    breaches: Vec<Breach>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Judged {
    session_id: String,
    job: Option<String>,
    batch: Option<String>,
    outcome: Outcome,
    passed: bool,
    breaches: Vec<Breach>,
}

impl Judgement {
    pub fn of(context: &Context, filter: &Filter, limits: &Limits, totals: &TotalLimits) -> Result<Self> {
        let (each, together) = (limits.budget(context)?, totals.budget(context)?);
        let (all, unreadable) = context.all_entries_and_unreadable();
        let entries = match context.narrow(&all, filter) {
            Ok(entries) => entries,
            Err(error) => return Ok(Self::new(Vec::new(), vec![Breach::plain("selection", error.0)])),
        };
        let mut jobs = HashSet::new();
        let mut is_latest = |entry: &Entry| rerun_key(&entry.head.header).is_none_or(|job| jobs.insert(job));
        let mut chosen: Vec<_> = entries.iter().map(|entry| (entry, is_latest(entry))).collect();
        chosen.retain(|(_, is_latest)| *is_latest || totals.limits_spend());

        let (language, prices) = (Language::spoken(), context.prices());
        let judged = context.map_in_parallel("checking", &chosen, |&(entry, is_latest)| {
            let run = entry.files.load(prices, clock::now())?;
            let spent = language.speak(|| Spent::of(&run.snapshot));
            // A limit on one run also holds for what it did before the window.
            let mut from_start = entry.files.clone();
            from_start.scope.window.0 = Millis::MIN;
            let is_cut = is_latest && !entry.is_settled && from_start.scope != entry.files.scope;
            let run = if is_cut { from_start.load(prices, clock::now())? } else { run };
            let header = &run.snapshot.header;
            let judged = is_latest.then(|| {
                let breaches = language.speak(|| limits.breaches(&run, each, prices));
                Judged {
                    session_id: header.session_id.clone(),
                    job: header.job.clone(),
                    batch: header.batch.clone(),
                    outcome: run.outcome(),
                    passed: breaches.is_empty(),
                    breaches,
                }
            });
            Ok((judged, (entry.files.id.clone(), spent)))
        });
        let (mut runs, mut spending, mut breaches) = (Vec::new(), Vec::new(), doubts(&unreadable, &entries));
        for result in judged {
            match result {
                Ok((judged, spent)) => {
                    runs.extend(judged);
                    spending.push(spent);
                }
                Err(metrics_store::runs::LoadError(problem)) => breaches.push(Breach::plain("unreadable", problem)),
            }
        }
        breaches.extend(totals.breaches(&spending, runs.len(), together, prices));
        Ok(Self::new(runs, breaches))
    }

    fn new(mut runs: Vec<Judged>, breaches: Vec<Breach>) -> Self {
        runs.sort_by(|left, right| (left.passed, &left.job).cmp(&(right.passed, &right.job)));
        Self { passed: breaches.is_empty() && runs.iter().all(|run| run.passed), runs, breaches }
    }

    pub fn sections(&self) -> Vec<Section> {
        let verdict = |passed| {
            let (text, tone) = if passed {
                (word("passed", "通过"), Tone::Good)
            } else {
                (word("did not pass", "未通过"), Tone::Bad)
            };
            Cell::whole(text).toned(tone)
        };
        let row = |run: &Judged| {
            let breaches = run.breaches.iter().map(|breach| format!("{}: {}", breach.check, breach.message));
            Row {
                cells: vec![
                    Cell::maybe(run.job.as_ref()),
                    verdict(run.passed),
                    Cell::outcome(run.outcome),
                    Cell::whole(&run.session_id),
                ],
                note: Some(Cell::text(breaches.collect::<Vec<_>>().join("; "))),
            }
        };
        let headers = word(["job", "check", "outcome", "id"], ["任务", "检查", "结果", "id"]).into();
        let (passed, jobs) = (self.runs.iter().filter(|run| run.passed).count(), self.runs.len());
        let ending = verdict(self.passed);
        let tally = words!("{}: {passed} of {jobs} jobs passed", "{}：{jobs} 个任务中 {passed} 个通过", ending.text);
        let breaches = self.breaches.iter().map(|breach| (breach.check, Cell::text(&breach.message).toned(Tone::Bad)));
        let meanings = names::meanings(self.runs.iter().map(|run| run.outcome));
        let unchecked = if self.runs.iter().any(|run| run.passed && run.outcome == Outcome::Red) {
            word("Builds are checked only with --require-green-build.", "只有加上 --require-green-build 才检查构建。")
        } else {
            ""
        };
        vec![
            Section { title: String::new(), headers, rows: self.runs.iter().map(row).collect() },
            Section::facts("", breaches.chain([(word("all", "全部"), Cell::text(tally).toned(ending.tone))])),
            Section::remark(format!("{meanings} {unchecked}").trim()),
        ]
    }
}

impl TotalLimits {
    fn budget(&self, context: &Context) -> Result<Budget> {
        Ok(Budget {
            billed: budget::read("max-total-cost", self.max_total_cost.as_deref(), context)?,
            cost: budget::read("max-total-list-cost", self.max_total_list_cost.as_deref(), context)?,
            findings: None,
        })
    }

    fn limits_spend(&self) -> bool {
        self.max_total_cost.is_some() || self.max_total_list_cost.is_some() || self.max_total_tokens.is_some()
    }

    fn breaches(
        &self,
        spending: &[(String, Spent)],
        jobs: usize,
        budget: Budget,
        prices: Prices,
    ) -> impl Iterator<Item = Breach> {
        let sum = |pick: fn(&Spent) -> &Figure| {
            let figures = || spending.iter().map(|(id, spent)| (id, pick(spent)));
            let gap = |(id, figure): (&String, &Figure)| match (&figure.gaps[..], figure.value) {
                ([], Some(_)) => None,
                ([], None) => Some(words!("{id} reported none", "{id} 未报告")),
                (gaps, _) => Some(format!("{id} ({})", gaps.join(", "))),
            };
            let value: f64 = figures().filter_map(|(_, figure)| figure.value).sum();
            // Binary fractions must not break a limit that the sum only reaches.
            Figure {
                value: Some((value * 1e9).round() / 1e9),
                gaps: figures().filter_map(gap).collect(),
                is_estimate: figures().any(|(_, figure)| figure.is_estimate),
            }
        };
        let too_few = self.min_jobs.filter(|fewest| *fewest > jobs as u64).map(|fewest| Breach {
            check: "min-jobs",
            limit: Some(fewest as f64),
            actual: Some(jobs as f64),
            message: words!("{jobs} ran, of at least {fewest}", "只运行了 {jobs} 个，至少应有 {fewest} 个"),
        });
        [
            sum(|spent| &spent.cost).against("max-total-cost", budget.billed, Unit::Money),
            sum(|spent| &spent.list_cost).by(prices).against("max-total-list-cost", budget.cost, Unit::Money),
            sum(|spent| &spent.tokens).against("max-total-tokens", self.max_total_tokens, Unit::Count),
            too_few,
        ]
        .into_iter()
        .flatten()
    }
}

/// A file that can't be read tells no batch, so one that was written since the selection began may belong to it.
fn doubts(unreadable: &[Files], entries: &[Entry]) -> Vec<Breach> {
    let began = entries.iter().map(|entry| entry.head.header.start_time).min().unwrap_or(0);
    let began = UNIX_EPOCH + Duration::from_millis(began.max(0) as u64);
    let doubt = |files: &Files| {
        let is_recent = |path: &&std::path::PathBuf| Stamp::at(path).is_some_and(|stamp| stamp.modified >= Some(began));
        let path = [&files.snapshot, &files.log].into_iter().find(is_recent)?.display();
        let message = words!("{path} may be one of these runs", "{path} 可能属于这些运行");
        Some(Breach::plain("unreadable", message))
    };
    unreadable.iter().filter_map(doubt).collect()
}
