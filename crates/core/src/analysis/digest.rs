//! Draws the digest from a snapshot's public members.

use std::panic::{self, AssertUnwindSafe};

use super::build_errors::Previews;
use super::{loops, spend};
use crate::command::build::HVIGOR;
use crate::ledger::ABANDONED;
use crate::snapshot::{
    Activity, Build, BuildResult, ContextUse, DecidingBuild, Decision, Digest, Failure, FailureKind, LastBuild,
    MetricsOutput, Status, Step, StepKind, ToolStatus, WaitKind,
};
use crate::why;

/// What the public members don't decide stays as it is in `snapshot`.
pub fn digest(snapshot: &MetricsOutput) -> Digest {
    let last = snapshot.builds.last();
    let running = snapshot.all_steps().filter(|(_, step)| step.status == Status::Running);
    let last_error = last_error(snapshot);
    let mut died_doing = snapshot.digest.died_doing.clone();
    if died_doing.is_empty() && last_error.is_some_and(|failure| failure.message == ABANDONED) {
        died_doing = interrupted_work(snapshot);
    }
    Digest {
        failures: snapshot.failures.len() as u64,
        last_build: last.map(|build| LastBuild { tool: build.tool.clone(), result: build.result }),
        failed_builds_in_a_row: last.map_or(0, |last| failed_in_a_row(&snapshot.builds, &last.tool)),
        retries_in_a_row: running.map(|(_, step)| step.retries).max().unwrap_or(0),
        config_warnings: snapshot.digest.config_warnings,
        died_doing,
        deciding_build: deciding_build(&snapshot.builds).map(|build| DecidingBuild {
            tool: build.tool.clone(),
            result: build.result,
            failed_in_a_row: failed_in_a_row(&snapshot.builds, &build.tool),
            first_error: Previews::of(snapshot, std::slice::from_ref(build)).errors(build).into_iter().next(),
        }),
        last_error: last_error.map(|failure| failure.message.clone()).filter(|message| !message.is_empty()),
        r#loop: loops::current(snapshot),
        spend: Some(spend::groups(snapshot)),
        context: context(snapshot),
        // A fault in an opinion must not cost the facts their snapshot.
        latest_finding: panic::catch_unwind(AssertUnwindSafe(|| why::latest_finding(snapshot))).unwrap_or(None),
    }
}

fn context(snapshot: &MetricsOutput) -> Option<ContextUse> {
    let step = snapshot.steps.iter().rfind(|step| !step.reverted && step.usage.total_tokens() > Some(0))?;
    let tokens = step.usage.total_tokens().filter(|_| step.kind != StepKind::Compaction)?;
    let setup = step.request.as_ref().and_then(|request| snapshot.requests.setup(request));
    Some(ContextUse { tokens, limit: setup.and_then(|setup| setup.context_limit).filter(|limit| *limit > 0) })
}

/// A green run needs both its last build and its last hvigor build to have succeeded, so the worse one decides.
pub fn deciding_build(builds: &[Build]) -> Option<&Build> {
    let candidates = builds.iter().rfind(|build| build.tool == HVIGOR).into_iter().chain(builds.last());
    candidates.min_by_key(|build| match build.result {
        BuildResult::Failed => 0,
        BuildResult::Unknown | BuildResult::Unrecognized => 1,
        BuildResult::Success => 2,
    })
}

fn failed_in_a_row(builds: &[Build], tool: &str) -> u64 {
    let same_tool = builds.iter().rev().filter(|build| build.tool == tool);
    let since_success = same_tool.take_while(|build| build.result != BuildResult::Success);
    since_success.filter(|build| build.result == BuildResult::Failed).count() as u64
}

/// The root's own error in the last round, else a subagent's.
fn last_error(snapshot: &MetricsOutput) -> Option<&Failure> {
    if !matches!(snapshot.status, Status::Failed | Status::Aborted) {
        return None;
    }
    let since = snapshot.rounds.last().map_or(0, |round| round.start_time);
    (snapshot.failures.iter())
        .filter(|failure| matches!(failure.kind, FailureKind::StepError | FailureKind::StepAborted))
        .filter(|failure| failure.at >= since)
        .max_by_key(|failure| failure.session_id == snapshot.header.session_id)
}

/// Format 1 kept no activity of a dead session, but the steps that its death cut short still show it.
fn interrupted_work(snapshot: &MetricsOutput) -> Vec<Activity> {
    let since = snapshot.rounds.last().map_or(0, |round| round.start_time);
    let deaths = snapshot.failures.iter().filter(|failure| failure.message == ABANDONED && failure.at >= since);
    let activity = |death: &Failure| {
        let is_cut =
            |(session, step): &(&str, &Step)| *session == death.session_id && Some(&step.id) == death.step_id.as_ref();
        let (session, step) = snapshot.all_steps().find(is_cut)?;
        let doing = |state, detail, since| Activity {
            session_id: session.into(),
            agent: step.agent.clone(),
            state,
            detail,
            since,
            ..Activity::default()
        };
        let asked = snapshot.permissions.iter().find(|asked| {
            asked.session_id == session && asked.decision == Decision::Unanswered && asked.asked_at >= step.start_time
        });
        let call = step.tools.iter().find(|call| call.status == ToolStatus::Aborted);
        Some(match (asked, call) {
            (Some(asked), _) => {
                let detail = format!("{}: {}", asked.r#type, asked.targets.join(", "));
                doing(WaitKind::Permission, Some(detail), asked.asked_at)
            }
            (_, Some(call)) if call.subagent_id.is_some() => {
                doing(WaitKind::Subagent, call.subagent_id.clone(), call.start_time)
            }
            (_, Some(call)) => {
                Activity { target: call.target(), ..doing(WaitKind::Tool, Some(call.tool.clone()), call.start_time) }
            }
            _ if step.first_token_latency.is_some() => doing(WaitKind::Generation, step.model.clone(), step.start_time),
            _ if step.retries > 0 => doing(WaitKind::Retry, None, step.start_time),
            _ => doing(WaitKind::ModelWait, step.model.clone(), step.start_time),
        })
    };
    deaths.filter_map(activity).collect()
}
