//! The sections that list a session's records.

use std::collections::HashMap;

use super::summary::offset;
use super::{Cell, Section, Tone, costs, money, names, units};
use crate::language::word;
use metrics_core::price::Cost;
use metrics_core::snapshot::{Decision, MetricsOutput, Millis, QuestionOutcome, Subagent, Usage};
use metrics_core::why::Explanation;
use metrics_store::runs::State;

/// Deeper subagents are indented no further.
const MAX_INDENT: usize = 8;

pub fn all(snapshot: &MetricsOutput, explanation: &Explanation) -> Vec<Section> {
    vec![
        rounds(snapshot, explanation),
        tools(snapshot),
        subagents(snapshot, explanation),
        permissions(snapshot),
        questions(snapshot),
        builds(snapshot),
        fix_cycles(snapshot, explanation),
        droid2hmos(snapshot),
        external_runs(snapshot),
        harness_events(snapshot),
    ]
}

/// Subagents with their depth, each after its parent.
pub fn subagent_tree(snapshot: &MetricsOutput) -> Vec<(usize, &Subagent)> {
    let mut children: HashMap<&str, Vec<&Subagent>> = HashMap::new();
    for subagent in &snapshot.subagents {
        children.entry(&subagent.parent_id).or_default().push(subagent);
    }
    let mut tree = Vec::new();
    // Those whose parent was never seen follow at the top level.
    for top in
        std::iter::once(&snapshot.header.session_id).chain(snapshot.subagents.iter().map(|child| &child.parent_id))
    {
        let mut take = |parent: &str, depth: usize| {
            children.remove(parent).into_iter().flatten().rev().map(move |child| (depth, child))
        };
        let mut stack: Vec<_> = take(top, 0).collect();
        while let Some((depth, subagent)) = stack.pop() {
            tree.push((depth, subagent));
            stack.extend(take(&subagent.session_id, (depth + 1).min(MAX_INDENT)));
        }
    }
    tree
}

fn time(millis: impl Into<Option<Millis>>) -> Cell {
    Cell::number(units::duration(millis))
}

/// A process that died while it waited left no sign of how long that was.
fn wait(millis: Millis, is_unanswered: bool) -> Cell {
    time(Some(millis).filter(|millis| *millis > 0 || !is_unanswered))
}

fn count(value: impl Into<Option<u64>>) -> Cell {
    Cell::number(units::count(value))
}

fn tokens(usage: Usage) -> Cell {
    count(usage.total_tokens())
}

pub fn rounds(snapshot: &MetricsOutput, explanation: &Explanation) -> Section {
    let rows = snapshot.rounds.iter().zip(costs::of_rounds(snapshot, explanation)).map(|(round, cost)| {
        let marks =
            [(round.resumed, word("(resumed) ", "（已恢复）")), (round.reverted, word("(reverted) ", "（已撤销）"))]
                .map(|(is_set, mark)| if is_set { mark } else { "" });
        vec![
            count(round.index),
            Cell::state(State::at_rest(round.status)),
            time(round.duration),
            count(round.steps),
            tokens(round.usage),
            money::cell(cost),
            Cell::number(units::percent(round.cache_hit_ratio)),
            Cell::excerpt(&(marks.concat() + &round.user_message)),
        ]
    });
    let headers = word(
        ["#", "status", "time", "steps", "tokens", "cost", "cache hit", "prompt"],
        ["#", "状态", "耗时", "步数", "token", "费用", "缓存命中", "提示词"],
    );
    Section::table(word("Rounds", "轮次"), &headers, rows)
}

pub fn tools(snapshot: &MetricsOutput) -> Section {
    let mut tools: Vec<_> = snapshot.totals.tools.iter().collect();
    tools.sort_by_key(|(_, stats)| std::cmp::Reverse(stats.calls));
    let rows = tools.into_iter().map(|(name, stats)| {
        vec![Cell::text(name), count(stats.calls), Cell::faults(stats.errors), time(stats.duration_ms)]
    });
    let headers = word(["tool", "calls", "errors", "time"], ["工具", "调用", "错误", "耗时"]);
    Section::table(word("Tools", "工具"), &headers, rows)
}

pub fn subagents(snapshot: &MetricsOutput, explanation: &Explanation) -> Section {
    let tree = subagent_tree(snapshot);
    let rows =
        tree.iter().zip(costs::of_subagents(snapshot, explanation, &tree)).map(|(&(depth, subagent), [own, whole])| {
            let name = format!("{}{}", "· ".repeat(depth), subagent.agent.as_ref().unwrap_or(&subagent.session_id));
            vec![
                Cell::text(name),
                Cell::state(State::at_rest(subagent.status)),
                time(subagent.duration),
                count(subagent.steps.len() as u64),
                tokens(subagent.usage),
                money::cell(own),
                money::cell(whole),
                Cell::maybe(subagent.title.as_ref()),
            ]
        });
    let headers = word(
        ["agent", "status", "time", "steps", "tokens", "cost", "with its subagents", "title"],
        ["代理", "状态", "耗时", "步数", "token", "费用", "含下级费用", "标题"],
    );
    Section::table(word("Subagents", "子代理"), &headers, rows)
}

