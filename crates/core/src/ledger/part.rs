//! Cuts a ledger down to the work of some stretches of time, for reading and never for going on.

use super::{CallTrace, Ledger, RoundRecord, Session, StepRecord};
use crate::snapshot::{MetricsOutput, Millis, Status, Step, Usage};
use crate::span::Span;
use std::sync::Arc;

impl Ledger {
    /// As much of a ledger as the public members tell, for a snapshot that has no state.
    pub fn sketch(snapshot: &MetricsOutput) -> Self {
        let record = |step: &Arc<Step>| {
            let mut record = StepRecord { step: step.clone(), trace: Arc::default() };
            Arc::make_mut(&mut record.trace).calls = vec![CallTrace::default(); step.tools.len()];
            if step.reverted {
                record.mark_reverted();
            }
            (step.id.clone(), record)
        };
        let mut ledger = Self::new(&snapshot.header.session_id);
        ledger.sessions[0].steps = snapshot.steps.iter().map(record).collect();
        ledger.sessions[0].bill.overhead = snapshot.totals.overhead;
        ledger.sessions[0].bill.unrecorded = snapshot.totals.unrecorded;
        for child in &snapshot.subagents {
            let session = Session {
                agent: child.agent.clone(),
                model: child.model.clone(),
                steps: child.steps.iter().map(record).collect(),
                outcome: Some(child.status),
                ..Session::child_of(&child.parent_id)
            };
            ledger.sessions.insert(child.session_id.clone(), session);
        }
        ledger.rounds = snapshot.rounds.iter().map(|round| (round.id.clone(), RoundRecord::sketch(round))).collect();
        ledger.quota_hits.clone_from(&snapshot.quota_hits);
        ledger.notes.diagnostics = snapshot.diagnostics.clone();
        ledger.requests.store = super::request_store::RequestStore::restore(snapshot.requests.clone());
        ledger.settings.imported = snapshot.header.imported;
        ledger.last_work = Some(snapshot.header.end_time);
        ledger
    }

    /// Spend outside steps has no time of its own. It goes with the start of its round, or else with the run's `start`.
    pub fn overhead_within(&self, contains: impl Fn(Millis) -> bool, start: Millis) -> Usage {
        let rounds = self.rounds.values().filter_map(|round| Some((round.start, round.overhead_before?)));
        let marks: Vec<_> =
            [(start, Usage::ZERO)].into_iter().chain(rounds).chain([(Millis::MAX, self.overhead())]).collect();
        marks.windows(2).filter(|pair| contains(pair[0].0)).map(|pair| pair[1].1.minus(pair[0].1)).sum()
    }

    /// Keeps the steps that began in `spans`, which are in order. `start` is the whole run's.
    pub fn keep_within(&mut self, spans: &[Span], start: Millis) {
        let contains = |at: Millis| spans.iter().any(|span| span.contains(at));
        let clip = |whole: &[Span]| -> Vec<Span> {
            let pieces = whole.iter().flat_map(|whole| spans.iter().map(|span| whole.within(*span)));
            pieces.filter(|piece| piece.length() > 0).collect()
        };
        let (from, to) = (spans.first().map_or(0, |span| span.0), spans.last().map_or(0, |span| span.1));
        let now = self.last_work.unwrap_or(0);
        let starts: Vec<Millis> = self.rounds.values().map(|round| round.start).collect();
        let place = |step: &Step| (step.round? as usize).checked_sub(1).filter(|place| *place < starts.len());
        let mut is_kept: Vec<bool> = starts.iter().map(|start| contains(*start)).collect();
        let mut last_work = None;
        let overhead = self.overhead_within(contains, start);

        self.sessions.retain(|id, session| {
            let had_steps = !session.steps.is_empty();
            session.steps.retain(|_, StepRecord { step, .. }| {
                // A request can leave just before the host tells of its prompt.
                let began = place(step).map_or(step.start_time, |place| step.start_time.max(starts[place]));
                let end = if step.status == Status::Running { Millis::MAX } else { step.end_time() };
                if let Some(place) = place(step) {
                    is_kept[place] |= contains(began) || !clip(&[Span(began, end)]).is_empty();
                }
                contains(began)
            });
            session.recount();
            if to < Millis::MAX {
                session.end_work(now);
                session.awaiting_model = None;
            }
            session.worked = clip(&session.worked);
            session.errors.retain(|(at, _)| contains(*at));
            session.bill.overhead = Usage::UNKNOWN;
            let ends = session.steps.values().map(|record| record.step.end_time());
            last_work = ends.chain(session.worked.iter().map(|span| span.1)).chain(last_work).max();
            *id == self.root || !had_steps || !session.steps.is_empty() || session.is_working()
        });

        self.sessions[0].bill.overhead = overhead;
        let is_working = self.is_working();
        if let Some(last) = is_kept.last_mut() {
            *last |= is_working;
        }
        let mut kept = is_kept.iter();
        self.rounds.retain(|_, _| kept.next() == Some(&true));
        for round in self.rounds.values_mut().filter(|round| round.start < from) {
            (round.received, round.start) = (from, from);
        }
        let count = |so_far: &mut u64, is_kept: &bool| {
            *so_far += u64::from(*is_kept);
            Some(*so_far)
        };
        let numbers: Vec<u64> = is_kept.iter().scan(0, count).collect();
        for record in self.sessions.values_mut().flat_map(|session| session.steps.values_mut()) {
            let number = place(&record.step).map(|place| numbers[place]);
            if number != record.step.round {
                Arc::make_mut(&mut record.step).round = number;
            }
        }

        self.asks.retain(|_, record| contains(record.asked) || record.closed.is_none() && is_working);
        let waiting = self.asks.values().enumerate().filter(|(_, record)| record.closed.is_none());
        self.waiting = waiting.map(|(index, _)| index).collect();
        self.silences = clip(&self.silences);
        self.quota_hits.retain(|hit| contains(hit.at));
        let calls =
            || self.sessions.values().flat_map(|session| session.steps.values()).flat_map(|record| &record.step.tools);
        self.notes.external_runs.retain(|_, run| calls().any(|call| call.call_id == run.call_id));
        let last_start = self.rounds.last().map(|(_, round)| round.start);
        self.last_work = last_work.max(last_start).max(contains(now).then_some(now));
    }
}
