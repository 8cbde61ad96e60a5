//! What one host process says of the session, in either generation's words.

use metrics_core::snapshot::Millis;
use serde_json::{Value, json};

pub const ROOT: &str = "ses_root";
/// What every finished step has said.
pub const TEXT: &str = "abc";

pub struct Host {
    name: String,
    is_v2: bool,
    count: u64,
    prompt: String,
    pub now: Millis,
}

impl Host {
    pub fn new(name: &str, is_v2: bool, now: Millis) -> Self {
        Self { name: name.into(), is_v2, count: 0, prompt: String::new(), now }
    }

    pub fn create(&mut self) -> Vec<Value> {
        vec![self.event("session.created", json!({ "info": { "id": ROOT, "time": { "created": self.now } } }))]
    }

    pub fn prompt(&mut self) -> Vec<Value> {
        let id = format!("prompt_{}_{}", self.name, self.count);
        self.prompt.clone_from(&id);
        if self.is_v2 {
            let item = json!({ "type": "user", "payload": { "text": "go" } });
            return vec![
                self.event("session.inbox.enqueued", json!({ "inboxID": id, "item": item })),
                self.event("session.inbox.delivered", json!({ "inboxID": id })),
            ];
        }
        vec![
            self.event(
                "message.updated",
                json!({ "info": { "id": id, "role": "user", "time": { "created": self.now } } }),
            ),
            self.part(&id, json!({ "type": "text", "text": "go" })),
            self.event("session.status", json!({ "status": { "type": "busy" } })),
        ]
    }

    /// The start of the step that `finish_step` bills with the same `tokens`, up to its last delta.
    pub fn begin_step(&mut self, tokens: u64) -> Vec<Value> {
        let id = format!("step_{tokens}");
        let mut events = vec![if self.is_v2 {
            self.event("session.step.started", json!({ "assistantMessageID": id }))
        } else {
            self.event("message.updated", json!({ "info": self.message(&id) }))
        }];
        events.extend(TEXT.chars().map(|delta| {
            if self.is_v2 {
                self.event("session.text.delta", json!({ "assistantMessageID": id, "delta": delta }))
            } else {
                self.event(
                    "message.part.delta",
                    json!({ "messageID": id, "partID": format!("{id}_text"), "delta": delta }),
                )
            }
        }));
        events
    }

    pub fn finish_step(&mut self, input: u64) -> Vec<Value> {
        let (id, tokens) = (format!("step_{input}"), json!({ "input": input, "output": 0 }));
        if self.is_v2 {
            return vec![
                self.event("session.text.ended", json!({ "assistantMessageID": id, "text": TEXT })),
                self.event("session.step.ended", json!({ "assistantMessageID": id, "tokens": tokens })),
            ];
        }
        let mut message = self.message(&id);
        (message["tokens"], message["finish"]) = (tokens.clone(), "stop".into());
        message["time"]["completed"] = self.now.into();
        vec![
            self.part(&id, json!({ "type": "text", "text": TEXT, "time": { "end": self.now } })),
            self.part(&id, json!({ "type": "step-finish", "reason": "stop", "tokens": tokens })),
            self.event("message.updated", json!({ "info": message })),
        ]
    }

    pub fn step(&mut self, tokens: u64) -> Vec<Value> {
        [self.begin_step(tokens), self.finish_step(tokens)].concat()
    }

    pub fn round(&mut self, tokens: u64) -> Vec<Value> {
        [self.prompt(), self.step(tokens), self.idle()].concat()
    }

    pub fn idle(&mut self) -> Vec<Value> {
        vec![self.event(if self.is_v2 { "session.execution.succeeded" } else { "session.idle" }, json!({}))]
    }

    pub fn fail(&mut self) -> Vec<Value> {
        let error = json!({ "error": { "name": "APIError", "message": "refused" } });
        if self.is_v2 {
            return vec![self.event("session.execution.failed", error)];
        }
        [vec![self.event("session.error", error)], self.idle()].concat()
    }

    pub fn ask(&mut self, id: &str) -> Vec<Value> {
        vec![self.event("permission.asked", json!({ "id": id, "permission": "bash", "action": "bash" }))]
    }

    pub fn allow(&mut self, id: &str) -> Vec<Value> {
        vec![self.event("permission.replied", json!({ "requestID": id, "reply": "once" }))]
    }

    fn message(&self, id: &str) -> Value {
        json!({ "id": id, "role": "assistant", "parentID": self.prompt, "time": { "created": self.now } })
    }

    fn part(&mut self, message: &str, mut part: Value) -> Value {
        (part["id"], part["messageID"]) =
            (format!("{message}_{}", part["type"].as_str().unwrap()).into(), message.into());
        self.event("message.part.updated", json!({ "part": part }))
    }

    /// Every host numbers its events from 1, which must not pass for repeats.
    fn event(&mut self, kind: &str, mut body: Value) -> Value {
        self.count += 1;
        body["sessionID"] = ROOT.into();
        let mut event = json!({ "id": format!("evt_{}", self.count), "type": kind, "created": self.now });
        event[if self.is_v2 { "data" } else { "properties" }] = body;
        event
    }
}