pub fn permissions(snapshot: &MetricsOutput) -> Section {
    let rows = snapshot.permissions().iter().map(|asked| {
        vec![
            offset(snapshot, asked.asked_at),
            Cell::text(&asked.r#type),
            Cell::whole(names::decision(asked.decision)),
            wait(asked.wait_ms, asked.decision == Decision::Unanswered),
            Cell::excerpt(&asked.targets.join(", ")),
        ]
    });
    let headers = word(["at", "type", "decision", "wait", "targets"], ["时刻", "类型", "决定", "等待", "对象"]);
    Section::table(word("Permissions", "授权请求"), &headers, rows)
}

pub fn questions(snapshot: &MetricsOutput) -> Section {
    let rows = snapshot.questions().iter().map(|asked| {
        vec![
            offset(snapshot, asked.asked_at),
            Cell::whole(names::answer(asked.outcome)),
            wait(asked.wait_ms, asked.outcome == QuestionOutcome::Unanswered),
            Cell::excerpt(&asked.questions.join(" ")),
        ]
    });
    let headers = word(["at", "outcome", "wait", "question"], ["时刻", "结果", "等待", "问题"]);
    Section::table(word("Questions", "提问"), &headers, rows)
}

pub fn builds(snapshot: &MetricsOutput) -> Section {
    let rows = snapshot.builds.iter().map(|build| {
        vec![
            offset(snapshot, build.at),
            Cell::text(&build.tool),
            Cell::verdict(build.result),
            time(build.duration_ms),
            count(build.error_count),
            Cell::text(units::top(&build.error_codes)),
            Cell::excerpt(&build.command),
        ]
    });
    let headers = word(
        ["at", "tool", "result", "time", "errors", "codes", "command"],
        ["时刻", "工具", "结果", "耗时", "错误", "错误码", "命令"],
    );
    Section::table(word("Builds", "构建"), &headers, rows)
}

pub fn fix_cycles(snapshot: &MetricsOutput, explanation: &Explanation) -> Section {
    let rows = snapshot.fix_cycles.iter().zip(costs::of_fix_cycles(snapshot, explanation)).map(|(cycle, cost)| {
        vec![
            offset(snapshot, cycle.start_time),
            Cell::text(&cycle.tool),
            if cycle.resolved {
                Cell::whole(word("resolved", "已解决")).toned(Tone::Good)
            } else {
                Cell::whole(word("open", "未解决")).toned(Tone::Bad)
            },
            count(cycle.failed_builds),
            time(cycle.duration),
            tokens(cycle.usage),
            money::cell(cost),
            Cell::text(units::top(&cycle.error_codes)),
        ]
    });
    let headers = word(
        ["at", "tool", "outcome", "failed", "time", "tokens", "cost", "codes"],
        ["时刻", "工具", "结果", "失败", "耗时", "token", "费用", "错误码"],
    );
    Section::table(word("Fix cycles", "修复周期"), &headers, rows)
}

pub fn droid2hmos(snapshot: &MetricsOutput) -> Section {
    let rows = snapshot.droid2hmos_calls.iter().map(|call| {
        let retry = call.retry.as_ref().and_then(|retry| retry.kind.as_ref());
        vec![
            offset(snapshot, call.at),
            Cell::maybe(call.status.as_ref()),
            Cell::maybe(retry),
            time(call.duration),
            Cell::excerpt(call.summary.as_deref().unwrap_or("")),
        ]
    });
    let headers = word(["at", "status", "retry", "time", "summary"], ["时刻", "状态", "重试", "耗时", "摘要"]);
    Section::table(word("droid2hmos calls", "droid2hmos 调用"), &headers, rows)
}

pub fn external_runs(snapshot: &MetricsOutput) -> Section {
    let rows = snapshot.external_runs.iter().map(|run| {
        vec![
            Cell::text(&run.provider),
            tokens(run.usage),
            money::cell(Cost::billed(run.usage)),
            Cell::text(run.session_status.as_str()),
            Cell::maybe(run.session_ref.as_ref()),
        ]
    });
    let headers = word(
        ["agent", "tokens", "cost", "attribution", "session file"],
        ["代理", "token", "费用", "归属方式", "会话文件"],
    );
    Section::table(word("Other agents", "其他代理"), &headers, rows)
}

pub fn harness_events(snapshot: &MetricsOutput) -> Section {
    let rows = snapshot.harness.iter().flat_map(|run| &run.events).map(|event| {
        let [actor, stage, status] = [&event.actor, &event.stage, &event.status].map(|text| Cell::maybe(text.as_ref()));
        vec![offset(snapshot, event.at), actor, stage, status, Cell::excerpt(&event.message)]
    });
    let headers = word(["at", "actor", "stage", "status", "message"], ["时刻", "执行者", "阶段", "状态", "信息"]);
    Section::table(word("Harness events", "外层框架事件"), &headers, rows)
}
