//! The parts of a summary that its default screen leaves out. The page shows some of them too.

use crate::language::{word, words};
use crate::night::summary::{By, Group, Summary};
use crate::view::{Cell, Row, Section, UNKNOWN, money, names, terminal, text, units};
use metrics_core::snapshot::WaitKind;

pub fn merits(groups: &[Group], width: Option<usize>) -> Section {
    let rows = groups.iter().map(|group| {
        let (merit, wait) = (&group.merit, group.merit.first_token_ms.as_ref());
        let figures = [
            match (merit.green_runs, merit.built_runs) {
                (_, 0) => UNKNOWN.into(),
                (green, built) => words!("{green} of {built}", "{green}/{built}"),
            },
            merit.list_cost_per_green.map_or_else(|| UNKNOWN.into(), money::text),
            units::duration(wait.map(|wait| wait.median)),
            units::duration(wait.map(|wait| wait.p95)),
            merit.output_per_second.map_or_else(|| UNKNOWN.into(), |rate| format!("{rate:.0}")),
        ];
        [name(group, width)].into_iter().chain(figures.map(Cell::number)).collect()
    });
    let headers = word(
        ["", "green", "cost per green", "first token", "when slow", "tokens/s"],
        ["", "通过", "每次通过费用", "首 token", "较慢时", "token/秒"],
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
    let caveats = [
        time.slowest_commands
            .iter()
            .any(|slow| slow.is_of_subagent)
            .then(|| word("A subagent's commands count as waiting for a subagent.", "子代理的命令计入“等待子代理”。")),
        time.slowest_commands.iter().any(|slow| slow.is_imported).then(|| {
            word(
                "In an import, a command's time includes any wait for its approval.",
                "在导入的运行中，命令的耗时包含等待批准的时间。",
            )
        }),
    ];
    vec![
        Section::facts(word("Where the time went, over all runs", "所有运行的时间去向"), facts),
        Section::table(word("Slowest commands", "最慢的命令"), &headers, commands),
        Section::remark(caveats.into_iter().flatten().collect::<Vec<_>>().join(word(" ", ""))),
    ]
}

pub fn providers(summary: &Summary) -> Vec<Section> {
    let used = summary.providers.iter().map(|provider| {
        let busiest = provider.busiest_window.as_ref().map(|window| {
            let (start, tokens) = (units::time(window.start), units::brief_count(window.tokens));
            let requests = units::counted(window.requests as u64, "request", "次请求");
            let jobs = units::counted(window.jobs as u64, "job", "个任务");
            words!(
                "busiest 5h from {start}: {requests}, {tokens} tokens, {jobs}",
                "最忙的 5 小时始于 {start}：{requests}，{tokens} token，{jobs}"
            )
        });
        let cells = vec![
            Cell::maybe(provider.name.as_ref()),
            Cell::number(units::count(provider.requests as u64)),
            Cell::number(units::brief_count(provider.tokens)),
        ];
        Row { cells, note: busiest.map(Cell::text) }
    });
    let hit = summary.providers.iter().flat_map(|provider| {
        provider.limits.iter().map(move |limit| Row {
            cells: vec![
                Cell::maybe(provider.name.as_ref()),
                Cell::whole(units::time(limit.at)),
                Cell::whole(limit.resets_at.map_or_else(|| UNKNOWN.into(), units::time)),
                Cell::number(units::count(limit.jobs.len() as u64)),
            ],
            note: Some(Cell::text(limit.jobs.iter().map(String::as_str).collect::<Vec<_>>().join(", "))),
        })
    });
    vec![
        Section {
            title: word("Use of each provider", "各提供商的用量").into(),
            headers: word(["provider", "requests", "tokens"], ["提供商", "请求", "token"]).into(),
            rows: used.collect(),
        },
        Section {
            title: word("Providers' limits that were hit", "触发的提供商限额").into(),
            headers: word(["provider", "hit", "resets", "jobs stopped"], ["提供商", "触发", "重置", "受阻任务"]).into(),
            rows: hit.collect(),
        },
    ]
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
