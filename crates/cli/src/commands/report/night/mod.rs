//! What the page says of many runs together.

mod answers;
mod baseline;
mod fix;
mod member;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use self::answers::Answers;
use self::baseline::{Baseline, BatchComparison, part_key};
use self::fix::NightFix;
use self::member::Member;
use super::Report;
use super::bilingual::Bilingual;
use super::run::{Overview, Terms};
use super::table::Table;
use super::wording::{date, outcome_cell};
use crate::language::{word, words};
use crate::night::summary::{By, Summary};
use crate::view::why::{savings, spending, wording};
use crate::view::{Cell, Section, money, units};
use crate::{Context, Error, Result};
use metrics_core::price::Cost;
use metrics_core::why::{Cause, Explanation, FindingKind, Source};
use metrics_store::runs::Outcome;

/// How many different build errors are listed.
const MOST_ERRORS: usize = 50;
/// How many jobs are named for an error, and how many batches for a finding. An ellipsis follows if there are more.
const MOST_NAMES: usize = 7;
/// How many runs a viewer without scripts is shown.
const MOST_PLAIN_ROWS: usize = 200;
/// The edits of a fix take as much room as this many rows of a table.
const ROWS_PER_FIX: usize = 10;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NightSummary {
    title: String,
    from: Option<String>,
    to: Option<String>,
    outcomes: Vec<OutcomeCount>,
    runs: u64,
    jobs: usize,
    /// The latest runs of the first of the `troubledJobs` jobs that need a look.
    troubled: Vec<Troubled>,
    troubled_jobs: usize,
    /// Whether some job did not get to its end.
    has_unfinished: bool,
    list_cost: String,
    /// Null unless it differs from the cost.
    billed: Option<String>,
    /// The cost of all runs, divided by the `greenRuns` whose build passed.
    per_green: Option<String>,
    green_runs: u64,
    /// The range of the best saving.
    saving: String,
    savings: Option<Table>,
    tokens: String,
    cache_hit: String,
    unpriced_runs: u64,
    /// Says whether the costs are estimates, and what they lack.
    legend: String,
    sources: Option<Table>,
    findings: Vec<NightFinding>,
    /// The most widespread of the `errorKinds` different build errors.
    errors: Vec<NightError>,
    error_kinds: usize,
    comparison: Option<BatchComparison>,
    answers: Answers,
}

/// How many jobs have a latest run with this outcome.
#[derive(Serialize, JsonSchema)]
struct OutcomeCount {
    #[schemars(with = "String")]
    outcome: Outcome,
    jobs: u64,
}

#[derive(Serialize, JsonSchema)]
struct Troubled {
    id: String,
    name: String,
    #[schemars(with = "String")]
    outcome: Outcome,
    reason: String,
}

/// The findings of one kind and cause in all runs.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NightFinding {
    #[schemars(with = "String")]
    kind: FindingKind,
    #[schemars(with = "Option<String>")]
    cause: Option<Cause>,
    title: String,
    runs: u64,
    count: u64,
    list_cost: String,
    advice: &'static str,
    /// The batches that had them, with the latest run's first. Empty if all runs are of one batch.
    batches: Vec<String>,
    /// The id of the run in which they cost most.
    run: String,
    /// The job of that run.
    name: String,
    /// Whether a first screen shows them.
    is_notable: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NightError {
    code: Option<String>,
    message: Option<String>,
    runs: u64,
    count: u64,
    jobs: Vec<String>,
    /// Those whose latest run still has it.
    stalled_jobs: Vec<String>,
    list_cost: String,
    /// The id of the latest run that had the error.
    run: String,
    /// The step of the first build in that run that had it.
    step: Option<usize>,
    /// The fix that took the fewest edits, of those that apply to a stalled job if any does.
    fix: Option<NightFix>,
    /// Whether the stalled jobs have another error with the same code.
    is_fix_of_another: bool,
    /// The error as the run that fixed it had it, where that is not `message`.
    fixed_message: Option<String>,
}

