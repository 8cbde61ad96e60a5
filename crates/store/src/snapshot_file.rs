//! Reads and writes one snapshot file.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::files::{self, Stamp};
use super::layout::OneRecordPerLine;
use super::lock;
use super::writer::Writer;
use metrics_core::snapshot::{MetricsOutput, SCHEMA_VERSION};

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
        _ => parsed.map(|snapshot| (snapshot, stamp)).map_err(|error| {
            let problem = if error.is_data() { "not a snapshot of this plugin" } else { "broken JSON" };
            ReadError::Damaged(format!("{problem} (line {}, column {})", error.line(), error.column()))
        }),
    }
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
    writer.with_temporary(|mut file| {
        let mut buffer = BufWriter::with_capacity(256 * 1024, file.as_file_mut());
        serialise(snapshot, &mut buffer)?;
        buffer.flush()?;
        drop(buffer);
        // Without this, a power cut could leave an empty file in place of the last good one.
        file.as_file().sync_data()?;
        let file = file.into_temp_path();
        let stamp = Stamp::of(&fs::metadata(&file)?);
        let _turn = lock::take_turn(&writer.work)?;
        if Stamp::at(path).is_some_and(|found| Some(found) != expected) {
            return Ok(Written::MovedOn);
        }
        files::move_into_place(file, path)?;
        Ok(Written::Done(Stamp::at(path).unwrap_or(stamp)))
    })
}

/// `write` for someone who is no recorder, and has nothing to apply again if the file has moved on.
pub fn write_once(snapshot: &MetricsOutput, path: &Path, expected: Option<Stamp>) -> io::Result<()> {
    match Writer::once(path.parent().unwrap_or(Path::new(".")), |writer| write(snapshot, path, expected, writer))? {
        Written::Done(_) => Ok(()),
        Written::MovedOn => Err(io::Error::other("another process has just written it")),
    }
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
