//! The words for what went wrong with a run's recording: gaps in its spend, notices, and why its work stopped.

use super::units;
use metrics_core::snapshot::{Failure, Gap, GapKind, Notice, StopCause};
use metrics_core::words::{word, words};

/// As in "2 steps reported no usage, 1 subagent left no record".
pub fn gaps(gaps: &[Gap]) -> Vec<String> {
    gaps.iter().map(|&found| gap(found)).collect()
}

pub fn gap(Gap { kind, count }: Gap) -> String {
    let counted = |noun, english, chinese| {
        word(format!("{} {english}", units::plural(count, noun)), format!("{count} {chinese}"))
    };
    match kind {
        GapKind::UnreportedSteps => counted("step", "reported no usage", "步未报告用量"),
        GapKind::UncountedOutput => counted("step", "counted only the start of the output", "步只统计了输出的开头"),
        GapKind::LostSubagents => counted("subagent", "left no record", "个子代理没有留下记录"),
        GapKind::DroppedEvents => counted("event", "got dropped", "个事件被丢弃"),
        GapKind::UnreadableRecords => counted("record", "could not be read", "条记录无法读取"),
        GapKind::StreamBreaks => counted("break", "interrupted the event stream", "次事件流中断"),
        GapKind::Unrecorded => word("some was billed while nothing recorded", "部分用量产生于未记录期间").into(),
        GapKind::TurnBreaksOff => word(
            "a turn breaks off, so the agent was killed or is still at work",
            "有一轮中途断开：代理被终止或仍在工作",
        )
        .into(),
        GapKind::UncountedSummaries => word(
            "this version of pi doesn't count the requests that write summaries",
            "此版本的 pi 不统计生成摘要的请求",
        )
        .into(),
        GapKind::UncountedRequests => {
            word("keep-alives or other side requests reported no usage", "保活等旁路请求未报告用量").into()
        }
        GapKind::SubagentsInPart => word("some subagents are known only in part", "部分子代理的记录不完整").into(),
        GapKind::Unrecognized => word("a later release found something missing", "更新的版本发现有缺失").into(),
    }
}

pub fn notice(notice: &Notice) -> String {
    let chinese = match notice {
        Notice::StreamBroke { at } => {
            format!("事件流自 {} 起中断：重新连上之前服务器的活动缺失", units::local_time(*at))
        }
        Notice::TurnBreaksOff => "可能缺少部分用量：有一轮中途断开，代理被终止或仍在工作".into(),
        Notice::UncountedSummaries => "可能缺少部分用量：此版本的 pi 不统计生成摘要的请求".into(),
        Notice::SubagentMissing { session_id } => format!("找不到子代理 {session_id} 的文件，合计中不含其用量"),
        Notice::UncountedRequests => "缺少部分用量：opencode 不报告保活等旁路请求的用量".into(),
        Notice::SubagentsInPart => "可能缺少部分用量：没有文件的子代理仅从其父会话的文件中读取".into(),
        Notice::TextLeftOut { kept_mebibytes } => format!("此记录的文本只保留了前 {kept_mebibytes} MiB；数字是完整的"),
        Notice::Inherited { origin, steps, tokens } => {
            format!("它的 {steps} 步（{tokens} token）全部复制自会话 {origin}，应计入该会话")
        }
        Notice::CopiedTranscript => "从其他代理的会话复制来的内容不计入此处：请导入该代理自己的文件".into(),
        Notice::LogIncomplete => "事件日志不完整：它曾长时间无法写入".into(),
        Notice::FileSetAside { path, problem } => format!("无法读取的文件已改名为 {path}（{problem}）"),
        Notice::ReadFromLog { problem } => format!("快照已损坏（{problem}）。这些数字仅来自事件日志"),
        Notice::Configuration { text } => format!("配置有误：{text}"),
        Notice::Other { text } => text.clone(),
        Notice::Unrecognized => "更新的版本记下了本版本不认识的内容".into(),
    };
    words!("{notice}", "{chinese}")
}

pub fn stop_cause(cause: StopCause) -> &'static str {
    let chinese = match cause {
        StopCause::ProcessEnded => "进程在该步完成前结束",
        StopCause::WentIdle => "该步尚未完成，会话就已空闲",
        StopCause::PermissionRejected => "授权请求被拒绝",
        StopCause::QuestionDismissed => "提问被忽略",
        StopCause::Interrupted => "工作被中断",
        StopCause::Unanswered => "请求未得到回答就结束了",
        StopCause::TranscriptEnds => "记录在该步完成前结束",
        StopCause::RetryPending => "记录在该步等待重试时结束",
        StopCause::AgentExited => "代理在该步完成前退出",
        StopCause::Unrecognized => "工作被中止",
    };
    word(cause.sentence(), chinese)
}

/// What the host or the tool said, or this plugin's own conclusion in the reader's language.
pub fn failure_message(failure: &Failure) -> &str {
    failure.cause.map_or(&failure.message, |cause| stop_cause(cause))
}
