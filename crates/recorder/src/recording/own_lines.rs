//! A recorder's own lines, kept until both the log and the snapshot have them.
//!
//! They are applied again when another writer's snapshot replaces ours, and logged again when the log loses them.

use std::io;

use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::{Event, Priority};
use metrics_core::tree::{self, Line, LogPosition};
use metrics_store::disk::Disk;
use metrics_store::journal;

pub struct OwnLines {
    bytes: Vec<u8>,
    next_number: u64,
    /// How many of the bytes are in the log, and how many in a snapshot.
    logged: usize,
    checkpointed: usize,
    /// How many the snapshot being written holds.
    being_checkpointed: usize,
    /// Where in the log the last of them ends.
    written: LogPosition,
}

impl OwnLines {
    pub fn new(first_number: u64) -> Self {
        Self {
            bytes: Vec::new(),
            next_number: first_number,
            logged: 0,
            checkpointed: 0,
            being_checkpointed: 0,
            written: LogPosition::default(),
        }
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn not_checkpointed(&self) -> usize {
        self.bytes.len() - self.checkpointed
    }

    pub fn is_logged(&self) -> bool {
        self.logged == self.bytes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Line<'_>> {
        self.bytes.split(|&byte| byte == b'\n').filter_map(Line::parse)
    }

    /// Returns its number.
    pub fn push(&mut self, event: &Event, at: Millis, by: &str) -> u64 {
        tree::write_line(&mut self.bytes, event, at, by, self.next_number);
        self.next_number += 1;
        self.next_number - 1
    }

    /// With the event log off, nothing waits for it.
    pub fn skip_log(&mut self) {
        self.logged = self.bytes.len();
        self.let_go();
    }

    /// Appends what the log lacks. A `position` at the log's end moves along with it.
    pub fn write_log(&mut self, disk: &dyn Disk, position: &mut LogPosition) -> io::Result<()> {
        // The second look finds a prune that came in the middle of the write.
        for _ in 0..2 {
            let is_intact = journal::holds(disk, self.written)?;
            if !is_intact {
                (self.logged, self.written) = (0, LogPosition::default());
            }
            let lines = &self.bytes[self.logged..];
            if lines.is_empty() {
                break;
            }
            let is_placed = is_intact && *position == self.written || journal::holds(disk, *position)?;
            let appended = journal::append(disk, lines)?;
            if let Some(last) = lines[..appended.length].split_inclusive(|&byte| byte == b'\n').next_back() {
                self.written = LogPosition::after(appended.start + (appended.length - last.len()) as u64, last);
                if is_placed && position.offset == appended.start {
                    *position = self.written;
                }
            }
            self.logged += appended.length;
            appended.result?;
        }
        self.let_go();
        Ok(())
    }

    pub fn begin_checkpoint(&mut self) {
        self.being_checkpointed = self.bytes.len();
    }

    pub fn finish_checkpoint(&mut self) {
        self.checkpointed = self.being_checkpointed;
        self.let_go();
    }

    /// Gets down to `size`: first what the log has, then all but usage, then the oldest. Returns whether lines that
    /// the log lacks were among them.
    pub fn shrink(&mut self, size: usize) -> bool {
        self.forget(self.logged.min(self.start_of_last(size)));
        if self.bytes.len() <= size {
            return false;
        }
        self.keep_usage();
        self.forget(self.start_of_last(size));
        true
    }

    /// Keeps only the lines that the totals need.
    pub fn keep_usage(&mut self) {
        let is_usage = |line: &&[u8]| Priority::of(&String::from_utf8_lossy(line)) == Priority::Usage;
        let kept: Vec<&[u8]> = self.bytes.split_inclusive(|&byte| byte == b'\n').filter(is_usage).collect();
        self.bytes = kept.concat();
        (self.logged, self.checkpointed, self.being_checkpointed) = (0, 0, 0);
    }

    /// Where the last whole lines begin that fit in `size`.
    fn start_of_last(&self, size: usize) -> usize {
        let Some(excess) = self.bytes.len().checked_sub(size + 1) else { return 0 };
        self.bytes[excess..].iter().position(|&byte| byte == b'\n').map_or(self.bytes.len(), |end| excess + end + 1)
    }

    fn let_go(&mut self) {
        self.forget(self.logged.min(self.checkpointed));
    }

    fn forget(&mut self, length: usize) {
        if length > 0 {
            self.bytes = self.bytes.split_off(length);
            for count in [&mut self.logged, &mut self.checkpointed, &mut self.being_checkpointed] {
                *count = count.saturating_sub(length);
            }
        }
    }
}
