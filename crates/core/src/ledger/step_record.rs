//! The record of one step: its requests, output, usage and end.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::TextParts;
use super::{CallTrace, Context, is_default};
use crate::fact::{Channel, End, TextEdit};
use crate::snapshot::{Attempt, Millis, Status, Step, StepKind, StopCause, ToolStatus, Usage};

/// Both halves are shared with any snapshot being written, and copied only if they change meanwhile.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StepRecord {
    #[serde(skip)]
    pub step: Arc<Step>,
    pub trace: Arc<StepTrace>,
}

/// What going on needs to know of a step beyond its public record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StepTrace {
    /// The recorder that hears the step, while it is open.
    #[serde(skip_serializing_if = "is_default")]
    pub by: Option<String>,
    /// Its latest event, while it is open.
    #[serde(skip_serializing_if = "is_default")]
    pub heard: Millis,
    /// By call, where the host collects what its command prints, while the step is open.
    #[serde(skip_serializing_if = "is_default")]
    pub output_files: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) ending: Ending,
    /// Why it failed, was aborted or is being retried.
    #[serde(skip_serializing_if = "is_default")]
    pub error: String,
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<StopCause>,
    #[serde(skip_serializing_if = "is_default")]
    reverted: bool,
    /// When each retry was due, which tells a repeated announcement from a new one.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) retries: Vec<Millis>,
    usage: Vec<(String, Usage)>,
    pub(super) text: TextParts,
    /// In the order of `Step::tools`.
    pub calls: Vec<CallTrace>,
}

/// How firm a step's end is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Ending {
    #[default]
    Final,
    Tentative,
    /// Its recorder went away. Any sign of life takes that back.
    Abandoned,
}

impl StepRecord {
    pub(super) fn new(id: &str, context: Context, round: Option<u64>, retries: Option<u64>) -> Self {
        let step = Step {
            id: id.into(),
            round,
            retries,
            kind: StepKind::Agent,
            start_time: context.at,
            attempts: vec![Attempt { sent_at: context.at, ..Attempt::default() }],
            status: Status::Running,
            ..Step::default()
        };
        Self {
            step: Arc::new(step),
            trace: Arc::new(StepTrace { by: Some(context.by.into()), ..StepTrace::default() }),
        }
    }

    pub fn is_running(&self) -> bool {
        self.step.status == Status::Running
    }

    pub fn is_reverted(&self) -> bool {
        self.trace.reverted
    }

    pub(super) fn restore(&mut self, step: Arc<Step>) -> Option<()> {
        if step.attempts.is_empty() || step.tools.len() != self.trace.calls.len() {
            return None;
        }
        if !self.trace.text.describe(&step) {
            Arc::make_mut(&mut self.trace).text.seal();
        }
        self.step = step;
        Some(())
    }

    pub(super) fn parts(&mut self) -> (&mut Step, &mut StepTrace) {
        (Arc::make_mut(&mut self.step), Arc::make_mut(&mut self.trace))
    }

    pub(super) fn mark_reverted(&mut self) {
        let (step, trace) = self.parts();
        (step.reverted, trace.reverted) = (true, true);
    }

    pub(super) fn end(&mut self, at: Millis, outcome: &End, finish: Option<String>, tentative: bool) {
        let (step, trace) = self.parts();
        let end = if tentative && step.status != Status::Running { at.max(step.end_time()) } else { at };
        step.duration = (end - step.start_time).max(0);
        step.status = outcome.status;
        step.finish = Some(match outcome.status {
            Status::Aborted => String::new(),
            Status::Failed => "error".into(),
            _ => {
                finish.or(step.finish.take().filter(|earlier| !earlier.is_empty())).unwrap_or_else(|| "unknown".into())
            }
        });
        (trace.by, trace.heard) = (None, 0);
        trace.output_files.clear();
        trace.error.clone_from(&outcome.message);
        trace.cause = outcome.cause;
        trace.ending = if tentative { Ending::Tentative } else { Ending::Final };
        let end = step.end_time();
        for (call, call_trace) in step.tools.iter_mut().zip(&mut trace.calls) {
            if call.status == ToolStatus::Running {
                call_trace.cut_short(call, end);
            }
        }
    }

