//! Session files that other programs wrote. Each format is one module with a `Format` and a `Reader`.

mod antigravity;
mod claude;
mod codex;
mod harness;
mod narrator;
mod opencode_export;
mod pi;
mod records;

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::narrator::Narrator;
use super::fields::{Fields, Flaw};
use crate::fact::{Change, Description, Fact, RecorderChange};

pub use records::Progress;

pub static FORMATS: [&Format; 6] =
    [&codex::FORMAT, &pi::FORMAT, &antigravity::FORMAT, &claude::FORMAT, &harness::FORMAT, &opencode_export::FORMAT];

/// How many of a file's first records may come before the one that identifies it.
const RECORDS_TO_IDENTIFY: usize = 200;

pub struct Format {
    /// The name in `--format`, and the snapshot's `source`.
    pub name: &'static str,
    /// Whether the file is one JSON document rather than one record per line.
    is_document: bool,
    /// Recognises the file by one of its first records.
    identify: fn(&Path, Fields) -> Option<Identity>,
    reader: fn(&Transcript) -> Box<dyn Reader>,
}

#[derive(Clone, Default)]
pub struct Identity {
    pub id: String,
    /// The session that it is a subagent of, where the file says.
    pub parent: Option<String>,
    pub directory: Option<String>,
}

/// A file of a known format.
#[derive(Clone)]
pub struct Transcript {
    pub path: PathBuf,
    pub format: &'static Format,
    pub identity: Identity,
}

/// Turns one file's records into Facts.
trait Reader {
    /// `None` means that the record was unusable.
    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()>;

    fn finish(&mut self, _narrator: &mut Narrator) {}
}

impl Transcript {
    /// Recognises a file by its content. `None` when it is of no known format, or not of the one asked for.
    pub fn recognise(path: &Path, only: Option<&str>) -> io::Result<Option<Self>> {
        let flawed = Cell::default();
        let identify = |is_document: bool, record: &Value| {
            let formats = FORMATS
                .iter()
                .filter(|format| format.is_document == is_document && only.is_none_or(|name| name == format.name));
            formats.copied().find_map(|format| {
                Some(Self {
                    path: path.into(),
                    format,
                    identity: (format.identify)(path, Fields::new(record, &flawed))?,
                })
            })
        };
        for record in records::lines(records::open(path, u64::MAX, &|_| {})?).take(RECORDS_TO_IDENTIFY) {
            if let Some(found) = record?.and_then(|record| identify(false, &record)) {
                return Ok(Some(found));
            }
        }
        let mut found = None;
        records::document(records::open(path, u64::MAX, &|_| {})?, &mut |record| {
            found = record.and_then(|record| identify(true, &record));
            false
        });
        Ok(found)
    }

    /// The files that its subagents left, as far as they can be found from this one.
    pub fn companions(&self) -> Vec<PathBuf> {
        match self.format.name {
            claude::NAME => claude::subagent_files(self),
            antigravity::NAME => antigravity::subagent_files(self),
            _ => Vec::new(),
        }
    }

    /// Whether a file in an agent's folders repeats another, or is none of its sessions.
    pub fn is_redundant(path: &Path) -> bool {
        antigravity::is_redundant(path)
            || pi::is_redundant(path)
            || harness::is_redundant(path)
            || claude::is_redundant(path)
    }
}

/// Streams the first `limit(file)` bytes of each file of one tree, parents first, into `emit`.
pub fn read_tree(
    files: &[Transcript],
    limit: &dyn Fn(&Path) -> u64,
    progress: Progress,
    emit: &mut dyn FnMut(Fact),
) -> io::Result<()> {
    let mut narrator = Narrator::new(emit);
    for file in files {
        let Identity { id, parent, directory } = file.identity.clone();
        narrator.begin_session(id);
        narrator.say(Change::Described(Description { parent, directory, ..Description::default() }));
        let (mut reader, flawed, mut skipped) = ((file.format.reader)(file), Cell::default(), 0);
        let mut take = |record: Option<Value>| {
            let read = record.and_then(|record| reader.record(Fields::new(&record, &flawed), &mut narrator));
            skipped += u64::from(flawed.take() == Flaw::Figure || read.is_none());
            true
        };
        let input = records::open(&file.path, limit(&file.path), progress)?;
        if file.format.is_document {
            records::document(input, &mut take);
        } else {
            for record in records::lines(input) {
                take(record?);
            }
        }
        reader.finish(&mut narrator);
        narrator.end_session();
        if skipped > 0 {
            narrator.say(Change::Recorder(RecorderChange::Malformed(skipped)));
        }
    }
    Ok(())
}
