//! One session tree, kept in step with its files, which other processes may be writing too.
//!
//! It is a state machine with no thread and no clock. Its owner feeds it events, asks what is `due`, runs the jobs
//! that it hands out and brings back the results. Events reach the log in every state.
//!
//! ```text
//! Unloaded → Loading → Ready ⇄ Writing        Loading → Unloaded   the files can't be read
//!               ↓                             Ready, Writing → Unloaded   another writer's snapshot is there
//!             Frozen
//! ```

mod backoff;
mod job;
mod own_lines;
mod pace;
mod schedule;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::time::Instant;

use metrics_core::fact::{RecorderChange, Settings};
use metrics_core::ledger::Ledger;
use metrics_core::mask::Redactor;
use metrics_core::snapshot::{Millis, Notice};
use metrics_core::source::opencode::{Condenser, Event, recorder_event};
use metrics_core::tree::{LogPosition, survivors_event};
use metrics_store::checkpoint::Checkpoint;
use metrics_store::disk::Disk;
use metrics_store::files::Stamp;
use metrics_store::journal;

pub use job::Done;
pub use pace::Interval;
pub use schedule::Urgency;

use self::backoff::Backoff;
use self::job::Loaded;
use self::own_lines::OwnLines;
use self::pace::{Pace, Situation};
use crate::clock::Now;

/// How much of its own lines a recording holds at most, when no file will take them.
const MAX_OWN_BYTES: usize = 64 << 20;
/// The same for lines that the log and the tree both have, which are only needed if the log is pruned.
const MAX_SPARE_BYTES: usize = 8 << 20;

pub struct Recording {
    pub disk: Arc<dyn Disk>,
    /// For its owner to take and tell.
    pub problems: Vec<Problem>,
    setup: Setup,
    state: State,
    redactor: Option<Redactor>,
    condenser: Condenser,
    own: OwnLines,
    /// The first of our lines that no tree has seen, while there is no tree to show them to.
    first_unseen: u64,
    /// The tree has something that the snapshot lacks.
    is_changed: bool,
    last_event: Instant,
    pace: Pace,
    live: LiveFile,
    /// Each file fails and recovers by itself, so that neither holds up the other.
    log_backoff: Backoff,
    snapshot_backoff: Backoff,
}

pub struct Setup {
    pub root: String,
    pub recorder: String,
    pub settings: Settings,
    pub logs_events: bool,
    pub interval: Interval,
    /// The number of its first line, higher than any that this recorder has used for this session before.
    pub first_line: u64,
}

enum State {
    /// The tree must be built from the files. It keeps an earlier tree, in case they are gone.
    Unloaded(Option<Checkpoint>),
    Loading(Option<Checkpoint>),
    Ready(Checkpoint),
    Writing {
        checkpoint: Checkpoint,
        began: Instant,
        shows: Situation,
    },
    /// A newer release wrote the snapshot, so only the log grows.
    Frozen(Checkpoint),
}

#[derive(Default)]
struct LiveFile {
    is_behind: bool,
    is_being_written: bool,
    /// `None` when there is no such file.
    written: Option<Instant>,
}

pub enum Problem {
    Read(io::Error),
    WriteLog(io::Error),
    WriteSnapshot(io::Error),
    NewerRelease,
    /// It is in the snapshot's diagnostics too.
    Noticed(Notice),
}

impl Recording {
    /// `at` is when its first event arrived.
    pub fn open(setup: Setup, disk: Arc<dyn Disk>, at: Millis, now: Now) -> Self {
        let mut recording = Self {
            disk,
            problems: Vec::new(),
            state: State::Unloaded(None),
            redactor: setup.settings.redact.then(Redactor::default),
            condenser: Condenser::default(),
            own: OwnLines::new(setup.first_line),
            first_unseen: setup.first_line,
            is_changed: false,
            last_event: now.instant,
            pace: Pace::new(setup.interval, now.instant),
            live: LiveFile::default(),
            log_backoff: Backoff::default(),
            snapshot_backoff: Backoff::default(),
            setup,
        };
        let disk = recording.disk.clone();
        let foreign =
            (recording.setup.logs_events && journal::is_foreign(&*disk).unwrap_or(false)).then(|| disk.set_log_aside());
        recording.attach(at, now);
        if disk.snapshot_stamp().is_some() || journal::length(&*disk).is_ok_and(|length| length > 0) {
            if let Some(change) = disk.last_alive() {
                recording.note(&change, at, now);
            }
            let mut alive = disk.living_recorders();
            alive.push(recording.setup.recorder.clone());
            recording.record(&survivors_event(&recording.setup.root, &alive), at, now);
        }
        match foreign {
            Some(Ok(path)) => {
                recording.warn(
                    Notice::FileSetAside {
                        path: path.display().to_string(),
                        problem: "not an event log of this plugin".into(),
                    },
                    now,
                );
            }
            Some(Err(error)) => recording.problems.push(Problem::WriteLog(error)),
            None => {}
        }
        recording
    }

