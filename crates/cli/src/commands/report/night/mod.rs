//! What the page says of many runs together.

mod baseline;
mod member;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use self::baseline::{Baseline, BatchComparison, part_key};
use self::member::Member;
use super::Report;
use super::bilingual::Bilingual;
use super::run::{ColumnAmounts, Overview, RunEntry, Terms};
use super::table::Table;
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

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NightSummary {
    title: String,
    from: Option<String>,
    to: Option<String>,
    outcomes: Vec<OutcomeCount>,
    /// The id of each job's latest run.
    latest: Vec<String>,
    list_cost: String,
    billed: String,
    /// The list cost of all runs, divided by the number of green ones.
    per_green: Option<String>,
    /// The range of the best saving.
    saving: String,
    savings: Option<Table>,
    tokens: String,
    cache_hit: String,
    unpriced_runs: u64,
    /// Explains the signs, such as `~`, that the amounts carry.
    legend: String,
    sources: Option<Table>,
    findings: Vec<NightFinding>,
    /// The most widespread of the `errorKinds` different build errors.
    errors: Vec<NightError>,
    error_kinds: usize,
    comparison: Option<BatchComparison>,
}

/// How many jobs have a latest run with this outcome.
#[derive(Serialize, JsonSchema)]
struct OutcomeCount {
    #[schemars(with = "String")]
    outcome: Outcome,
    jobs: u64,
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
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NightError {
    code: Option<String>,
    message: Option<String>,
    runs: u64,
    count: u64,
    jobs: BTreeSet<String>,
    list_cost: String,
    /// The id of the latest run that had the error.
    run: String,
    /// The step of the first build in that run that had it.
    step: Option<usize>,
    /// The fix that took the fewest edits.
    fix: Option<NightFix>,
}

#[derive(Serialize, JsonSchema)]
struct NightFix {
    /// The id of the run that made it.
    run: String,
    /// The steps that edited.
    steps: BTreeSet<usize>,
    /// Empty on a page without text.
    files: BTreeSet<String>,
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
        Member::read(entry, place, side, terms)
    });
    let (members, mut studied): (Vec<_>, Vec<_>) =
        read.into_iter().filter_map(|result| context.console.or_skip(result)).unzip();
    // The baseline's runs are on the page, but in no total unless the filters took them too.
    let counted = members.partition_point(|member| member.place < chosen.len());
    if counted == 0 {
        return Err(Error("none of the runs could be read".into()));
    }
    studied.truncate(counted);

    let night = Bilingual::new(|| {
        // A summary holds advice in words, so it is made again for each language.
        let summary = Summary::of(&studied, By::Job, terms.now);
        in_words(&summary, &members[..counted], baseline::comparison(&members))
    });
    let (title, plain) = (title(&members[..counted]), plain(&members[..counted]));
    let runs = members.into_iter().enumerate().map(|(index, member)| RunEntry {
        summary: member.summary,
        is_counted: index < counted,
        column: ColumnAmounts::new(member.list_cost, member.billed, &member.savings),
    });
    Ok((Overview { title, runs: runs.collect(), plain }, night))
}

fn in_words(summary: &Summary, members: &[Member], comparison: Option<BatchComparison>) -> NightSummary {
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
    });
    let errors = summary.build_errors.iter().take(MOST_ERRORS).map(|error| NightError {
        code: error.code.clone(),
        message: error.message.as_ref().map(|text| Cell::excerpt(text).text),
        runs: error.runs,
        count: error.count,
        jobs: error.job_names.clone(),
        list_cost: money::text(error.list_cost),
        run: error.session_id.clone(),
        step: by_id.get(&error.session_id).and_then(|member| member.call_steps.get(&error.call_id)).copied(),
        fix: error.fixes.first().and_then(|fix| {
            let member = by_id.get(&fix.session_id)?;
            let steps = fix.edits.call_ids.iter().filter_map(|id| member.call_steps.get(id)).copied().collect();
            Some(NightFix { run: fix.session_id.clone(), steps, files: fix.edits.files.clone() })
        }),
    });
    NightSummary {
        title: title(members),
        from: summary.start_time.map(units::brief_time),
        to: summary.end_time.map(units::brief_time),
        outcomes: jobs.into_iter().map(|(Reverse(outcome), jobs)| OutcomeCount { outcome, jobs }).collect(),
        latest: summary.latest.iter().map(|run| run.session_id.clone()).collect(),
        list_cost: money::text(total.list_cost),
        billed: money::text(total.billed),
        per_green: summary.list_cost_per_green.filter(|cost| cost.usd().is_some()).map(|cost| money::text(cost)),
        saving: savings::best_range(&summary.savings, total.list_cost),
        savings: Table::of(&savings::section(&summary.savings, total.list_cost, true)),
        tokens: units::tokens_so_far(total.usage.total_tokens(), total.list_cost.has_gap),
        cache_hit: units::percent(total.usage.cache_hit_ratio()),
        unpriced_runs: total.unpriced_runs,
        legend: money::legend([total.billed, total.list_cost]),
        sources: Table::of(&sources(members, total.list_cost)),
        findings: findings.collect(),
        errors: errors.collect(),
        error_kinds: summary.build_errors.len(),
        comparison,
    }
}

fn batches_with(members: &[Member], finding: (FindingKind, Option<Cause>)) -> Vec<String> {
    if members.iter().all(|member| member.batch == members[0].batch) {
        return Vec::new();
    }
    let having = members.iter().filter(|member| member.findings.contains(&finding));
    let batches: IndexSet<_> = having.filter_map(|member| member.batch.as_ref()).collect();
    batches.into_iter().map(|batch| Cell::excerpt(batch).text).collect()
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

fn plain(members: &[Member]) -> Vec<Section> {
    let rows = members.iter().map(|member| {
        let name = Cell::text(member.job.as_ref().unwrap_or(&member.id));
        let (batch, reason) = (Cell::maybe(member.batch.as_ref()), Cell::text(member.reason()));
        vec![name, batch, Cell::outcome(member.outcome), money::cell(member.list_cost), reason]
    });
    let legend = money::legend(members.iter().map(|member| member.list_cost));
    vec![Section::table(&title(members), &["job", "batch", "outcome", "cost", "reason"], rows), Section::remark(legend)]
}
