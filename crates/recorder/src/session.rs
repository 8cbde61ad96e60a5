//! One recorded session tree, kept in step with its two files, which other processes may be writing too.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Instance;
use super::backoff::Backoff;
use super::disk_reads::DiskReads;
use metrics_core::fact::RecorderChange;
use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::{Event, recorder_event};
use metrics_core::tree::{self, Tree};
use metrics_store::files::{self, Stamp};
use metrics_store::journal::Journal;
use metrics_store::snapshot_file::{self, ReadError, Written};
use metrics_store::{checkpoint, lock};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(2);
const MAX_STRETCHED_INTERVAL: Duration = Duration::from_secs(10);
/// The default interval grows in proportion to a snapshot's size above this.
const STRETCH_FROM_BYTES: f64 = 4.0 * 1024.0 * 1024.0;
/// Log lines that can't be written are given up beyond this; the snapshot still has what they said.
const MAX_PENDING_BYTES: usize = 64 << 20;

pub type Saved = io::Result<Written>;

pub struct Session {
    pub instance: Arc<Instance>,
    pub tree: Tree,
    pub disk_reads: DiskReads,
    /// When its latest event came.
    pub touched: Instant,

    recorder: String,
    path: PathBuf,
    journal: Journal,
    /// With the event log off, the lines since the last checkpoint, to apply again if another writer was first.
    unsaved: Vec<u8>,
    /// The version of the snapshot that the tree goes on from.
    base: Option<Stamp>,
    /// The tree must be built again from the files before it may be written.
    is_stale: bool,
    /// The tree holds all that the files held when it was built.
    is_loaded: bool,
    /// A newer release wrote the snapshot, so it is left alone.
    is_frozen: bool,
    is_attached: bool,
    is_changed: bool,
    /// While a write is under way: how much of `unsaved` it covers.
    writing: Option<usize>,
    last_write: Option<Instant>,
    /// Each file fails and recovers by itself, so that neither holds up the other.
    log_backoff: Backoff,
    snapshot_backoff: Backoff,
}

impl Session {
    pub fn new(root: &str, instance: Arc<Instance>, recorder: &str) -> Self {
        let folders = &instance.config.folders;
        Self {
            tree: Tree::new(root),
            disk_reads: DiskReads::default(),
            touched: Instant::now(),

            recorder: recorder.into(),
            path: folders.snapshot(root),
            journal: Journal::new(folders.event_log(root), 0),
            unsaved: Vec::new(),
            base: None,
            is_stale: true,
            is_loaded: false,
            is_frozen: false,
            is_attached: false,
            is_changed: false,
            writing: None,
            last_write: None,
            log_backoff: Backoff::default(),
            snapshot_backoff: Backoff::default(),
            instance,
        }
    }

    pub fn record(&mut self, event: &Event, at: Millis) {
        if !std::mem::replace(&mut self.is_attached, true) {
            let (ledger, settings) = (&self.tree.ledger, &self.instance.settings);
            if !ledger.notes.recorders.contains(&self.recorder) || ledger.settings != *settings {
                self.note(
                    &RecorderChange::Attached { recorder: self.recorder.clone(), settings: Box::new(settings.clone()) },
                    at,
                );
            }
        }
        if self.tree.apply(event, at, &self.recorder) {
            let lines = if self.instance.config.logs_events() { &mut self.journal.pending } else { &mut self.unsaved };
            tree::write_line(lines, event, at, &self.recorder);
            self.is_changed = true;
        }
    }

    pub fn note(&mut self, change: &RecorderChange, at: Millis) {
        self.record(&recorder_event(&self.tree.ledger.root, change), at);
    }

