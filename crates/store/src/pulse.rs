//! The file that tells when a recorder with open work in a session last lived. A killed process can't say when it died.
//!
//! The time is its content rather than its date, which copying a folder would change.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use metrics_core::fact::RecorderChange;
use metrics_core::snapshot::Millis;

use crate::files::{self, Stamp};

/// The pulse lies beside the session's live file.
pub fn path(live: &Path) -> PathBuf {
    live.with_extension("pulse")
}

pub fn write(live: &Path, recorder: &str, at: Millis) -> io::Result<()> {
    files::create_folder(live.parent().unwrap_or(live))?;
    // It is overwritten in place, so that a kill can't leave it empty.
    let mut file = File::options().write(true).create(true).truncate(false).open(path(live))?;
    file.write_all(format!("{at} {recorder}\n").as_bytes())
}

pub(crate) fn read(live: &Path) -> Option<RecorderChange> {
    let path = path(live);
    let text = Stamp::at(&path).and_then(|_| fs::read_to_string(&path).ok())?;
    let (at, recorder) = text.split_once('\n')?.0.split_once(' ')?;
    let at = at.parse().ok().filter(|at| (0..1 << 53).contains(at))?;
    Some(RecorderChange::LastAlive { recorder: recorder.into(), at })
}
