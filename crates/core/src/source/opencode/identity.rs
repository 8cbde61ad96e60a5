//! What tells one event from all others, however a recorder came by it.

use super::Event;

/// Where an event of either generation names its message.
const MESSAGE_PATHS: [&[&str]; 4] = [
    &["properties", "part", "messageID"],
    &["properties", "messageID"],
    &["data", "assistantMessageID"],
    &["data", "inboxID"],
];

pub struct Identity<'a> {
    pub id: &'a str,
    pub kind: &'a str,
    pub session: &'a str,
    pub message: Option<&'a str>,
}

impl Event {
    /// `None` for an event without an id, and for deltas, which each recorder joins in its own way.
    pub fn identity(&self) -> Option<Identity<'_>> {
        let kind = self.kind();
        let id = self.value["id"].as_str().filter(|_| kind.rsplit('.').next() != Some("delta"))?;
        let text_at = |path: &[&str]| path.iter().fold(&self.value, |value, key| &value[key]).as_str();
        let message = match kind {
            "message.updated" => text_at(&["properties", "info", "id"]),
            _ => MESSAGE_PATHS.into_iter().find_map(text_at),
        };
        Some(Identity { id, kind, session: self.session()?, message })
    }
}
