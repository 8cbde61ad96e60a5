//! OS file locks: one that orders the replacing of snapshots, and one per recorder that shows it to be alive.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{files, work_folder};

/// The turn lasts one rename, so a longer wait means that its holder is stopped.
const TURN_ATTEMPTS: u32 = 1000;
const TURN_PAUSE: Duration = Duration::from_millis(2);

/// Held while a recorder has work in a folder. The OS frees it however the process ends.
pub struct Presence {
    path: PathBuf,
    _file: File,
}

impl Presence {
    /// Also clears away what dead recorders left behind.
    pub fn announce(metrics: &Path, recorder: &str) -> io::Result<Self> {
        let path = presence_path(metrics, recorder);
        let file = lock(&path)?;
        for (name, leftover) in files::entries(&work_folder(metrics)) {
            let owner = name.split('.').next().unwrap_or("");
            if !["", "turn", recorder].contains(&owner) && !is_alive(metrics, owner) {
                let _ = fs::remove_file(leftover);
            }
        }
        Ok(Self { path, _file: file })
    }

    /// False once someone has deleted the file.
    pub fn is_visible(&self) -> bool {
        self.path.exists()
    }

    pub fn withdraw(self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Tests a recorder's lock without writing anything.
pub fn is_alive(metrics: &Path, recorder: &str) -> bool {
    let file = super::is_safe_name(recorder).then(|| File::open(presence_path(metrics, recorder)).ok()).flatten();
    file.is_some_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub fn living_recorders(metrics: &Path) -> Vec<String> {
    let locks = files::entries(&work_folder(metrics)).filter_map(|(name, _)| Some(name.strip_suffix(".lock")?.into()));
    locks.filter(|name: &String| name != "turn" && is_alive(metrics, name)).collect()
}

/// The right to replace a snapshot in this folder, until the file is dropped.
pub(super) fn take_turn(work: &Path) -> io::Result<File> {
    lock(&work.join("turn.lock"))
}

fn lock(path: &Path) -> io::Result<File> {
    let file = files::open_to_append(path)?;
    for _ in 0..TURN_ATTEMPTS {
        // On a file system without locks, writing unguarded is better than not writing.
        if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(file);
        }
        std::thread::sleep(TURN_PAUSE);
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("another process holds {}", path.display())))
}

fn presence_path(metrics: &Path, recorder: &str) -> PathBuf {
    work_folder(metrics).join(format!("{recorder}.lock"))
}
