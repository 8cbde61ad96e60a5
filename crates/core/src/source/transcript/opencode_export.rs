//! `opencode export` JSON of either generation. Its messages are retold as the events that would have announced
//! them, so that an import and a recording of one session mean the same.

use std::path::Path;

use serde_json::{Value, json};

use super::format::{Format, Identity, Reader, Setting, Shape};
use super::narrator::Narrator;
use crate::fact::Change;
use crate::snapshot::Millis;
use crate::source::fields::Fields;
use crate::source::opencode::{Event, Translator};

pub static FORMAT: Format =
    Format { name: "opencode", shape: Shape::Document, identify, reader: || Box::<Export>::default() };

#[derive(Default)]
struct Export {
    translator: Translator,
    /// The session's own record, which on 2.x holds the bill.
    info: Value,
    created: Millis,
    last_work: Millis,
}

fn identify(_: &Path, record: Fields) -> Option<Identity> {
    let info = record.get("info");
    let began = Some(info.get("time").get("created").millis()?);
    let directory = info.get("directory").or(info.get("location").get("directory")).string()?;
    Some(Identity {
        id: info.get("id").string()?,
        parent: info.get("parentID").string(),
        directory: Some(directory),
        began,
    })
}

impl Reader for Export {
    fn begin_session(&mut self, _: Setting, _: &mut Narrator) {
        *self = Self::default();
    }

    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        if self.info.is_null() {
            self.introduce(record.get("info"), narrator)
        } else if record.get("parts").present().is_some() {
            self.v1_message(record, narrator)
        } else {
            self.v2_message(record, narrator)
        }
    }

    fn end_session(&mut self, narrator: &mut Narrator) {
        if self.is_v2() {
            let bill = json!({ "tokens": self.info["tokens"], "cost": self.info["cost"] });
            self.tell("session.usage.updated", self.last_work, bill, narrator);
            self.tell("session.execution.succeeded", self.last_work, json!({}), narrator);
        } else {
            self.tell("session.idle", self.last_work, json!({}), narrator);
        }
    }
}

impl Export {
    fn is_v2(&self) -> bool {
        self.info["location"].is_object()
    }

    fn tell(&mut self, kind: &str, at: Millis, mut body: Value, narrator: &mut Narrator) {
        body["sessionID"] = narrator.session.id.as_str().into();
        let mut value = json!({ "type": kind });
        value[if self.is_v2() { "data" } else { "properties" }] = body;
        for fact in self.translator.translate(&Event { value, text: String::new() }, at).unwrap_or_default() {
            narrator.pass(fact);
        }
    }

    fn introduce(&mut self, info: Fields, narrator: &mut Narrator) -> Option<()> {
        (self.created, self.info) = (info.get("time").get("created").millis()?, info.value.clone());
        let body = if self.is_v2() { self.info.clone() } else { json!({ "info": self.info }) };
        self.tell("session.created", self.created, body, narrator);
        if let Some(origin) = info.get("fork").get("sessionID").string() {
            narrator.say(Change::Forked(Some(origin)));
        }
        Some(())
    }

    fn v1_message(&mut self, message: Fields, narrator: &mut Narrator) -> Option<()> {
        let info = message.get("info");
        let (created, completed) =
            (info.get("time").get("created").millis()?, info.get("time").get("completed").millis());
        let is_prompt = info.get("role").is("user");
        if is_prompt && created >= self.last_work {
            self.tell("session.idle", self.last_work, json!({}), narrator);
        }
        let mut opening = info.value.clone();
        (opening["finish"], opening["error"], opening["time"]) =
            (Value::Null, Value::Null, json!({ "created": created }));
        self.tell("message.updated", created, json!({ "info": opening }), narrator);
        for stored in message.get("parts").items() {
            let mut part = stored.value.as_object()?.clone();
            // Pruning the context marks a call, which was made all the same.
            let time = part.get_mut("state").and_then(|state| state.get_mut("time")?.as_object_mut());
            let is_pruned = time.and_then(|time| time.remove("compacted")).is_some();
            let at = completed.filter(|_| part.get("type").is_some_and(|kind| kind == "step-finish"));
            self.tell("message.part.updated", at.unwrap_or(created), json!({ "part": part }), narrator);
            if is_pruned {
                self.tell("message.part.updated", created, json!({ "part": stored.value }), narrator);
            }
        }
        if !is_prompt {
            self.tell("message.updated", completed.unwrap_or(created), json!({ "info": info.value }), narrator);
        }
        self.last_work = self.last_work.max(completed.unwrap_or(created));
        Some(())
    }

    fn v2_message(&mut self, message: Fields, narrator: &mut Narrator) -> Option<()> {
        let (id, time) = (message.get("id").str()?, message.get("time"));
        let created = time.get("created").millis()?;
        if created < self.created {
            narrator.say(Change::Forked(None));
            return Some(());
        }
        let ended = time.get("completed").millis().unwrap_or(created);
        let mut body = message.value.clone();
        match message.get("type").str()? {
            "user" => {
                let item = json!({ "type": "user", "payload": { "text": body["text"] } });
                self.tell("session.inbox.enqueued", created, json!({ "inboxID": id, "item": item }), narrator);
                self.tell("session.inbox.delivered", created, json!({ "inboxID": id }), narrator);
            }
            "assistant" => {
                (body["assistantMessageID"], body["content"]) = (id.into(), Value::Null);
                self.tell("session.step.started", created, body.clone(), narrator);
                for (ordinal, block) in message.get("content").items().enumerate() {
                    self.v2_block(id, ordinal, block, time.get("streamed").millis().unwrap_or(ended), narrator);
                }
                if time.get("completed").present().is_some() {
                    self.tell("session.step.ended", ended, body, narrator);
                }
            }
            "compaction" => {
                body["text"] = body["summary"].take();
                self.tell("session.compaction.started", created, body.clone(), narrator);
                self.tell("session.compaction.ended", ended, body, narrator);
            }
            "idle" => {
                self.tell(&format!("session.execution.{}", message.get("outcome").str()?), created, body, narrator);
            }
            _ => return Some(()),
        }
        self.last_work = self.last_work.max(ended);
        Some(())
    }

    fn v2_block(&mut self, message: &str, ordinal: usize, block: Fields, streamed: Millis, narrator: &mut Narrator) {
        let at = |key: &str| block.get("time").get(key).millis().unwrap_or(streamed);
        let (state, mut body) = (block.get("state"), block.value.clone());
        let events = match block.get("type").str() {
            Some(channel @ ("text" | "reasoning")) => {
                vec![(format!("{channel}.started"), at("created")), (format!("{channel}.ended"), at("completed"))]
            }
            Some("tool") if state.value.is_object() => {
                body = state.value.clone();
                (body["id"], body["name"]) = (block.get("id").value.clone(), block.get("name").value.clone());
                let end = match state.get("status").str() {
                    Some("completed") => "tool.success",
                    Some("error") => "tool.failed",
                    _ => "tool.progress",
                };
                vec![
                    ("tool.input.started".into(), at("created")),
                    ("tool.called".into(), at("ran")),
                    (end.into(), at("completed")),
                ]
            }
            _ => return,
        };
        (body["assistantMessageID"], body["ordinal"]) = (message.into(), ordinal.into());
        for (kind, at) in events {
            self.tell(&format!("session.{kind}"), at, body.clone(), narrator);
        }
    }
}
