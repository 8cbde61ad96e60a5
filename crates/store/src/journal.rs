//! A session's event log: the write-ahead log that its snapshot is a checkpoint of.
//!
//! Several processes may append to one log without a lock, each write being whole lines. Anyone may prune, cut or
//! replace it, so a position counts only while the line before it is still there.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, SeekFrom};
use std::path::Path;

use metrics_core::tree::{Line, LogMark, LogPosition, Tree, fingerprint};

use crate::disk::{Disk, LogReader};
use crate::files::Stamp;

const START: &[u8] = b"{\"at\":";

/// What became of lines that were to be appended.
pub struct Appended {
    /// Where they begin in the log.
    pub start: u64,
    /// How many of their bytes are there, as whole lines.
    pub length: usize,
    pub result: io::Result<()>,
}

/// Folds in the lines that `tree` lacks. Returns whether there were any.
pub fn catch_up(disk: &dyn Disk, tree: &mut Tree, position: &mut LogPosition) -> io::Result<bool> {
    catch_up_until(disk, tree, position, &|_| false)
}

pub fn catch_up_until(
    disk: &dyn Disk,
    tree: &mut Tree,
    position: &mut LogPosition,
    is_end: &dyn Fn(&Line) -> bool,
) -> io::Result<bool> {
    let Some(mut log) = disk.open_log()? else {
        *position = LogPosition::default();
        return Ok(false);
    };
    let is_same_log = has(&mut *log, *position)? && (position.mark.is_some() || begins_as_held(&mut *log, tree)?);
    if !is_same_log {
        *position = LogPosition::default();
    }
    if log.seek(SeekFrom::End(0))? <= position.offset {
        return Ok(false);
    }
    let is_held = (position.offset == 0).then(|| tree.unnumbered_lines_held());
    log.seek(SeekFrom::Start(position.offset))?;
    let (mut reader, mut bytes, mut is_changed) = (BufReader::with_capacity(64 << 10, log), Vec::new(), false);
    let mut start = position.offset;
    while reader.read_until(b'\n', &mut bytes)? > 0 {
        match Line::parse(&bytes) {
            Some(line) if is_end(&line) => break,
            Some(line) if is_held.as_ref().is_some_and(|is_held| is_held(&line)) => {}
            Some(line) => is_changed |= tree.replay(&line),
            // It may be someone's write in progress.
            None if !bytes.ends_with(b"\n") => break,
            None => {}
        }
        // A bare line break, which mends a torn line, is too like others to mark a place.
        if bytes != b"\n" {
            *position = LogPosition::after(start, &bytes);
        }
        start += bytes.len() as u64;
        bytes.clear();
    }
    Ok(is_changed)
}

pub fn append(disk: &dyn Disk, lines: &[u8]) -> io::Result<Appended> {
    let mut log = disk.open_log_to_append()?;
    // A FIFO has no end to look at.
    if let Ok(length @ 1..) = log.seek(SeekFrom::End(0))
        && read_at(&mut *log, length - 1, 1)? != b"\n"
    {
        log.write_all(b"\n")?;
    }
    let (mut written, mut result) = (0, Ok(()));
    while written < lines.len() && result.is_ok() {
        match log.write(&lines[written..]) {
            Ok(0) => result = Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => written += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => result = Err(error),
        }
    }
    let length = memchr::memrchr(b'\n', &lines[..written]).map_or(0, |index| index + 1);
    Ok(Appended { start: log.stream_position()?.saturating_sub(written as u64), length, result })
}

/// Whether the log still has the line that ends at `position`.
pub fn holds(disk: &dyn Disk, position: LogPosition) -> io::Result<bool> {
    Ok(position.offset == 0 || disk.open_log()?.map_or(Ok(false), |mut log| has(&mut *log, position))?)
}

/// Whether the log has nothing to add to a checkpoint at `position`.
pub fn ends_at(disk: &dyn Disk, position: LogPosition) -> io::Result<bool> {
    let Some(mut log) = disk.open_log()? else { return Ok(true) };
    Ok(log.seek(SeekFrom::End(0))? == position.offset && has(&mut *log, position)?)
}

pub fn length(disk: &dyn Disk) -> io::Result<u64> {
    disk.open_log()?.map_or(Ok(0), |mut log| log.seek(SeekFrom::End(0)))
}

/// Whether the file is someone else's kind of log. A torn first line of ours still begins like one.
pub fn is_foreign(disk: &dyn Disk) -> io::Result<bool> {
    let start = disk.open_log()?.map_or(Ok(Vec::new()), |mut log| read_at(&mut *log, 0, START.len()))?;
    Ok(!START.starts_with(start.split(|&byte| byte == b'\n').next().unwrap_or(&[])))
}

pub fn is_event_log(path: &Path) -> bool {
    let read = || File::open(path).and_then(|mut file| read_at(&mut file, 0, START.len()));
    Stamp::at(path).is_some() && read().is_ok_and(|start| start == START)
}

fn has(log: &mut dyn LogReader, position: LogPosition) -> io::Result<bool> {
    let Some(LogMark(start, expected)) = position.mark else {
        return Ok(position.offset == 0 || read_at(log, position.offset - 1, 1)? == b"\n");
    };
    let marked = position.offset.saturating_sub(start).min(LogPosition::MARKED_BYTES as u64);
    let ends = [read_at(log, start, marked as usize)?, read_at(log, position.offset - marked, marked as usize)?];
    Ok(fingerprint(&[&ends[0], &ends[1]]) == expected)
}

/// A checkpoint of format 1 doesn't name its log, but it holds that log's first line.
fn begins_as_held(log: &mut dyn LogReader, tree: &Tree) -> io::Result<bool> {
    let mut first = Vec::new();
    log.rewind()?;
    BufReader::new(log).read_until(b'\n', &mut first)?;
    Ok(Line::parse(&first).is_some_and(|line| tree.unnumbered_lines_held()(&line)))
}

/// Fewer bytes where the log ends sooner.
fn read_at(log: &mut dyn LogReader, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    log.seek(SeekFrom::Start(offset))?;
    log.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