pub fn overview(report: &Report, context: &Context, terms: &Terms) -> Result<(Overview, Bilingual<NightSummary>)> {
    let all = context.all_entries();
    let chosen = context.narrow(&all, &report.filter)?;
    let baseline = Baseline::choose(report, context, &all, &chosen)?;
    let chosen_parts: HashSet<_> = chosen.iter().map(part_key).collect();
    let others = baseline.iter().flat_map(|baseline| &baseline.compared);
    let entries = chosen.iter().chain(others.filter(|entry| !chosen_parts.contains(&part_key(entry))));
    let entries: Vec<_> = entries.enumerate().collect();

    let read = context.map_in_parallel("writing", &entries, |&(place, entry)| {
        let side = baseline.as_ref().and_then(|baseline| baseline.side_of(entry));
        Member::read(entry, place, side, place < chosen.len(), terms)
    });
    let (members, mut studied): (Vec<_>, Vec<_>) =
        read.into_iter().filter_map(|result| context.console.or_skip(result)).unzip();
    // The baseline's runs are on the page, but in no total unless the filters took them too.
    let counted = members.partition_point(|member| member.place < chosen.len());
    if counted == 0 {
        return Err(Error("none of the runs could be read".into()));
    }
    studied.truncate(counted);

    let most_rows = terms.allowance.most_rows();
    let night = Bilingual::new(|| {
        // A summary holds advice in words, so it is made again for each language.
        let summary = Summary::of(&studied, By::Job, terms.now);
        let (comparison, answers) = (baseline::comparison(&members, most_rows), Answers::of(&summary, &studied));
        in_words(&summary, &members[..counted], comparison, answers, most_rows)
    });
    let (title, plain) = (title(&members[..counted]), plain(&members[..counted], most_rows));
    let runs = members.into_iter().map(|member| (member.place, member.entry));
    Ok((Overview { title, runs: runs.collect(), plain }, night))
}

fn in_words(
    summary: &Summary,
    members: &[Member],
    comparison: Option<BatchComparison>,
    answers: Answers,
    most_rows: usize,
) -> NightSummary {
    let (total, by_id) = (&summary.total, members.iter().map(|member| (&member.id, member)).collect::<HashMap<_, _>>());
    let mut jobs: BTreeMap<Reverse<Outcome>, u64> = BTreeMap::new();
    summary.latest.iter().for_each(|run| *jobs.entry(Reverse(run.outcome)).or_default() += 1);
    let findings = summary.findings.iter().map(|finding| NightFinding {
        kind: finding.kind,
        cause: finding.cause,
        title: wording::title(finding.kind, finding.cause),
        runs: finding.runs,
        count: finding.count,
        list_cost: money::text(finding.list_cost),
        advice: finding.advice,
        batches: batches_with(members, (finding.kind, finding.cause)),
        run: finding.session_id.clone(),
        name: by_id.get(&finding.session_id).map_or(&finding.session_id, |member| &member.name).clone(),
        is_notable: finding.is_notable(total),
    });
    let errors = summary.build_errors.iter().take(MOST_ERRORS).map(|error| (error, error.best_fix()));
    let errors = errors.enumerate().map(|(index, (error, fix))| NightError {
        code: error.code.clone(),
        message: error.message.as_ref().map(|text| Cell::excerpt(text).text),
        runs: error.runs,
        count: error.count,
        jobs: first_names(error.job_names.iter()),
        list_cost: money::text(error.list_cost),
        run: error.session_id.clone(),
        step: by_id.get(&error.session_id).and_then(|member| member.first_builds.get(&error.call_id)).copied(),
        stalled_jobs: first_names(error.stalled_jobs.iter()),
        is_fix_of_another: fix.is_some_and(|fix| fix.applies_to.is_empty() && !error.stalled_jobs.is_empty()),
        fixed_message: fix
            .and_then(|fix| fix.message.as_ref())
            .filter(|own| Some(*own) != error.message.as_ref())
            .map(|text| Cell::excerpt(text).text),
        fix: fix.and_then(|fix| {
            let member = by_id.get(&fix.session_id)?;
            Some(member.edits.of_fix(&fix.edits, &member.id, member.name.clone(), index * ROWS_PER_FIX < most_rows))
        }),
    });
    let troubled = || summary.latest.iter().filter(|run| run.needs_look);
    NightSummary {
        title: title(members),
        from: summary.start_time.map(date),
        to: summary.end_time.map(date),
        outcomes: jobs.into_iter().map(|(Reverse(outcome), jobs)| OutcomeCount { outcome, jobs }).collect(),
        runs: total.runs,
        jobs: summary.latest.len(),
        has_unfinished: summary.latest.iter().any(|run| run.outcome.is_unfinished()),
        troubled: troubled()
            .take(most_rows)
            .filter_map(|run| by_id.get(&run.session_id))
            .map(|member| Troubled {
                id: member.id.clone(),
                name: member.name.clone(),
                outcome: member.outcome,
                reason: member.reason().into(),
            })
            .collect(),
        troubled_jobs: troubled().count(),
        green_runs: total.outcomes.get(&Outcome::Green).copied().unwrap_or(0),
        list_cost: money::text(total.list_cost),
        billed: total.bill(),
        per_green: summary.list_cost_per_green.filter(|cost| cost.usd().is_some()).map(money::text),
        saving: savings::best_range(&summary.savings, total.list_cost),
        savings: Table::of(&savings::section(&summary.savings, total.list_cost, true)),
        tokens: units::tokens_so_far(total.usage.total_tokens(), total.list_cost.has_gap),
        cache_hit: units::percent(total.usage.cache_hit_ratio()),
        unpriced_runs: total.unpriced_runs,
        legend: money::legend([total.list_cost]),
        sources: Table::of(&sources(members, total.list_cost)),
        findings: findings.collect(),
        errors: errors.collect(),
        error_kinds: summary.build_errors.len(),
        comparison,
        answers,
    }
}

