//! The few ways in which files are made: owner-only, and whole or not at all.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::{NamedTempFile, TempPath};

/// What follows the name of a file that was set aside, before the time.
pub const SET_ASIDE: &str = ".unreadable-";
/// Windows scanners hold a file for a moment, during which it can't be replaced.
const RENAME_PAUSES_MS: [u64; 6] = [5, 10, 25, 60, 150, 300];

/// Tells one version of a file from the next without reading it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub length: u64,
    pub modified: Option<SystemTime>,
    pub inode: u64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { length: metadata.len(), modified: metadata.modified().ok(), inode }
    }

    /// `None` when there is no regular file at `path`.
    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().filter(Metadata::is_file).map(|metadata| Self::of(&metadata))
    }
}

/// A folder of ours may lie in a project and holds what was said, so a new one tells git to ignore all that is in it. A
/// hidden folder is a part of the one around it.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let own = path.parent().filter(|_| is_hidden).unwrap_or(path);
    let is_new = !own.exists();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    if is_new { owner_only().create(true).write(true).open(own.join(".gitignore"))?.write_all(b"*\n") } else { Ok(()) }
}

/// Opens a file for reading and appending, creating it and its folder as needed.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = owner_only();
    options.create(true).read(true).append(true);
    options.open(path).or_else(|error| match path.parent() {
        Some(folder) if error.kind() == ErrorKind::NotFound => create_folder(folder).and_then(|()| options.open(path)),
        _ => Err(error),
    })
}

/// A new file in `folder` that is deleted unless it is moved into place.
pub fn temporary(folder: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    // Opened here, since tempfile would mark it as temporary on Windows, and a rename keeps the mark.
    let create = |path: &Path| owner_only().create_new(true).read(true).write(true).open(path);
    tempfile::Builder::new().prefix(prefix).suffix(".tmp").make_in(folder, create)
}

/// On Windows, std's rename replaces a file that a reader has open, which `TempPath::persist` can't.
pub fn move_into_place(mut file: TempPath, destination: &Path) -> io::Result<()> {
    let mut pauses = RENAME_PAUSES_MS.into_iter();
    while let Err(error) = fs::rename(&file, destination) {
        let is_passing = cfg!(windows) || error.kind() == ErrorKind::ResourceBusy;
        let Some(pause) = pauses.next().filter(|_| is_passing) else { return Err(error) };
        std::thread::sleep(Duration::from_millis(pause));
    }
    file.disable_cleanup(true);
    Ok(())
}

/// Renames a file that can't be read, so that nothing overwrites it. Returns its new path.
pub fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let mut name = path.as_os_str().to_owned();
    name.push(format!("{SET_ASIDE}{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%3f")));
    fs::rename(path, &name).map(|()| name.into())
}

/// The entries of a folder by name; none where it can't be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}

pub fn is_older_than(path: &Path, age: Duration) -> bool {
    Stamp::at(path).and_then(|stamp| stamp.modified?.elapsed().ok()).is_some_and(|elapsed| elapsed > age)
}

fn owner_only() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut, reason = "only Unix has a mode"))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_while_a_reader_has_it_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("snapshot.json");
        fs::write(&path, "old").unwrap();
        let reader = File::open(&path).unwrap();
        let mut file = temporary(folder.path(), "next").unwrap();
        file.write_all(b"new").unwrap();
        move_into_place(file.into_temp_path(), &path).unwrap();
        assert_eq!([io::read_to_string(reader).unwrap(), fs::read_to_string(&path).unwrap()], ["old", "new"]);
        assert_eq!(entries(folder.path()).count(), 1);
    }
}
