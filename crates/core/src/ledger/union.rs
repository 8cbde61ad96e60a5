//! Adds what another witness of the same tree saw: another folder's recorder, or an import.
//!
//! Records are matched by id. A witness can add a step or fill an unknown, and never takes one away.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::step_record::Ending;
use super::{Ledger, RoundRecord, Session, StepRecord};
use crate::snapshot::{Decision, Millis, Notice, Status, StopCause, Usage};
use crate::span::Span;

/// What one session has gained from the other witness.
#[derive(Default)]
struct Gain {
    /// The windows of the steps that were added or replaced.
    windows: Vec<Span>,
    /// Spend that this witness had no step for, though it lies in the time that its bill covers.
    learned: Usage,
    /// The same for the other witness.
    taught: Usage,
    shares_steps: bool,
}

/// For each of a witness's rounds, its number in the union.
type RoundNumbers = Vec<Option<u64>>;

impl Ledger {
    /// Returns whether `other` knew of any work that this ledger did not.
    pub fn absorb(&mut self, mut other: Self) -> bool {
        // A recorder at work will hear the rest of its round by itself, and better.
        if let Some(since) = self.working_since().filter(|_| other.settings.imported) {
            other.retain(|_, _, start| start < since);
            other.sessions.values_mut().for_each(|session| session.bill = super::bill::Bill::default());
        }
        self.settings.batch = self.settings.batch.take().or(other.settings.batch.clone());
        let (own_end, own_rounds) = (self.last_work, self.rounds.len());
        let numbers = self.absorb_rounds(&other);
        let mut gains: IndexMap<String, Gain> = IndexMap::new();
        for id in other.sessions.keys() {
            gains.insert(id.clone(), self.absorb_steps(id, &other, &numbers, own_end));
        }
        let has_gained = self.rounds.len() > own_rounds
            || gains.values().any(|gain| !gain.windows.is_empty() || !gain.learned.is_nothing());
        if !has_gained && self.settings.imported && other.settings.imported {
            return false;
        }
        self.charge_unseen_subagents_to_root(&other, &mut gains);
        let mut windows = Vec::new();
        for (id, gain) in gains {
            let (session, theirs) = (self.session(&id), &other.sessions[&id]);
            session.absorb_work(theirs, &gain.windows);
            session.bill.absorb(&theirs.bill, [gain.learned, gain.taught], gain.shares_steps);
            if other.settings.imported {
                session.bill.trust_steps();
            }
            windows.extend(gain.windows);
        }
        self.absorb_silences(&other.silences, windows);
        self.absorb_quota_hits(&other.quota_hits);
        self.last_work = self.sessions.values().map(|session| session.last_work).chain(own_end).max();
        self.absorb_notes(other);
        has_gained
    }

    /// Keeps only the prompts and steps for which `keep(session, id, start)` holds.
    pub fn retain(&mut self, keep: impl Fn(&str, &str, Millis) -> bool) {
        let before: Vec<String> = self.rounds.keys().cloned().collect();
        self.rounds.retain(|id, round| keep(&self.root, id, round.start));
        self.renumber_rounds(&before);
        for (id, session) in &mut self.sessions {
            session.steps.retain(|step, record| keep(id, step, record.step.start_time));
            session.recount();
        }
    }

    /// Drops the work that began before `at`, as if it had never been heard of.
    pub fn forget_before(&mut self, at: Millis) {
        self.retain(|_, _, start| start >= at);
        self.sessions.retain(|id, session| *id == self.root || session.last_work >= at);
        for session in self.sessions.values_mut() {
            session.worked.retain(|span| span.1 >= at);
            session.worked.iter_mut().for_each(|span| span.0 = span.0.max(at));
            session.errors.retain(|(failed, _)| *failed >= at);
        }
        self.silences.retain(|silence| silence.0 >= at);
        self.quota_hits.retain(|hit| hit.at >= at);
    }

