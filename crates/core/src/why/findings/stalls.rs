//! Fixes that get nowhere: builds that fail the same way, and edits that don't apply.

use std::collections::BTreeMap;

use super::suspect::Suspect;
use crate::command::effect;
use crate::snapshot::{Build, BuildError, BuildResult, ToolCall, ToolStatus};
use crate::why::finding::Subject;
use crate::why::run::{PricedRun, Session};

const LEAST_FAILURES: usize = 3;

/// One build, with the step and the call that ran it.
type Try<'a> = (usize, &'a ToolCall, &'a Build);

pub fn find<'a>(run: &PricedRun) -> Vec<Suspect<'a>> {
    // Some providers use a call's id again, so the time tells which call it was.
    let builds = run.snapshot.builds.iter().map(|build| ((&*build.session_id, &*build.call_id, build.at), build));
    let builds: BTreeMap<_, _> = builds.collect();
    let mut suspects = Vec::new();
    for session in &run.sessions {
        let mut by_tool: BTreeMap<&str, Vec<Try>> = BTreeMap::new();
        for ((step, _), call) in run.calls(session.steps.clone()) {
            let key = |at| (session.id, &*call.call_id, at);
            let during = key(call.start_time)..=key(call.end_time().max(call.start_time));
            let build = builds.range(during).next().map(|(_, &build)| build);
            if let Some(build) = build {
                by_tool.entry(&build.tool).or_default().push((step, call, build));
            }
        }
        let streaks = by_tool.values().flat_map(|tries| tries.chunk_by(fails_alike));
        suspects.extend(streaks.filter(|streak| streak.len() >= LEAST_FAILURES).map(of_builds));
        suspects.extend(of_edits(run, session));
    }
    suspects
}

/// Fewer errors, or another first one, is progress.
fn fails_alike(&(_, first_call, first): &Try, &(_, next_call, next): &Try) -> bool {
    let all_alike = |a: &BuildError, b: &BuildError| (&a.code, &a.message, &a.file) == (&b.code, &b.message, &b.file);
    let is_telling = |error: &&BuildError| error.code.is_some() || !error.message.is_empty();
    let is_alike = if let Some((error, other)) = first.errors.first().filter(is_telling).zip(next.errors.first()) {
        all_alike(error, other) && next.errors.len() >= first.errors.len()
    } else {
        let has_same_output = first_call.result_digest.is_some() && first_call.result_digest == next_call.result_digest;
        let (lines, others) = (error_lines(first_call), error_lines(next_call));
        let is_named = !lines.is_empty() || !first.error_codes.is_empty();
        has_same_output || is_named && lines == others && first.error_codes == next.error_codes
    };
    is_alike && [first.result, next.result] == [BuildResult::Failed; 2] && next.error_count >= first.error_count
}

/// The lines of the preview that speak of an error, less their numbers, which edits and timings move.
fn error_lines(call: &ToolCall) -> Vec<String> {
    let lines = call.error.as_ref().unwrap_or(&call.output_preview).lines().map(str::to_lowercase);
    let telling = lines.filter(|line| line.contains("error") || line.contains("fail"));
    telling.map(|line| line.replace(|character: char| character.is_ascii_digit(), "")).collect()
}

fn of_builds<'a>(streak: &[Try]) -> Suspect<'a> {
    let ((first, ..), (last, _, build)) = (streak[0], streak[streak.len() - 1]);
    let error = build.errors.first();
    let subject = Subject::StalledBuild {
        tool: build.tool.clone(),
        failures: streak.len() as u64,
        code: error.map_or_else(|| build.error_codes.keys().next().cloned(), |error| error.code.clone()),
        message: error.map(|error| error.message.clone()).filter(|message| !message.is_empty()),
    };
    suspect(subject, (first..=last).collect())
}

fn of_edits<'a>(run: &PricedRun, session: &Session) -> Vec<Suspect<'a>> {
    let mut by_file: BTreeMap<&str, Vec<(usize, bool)>> = BTreeMap::new();
    for ((step, _), call) in run.calls(session.steps.clone()) {
        if let Some(files) = effect::edited_files(call)
            && let [file] = files[..]
            && matches!(call.status, ToolStatus::Completed | ToolStatus::Error)
        {
            by_file.entry(file).or_default().push((step, call.status == ToolStatus::Error));
        }
    }
    let mut suspects = Vec::new();
    for (file, edits) in by_file {
        for streak in edits.chunk_by(|a, b| a.1 && b.1) {
            let mut steps: Vec<usize> = streak.iter().map(|&(step, _)| step).collect();
            // Edits that were sent together are one attempt.
            steps.dedup();
            if steps.len() >= LEAST_FAILURES {
                suspects.push(suspect(
                    Subject::StalledEdit { file: Some(file.into()), failures: streak.len() as u64 },
                    steps,
                ));
            }
        }
    }
    suspects
}

fn suspect<'a>(subject: Subject, steps: Vec<usize>) -> Suspect<'a> {
    Suspect { subject, whole_steps: steps.clone(), steps, tokens: None, pieces: Vec::new() }
}
