//! Two batches on a terminal: each job's verdict, why the cost changed, and what was different.

use std::collections::{BTreeMap, BTreeSet};

use super::tables;
use crate::language::{word, words};
use crate::night::compare::{Basis, Comparison, Job, Side, Verdict};
use crate::view::{Cell, Row, Section, Tone, money, names, terminal, units};
use metrics_core::price::Cost;
use metrics_store::runs::Outcome;

const TOTALS: [&str; 5] = ["listCost", "cost", "tokens", "durationMs", "failures"];
/// Of the different changes among the jobs.
const MOST_CHANGES: usize = 8;

pub fn sections(comparison: &Comparison, width: Option<usize>) -> Vec<Section> {
    let totals = TOTALS.map(|name| (tables::label(name), comparison.total_of_ended.get(name)));
    let ended = comparison.jobs.len() - comparison.cut_short.len();
    let title = if comparison.cut_short.is_empty() {
        words!("Total of the jobs in both", "两批共有任务的合计")
    } else {
        words!(
            "Total of the {} that ended in both",
            "两批中都已结束的 {}的合计",
            units::counted(ended as u64, "job", "个任务")
        )
    };
    let sides = words!(" (A is {}, B is {})", "（A 为 {}，B 为 {}）", comparison.a, comparison.b);
    let outcomes = comparison.jobs.iter().flat_map(|job| [job.a.outcome, job.b.outcome]);
    vec![
        jobs(comparison, comparison.jobs.iter(), width),
        tables::figures(&(title + &sides), totals.into_iter().filter(|_| ended > 0)),
        split(comparison),
        changes(comparison),
        missing(comparison),
        Section::legend(outcomes, list_costs(comparison)),
    ]
}

/// Only the jobs that got better or worse.
pub fn in_brief(comparison: &Comparison, width: Option<usize>) -> Vec<Section> {
    let mut moved = jobs(comparison, comparison.jobs.iter().filter(|job| job.verdict != Verdict::Same), width);
    if moved.rows.is_empty() {
        moved = Section::remark(moved.title);
    }
    vec![moved, split(comparison), changes(comparison), missing(comparison)]
}

/// How many jobs did better, worse and the same.
pub fn headline(comparison: &Comparison) -> String {
    let (open, decided): (Vec<&Job>, Vec<_>) = comparison.jobs.iter().partition(|job| job.basis == Basis::Undecided);
    let counts = [Verdict::Better, Verdict::Worse, Verdict::Same]
        .map(|kind| (decided.iter().filter(|job| job.verdict == kind).count(), verdict(kind).text));
    let counts = counts.into_iter().chain((!open.is_empty()).then(|| (open.len(), undecided().into())));
    let tally: Vec<_> = counts.map(|(count, name)| words!("{count} {name}", "{count} 个{name}")).collect();
    words!("{} → {}: {}", "{} → {}：{}", comparison.a, comparison.b, tally.join(word(", ", "，")))
}

fn jobs<'a>(comparison: &Comparison, jobs: impl Iterator<Item = &'a Job>, width: Option<usize>) -> Section {
    let title = headline(comparison);
    let headers = word(
        [
            "job",
            "status",
            "billed",
            "billed change",
            "token change",
            "time change",
            "tool/step errors",
            "verdict",
            "outcome",
            "cost",
            "cost change",
        ],
        [
            "任务",
            "状态",
            "实际计费",
            "计费变化",
            "token 变化",
            "耗时变化",
            "工具/步骤错误",
            "结论",
            "结果",
            "费用",
            "费用变化",
        ],
    );
    let [_, status, cost, change, tokens, time, failures, _, _, list, list_change] = headers;
    let mut table = Section { title, headers: headers.into(), rows: jobs.map(row).collect() };
    let bill_differs = |job: &Job| {
        let [cost, billed] = ["listCost", "cost"].map(|name| job.figures.get(name));
        tables::bill_differs(cost, billed)
    };
    if !comparison.jobs.iter().any(bill_differs) {
        table.remove_column(cost);
        table.remove_column(change);
    }
    if let Some(width) = width {
        terminal::make_room(&mut table, width, &[status, change, cost, failures, time, tokens, list, list_change]);
    }
    table
}

