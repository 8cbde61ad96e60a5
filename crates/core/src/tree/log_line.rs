//! The lines of an event log: their form, places among them, and which of them a tree holds.

use std::collections::BTreeMap;
use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::snapshot::Millis;
use crate::source::opencode::Event;

#[derive(Deserialize)]
pub struct Line<'a> {
    pub at: Millis,
    /// The recorder that wrote it.
    #[serde(default)]
    pub by: &'a str,
    /// With `by`, it names the line in any log. Lines of format 1 have none.
    #[serde(default, rename = "n")]
    pub number: Option<u64>,
    #[serde(borrow)]
    pub event: &'a RawValue,
}

/// The end of a line in one particular log.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LogPosition {
    pub offset: u64,
    /// `None` at the start of a log, and in a checkpoint of format 1.
    pub mark: Option<LogMark>,
}

/// Where that line begins, and its fingerprint. Another log has other bytes there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogMark(pub u64, pub u64);

/// Per recorder, the runs of line numbers that a tree holds. They make reading a line again harmless.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HeldLines(BTreeMap<String, Vec<(u64, u64)>>);

impl<'a> Line<'a> {
    /// `None` for a torn line.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }
}

pub fn write_line(lines: &mut Vec<u8>, event: &Event, at: Millis, by: &str, number: u64) {
    let _ = writeln!(lines, r#"{{"at":{at},"by":"{by}","n":{number},"event":{}}}"#, event.text);
}

impl LogPosition {
    /// How much of each end of a line its fingerprint covers. The start has its time, recorder and number.
    pub const MARKED_BYTES: usize = 64;

    /// The position just after `line`, which begins at `start`.
    pub fn after(start: u64, line: &[u8]) -> Self {
        let marked = line.len().min(Self::MARKED_BYTES);
        let mark = LogMark(start, fingerprint(&[&line[..marked], &line[line.len() - marked..]]));
        Self { offset: start + line.len() as u64, mark: Some(mark) }
    }
}

impl From<u64> for LogPosition {
    fn from(offset: u64) -> Self {
        Self { offset, mark: None }
    }
}

impl HeldLines {
    /// Returns whether the line is new.
    pub fn insert(&mut self, by: &str, number: u64) -> bool {
        let Some(runs) = self.0.get_mut(by) else { return self.0.insert(by.into(), vec![(number, number)]).is_none() };
        let next = runs.partition_point(|&(first, _)| first <= number);
        match next.checked_sub(1).map(|index| &mut runs[index].1) {
            Some(last) if number <= *last => return false,
            Some(last) if number == *last + 1 => *last = number,
            _ => runs.insert(next, (number, number)),
        }
        true
    }
}

/// 48 bits that are the same in every release, and that JavaScript holds exactly.
pub fn fingerprint(parts: &[&[u8]]) -> u64 {
    let digest = parts.iter().fold(Sha256::new(), |digest, part| digest.chain_update(part).chain_update([0]));
    digest.finalize().iter().take(6).fold(0, |number, &byte| number << 8 | u64::from(byte))
}
