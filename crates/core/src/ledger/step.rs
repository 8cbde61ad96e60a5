//! Finds the step that a Fact is about, and keeps its session and round true to what changed.

use super::step_record::Ending;
use super::{Context, Ledger, StepRecord};
use crate::fact::{Detail, End, StepChange, TextEdit, ToolChange};
use crate::snapshot::{Attempt, Millis, Status, StepKind, Usage};

/// A provider's outage can last for hundreds of retries, which all say the same.
const MOST_RETRY_REASONS: usize = 10;

impl Ledger {
    pub(super) fn change_step(&mut self, context: Context, id: &str, change: StepChange) {
        let known = self.sessions.get(context.session).and_then(|session| session.steps.get(id));
        let change = match change {
            StepChange::UnlessAbandoned(_) if known.is_some_and(|record| record.trace.ending == Ending::Abandoned) => {
                return;
            }
            StepChange::UnlessAbandoned(change) => *change,
            change => change,
        };
        if known.is_none() && matches!(change, StepChange::Tool(_, ToolChange::Pruned)) {
            return self.note_pruning(context);
        }
        let is_delta = matches!(change, StepChange::Text { edit: TextEdit::Append(_), .. });
        if is_delta && known.is_some_and(|record| !record.trace.text.takes_deltas_from(context.by)) {
            return;
        }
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
                self.claim_request(context, index);
            }
            StepChange::RequestSent => record.send_request(context.at),
            StepChange::Text { part, channel, edit } => {
                record.edit_text(context, part, channel, edit, detail == Detail::Full);
            }
            StepChange::Output if record.is_running() && record.step.first_token_latency.is_some() => {
                record.mark_output(context.at);
            }
            StepChange::PrintsInto { call, file } if record.is_running() => {
                record.parts().1.output_files.insert(call, file);
            }
            StepChange::Output | StepChange::Heard | StepChange::PrintsInto { .. } | StepChange::UnlessAbandoned(_) => {
            }
            StepChange::Used { key, usage } => {
                let (before, after) = record.set_usage(key, usage);
                session.spent = session.spent.plus(after).minus(before);
            }
            StepChange::CachedForAnHour(tokens) => record.parts().0.cache_write_1h = Some(tokens),
            StepChange::MissedCache(part) => record.parts().0.cache_miss = Some(part),
            StepChange::ServedAt(speed) => record.parts().0.speed = Some(speed),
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
                if may_end {
                    let outcome = End { message: outcome_text.unwrap_or_default(), ..outcome };
                    session.end_step(index, context.at, &outcome, finish, tentative);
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

    /// 1.x opens a step before it asks whether the request may leave. If it may not, that step is known to be free.
    pub(super) fn note_unsent_request(&mut self, context: Context) {
        let Some(index) = self.own_open_steps(context).last() else { return };
        let step = &self.session(context.session).steps[index].step;
        if step.usage.tokens.is_none() && step.attempts.iter().all(|attempt| attempt.first_output_at.is_none()) {
            let id = step.id.clone();
            self.change_step(context, &id, StepChange::Used { key: String::new(), usage: Usage::ZERO });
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
        if step.retry_reasons.len() < MOST_RETRY_REASONS {
            step.retry_reasons.push(reason.clone());
        }
        *step.retries.get_or_insert(0) += 1;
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
        let own = self.own_open_steps(context).last();
        let session = self.session(context.session);
        let own = own.map(|index| &session.steps[index]);
        let left = session.steps.values().next_back().filter(|record| record.trace.ending == Ending::Abandoned);
        own.or(left).map(|record| record.step.id.clone())
    }

    /// Any news of an unseen step opens it, since a stream may begin anywhere.
    fn find_or_open_step(&mut self, context: Context, id: &str, change: &StepChange) -> usize {
        let is_root = context.session == self.root;
        let (is_first, sees_retries) = (self.last_work.is_none(), !self.settings.imported);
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
                session.steps.insert_full(id.into(), StepRecord::new(id, context, round, sees_retries.then_some(0))).0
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
            self.count_lines_if_changed();
        }
        index
    }
}
