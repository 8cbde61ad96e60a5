//! Builds: which calls are builds, and how each ended.

mod commands;
pub mod hvigor;

pub use commands::{BuildCommand, HVIGOR};
pub(super) use commands::{may_build, recognise};

use super::intent::Intent;
use crate::fact::BuildReport;
use crate::snapshot::{Build, BuildResult, Millis, ToolCall, ToolStatus};

/// The build that a finished call was, if any. `report` is what hvigor said in its output.
pub fn judge(intent: &Intent, call: &ToolCall, finished: Millis, report: Option<BuildReport>) -> Option<Build> {
    let ran_hvigor = intent.build.as_ref().is_some_and(|command| command.tool == HVIGOR);
    let build = Build {
        command: intent.command.clone().unwrap_or_else(|| call.tool.clone()),
        call_id: call.call_id.clone(),
        at: call.start_time,
        ..Build::default()
    };
    let by_exit_code = intent.build.as_ref().zip(call.exit_code).and_then(|(command, code)| command.succeeded(code));
    if let Some(report) = report.filter(|report| ran_hvigor || report.built) {
        // Output that shows no building, such as that of a `clean` before a redirected build, leaves it to the exit code.
        let succeeded = report.succeeded.or(by_exit_code.filter(|_| !report.built));
        return Some(Build {
            tool: HVIGOR.into(),
            result: verdict(succeeded),
            duration_ms: report.duration_ms,
            error_count: Some(report.errors),
            error_codes: report.error_codes,
            warning_count: Some(report.warnings),
            module_ms: report.module_ms,
            ..build
        });
    }
    // A call that was denied or broken off built nothing that can be told.
    let command = intent.build.as_ref().filter(|_| call.status == ToolStatus::Completed)?;
    Some(Build {
        tool: command.tool.clone(),
        result: verdict(by_exit_code),
        duration_ms: (!ran_hvigor).then(|| (finished - call.start_time).max(0)),
        ..build
    })
}

fn verdict(succeeded: Option<bool>) -> BuildResult {
    match succeeded {
        Some(true) => BuildResult::Success,
        Some(false) => BuildResult::Failed,
        None => BuildResult::Unknown,
    }
}