    /// Gives prompts and steps new ids where `rename(session, id, start)` has one. Of tries that come to share an id, the
    /// last stays, unless the first is a recording of them all.
    pub fn rename(&mut self, rename: impl Fn(&str, &str, Millis) -> Option<String>) {
        let rounds = std::mem::take(&mut self.rounds).into_iter();
        self.rounds = rounds.map(|(id, round)| (rename(&self.root, &id, round.start).unwrap_or(id), round)).collect();
        for (session_id, session) in &mut self.sessions {
            for (id, mut record) in std::mem::take(&mut session.steps) {
                if let Some(new) = rename(session_id, &id, record.step.start_time) {
                    record.parts().0.id = new;
                }
                let first = session.steps.get(&record.step.id).map(|first| &first.step);
                if !first.is_some_and(|first| first.retries > Some(0) && first.usage.tokens.is_some()) {
                    session.steps.insert(record.step.id.clone(), record);
                }
            }
            session.recount();
        }
    }

    /// Marks the root's prompts and steps as reverted where `is_gone(id)` holds.
    pub fn mark_reverted(&mut self, is_gone: impl Fn(&str) -> bool) {
        self.rounds.iter_mut().for_each(|(id, round)| round.reverted |= is_gone(id));
        let steps = self.sessions[0].steps.values_mut();
        steps.filter(|record| is_gone(&record.step.id)).for_each(StepRecord::mark_reverted);
    }

    /// Rounds that an earlier import has put in a batch stay there, in both ledgers. Only new rounds get this one's.
    pub fn keep_batches_of(&mut self, earlier: &mut Self) {
        let (own, theirs) = (self.batch(), earlier.batch());
        earlier.rounds.values_mut().for_each(|round| round.batch = round.batch.take().or(theirs.clone()));
        for round in self.rounds.values_mut().filter(|round| Some(round.start) <= earlier.last_work) {
            round.batch =
                earlier.round_at(round.start).and_then(|number| earlier.rounds[number as usize - 1].batch.clone());
        }
        let latest = self.rounds.last().and_then(|(_, round)| round.batch.clone());
        self.settings.batch = latest.clone().or(self.settings.batch.take());
        for round in self.rounds.values_mut().chain(earlier.rounds.values_mut()) {
            round.batch.take_if(|batch| Some(&*batch) == latest.as_ref().or(own.as_ref()));
        }
    }

    /// Whether some session's work ended because its recorder went away.
    pub fn has_abandoned_work(&self) -> bool {
        self.sessions.values().any(|session| session.abandoned)
    }

    fn working_since(&self) -> Option<Millis> {
        let busy = self.sessions.values().filter_map(|session| Some(session.busy.as_ref()?.since));
        let open = self.sessions.values().flat_map(Session::open_steps).map(|record| record.step.start_time);
        busy.chain(open).min()
    }

    fn absorb_rounds(&mut self, other: &Self) -> RoundNumbers {
        let before: Vec<String> = self.rounds.keys().cloned().collect();
        let unknown = other.rounds.iter().filter(|(id, _)| !self.rounds.contains_key(*id));
        let added: Vec<_> = unknown
            .map(|(id, round)| (id.clone(), RoundRecord { batch: self.batch_of(round, other), ..round.clone() }))
            .collect();
        self.rounds.extend(added);
        self.rounds.sort_by(|_, left, _, right| left.start.cmp(&right.start));
        self.renumber_rounds(&before);
        self.round_numbers(other.rounds.keys())
    }

    /// A recorder knows in which batch a round ran. A round that none heard stays in the batch of the round before it.
    fn batch_of(&self, round: &RoundRecord, witness: &Self) -> Option<String> {
        let batch = match self.round_at(round.start) {
            _ if self.settings.imported => return round.batch.clone(),
            _ if !witness.settings.imported => round.batch.clone().or_else(|| witness.batch()),
            Some(number) => return self.rounds[number as usize - 1].batch.clone(),
            None => None,
        };
        (batch != self.batch()).then(|| batch.unwrap_or_default())
    }

