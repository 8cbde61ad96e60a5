//! Brings what earlier releases stored up to the current format, once, when it is loaded. No other code knows them.
//!
//! | Format | Lacks |
//! |---|---|
//! | 1 | Digests and sizes of calls and prompts, builds' errors, reasons for retries, and what a dead run was doing |
//! | 2 | Types for warnings and for the causes of a stop, which it stored as English sentences |

mod builds;
mod format_1;
mod sentences;
mod state;

use std::sync::Arc;

use crate::fact::RecorderChange;
use crate::snapshot::{FORMAT_VERSION, FailureKind, MetricsOutput, Notice, Step};
use crate::source::opencode::{Event, recorder_event};

/// The digest is left as it is, since a reader works it out again whenever its `basis` is not the reader's own.
pub fn snapshot(snapshot: &mut MetricsOutput) {
    if snapshot.header.format_version >= FORMAT_VERSION {
        return;
    }
    type_sentences(snapshot);
    // Neither format says which it is, and only the second sums up its steps.
    if snapshot.digest.spend.is_none() {
        format_1::complete(snapshot);
    }
    builds::judge_again(snapshot);
    if snapshot.header.imported {
        (snapshot.permissions, snapshot.questions) = (None, None);
        steps_mut(snapshot).for_each(|step| step.retries = None);
    }
    if let Some(upgraded) = state::upgraded(snapshot) {
        snapshot.state = Some(upgraded);
    }
    snapshot.header.format_version = FORMAT_VERSION;
}

/// Today's form of an event that an earlier release logged. `None` when it has that form already.
pub fn logged_event(event: &Event) -> Option<Event> {
    let sentence = event.value["data"]["change"]["warning"].as_str().filter(|_| event.kind() == "metrics.recorder")?;
    Some(recorder_event(event.session()?, &RecorderChange::Noticed(sentences::notice(sentence))))
}

fn type_sentences(snapshot: &mut MetricsOutput) {
    let (diagnostics, of_options) = (&mut snapshot.diagnostics, snapshot.digest.config_warnings as usize);
    // The warnings about options came first.
    let notice = |(place, text): (usize, &String)| {
        if place < of_options { Notice::Configuration { text: text.clone() } } else { sentences::notice(text) }
    };
    diagnostics.notices = diagnostics.warnings.iter().enumerate().map(notice).collect();
    for failure in snapshot.failures.iter_mut().filter(|failure| failure.kind == FailureKind::StepAborted) {
        failure.cause = sentences::stop_cause(&failure.message);
    }
}

fn steps_mut(snapshot: &mut MetricsOutput) -> impl Iterator<Item = &mut Step> {
    let of_subagents = snapshot.subagents.iter_mut().flat_map(|child| &mut child.steps);
    snapshot.steps.iter_mut().chain(of_subagents).map(Arc::make_mut)
}