    /// `None` until it is loaded.
    pub fn ledger(&self) -> Option<&Ledger> {
        match &self.state {
            State::Ready(checkpoint) | State::Writing { checkpoint, .. } | State::Frozen(checkpoint) => {
                Some(&checkpoint.tree.ledger)
            }
            State::Unloaded(_) | State::Loading(_) => None,
        }
    }

    pub fn ledger_mut(&mut self) -> Option<&mut Ledger> {
        self.state.loaded().map(|checkpoint| &mut checkpoint.tree.ledger)
    }

    pub fn recorder(&self) -> &str {
        &self.setup.recorder
    }

    pub fn next_line(&self) -> u64 {
        self.own.next_number()
    }

    pub fn record(&mut self, event: &Event, at: Millis, now: Now) {
        let Some(redactor) = &mut self.redactor else { return self.keep(event, at, now) };
        // Of tools' descriptions only sizes and digests are kept, and a mask would change those.
        let measured = (event.kind() == "metrics.tools").then(|| self.condenser.condense(event)).flatten();
        for (event, at) in redactor.mask(measured.as_ref().unwrap_or(event), at) {
            self.keep(&event, at, now);
        }
    }

    /// Records the last words of unfinished texts, which masking holds back.
    fn release_held_words(&mut self, now: Now) {
        for (event, at) in self.redactor.as_mut().map(Redactor::flush).unwrap_or_default() {
            self.keep(&event, at, now);
        }
    }

    fn keep(&mut self, event: &Event, at: Millis, now: Now) {
        let condensed = self.condenser.condense(event);
        let (event, by) = (condensed.as_ref().unwrap_or(event), &self.setup.recorder);
        self.last_event = now.instant;
        match self.state.loaded() {
            Some(Checkpoint { tree, .. }) => {
                if !tree.apply(event, at, by) {
                    return;
                }
                tree.hold_line(by, self.own.push(event, at, by));
                self.first_unseen = self.own.next_number();
            }
            None => _ = self.own.push(event, at, by),
        }
        self.mark_changed();
    }

    /// Takes in what other processes have written, and ends what dead ones left open. Call it before new events.
    pub fn refresh(&mut self, now: Now) {
        // During work, other writers' events reach us through the log. Their snapshot is checked when ours is due.
        if !self.is_working() {
            self.unload_if_replaced();
        }
        self.catch_up(now);
    }

    /// Call it after new events.
    pub fn write_log(&mut self, now: Now) {
        if let Some(ledger) = self.ledger() {
            self.pace.observe(Situation::of(ledger), now.instant);
        }
        if !self.setup.logs_events {
            if self.own.size() > MAX_OWN_BYTES {
                self.own.keep_usage();
                self.own.shrink(MAX_OWN_BYTES / 2);
            }
            return self.own.skip_log();
        }
        let mut unplaced = LogPosition::default();
        let position = self.state.loaded().map_or(&mut unplaced, |checkpoint| &mut checkpoint.position);
        match self.own.write_log(&*self.disk, position) {
            // A snapshot written meanwhile doesn't know that the log has caught up with it.
            Ok(()) => self.is_changed |= self.log_backoff.succeed(),
            Err(error) => {
                self.problems.push(Problem::WriteLog(error));
                self.log_backoff.fail(now.instant);
            }
        }
        if self.own.size() > MAX_SPARE_BYTES && self.own.is_logged() && self.ledger().is_some() {
            self.own.shrink(MAX_SPARE_BYTES / 4);
        }
        if self.own.size() > MAX_OWN_BYTES && self.own.shrink(MAX_OWN_BYTES / 2) {
            self.warn(Notice::LogIncomplete, now);
        }
    }

    pub fn finish(&mut self, done: Done, now: Now) {
        match done {
            Done::Loaded(result) => self.finish_load(result, now),
            Done::WroteSnapshot(result) => self.finish_write(result.map(|done| done.map(|(stamp, _)| stamp)), now),
            Done::WroteLive => self.live.is_being_written = false,
        }
    }

