//! The sections that answer what a session cost, where its time went and what failed.

use super::{Cell, Row, Section, Tone, doubts, money, names, reason, units};
use crate::clock;
use crate::language::{word, words};
use metrics_core::command::build::HVIGOR;
use metrics_core::price::Cost;
use metrics_core::snapshot::{BuildResult, Counts, MetricsOutput, Millis, WaitKind};
use metrics_core::why::{Explanation, SessionCost, SourceKind};
use metrics_store::runs::{Run, State};

/// What ran, with its outcome.
pub fn overview(run: &Run) -> Section {
    let outcome = run.outcome();
    let verdict = words!("{}: {}", "{}：{}", names::outcome(outcome), reason::of_run(run, clock::now()));
    facts(run, Cell::text(verdict).toned(Cell::outcome(outcome).tone))
}

/// For a page that shows the outcome elsewhere.
pub fn overview_without_outcome(run: &Run) -> Section {
    facts(run, Cell::default())
}

fn facts(Run { snapshot, state }: &Run, outcome: Cell) -> Section {
    let (header, totals, plan) = (&snapshot.header, &snapshot.totals, &snapshot.planning);
    let optional = |value: &Option<String>| Cell::text(value.as_deref().unwrap_or(""));
    let counts = [
        units::counted(totals.rounds, "round", "轮"),
        units::counted(totals.steps, "step", "步"),
        units::counted(totals.tool_calls, "tool call", "次工具调用"),
        units::counted(snapshot.subagents.len() as u64, "subagent", "个子代理"),
    ];
    let harness = snapshot.harness.as_ref().map(|run| {
        let code = run.exit_code.map_or(word("none yet", "暂无").into(), |code| code.to_string());
        words!("exit code {code}, {}", "退出码 {code}，{}", units::counted(run.events.len() as u64, "event", "个事件"))
    });
    let now = clock::now();
    // A green "completed" must not outshine a red outcome.
    let status = Cell::state(*state).toned(Tone::Plain);
    let host = format!("{} {}", header.source, header.host_version.as_deref().unwrap_or(""));
    let to_dos = words!("{} of {} completed", "已完成 {}/{}", plan.completed, plan.total);
    let facts = [
        ("id", Cell::text(&header.session_id)),
        (word("title", "标题"), optional(&header.title)),
        (word("status", "状态"), status),
        (word("outcome", "结果"), outcome),
        (word("job", "任务"), optional(&header.job)),
        (word("batch", "批次"), optional(&header.batch)),
        (word("tags", "标签"), Cell::text(units::tags(&header.tags))),
        (word("directory", "目录"), optional(&header.directory)),
        (word("agent", "代理"), optional(&header.agent)),
        (word("model", "模型"), optional(&header.model)),
        (word("host", "宿主"), Cell::text(host.trim_end())),
        (word("started", "开始"), Cell::text(units::local_time(header.start_time))),
        (word("duration", "耗时"), Cell::text(units::duration(header.duration()))),
        (word("work", "工作量"), Cell::text(harness.unwrap_or_else(|| counts.join(word(", ", "，"))))),
        (word("to-dos", "待办"), optional(&(plan.total > 0).then_some(to_dos))),
    ];
    // The outcome has told of a lone activity.
    let activities = snapshot.activity.iter().filter(|_| snapshot.activity.len() > 1);
    let doings = activities.map(|activity| (word("now", "当前"), Cell::text(reason::doing(activity, now))));
    Section::facts(word("Session", "会话"), facts.into_iter().chain(doings))
}

