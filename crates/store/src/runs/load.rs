//! Reads one run up to its last logged event.

use std::fmt::Display;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, Utc};
use metrics_core::analysis;
use metrics_core::price::{Cost, Prices};
use metrics_core::snapshot::{Activity, Digest, Header, MetricsOutput, Millis, Notice, Status};
use metrics_core::tree::{LogPosition, Tree};

use super::recover::recover;
use super::{Outcome, Scope, State};
use crate::checkpoint::Checkpoint;
use crate::disk::{Disk, SessionFiles};
use crate::files::{self, Stamp};
use crate::head::Head;
use crate::labels;
use crate::live::Live;
use crate::snapshot_file::ReadError;
use crate::{Folders, journal};

/// How far behind its log a live file may be.
const LIVE_AGE: Duration = Duration::from_secs(2);

/// Where one run is stored. Any of its files may be missing.
#[derive(Clone)]
pub struct Files {
    pub id: String,
    /// How much of the run `load` gives.
    pub scope: Scope,
    disk: SessionFiles,
    /// Someone put the snapshot aside, to keep the session as it stood.
    is_copy: bool,
    /// The same session in other folders. The run is the union of all.
    others: Vec<Self>,
}

/// A run as a listing knows it.
#[derive(Clone)]
pub struct Entry {
    pub files: Files,
    pub head: Head,
    pub state: State,
    /// The snapshot file says all there is to say.
    pub is_settled: bool,
}

pub struct Run {
    pub snapshot: MetricsOutput,
    pub state: State,
}

/// Names the file, and what is wrong with it.
#[derive(Debug)]
pub struct LoadError(pub String);

type Result<T> = std::result::Result<T, LoadError>;

impl Files {
    pub fn of(folders: &Folders, id: &str) -> Self {
        Self {
            id: id.into(),
            scope: Scope::default(),
            disk: SessionFiles::of(folders, id),
            is_copy: false,
            others: Vec::new(),
        }
    }

    /// A snapshot anywhere. Its log is in `events` beside its folder, else in the configured one.
    pub fn at(path: &Path, folders: &Folders) -> Self {
        let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let beside = SessionFiles::of(&Folders::around(path.parent().unwrap_or(path)), &id);
        let configured = SessionFiles::of(folders, &id);
        let is_in_place = beside.log.is_file() && beside.home.ends_with("metrics");
        let (is_copy, home) = (!is_in_place && configured.snapshot != path, configured.home.clone());
        let disk = SessionFiles { snapshot: path.into(), home, ..if is_in_place { beside } else { configured } };
        Self { id, scope: Scope::default(), disk, is_copy, others: Vec::new() }
    }

    /// One run from its files in several folders, whose order makes no difference. `None` when there are none.
    pub fn united(mut witnesses: Vec<Self>) -> Option<Self> {
        witnesses.sort_by(|left, right| right.snapshot.cmp(&left.snapshot));
        witnesses.dedup_by(|left, right| left.snapshot == right.snapshot);
        Some(Self { others: witnesses.split_off(witnesses.len().min(1)), ..witnesses.pop()? })
    }

    /// Its files in each folder, by themselves.
    pub fn witnesses(&self) -> Vec<Self> {
        let own = Self { others: Vec::new(), ..self.clone() };
        std::iter::once(own).chain(self.others.iter().cloned()).collect()
    }

    /// The run as a listing needs it. A stored head answers where it can, and otherwise the whole run is loaded. `None`
    /// when the session has done no work yet.
    pub fn entry(&self, prices: Prices, now: Millis) -> Result<Option<Entry>> {
        self.entry_with(prices, now, |_, work_out| work_out())
    }

    /// Like `entry`, where `renew` may remember the new digest of a run that was stored with other rules or prices.
    pub fn entry_with(
        &self,
        prices: Prices,
        now: Millis,
        renew: impl FnOnce(&Header, &dyn Fn() -> Result<Digest>) -> Result<Digest>,
    ) -> Result<Option<Entry>> {
        let basis = analysis::basis(prices);
        // Plain copies of a finished run, as a backup makes them, need not be read whole and united.
        let is_repeated = |head: &Head| {
            self.others.iter().all(|other| other.settled_head().is_some_and(|theirs| is_alike(head, &theirs)))
        };
        let settled = || self.settled_head().filter(is_repeated);
        // Without a log, nothing is as fresh as the live head, so it counts even at the recorder's prices.
        let live = self
            .live_head()
            .filter(|_| self.others.is_empty())
            .filter(|head| head.digest.basis == basis || Stamp::at(&self.log).is_none());
        let (mut head, is_settled) = if let Some(head) = live {
            (head, false)
        } else if let Some(mut head) = settled() {
            if head.digest.basis != basis {
                head.digest = renew(&head.header, &|| Ok(self.load(prices, now)?.snapshot.digest))?;
            }
            (head, true)
        } else if let Some(snapshot) = self.read(prices)? {
            (Head::of(&snapshot), false)
        } else {
            return Ok(None);
        };
        self.add_outside_news(&mut head.header, &mut head.activity)?;
        Ok(Some(Entry { files: self.clone(), state: State::of(&head, now), head, is_settled }))
    }