    pub(super) fn mark_abandoned(&mut self) {
        let (_, trace) = self.parts();
        trace.ending = Ending::Abandoned;
        trace.text.release();
    }

    /// Notes that the model wrote something.
    pub(super) fn mark_output(&mut self, at: Millis) {
        let (step, _) = self.parts();
        let Some(attempt) = step.attempts.last_mut() else { return };
        attempt.sent_at = attempt.sent_at.min(at);
        attempt.first_output_at.get_or_insert(at);
        attempt.last_output_at = attempt.last_output_at.max(Some(at));
        self.derive_times();
    }

    pub(super) fn mark_heard(&mut self, at: Millis) {
        if self.is_running() && at > self.trace.heard {
            Arc::make_mut(&mut self.trace).heard = at;
        }
    }

    pub(super) fn send_request(&mut self, at: Millis) {
        let [.., attempt] = self.step.attempts[..] else { return };
        let failed_before = self.step.attempts.iter().filter_map(|attempt| attempt.failed_at).max();
        let is_stale =
            attempt.first_output_at.is_some_and(|first| first < at) || failed_before.is_some_and(|failed| at < failed);
        if self.is_running()
            && !is_stale
            && let Some(attempt) = self.parts().0.attempts.last_mut()
        {
            attempt.sent_at = at;
            self.derive_times();
        }
    }

    pub(super) fn derive_times(&mut self) {
        let (step, _) = self.parts();
        let (Some(&first), Some(&last)) = (step.attempts.first(), step.attempts.last()) else { return };
        step.duration = (step.end_time() - first.sent_at).max(0);
        step.start_time = first.sent_at;
        step.first_token_latency = last.first_output_at.map(|at| (at - last.sent_at).max(0));
    }

    pub(super) fn reopen(&mut self, by: &str) {
        let (step, trace) = self.parts();
        (step.status, step.finish) = (Status::Running, None);
        (trace.by, trace.ending) = (Some(by.into()), Ending::Final);
        for (call, call_trace) in step.tools.iter_mut().zip(&mut trace.calls) {
            call_trace.resume(call);
        }
    }

    pub(super) fn edit_text(
        &mut self,
        context: Context,
        part: String,
        channel: Channel,
        edit: TextEdit,
        keeps_text: bool,
    ) {
        if self.trace.text.is_final(&part) {
            return;
        }
        match edit {
            TextEdit::Append(_) => self.parts().1.text.reserve(context.by),
            TextEdit::SoFar(_) => {}
            TextEdit::Final(_) => self.parts().1.text.release(),
        }
        let edit = match edit {
            _ if keeps_text => edit,
            TextEdit::Final(_) => TextEdit::Final(String::new()),
            _ => TextEdit::Append(String::new()),
        };
        let (step, trace) = self.parts();
        trace.text.edit(step, part, channel, edit);
        self.mark_output(context.at);
    }

    /// Takes the tokens, the cost, the speed or the reason for a miss that only another record of this step has.
    pub(super) fn fill_usage(&mut self, other: &Self) {
        let (own, theirs) = (self.step.usage, other.step.usage);
        if own.tokens.is_none() && theirs.tokens.is_some() || own.cost.is_none() && theirs.cost.is_some() {
            let (step, trace) = self.parts();
            (step.usage, step.cache_write_1h) = (theirs, other.step.cache_write_1h);
            trace.usage.clone_from(&other.trace.usage);
        }
        if self.step.cache_miss.is_none() && other.step.cache_miss.is_some() {
            self.parts().0.cache_miss = other.step.cache_miss;
        }
        if self.step.speed.is_none() && other.step.speed.is_some() {
            self.parts().0.speed = other.step.speed;
        }
    }

    /// Returns the step's usage before and after.
    pub(super) fn set_usage(&mut self, key: String, usage: Usage) -> (Usage, Usage) {
        let (step, trace) = self.parts();
        // The empty key is a summary of the others, good only while there are none.
        if !key.is_empty() || trace.usage.iter().all(|(known, _)| known.is_empty()) {
            trace.usage.retain(|(known, _)| !known.is_empty() && *known != key);
            trace.usage.reserve_exact(1);
            trace.usage.push((key, usage));
        }
        let after = trace.usage.iter().map(|(_, usage)| *usage).sum();
        (std::mem::replace(&mut step.usage, after), after)
    }
}
