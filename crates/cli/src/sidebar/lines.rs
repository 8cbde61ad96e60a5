//! A run's head as a few short lines. What is not known has no line.

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::language::{word, words};
use crate::view::why::wording;
use crate::view::{money, reason, text, units};
use metrics_core::hosts::App;
use metrics_core::limits::Limits;
use metrics_core::price::Cost;
use metrics_core::snapshot::{Activity, BuildResult, ContextUse, Digest, LimitName, Millis, WaitKind};
use metrics_core::words::limits;
use metrics_store::head::Head;
use metrics_store::runs::State;

/// In columns. Both hosts' sidebars have room for these two side by side.
const LABEL_WIDTH: usize = 11;
const TEXT_WIDTH: usize = 25;
/// The share of the context from which a compaction is near, and of a limit from which a stop is.
const NEARLY_FULL: f64 = 0.8;

#[derive(Serialize)]
pub struct Line {
    /// Padded, or empty where the text has the whole width.
    label: String,
    text: String,
    tone: Tone,
}

/// The host's theme gives each its colour.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Tone {
    Title,
    Plain,
    Muted,
    Good,
    Warning,
    Bad,
}

/// `batch_cost` is the USD of the run's batch, where a limit makes it matter.
pub fn all(head: &Head, state: State, limits: &Limits, batch_cost: Option<f64>, now: Millis) -> Vec<Line> {
    let title = Line::wide(word("Metrics", "指标").into(), Tone::Title);
    let hits = head.totals.cache_hit_ratio;
    let mut lines = vec![title];
    lines.extend(cost(head));
    lines.extend(bill(head));
    lines.extend(allowances(head, limits, batch_cost));
    lines.extend(head.digest.context.as_ref().map(context));
    lines.extend(hits.map(|ratio| Line::new(word("Cache hit", "缓存命中"), &units::percent(ratio), Tone::Plain)));
    lines.extend(work(head, state, now));
    lines.extend(build(&head.digest));
    lines.extend(finding(&head.digest));
    lines
}

impl Line {
    fn new(label: &str, content: &str, tone: Tone) -> Self {
        let label = format!("{label}{}", " ".repeat(LABEL_WIDTH.saturating_sub(label.width())));
        Self { label, text: text::shorten(&text::one_line(content), TEXT_WIDTH).into(), tone }
    }

    fn wide(text: String, tone: Tone) -> Self {
        Self { label: String::new(), text, tone }
    }
}

fn cost(head: &Head) -> Option<Line> {
    let cost = Cost::from(head.digest.list_cost);
    Some(match cost.usd() {
        Some(_) => {
            let amount = money::text(cost);
            let noted = words!("{amount} (estimate)", "{amount}（估算）");
            let content = if cost.is_estimate && noted.width() <= TEXT_WIDTH { noted } else { amount };
            Line::new(word("Cost", "费用"), &content, Tone::Plain)
        }
        None => Line::new(
            word("Tokens", "Token"),
            &units::tokens_so_far(Some(head.totals.usage.total_tokens()?), cost.has_gap),
            Tone::Plain,
        ),
    })
}

fn bill(Head { digest, .. }: &Head) -> Option<Line> {
    let billed = digest.billed.into();
    money::bill_differs(digest.list_cost.into(), billed)
        .then(|| Line::new(word("Billed", "实际计费"), &money::text(billed), Tone::Plain))
}

/// What the run has spent, against each limit on that.
fn allowances(head: &Head, limits: &Limits, batch_cost: Option<f64>) -> impl Iterator<Item = Line> {
    let tokens = head.totals.usage.total_tokens().map(|count| count as f64);
    let spent = [
        (LimitName::ListCost, head.digest.list_cost.usd),
        (LimitName::Tokens, tokens),
        (LimitName::BatchListCost, batch_cost),
    ];
    spent.into_iter().filter_map(|(limit, used)| {
        let (used, max) = used.zip(limits.get(limit))?;
        let (share, max) = (used / max, limits::amount(limit, max));
        let unit = if limit == LimitName::Tokens { word(" tokens", " token") } else { "" };
        let content = words!("{:.0}% of {max}{unit}", "{max}{unit} 的 {:.0}%", (share * 100.0).floor());
        Some(Line::new(
            if limit == LimitName::BatchListCost { word("Batch", "批次限额") } else { word("Limit", "限额") },
            &content,
            if share >= NEARLY_FULL { Tone::Warning } else { Tone::Plain },
        ))
    })
}

fn context(&ContextUse { tokens, limit }: &ContextUse) -> Line {
    let (label, used) = (word("Context", "上下文"), units::brief_count(tokens));
    let Some(limit) = limit else { return Line::new(label, &used, Tone::Plain) };
    let (share, limit) = (tokens as f64 / limit as f64, units::brief_count(limit).replace(".0", ""));
    let content = words!("{used} of {limit} ({:.0}%)", "{used} / {limit}（{:.0}%）", share * 100.0);
    Line::new(label, &content, if share >= NEARLY_FULL { Tone::Warning } else { Tone::Plain })
}

