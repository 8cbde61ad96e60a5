//! The tool inputs and outputs that a snapshot cuts, whole from its event log and fit to be passed around.
//!
//! The log is read once, a line at a time. What it yields waits, already masked, in a nameless temporary file, so memory
//! follows the longest line and not the log.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use serde::Serialize;
use serde_json::{Value, json};
use tempfile::SpooledTempFile;

use super::digests;
use crate::console::Console;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::tree::{FoundText, Line, Side, TextFinder, TextPlace};
use metrics_store::disk::Disk;
use metrics_store::runs::Files;

/// Up to this many bytes need no file.
const KEPT_IN_MEMORY: usize = 4 << 20;

pub struct Uncut {
    spool: RefCell<SpooledTempFile>,
    /// Where each text is in the spool, as JSON: its start and its length.
    spooled: HashMap<TextPlace, (u64, usize)>,
    still_cut: HashSet<TextPlace>,
    cause: Cause,
    /// The digests of the texts in which something was masked.
    pub(super) telling_digests: HashSet<String>,
}

/// Why a text is still cut.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Imported,
    NotLogged,
    LogGone,
    LogIncomplete,
    LogUnreadable,
}

impl Uncut {
    /// `clean` takes secrets and home folders out of a record. A log that can't be read costs only its texts.
    pub(super) fn read(files: &Files, snapshot: &MetricsOutput, clean: &dyn Fn(&mut Value), console: &Console) -> Self {
        let mut uncut = Self {
            spool: RefCell::new(SpooledTempFile::new(KEPT_IN_MEMORY)),
            spooled: HashMap::new(),
            still_cut: HashSet::new(),
            cause: Cause::Imported,
            telling_digests: HashSet::new(),
        };
        let mut finder = TextFinder::new(snapshot);
        if !snapshot.header.imported {
            uncut.cause = match uncut.search(files, &mut finder, clean) {
                Ok(true) => Cause::LogIncomplete,
                Ok(false) if snapshot.header.text_recorded => Cause::LogGone,
                Ok(false) => Cause::NotLogged,
                Err(error) => {
                    console.warn(&format_args!("cannot copy texts out of {}: {error}", files.log.display()));
                    Cause::LogUnreadable
                }
            };
        }
        // A failure may have come between finding a text and keeping it.
        let wanted = TextFinder::new(snapshot);
        uncut.still_cut.extend(wanted.missing().filter(|place| !uncut.spooled.contains_key(place)));
        uncut
    }

    /// What the log has of a text that the snapshot cuts.
    pub fn text(&self, place: TextPlace) -> io::Result<Option<Value>> {
        let Some(&(start, length)) = self.spooled.get(&place) else { return Ok(None) };
        let (mut spool, mut bytes) = (self.spool.borrow_mut(), vec![0; length]);
        spool.seek(SeekFrom::Start(start))?;
        spool.read_exact(&mut bytes)?;
        Ok(Some(serde_json::from_slice(&bytes)?))
    }

    pub fn is_still_cut(&self, place: TextPlace) -> bool {
        self.still_cut.contains(&place)
    }

    pub fn still_cut(&self) -> usize {
        self.still_cut.len()
    }

    /// `None` when every text is whole.
    pub fn cause(&self) -> Option<Cause> {
        (!self.still_cut.is_empty()).then_some(self.cause)
    }

    /// Says how many texts are still cut, and why.
    pub fn note(&self) -> Option<String> {
        let cause = match self.cause()? {
            Cause::Imported => "an imported session has no event log",
            Cause::NotLogged => "no event log was kept",
            Cause::LogGone => "the event log is gone",
            Cause::LogIncomplete => "the event log holds no whole copy",
            Cause::LogUnreadable => "copying them out of the event log failed",
        };
        Some(format!("Tool inputs and outputs that are still cut: {}, because {cause}.", self.still_cut()))
    }

    /// Returns whether there is a log.
    fn search(&mut self, files: &Files, finder: &mut TextFinder, clean: &dyn Fn(&mut Value)) -> io::Result<bool> {
        let log = if finder.missing().len() > 0 { files.open_log()? } else { None };
        let Some(log) = log else { return Ok(false) };
        let (mut reader, mut bytes) = (BufReader::with_capacity(64 << 10, log), Vec::new());
        while finder.missing().len() > 0 && reader.read_until(b'\n', &mut bytes)? > 0 {
            for found in Line::parse(&bytes).map(|line| finder.read(&line)).unwrap_or_default() {
                self.keep(found, clean).map_err(|error| {
                    io::Error::other(format!("no temporary file in {}: {error}", std::env::temp_dir().display()))
                })?;
            }
            bytes.clear();
        }
        Ok(true)
    }

    fn keep(&mut self, found: FoundText, clean: &dyn Fn(&mut Value)) -> io::Result<()> {
        // Masking treats a member of this name as the model's own writing.
        let key = if found.place.side == Side::Input { "input" } else { "output" };
        let mut record = json!({});
        record[key] = found.value;
        clean(&mut record);
        if digests::hides_something(&record) {
            self.telling_digests.extend(found.digest.map(str::to_owned));
        }
        let (spool, bytes) = (self.spool.get_mut(), serde_json::to_vec(&record[key])?);
        let start = spool.stream_position()?;
        spool.write_all(&bytes)?;
        self.spooled.insert(found.place, (start, bytes.len()));
        self.still_cut.extend(found.is_cut.then_some(found.place));
        Ok(())
    }
}