    /// Takes in what other processes have written, and ends what dead ones left open.
    pub fn refresh(&mut self, at: Millis) {
        // A write under way is about to change both the file and `unsaved`.
        let may_reload = self.writing.is_none() && !self.is_frozen;
        let has_moved_on =
            || !self.tree.ledger.is_working() && Stamp::at(&self.path).is_some_and(|found| Some(found) != self.base);
        let result = if may_reload && (self.is_stale || self.journal.is_interleaved || has_moved_on()) {
            self.reload(at)
        } else if self.instance.config.logs_events() && !self.journal.is_interleaved && !self.is_stale {
            self.journal.catch_up(&mut self.tree).map(|is_changed| self.is_changed |= is_changed)
        } else {
            Ok(())
        };
        if let Err(error) = result {
            self.is_stale = true;
            self.report("read the session's files in", &self.instance.config.folders.metrics, &error);
            self.snapshot_backoff.fail();
        }
        let metrics = &self.instance.config.folders.metrics;
        if let Some(change) = self.tree.ledger.abandoned_work(|by| by != self.recorder && !lock::is_alive(metrics, by))
        {
            self.note(&change, at);
        }
    }

    pub fn write_log(&mut self) {
        match self.journal.append() {
            // A snapshot written meanwhile doesn't know that the log has caught up with it.
            Ok(()) => self.is_changed |= self.log_backoff.succeed(),
            Err(error) => {
                self.report("write the event log in", &self.instance.config.folders.events, &error);
                self.log_backoff.fail();
            }
        }
        if self.journal.pending.len() > MAX_PENDING_BYTES {
            self.journal.pending = Vec::new();
            self.note(
                &RecorderChange::Warning("The event log has a gap: it could not be written for too long".into()),
                metrics_store::now(),
            );
        }
        self.is_changed |= self.journal.is_interleaved;
    }

    /// Whether the snapshot on disk says all that the tree does.
    pub fn is_checkpointed(&self) -> bool {
        self.writing.is_none() && (!self.is_changed || self.is_frozen || !self.tree.ledger.has_work())
    }

    pub fn is_saved(&self) -> bool {
        self.is_checkpointed() && self.journal.pending.is_empty()
    }

    /// When to try again, if all that is left to write has failed.
    pub fn retry_at(&self) -> Option<Instant> {
        let failed = if self.is_checkpointed() { &self.log_backoff } else { &self.snapshot_backoff };
        failed.due().filter(|_| self.writing.is_none())
    }

    /// Lets the next attempt come at once, as a flush wants.
    pub fn lift_backoff(&mut self) {
        self.log_backoff.lift();
        self.snapshot_backoff.lift();
    }

    /// When something next needs writing. `rest` is how long an idle tree waits, in case more events are queued.
    pub fn due(&self, rest: Duration, is_flushing: bool) -> Option<Instant> {
        if self.writing.is_some() || self.is_saved() {
            return None;
        }
        if let Some(due) = self.retry_at() {
            return self.instance.is_open().then_some(due);
        }
        if is_flushing || !self.instance.is_open() {
            return Some(self.touched);
        }
        if !self.tree.ledger.is_working() {
            return Some(self.touched + rest);
        }
        let config = &self.instance.config;
        let stretch = self
            .base
            .filter(|_| config.logs_events())
            .map_or(1.0, |stamp| (stamp.length as f64 / STRETCH_FROM_BYTES).max(1.0));
        let interval = config
            .checkpoint_interval_ms
            .map_or(DEFAULT_INTERVAL.mul_f64(stretch).min(MAX_STRETCHED_INTERVAL), Duration::from_millis);
        (!interval.is_zero()).then(|| self.last_write.map_or(self.touched, |last| last + interval))
    }

    /// The job of writing the snapshot, to be run on another thread and reported to `finish_write`.
    pub fn begin_write(&mut self) -> Option<impl FnOnce() -> Saved + Send + use<>> {
        self.lift_backoff();
        self.refresh(metrics_store::now());
        self.write_log();
        // Lines of another writer among ours need a reload first, which the next round brings.
        if self.is_checkpointed() || self.is_stale || self.journal.is_interleaved {
            return None;
        }
        (self.is_changed, self.writing, self.last_write) = (false, Some(self.unsaved.len()), Some(Instant::now()));
        let (tree, offset, path, base) = (self.tree.clone(), self.journal.offset, self.path.clone(), self.base);
        let (instance, recorder) = (self.instance.clone(), self.recorder.clone());
        Some(move || {
            let snapshot = tree.into_snapshot(offset);
            let written = snapshot_file::write(&snapshot, &path, base, &recorder)?;
            if let Written::Done(_) = written {
                copy_to_workspace(&instance, &path, snapshot.header.directory.as_deref());
                instance.deliver(Arc::new(snapshot));
            }
            Ok(written)
        })
    }

