//! The parts of a summary that its default screen leaves out.

use crate::language::{word, words};
use crate::night::summary::{BuildError, By, Group, JobFix, Summary};
use crate::view::{Cell, Row, Section, UNKNOWN, money, names, terminal, text, units};
use metrics_core::snapshot::WaitKind;

pub fn merits(summary: &Summary, width: Option<usize>) -> Section {
    let rows = summary.groups.iter().map(|group| {
        let (merit, wait) = (&group.merit, group.merit.first_token_ms.as_ref());
        let figures = [
            units::percent(merit.green_rate),
            merit.list_cost_per_green.map_or_else(|| UNKNOWN.into(), money::text),
            units::duration(wait.map(|wait| wait.median)),
            units::duration(wait.map(|wait| wait.p95)),
            merit.output_per_second.map_or_else(|| UNKNOWN.into(), |rate| format!("{rate:.0}")),
        ];
        [name(group, width)].into_iter().chain(figures.map(Cell::number)).collect()
    });
    let headers = word(
        ["", "green", "cost per green", "first token", "when slow", "tokens/s"],
        ["", "通过率", "每次通过费用", "首 token", "较慢时", "token/秒"],
    );
    let title = word("How the runs that built did, and the model's speed", "有构建的运行的表现，以及模型速度");
    let mut table = Section::table(title, &headers, rows);
    if let Some(width) = width {
        terminal::make_room(&mut table, width, &[headers[4], headers[5], headers[3]]);
    }
    table
}

/// A row without its name says nothing, so a name has up to half of the screen, before any other column.
pub fn name(group: &Group, width: Option<usize>) -> Cell {
    let key = group.key.as_deref().unwrap_or(word("(none)", "（无）"));
    Cell::whole(text::shorten(key, width.map_or(usize::MAX, |width| width / 2)))
}

pub fn weekly_changes(summary: &Summary) -> Section {
    let rows = summary.groups.windows(2).filter(|_| summary.by == By::Week).filter_map(|weeks| {
        let (group, costs) = (&weeks[1], [0, 1].map(|week| weeks[week].tally.list_cost));
        let change = group.change.as_ref().filter(|change| change.list_cost.or(change.green_rate).is_some())?;
        let cost = change.list_cost.map(|usd| money::change_between(usd, costs));
        let points =
            change.green_rate.map(|rate| rate * 100.0).map(|by| words!("{by:+.0} points", "{by:+.0} 个百分点"));
        Some(vec![Cell::maybe(group.key.as_ref()), Cell::maybe(cost), Cell::maybe(points)])
    });
    let headers = word(["week", "cost", "share of green runs"], ["周", "费用", "构建通过率"]);
    Section::table(word("Change from the week before", "与上一周相比"), &headers, rows)
}

pub fn time(summary: &Summary) -> Vec<Section> {
    let Some(time) = &summary.time else { return Vec::new() };
    let kinds = WaitKind::ALL.map(|kind| (names::wait(kind), time.waits.of(kind)));
    let parts = kinds.into_iter().chain([(word("idle", "空闲"), time.idle_ms)]).filter(|(_, millis)| *millis > 0);
    let mut facts: Vec<_> = parts.map(|(name, millis)| (name, Cell::text(units::duration(millis)))).collect();
    if time.untimed_runs > 0 {
        facts.push((
            word("not recorded", "未记录"),
            Cell::text(units::counted(time.untimed_runs as u64, "run", "次运行")),
        ));
    }
    let commands = time.slowest_commands.iter().map(|slow| {
        vec![Cell::maybe(slow.job.as_ref()), Cell::number(units::duration(slow.duration_ms)), Cell::text(&slow.command)]
    });
    let headers = word(["job", "time", "command"], ["任务", "耗时", "命令"]);
    vec![
        Section::facts(word("Where the time went, over all runs", "所有运行的时间去向"), facts),
        Section::table(word("Slowest commands", "最慢的命令"), &headers, commands),
    ]
}

