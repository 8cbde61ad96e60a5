//! A snapshot's clock stops at the last sign of work. For a reader, what still goes on lasts until now.

use std::sync::Arc;

use super::{Entry, Run};
use metrics_core::snapshot::{Decision, Millis, QuestionOutcome, Status, ToolStatus, WaitKind};

impl Entry {
    pub fn duration(&self, now: Millis) -> Millis {
        let header = &self.head.header;
        if self.state.is_live() {
            now.max(header.end_time).saturating_sub(header.start_time)
        } else {
            header.duration()
        }
    }
}

impl Run {
    /// The run as it stands at `now`, for showing and never for storing.
    pub fn up_to(mut self, now: Millis) -> Self {
        let snapshot = &mut self.snapshot;
        let since_last_work = now.saturating_sub(snapshot.header.end_time);
        if !self.state.is_live() || since_last_work <= 0 {
            return self;
        }
        let extend = |duration: &mut Millis| *duration = duration.saturating_add(since_last_work);
        snapshot.header.end_time = now;

        let mut waiting_calls = Vec::new();
        for asked in snapshot.permissions.iter_mut().flatten().filter(|asked| asked.decision == Decision::Pending) {
            extend(&mut asked.wait_ms);
            waiting_calls.extend(asked.call_id.clone());
        }
        for asked in snapshot.questions.iter_mut().flatten().filter(|asked| asked.outcome == QuestionOutcome::Pending) {
            extend(&mut asked.wait_ms);
        }
        for child in snapshot.subagents.iter_mut().filter(|child| child.status == Status::Running) {
            extend(&mut child.duration);
        }
        let steps = snapshot.steps.iter_mut().chain(snapshot.subagents.iter_mut().flat_map(|child| &mut child.steps));
        for step in steps.filter(|step| step.status == Status::Running).map(Arc::make_mut) {
            extend(&mut step.duration);
            for call in step.tools.iter_mut().filter(|call| call.status == ToolStatus::Running) {
                extend(&mut call.duration);
                if waiting_calls.contains(&call.call_id) {
                    extend(&mut call.wait_ms);
                }
            }
        }

        // As in the breakdown, a subagent's time is its own unless it waits for a person or a retry.
        let kinds = snapshot.activity.iter().map(|activity| match activity.state {
            kind @ (WaitKind::Permission | WaitKind::Question | WaitKind::Retry) => (false, kind),
            kind if activity.session_id == snapshot.header.session_id => (false, kind),
            _ => (true, WaitKind::Subagent),
        });
        let kind =
            kinds.min_by_key(|&(is_child, kind)| (is_child, kind as u8)).map_or(WaitKind::Host, |(_, kind)| kind);
        let round = snapshot.rounds.last_mut().filter(|round| round.status == Status::Running);
        if let Some(breakdown) = &mut snapshot.wait_breakdown {
            extend(breakdown.total.waits.slot(kind));
            breakdown
                .rounds
                .last_mut()
                .filter(|_| round.is_some())
                .into_iter()
                .for_each(|waits| extend(waits.slot(kind)));
        }
        if let Some(round) = round {
            extend(&mut round.duration);
            round.end_time = now;
        }
        self
    }
}
