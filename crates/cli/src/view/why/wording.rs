//! Findings in words: what happened.

use serde_json::{Value, json};

use super::advice;
use crate::language::{word, words};
use crate::view::{text, units};
use metrics_core::why::savings::Host;
use metrics_core::why::{BreakReason, CallName, Cause, Filler, Finding, FindingKind, Subject};

/// How much of a command, a line or a list a sentence quotes.
const QUOTED_COLUMNS: usize = 60;
const LISTED: usize = 3;

/// A few words for a heading, as in "Lost cache: tools changed".
pub fn title(kind: FindingKind, cause: Option<Cause>) -> String {
    let name = match kind {
        FindingKind::CacheBreak => word("Lost cache", "缓存失效"),
        FindingKind::NoCache => word("No cache", "未用缓存"),
        FindingKind::Repeat => word("Repeated calls", "重复调用"),
        FindingKind::LargeOutput => word("Large output", "输出过大"),
        FindingKind::StalledFix => word("Stalled fix", "修复停滞"),
        FindingKind::UnusedTools => word("Unused tools", "闲置工具"),
    };
    cause.map_or_else(|| name.into(), |cause| words!("{name}: {}", "{name}：{}", cause_name(cause)))
}

pub fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::Model => word("model changed", "切换了模型"),
        Cause::Tools => word("tools changed", "工具有变"),
        Cause::SystemPrompt => word("system prompt changed", "系统提示词有变"),
        Cause::Agent => word("agent changed", "切换了代理"),
        Cause::Compaction => word("compaction", "上下文压缩"),
        Cause::Pruning => word("pruning", "旧结果被清理"),
        Cause::History => word("history changed", "历史消息有变"),
        Cause::Reasoning => word("reasoning dropped", "推理内容被丢弃"),
        Cause::Idle => word("expired", "闲置过期"),
        Cause::Unknown => word("cause unknown", "原因不明"),
    }
}

/// A finding of a run on `host`, as `why --json` has it.
pub fn as_json(finding: &Finding, host: Host) -> Value {
    json!({
        "kind": finding.kind(), "cause": finding.cause(), "sessionId": finding.session_id, "steps": finding.steps,
        "tokens": finding.tokens, "listCost": finding.list_cost, "detail": detail(finding),
        "advice": advice::of_finding(finding, host), "at": finding.at,
    })
}

/// What happened, in a sentence.
pub fn detail(finding: &Finding) -> String {
    let tokens = units::brief_count(finding.tokens);
    let weight = if finding.tokens == 0 {
        String::new()
    } else {
        words!(", adding {tokens} tokens", "，多出 {tokens} token")
    };
    match &finding.subject {
        Subject::CacheBreak(change) => {
            words!("{tokens} tokens were paid for again{}", "{tokens} token 被重新计费{}", explained(change))
        }
        Subject::NoCache { model, .. } => words!(
            "{model} read nothing from a cache in {} steps, which sent {tokens} tokens again",
            "{model} 在 {} 步中从未读取缓存，重发了 {tokens} token",
            units::count(finding.steps.len() as u64)
        ),
        Subject::Repeat { calls, repeats } => match &calls[..] {
            [only] => words!(
                "{} gave the same result {} times{weight}",
                "{} 共 {} 次返回相同结果{weight}",
                call(only),
                repeats + 1
            ),
            _ => words!(
                "{} were repeated with the same results, {repeats} calls in all{weight}",
                "{} 被反复调用且结果不变，共 {repeats} 次{weight}",
                list(calls.iter().map(call))
            ),
        },
        Subject::LargeOutput { call: name, requests, .. } => words!(
            "{} returned {tokens} tokens, which were sent {}",
            "{} 返回了 {tokens} token，随请求发送了 {}",
            call(name),
            times(*requests)
        ),
        Subject::StalledBuild { tool, failures, code, message } => {
            let error = code.iter().cloned().chain(message.as_deref().map(quoted)).collect::<Vec<_>>().join(" ");
            let error = if error.is_empty() { error } else { words!(": {error}", "：{error}") };
            words!(
                "{failures} {tool} builds in a row failed with the same error{error}",
                "{tool} 连续 {failures} 次构建因同一错误失败{error}"
            )
        }
        Subject::StalledEdit { file, failures } => words!(
            "{failures} edits in a row of {} failed",
            "对 {} 的编辑连续失败 {failures} 次",
            file.as_deref().map_or_else(|| word("one file", "同一文件").into(), path)
        ),
        Subject::UnusedTools { server, tools, requests } => {
            let subject = match server {
                Some(server) => words!("The {} tools of {server} were", "{server} 的 {} 个工具", tools.len()),
                None => words!("The tool {} was", "工具 {} ", tools.concat()),
            };
            words!(
                "{subject} never called, yet {tokens} tokens of definitions were sent {}",
                "{subject}从未被调用，其定义（{tokens} token）却发送了 {}",
                times(*requests)
            )
        }
    }
}

