//! The errors of a failed build, whichever release stored it.

use std::collections::HashMap;

use crate::command::build;
use crate::snapshot::{Build, BuildError, BuildResult, MetricsOutput};

/// What is kept of each call's output, by its session and its id.
pub struct Previews<'a>(HashMap<(&'a str, &'a str), &'a str>);

impl<'a> Previews<'a> {
    /// Of those of `builds` that failed and list no error: format 1 kept only codes, so the output is read again.
    pub fn of(snapshot: &'a MetricsOutput, builds: &'a [Build]) -> Self {
        let bare = builds.iter().filter(|build| build.result == BuildResult::Failed && build.errors.is_empty());
        let mut previews: HashMap<_, _> = bare.map(|build| ((&*build.session_id, &*build.call_id), "")).collect();
        if !previews.is_empty() {
            for (session, step) in snapshot.all_steps() {
                for call in &step.tools {
                    let kept = call.error.as_ref().unwrap_or(&call.output_preview);
                    previews.entry((session, &call.call_id)).and_modify(|preview| *preview = kept);
                }
            }
        }
        Self(previews)
    }

    /// A failed build's first errors, then any other code that it counted.
    pub fn errors(&self, build: &Build) -> Vec<BuildError> {
        if build.result != BuildResult::Failed {
            return Vec::new();
        }
        let preview = self.0.get(&(&*build.session_id, &*build.call_id)).filter(|_| build.errors.is_empty());
        let mut errors = preview.map_or_else(|| build.errors.clone(), |preview| read_again(preview));
        let mut codes: Vec<_> = build.error_codes.iter().collect();
        codes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        codes.retain(|(code, _)| errors.iter().all(|error| error.code.as_ref() != Some(code)));
        errors.extend(
            codes.into_iter().map(|(code, _)| BuildError { code: Some(code.clone()), ..BuildError::default() }),
        );
        errors
    }
}

/// The lines on both sides of a cut are torn, and would pass for other errors than they are.
fn read_again(preview: &str) -> Vec<BuildError> {
    let mut lines: Vec<&str> = preview.lines().collect();
    if let Some(cut) = lines.iter().position(|line| line.starts_with("[… ") && line.ends_with(" cut …]")) {
        lines.drain(cut.saturating_sub(1)..lines.len().min(cut + 2));
    }
    build::read(&lines.join("\n")).first_errors
}
