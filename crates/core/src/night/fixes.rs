//! What was edited between the last build that had an error and the next that did not.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::errors::key;
use crate::analysis::{Project, code_written_by_shell, leaves_out_tests};
use crate::command::build::MAX_ERRORS;
use crate::command::effect;
use crate::snapshot::{Build, BuildError, BuildResult, MetricsOutput, ToolCall, ToolStatus};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fix {
    /// The ids of the steps that edited, in order.
    pub steps: Vec<String>,
    /// Empty where no text is kept.
    pub files: BTreeSet<String>,
    pub call_ids: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Fate {
    /// No later build showed that it had gone.
    Stands,
    /// It went with no edit seen in between.
    Vanished,
    Fixed(Fix),
}

/// What became of each error after it last occurred, by the key of [`super::errors::RunError`].
pub fn of_run(snapshot: &MetricsOutput) -> BTreeMap<String, Fate> {
    let mut fates = BTreeMap::new();
    if snapshot.builds.iter().all(|build| build.result != BuildResult::Failed) {
        return fates;
    }
    // Imported calls may share an instant, and then their order tells.
    let (mut places, mut edits) = (HashMap::new(), Vec::new());
    let project = Project::of(snapshot, snapshot.builds.last().into_iter());
    let calls =
        snapshot.all_steps().flat_map(|(session, step)| step.tools.iter().map(move |call| (session, step, call)));
    for (place, (session, step, call)) in calls.enumerate() {
        places.insert((session, call.call_id.as_str()), place);
        let Some(mut files) = edited_files(call) else { continue };
        let is_unnamed = files.is_empty();
        files.retain(|file| !project.is_note(file));
        if is_unnamed || !files.is_empty() {
            edits.push(((call.start_time, place), &step.id, &call.call_id, files));
        }
    }
    edits.sort_by_key(|(moment, ..)| *moment);
    let edits_before = |build: &Build| {
        let place = places.get(&(build.session_id.as_str(), build.call_id.as_str())).copied();
        // A command line that edits and builds does the editing first.
        edits.partition_point(|(moment, ..)| *moment <= (build.at, place.unwrap_or(usize::MAX)))
    };
    // For each tool and error, the edits before it last occurred, and for a test's error the build that had it.
    let mut open: HashMap<&str, BTreeMap<String, (usize, Option<&Build>)>> = HashMap::new();
    for build in &snapshot.builds {
        let (errors, end) = (build.all_errors(), edits_before(build));
        let has_failed = build.result == BuildResult::Failed;
        let keys: BTreeSet<String> = errors.iter().filter_map(key).collect();
        // A failure speaks for an error's absence only if it names all of its own.
        let is_whole = !keys.is_empty()
            && build.error_count.map_or_else(|| names_its_errors(build), |count| count <= errors.len() as u64);
        let standing = open.entry(build.tool.as_str()).or_default();
        if build.result == BuildResult::Success || is_whole {
            let mut earlier = std::mem::take(standing);
            earlier.retain(|known, _| !keys.contains(known));
            for (gone, (start, tests)) in earlier {
                if tests.is_some_and(|failure| leaves_out_tests(build, failure) || has_failed && !build.tests_failed) {
                    standing.insert(gone, (start, tests));
                    continue;
                }
                let between = &edits[start.min(end)..end];
                let mut steps: Vec<String> = between.iter().map(|edit| edit.1.clone()).collect();
                steps.dedup();
                let files = between.iter().flat_map(|edit| &edit.3).cloned().collect();
                let call_ids = between.iter().map(|edit| edit.2.clone()).collect();
                let fate = if steps.is_empty() { Fate::Vanished } else { Fate::Fixed(Fix { steps, files, call_ids }) };
                fates.insert(gone, fate);
            }
        }
        for (found, error) in errors.iter().filter_map(|error| Some((key(error)?, error))) {
            fates.insert(found.clone(), Fate::Stands);
            standing.insert(found, (end, (build.tests_failed && !error.is_of_compiler()).then_some(build)));
        }
    }
    fates
}

/// Where a filter has left only a summary such as "could not compile", there is no error with a code or a place.
fn names_its_errors(build: &Build) -> bool {
    let is_named = |error: &BuildError| error.code.is_some() || error.file.is_some();
    build.errors.len() < MAX_ERRORS && (build.tests_failed || build.errors.iter().any(is_named))
}

/// `None` for a call that is not known to have edited anything.
pub fn edited_files(call: &ToolCall) -> Option<Vec<String>> {
    if call.status != ToolStatus::Completed {
        return None;
    }
    match effect::edited_files(call) {
        Some(named) => Some(named.into_iter().map(String::from).collect()),
        None => Some(code_written_by_shell(call)).filter(|files| !files.is_empty()),
    }
}
