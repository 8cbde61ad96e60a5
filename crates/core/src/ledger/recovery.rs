//! Ends the work that a dead recorder left open.

use super::{Context, Ledger};
use crate::fact::{End, RecorderChange};
use crate::snapshot::{Status, StopCause, ToolStatus};

impl Ledger {
    /// The Fact that closes all open work whose recorder `is_dead`, if there is any.
    pub fn abandoned_work(&self, is_dead: impl Fn(&str) -> bool) -> Option<RecorderChange> {
        let is_dead = |recorder: &str| self.listeners.is_unheard(recorder, &is_dead);
        let (mut steps, mut sessions) = (Vec::new(), Vec::new());
        for (id, session) in &self.sessions {
            let dead = session.open_steps().filter(|record| record.trace.by.as_deref().is_none_or(&is_dead));
            steps.extend(dead.map(|record| (id.clone(), record.step.id.clone())));
            if session.busy.as_ref().is_some_and(|busy| is_dead(&busy.by)) {
                sessions.push(id.clone());
            }
        }
        (!steps.is_empty() || !sessions.is_empty()).then_some(RecorderChange::Abandoned { steps, sessions })
    }

    pub(super) fn abandon(&mut self, steps: &[(String, String)], sessions: &[String]) {
        let last_alive = self.last_alive.take();
        let death_of = |by: &str| last_alive.as_ref().filter(|(recorder, _)| recorder == by).map(|(_, at)| *at);
        for id in sessions {
            if let Some(at) = self.sessions.get(id).and_then(|session| death_of(&session.busy.as_ref()?.by)) {
                self.mark_work(Context { session: id, at, by: "" });
            }
        }
        let tree_end = self.last_work.unwrap_or(0);
        for (session, step) in steps {
            let Some(session) = self.sessions.get_mut(session) else { continue };
            let Some(index) = session.steps.get_index_of(step).filter(|index| session.open.contains(index)) else {
                continue;
            };
            // A step that awaits a subagent lasted as long as that did.
            let record = &session.steps[index];
            let awaits_child =
                record.step.tools.iter().any(|call| call.subagent_id.is_some() && call.status == ToolStatus::Running);
            let end = if awaits_child { tree_end } else { record.trace.heard };
            let end = record.trace.by.as_deref().and_then(death_of).map_or(end, |death| death.max(end));
            session.end_step(index, end, &End::stopped(StopCause::ProcessEnded), None, true);
            session.steps[index].mark_abandoned();
        }
        for id in sessions {
            let Some(session) = self.sessions.get_mut(id).filter(|session| session.busy.is_some()) else { continue };
            let end = session.last_work;
            session.end_work(end);
            (session.awaiting_model, session.outcome, session.abandoned) = (None, Some(Status::Aborted), true);
            self.leave_unanswered(id, None, end);
            self.end_quota_wait(id, end);
            if *id == self.root
                && let Some((_, round)) = self.rounds.last_mut()
            {
                round.outcome.get_or_insert(Status::Aborted);
            }
        }
    }
}
