//! The words for values that JSON spells as keys.

use std::collections::BTreeSet;

use metrics_core::snapshot::{BuildResult, Decision, FailureKind, QuestionOutcome, WaitKind};
use metrics_core::words::word;
use metrics_store::runs::{Outcome, State};

pub fn state(state: State) -> &'static str {
    let chinese = match state {
        State::Running => "运行中",
        State::Stuck => "卡住",
        State::Dead => "进程丢失",
        State::Stopped => "限额停止",
        State::Completed => "已完成",
        State::Failed => "失败",
        State::Aborted => "已中止",
    };
    word(state.into_str(), chinese)
}

pub fn outcome(outcome: Outcome) -> &'static str {
    let chinese = match outcome {
        Outcome::Green => "构建通过",
        Outcome::Red => "构建失败",
        Outcome::Done => "已完成",
        Outcome::Failed => "失败",
        Outcome::Aborted => "已中止",
        Outcome::Dead => "进程丢失",
        Outcome::Stopped => "限额停止",
        Outcome::Stuck => "卡住",
        Outcome::Running => "运行中",
    };
    word(outcome.into_str(), chinese)
}

/// What those of `outcomes` mean whose names don't say it.
pub fn meanings(outcomes: impl IntoIterator<Item = Outcome>) -> String {
    let meaning = |outcome| match outcome {
        Outcome::Green => word("Green: the last build passed.", ""),
        Outcome::Red => word("Red: a build still fails.", ""),
        Outcome::Done => {
            word("Done: finished, but no build proves the final code.", "“已完成”指没有构建能证明最终的代码可用。")
        }
        Outcome::Aborted => word("Aborted: interrupted.", ""),
        Outcome::Dead | Outcome::Stuck | Outcome::Stopped | Outcome::Failed | Outcome::Running => "",
    };
    let occurring: BTreeSet<Outcome> = outcomes.into_iter().collect();
    occurring.into_iter().rev().map(meaning).filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn build_result(result: BuildResult) -> &'static str {
    match result {
        BuildResult::Success => word("success", "成功"),
        BuildResult::Failed => word("failed", "失败"),
        BuildResult::Unknown | BuildResult::Unrecognized => word("unknown", "未知"),
    }
}

pub fn wait(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::Permission => word("waiting for a permission", "等待授权"),
        WaitKind::Question => word("waiting for an answer", "等待回答"),
        WaitKind::Retry => word("waiting to retry", "等待重试"),
        WaitKind::Subagent => word("waiting for a subagent", "等待子代理"),
        WaitKind::Tool => word("running a tool", "运行工具"),
        WaitKind::Generation => word("model writing", "模型生成"),
        WaitKind::ModelWait => word("waiting for the model", "等待模型响应"),
        WaitKind::Host | WaitKind::Unrecognized => word("host's own work", "宿主自身处理"),
    }
}

pub fn decision(decision: Decision) -> &'static str {
    let chinese = match decision {
        Decision::Once => "允许一次",
        Decision::Always => "始终允许",
        Decision::Reject => "拒绝",
        Decision::Pending => "等待中",
        Decision::Unanswered => "未答复",
        Decision::Unrecognized => "未知",
    };
    word(decision.as_str(), chinese)
}

pub fn answer(outcome: QuestionOutcome) -> &'static str {
    let chinese = match outcome {
        QuestionOutcome::Replied => "已答复",
        QuestionOutcome::Rejected => "已拒绝",
        QuestionOutcome::Pending => "等待中",
        QuestionOutcome::Unanswered => "未答复",
        QuestionOutcome::Unrecognized => "未知",
    };
    word(outcome.as_str(), chinese)
}

pub fn failure(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::ToolError => word("tool error", "工具出错"),
        FailureKind::Droid2HmosFailed => word("droid2hmos failed", "droid2hmos 失败"),
        FailureKind::StepAborted => word("step aborted", "步骤中止"),
        FailureKind::StepError => word("step error", "步骤出错"),
        FailureKind::Unrecognized => word("unknown", "未知"),
    }
}
