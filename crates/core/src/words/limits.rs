//! What a limit is called, and why it stopped a run.

use super::{money, units, word, words};
use crate::hosts::App;
use crate::price::Cost;
use crate::snapshot::{LimitName, LimitStop, Millis, StopReason};

/// An amount in the limit's own unit.
pub fn amount(limit: LimitName, amount: f64) -> String {
    match limit {
        LimitName::ListCost | LimitName::BatchListCost => money::limit(amount),
        LimitName::Tokens => units::brief_count(amount as u64),
        LimitName::Duration | LimitName::Wait => units::duration(amount as Millis),
        LimitName::FailedBuilds | LimitName::Repeats | LimitName::Unrecognized => units::count(amount as u64),
    }
}

/// As in "it has cost $5.12 at list prices".
pub fn usage(limit: LimitName, used: f64) -> String {
    let used = match limit {
        LimitName::ListCost | LimitName::BatchListCost => money::text(Cost::exact(used)),
        _ => amount(limit, used),
    };
    match limit {
        LimitName::ListCost => words!("it has cost {used} at list prices", "按标价已花费 {used}"),
        LimitName::BatchListCost => words!("its batch has cost {used} at list prices", "所在批次按标价已花费 {used}"),
        LimitName::Tokens => words!("it has used {used} tokens", "已使用 {used} token"),
        LimitName::Duration => words!("it has worked for {used}", "已工作 {used}"),
        LimitName::FailedBuilds => words!("its builds have failed {used} times in a row", "构建已连续失败 {used} 次"),
        LimitName::Repeats => words!("it has gone round a loop {used} times", "已循环 {used} 次且结果相同"),
        LimitName::Wait => words!("one wait has lasted {used}", "单次等待已达 {used}"),
        LimitName::Unrecognized => used,
    }
}

/// As in "it has cost $5.12 at list prices, and its limit is $5.00 (maxListCost)".
pub fn reason(stop: &LimitStop) -> String {
    let (name, model) = (stop.name(), stop.model.as_deref().unwrap_or(units::UNKNOWN));
    match (stop.reason, stop.limit, stop.max.zip(stop.used)) {
        (StopReason::Reached, Some(limit), Some((max, used))) => {
            let (max, usage) = (amount(limit, max), usage(limit, used));
            words!("{usage}, and its limit is {max} ({name})", "{usage}，限额为 {max}（{name}）")
        }
        (StopReason::NoPrice, ..) => {
            words!("{name} can't be judged, because {model} has no price", "{model} 没有价格，无法判断 {name}")
        }
        (StopReason::UnreadablePrices, ..) => words!(
            "{name} can't be judged, because the option prices has a mistake",
            "选项 prices 有误，无法判断 {name}"
        ),
        (StopReason::Mistyped, ..) => word("the option limits has a mistake", "选项 limits 有误").into(),
        _ => words!("{name} was reached", "已达到 {name}"),
    }
}

/// What the host shows in place of an answer. `place` says where the limit is set, or what the mistake is.
pub fn refusal(stop: &LimitStop, app: App, session: &str, place: &str) -> String {
    let (host, resume) = (app.title, app.resume_command());
    let (reason, name, model) = (reason(stop), stop.name(), stop.model.as_deref().unwrap_or(units::UNKNOWN));
    let remedy = match (stop.reason, stop.limit) {
        (StopReason::NoPrice, _) => {
            let entry = format!(r#""prices": {{ "{model}": {{ "input": 1, "output": 4 }} }}"#);
            words!(
                "Set its rates in USD per million tokens, as in {entry}, or use maxTokens instead ({place})",
                "请按每百万 token 的美元价格设置，例如 {entry}，或改用 maxTokens（{place}）"
            )
        }
        (StopReason::Mistyped | StopReason::UnreadablePrices, _) => words!("Correct it ({place})", "请改正（{place}）"),
        (_, Some(LimitName::FailedBuilds | LimitName::Repeats | LimitName::Wait)) => {
            return words!(
                "Stopped by opencode-metrics: {reason}. To go on, send a new prompt: {resume} {session} \"Go on\"",
                "opencode-metrics 已停止任务：{reason}。发送新的提示词即可继续：{resume} {session} \"继续\""
            );
        }
        _ => words!("Raise limits.{name} ({place})", "请调高 limits.{name}（{place}）"),
    };
    words!(
        "Stopped by opencode-metrics: {reason}. {remedy}, restart {host}, and go on with: {resume} {session} \"Go on\"",
        "opencode-metrics 已停止任务：{reason}。{remedy}，重启 {host} 后继续：{resume} {session} \"继续\""
    )
}
