//! OS file locks: one that orders the replacing of snapshots, and one per recorder that shows it to be alive.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{files, work_folder};

/// The turn lasts one rename, so a longer wait means that its holder is stopped.
const TURN_ATTEMPTS: u32 = 1000;
const TURN_PAUSE: Duration = Duration::from_millis(2);
/// How long a recorder may take from making its lock's file to locking it.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);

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
            if !["", "turn", recorder].contains(&owner) && !is_alive(metrics, owner) && !is_new_lock(&leftover) {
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

/// A recorder that is starting has not locked its file yet, and so looks dead.
fn is_new_lock(path: &Path) -> bool {
    let age = || Some(files::Stamp::at(path)?.modified?.elapsed().unwrap_or_default());
    path.extension().is_some_and(|end| end == "lock") && age().is_some_and(|age| age < TIME_TO_LOCK)
}

fn presence_path(metrics: &Path, recorder: &str) -> PathBuf {
    work_folder(metrics).join(format!("{recorder}.lock"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_dead_left_is_cleared_away_but_not_the_lock_of_a_recorder_that_is_starting() {
        let folder = tempfile::tempdir().unwrap();
        let work = work_folder(folder.path());
        let make = |name: &str| files::open_to_append(&work.join(name)).map(|_| work.join(name)).unwrap();
        let [dead, ..] = ["dead.lock", "dead.a.tmp", "starting.lock"].map(make);
        File::options().write(true).open(dead).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let _presence = Presence::announce(folder.path(), "own").unwrap();
        let mut left: Vec<String> = files::entries(&work).map(|(name, _)| name).collect();
        left.sort();
        assert_eq!(left, ["own.lock", "starting.lock"]);
    }
}
