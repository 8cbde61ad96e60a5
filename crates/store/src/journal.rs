//! A session's event log: the write-ahead log that its snapshot is a checkpoint of.
//!
//! Several processes may append to one log without a lock. Each write is whole lines, and a writer that finds the
//! file longer than it left it knows that others' lines came between.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::files::{self, Stamp};
use metrics_core::tree::Tree;

const START: &[u8] = b"{\"at\":";

pub struct Journal {
    pub path: PathBuf,
    /// How many bytes of the file are in the tree.
    pub offset: u64,
    /// Lines that are in the tree but not yet in the file.
    pub pending: Vec<u8>,
    /// The file holds lines that the tree lacks, among those that it has. Only a reload can order them.
    pub is_interleaved: bool,
}

impl Journal {
    pub fn new(path: PathBuf, offset: u64) -> Self {
        Self { path, offset, pending: Vec::new(), is_interleaved: false }
    }

    /// Whether the file is someone else's kind of log. A torn first line of ours still begins like one.
    pub fn is_foreign(&self) -> bool {
        !START.starts_with(first_bytes(&self.path).split(|&byte| byte == b'\n').next().unwrap_or(&[]))
    }

    /// Folds the lines past the offset into `tree`. Returns whether the offset changed.
    pub fn catch_up(&mut self, tree: &mut Tree) -> io::Result<bool> {
        let (before, length) = (self.offset, Stamp::at(&self.path).map_or(0, |stamp| stamp.length));
        if length < self.offset {
            // The log was pruned, and whatever is there now came after.
            self.offset = 0;
        }
        if length > self.offset {
            let mut reader = BufReader::with_capacity(64 * 1024, File::open(&self.path)?);
            reader.seek(SeekFrom::Start(self.offset))?;
            let mut line = Vec::new();
            while reader.read_until(b'\n', &mut line)? > 0 {
                // An unfinished last line may be someone's write in progress.
                if !tree.replay(&line) && !line.ends_with(b"\n") {
                    break;
                }
                self.offset += line.len() as u64;
                line.clear();
            }
        }
        Ok(self.offset != before)
    }

    /// Appends the pending lines. After an error, those not wholly written are still pending.
    pub fn append(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let mut file = files::open_to_append(&self.path)?;
        let length = file.metadata()?.len();
        if length < self.offset {
            self.offset = 0;
        }
        if !ends_a_line(&mut file, length)? && !self.pending.starts_with(b"\n") {
            self.pending.insert(0, b'\n');
        }
        let (mut written, mut result) = (0, Ok(()));
        while written < self.pending.len() && result.is_ok() {
            match file.write(&self.pending[written..]) {
                Ok(0) => result = Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => written += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => result = Err(error),
            }
        }
        let whole = memchr::memrchr(b'\n', &self.pending[..written]).map_or(0, |index| index + 1);
        self.pending = self.pending.split_off(whole);
        let expected = self.offset + written as u64;
        if written > 0 && file.metadata().is_ok_and(|metadata| metadata.len() == expected) {
            self.offset = expected;
        } else if written > 0 {
            self.is_interleaved = true;
        }
        result
    }
}

pub fn is_event_log(path: &Path) -> bool {
    first_bytes(path) == START
}

/// None where there is no regular file to read.
fn first_bytes(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if Stamp::at(path).is_some() {
        let _ = File::open(path).and_then(|file| file.take(START.len() as u64).read_to_end(&mut start));
    }
    start
}

fn ends_a_line(file: &mut File, length: u64) -> io::Result<bool> {
    let mut last = [b'\n'];
    if length > 0 {
        file.seek(SeekFrom::Start(length - 1))?;
        file.read_exact(&mut last)?;
    }
    Ok(last == [b'\n'])
}