pub fn providers(summary: &Summary) -> Vec<Section> {
    let used = summary.providers.iter().map(|provider| {
        let window = provider.busiest_window.as_ref();
        vec![
            Cell::maybe(provider.name.as_ref()),
            Cell::number(units::count(provider.requests as u64)),
            Cell::number(units::brief_count(provider.tokens)),
            Cell::maybe(window.map(|window| units::time(window.start))),
            Cell::number(units::brief_count(window.map(|window| window.tokens))),
        ]
    });
    let hit = summary.providers.iter().flat_map(|provider| {
        provider.limits.iter().map(move |limit| {
            vec![
                Cell::maybe(provider.name.as_ref()),
                Cell::whole(units::time(limit.at)),
                Cell::maybe(limit.resets_at.map(units::time)),
                Cell::text(listed(limit.jobs.iter())),
            ]
        })
    });
    let of_use = word(
        ["provider", "requests", "tokens", "busiest 5h from", "tokens in those 5h"],
        ["提供商", "请求", "token", "最忙 5 小时始于", "其间 token"],
    );
    let of_limits = word(["provider", "hit", "resets", "jobs stopped"], ["提供商", "触发", "重置", "受阻任务"]);
    vec![
        Section::table(word("Use of each provider", "各提供商的用量"), &of_use, used),
        Section::table(word("Providers' limits that were hit", "触发的提供商限额"), &of_limits, hit),
    ]
}

pub fn fixes(summary: &Summary) -> Section {
    let rows = summary.build_errors.iter().flat_map(|error| {
        error.fixes.iter().map(move |fix| Row {
            cells: vec![
                Cell::maybe(error.code.as_ref().or(error.message.as_ref())),
                Cell::text(fixer(fix)),
                Cell::number(units::count(fix.edits.call_ids.len() as u64)),
            ],
            note: (!fix.edits.files.is_empty()).then(|| Cell::excerpt(&listed(fix.edits.files.iter()))),
        })
    });
    Section {
        title: word("What was edited before each error went", "各错误消失前的修改").into(),
        headers: word(["error", "job", "edits"], ["错误", "任务", "修改次数"]).into(),
        rows: rows.collect(),
    }
}

/// Leads from the jobs that still have an error to the one that got rid of it with the fewest edits.
pub fn pointer(error: &BuildError) -> Option<Cell> {
    let fix = error.fixes.first().filter(|_| !error.stalled_jobs.is_empty())?;
    let (stalled, job) = (text::shorten(&listed(error.stalled_jobs.iter()), 40).into_owned(), fixer(fix));
    let edits = units::counted(fix.edits.call_ids.len() as u64, "edit", "次修改");
    Some(Cell::text(words!(
        "still in {stalled}; {job} fixed it with {edits}",
        "{stalled} 仍有此错误；{job} 用 {edits}解决了它"
    )))
}

/// Lines to paste into a shell, which a table would wrap or cut.
pub fn restarts(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    for run in &summary.latest {
        let Some(command) = &run.resume else { continue };
        let (job, outcome) = (run.job.as_ref().unwrap_or(&run.session_id), names::outcome(run.outcome));
        lines.extend([String::new(), words!("To go on with {job} ({outcome}):", "继续 {job}（{outcome}）：")]);
        if run.outcome == metrics_store::runs::Outcome::Stuck {
            lines.push(word("# End its process first.", "# 请先结束它的进程。").into());
        }
        if run.would_loop {
            lines.push(
                word("# It would only loop again: change the prompt.", "# 它只会再次循环：请修改提示词。").into(),
            );
        }
        let is_printable = text::one_line(command) == *command;
        lines.push(if is_printable { command.clone() } else { word("# See --json.", "# 见 --json。").into() });
    }
    lines
}

fn fixer(fix: &JobFix) -> &str {
    fix.job.as_ref().unwrap_or(&fix.session_id)
}

fn listed<'a>(items: impl Iterator<Item = &'a String>) -> String {
    items.map(String::as_str).collect::<Vec<_>>().join(", ")
}
