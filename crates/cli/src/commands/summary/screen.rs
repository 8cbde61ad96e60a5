//! A summary on a terminal, cut to about one screen.

use std::collections::BTreeMap;

use super::{details, fixes};
use crate::language::{word, words};
use crate::night::summary::{By, Group, Summary};
use crate::view::why::{advice, savings, wording};
use crate::view::{Cell, Row, Section, Tone, UNKNOWN, money, names, terminal, units};
use metrics_store::runs::Outcome;

const MOST_GROUPS: usize = 31;
const MOST_TROUBLES: usize = 10;
const MOST_FINDINGS: usize = 4;
const MOST_ERRORS: usize = 5;

pub fn sections(summary: &Summary, is_detailed: bool, width: Option<usize>) -> Vec<Section> {
    let cut = |mut section: Section, most: usize| {
        let all = section.rows.len();
        if all > most && !is_detailed {
            section.title += &words!(
                " ({most} of {all}; --detailed shows all)",
                "（共 {all} 项，显示 {most} 项；--detailed 显示全部）"
            );
            section.rows.truncate(most);
        }
        section
    };
    let mut groups = groups(summary, width, is_detailed);
    // What is in order of time keeps its end.
    if matches!(summary.by, By::Day | By::Week | By::Batch) && !is_detailed {
        let older = groups.rows.len().saturating_sub(MOST_GROUPS);
        groups.rows.rotate_left(older);
    }
    let compares = is_detailed || compares(summary.by);
    let mut sections = vec![
        // The table that compares has a cost per green run of its own.
        headline(summary, !compares),
        savings::section(&summary.savings, summary.total.list_cost, !is_detailed),
        cut(groups, MOST_GROUPS),
    ];
    sections.extend(compares.then(|| cut(details::merits(&summary.groups, width), MOST_GROUPS)));
    let mut changes = details::weekly_changes(summary);
    changes.rows.reverse();
    sections.push(cut(changes, MOST_ERRORS));
    sections.extend((summary.by != By::Job).then(|| cut(troubles(summary, true), MOST_TROUBLES)));
    if is_detailed {
        sections.extend(details::time(summary));
        sections.extend(details::providers(summary));
    }
    sections.extend([cut(findings(summary, is_detailed), MOST_FINDINGS), cut(build_errors(summary), MOST_ERRORS)]);
    if is_detailed {
        sections.push(fixes::table(summary));
    } else if summary.latest.iter().any(|run| run.resume.is_some()) {
        let hint = word(
            "--detailed has the commands that restart unfinished jobs.",
            "--detailed 会给出重启未完成任务的命令。",
        );
        sections.push(Section::remark(hint));
    }
    sections
}

/// Whether one chooses among such rows, and so wants to see how well each did.
fn compares(by: By) -> bool {
    matches!(by, By::Model | By::Provider | By::Host)
}

/// Without `has_text`, nothing in them quotes a run.
pub fn for_post(summary: &Summary, has_text: bool) -> Vec<Section> {
    let (troubles, mut errors) = (troubles(summary, has_text), build_errors(summary));
    if !has_text {
        errors.rows.retain(|row| row.cells[0].text != UNKNOWN);
        errors.remove_column(errors.headers[errors.headers.len() - 1]);
    }
    if summary.build_errors.len() > errors.rows.len().min(MOST_ERRORS) {
        errors.rows.truncate(MOST_ERRORS);
        let (shown, all) = (errors.rows.len(), summary.build_errors.len());
        errors.title += &words!(" (the first {shown} of {all})", "（共 {all} 项中的前 {shown} 项）");
    }
    let mut headline = headline(summary, true);
    headline.rows.extend(savings::leading(&summary.savings, summary.total.list_cost).first().map(|best| {
        let saving = words!("{} ({})", "{}（{}）", savings::range(best), savings::title(best));
        Row { cells: vec![Cell::whole(word("best saving", "最大可省")), Cell::text(saving)], note: None }
    }));
    vec![headline, troubles, groups(summary, None, false), errors]
}

pub fn legend(summary: &Summary) -> Section {
    Section::legend(summary.total.outcomes.keys().copied(), [summary.total.list_cost])
}

fn headline(summary: &Summary, has_cost_per_green: bool) -> Section {
    let total = &summary.total;
    let period = units::period(summary.start_time.unwrap_or(0), summary.end_time.unwrap_or(0));
    let (runs, jobs) =
        (units::counted(total.runs, "run", "次运行"), units::counted(summary.latest.len() as u64, "job", "个任务"));
    let per_green =
        summary.list_cost_per_green.filter(|cost| has_cost_per_green && cost.usd() > Some(0.0)).map(money::text);
    let unpriced = units::counted(total.unpriced_runs, "run", "次运行");
    let list_cost = [
        Some(money::text(total.list_cost)),
        per_green.map(|cost| {
            words!("{cost} per green run, counting what the others cost", "平均每次构建通过 {cost}（含其余运行的费用）")
        }),
        (total.unpriced_runs > 0)
            .then(|| words!("no whole price for {unpriced} (see `prices`)", "{unpriced}缺少价格（见 `prices`）")),
    ];
    let facts = [
        (word("outcomes", "结果"), outcomes(&total.outcomes)),
        (word("cost", "费用"), Cell::text(list_cost.into_iter().flatten().collect::<Vec<_>>().join(word("; ", "；")))),
        (money::billed(), Cell::text(total.bill().unwrap_or_default())),
        (
            word("tokens", "token"),
            Cell::text(units::tokens_so_far(total.usage.total_tokens(), total.list_cost.has_gap)),
        ),
    ];
    Section::facts(&words!("{runs} of {jobs}, {period}", "{jobs}，{runs}，{period}"), facts)
}

