//! Works out what format 1 didn't store from the text that it kept.

use std::collections::HashMap;

use super::steps_mut;
use crate::command::build;
use crate::hash;
use crate::snapshot::{
    Activity, BuildError, BuildResult, Decision, Failure, MetricsOutput, Status, Step, StopCause, ToolCall, ToolStatus,
    WaitKind,
};

/// What stands where a long text was cut, behind the number of bytes.
const CUT: &str = " cut …]";

pub fn complete(snapshot: &mut MetricsOutput) {
    for step in steps_mut(snapshot) {
        step.tools.iter_mut().for_each(measure_call);
        step.retry_reasons = vec![String::new(); step.retries.unwrap_or(0).min(10) as usize];
    }
    for round in snapshot.rounds.iter_mut().filter(|round| !round.user_message.is_empty()) {
        round.prompt_bytes = Some(round.user_message.len() as u64);
    }
    read_build_errors(snapshot);
    if snapshot.status == Status::Aborted {
        let since = snapshot.rounds.last().map_or(0, |round| round.start_time);
        let is_death = |failure: &&Failure| failure.cause == Some(StopCause::ProcessEnded) && failure.at >= since;
        let deaths = snapshot.failures.iter().filter(is_death);
        snapshot.digest.died_doing = deaths.filter_map(|death| interrupted_work(snapshot, death)).collect();
    }
}

/// A digest is of the whole text, so one that was cut or not kept gets none.
fn measure_call(call: &mut ToolCall) {
    if !call.input.is_null() {
        let (digest, bytes) = hash::of_json(&call.input);
        call.input_bytes = Some(bytes);
        call.input_digest = (!call.input.to_string().contains(CUT)).then_some(digest);
    }
    if matches!(call.status, ToolStatus::Completed | ToolStatus::Error) {
        let result = call.error.as_ref().unwrap_or(&call.output_preview);
        let bytes = call.error.as_ref().map_or(call.output_bytes, |error| error.len() as u64);
        call.result_bytes = Some(bytes);
        call.result_digest = (result.len() as u64 == bytes && !result.contains(CUT)).then(|| hash::of_text(result));
    }
}

fn read_build_errors(snapshot: &mut MetricsOutput) {
    let mut builds = std::mem::take(&mut snapshot.builds);
    let calls = snapshot.all_calls();
    let calls: HashMap<_, _> = calls.map(|(session, call)| ((session, call.call_id.as_str()), call)).collect();
    for build in builds.iter_mut().filter(|build| build.result == BuildResult::Failed) {
        if let Some(call) = calls.get(&(build.session_id.as_str(), build.call_id.as_str())).copied() {
            build.errors = errors_in(call.error.as_ref().unwrap_or(&call.output_preview));
        }
    }
    snapshot.builds = builds;
}

/// The lines on both sides of a cut are torn, and would pass for other errors than they are.
fn errors_in(preview: &str) -> Vec<BuildError> {
    let mut lines: Vec<&str> = preview.lines().collect();
    if let Some(cut) = lines.iter().position(|line| line.starts_with("[… ") && line.ends_with(CUT)) {
        lines.drain(cut.saturating_sub(1)..lines.len().min(cut + 2));
    }
    build::read(&lines.join("\n")).first_errors
}

/// The step that a process's death cut short shows what its session was doing.
fn interrupted_work(snapshot: &MetricsOutput, death: &Failure) -> Option<Activity> {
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
    let asked = snapshot.permissions().iter().find(|asked| {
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
        _ if step.retries > Some(0) => doing(WaitKind::Retry, None, step.start_time),
        _ => doing(WaitKind::ModelWait, step.model.clone(), step.start_time),
    })
}
