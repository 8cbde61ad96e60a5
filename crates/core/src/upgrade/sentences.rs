//! The English sentences that formats 1 and 2 stored where the current format has types. They are spelled out here
//! as those releases wrote them, so that today's wording is free to change.

use chrono::DateTime;

use crate::snapshot::{Notice, StopCause};

pub fn notice(sentence: &str) -> Notice {
    let between = |start: &str, end: &str| Some(sentence.strip_prefix(start)?.split_once(end)?.0);
    if let Some(time) = between("The event stream has a gap from ", ": ") {
        Notice::StreamBroke { at: DateTime::parse_from_rfc3339(time).map_or(0, |time| time.timestamp_millis()) }
    } else if let Some(id) = between("The file of subagent ", " was not found") {
        Notice::SubagentMissing { session_id: id.into() }
    } else if sentence.starts_with("Some spend may be missing: a turn breaks off") {
        Notice::TurnBreaksOff
    } else if sentence.starts_with("Some spend may be missing: this version of pi") {
        Notice::UncountedSummaries
    } else if sentence.starts_with("Only the first 48 MiB") {
        Notice::TextLeftOut { kept_mebibytes: 48 }
    } else if sentence.starts_with("The event log has a gap") {
        Notice::LogIncomplete
    } else if let Some((path, problem)) = sentence.strip_suffix("; set aside").and_then(|rest| rest.split_once(": ")) {
        Notice::FileSetAside { path: path.into(), problem: problem.into() }
    } else {
        Notice::Other { text: sentence.into() }
    }
}

pub fn stop_cause(sentence: &str) -> Option<StopCause> {
    Some(match sentence {
        "The process ended before the step did" => StopCause::ProcessEnded,
        "The session went idle before the step ended" => StopCause::WentIdle,
        "A permission was rejected" => StopCause::PermissionRejected,
        "A question was dismissed" => StopCause::QuestionDismissed,
        "Execution interrupted" | "The turn was aborted" => StopCause::Interrupted,
        "The transcript ends before the step does" => StopCause::TranscriptEnds,
        "Claude Code exited before the step ended" => StopCause::AgentExited,
        _ => return None,
    })
}
