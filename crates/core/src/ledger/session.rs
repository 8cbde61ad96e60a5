//! One session of the tree: when it works, and how that work ends.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::bill::Bill;
use super::{Context, Ledger, StepRecord};
use crate::fact::{BillChange, End};
use crate::snapshot::{Millis, Status, StopCause, Usage};
use crate::span::Span;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Session {
    pub parent: Option<String>,
    pub title: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub steps: IndexMap<String, StepRecord>,
    /// Indexes into `steps` of those running, oldest first.
    pub open: Vec<usize>,
    /// The sum of its steps' usage.
    pub spent: Usage,
    pub bill: Bill,
    pub worked: Vec<Span>,
    pub busy: Option<Busy>,
    pub last_work: Millis,
    /// When a request left that has no step yet.
    pub awaiting_model: Option<Millis>,
    /// How its latest work ended.
    pub outcome: Option<Status>,
    /// That work ended because its recorder went away, which the host may yet contradict.
    pub(super) abandoned: bool,
    /// Errors that ended its work outside any step.
    pub errors: Vec<(Millis, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Busy {
    pub since: Millis,
    /// The recorder that hears this work.
    pub by: String,
}

impl Session {
    pub(super) fn child_of(parent: &str) -> Self {
        Self { parent: Some(parent.into()), ..Self::default() }
    }

    pub fn is_working(&self) -> bool {
        self.busy.is_some() || !self.open.is_empty()
    }

    pub fn open_steps(&self) -> impl Iterator<Item = &StepRecord> {
        self.open.iter().map(|&index| &self.steps[index])
    }

    pub(super) fn begin_work(&mut self, at: Millis, by: &str) {
        let since = self.busy.as_ref().map_or(at, |busy| busy.since.min(at));
        self.busy = Some(Busy { since, by: by.into() });
        self.abandoned = false;
    }

    pub(super) fn end_work(&mut self, at: Millis) {
        if let Some(busy) = self.busy.take() {
            self.worked.push(Span(busy.since, at));
        }
    }

    /// Ends a step, and keeps `open` true to it.
    pub(super) fn end_step(
        &mut self,
        index: usize,
        at: Millis,
        outcome: &End,
        finish: Option<String>,
        tentative: bool,
    ) {
        self.steps[index].end(at, outcome, finish, tentative);
        self.open.retain(|&open| open != index);
    }

    pub(super) fn change_bill(&mut self, change: BillChange, by: &str) {
        // The host's sum may hold the tokens of an open step before its events have brought them.
        if matches!(change, BillChange::StepsAddUpTo(_)) && !self.open.is_empty() {
            return;
        }
        if self.bill.change(change, self.spent, by) {
            self.bill.settle(self.spent);
        }
    }
}

impl Ledger {
    pub(super) fn await_model(&mut self, context: Context, agent: Option<String>, model: Option<String>) {
        let session = self.session(context.session);
        // A request older than the session's last sign of work has been answered already.
        if context.at < session.last_work {
            return;
        }
        session.awaiting_model = Some(context.at);
        session.agent = agent.or(session.agent.take());
        session.model = model.or(session.model.take());
        session.begin_work(context.at, context.by);
        self.mark_work(context);
    }

    pub(super) fn go_idle(&mut self, context: Context, outcome: &End) {
        let outcome = End { message: self.keep(&outcome.message).unwrap_or_default(), ..*outcome };
        let own_steps: Vec<usize> = self.own_open_steps(context).collect();
        let (is_imported, mut may_go_on) =
            (self.settings.imported, outcome.cause.is_some_and(StopCause::may_be_undone));
        let session = self.session(context.session);
        let is_stale = session.busy.as_ref().is_some_and(|busy| context.at < busy.since);
        if is_stale || !(session.is_working() || session.abandoned) {
            return;
        }
        let began = session.busy.as_ref().map(|busy| busy.since);
        for index in own_steps {
            let is_cut = outcome.status == Status::Completed && session.steps[index].step.usage.tokens.is_none();
            let cause = if is_imported { StopCause::TranscriptEnds } else { StopCause::WentIdle };
            let outcome = if is_cut { &End::stopped(cause) } else { &outcome };
            session.end_step(index, context.at, outcome, None, true);
            // The host may have been at work during the import, and a recorder may yet hear the rest.
            if outcome.cause.is_some_and(StopCause::may_be_undone) {
                session.steps[index].mark_abandoned();
                may_go_on = true;
            }
        }
        session.end_work(context.at);
        session.bill.settle(session.spent);
        session.abandoned = may_go_on;
        // The next request's hook can overtake the end of the work before it.
        session.awaiting_model = session.awaiting_model.filter(|&sent| sent > context.at);
        if let Some(sent) = session.awaiting_model {
            session.begin_work(sent, context.by);
        }
        self.mark_work(context);
        self.leave_unanswered(context.session, None, context.at);
        self.abort_refused_step(context.session);
        self.conclude(context, began, outcome);
        if !self.is_working() {
            self.count_lines_if_changed();
        }
    }

    /// Settles how the work since `began` ended: as the host says, else as its last step did.
    fn conclude(&mut self, context: Context, began: Option<Millis>, outcome: End) {
        let session = self.session(context.session);
        let last_step = session.steps.last().map(|(_, record)| record);
        let step_status = last_step
            .filter(|record| began.is_none_or(|began| record.step.end_time() >= began))
            .map(|record| record.step.status)
            .filter(|status| matches!(status, Status::Failed | Status::Aborted));
        if outcome.status == Status::Failed && step_status != Some(Status::Failed) {
            session.errors.push((context.at, outcome.message));
        }
        let status =
            if outcome.status == Status::Completed { step_status.unwrap_or(outcome.status) } else { outcome.status };
        session.outcome = Some(status);
        if context.session == self.root
            && let Some((_, round)) = self.rounds.last_mut()
            && (round.outcome.is_none() || began.is_none())
        {
            round.outcome = Some(status);
        }
    }
}
