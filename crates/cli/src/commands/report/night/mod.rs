//! What the page says of many runs together.

mod baseline;
mod member;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use self::baseline::Baseline;
use self::member::Member;
use super::document::Overview;
use super::run::Terms;
use super::{Report, words};
use crate::language::{word, words};
use crate::night::summary::{By, Summary};
use crate::view::money::{self, Money};
use crate::view::why::{spending, wording};
use crate::view::{Cell, Section, units};
use crate::{Context, Error, Result};
use metrics_core::price::Cost;
use metrics_core::why::{Explanation, Source};
use metrics_store::runs::Outcome;

/// Of the kinds of build error.
const MOST_ERRORS: usize = 50;

pub fn overview(report: &Report, context: &Context, terms: &Terms) -> Result<Overview> {
    let all = context.all_entries();
    let chosen = context.narrow(&all, &report.filter)?;
    let baseline = Baseline::choose(report, context, &all, &chosen)?;
    let chosen_ids: HashSet<_> = chosen.iter().map(|entry| &entry.files.id).collect();
    let others = baseline.iter().flat_map(|baseline| &baseline.earlier);
    let entries = chosen.iter().chain(others.filter(|entry| !chosen_ids.contains(&entry.files.id)));
    let entries: Vec<_> = entries.enumerate().collect();

    let read = context.map_in_parallel("writing", &entries, |&(place, entry)| {
        let side = baseline.as_ref().and_then(|baseline| baseline.side_of(entry));
        Member::read(entry, place, side, terms)
    });
    let (mut members, mut studied): (Vec<_>, Vec<_>) =
        read.into_iter().filter_map(|result| context.console.or_skip(result)).unzip();
    // The baseline's runs are on the page, but in no total unless the filters took them too.
    let counted = members.partition_point(|member| member.place < chosen.len());
    if counted == 0 {
        return Err(Error("none of the runs could be read".into()));
    }
    studied.truncate(counted);

    let summary = Summary::of(&studied, By::Job, terms.now);
    let money = Money::fitting([summary.total.billed, summary.total.list_cost]);
    let night = words::in_both(|| {
        // Its advice is in the language spoken.
        let mut night = in_words(&Summary::of(&studied, By::Job, terms.now), &members[..counted], money);
        night["comparison"] = baseline::comparison(&members);
        night
    });
    let (title, plain) = (title(&members[..counted]), plain(&members[..counted], money));
    let runs = members.iter_mut().enumerate().map(|(index, member)| {
        let mut run = member.data.take();
        run["isCounted"] = (index < counted).into();
        // A column of money has one precision.
        run["column"] = json!({
            "listCost": money.text(member.list_cost), "billed": money.text(member.billed),
            "avoidable": money.text(member.avoidable),
        });
        run
    });
    Ok(Overview { title, night, runs: runs.collect(), plain })
}

fn in_words(summary: &Summary, members: &[Member], money: Money) -> Value {
    let (total, by_id) = (&summary.total, members.iter().map(|member| (&member.id, member)).collect::<HashMap<_, _>>());
    let avoidable: Cost = members.iter().map(|member| member.avoidable).sum();
    let share = avoidable.usd().zip(total.list_cost.usd().filter(|whole| *whole > 0.0)).map(|(part, all)| part / all);
    let mut jobs: BTreeMap<Reverse<Outcome>, u64> = BTreeMap::new();
    summary.latest.iter().for_each(|run| *jobs.entry(Reverse(run.outcome)).or_default() += 1);
    let findings = summary.findings.iter().map(|finding| {
        json!({
            "kind": finding.kind, "cause": finding.cause, "title": wording::title(finding.kind, finding.cause),
            "runs": finding.runs, "count": finding.count, "listCost": money.text(finding.list_cost),
            "advice": finding.advice, "run": finding.session_id,
        })
    });
    let errors = summary.build_errors.iter().take(MOST_ERRORS).map(|error| {
        let step = by_id.get(&error.session_id).and_then(|member| member.build_steps.get(&error.call_id));
        json!({
            "code": error.code, "message": error.message.as_ref().map(|text| Cell::excerpt(text).text),
            "runs": error.runs, "count": error.count, "jobs": error.job_names, "listCost": money.text(error.list_cost),
            "run": error.session_id, "step": step,
        })
    });
    json!({
        "title": title(members), "from": summary.start_time.map(units::brief_time),
        "to": summary.end_time.map(units::brief_time),
        "outcomes": jobs.iter().map(|(outcome, jobs)| json!({ "outcome": outcome.0, "jobs": jobs })).collect::<Value>(),
        "latest": summary.latest.iter().map(|run| run.session_id.as_str()).collect::<Value>(),
        "listCost": money.text(total.list_cost), "billed": money.text(total.billed),
        "perGreen": summary.list_cost_per_green.filter(|cost| cost.usd().is_some()).map(|cost| money.text(cost)),
        "avoidable": money.text(avoidable), "avoidableShare": share.map(units::percent),
        "tokens": units::brief_count(total.usage.total_tokens()),
        "cacheHit": units::percent(total.usage.cache_hit_ratio()), "unpricedRuns": total.unpriced_runs,
        "legend": money::legend([total.billed, total.list_cost]),
        "sources": words::table(&sources(members, total.list_cost)), "findings": findings.collect::<Value>(),
        "errors": errors.collect::<Value>(), "errorKinds": summary.build_errors.len(),
    })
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
    let (unpriced_models, peak_context, findings, sessions, steps) = Default::default();
    spending::by_source(
        &Explanation { list_cost, sources, unpriced_models, peak_context, findings, sessions, steps },
        true,
    )
}

fn plain(members: &[Member], money: Money) -> Vec<Section> {
    let rows = members.iter().map(|member| {
        let name = Cell::text(member.job.as_ref().unwrap_or(&member.id));
        let (batch, reason) = (Cell::maybe(member.batch.as_ref()), Cell::text(member.reason()));
        vec![name, batch, Cell::outcome(member.outcome), money.cell(member.list_cost), reason]
    });
    let legend = money::legend(members.iter().map(|member| member.list_cost));
    vec![
        Section::table(&title(members), &["job", "batch", "outcome", "list cost", "reason"], rows),
        Section::remark(legend),
    ]
}