pub fn cost(snapshot: &MetricsOutput, explanation: &Explanation) -> Section {
    let totals = &snapshot.totals;
    let listed = |sessions: &[SessionCost]| sessions.iter().map(|session| session.list_cost).sum();
    let (root, children) = explanation.sessions.split_at(1);
    let overhead = explanation.sources.iter().filter(|source| source.kind == SourceKind::Overhead);
    let is_split = !totals.subagents.is_nothing() || !totals.overhead.is_nothing();
    let mut parts = vec![
        (word("main session", "主会话"), totals.own, listed(root)),
        (word("subagents", "子代理"), totals.subagents, listed(children)),
        (word("outside steps", "步骤之外"), totals.overhead, overhead.map(|source| source.list_cost).sum()),
    ];
    parts.retain(|(_, usage, _)| is_split && !usage.is_nothing());
    let total = parts.len();
    parts.push((word("total", "合计"), totals.usage, explanation.list_cost));
    // These name no model, so only their own figures price them.
    let beside = |name, usage| (name, usage, Cost::billed(usage));
    parts.extend(
        (!totals.unrecorded.is_nothing()).then(|| beside(word("also unrecorded", "另有未记录"), totals.unrecorded)),
    );
    if !snapshot.external_runs.is_empty() {
        parts.push(beside(
            word("also other agents", "另有其他代理"),
            snapshot.external_runs.iter().map(|run| run.usage).sum(),
        ));
    }
    let bill = |place, usage| if place == total { snapshot.digest.billed.into() } else { Cost::billed(usage) };
    let pairs: Vec<_> = parts.iter().enumerate().map(|(place, &(_, usage, cost))| (cost, bill(place, usage))).collect();
    let rows = parts.into_iter().enumerate().map(|(place, (name, usage, listed))| {
        let tokens = usage.tokens;
        let counts = [
            tokens.map(|tokens| tokens.total),
            tokens.map(|tokens| tokens.input),
            tokens.map(|tokens| tokens.output),
            tokens.and_then(|tokens| tokens.reasoning),
            tokens.and_then(|tokens| tokens.cache_read),
            tokens.and_then(|tokens| tokens.cache_write),
        ];
        let tone = if place == total { Tone::Strong } else { Tone::Plain };
        let mut cells = vec![Cell::whole(name), money::cell(listed), money::cell(bill(place, usage))];
        cells.extend(counts.map(|count| Cell::number(units::count(count))));
        cells.push(Cell::number(units::percent(usage.cache_hit_ratio())));
        cells.into_iter().map(|cell| cell.toned(tone)).collect()
    });
    let headers = word(
        [
            "",
            "cost",
            money::billed(),
            "tokens",
            "input",
            "output",
            "reasoning",
            "cache read",
            "cache write",
            "cache hit",
        ],
        ["", "费用", money::billed(), "token", "输入", "输出", "推理", "缓存读取", "缓存写入", "缓存命中"],
    );
    let mut table = Section::table(word("Cost", "费用"), &headers, rows);
    money::drop_same_bills(&mut table, pairs);
    table
}

pub fn time(snapshot: &MetricsOutput) -> Section {
    let whole = snapshot.header.duration().max(1) as f64;
    let host = word(
        "busy with no request or tool under way: starting up, preparing requests, tracking files, running plugins",
        "会话忙碌但没有请求或工具在进行：启动、准备请求、跟踪文件、运行插件",
    );
    let parts = snapshot.wait_breakdown.iter().flat_map(|breakdown| {
        let part = |kind| (names::wait(kind), breakdown.total.waits.of(kind), (kind == WaitKind::Host).then_some(host));
        WaitKind::ALL.map(part).into_iter().chain([(word("idle", "空闲"), breakdown.total.idle_ms, None)])
    });
    let mut parts: Vec<_> = parts.filter(|(_, time, _)| *time > 0).collect();
    parts.sort_by_key(|(_, time, _)| std::cmp::Reverse(*time));
    parts.extend(
        snapshot
            .hang_ms
            .filter(|hang| *hang > 0)
            .map(|hang| (word("of these, in long silences", "其中长时间无响应"), hang, None)),
    );
    let rows = parts.into_iter().map(|(name, time, meaning)| {
        let share = time as f64 / whole;
        let bar = Cell::text("█".repeat((share.min(1.0) * 24.0).round() as usize)).toned(Tone::Muted);
        let cells =
            vec![Cell::whole(name), Cell::number(units::duration(time)), Cell::number(units::percent(share)), bar];
        Row { cells, note: meaning.map(|meaning| Cell::text(meaning).toned(Tone::Muted)) }
    });
    let headers = word(["spent on", "time", "share", ""], ["用于", "耗时", "占比", ""]).into();
    Section { title: word("Time", "时间").into(), headers, rows: rows.collect() }
}

