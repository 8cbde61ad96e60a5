//! Remembers which sessions' snapshots were deleted on purpose, so that an import doesn't bring them back.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use metrics_core::snapshot::Millis;

use crate::files;

pub const FOLDER: &str = ".pruned";

/// Notes that the work of the run at `snapshot` is unwanted up to and including `until`.
pub fn remember(snapshot: &Path, until: Millis) -> io::Result<()> {
    writeln!(files::open_to_append(&path(snapshot))?, "{until}")
}

pub fn until(snapshot: &Path) -> Option<Millis> {
    fs::read_to_string(path(snapshot)).ok()?.lines().filter_map(|line| line.parse().ok()).max()
}

fn path(snapshot: &Path) -> PathBuf {
    snapshot.with_file_name(FOLDER).join(snapshot.file_stem().unwrap_or_default())
}
