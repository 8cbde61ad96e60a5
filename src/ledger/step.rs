//! One step: its requests, output, usage and end.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::TextParts;
use super::{CallTrace, Context, Ledger, is_default};
use crate::fact::{Channel, Detail, Outcome, StepChange, TextEdit};
use crate::snapshot::{Attempt, Millis, Status, Step, StepKind, ToolStatus, Usage};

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
    pub(super) heard: Millis,
    #[serde(skip_serializing_if = "is_default")]
    ending: Ending,
    /// Why it failed, was aborted or is being retried.
    #[serde(skip_serializing_if = "is_default")]
    pub error: String,
    #[serde(skip_serializing_if = "is_default")]
    reverted: bool,
    /// When each retry was due, which tells a repeated announcement from a new one.
    #[serde(skip_serializing_if = "is_default")]
    retries: Vec<Millis>,
    usage: Vec<(String, Usage)>,
    text: TextParts,
    /// In the order of `Step::tools`.
    pub calls: Vec<CallTrace>,
}

/// How firm a step's end is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Ending {
    #[default]
    Final,
    Tentative,
    /// Its recorder went away. Any news of the step takes that back.
    Abandoned,
}

impl StepRecord {
    fn new(id: &str, context: Context, round: Option<u64>) -> Self {
        let step = Step {
            id: id.into(),
            round,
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

    pub(super) fn is_by(&self, recorder: &str) -> bool {
        self.trace.by.as_deref() == Some(recorder)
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

    pub(super) fn end(&mut self, at: Millis, outcome: &Outcome, finish: Option<String>, tentative: bool) {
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
        trace.error.clone_from(&outcome.message);
        trace.ending = if tentative { Ending::Tentative } else { Ending::Final };
        let end = step.end_time();
        for (call, call_trace) in step.tools.iter_mut().zip(&mut trace.calls) {
            if call.status == ToolStatus::Running {
                call_trace.cut_short(call, end);
            }
        }
    }

    pub(super) fn mark_abandoned(&mut self) {
        self.parts().1.ending = Ending::Abandoned;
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

    fn send_request(&mut self, at: Millis) {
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

    fn derive_times(&mut self) {
        let (step, _) = self.parts();
        let (Some(&first), Some(&last)) = (step.attempts.first(), step.attempts.last()) else { return };
        step.duration = (step.end_time() - first.sent_at).max(0);
        step.start_time = first.sent_at;
        step.first_token_latency = last.first_output_at.map(|at| (at - last.sent_at).max(0));
    }

    fn reopen(&mut self, by: &str) {
        let (step, trace) = self.parts();
        (step.status, step.finish) = (Status::Running, None);
        (trace.by, trace.ending) = (Some(by.into()), Ending::Final);
        for (call, call_trace) in step.tools.iter_mut().zip(&mut trace.calls) {
            call_trace.resume(call);
        }
    }

    fn edit_text(&mut self, at: Millis, part: String, channel: Channel, edit: TextEdit, keeps_text: bool) {
        if self.trace.text.is_final(&part) {
            return;
        }
        let edit = match edit {
            _ if keeps_text => edit,
            TextEdit::Final(_) => TextEdit::Final(String::new()),
            _ => TextEdit::Append(String::new()),
        };
        let (step, trace) = self.parts();
        trace.text.edit(step, part, channel, edit);
        self.mark_output(at);
    }

    /// Returns the step's usage before and after.
    fn set_usage(&mut self, key: String, usage: Usage) -> (Usage, Usage) {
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

impl Ledger {
    pub(super) fn change_step(&mut self, context: Context, id: &str, change: StepChange) {
        let index = self.find_or_open_step(context, id, &change);
        let is_work = !matches!(&change, StepChange::Tool(_, change) if super::call::is_afterthought(change));
        let detail = self.settings.detail;
        let outcome_text =
            if let StepChange::Ended { outcome, .. } = &change { self.keep(&outcome.message) } else { None };
        let session = self.session(context.session);
        let is_latest = index + 1 == session.steps.len();
        let record = &mut session.steps[index];
        match change {
            StepChange::Opened { kind, agent, model, .. } => {
                let agent = agent.or_else(|| record.step.agent.clone());
                let model = model.or_else(|| record.step.model.clone()).or_else(|| session.model.clone());
                if kind == StepKind::Agent && is_latest {
                    session.agent = agent.clone().or(session.agent.take());
                    session.model.clone_from(&model);
                }
                let (step, _) = record.parts();
                (step.kind, step.agent, step.model) = (kind, agent, model);
            }
            StepChange::RequestSent => record.send_request(context.at),
            StepChange::Text { part, channel, edit } => {
                record.edit_text(context.at, part, channel, edit, detail == Detail::Full);
            }
            StepChange::Output if record.is_running() && record.step.first_token_latency.is_some() => {
                record.mark_output(context.at);
            }
            StepChange::Output | StepChange::Heard => {}
            StepChange::Used { key, usage } => {
                let (before, after) = record.set_usage(key, usage);
                session.spent = session.spent.plus(after).minus(before);
            }
            StepChange::Ended { outcome, finish, tentative } => {
                let is_stale = record
                    .step
                    .attempts
                    .iter()
                    .any(|attempt| attempt.failed_at >= Some(context.at) && outcome.status == Status::Failed);
                let may_end = match record.trace.ending {
                    _ if record.is_running() => !is_stale,
                    Ending::Final => false,
                    Ending::Tentative | Ending::Abandoned => !tentative || record.step.status == Status::Completed,
                };
                let is_compaction = record.step.kind == StepKind::Compaction;
                if may_end {
                    let outcome = Outcome { status: outcome.status, message: outcome_text.unwrap_or_default() };
                    session.end_step(index, context.at, &outcome, finish, tentative);
                    if is_compaction {
                        session.bill.settle(session.spent);
                    }
                }
            }
            StepChange::Tool(call, change) => self.change_call(context, index, &call, change),
        }
        if is_work {
            let session = self.session(context.session);
            session.steps[index].mark_heard(context.at);
            // A request that left before this news has been answered.
            session.awaiting_model = session.awaiting_model.filter(|&sent| sent > context.at);
            self.mark_work(context);
        }
    }

    pub(super) fn send_open_request(&mut self, context: Context) {
        if let Some(id) = self.open_step_id(context) {
            self.change_step(context, &id, StepChange::RequestSent);
        }
    }

    pub(super) fn retry(
        &mut self,
        context: Context,
        step: Option<String>,
        due: Millis,
        reason: &str,
        restarts_text: bool,
    ) {
        let Some(id) = step.or_else(|| self.open_step_id(context)) else { return };
        let index = self.find_or_open_step(context, &id, &StepChange::Heard);
        let reason = self.keep(reason).unwrap_or_default();
        let session = self.session(context.session);
        if session.steps[index].trace.retries.contains(&due) {
            return;
        }
        if !session.steps[index].is_running() {
            session.steps[index].reopen(context.by);
            session.open.push(index);
        }
        let record = &mut session.steps[index];
        let (step, trace) = record.parts();
        if let Some(attempt) = step.attempts.last_mut() {
            attempt.sent_at = attempt.sent_at.min(context.at);
            attempt.failed_at = Some(context.at);
        }
        step.attempts.push(Attempt { sent_at: due.max(context.at), ..Attempt::default() });
        step.retries += 1;
        trace.retries.push(due);
        trace.error = reason;
        if restarts_text {
            trace.text.supersede();
        }
        record.derive_times();
        record.mark_heard(context.at);
        self.mark_work(context);
    }

    /// The step that a Fact naming none is about: this recorder's open one, else one left by its predecessor.
    fn open_step_id(&mut self, context: Context) -> Option<String> {
        let session = self.session(context.session);
        let own = session.open_steps().filter(|record| record.is_by(context.by)).last();
        let left = session.steps.values().next_back().filter(|record| record.trace.ending == Ending::Abandoned);
        own.or(left).map(|record| record.step.id.clone())
    }

    /// Any news of an unseen step opens it, since a stream may begin anywhere.
    fn find_or_open_step(&mut self, context: Context, id: &str, change: &StepChange) -> usize {
        let is_root = context.session == self.root;
        let is_first = self.last_work.is_none();
        let round = match change {
            StepChange::Opened { prompt: Some(id), .. } if is_root && self.rounds.contains_key(id) => {
                self.rounds.get_index_of(id).map(|index| index as u64 + 1)
            }
            _ if is_root => Some(self.rounds.len() as u64).filter(|&index| index > 0),
            _ => self.round_at(context.at),
        };
        let session = self.session(context.session);
        let index = match session.steps.get_full_mut(id) {
            Some((index, _, record))
                if record.trace.ending == Ending::Abandoned && context.at >= record.step.end_time() =>
            {
                record.reopen(context.by);
                let since = record.step.start_time;
                session.begin_work(since, context.by);
                self.ask_again(context.session, id);
                index
            }
            Some((index, ..)) => return index,
            None => {
                session.begin_work(context.at, context.by);
                session.steps.insert_full(id.into(), StepRecord::new(id, context, round)).0
            }
        };
        self.session(context.session).open.push(index);
        let is_compaction = matches!(change, StepChange::Opened { kind: StepKind::Compaction, .. });
        if is_root
            && !is_compaction
            && let Some((_, round)) = self.rounds.last_mut()
        {
            round.outcome = None;
        }
        if is_first {
            self.errands.push(super::Errand::Scan);
        }
        index
    }
}