    pub fn load(&self, prices: Prices, now: Millis) -> Result<Run> {
        let run = self.load_if_in_scope(prices, now)?;
        run.ok_or_else(|| LoadError(format!("session {} did no work in that batch or at that time", self.id)))
    }

    pub fn load_if_in_scope(&self, prices: Prices, now: Millis) -> Result<Option<Run>> {
        let mut snapshot =
            self.read(prices)?.ok_or_else(|| LoadError(format!("session {} has no prompt or step yet", self.id)))?;
        self.add_outside_news(&mut snapshot.header, &mut snapshot.activity)?;
        Ok(Run::within(&self.scope, snapshot, prices, now))
    }

    /// Adds what no recorder hears of: labels given afterwards, and a command's printing into the host's file.
    fn add_outside_news(&self, header: &mut Header, activities: &mut [Activity]) -> Result<()> {
        let mut snapshots: Vec<&Path> =
            std::iter::once(self).chain(&self.others).map(|files| &*files.snapshot).collect();
        // Where folders disagree, the label that was changed last counts.
        snapshots.sort_by_key(|snapshot| Stamp::at(&labels::path(snapshot)).map(|stamp| stamp.modified));
        for snapshot in snapshots {
            let labels = labels::read(snapshot).map_err(|error| {
                problem(&labels::path(snapshot), &format_args!("{error}; delete it, or label {} again", self.id))
            })?;
            labels.lay_over(header);
        }
        hear_printing(activities);
        Ok(())
    }

    fn live_head(&self) -> Option<Head> {
        let live = Live::read(&self.live).filter(|live| !self.is_copy && live.head.status == Status::Running)?;
        // A stopped process keeps its lock, but not its live file fresh.
        let is_fresh = Stamp::at(&self.log).is_none_or(|log| log.length == live.log_offset)
            || !files::is_older_than(&self.live, LIVE_AGE);
        (is_fresh && live.recorders.iter().all(|recorder| self.is_alive(recorder))).then_some(live.head)
    }

    fn read(&self, prices: Prices) -> Result<Option<MetricsOutput>> {
        let mut snapshot = if self.others.is_empty() { self.read_files() } else { self.read_union() }?;
        if let Some(snapshot) = snapshot.as_mut().filter(|snapshot| snapshot.digest.basis != analysis::basis(prices)) {
            snapshot.digest = analysis::digest(snapshot, prices);
        }
        Ok(snapshot)
    }

    /// A witness that can't be read is an error only if no other can.
    fn read_union(&self) -> Result<Option<MetricsOutput>> {
        let (mut snapshots, mut failure) = (Vec::new(), None);
        for witness in self.witnesses() {
            match witness.read_files() {
                Ok(snapshot) => snapshots.extend(snapshot),
                Err(error) => failure = Some(error),
            }
        }
        let united = snapshots.into_iter().reduce(|left, right| {
            match [&left, &right].map(|snapshot| Tree::restore(snapshot.clone())) {
                [Some((left, position)), Some((right, _))] => left.unite(right).into_snapshot(position),
                // An export has no state, so it can only stand in for the other.
                _ if right.totals.steps > left.totals.steps => right,
                _ => left,
            }
        });
        failure.filter(|_| united.is_none()).map_or(Ok(united), Err)
    }

    fn settled_head(&self) -> Option<Head> {
        Head::read(&self.snapshot)
            .filter(|(head, position)| self.is_settled(head.status, *position))
            .map(|(head, _)| head)
    }

    fn read_files(&self) -> Result<Option<MetricsOutput>> {
        if !self.snapshot.exists() {
            return self.read_log_alone();
        }
        let (snapshot, stamp) = match self.read_snapshot() {
            Ok(read) => read,
            Err(ReadError::Damaged(cause)) => return self.read_despite(&cause),
            Err(error) => return Err(problem(&self.snapshot, &error)),
        };
        let is_settled = Head::read(&self.snapshot).is_some_and(|(head, position)| {
            head.header.end_time == snapshot.header.end_time && self.is_settled(snapshot.status, position)
        });
        if !is_settled {
            match Checkpoint::of(snapshot.clone(), stamp) {
                Ok(checkpoint) => {
                    let recovered = self.recover(checkpoint)?;
                    // Without a log, only a newer snapshot shows that the recorder has just finished rather than died.
                    let is_dead = recovered.as_ref().is_some_and(|snapshot| !snapshot.digest.died_doing.is_empty());
                    return if is_dead && self.snapshot_stamp() != Some(stamp) {
                        self.read_files()
                    } else {
                        Ok(recovered)
                    };
                }
                // An export has no state, and is read as it is.
                Err(ReadError::Damaged(cause)) if snapshot.state.is_some() => {
                    let steps = snapshot.totals.steps;
                    if let Ok(Some(rebuilt)) = self.read_despite(&cause)
                        && rebuilt.totals.steps >= steps
                    {
                        return Ok(Some(rebuilt));
                    }
                }
                Err(_) => {}
            }
        }
        Ok(Some(snapshot))
    }