fn list_costs(comparison: &Comparison) -> impl Iterator<Item = Cost> {
    comparison.jobs.iter().flat_map(|job| [&job.a, &job.b]).map(|side| side.profile.list_cost())
}

fn row(job: &Job) -> Row {
    let (a, b, [cost, list_cost]) = (&job.a, &job.b, ["cost", "listCost"].map(|name| job.figures.get(name)));
    let status = Cell::whole(arrow(names::state(a.state), names::state(b.state)));
    let mut cells = vec![Cell::whole(&job.job), status, tables::show(cost.unit, cost.b)];
    cells.extend(["cost", "tokens", "durationMs", "failures"].map(|name| tables::change(job.figures.get(name))));
    cells.extend([
        if job.basis == Basis::Undecided { Cell::whole(undecided()) } else { verdict(job.verdict) },
        Cell::whole(arrow(names::outcome(a.outcome), names::outcome(b.outcome))).toned(Cell::outcome(b.outcome).tone),
        tables::show(list_cost.unit, list_cost.b),
        tables::change(list_cost),
    ]);

    if !job.have_both_ended() {
        // Spending less by not getting to the end is nothing good.
        cells.iter_mut().filter(|cell| cell.text.starts_with('-')).for_each(|cell| cell.tone = Tone::Muted);
    }

    let [build_a, build_b] = [a, b].map(|side| side.build().map_or(word("none", "无"), names::build_result));
    let lines = job.figures.get("businessCodeLines");
    let [lines_a, lines_b] = [lines.a, lines.b].map(|amount| tables::show(lines.unit, amount).text);
    let has_reruns = a.sessions.len() + b.sessions.len() > 2;
    let notes = [
        (word("runs", "运行"), has_reruns.then(|| format!("{} → {}", reruns(a), reruns(b)))),
        (word("build", "构建"), (build_a != build_b).then(|| arrow(build_a, build_b))),
        (word("error codes", "错误码"), Some(units::top(&b.error_codes))),
        (word("lines of code", "代码行数"), (lines_a != lines_b).then(|| arrow(&lines_a, &lines_b))),
        ("droid2hmos", Some(units::top(&b.droid2hmos))),
    ];
    let notes = notes.into_iter().filter_map(|(label, text)| {
        text.filter(|text| !text.is_empty()).map(|text| words!("{label}: {text}", "{label}：{text}"))
    });
    let note = grounds(job)
        .into_iter()
        .chain(tables::risen_bill(list_cost, cost))
        .chain(notes)
        .collect::<Vec<_>>()
        .join(word("; ", "；"));
    let tone = if job.verdict == Verdict::Worse { Tone::Bad } else { Tone::Muted };
    Row { cells, note: Some(Cell::text(note).toned(tone)) }
}

/// Why a job has its verdict, where the row doesn't show it.
fn grounds(job: &Job) -> Option<String> {
    let main_part = || {
        let is_dearer = job.verdict == Verdict::Worse;
        let (name, _) = tables::parts(job.split?).into_iter().find(|(_, usd)| (*usd > 0.0) == is_dearer)?;
        Some(words!("mostly {name}", "主要因为{name}"))
    };
    let has_spread = [&job.a, &job.b].iter().any(|side| side.spread.is_some_and(|spread| spread.samples > 1));
    match (job.verdict, job.basis) {
        (_, Basis::Undecided) if job.a.outcome == job.b.outcome && job.have_both_ended() && !job.b.needs_look => {
            Some(word("some usage was not recorded", "部分用量未被记录").into())
        }
        (_, Basis::Undecided) if job.a.outcome == Outcome::Running => Some(job.a.reason.clone()),
        (_, Basis::Undecided) => Some(job.b.reason.clone()),
        _ if job.b.outcome == Outcome::Done && job.b.needs_look => Some(job.b.reason.clone()),
        (Verdict::Worse | Verdict::Same, Basis::Outcome) => Some(job.b.reason.clone()),
        (_, Basis::Tokens) => Some(word("judged by tokens, for lack of a price", "缺少价格，按 token 判断").into()),
        (Verdict::Same, Basis::ListCost) => {
            has_spread.then(|| word("within the spread of its reruns", "在重跑的波动范围内").into())
        }
        (_, Basis::ListCost) => main_part(),
        (Verdict::Better, Basis::Outcome) => None,
    }
}

