//! Findings in words: what happened, and the one thing to change.

use serde_json::{Value, json};

use crate::language::{word, words};
use crate::view::{text, units};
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

/// A finding of a run of the agent `source`, as `why --json` has it.
pub fn as_json(finding: &Finding, source: &str) -> Value {
    json!({
        "kind": finding.kind(), "cause": finding.cause(), "sessionId": finding.session_id, "steps": finding.steps,
        "tokens": finding.tokens, "listCost": finding.list_cost, "detail": detail(finding),
        "advice": advice(finding, source), "at": finding.at,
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
        Subject::LargeOutput { call: name, requests } => words!(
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
        Filler::Approval => word("waiting for a permission or an answer", "等待授权或回答").into(),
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

/// One thing to change about this finding, in a run of the agent `source`.
pub fn advice(finding: &Finding, source: &str) -> String {
    let is_opencode = source.starts_with("opencode");
    let particular = match &finding.subject {
        Subject::CacheBreak(BreakReason::Idle { filler: Filler::Approval, .. }) if is_opencode => word(
            "Allow it in `permission`, so that an unattended job never waits.",
            "在 `permission` 中预先放行，让无人值守的任务不必等待。",
        ),
        Subject::CacheBreak(BreakReason::Idle { filler: Filler::Approval | Filler::PossibleApproval(_), .. }) => word(
            "If it waited for you, answer sooner or allow such calls in advance.",
            "如果它是在等你，请尽早回答或预先放行此类调用。",
        ),
        Subject::CacheBreak(BreakReason::Idle { filler: Filler::Person, .. }) => word(
            "Compact before a long pause, or start a new session after it.",
            "长时间离开前先压缩上下文，或回来后新开会话。",
        ),
        Subject::CacheBreak(BreakReason::Idle { filler: Filler::Retries, .. }) => word(
            "Run fewer jobs at once on this provider, so that retries end sooner.",
            "减少在该服务商上同时运行的任务，缩短重试时间。",
        ),
        Subject::CacheBreak(BreakReason::Idle { filler: Filler::Tool(_), .. }) if !is_opencode => word(
            "Run long commands in the background, and check on them every few minutes.",
            "把耗时命令放到后台运行，每隔几分钟查看一次。",
        ),
        Subject::CacheBreak(BreakReason::Revert) => word(
            "Revert soon after a wrong turn, while the cache still holds that point.",
            "走错后尽早回退，那时缓存里还有该位置。",
        ),
        Subject::CacheBreak(BreakReason::SystemPrompt { added, .. })
            if added.iter().any(|line| line.contains("Today's date")) =>
        {
            word(
                "opencode 1.x puts the date in the system prompt: start long jobs after midnight, or use 2.x.",
                "opencode 1.x 会把日期写入系统提示词：长任务在零点后启动，或改用 2.x。",
            )
        }
        Subject::LargeOutput { call, .. } if call.tool.to_lowercase().contains("read") => word(
            "Tell the agent to search large files, and read only the lines it needs.",
            "让代理先搜索大文件，只读取需要的行。",
        ),
        Subject::StalledEdit { .. } => word(
            "Tell the agent to read a file again after an edit of it fails.",
            "让代理在编辑失败后先重新读取该文件。",
        ),
        Subject::UnusedTools { server, tools, .. } => {
            let name = server.as_ref().map_or_else(|| tools.concat(), |server| format!("{server}_*"));
            return words!("Deny `{name}` in `permission` for this job.", "为该任务在 `permission` 中禁用 `{name}`。");
        }
        _ => general_advice(finding.kind(), finding.cause(), is_opencode),
    };
    particular.into()
}

/// One thing to change about all findings of a kind and cause. It names opencode's settings only if `is_opencode`.
pub fn general_advice(kind: FindingKind, cause: Option<Cause>, is_opencode: bool) -> &'static str {
    match (kind, cause) {
        (_, Some(Cause::Model)) => word(
            "Keep one model and effort for a session, and give other work to a subagent.",
            "一个会话只用一个模型和推理强度，其他工作交给子代理。",
        ),
        (_, Some(Cause::Tools)) => {
            word("Settle `permission` and `mcp` before the job starts.", "在任务开始前定好 `permission` 和 `mcp`。")
        }
        (_, Some(Cause::SystemPrompt)) => word(
            "Keep AGENTS.md, `instructions` and what plugins add unchanged while a job runs.",
            "任务运行期间不要改动 AGENTS.md、`instructions` 及插件添加的内容。",
        ),
        (_, Some(Cause::Agent)) => word(
            "Switch agents while the context is small, or hand the plan to a new session.",
            "趁上下文还小时切换代理，或把计划交给新会话。",
        ),
        (_, Some(Cause::Compaction)) => word(
            "Split the job, or hand searches to subagents, so that it compacts less often.",
            "拆分任务或把搜索交给子代理，减少压缩次数。",
        ),
        (_, Some(Cause::Pruning)) if is_opencode => word(
            "Set `compaction.prune` to false, unless many steps follow each pruning.",
            "除非每次清理后还有很多步，否则把 `compaction.prune` 设为 false。",
        ),
        (_, Some(Cause::History | Cause::Pruning)) => {
            word("Turn off the plugin or setting that rewrites earlier messages.", "关闭会改写历史消息的插件或设置。")
        }
        (_, Some(Cause::Idle)) if is_opencode => word(
            "Keep the cache alive through long waits: on opencode 2.x, turn `warming` on.",
            "让缓存撑过长时间等待：在 opencode 2.x 中开启 `warming`。",
        ),
        (_, Some(Cause::Idle)) => word(
            "Use the provider's longer cache lifetime for jobs with long waits.",
            "等待较久的任务请使用服务商更长的缓存时限。",
        ),
        (_, Some(Cause::Reasoning)) => word("Nothing to change: the agent works this way.", "无需改动：代理本就如此。"),
        (FindingKind::CacheBreak, _) => word("The record points to nothing to change.", "记录中看不出可改之处。"),
        (FindingKind::NoCache, _) => word(
            "Use a provider or gateway that caches prompts for this model.",
            "为该模型改用支持提示词缓存的服务商或网关。",
        ),
        (FindingKind::Repeat, _) => word(
            "Instruct the agent to reuse results, and to stop when nothing changes.",
            "在指令中要求代理复用已有结果，没有进展就停下。",
        ),
        (FindingKind::LargeOutput, _) if is_opencode => word(
            "Lower `tool_output.max_bytes`, so that long output goes to a file.",
            "调低 `tool_output.max_bytes`，让过长的输出写入文件。",
        ),
        (FindingKind::LargeOutput, _) => {
            word("Send long output to a file, and have the agent search it.", "把过长的输出写入文件，让代理按需搜索。")
        }
        (FindingKind::StalledFix, _) => {
            word("Put the fix for this error into the agent's instructions.", "把该错误的修复方法写进代理的指令。")
        }
        (FindingKind::UnusedTools, _) => {
            word("Turn off the servers in `mcp` that this job doesn't need.", "在 `mcp` 中关闭该任务用不到的服务器。")
        }
    }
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
