//! The unfinished files of one writer in one snapshot folder.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::{files, lock, work_folder};

pub struct Writer {
    pub(crate) work: PathBuf,
    /// Begins with the name of a lock, without which a recorder would clear the files away.
    prefix: String,
    halted: Mutex<Option<Instant>>,
}

impl Writer {
    /// Long enough for a process that is ending to be gone.
    pub const HALT: Duration = Duration::from_secs(5);

    pub fn new(metrics: &Path, recorder: &str) -> Self {
        let prefix = format!("{recorder}.{}.", &crate::unique_id()[..6]);
        Self { work: work_folder(metrics), prefix, halted: Mutex::default() }
    }

    /// For someone who is no recorder.
    pub(crate) fn once<T>(metrics: &Path, write: impl FnOnce(&Self) -> io::Result<T>) -> io::Result<T> {
        let name = crate::unique_id();
        let presence = lock::Presence::announce(metrics, &name)?;
        let result = write(&Self::new(metrics, &name));
        presence.withdraw();
        result
    }

    /// Deletes the unfinished files and begins no other for a while, since the process may be about to end.
    pub fn halt(&self) {
        *self.halted() = Some(Instant::now());
        for (_, path) in files::entries(&self.work).filter(|(name, _)| name.starts_with(&self.prefix)) {
            let _ = std::fs::remove_file(path);
        }
    }

    /// Runs `write` on a new file. One that a halt cut short fails as `Interrupted`.
    pub(crate) fn with_temporary<T>(&self, write: impl FnOnce(NamedTempFile) -> io::Result<T>) -> io::Result<T> {
        files::create_folder(&self.work)?;
        let halted = self.halted();
        if halted.is_some_and(|at| at.elapsed() < Self::HALT) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let (file, before) = (files::temporary(&self.work, &self.prefix)?, *halted);
        drop(halted);
        write(file).map_err(|error| if *self.halted() == before { error } else { io::ErrorKind::Interrupted.into() })
    }

    fn halted(&self) -> MutexGuard<'_, Option<Instant>> {
        self.halted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