    pub fn finish_write(&mut self, result: Saved) {
        let covered = self.writing.take().unwrap_or(0);
        match result {
            Ok(Written::Done(stamp)) => {
                self.base = Some(stamp);
                self.unsaved = self.unsaved.split_off(covered);
                self.snapshot_backoff.succeed();
            }
            Ok(Written::MovedOn) => (self.is_stale, self.is_changed, self.last_write) = (true, true, None),
            Err(error) => {
                self.is_changed = true;
                self.report("write snapshots in", &self.instance.config.folders.metrics, &error);
                self.snapshot_backoff.fail();
            }
        }
    }

    /// Builds the tree from the snapshot, the log's tail and our own unwritten lines, in that order.
    fn reload(&mut self, at: Millis) -> io::Result<()> {
        let root = self.tree.ledger.root.clone();
        let mut warnings = Vec::new();
        let loaded = match checkpoint::load(&self.path, &root) {
            Ok(loaded) => loaded,
            Err(ReadError::Io(error)) => return Err(error),
            Err(ReadError::Damaged(problem)) => {
                warnings.push(format!("{}: {problem}; set aside", files::set_aside(&self.path)?.display()));
                None
            }
            Err(problem @ ReadError::Newer) => {
                self.instance.alert("newer", &format!("{}: {problem}, and left as it is", self.path.display()));
                self.is_frozen = true;
                None
            }
        };
        if self.instance.config.logs_events() && self.journal.is_foreign() {
            warnings.push(format!(
                "{}: not an event log of this plugin; set aside",
                files::set_aside(&self.journal.path)?.display()
            ));
        }
        self.base = loaded.as_ref().map(|loaded| loaded.stamp);
        // With the snapshot gone, what is in memory beats a log that may be partial.
        if loaded.is_some() || !self.is_loaded || self.journal.is_interleaved {
            let (mut tree, offset) =
                loaded.map_or_else(|| (Tree::new(&root), 0), |loaded| (loaded.tree, loaded.log_offset));
            let mut journal = Journal::new(self.journal.path.clone(), offset);
            self.is_changed |= journal.catch_up(&mut tree)?;
            journal.pending = std::mem::take(&mut self.journal.pending);
            for line in
                [&journal.pending, &self.unsaved].into_iter().flat_map(|lines| lines.split(|&byte| byte == b'\n'))
            {
                tree.replay(line);
            }
            tree.ledger.disk_reads = std::mem::take(&mut self.tree.ledger.disk_reads);
            (self.tree, self.journal, self.is_attached) = (tree, journal, false);
        }
        (self.is_stale, self.is_loaded) = (false, true);
        for warning in warnings {
            self.instance.warn(&warning, &warning);
            self.note(&RecorderChange::Warning(warning), at);
        }
        Ok(())
    }

    fn report(&self, action: &str, folder: &Path, error: &io::Error) {
        let topic = format!("{action} {}", folder.display());
        self.instance
            .alert(&format!("{topic} {}", error.kind()), &format!("cannot {topic}: {error}; will keep trying"));
    }
}

fn copy_to_workspace(instance: &Instance, snapshot: &Path, directory: Option<&str>) {
    let folder =
        directory.and_then(|directory| Path::new(directory).parent()).filter(|_| instance.config.sync_to_workspace);
    if let Some(folder) = folder
        && let Err(error) = snapshot_file::copy_into(snapshot, folder)
    {
        let topic = format!("cannot copy snapshots to {}", folder.display());
        instance.warn(&topic, &format!("{topic}: {error}"));
    }
}