    fn round_numbers<'a>(&self, ids: impl Iterator<Item = &'a String>) -> RoundNumbers {
        ids.map(|id| Some(self.rounds.get_index_of(id)? as u64 + 1)).collect()
    }

    /// Steps name their round by its number. `before` are the rounds' ids as they were when those numbers were given.
    fn renumber_rounds(&mut self, before: &[String]) {
        let numbers = self.round_numbers(before.iter());
        for record in self.sessions.values_mut().flat_map(|session| session.steps.values_mut()) {
            let round = renumbered(record.step.round, &numbers);
            if round != record.step.round {
                record.parts().0.round = round;
            }
        }
    }

    fn absorb_steps(&mut self, id: &str, other: &Self, numbers: &RoundNumbers, own_end: Option<Millis>) -> Gain {
        let (theirs, mut gain) = (&other.sessions[id], Gain::default());
        if !self.sessions.contains_key(id) {
            self.session(id).parent.clone_from(&theirs.parent);
        }
        for own in self.sessions[id].steps.values().filter(|own| Some(own.step.start_time) <= other.last_work) {
            let known = theirs.steps.get(&own.step.id).map_or(Usage::UNKNOWN, |record| record.step.usage);
            gain.taught = gain.taught.plus(if known.tokens.is_none() { own.step.usage } else { Usage::UNKNOWN });
        }
        let mut setups = HashMap::new();
        for (step_id, record) in &theirs.steps {
            let own = self.sessions[id].steps.get(step_id);
            gain.shares_steps |= own.is_some();
            if own.is_some_and(StepRecord::is_running) {
                continue;
            }
            if own.is_none_or(|own| own.step.usage.tokens.is_none()) && Some(record.step.start_time) <= own_end {
                gain.learned = gain.learned.plus(record.step.usage);
            }
            if own.is_some_and(|own| !own.gives_way_to(record)) {
                self.session(id).steps[step_id].fill_usage(record);
                continue;
            }
            let (mut taken, own) = (record.clone(), own.cloned());
            let step = taken.parts().0;
            step.round = renumbered(step.round, numbers);
            if let Some(request) = &mut step.request {
                let copy = || self.requests.store.copy_setup(&other.requests.store.requests, request.setup);
                request.setup = *setups.entry(request.setup).or_insert_with(copy);
            }
            if let Some(own) = own {
                step.request = own.step.request.or(step.request);
                self.end_round_as(step.round, other);
                taken.fill_usage(&own);
            } else if id == self.root && Some(step.end_time()) > own_end {
                self.end_round_as(step.round, other);
            }
            gain.windows.push(Span(taken.step.start_time, taken.step.end_time()));
            self.session(id).steps.insert(step_id.clone(), taken);
        }
        let session = self.session(id);
        if !gain.windows.is_empty() {
            session.steps.sort_by(|_, left, _, right| left.step.start_time.cmp(&right.step.start_time));
        }
        session.recount();
        gain
    }

    /// The witness that saw more of a round knows how it ended.
    fn end_round_as(&mut self, number: Option<u64>, other: &Self) {
        if let Some((id, round)) = number.and_then(|number| self.rounds.get_index_mut(number as usize - 1))
            && let Some(theirs) = other.rounds.get(id)
        {
            round.outcome = theirs.outcome;
        }
    }

    /// A transcript's bill covers its subagents too, also one whose file is gone.
    fn charge_unseen_subagents_to_root(&self, other: &Self, gains: &mut IndexMap<String, Gain>) {
        let (mut learned, mut taught) = (Usage::UNKNOWN, Usage::UNKNOWN);
        for (id, session) in self.sessions.iter().skip(1) {
            match gains.get(id) {
                Some(gain) if gain.shares_steps => {}
                Some(gain) => (learned, taught) = (learned.plus(gain.learned), taught.plus(gain.taught)),
                None if Some(session.last_work) <= other.last_work => taught = taught.plus(session.spent),
                None => {}
            }
        }
        let root = &mut gains[&self.root];
        if self.settings.imported {
            root.learned = root.learned.plus(learned);
        }
        if other.settings.imported {
            root.taught = root.taught.plus(taught);
        }
    }

    /// What seemed a silence to one witness is none if the other saw work in it.
    fn absorb_silences(&mut self, theirs: &[Span], mut windows: Vec<Span>) {
        windows.sort_unstable();
        let mut reached = Millis::MIN;
        for window in &mut windows {
            reached = reached.max(window.1);
            window.1 = reached;
        }
        self.silences.retain(|&silence| !overlaps(&windows, silence));
        self.silences.extend(theirs.iter().filter(|&&silence| overlaps(&windows, silence)));
        self.silences.sort_unstable();
    }

    fn absorb_notes(&mut self, other: Self) {
        let is_later = other.last_work >= self.last_work;
        self.directory = self.directory.take().or(other.directory);
        self.forked |= other.forked;
        self.forked_from = self.forked_from.take().or(other.forked_from);
        self.title_labels = other.title_labels.then(std::mem::take(&mut self.title_labels));
        self.metadata_labels = other.metadata_labels.then(std::mem::take(&mut self.metadata_labels));
        if self.plan.writes() == 0 {
            self.plan = other.plan;
        }
        for (id, ask) in other.asks.into_iter().filter(|(_, ask)| ask.decision != Decision::Pending) {
            self.asks.entry(id).or_insert(ask);
        }
        for (id, run) in other.notes.external_runs {
            self.notes.external_runs.entry(id).or_insert(run);
        }
        let (own, theirs) = (&mut self.notes.diagnostics, other.notes.diagnostics);
        own.malformed_events = own.malformed_events.max(theirs.malformed_events);
        own.dropped_events = own.dropped_events.max(theirs.dropped_events);
        let mut notices = std::mem::take(&mut own.notices);
        // The host's own store has the steps that a recorder missed.
        if other.settings.imported && !self.settings.imported {
            notices.retain(
                |notice| !matches!(notice, Notice::StreamBroke { at } if is_later || Some(*at) < other.last_work),
            );
        }
        for notice in theirs.notices {
            if !notices.contains(&notice) {
                notices.push(notice);
            }
        }
        let found: HashSet<_> =
            self.sessions.iter().filter(|(_, seen)| !seen.steps.is_empty()).map(|(id, _)| id).collect();
        notices
            .retain(|notice| !matches!(notice, Notice::SubagentMissing { session_id } if found.contains(session_id)));
        own.warnings = notices.iter().map(Notice::to_string).collect();
        own.notices = notices;
    }
}

