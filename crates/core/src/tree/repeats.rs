//! Notices when two recorders hear the same events, as the plugin and `attach` do, so that each event counts once.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::log_line::fingerprint;
use crate::source::opencode::Identity;

/// How far one recorder may lag behind another: some 700 steps. Beyond it, only usage is sure to count once.
const EVENTS_KEPT: usize = 8192;
const RECORDERS_KEPT: usize = 3;

/// The latest recorder comes last.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Repeats(IndexMap<String, Heard>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Heard {
    /// The latest message that it heard of in each session. Together with that, even ids that a program numbers from
    /// 1 at each start tell its events apart.
    messages: BTreeMap<String, String>,
    /// Fingerprints of the events that it was the first to hear.
    events: IndexSet<u64>,
}

impl Repeats {
    /// Notes that `by` heard an event, and returns the recorder that heard it earlier, if another did.
    pub fn hear(&mut self, event: &Identity, by: &str) -> Option<&str> {
        let own = self.0.get_index_of(by).unwrap_or_else(|| {
            if self.0.len() == RECORDERS_KEPT {
                self.0.shift_remove_index(0);
            }
            self.0.insert_full(by.into(), Heard::default()).0
        });
        let latest = self.0.len() - 1;
        self.0.move_index(own, latest);
        let messages = &mut self.0[latest].messages;
        if let Some(message) = event.message {
            messages.insert(event.session.into(), message.into());
        }
        let message = messages.get(event.session).map_or("", String::as_str);
        let key = fingerprint(&[event.id, event.kind, event.session, message].map(str::as_bytes));
        if let Some(other) = self.0.values().take(latest).position(|heard| heard.events.contains(&key)) {
            return self.0.get_index(other).map(|(recorder, _)| recorder.as_str());
        }
        let events = &mut self.0[latest].events;
        if events.len() == EVENTS_KEPT + EVENTS_KEPT / 4 {
            events.drain(..EVENTS_KEPT / 4);
        }
        events.insert(key);
        None
    }
}
