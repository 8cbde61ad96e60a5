//! Tells which lines of Claude Code's sessions are copies.
//!
//! A fork repeats its origin's lines under its own session id. Some ways of forking name the origin on some of those
//! lines and some name nothing, so files are surveyed before they are read, and each shared line gets one owner.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use crate::snapshot::Millis;
use crate::source::transcript::inheritance::Inheritance;
use crate::source::transcript::narrator::hash_of;
use crate::source::transcript::record;

/// A response id this long is the provider's own, and so names one response wherever it appears.
const UNIQUE_ID_LENGTH: usize = 20;

/// A compact summary of one session's lines, with just enough to find copies.
pub struct Survey {
    id: String,
    /// The file is named after the session. Only then does a line with another `sessionId` count as a copy.
    is_named_by_file: bool,
    lines: Vec<Mark>,
    /// The sessions that its lines name as their origin.
    origins: Vec<Origin>,
    is_background: bool,
    bills: Vec<(Millis, Value)>,
}

struct Origin {
    id: String,
    /// The lines count as copies only if the origin's file still exists. Early versions resumed a session by copying
    /// it, and the copy may be the only record left.
    needs_file: bool,
}

struct Mark {
    key: u64,
    at: Millis,
    is_response: bool,
    /// The line has a uuid or a request id, so the same key in another file means the same line.
    is_distinct: bool,
    /// An index into `origins`.
    origin: Option<u32>,
}

/// The members of a line that tell where it is from. Parsing no more makes a survey quick.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    uuid: Option<String>,
    timestamp: Option<String>,
    session_id: Option<String>,
    session_kind: Option<String>,
    request_id: Option<String>,
    request_session_id: Option<String>,
    forked_from: Option<Pointer>,
    message: Option<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pointer {
    session_id: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
}

impl Survey {
    pub fn new(id: &str, is_named_by_file: bool) -> Self {
        let (lines, origins, bills) = Default::default();
        Self { id: id.into(), is_named_by_file, lines, origins, is_background: false, bills }
    }

    pub fn note(&mut self, bytes: &[u8]) {
        let Ok(line) = serde_json::from_slice::<Line>(bytes) else { return };
        if line.kind == "cost-state" {
            let at = self.lines.last().map_or(0, |mark| mark.at);
            self.bills.extend(record::parse(bytes).map(|bill| (at, bill)));
        }
        if !matches!(&*line.kind, "user" | "assistant" | "attachment" | "system") {
            return;
        }
        let at = line.timestamp.as_ref().and_then(|time| time.parse::<chrono::DateTime<chrono::FixedOffset>>().ok());
        self.is_background |= self.lines.is_empty() && line.session_kind.as_deref() == Some("bg");
        let mark = Mark {
            key: line.key(),
            at: at.map_or(0, |at| at.timestamp_millis()),
            is_response: line.kind == "assistant",
            is_distinct: line.uuid.is_some() || line.request_id.is_some(),
            origin: self.origin_of(&line),
        };
        self.lines.push(mark);
    }

    fn origin_of(&mut self, line: &Line) -> Option<u32> {
        let pointer = line.forked_from.as_ref().and_then(|pointer| pointer.session_id.as_ref());
        let requester = line.request_session_id.as_ref().filter(|id| line.session_id.as_ref() != Some(id));
        let writer = line.session_id.as_ref().filter(|_| self.is_named_by_file);
        let id = [pointer, requester, writer].into_iter().flatten().find(|id| **id != self.id)?;
        let needs_file = pointer.or(requester).is_none();
        if self.origins.last().is_none_or(|last| (&last.id, last.needs_file) != (id, needs_file)) {
            self.origins.push(Origin { id: id.clone(), needs_file });
        }
        Some(self.origins.len() as u32 - 1)
    }

    /// Sorts a likely origin before its forks. If nothing else tells two sessions apart, the origin is the one that
    /// ends first or has the earlier line where they differ.
    fn rank(&self) -> (Option<Millis>, usize, bool, Vec<Millis>, String) {
        let pointers = self.lines.iter().filter(|mark| mark.origin.is_some()).count();
        let times = self.lines.iter().map(|mark| mark.at).collect();
        (self.lines.first().map(|mark| mark.at), pointers, self.is_background, times, self.id.clone())
    }
}

impl Line {
    fn key(&self) -> u64 {
        let response = self.message.as_ref().and_then(|message| message.id.as_ref());
        match response.zip(self.request_id.as_ref()) {
            Some(ids) if ids.0.len() >= UNIQUE_ID_LENGTH && ids.1.len() >= UNIQUE_ID_LENGTH => hash_of(ids),
            Some(ids) => hash_of((ids, &self.timestamp)),
            None => hash_of((&self.kind, &self.uuid, response, &self.timestamp)),
        }
    }
}

/// The key by which `Inheritance::copies` knows a line.
pub(super) fn key_of(record: &Value) -> Option<u64> {
    Line::deserialize(record).ok().map(|line| line.key())
}

/// What each fork among `surveys` inherits, by its id. `has_file` tells of a session and its origin whether the
/// origin's file is beside the session's.
pub fn inheritances(mut surveys: Vec<Survey>, has_file: impl Fn(&str, &str) -> bool) -> HashMap<String, Inheritance> {
    surveys.sort_by_cached_key(Survey::rank);
    let mut owners: HashMap<u64, usize> = HashMap::new();
    let mut found = HashMap::new();
    for (position, survey) in surveys.iter().enumerate() {
        let is_firm: Vec<bool> =
            survey.origins.iter().map(|origin| !origin.needs_file || has_file(&survey.id, &origin.id)).collect();
        let (mut inheritance, mut ancestors) = (Inheritance::default(), HashSet::new());
        let mut leads_to_copy = false;
        for mark in survey.lines.iter().rev() {
            let named = mark.origin.map(|index| (&survey.origins[index as usize].id, is_firm[index as usize]));
            let owner = owners.get(&mark.key).filter(|&&owner| owner != position).map(|&owner| &surveys[owner].id);
            let is_copy = owner.is_some() || named.is_some_and(|(_, is_firm)| is_firm);
            // Only responses name their origin. The lines that lead up to a copied response are copies too.
            leads_to_copy = if mark.is_response { is_copy } else { leads_to_copy };
            if let Some(origin) = named.map(|(id, _)| id).or(owner) {
                inheritance.origin.get_or_insert_with(|| origin.clone());
                ancestors.insert(origin);
            }
            if is_copy || leads_to_copy {
                inheritance.copies.insert(mark.key);
            } else if mark.is_distinct {
                owners.insert(mark.key, position);
            }
        }
        if inheritance.origin.is_some() {
            let ancestors = surveys.iter().filter(|other| ancestors.contains(&other.id));
            inheritance.bills = ancestors.flat_map(|ancestor| ancestor.bills.iter().cloned()).collect();
            found.insert(survey.id.clone(), inheritance);
        }
    }
    found
}