fn batches_with(members: &[Member], finding: (FindingKind, Option<Cause>)) -> Vec<String> {
    if members.iter().all(|member| member.batch == members[0].batch) {
        return Vec::new();
    }
    let having = members.iter().filter(|member| member.findings.contains(&finding));
    let batches: IndexSet<_> = having.filter_map(|member| member.batch.as_ref()).collect();
    first_names(batches.into_iter())
}

fn first_names<'a>(mut names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut first: Vec<_> = names.by_ref().take(MOST_NAMES).map(|name| Cell::excerpt(name).text).collect();
    first.extend(names.next().map(|_| "…".into()));
    first
}

fn title(members: &[Member]) -> String {
    match &members[0].batch {
        Some(batch) if members.iter().all(|member| member.batch.as_ref() == Some(batch)) => {
            words!("Batch {}", "批次 {}", Cell::excerpt(batch).text)
        }
        _ => word("Agent runs", "代理运行报告").into(),
    }
}

/// Where the money of all runs went, by kind.
fn sources(members: &[Member], list_cost: Cost) -> Section {
    let sources: Vec<Source> = members.iter().flat_map(|member| member.sources.iter().cloned()).collect();
    let (unpriced_models, peak_context, findings, replay, sessions, steps) = Default::default();
    spending::by_source(
        &Explanation {
            context_growth: Vec::new(),
            list_cost,
            sources,
            unpriced_models,
            peak_context,
            findings,
            replay,
            sessions,
            steps,
        },
        true,
    )
}

fn plain(members: &[Member], most_rows: usize) -> Vec<Section> {
    let shown = &members[..members.len().min(most_rows).min(MOST_PLAIN_ROWS)];
    let rows = shown.iter().map(|member| {
        let (batch, reason) = (Cell::maybe(member.batch.as_ref()), Cell::excerpt(member.reason()));
        let outcome = outcome_cell(member.outcome, member.outcome);
        vec![Cell::text(&member.name), batch, outcome, money::cell(member.list_cost), reason]
    });
    let [listed, all] = [shown, members].map(|runs| units::count(runs.len() as u64));
    let cut = (shown.len() < members.len())
        .then(|| words!("The latest {listed} of {all} runs.", "共 {all} 次运行，显示最近 {listed} 次。"));
    let headers = word(["job", "batch", "outcome", "cost", "reason"], ["任务", "批次", "结果", "费用", "原因"]);
    vec![
        Section::table(&title(members), &headers, rows),
        Section::remark(cut.unwrap_or_default()),
        Section::remark(money::legend(members.iter().map(|member| member.list_cost))),
    ]
}
