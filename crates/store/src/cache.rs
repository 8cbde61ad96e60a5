//! What commands have worked out from a folder's snapshots. It may quote them, and may be deleted at any time.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::files;

const FOLDER: &str = ".cache";

pub fn read(metrics: &Path, name: &str) -> Option<String> {
    fs::read_to_string(metrics.join(FOLDER).join(name)).ok()
}

pub fn write(metrics: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    let folder = metrics.join(FOLDER);
    files::create_folder(&folder)?;
    let mut file = files::temporary(&folder, name)?;
    file.write_all(content)?;
    files::move_into_place(file.into_temp_path(), &folder.join(name))
}

/// For whoever takes a snapshot, or its text, away.
pub fn clear(metrics: &Path) -> io::Result<()> {
    fs::remove_dir_all(metrics.join(FOLDER))
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
