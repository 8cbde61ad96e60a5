//! Reads and writes one snapshot file.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::files::{self, Stamp};
use super::layout::OneRecordPerLine;
use super::lock;
use super::writer::Writer;
use metrics_core::snapshot::{MetricsOutput, SCHEMA_VERSION};
use metrics_core::upgrade;

#[derive(Debug)]
pub enum ReadError {
    Io(io::Error),
    /// It is no snapshot of ours, or not a whole one.
    Damaged(String),
    /// A later release wrote it.
    Newer,
}

pub enum Written {
    Done(Stamp),
    /// Someone else has replaced the file meanwhile, and it was left alone.
    MovedOn,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    schema_version: u32,
}

pub fn read(path: &Path) -> Result<(MetricsOutput, Stamp), ReadError> {
    let (text, stamp) = read_text(path).map_err(ReadError::Io)?;
    let parsed = serde_json::from_str::<MetricsOutput>(&text);
    let version = parsed.as_ref().map(|snapshot| snapshot.schema_version);
    match version.or_else(|_| serde_json::from_str::<Version>(&text).map(|file| file.schema_version)) {
        Ok(version) if version > SCHEMA_VERSION => Err(ReadError::Newer),
        // The parser's own message may quote the file, which holds what was said.
        _ => parsed.map(|snapshot| (upgraded(snapshot), stamp)).map_err(|error| {
            let problem = if error.is_data() { "not a snapshot of this plugin" } else { "broken JSON" };
            ReadError::Damaged(format!("{problem} (line {}, column {})", error.line(), error.column()))
        }),
    }
}

fn upgraded(mut snapshot: MetricsOutput) -> MetricsOutput {
    upgrade::snapshot(&mut snapshot);
    snapshot
}

pub fn read_text(path: &Path) -> io::Result<(String, Stamp)> {
    let mut file = File::open(path)?;
    let stamp = Stamp::of(&file.metadata()?);
    let mut bytes = Vec::with_capacity(stamp.length as usize + 1);
    file.read_to_end(&mut bytes)?;
    Ok((encoding_rs::UTF_8.decode(&bytes).0.into_owned(), stamp))
}

pub fn serialise(snapshot: &MetricsOutput, writer: impl Write) -> io::Result<()> {
    Ok(snapshot.serialize(&mut serde_json::Serializer::with_formatter(writer, OneRecordPerLine::default()))?)
}

/// Replaces the file at `path`, unless what is there is no longer the version `expected`.
pub(crate) fn write(
    snapshot: &MetricsOutput,
    path: &Path,
    expected: Option<Stamp>,
    writer: &Writer,
) -> io::Result<Written> {
    writer.with_temporary(|file| {
        fill(&file, snapshot)?;
        // Without this, a power cut could leave an empty file in place of the last good one.
        file.as_file().sync_data()?;
        put_in_place(file, path, expected, writer)
    })
}

fn fill(file: &NamedTempFile, snapshot: &MetricsOutput) -> io::Result<()> {
    let mut buffer = BufWriter::with_capacity(256 * 1024, file.as_file());
    serialise(snapshot, &mut buffer)?;
    buffer.flush()
}

fn put_in_place(file: NamedTempFile, path: &Path, expected: Option<Stamp>, writer: &Writer) -> io::Result<Written> {
    let file = file.into_temp_path();
    let stamp = Stamp::of(&fs::metadata(&file)?);
    let _turn = lock::take_turn(&writer.work)?;
    if Stamp::at(path).is_some_and(|found| Some(found) != expected) {
        return Ok(Written::MovedOn);
    }
    files::move_into_place(file, path)?;
    Ok(Written::Done(Stamp::at(path).unwrap_or(stamp)))
}

/// Writes many snapshots that can be made again from their source, on any number of threads.
pub struct BulkWriter {
    metrics: PathBuf,
    name: String,
    writer: Writer,
    /// Taken at the first write. Threads queue here for the folder's turn, which would otherwise have them sleep.
    presence: Mutex<Option<lock::Presence>>,
}

impl BulkWriter {
    pub fn new(metrics: &Path) -> Self {
        let name = crate::unique_id();
        Self { metrics: metrics.into(), writer: Writer::new(metrics, &name), name, presence: Mutex::default() }
    }

    /// A new file is not synced, which would take longer than making it. See `is_blank`.
    pub fn write(&self, snapshot: &MetricsOutput, path: &Path, expected: Option<Stamp>) -> io::Result<Written> {
        let queue = || self.presence.lock().unwrap_or_else(PoisonError::into_inner);
        if let presence @ None = &mut *queue() {
            *presence = Some(lock::Presence::announce(&self.metrics, &self.name)?);
        }
        self.writer.with_temporary(|file| {
            fill(&file, snapshot)?;
            if expected.is_some() {
                file.as_file().sync_data()?;
            }
            let _first_in_line = queue();
            put_in_place(file, path, expected, &self.writer)
        })
    }
}

impl Drop for BulkWriter {
    fn drop(&mut self) {
        if let Some(presence) = self.presence.get_mut().ok().and_then(Option::take) {
            presence.withdraw();
        }
    }
}

/// Whether the file is empty or begins with zeros, as a power cut leaves one that was not synced.
pub fn is_blank(path: &Path) -> bool {
    let mut first = [0];
    File::open(path).and_then(|mut file| file.read(&mut first)).is_ok() && first == [0]
}

/// Puts a copy of the snapshot at `path` into `folder`, which belongs to the user and is never created.
pub fn copy_into(path: &Path, folder: &Path) -> io::Result<()> {
    let (Some(name), Some(source_folder)) = (path.file_name(), path.parent()) else { return Ok(()) };
    if fs::canonicalize(folder)? == fs::canonicalize(source_folder)? {
        return Ok(());
    }
    let prefix = format!(".{}.", name.display());
    for (entry, leftover) in files::entries(folder) {
        if entry.starts_with(&prefix)
            && leftover.extension().is_some_and(|end| end == "tmp")
            && files::is_older_than(&leftover, Duration::from_secs(10))
        {
            let _ = fs::remove_file(leftover);
        }
    }
    let mut copy = files::temporary(folder, &prefix)?;
    io::copy(&mut File::open(path)?, copy.as_file_mut())?;
    files::move_into_place(copy.into_temp_path(), &folder.join(name))
}

impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(formatter),
            Self::Damaged(problem) => formatter.write_str(problem),
            Self::Newer => formatter.write_str("written by a newer release of the plugin"),
        }
    }
}