    fn finish_load(&mut self, result: io::Result<Box<Loaded>>, now: Now) {
        let earlier = self.state.take();
        let Loaded { checkpoint, is_ahead, is_from_newer_release, warning } = match result {
            Ok(loaded) => *loaded,
            Err(error) => {
                self.state = State::Unloaded(earlier);
                self.problems.push(Problem::Read(error));
                return self.snapshot_backoff.fail(now.instant);
            }
        };
        // If the snapshot is gone, the tree in memory is kept, because the log alone may lack the beginning.
        let mut checkpoint = match earlier {
            Some(earlier) if checkpoint.stamp.is_none() => Checkpoint { stamp: None, ..earlier },
            Some(earlier) => {
                let mut checkpoint = checkpoint;
                checkpoint.tree.ledger.disk_reads = earlier.tree.ledger.disk_reads;
                checkpoint
            }
            None => checkpoint,
        };
        let tree = &mut checkpoint.tree;
        // Our lines may hold text that the other writer's options keep and ours don't.
        if tree.ledger.settings.detail > self.setup.settings.detail {
            tree.ledger.settings.detail = self.setup.settings.detail;
        }
        for line in self.own.iter() {
            let is_unseen = line.number >= Some(self.first_unseen);
            self.is_changed |= if is_unseen { tree.take_line(&line) } else { tree.replay(&line) };
        }
        self.first_unseen = self.own.next_number();
        self.is_changed |= is_ahead;
        let is_set_up = tree.ledger.settings.detail == self.setup.settings.detail;
        self.state = if is_from_newer_release { State::Frozen(checkpoint) } else { State::Ready(checkpoint) };
        self.problems.extend(is_from_newer_release.then_some(Problem::NewerRelease));
        if !is_set_up {
            self.attach(now.wall, now);
        }
        if let Some(warning) = warning {
            self.warn(warning, now);
        }
        self.catch_up(now);
        self.write_log(now);
    }

    fn finish_write(&mut self, result: io::Result<Option<Stamp>>, now: Now) {
        let State::Writing { mut checkpoint, began, shows } = std::mem::replace(&mut self.state, State::Unloaded(None))
        else {
            return;
        };
        self.is_changed |= !matches!(result, Ok(Some(_)));
        self.state = match result {
            Ok(Some(stamp)) => {
                checkpoint.stamp = Some(stamp);
                if shows == Situation::Resting {
                    self.live.written = None;
                }
                self.pace.wrote(began, stamp.length, shows);
                self.own.finish_checkpoint();
                self.snapshot_backoff.succeed();
                State::Ready(checkpoint)
            }
            Ok(None) => State::Unloaded(Some(checkpoint)),
            Err(error) => {
                self.problems.push(Problem::WriteSnapshot(error));
                self.snapshot_backoff.fail(now.instant);
                State::Ready(checkpoint)
            }
        };
    }

    fn catch_up(&mut self, now: Now) {
        let Some(Checkpoint { tree, position, .. }) = self.state.loaded() else { return };
        let caught_up = if self.setup.logs_events { journal::catch_up(&*self.disk, tree, position) } else { Ok(false) };
        let abandoned = tree.ledger.abandoned_work(|by| by != self.setup.recorder && !self.disk.is_alive(by));
        match caught_up {
            Ok(true) => self.mark_changed(),
            Ok(false) => {}
            Err(error) => self.problems.push(Problem::Read(error)),
        }
        for change in abandoned.as_ref().and_then(|_| self.disk.last_alive()).into_iter().chain(abandoned) {
            self.note(&change, now.wall, now);
        }
    }

    fn unload_if_replaced(&mut self) {
        if let State::Ready(Checkpoint { stamp, .. }) = &self.state
            && self.disk.snapshot_stamp().is_some_and(|found| Some(found) != *stamp)
        {
            self.state = State::Unloaded(self.state.take());
        }
    }

    fn mark_changed(&mut self) {
        (self.is_changed, self.live.is_behind) = (true, true);
    }

    fn attach(&mut self, at: Millis, now: Now) {
        let (recorder, settings) = (self.setup.recorder.clone(), Box::new(self.setup.settings.clone()));
        self.note(&RecorderChange::Attached { recorder, settings }, at, now);
    }

    fn warn(&mut self, notice: Notice, now: Now) {
        self.note(&RecorderChange::Noticed(notice.clone()), now.wall, now);
        self.problems.push(Problem::Noticed(notice));
    }

    fn note(&mut self, change: &RecorderChange, at: Millis, now: Now) {
        self.record(&recorder_event(&self.setup.root, change), at, now);
    }
}

impl State {
    fn loaded(&mut self) -> Option<&mut Checkpoint> {
        match self {
            Self::Ready(checkpoint) | Self::Writing { checkpoint, .. } | Self::Frozen(checkpoint) => Some(checkpoint),
            Self::Unloaded(_) | Self::Loading(_) => None,
        }
    }

    /// Takes whatever tree it has, for the next state to hold.
    fn take(&mut self) -> Option<Checkpoint> {
        match std::mem::replace(self, Self::Unloaded(None)) {
            Self::Ready(checkpoint) | Self::Writing { checkpoint, .. } | Self::Frozen(checkpoint) => Some(checkpoint),
            Self::Unloaded(earlier) | Self::Loading(earlier) => earlier,
        }
    }
}
