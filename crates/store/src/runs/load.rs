//! Reads one session up to its last logged event.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::State;
use crate::files::Stamp;
use crate::head::Head;
use crate::journal::Journal;
use crate::{Folders, lock, snapshot_file};
use metrics_core::analysis;
use metrics_core::snapshot::{MetricsOutput, Status};
use metrics_core::source::opencode::recorder_event;
use metrics_core::tree::Tree;

/// Where one session is stored. Either file may be missing.
#[derive(Clone)]
pub struct Files {
    pub id: String,
    pub snapshot: PathBuf,
    pub log: PathBuf,
    /// The configured snapshot folder, where the recorder of a copy holds its lock.
    home: PathBuf,
    /// Someone put the snapshot aside, to keep the session as it stood.
    is_copy: bool,
}

/// A session as a listing knows it.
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
            snapshot: folders.snapshot(id),
            log: folders.event_log(id),
            home: folders.metrics.clone(),
            is_copy: false,
        }
    }

    /// A snapshot anywhere. Its log is in `events` beside its folder, else in the configured one.
    pub fn at(path: &Path, folders: &Folders) -> Self {
        let id = path.file_stem().unwrap_or_default().to_string_lossy();
        let beside = Folders::around(path.parent().unwrap_or(path)).event_log(&id);
        let (configured, is_in_place) = (
            Self::of(folders, &id),
            beside.is_file() && path.parent().is_some_and(|folder| folder.ends_with("metrics")),
        );
        let is_copy = !is_in_place && configured.snapshot != path;
        Self {
            snapshot: path.into(),
            log: if is_in_place { beside } else { configured.log.clone() },
            is_copy,
            ..configured
        }
    }

    /// `None` when the session has done no work yet.
    pub fn entry(&self) -> Result<Option<Entry>> {
        let settled = Head::read(&self.snapshot).filter(|(head, offset)| self.is_settled(head.status, *offset));
        if let Some((head, _)) = settled {
            return Ok(Some(Entry { files: self.clone(), state: State::at_rest(head.status), head, is_settled: true }));
        }
        let entry = |Run { snapshot, state }| Entry {
            files: self.clone(),
            head: Head::of(&snapshot),
            state,
            is_settled: false,
        };
        Ok(self.read()?.map(entry))
    }

    pub fn load(&self) -> Result<Run> {
        self.read()?.ok_or_else(|| LoadError(format!("session {} has no prompt or step yet", self.id)))
    }

    fn read(&self) -> Result<Option<Run>> {
        if !self.snapshot.exists() {
            return self.catch_up(Tree::new(&self.id), 0);
        }
        let (mut snapshot, stamp) =
            snapshot_file::read(&self.snapshot).map_err(|error| problem(&self.snapshot, &error))?;
        let is_settled = Head::read(&self.snapshot).is_some_and(|(head, offset)| {
            head.header.end_time == snapshot.header.end_time && self.is_settled(snapshot.status, offset)
        });
        if !is_settled
            && !snapshot.header.imported
            && let Some((tree, offset)) = Tree::restore(snapshot.clone())
        {
            let session = self.catch_up(tree, offset)?;
            // Without a log, only a newer snapshot shows that the recorder has just finished rather than died.
            let is_dead = session.as_ref().is_some_and(|session| session.state == State::Dead);
            return if is_dead && Stamp::at(&self.snapshot) != Some(stamp) { self.read() } else { Ok(session) };
        }
        snapshot.digest = analysis::digest(&snapshot);
        Ok(Some(Run { state: State::at_rest(snapshot.status), snapshot }))
    }

    fn is_settled(&self, status: Status, log_offset: u64) -> bool {
        status != Status::Running && (self.is_copy || Stamp::at(&self.log).is_none_or(|log| log.length == log_offset))
    }

    fn catch_up(&self, mut tree: Tree, offset: u64) -> Result<Option<Run>> {
        let mut journal = Journal::new(self.log.clone(), offset);
        if journal.is_foreign() && !self.snapshot.exists() {
            return Err(problem(&self.log, &"not an event log of this plugin"));
        }
        let folders = [self.snapshot.parent().unwrap_or(&self.home), &self.home];
        let is_dead = |recorder: &str| !folders.iter().any(|folder| lock::is_alive(folder, recorder));
        let mut abandoned = None;
        // A recorder lets go of its lock once its work is over, so a free lock counts only if nothing came since.
        while journal.catch_up(&mut tree).map_err(|error| problem(&self.log, &error))? || abandoned.is_none() {
            abandoned = tree.ledger.abandoned_work(is_dead);
            if abandoned.is_none() {
                break;
            }
        }
        if let Some(change) = &abandoned {
            tree.apply(&recorder_event(&tree.ledger.root, change), tree.ledger.last_work.unwrap_or(0), "");
        }
        if !tree.ledger.has_work() {
            return Ok(None);
        }
        let snapshot = tree.into_snapshot(journal.offset);
        Ok(Some(Run { state: State::of(&snapshot, abandoned.is_some(), crate::now()), snapshot }))
    }
}

impl Run {
    /// A name for a file about this session. The id is the file's word, and may be no safe name.
    pub fn file_name(&self, extension: &str) -> String {
        let id = self.snapshot.header.session_id.as_str();
        format!("{}.{extension}", if crate::is_safe_name(id) { id } else { "session" })
    }
}

fn problem(path: &Path, cause: &dyn Display) -> LoadError {
    LoadError(format!("{}: {cause}", path.display()))
}