    fn read_log_alone(&self) -> Result<Option<MetricsOutput>> {
        if journal::is_foreign(&self.disk).map_err(|error| problem(&self.log, &error))? {
            return Err(problem(&self.log, &"not an event log of this plugin"));
        }
        self.recover(Checkpoint::empty(&self.id))
    }

    fn read_despite(&self, damage: &str) -> Result<Option<MetricsOutput>> {
        let rebuilt = if self.is_copy { None } else { self.read_log_alone().ok().flatten() };
        let mut snapshot = rebuilt.ok_or_else(|| problem(&self.snapshot, &damage))?;
        snapshot.diagnostics.add(Notice::ReadFromLog { problem: damage.into() });
        Ok(Some(snapshot))
    }

    fn is_settled(&self, status: Status, position: LogPosition) -> bool {
        status != Status::Running && (self.is_copy || journal::ends_at(&self.disk, position).unwrap_or(false))
    }

    fn recover(&self, mut checkpoint: Checkpoint) -> Result<Option<MetricsOutput>> {
        recover(&self.disk, &mut checkpoint).map_err(|error| problem(&self.log, &error))?;
        Ok(checkpoint.tree.ledger.has_work().then(|| checkpoint.tree.into_snapshot(checkpoint.position)))
    }
}

impl Deref for Files {
    type Target = SessionFiles;

    fn deref(&self) -> &SessionFiles {
        &self.disk
    }
}

impl Entry {
    /// Whether the run may read differently now than it did at `since`.
    pub fn may_have_changed(&self, since: Millis) -> bool {
        // A death writes nothing, so its time is unknown until a prune or a resume stores it.
        let is_open = self.state.is_live() || !self.is_settled && !self.head.digest.died_doing.is_empty();
        let is_written = |path: &Path| {
            let modified = Stamp::at(path).and_then(|stamp| stamp.modified);
            modified.is_some_and(|time| DateTime::<Utc>::from(time).timestamp_millis() >= since)
        };
        let has_news = |files: &Files| {
            [&files.snapshot, &files.log, &labels::path(&files.snapshot)].into_iter().any(|path| is_written(path))
        };
        is_open || self.head.header.end_time >= since || self.files.witnesses().iter().any(has_news)
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::of(self.state, &self.head.digest)
    }

    pub fn needs_look(&self) -> bool {
        self.outcome().needs_look(&self.head.digest)
    }

    pub fn billed(&self) -> Cost {
        self.head.digest.billed.into()
    }

    pub fn list_cost(&self) -> Cost {
        self.head.digest.list_cost.into()
    }
}

impl Run {
    /// As much of a whole run as `scope` takes. `None` when it did no work there.
    pub fn within(scope: &Scope, whole: MetricsOutput, prices: Prices, now: Millis) -> Option<Self> {
        scope.apply(whole, prices).map(|snapshot| Self { state: State::of(&Head::of(&snapshot), now), snapshot })
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::of(self.state, &self.snapshot.digest)
    }

    /// A name for a file about this session. The id is the file's word, and may be no safe name.
    pub fn file_name(&self, extension: &str) -> String {
        let id = self.snapshot.header.session_id.as_str();
        format!("{}.{extension}", if crate::is_safe_name(id) { id } else { "session" })
    }
}

fn is_alike(left: &Head, right: &Head) -> bool {
    let essence = |Head { header, totals, .. }: &Head| (header.end_time, header.imported, totals.steps, totals.usage);
    essence(left) == essence(right) && left.header.batch == right.header.batch
}

fn problem(path: &Path, cause: &dyn Display) -> LoadError {
    LoadError(format!("{}: {cause}", path.display()))
}

/// A command that prints into the host's file is not silent, though no event tells of it.
pub fn hear_printing(activities: &mut [Activity]) {
    for activity in activities {
        let output = activity.output_file.as_ref().and_then(|path| Stamp::at(Path::new(path)));
        let printed = output.filter(|file| file.length > 0).and_then(|file| file.modified);
        let printed = printed.map(|time| DateTime::<Utc>::from(time).timestamp_millis());
        activity.heard_at = activity.heard_at.max(printed);
    }
}