/// What the tree waits on: a person first, since only they can end that wait.
fn work(head: &Head, state: State, now: Millis) -> Vec<Line> {
    if let Some(stop) = head.digest.stopped.as_ref().filter(|_| state == State::Stopped) {
        let title = Line::new(word("Stopped", "已停止"), word("by a limit", "因限额"), Tone::Bad);
        return vec![title, Line::wide(limits::reason(stop), Tone::Muted)];
    }
    if state == State::Dead {
        return vec![Line::new(word("Stopped", "已停止"), word("its process died", "进程意外结束"), Tone::Bad)];
    }
    let needs_person = |activity: &&Activity| matches!(activity.state, WaitKind::Permission | WaitKind::Question);
    let foremost = head.activity.iter().find(needs_person).or_else(|| State::bottleneck(&head.activity));
    let circle = head
        .digest
        .r#loop
        .as_ref()
        .filter(|_| state == State::Stuck)
        .map(|found| Line::new("", &words!("in a loop, {} times", "已循环 {} 次", found.times), Tone::Warning));
    let Some(activity) = foremost.filter(|_| state.is_live()) else {
        let stuck = (state == State::Stuck)
            .then(|| Line::new(word("Stuck", "卡住"), word("no progress", "没有进展"), Tone::Warning));
        return stuck.into_iter().chain(circle).collect();
    };
    let (label, tone) = match (state, activity.state) {
        (State::Stuck, _) => (word("Stuck", "卡住"), Tone::Warning),
        (_, WaitKind::Permission | WaitKind::Question | WaitKind::Retry) => (word("Waiting", "等待"), Tone::Warning),
        _ => (word("Waiting", "等待"), Tone::Plain),
    };
    let detail = activity.detail.as_deref();
    let (name, subject) = match activity.state {
        WaitKind::Permission => (word("permission", "授权"), detail),
        WaitKind::Question => (word("your answer", "你的回答"), detail),
        WaitKind::Retry if activity.awaits_quota => (word("quota", "额度"), None),
        WaitKind::Retry => (word("retry", "重试"), detail),
        WaitKind::Tool => (detail.unwrap_or(word("tool", "工具")), activity.target.as_deref()),
        WaitKind::Subagent => (word("subagent", "子代理"), None),
        WaitKind::Generation => (word("model writing", "模型生成"), None),
        WaitKind::ModelWait => (word("model", "模型响应"), None),
        WaitKind::Host | WaitKind::Unrecognized => (App::named(&head.header.source).unwrap_or_default().title, None),
    };
    let time = whole_seconds(now.saturating_sub(activity.since));
    let name = text::one_line(name);
    let name = text::shorten(&name, TEXT_WIDTH.saturating_sub(time.width() + 2));
    let reset =
        head.digest.quota.as_ref().and_then(|hit| hit.resets_at).filter(|at| activity.awaits_quota && *at > now);
    let content =
        match (reset.map(|at| whole_seconds(at - now)), reason::time_to_retry(activity, now).map(whole_seconds)) {
            (Some(left), _) => words!("quota resets in {left}", "额度 {left} 后重置"),
            (_, Some(left)) => words!("next try in {left}", "{left} 后重试"),
            // A bare time after "retry" would be read as the time until the next try.
            _ if activity.state == WaitKind::Retry => words!("{name}, failed {time} ago", "{name}，{time} 前失败"),
            _ => words!("{name}, {time}", "{name}，{time}"),
        };
    let subagent = activity.agent.as_deref().filter(|_| activity.session_id != head.header.session_id);
    let about = subagent.into_iter().chain(subject).collect::<Vec<_>>().join(": ");
    let mut lines = vec![Line::new(label, &content, tone)];
    lines.extend((!about.is_empty()).then(|| Line::new("", &about, Tone::Muted)));
    lines.extend(circle);
    lines
}

/// Tenths of a second would only flicker.
fn whole_seconds(time: Millis) -> String {
    if time < 60_000 { format!("{}s", time.max(0) / 1000) } else { units::duration(time) }
}

fn build(digest: &Digest) -> Vec<Line> {
    let Some(last) = &digest.last_build else { return Vec::new() };
    let (result, tone) = match last.result {
        BuildResult::Success => (word("succeeded", "成功"), Tone::Good),
        BuildResult::Failed => (word("failed", "失败"), Tone::Bad),
        BuildResult::Unknown | BuildResult::Unrecognized => (word("has no verdict", "结果不明"), Tone::Plain),
    };
    let mut lines = vec![Line::new(word("Build", "构建"), &format!("{} {result}", last.tool), tone)];
    let failures = digest.failed_builds_in_a_row;
    if failures > 1 {
        lines.push(Line::new("", &words!("{failures} failures in a row", "连续失败 {failures} 次"), Tone::Bad));
    }
    lines
}

/// As in "Lost cache: system prompt changed, $0.42". A kind from a later release has no words here, and no line.
fn finding(digest: &Digest) -> Option<Line> {
    let found = digest.latest_finding.as_ref()?;
    let title = wording::title(found.kind.parse().ok()?, found.cause.as_ref().and_then(|cause| cause.parse().ok()));
    let amount = match found.list_cost {
        Some(usd) => {
            money::text(Cost { is_estimate: found.is_estimate, is_partial: found.is_partial, ..Cost::exact(usd) })
        }
        None if found.tokens == 0 => return Some(Line::wide(title, Tone::Warning)),
        None => words!("{} tokens", "{} token", units::brief_count(found.tokens)),
    };
    Some(Line::wide(words!("{title}, {amount}", "{title}，{amount}"), Tone::Warning))
}