impl Session {
    pub(super) fn recount(&mut self) {
        self.open = (0..self.steps.len()).filter(|&index| self.steps[index].is_running()).collect();
        self.spent = self.steps.values().fold(Usage::UNKNOWN, |sum, record| sum.plus(record.step.usage));
    }

    /// Takes over the stretches of work in which the steps with these `windows` lie.
    fn absorb_work(&mut self, theirs: &Self, windows: &[Span]) {
        self.title = self.title.take().or(theirs.title.clone());
        self.agent = self.agent.take().or(theirs.agent.clone());
        self.model = self.model.take().or(theirs.model.clone());
        let Some(end) = windows.iter().map(|window| window.1).max() else { return };
        let mut starts: Vec<Millis> = windows.iter().map(|window| window.0).collect();
        starts.sort_unstable();
        let has_step =
            |span: &&Span| starts.get(starts.partition_point(|&at| at < span.0)).is_some_and(|&at| at <= span.1);
        let taken: Vec<Span> = theirs.worked.iter().filter(has_step).copied().collect();
        let is_taken = |at: Millis| taken.iter().any(|span| (span.0..=span.1).contains(&at));
        let errors = theirs.errors.iter().filter(|error| is_taken(error.0) && !self.errors.contains(error));
        self.errors.extend(errors.cloned().collect::<Vec<_>>());
        self.worked.extend(taken);
        self.worked.sort_unstable();
        self.worked.dedup();
        let has_last_step = self.steps.last().is_some_and(|(_, record)| record.step.end_time() <= end);
        if has_last_step && self.busy.is_none() {
            (self.outcome, self.abandoned, self.busy) = (theirs.outcome, theirs.abandoned, theirs.busy.clone());
            self.last_work = self.last_work.max(theirs.last_work).max(end);
        }
    }
}

impl StepRecord {
    /// Whether `other` saw this step to its end, and this record did not.
    fn gives_way_to(&self, other: &Self) -> bool {
        let is_cut = self.trace.cause.is_some_and(StopCause::may_be_undone);
        is_cut
            && other.trace.ending != Ending::Abandoned
            && other.step.status == Status::Completed
            && other.step.usage.tokens.is_some()
    }
}

fn renumbered(round: Option<u64>, numbers: &RoundNumbers) -> Option<u64> {
    *numbers.get((round? as usize).checked_sub(1)?)?
}

/// `windows` are in order of both their starts and their ends.
fn overlaps(windows: &[Span], span: Span) -> bool {
    windows.get(windows.partition_point(|window| window.1 <= span.0)).is_some_and(|window| window.0 < span.1)
}