/// As in "4 green, 1 red", in the colour of the worst.
fn outcomes(counts: &BTreeMap<Outcome, u64>) -> Cell {
    let parts = counts.iter().rev().map(|(outcome, count)| format!("{count} {}", names::outcome(*outcome)));
    let tone = counts.keys().next().map_or(Tone::Plain, |worst| Cell::outcome(*worst).tone);
    Cell::whole(parts.collect::<Vec<_>>().join(word(", ", "，"))).toned(tone)
}

fn groups(summary: &Summary, width: Option<usize>, is_detailed: bool) -> Section {
    let (title, key) = match summary.by {
        By::Job => word(("Jobs", "job"), ("任务", "任务")),
        By::Batch => word(("Batches", "batch"), ("批次", "批次")),
        By::Model => word(("Models", "model"), ("模型", "模型")),
        By::Agent => word(("Agents", "agent"), ("代理", "代理")),
        By::Source => word(("Sources", "source"), ("来源", "来源")),
        By::Provider => word(("Providers", "provider"), ("提供商", "提供商")),
        By::Host => word(("Hosts", "host"), ("宿主", "宿主")),
        By::Day => word(("Days", "day"), ("每日", "日期")),
        By::Week => word(("Weeks", "week"), ("每周", "周")),
    };
    let latest: BTreeMap<_, _> =
        summary.latest.iter().filter(|_| summary.by == By::Job).rev().map(|run| (&run.job, run)).collect();
    let row = |group: &Group| {
        let (latest, tally) = (latest.get(&group.key), &group.tally);
        let cells = vec![
            details::name(group, width),
            latest.map_or_else(|| outcomes(&tally.outcomes), |run| Cell::outcome(run.outcome)),
            Cell::number(units::count(tally.runs)),
            Cell::number(units::tokens_so_far(tally.usage.total_tokens(), tally.list_cost.has_gap)),
            money::cell(tally.list_cost),
            money::cell(tally.billed),
        ];
        Row {
            cells,
            note: latest
                .filter(|run| {
                    run.needs_look || run.outcome == Outcome::Running || is_detailed && run.outcome == Outcome::Done
                })
                .map(|run| Cell::text(&run.reason)),
        }
    };
    let has_reruns = summary.by == By::Job && summary.groups.iter().any(|group| group.tally.runs > 1);
    let outcome = if has_reruns { word("latest", "最近结果") } else { word("outcome", "结果") };
    let [runs, tokens, cost] = word(["runs", "tokens", "cost"], ["运行", "token", "费用"]);
    let mut section = Section {
        title: title.into(),
        headers: vec![key, outcome, runs, tokens, cost, money::billed()],
        rows: summary.groups.iter().map(row).collect(),
    };
    money::drop_same_bills(
        &mut section,
        summary.groups.iter().map(|group| (group.tally.list_cost, group.tally.billed)),
    );
    if let Some(width) = width {
        let (first, last) = if compares(summary.by) { (outcome, tokens) } else { (tokens, outcome) };
        terminal::make_room(&mut section, width, &[runs, first, money::billed(), last]);
    }
    section
}

fn troubles(summary: &Summary, has_text: bool) -> Section {
    let rows = summary.latest.iter().filter(|run| run.needs_look).map(|run| {
        vec![
            Cell::text(run.job.as_ref().unwrap_or(&run.session_id)),
            Cell::outcome(run.outcome),
            Cell::text(if has_text { &run.reason } else { &run.reason_without_text }),
        ]
    });
    Section::table(
        word("Jobs that need a look", "需要查看的任务"),
        &word(["job", "outcome", "reason"], ["任务", "结果", "原因"]),
        rows,
    )
}

fn findings(summary: &Summary, is_detailed: bool) -> Section {
    let shown = summary.findings.iter().filter(|found| is_detailed || found.is_notable(&summary.total));
    let told: Vec<_> =
        savings::leading(&summary.savings, summary.total.list_cost).iter().map(advice::of_saving).collect();
    let rows = shown.map(|finding| Row {
        cells: vec![
            Cell::text(wording::title(finding.kind, finding.cause)).toned(Tone::Warning),
            Cell::number(units::count(finding.runs)),
            money::cell(finding.list_cost),
            Cell::whole(finding.job.as_ref().unwrap_or(&finding.session_id)).toned(Tone::Muted),
        ],
        note: (finding.has_remedy && !told.iter().any(|told| told == finding.advice))
            .then(|| Cell::text(finding.advice)),
    });
    let headers = word(["finding", "runs", "cost", "cost most in"], ["问题", "运行", "费用", "花费最多的任务"]).into();
    Section {
        title: word("Findings, and what they cost", "发现的问题及其费用").into(), headers, rows: rows.collect()
    }
}

fn build_errors(summary: &Summary) -> Section {
    let rows = summary.build_errors.iter().map(|error| {
        let mut cells = vec![Cell::whole(error.code.as_deref().unwrap_or(UNKNOWN))];
        cells.extend([error.runs, error.jobs, error.count].map(|count| Cell::number(units::count(count))));
        cells.extend([
            money::cell(error.list_cost),
            Cell::excerpt(error.message.as_deref().unwrap_or(word("(no message recorded)", "（未记录信息）"))),
        ]);
        Row { cells, note: fixes::pointer(error) }
    });
    let headers =
        word(["code", "runs", "jobs", "times", "cost", "message"], ["错误码", "运行", "任务", "次数", "费用", "信息"]);
    Section { title: word("Build errors", "构建错误").into(), headers: headers.into(), rows: rows.collect() }
}
