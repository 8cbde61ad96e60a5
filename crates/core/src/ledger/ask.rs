//! Permission requests and questions, from asking to answer.

use serde::{Deserialize, Serialize};

use super::{Context, Ledger};
use crate::fact::{Ask, End};
use crate::snapshot::{Decision, Millis, Status, StopCause, ToolStatus};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AskRecord {
    pub ask: Ask,
    pub session: String,
    pub asked: Millis,
    pub closed: Option<Millis>,
    /// A question that got its reply counts as `Once`.
    pub decision: Decision,
}

impl Ledger {
    pub fn pending_asks(&self) -> impl Iterator<Item = &AskRecord> {
        self.waiting.iter().filter_map(|&index| Some(self.asks.get_index(index)?.1))
    }

    pub(super) fn ask(&mut self, context: Context, mut ask: Ask) {
        if self.asks.contains_key(&ask.id) {
            return;
        }
        ask.subjects = ask.subjects.iter().filter_map(|subject| self.keep(subject)).collect();
        let session = self.session(context.session);
        if !ask.step.as_ref().is_some_and(|step| session.steps.contains_key(step)) {
            ask.step = session.steps.keys().next_back().cloned();
        }
        if let Some(record) = ask.step.as_ref().and_then(|step| session.steps.get_mut(step)) {
            record.mark_heard(context.at);
        }
        session.begin_work(context.at, context.by);
        self.mark_work(context);
        let session = context.session.into();
        let record = AskRecord { ask, session, asked: context.at, closed: None, decision: Decision::Pending };
        self.waiting.push(self.asks.insert_full(record.ask.id.clone(), record).0);
    }

    pub(super) fn answer(&mut self, at: Millis, id: &str, decision: Decision) {
        let Some((index, _, record)) = self.asks.get_full_mut(id) else { return };
        if matches!(record.decision, Decision::Pending | Decision::Unanswered) {
            (record.decision, record.closed) = (decision, Some(at.max(record.asked)));
            let session = record.session.clone();
            self.waiting.retain(|&waiting| waiting != index);
            self.mark_work(Context { session: &session, at, by: "" });
        }
    }

    /// Closes what a session, or one call of it, still has open: no reply will come.
    pub(super) fn leave_unanswered(&mut self, session: &str, call: Option<&str>, at: Millis) {
        let asks = &mut self.asks;
        self.waiting.retain(|&index| {
            let record = &mut asks[index];
            let is_over = record.session == session && (call.is_none() || record.ask.call.as_deref() == call);
            if is_over {
                (record.decision, record.closed) = (Decision::Unanswered, Some(at.max(record.asked)));
            }
            !is_over
        });
    }

    /// Reopens what was given up with a step that turns out to be alive.
    pub(super) fn ask_again(&mut self, session: &str, step: &str) {
        for (index, record) in self.asks.values_mut().enumerate() {
            if record.decision == Decision::Unanswered
                && record.session == session
                && record.ask.step.as_deref() == Some(step)
            {
                (record.decision, record.closed) = (Decision::Pending, None);
                self.waiting.push(index);
            }
        }
    }

    /// A refusal that the session's work stops at aborts its last step, however the host words that.
    pub(super) fn abort_refused_step(&mut self, id: &str) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        let Some(index) = session.steps.len().checked_sub(1) else { return };
        let step = &session.steps[index].step;
        let refused: Vec<&Ask> = (self.asks.values().rev())
            .take_while(|record| record.asked >= step.start_time)
            .filter(|record| record.decision == Decision::Reject && record.session == id)
            .map(|record| &record.ask)
            .filter(|ask| ask.step.as_ref() == Some(&step.id))
            .collect();
        let (Some(last), Status::Completed | Status::Aborted) = (refused.first(), step.status) else { return };
        let cause =
            if last.permission.is_some() { StopCause::PermissionRejected } else { StopCause::QuestionDismissed };
        session.end_step(index, step.end_time(), &End::stopped(cause), None, false);
        for call in &mut session.steps[index].parts().0.tools {
            if refused.iter().any(|ask| ask.call.as_ref() == Some(&call.call_id)) && call.status == ToolStatus::Error {
                call.status = ToolStatus::Aborted;
                call.output_preview = call.error.take().unwrap_or_default();
            }
        }
    }
}
