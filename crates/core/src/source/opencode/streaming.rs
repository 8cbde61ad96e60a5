//! What an event means for the texts that are streaming, for whoever must follow them before they are translated.

use super::Event;

/// A part is named by an id that is unique in its session, and its text by a JSON pointer into the event.
#[derive(PartialEq)]
pub enum Streaming {
    Began(String),
    Grew(String, &'static str),
    /// The event has all of the text so far.
    SoFar(String, &'static str),
    /// The event has the whole text.
    Ended(String),
    /// A request of the session ended. A retry may go on with its texts.
    Paused,
    /// The session's work ended.
    Stopped,
}

impl Event {
    pub fn streaming(&self) -> Option<Streaming> {
        let (properties, data) = (&self.value["properties"], &self.value["data"]);
        let part = &properties["part"];
        // Some 1.x releases speak 2.x's vocabulary too, in their own envelope.
        let (kind, data, [delta, text]) = match self.kind().strip_prefix("session.next.") {
            Some(kind) => (kind, properties, ["/properties/delta", "/properties/text"]),
            None => (self.kind().trim_start_matches("session."), data, ["/data/delta", "/data/text"]),
        };
        Some(match kind {
            "message.part.delta" => Streaming::Grew(properties["partID"].as_str()?.into(), "/properties/delta"),
            "message.part.updated" if matches!(part["type"].as_str()?, "text" | "reasoning") => {
                let id = part["id"].as_str()?.into();
                match (part["time"]["start"].is_null(), part["time"]["end"].is_null()) {
                    (_, false) => Streaming::Ended(id),
                    (false, true) => Streaming::SoFar(id, "/properties/part/text"),
                    // A person's text has no times, and is whole.
                    (true, true) => return (part["text"] == "").then_some(Streaming::Began(id)),
                }
            }
            "message.updated" if !properties["info"]["time"]["completed"].is_null() => Streaming::Paused,
            "status" if properties["status"]["type"] == "retry" => Streaming::Paused,
            "status" if properties["status"]["type"] == "idle" => Streaming::Stopped,
            "error" | "step.ended" | "step.failed" | "retry.scheduled" | "compaction.failed" => Streaming::Paused,
            "compaction.ended" if data["text"].is_null() => Streaming::Paused,
            "idle" | "deleted" | "execution.succeeded" | "execution.failed" | "execution.interrupted" => {
                Streaming::Stopped
            }
            kind => {
                let (channel, phase) = kind.split_once('.')?;
                let id = match channel {
                    "text" | "reasoning" => {
                        let (own, ordinal) = (&data[format!("{channel}ID")], data["ordinal"].as_u64().unwrap_or(0));
                        format!("{} {channel} {ordinal} {own}", data["assistantMessageID"])
                    }
                    "compaction" => channel.into(),
                    _ => return None,
                };
                match phase {
                    "started" => Streaming::Began(id),
                    "delta" if channel == "compaction" && data["text"].is_string() => Streaming::Grew(id, text),
                    "delta" => Streaming::Grew(id, delta),
                    "ended" => Streaming::Ended(id),
                    _ => return None,
                }
            }
        })
    }

    /// Where the event may hold a mere piece of some text, a tool's input included.
    pub fn pieces(&self) -> impl Iterator<Item = &'static str> + use<> {
        let is_delta = self.kind().rsplit('.').next() == Some("delta");
        let anywhere = ["/properties/delta", "/data/delta", "/properties/part/state/raw"];
        anywhere.into_iter().chain(["/properties/text", "/data/text"].into_iter().filter(move |_| is_delta))
    }
}
