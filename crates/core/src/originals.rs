//! The sizes and digests of texts as they were before their secrets were masked. They travel with the masked event.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hash;

/// What stands where a secret was.
pub const MASK: &str = "[masked]";

/// By the digest of what stands in for each: a digest, and a size in bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Originals(pub BTreeMap<String, (String, u64)>);

impl Originals {
    /// The member of an event that holds them.
    pub const KEY: &str = "originals";

    pub fn of_event(event: &Value) -> Self {
        event.get(Self::KEY).and_then(|originals| Self::deserialize(originals).ok()).unwrap_or_default()
    }

    /// The digest and size of `text`, or of the text that it stands in for.
    pub fn measure_text(&self, text: &str) -> (String, u64) {
        self.look_up((hash::of_text(text), text.len() as u64))
    }

    pub fn measure_json(&self, value: &Value) -> (String, u64) {
        self.look_up(hash::of_json(value))
    }

    fn look_up(&self, measured: (String, u64)) -> (String, u64) {
        self.0.get(&measured.0).cloned().unwrap_or(measured)
    }
}
