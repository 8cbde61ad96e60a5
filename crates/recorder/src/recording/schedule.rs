//! What a recording has to do next, and when.

use std::time::{Duration, Instant};

use metrics_store::journal;

use super::job::{Job, Load};
use super::pace::Situation;
use super::{Recording, Setup, State};
use crate::clock::Now;

/// Leaves time for the write, so that the file is never 2 s old.
const LIVE_PAUSE: Duration = Duration::from_millis(1500);
/// After this silence, the words that masking holds back are recorded. It is longer than the bridge joins deltas for,
/// so a text that is still streaming is not cut in the middle of a word.
const HELD_WORD_PAUSE: Duration = Duration::from_millis(1500);
/// With the event log off, a snapshot is written once this much is in memory alone, whatever the interval.
const MAX_UNSAVED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// An idle tree waits this long, in case more of its events are queued.
    Usual(Duration),
    Flushing,
    /// Its instance is gone: write at once, but don't keep trying.
    Closing,
}

impl Recording {
    pub fn last_event(&self) -> Instant {
        self.last_event
    }

    pub fn is_working(&self) -> bool {
        self.ledger().is_none_or(metrics_core::ledger::Ledger::is_working)
    }

    pub fn is_logged(&self) -> bool {
        self.setup.logs_events && self.own.is_logged()
    }

    /// Whether the snapshot on disk says all that the tree does.
    pub fn is_checkpointed(&self) -> bool {
        !self.live.is_being_written
            && match &self.state {
                State::Ready(checkpoint) => !self.is_changed || !checkpoint.tree.ledger.has_work(),
                State::Frozen(_) => true,
                State::Unloaded(_) | State::Loading(_) | State::Writing { .. } => false,
            }
    }

    pub fn is_saved(&self) -> bool {
        self.is_checkpointed()
            && (self.own.is_logged() || !self.setup.logs_events)
            && !self.has_no_file()
            && self.held_words_due().is_none()
    }

    /// Whether all that is left to write has failed, and waits for another try.
    pub fn is_held_up(&self) -> bool {
        let backoff = if self.is_checkpointed() { &self.log_backoff } else { &self.snapshot_backoff };
        backoff.due().is_some() && !matches!(self.state, State::Loading(_) | State::Writing { .. })
            || self.has_no_file()
    }

    fn has_no_file(&self) -> bool {
        matches!(self.state, State::Frozen(_)) && !self.setup.logs_events
    }

    /// Lets the next attempt come at once, as a flush wants.
    pub fn lift_backoff(&mut self) {
        self.log_backoff.lift();
        self.snapshot_backoff.lift();
    }

    /// When `next_job` will next have something to do.
    pub fn due(&self, urgency: Urgency) -> Option<Instant> {
        [self.log_due(urgency), self.snapshot_due(urgency), self.live_due(urgency), self.held_words_due()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Call it until there is none. Each job's result goes to `finish`.
    pub fn next_job(&mut self, urgency: Urgency, now: Now) -> Option<Job> {
        let is_due = |due: Option<Instant>| due.is_some_and(|due| due <= now.instant);
        if matches!(urgency, Urgency::Flushing | Urgency::Closing) || is_due(self.held_words_due()) {
            self.release_held_words(now);
        }
        if is_due(self.log_due(urgency)) {
            self.log_backoff.lift();
            self.write_log(now);
        }
        if is_due(self.snapshot_due(urgency)) {
            self.snapshot_backoff.lift();
            self.unload_if_replaced();
            self.catch_up(now);
            self.write_log(now);
            return if self.ledger().is_some() { self.begin_write(now) } else { Some(self.begin_load()) };
        }
        if !is_due(self.live_due(urgency)) {
            return None;
        }
        let checkpoint = self.state.loaded()?;
        (self.live.is_behind, self.live.is_being_written, self.live.written) = (false, true, Some(now.instant));
        Some(Job::WriteLive(Box::new(checkpoint.tree.ledger.clone()), checkpoint.position.offset))
    }

    /// The job of loading, ahead of its turn, if it is waiting for that and the files are smaller than `size`.
    pub fn begin_small_load(&mut self, size: u64) -> Option<Job> {
        let files_size =
            || journal::length(&*self.disk).unwrap_or(0) + self.disk.snapshot_stamp().map_or(0, |stamp| stamp.length);
        let is_waiting = matches!(self.state, State::Unloaded(_)) && self.snapshot_backoff.due().is_none();
        (is_waiting && files_size() < size).then(|| self.begin_load())
    }

    fn begin_load(&mut self) -> Job {
        self.state = State::Loading(self.state.take());
        let Setup { root, recorder, .. } = &self.setup;
        Job::Load(Load { root: root.clone(), recorder: recorder.clone(), first_unseen: self.first_unseen })
    }

    fn begin_write(&mut self, now: Now) -> Option<Job> {
        // Another writer's lines may lie between the checkpoint's position and ours.
        self.catch_up(now);
        let checkpoint = self.state.take()?;
        let (job, shows) = (Job::WriteSnapshot(Box::new(checkpoint.clone())), Situation::of(&checkpoint.tree.ledger));
        self.state = State::Writing { checkpoint, began: now.instant, shows };
        self.is_changed = false;
        self.own.begin_checkpoint();
        Some(job)
    }

    fn held_words_due(&self) -> Option<Instant> {
        self.redactor.as_ref()?.is_holding().then(|| self.last_event + HELD_WORD_PAUSE)
    }

    fn log_due(&self, urgency: Urgency) -> Option<Instant> {
        if self.own.is_logged() {
            return None;
        }
        self.log_backoff.due().map_or(Some(self.last_event), |due| (urgency != Urgency::Closing).then_some(due))
    }

    fn snapshot_due(&self, urgency: Urgency) -> Option<Instant> {
        let is_loaded = match &self.state {
            State::Unloaded(_) => false,
            State::Ready(checkpoint) if self.is_changed && checkpoint.tree.ledger.has_work() => true,
            _ => return None,
        };
        // The write at idle deletes the live file, which must not come back after it.
        if self.live.is_being_written {
            return None;
        }
        if let Some(due) = self.snapshot_backoff.due() {
            return (urgency != Urgency::Closing).then_some(due);
        }
        let is_crowded = !self.setup.logs_events && self.own.not_checkpointed() > MAX_UNSAVED_BYTES;
        match urgency {
            Urgency::Usual(rest) if !self.is_working() => Some(self.last_event + rest),
            Urgency::Usual(_) if is_loaded && !is_crowded => self.pace.due(),
            _ => Some(self.last_event),
        }
    }

    fn live_due(&self, urgency: Urgency) -> Option<Instant> {
        let is_shown = match &self.state {
            State::Ready(checkpoint) | State::Writing { checkpoint, shows: Situation::Working(_), .. } => {
                checkpoint.tree.ledger.is_working() && checkpoint.tree.ledger.has_work()
            }
            _ => false,
        };
        let is_wanted = is_shown && self.live.is_behind && !self.live.is_being_written;
        self.live
            .written
            .map_or(Some(self.last_event), |last| match urgency {
                Urgency::Usual(_) => Some(last + LIVE_PAUSE),
                Urgency::Flushing | Urgency::Closing => Some(self.last_event),
            })
            .filter(|_| is_wanted)
    }
}
