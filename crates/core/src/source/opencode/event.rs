//! An event's envelope: parsing it, and the little that routing and queueing need to know.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem;
use regex::{Captures, Regex};
use serde_json::Value;

/// Where an event of either generation names its session, most common first.
const SESSION_PATHS: [&[&str]; 6] = [
    &["properties", "sessionID"],
    &["data", "sessionID"],
    &["properties", "part", "sessionID"],
    &["properties", "info", "sessionID"],
    &["data", "form", "sessionID"],
    &["data", "info", "metadata", "sessionID"],
];
const ERROR_PATHS: [&str; 4] = ["/properties/error", "/properties/info/error", "/properties/part/error", "/data/error"];
/// The types after which a session may have nothing more to do. `idle` is the type of a 1.x status, and the
/// `session.next.*` events have no end of work other than a step's.
const ENDS_OF_WORK: [&str; 9] = [
    "idle",
    "session.idle",
    "session.deleted",
    "session.execution.succeeded",
    "session.execution.failed",
    "session.execution.interrupted",
    "session.next.step.ended",
    "session.next.step.failed",
    "session.next.compaction.ended",
];

pub struct Event {
    pub value: Value,
    /// The same as JSON on one line.
    pub text: String,
}

/// An event that is no JSON, or nests too deep to parse.
pub struct Unreadable {
    pub session: Option<String>,
}

/// When the queue fills up, text is dropped first and usage last.
#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    Text,
    Ordinary,
    Usage,
}

impl Event {
    /// Parses an event, mends its strings and takes credentials out.
    pub fn parse(mut text: String) -> Result<Self, Unreadable> {
        let mut parsed = serde_json::from_str::<Value>(&text);
        if parsed.is_err()
            && let Cow::Owned(mended) = replace_lone_surrogates(&text)
        {
            text = mended;
            parsed = serde_json::from_str(&text);
        }
        let mut value = parsed.map_err(|_| Unreadable { session: session_in(&text).map(str::to_owned) })?;
        let mut is_changed = memchr::memchr(b'\n', text.as_bytes()).is_some();
        if memmem::find(text.as_bytes(), b"eaders\"").is_some() {
            for path in ERROR_PATHS {
                is_changed |= value.pointer_mut(path).is_some_and(remove_headers);
            }
        }
        Ok(if is_changed { Self::new(value) } else { Self { value, text } })
    }

    pub fn new(value: Value) -> Self {
        Self { text: value.to_string(), value }
    }

    pub fn kind(&self) -> &str {
        self.value["type"].as_str().unwrap_or("")
    }

    /// What is the same when another instance delivers this event too. Each instance joins deltas by its own clock, so
    /// only their id is. `None` for an event without an id.
    pub fn as_delivered_to_all(&self) -> Option<&str> {
        let id = self.value["id"].as_str()?;
        Some(if self.value["properties"]["until"].is_null() { &self.text } else { id })
    }

    pub fn session(&self) -> Option<&str> {
        let named =
            SESSION_PATHS.iter().find_map(|path| path.iter().fold(&self.value, |value, key| &value[key]).as_str());
        // Early 1.x releases name a session only inside its own info.
        named
            .or_else(|| self.value["properties"]["info"]["id"].as_str().filter(|_| self.kind().starts_with("session.")))
    }

    /// The parent of a subagent's session. A message's `parentID`, and a fork's, mean other things.
    pub fn parent(&self) -> Option<&str> {
        match self.kind() {
            "session.created" | "session.updated" | "session.deleted" | "metrics.session" => {
                self.value["properties"]["info"]["parentID"]
                    .as_str()
                    .or_else(|| self.value["data"]["parentID"].as_str())
            }
            _ => None,
        }
    }
}

impl Priority {
    /// Looks only at the event's first kilobyte, since the host's thread is waiting.
    pub fn of(json: &str) -> Self {
        let start = &json.as_bytes()[..json.len().min(1024)];
        let has = |mark: &str| memmem::find(start, mark.as_bytes()).is_some();
        if has(r#""tokens":{"#) {
            Self::Usage
        } else if has(".delta\"")
            || has(r#""type":"text""#) && !has(r#""type":"session.tool."#)
            || has(r#""type":"reasoning""#)
        {
            Self::Text
        } else {
            Self::Ordinary
        }
    }
}

/// Whether the host might exit right after this unparsed event.
///
/// The host's thread is waiting, so this only searches for the type. Text that quotes an event can't match, since its
/// quotes are escaped. A tool's input with such a `type` member can, which costs a short wait and nothing else.
pub fn ends_work(json: &str) -> bool {
    const KEY: &str = r#""type":""#;
    memmem::find_iter(json.as_bytes(), KEY)
        .filter_map(|start| json[start + KEY.len()..].split('"').next())
        .any(|kind| ENDS_OF_WORK.contains(&kind))
}

/// The session that an unparsed event names.
pub fn session_in(json: &str) -> Option<&str> {
    const KEY: &str = r#""sessionID":""#;
    let start = memmem::find(json.as_bytes(), KEY.as_bytes())? + KEY.len();
    json[start..].split('"').next()
}

/// `JSON.stringify` leaves whole pairs unescaped, so every surrogate that it escapes is half of a cut one.
fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\\\|\\ud[89a-f][0-9a-f]{2}").expect("a valid pattern"));
    ESCAPE.replace_all(json, |found: &Captures| if found[0].len() == 2 { r"\\" } else { "\u{fffd}" })
}

fn remove_headers(error: &mut Value) -> bool {
    let Value::Object(members) = error else { return false };
    let before = members.len();
    members.retain(|key, _| !key.to_ascii_lowercase().ends_with("headers"));
    let removed = members.len() < before;
    members.values_mut().fold(removed, |removed, member| remove_headers(member) | removed)
}
