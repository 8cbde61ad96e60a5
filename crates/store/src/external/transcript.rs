//! One session's files: recognising them, and reading them into a `Retelling`.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::records::{self, Progress};
use metrics_core::snapshot::Millis;
use metrics_core::source::transcript::{
    FORMATS, Format, Identity, Inheritance, Retelling, Setting, Shape, claude, harness, record,
};

/// How many of a file's first records may come before the one that identifies it.
const RECORDS_TO_IDENTIFY: usize = 200;

/// A session of a known format.
#[derive(Clone)]
pub struct Transcript {
    pub path: PathBuf,
    /// The session's other files, which continue or repeat it, each with the time at which it begins.
    further: Vec<(Option<Millis>, PathBuf)>,
    pub format: &'static Format,
    pub identity: Identity,
    pub inheritance: Inheritance,
}

impl Transcript {
    /// Recognises a file by its content. `None` when it is of no known format, or not of the one asked for.
    pub fn recognise(path: &Path, only: Option<&str>) -> io::Result<Option<Self>> {
        let formats = |shape: Shape| {
            FORMATS
                .iter()
                .copied()
                .filter(move |format| format.shape == shape && only.is_none_or(|name| name == format.name))
        };
        let identify = |shape: Shape, record: &Value| {
            let (format, identity) =
                formats(shape).find_map(|format| Some((format, format.identify(path, record)?)))?;
            Some(Self { path: path.into(), further: Vec::new(), format, identity, inheritance: Inheritance::default() })
        };
        for line in records::lines(records::open_whole(path)?).take(RECORDS_TO_IDENTIFY) {
            if let Some(found) = record::parse(&line?).and_then(|record| identify(Shape::Lines, &record)) {
                return Ok(Some(found));
            }
        }
        if let Some(cause) = records::obstacle(records::open_whole(path)?) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        let head = records::head(records::open_whole(path)?, &|head| identify(Shape::Document, head).is_some());
        Ok(head.and_then(|head| identify(Shape::Document, &head)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.path).chain(self.further.iter().map(|(_, path)| path))
    }

    /// Takes in another file of the same session.
    pub(super) fn join(&mut self, mut other: Self) {
        if other.identity.began < self.identity.began {
            std::mem::swap(&mut self.path, &mut other.path);
            std::mem::swap(&mut self.identity, &mut other.identity);
        }
        self.identity.parent = self.identity.parent.take().or(other.identity.parent);
        self.further.push((other.identity.began, other.path));
        self.further.sort_by_key(|(began, _)| *began);
    }

    /// Streams the first `limit(file)` bytes of each file.
    pub(super) fn retell(
        &self,
        limit: &dyn Fn(&Path) -> u64,
        progress: Progress,
        to: &mut Retelling,
    ) -> io::Result<()> {
        let notes = self.notes().unwrap_or_default();
        to.begin_session(Setting {
            path: &self.path,
            identity: &self.identity,
            notes: &notes,
            inheritance: &self.inheritance,
        });
        if self.format.shape == Shape::Lines {
            self.each_line(limit, progress, &mut |line| to.record(record::parse(line).as_ref()))?;
        } else {
            let is_enough = |head: &Value| self.format.identify(&self.path, head).is_some();
            to.record(records::head(records::open(&self.path, limit(&self.path), &|_| {})?, &is_enough).as_ref());
            let input = records::open(&self.path, limit(&self.path), progress)?;
            records::messages(input, &mut |message| to.record(message.as_ref()));
        }
        if let Some(events) = self.harness_events().and_then(|path| records::open_whole(&path).ok()) {
            records::lines(events).map_while(Result::ok).for_each(|line| to.record(record::parse(&line).as_ref()));
        }
        to.end_session();
        Ok(())
    }

    /// Passes on the lines of all its files, except those that an earlier file had. If a file's compression is damaged,
    /// one empty line stands for the rest of that file.
    pub(super) fn each_line(
        &self,
        limit: &dyn Fn(&Path) -> u64,
        progress: Progress,
        take: &mut dyn FnMut(&[u8]),
    ) -> io::Result<()> {
        let (hasher, mut earlier) = (RandomState::new(), HashSet::new());
        for path in self.paths() {
            let mut own = Vec::new();
            for line in records::lines(records::open(path, limit(path), progress)?) {
                let line = match line {
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                        take(&[]);
                        break;
                    }
                    line => line?,
                };
                let hash = (!self.further.is_empty()).then(|| hasher.hash_one(line.trim_ascii()));
                if hash.is_none_or(|hash| !earlier.contains(&hash)) {
                    own.extend(hash);
                    take(&line);
                }
            }
            earlier.extend(own);
        }
        Ok(())
    }

    fn notes(&self) -> Option<Value> {
        let path = Some(self.path.with_extension("meta.json")).filter(|_| self.format.name == claude::NAME)?;
        records::head(records::open_whole(&path).ok()?, &|_| false)
    }

    fn harness_events(&self) -> Option<PathBuf> {
        let is_newer_layout = self.path.ends_with("session.json");
        let path = if is_newer_layout {
            self.path.with_file_name("events.jsonl")
        } else {
            self.path.with_extension("events.jsonl")
        };
        (self.format.name == harness::NAME).then_some(path)
    }
}