/// As in "3 ($0.80 to $2.10)".
fn reruns(side: &Side) -> String {
    let runs = side.sessions.len();
    let Some(spread) = side.spread.filter(|spread| spread.samples > 1) else { return runs.to_string() };
    let [min, max] = [spread.min, spread.max].map(|usd| money::text(Cost::exact(usd)));
    words!("{runs} ({min} to {max})", "{runs}（{min} 至 {max}）")
}

fn verdict(verdict: Verdict) -> Cell {
    match verdict {
        Verdict::Better => Cell::whole(word("better", "变好")).toned(Tone::Good),
        Verdict::Worse => Cell::whole(word("worse", "变差")).toned(Tone::Bad),
        Verdict::Same => Cell::whole(word("same", "持平")),
    }
}

fn undecided() -> &'static str {
    word("undecided", "无法判断")
}

fn split(comparison: &Comparison) -> Section {
    let priced: Vec<&Job> = comparison.jobs.iter().filter(|job| job.split.is_some()).collect();
    let mut title = word("Why the cost changed", "费用为何变化").to_owned();
    if priced.len() < comparison.jobs.len() {
        title += &words!(
            ", in the {} that ended and have prices",
            "（仅含已结束且有价格的 {}）",
            units::counted(priced.len() as u64, "job", "个任务")
        );
    }
    let mut steps = comparison.total.get("steps");
    let pairs = || priced.iter().map(|job| job.figures.get("steps"));
    (steps.a.value, steps.b.value) = (pairs().map(|pair| pair.a.value).sum(), pairs().map(|pair| pair.b.value).sum());
    tables::split(&title, priced.iter().filter_map(|job| job.split).sum(), steps)
}

/// A change that several jobs share is told once.
fn changes(comparison: &Comparison) -> Section {
    let mut shared: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for job in &comparison.jobs {
        job.changes
            .iter()
            .for_each(|change| shared.entry((change.what, tables::lines(change))).or_default().push(&job.job));
    }
    let mut shared: Vec<_> = shared.into_iter().collect();
    shared.sort_by_key(|(_, jobs)| std::cmp::Reverse(jobs.len()));
    let mut others: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for ((condition, _), jobs) in shared.split_off(MOST_CHANGES.min(shared.len())) {
        others.entry(condition).or_default().extend(jobs);
    }
    let others = others.into_iter().map(|(condition, jobs)| {
        let jobs = jobs.into_iter().collect::<Vec<_>>().join(", ");
        (condition, vec![words!("also changed in {jobs}", "以下任务也有变化：{jobs}")])
    });
    let told = shared.into_iter().map(|((condition, mut lines), jobs)| {
        let whose = if jobs.len() == comparison.jobs.len() {
            word("every job", "所有任务").into()
        } else {
            jobs.join(", ")
        };
        lines.insert(0, words!("in {whose}:", "{whose}："));
        if lines.len() == 2 {
            lines = vec![lines.join(word(" ", ""))];
        }
        (condition, lines)
    });
    tables::changes(told.chain(others))
}

fn missing(comparison: &Comparison) -> Section {
    let sides = [(&comparison.b, &comparison.only_in_a), (&comparison.a, &comparison.only_in_b)];
    let sides = sides.map(|(batch, jobs)| (words!("from {batch}", "{batch} 中没有"), jobs.join(", ")));
    let facts = sides.iter().map(|(label, jobs)| (label.as_str(), Cell::text(jobs).toned(Tone::Warning)));
    Section::facts(word("Missing", "缺少的任务"), facts)
}

fn arrow(a: &str, b: &str) -> String {
    if a == b { a.to_owned() } else { format!("{a} → {b}") }
}
