//! All that recording, reading and pruning do to one session's files, as a trait, so that tests can replace the disk.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use metrics_core::fact::RecorderChange;
use metrics_core::snapshot::MetricsOutput;

use crate::files::{self, Stamp};
use crate::live::Live;
use crate::snapshot_file::{self, ReadError, Written};
use crate::writer::Writer;
use crate::{Folders, lock, pulse};

pub trait LogReader: Read + Seek {}
impl<T: Read + Seek> LogReader for T {}

/// Every write goes to the end, which is then the stream's position.
pub trait LogWriter: LogReader + Write {}
impl<T: LogReader + Write> LogWriter for T {}

pub trait Disk: Send + Sync {
    /// `None` when there is no log.
    fn open_log(&self) -> io::Result<Option<Box<dyn LogReader>>>;
    fn open_log_to_append(&self) -> io::Result<Box<dyn LogWriter>>;
    /// Whoever has it open keeps the old one.
    fn remove_log(&self) -> io::Result<()>;
    /// Returns its new path.
    fn set_log_aside(&self) -> io::Result<PathBuf>;

    fn snapshot_stamp(&self) -> Option<Stamp>;
    fn read_snapshot(&self) -> Result<(MetricsOutput, Stamp), ReadError>;
    /// Replaces the snapshot, unless what is there is no longer the version `expected`.
    fn write_snapshot(&self, snapshot: &MetricsOutput, expected: Option<Stamp>) -> io::Result<Written>;
    /// Returns its new path.
    fn set_snapshot_aside(&self) -> io::Result<PathBuf>;

    fn write_live(&self, live: &Live) -> io::Result<()>;
    fn remove_live(&self);

    fn is_alive(&self, recorder: &str) -> bool;
    fn living_recorders(&self) -> Vec<String>;
    /// When a recorder with open work here last lived, if one has said so.
    fn last_alive(&self) -> Option<RecorderChange> {
        None
    }
}

/// The real disk.
#[derive(Clone)]
pub struct SessionFiles {
    pub snapshot: PathBuf,
    pub log: PathBuf,
    pub live: PathBuf,
    /// The configured snapshot folder, where a recorder holds its lock even if `snapshot` is a copy elsewhere.
    pub home: PathBuf,
    /// `None` for a command, which holds a lock only while it writes.
    pub writer: Option<Arc<Writer>>,
}

impl SessionFiles {
    pub fn of(folders: &Folders, id: &str) -> Self {
        Self {
            snapshot: folders.snapshot(id),
            log: folders.event_log(id),
            live: folders.live(id),
            home: folders.metrics.clone(),
            writer: None,
        }
    }

    fn folder(&self) -> &Path {
        self.snapshot.parent().unwrap_or(&self.home)
    }
}

impl Disk for SessionFiles {
    fn open_log(&self) -> io::Result<Option<Box<dyn LogReader>>> {
        // Opening what is no regular file, such as a FIFO, could block.
        match Stamp::at(&self.log).map(|_| File::open(&self.log)).transpose() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => Ok(opened?.map(|file| Box::new(file) as _)),
        }
    }

    fn open_log_to_append(&self) -> io::Result<Box<dyn LogWriter>> {
        Ok(Box::new(files::open_to_append(&self.log)?))
    }

    fn remove_log(&self) -> io::Result<()> {
        fs::remove_file(&self.log)
    }

    fn set_log_aside(&self) -> io::Result<PathBuf> {
        files::set_aside(&self.log)
    }

    fn snapshot_stamp(&self) -> Option<Stamp> {
        Stamp::at(&self.snapshot)
    }

    fn read_snapshot(&self) -> Result<(MetricsOutput, Stamp), ReadError> {
        snapshot_file::read(&self.snapshot)
    }

    fn write_snapshot(&self, snapshot: &MetricsOutput, expected: Option<Stamp>) -> io::Result<Written> {
        let write = |writer: &Writer| snapshot_file::write(snapshot, &self.snapshot, expected, writer);
        self.writer.as_deref().map_or_else(|| Writer::once(self.folder(), write), write)
    }

    fn set_snapshot_aside(&self) -> io::Result<PathBuf> {
        files::set_aside(&self.snapshot)
    }

    fn write_live(&self, live: &Live) -> io::Result<()> {
        let write = |writer: &Writer| live.write(&self.live, writer);
        self.writer.as_deref().map_or_else(|| Writer::once(self.folder(), write), write)
    }

    fn remove_live(&self) {
        let _ = fs::remove_file(&self.live);
        let _ = fs::remove_file(pulse::path(&self.live));
    }

    fn last_alive(&self) -> Option<RecorderChange> {
        pulse::read(&self.live)
    }

    fn is_alive(&self, recorder: &str) -> bool {
        lock::is_alive(&self.home, recorder) || self.folder() != self.home && lock::is_alive(self.folder(), recorder)
    }

    fn living_recorders(&self) -> Vec<String> {
        lock::living_recorders(&self.home)
    }
}
