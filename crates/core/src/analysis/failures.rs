//! What failed, one entry per cause.

use crate::ledger::{Ledger, StepRecord};
use crate::snapshot::{Failure, FailureKind, Status, ToolStatus};

pub fn failures(ledger: &Ledger) -> Vec<Failure> {
    let mut failures = Vec::new();
    for (id, session) in &ledger.sessions {
        for record in session.steps.values() {
            add_step_failures(id, record, &mut failures);
        }
        failures.extend(session.errors.iter().map(|(at, message)| Failure {
            kind: FailureKind::StepError,
            session_id: id.clone(),
            at: *at,
            message: message.clone(),
            ..Failure::default()
        }));
    }
    failures.sort_by_key(|failure| failure.at);
    failures
}

fn add_step_failures(session: &str, record: &StepRecord, failures: &mut Vec<Failure>) {
    let step = &record.step;
    let mut add = |kind, tool, at, message| {
        let (session_id, step_id) = (session.into(), Some(step.id.clone()));
        let cause = record.trace.cause.filter(|_| kind == FailureKind::StepAborted);
        failures.push(Failure { kind, session_id, step_id, tool, at, message, cause });
    };
    for (call, trace) in step.tools.iter().zip(&record.trace.calls) {
        let kind = match call.status {
            ToolStatus::Completed | ToolStatus::Error if trace.droid2hmos_failed => FailureKind::Droid2HmosFailed,
            ToolStatus::Error => FailureKind::ToolError,
            _ => continue,
        };
        let summary = trace.droid2hmos.as_ref().and_then(|result| result.summary.clone());
        let message = summary.or_else(|| call.error.clone()).unwrap_or_else(|| call.output_preview.clone());
        add(kind, Some(call.tool.clone()), call.end_time(), message);
    }
    match step.status {
        Status::Aborted => add(FailureKind::StepAborted, None, step.end_time(), record.trace.error.clone()),
        Status::Failed => add(FailureKind::StepError, None, step.end_time(), record.trace.error.clone()),
        _ => {}
    }
}