/// The end of a sentence about a lost cache.
fn explained(change: &BreakReason) -> String {
    let because = match change {
        BreakReason::Model { from, to } => words!("the model changed from {from} to {to}", "模型由 {from} 换成了 {to}"),
        BreakReason::Agent { from, to } => words!("the agent changed from {from} to {to}", "代理由 {from} 换成了 {to}"),
        BreakReason::Tools { added, removed, changed } => {
            let kinds = [
                (word("added", "新增"), added),
                (word("removed", "移除"), removed),
                (word("altered", "修改"), changed),
            ];
            let told = kinds.into_iter().filter(|(_, names)| !names.is_empty());
            let told: Vec<_> = told.map(|(verb, names)| format!("{verb} {}", list(names.iter().cloned()))).collect();
            let told = if told.is_empty() { word("another order", "顺序不同").into() } else { told.join("; ") };
            words!("the tools changed ({told})", "工具有变（{told}）")
        }
        BreakReason::SystemPrompt { added, removed } => {
            let signed = |sign, lines: &[String]| -> Vec<_> {
                lines.iter().map(|line| format!(" {sign} {}", quoted(line))).collect()
            };
            let lines = [signed('-', removed), signed('+', added)].concat().concat();
            words!(
                "the system prompt changed{}{lines}",
                "系统提示词有变{}{lines}",
                if lines.is_empty() { "" } else { ":" }
            )
        }
        BreakReason::Compaction => word("a compaction replaced the history", "压缩替换了历史消息").into(),
        BreakReason::Pruning => word("old tool results were pruned", "旧的工具结果被清理").into(),
        BreakReason::Revert => word("a revert cut the history", "回退截断了历史消息").into(),
        BreakReason::Edit { kept_messages } => {
            words!("message {} was rewritten", "第 {} 条消息被改写", kept_messages + 1)
        }
        BreakReason::Shrunk { tokens } => words!(
            "{} tokens of earlier messages were taken out",
            "历史消息被移除了 {} token",
            units::brief_count(*tokens)
        ),
        BreakReason::DroppedReasoning => word(
            "a new prompt took the last turn's reasoning out of the history",
            "新提示使上一轮的推理内容从历史消息中移除",
        )
        .into(),
        BreakReason::Reported(cause) => {
            return words!("; the provider's reason: {}", "，服务商给出的原因：{}", cause_name(*cause));
        }
        BreakReason::Idle { gap, lifetime, filler } => words!(
            "{} passed between requests{}, and the cache is taken to last {}",
            "两次请求相隔 {}{}，而缓存按 {} 过期计",
            units::duration(*gap),
            filled_by(filler),
            units::duration(*lifetime)
        ),
        BreakReason::Unknown { is_recorded: true } => {
            return word(", though the recorded request shows no change", "，但记录的请求没有变化").into();
        }
        BreakReason::Unknown { is_recorded: false } => {
            return word("; nothing recorded tells why", "，记录中看不出原因").into();
        }
    };
    words!(" because {because}", "，因为{because}")
}

fn filled_by(filler: &Filler) -> String {
    let activity = match filler {
        Filler::Tool(name) => words!("running {}", "运行 {}", call(name)),
        Filler::Subagent => word("waiting for a subagent", "等待子代理").into(),
        Filler::Approval => word("waiting for a permission", "等待授权").into(),
        Filler::Answer => word("waiting for an answer", "等待回答").into(),
        Filler::PossibleApproval(name) => {
            words!("in {}, which may have been waiting for approval", "{} 可能在等待授权", call(name))
        }
        Filler::Person => word("waiting for the next prompt", "等待下一条提示").into(),
        Filler::Retries => word("retrying", "重试").into(),
        Filler::Generation => word("waiting for the model", "等待模型").into(),
        Filler::Unknown => return String::new(),
    };
    words!(", {activity}", "（{activity}）")
}

/// As in "read src/pages/Index.ets".
pub fn call(CallName { tool, target }: &CallName) -> String {
    match target.as_deref() {
        Some(target) if target.contains(' ') => format!("{tool} {}", quoted(target)),
        Some(target) => format!("{tool} {}", path(target)),
        None => tool.clone(),
    }
}

/// A long path keeps its end, which tells it from its neighbours.
fn path(path: &str) -> String {
    let path = text::one_line(path);
    let fits = |end: &&str| text::start_within(end, QUOTED_COLUMNS - 12).len() == end.len();
    let ends = path.match_indices(['/', '\\']).map(|(at, _)| &path[at..]);
    match std::iter::once(path.as_str()).chain(ends).find(fits) {
        Some(end) if end.len() < path.len() => format!("…{end}"),
        _ => text::shorten(&path, QUOTED_COLUMNS).into(),
    }
}

fn quoted(content: &str) -> String {
    format!("`{}`", text::shorten(&text::one_line(content), QUOTED_COLUMNS))
}

fn times(count: u64) -> String {
    if count == 1 { word("once", "1 次").into() } else { words!("{} times", "{} 次", units::count(count)) }
}

pub fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(LISTED);
    let listed = items.take(LISTED).collect::<Vec<_>>().join(word(", ", "、"));
    if more == 0 { listed } else { words!("{listed} and {more} more", "{listed} 及另外 {more} 个") }
}