/// Lines of code, builds and migration results, where there are any.
pub fn code(snapshot: &MetricsOutput) -> Section {
    let (lines, hvigor) = (&snapshot.code_stats.lines, &snapshot.code_stats.hvigor);
    let languages = |counts: &[(&str, u64)]| {
        let parts: Vec<_> = counts
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| format!("{name} {}", units::count(*count)))
            .collect();
        let (total, doubt) = (
            counts.iter().map(|(_, count)| count).sum::<u64>(),
            if lines.complete { "" } else { word("at least ", "至少 ") },
        );
        Cell::text(if total == 0 {
            String::new()
        } else {
            format!("{doubt}{} ({})", units::count(total), parts.join(", "))
        })
    };
    let own = [
        ("ArkTS", lines.ets_lines),
        ("TS", lines.ts_lines),
        ("JS", lines.js_lines),
        ("C", lines.c_lines),
        ("C++", lines.cpp_lines),
    ];
    let android =
        [("Kotlin", lines.android.kotlin_lines), ("Java", lines.android.java_lines), ("XML", lines.android.xml_lines)];
    let is_harmonyos = lines.roots.iter().any(|root| root.kind == metrics_core::snapshot::RootKind::HarmonyOs);
    let last_hvigor = last_hvigor(snapshot).map(|result| {
        let builds = units::counted(hvigor.builds, "build", "次构建");
        let cycles = units::counted(hvigor.fix_cycles, "fix cycle", "个修复周期");
        let (verdict, failed) = (names::build_result(result), hvigor.failed);
        Cell::text(words!(
            "{verdict} ({builds}, {failed} failed, {cycles})",
            "{verdict}（{builds}，{failed} 次失败，{cycles}）"
        ))
        .toned(Cell::verdict(result).tone)
    });
    let last_other = snapshot.builds.last().filter(|build| build.tool != HVIGOR).map(|build| {
        Cell::text(format!("{} ({})", names::build_result(build.result), build.tool))
            .toned(Cell::verdict(build.result).tone)
    });
    let facts = [
        (
            if is_harmonyos { word("HarmonyOS lines", "鸿蒙代码行数") } else { word("lines", "代码行数") },
            languages(&own),
        ),
        (word("Android lines", "Android 代码行数"), languages(&android)),
        (word("last hvigor build", "最后一次 hvigor 构建"), last_hvigor.unwrap_or_default()),
        (word("top error codes", "常见错误码"), Cell::text(units::top(&hvigor.error_codes))),
        (word("last build", "最后一次构建"), last_other.unwrap_or_default()),
        ("droid2hmos", Cell::text(units::top(&droid2hmos_results(snapshot)))),
    ];
    Section::facts(word("Code", "代码"), facts)
}

pub fn last_hvigor(snapshot: &MetricsOutput) -> Option<BuildResult> {
    snapshot.builds.iter().rfind(|build| build.tool == HVIGOR).map(|build| build.result)
}

pub fn droid2hmos_results(snapshot: &MetricsOutput) -> Counts {
    let mut results = Counts::new();
    for call in &snapshot.droid2hmos_calls {
        *results.entry(call.status.clone().unwrap_or_else(|| "unreadable".into())).or_default() += 1;
    }
    results
}

/// The latest `most` of them.
pub fn failures(snapshot: &MetricsOutput, most: usize) -> Section {
    let (all, skipped) = (&snapshot.failures, snapshot.failures.len().saturating_sub(most));
    let title = if skipped > 0 {
        words!("Failures (the last {most} of {})", "失败（共 {} 条，显示最后 {most} 条）", all.len())
    } else {
        word("Failures", "失败").into()
    };
    let rows = all[skipped..].iter().map(|failure| {
        let kind = Cell::whole(names::failure(failure.kind)).toned(Tone::Bad);
        vec![
            offset(snapshot, failure.at),
            kind,
            Cell::maybe(failure.tool.as_ref()),
            Cell::excerpt(doubts::failure_message(failure)),
        ]
    });
    let headers = word(["at", "kind", "tool", "message"], ["时刻", "类别", "工具", "信息"]);
    Section::table(&title, &headers, rows)
}

/// What a reader should know before trusting the figures.
pub fn caveats(Run { snapshot, state }: &Run) -> Section {
    let (totals, diagnostics) = (&snapshot.totals, &snapshot.diagnostics);
    let counted = [
        (totals.unreported_steps, "step", word("ended without reporting usage", "步结束时未报告用量")),
        (
            totals.unpriced_steps,
            "step",
            word("had tokens that the host priced at 0", "步有 token 用量，但宿主计价为 0"),
        ),
        (diagnostics.dropped_events, "event", word("did not fit into the queue", "个事件因队列已满被丢弃")),
        (diagnostics.malformed_events, "event", word("could not be read", "个事件无法读取")),
    ];
    let counted = counted
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, rest)| format!("{} {rest}", word(units::plural(count, noun), units::count(count))));
    let death = word("The recorder's process ended before the session did", "记录进程先于会话结束");
    let dead = (*state == State::Dead).then(|| death.to_owned());
    let notes = dead.into_iter().chain(counted).chain(diagnostics.notices.iter().map(doubts::notice));
    Section::facts(word("Notes", "注意"), notes.map(|note| ("!", Cell::text(note).toned(Tone::Warning))))
}

/// An instant as the time since the session began.
pub fn offset(snapshot: &MetricsOutput, at: Millis) -> Cell {
    Cell::number(format!("+{}", units::duration(at.saturating_sub(snapshot.header.start_time))))
}
