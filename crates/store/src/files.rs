//! The few ways in which files are made: owner-only, and whole or not at all.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::{NamedTempFile, TempPath};

/// Windows scanners and readers hold a file for a moment, during which it can't be replaced.
const RENAME_PAUSES_MS: [u64; 6] = [5, 10, 25, 60, 150, 300];

/// Tells one version of a file from the next without reading it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub length: u64,
    pub modified: Option<SystemTime>,
    inode: u64,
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

pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file for reading and appending, creating it and its folder as needed.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).append(true);
    options.open(path).or_else(|error| match path.parent() {
        Some(folder) if error.kind() == ErrorKind::NotFound => create_folder(folder).and_then(|()| options.open(path)),
        _ => Err(error),
    })
}

/// A new file in `folder` that is deleted unless it is moved into place.
pub fn temporary(folder: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(prefix).suffix(".tmp").tempfile_in(folder)
}

pub fn move_into_place(mut file: TempPath, destination: &Path) -> io::Result<()> {
    let mut pauses = RENAME_PAUSES_MS.into_iter();
    loop {
        let Err(failure) = file.persist(destination) else { return Ok(()) };
        let is_passing = cfg!(windows) || failure.error.kind() == ErrorKind::ResourceBusy;
        let Some(pause) = pauses.next().filter(|_| is_passing) else { return Err(failure.error) };
        std::thread::sleep(Duration::from_millis(pause));
        file = failure.path;
    }
}

/// Renames a file that can't be read, so that nothing overwrites it. Returns its new path.
pub fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".unreadable-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%3f")));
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
