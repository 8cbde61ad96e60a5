//! The errors of a failed build, whichever release stored it.

use crate::snapshot::{Build, BuildError, BuildResult, MetricsOutput};

/// Its first errors, then any other code that it counted. `preview` is what is kept of its output.
pub fn all(build: &Build, _preview: &str) -> Vec<BuildError> {
    if build.result != BuildResult::Failed {
        return Vec::new();
    }
    let mut errors = build.errors.clone();
    let mut codes: Vec<_> = build.error_codes.iter().collect();
    codes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    codes.retain(|(code, _)| errors.iter().all(|error| error.code.as_ref() != Some(code)));
    errors.extend(codes.into_iter().map(|(code, _)| BuildError { code: Some(code.clone()), ..BuildError::default() }));
    errors
}

pub fn first(snapshot: &MetricsOutput, build: &Build) -> Option<BuildError> {
    if let Some(error) = build.errors.first() {
        return Some(error.clone());
    }
    let steps = snapshot.all_steps().filter(|(session, _)| *session == build.session_id);
    let call = steps.flat_map(|(_, step)| &step.tools).filter(|call| call.call_id == build.call_id).last();
    all(build, call.map_or("", |call| &call.output_preview)).into_iter().next()
}
