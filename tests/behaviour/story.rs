//! Tells a session as either generation of opencode would, so that one test holds both to one meaning.

use std::collections::HashMap;

use metrics_core::snapshot::MetricsOutput;
use metrics_core::source::opencode::Event;
use metrics_core::tree::Tree;
use serde_json::{Value, json};

pub const ROOT: &str = "ses_root";
pub const START: i64 = 1_800_000_000_000;

pub struct Story {
    pub root: String,
    pub is_v2: bool,
    pub events: Vec<(i64, Value)>,
    now: i64,
    session: String,
    /// Each session's latest prompt, and its open step with that one's start and prompt.
    prompts: HashMap<String, String>,
    steps: HashMap<String, (String, i64, Option<String>)>,
    calls: HashMap<String, (String, Value, i64)>,
}

/// Runs `test` on an empty story of each generation.
pub fn on_both(test: impl Fn(&mut Story)) {
    for is_v2 in [false, true] {
        test(&mut Story::new(is_v2));
    }
}

pub fn fold(tree: &mut Tree, events: &[(i64, Value)]) {
    for (at, event) in events {
        tree.apply(&Event::new(event.clone()), *at, "recorder");
    }
}

impl Story {
    pub fn new(is_v2: bool) -> Self {
        Self::starting(ROOT, START, is_v2)
    }

    pub fn starting(root: &str, now: i64, is_v2: bool) -> Self {
        let (prompts, steps, calls) = Default::default();
        let mut story =
            Self { root: root.into(), is_v2, events: Vec::new(), now, session: root.into(), prompts, steps, calls };
        story.create(root, None);
        story
    }

    pub fn snapshot(&self) -> MetricsOutput {
        let mut tree = Tree::new(&self.root);
        fold(&mut tree, &self.events);
        tree.into_snapshot(0)
    }

    pub fn wait(&mut self, millis: i64) -> &mut Self {
        self.now += millis;
        self
    }

    pub fn on(&mut self, session: &str) -> &mut Self {
        self.session = session.into();
        self
    }

    pub fn emit(&mut self, kind: &str, mut body: Value) -> &mut Self {
        body["sessionID"] = self.session.clone().into();
        let mut event = json!({ "id": self.fresh("evt"), "type": kind });
        if self.is_v2 || kind.starts_with("metrics.") {
            (event["created"], event["data"]) = (self.now.into(), body);
        } else {
            event["properties"] = body;
        }
        self.events.push((self.now, event));
        self
    }

    pub fn create(&mut self, id: &str, parent: Option<&str>) -> &mut Self {
        let info = json!({ "id": id, "parentID": parent, "directory": "/work/app", "location": { "directory": "/work/app" }, "time": { "created": self.now } });
        let body = if self.is_v2 { info } else { json!({ "info": info }) };
        self.on(id).emit("session.created", body)
    }

    /// Tells of a change to the root's title or metadata. 1.x has one event for all of 2.x's kinds.
    pub fn describe(&mut self, v2_kind: &str, mut info: Value) -> &mut Self {
        info["id"] = self.root.clone().into();
        if self.is_v2 { self.emit(v2_kind, info) } else { self.emit("session.updated", json!({ "info": info })) }
    }

    pub fn prompt(&mut self, text: &str) -> &mut Self {
        let id = self.fresh("prompt");
        self.prompts.insert(self.session.clone(), id.clone());
        if self.is_v2 {
            self.emit(
                "session.inbox.enqueued",
                json!({ "inboxID": id, "item": { "type": "user", "payload": { "text": text } } }),
            );
            return self.emit("session.inbox.delivered", json!({ "inboxID": id }));
        }
        self.emit(
            "message.updated",
            json!({ "info": { "id": id, "role": "user", "agent": "build", "time": { "created": self.now } } }),
        );
        self.part(json!({ "id": format!("{id}-text"), "messageID": id, "type": "text", "text": text }));
        self.emit("session.status", json!({ "status": { "type": "busy" } }))
    }

    pub fn step(&mut self) -> &mut Self {
        self.step_as("build", "alpha")
    }

    pub fn step_as(&mut self, agent: &str, model: &str) -> &mut Self {
        self.steps
            .insert(self.session.clone(), (self.fresh("step"), self.now, self.prompts.get(&self.session).cloned()));
        if self.is_v2 {
            self.of_step("step.started", json!({ "agent": agent, "model": { "providerID": "mock", "id": model } }))
        } else {
            self.message(json!({ "agent": agent, "providerID": "mock", "modelID": model }))
        }
    }

    /// Streams a piece of the step's text.
    pub fn say(&mut self, delta: &str) -> &mut Self {
        let step = self.step_id();
        if self.is_v2 {
            return self.of_step("text.delta", json!({ "delta": delta }));
        }
        self.emit("message.part.delta", json!({ "messageID": step, "partID": format!("{step}-text"), "delta": delta }))
    }

    /// Sends the step's text whole.
    pub fn said(&mut self, text: &str) -> &mut Self {
        if self.is_v2 {
            return self.of_step("text.ended", json!({ "text": text }));
        }
        self.part(json!({ "id": format!("{}-text", self.step_id()), "type": "text", "text": text, "time": { "end": self.now } }))
    }

    pub fn call(&mut self, id: &str, tool: &str, input: &Value) -> &mut Self {
        self.calls.insert(id.into(), (tool.into(), input.clone(), self.now));
        if self.is_v2 {
            self.of_step("tool.input.started", json!({ "id": id, "name": tool }));
            return self.of_step("tool.called", json!({ "id": id, "input": input }));
        }
        self.tool_part(id, json!({ "status": "running" }))
    }

    pub fn result(&mut self, id: &str, output: &str, exit: Option<i64>) -> &mut Self {
        if self.is_v2 {
            return self.of_step(
                "tool.success",
                json!({ "id": id, "content": [{ "type": "text", "text": output }], "metadata": { "exit": exit } }),
            );
        }
        self.tool_part(id, json!({ "status": "completed", "output": output, "metadata": { "exit": exit } }))
    }

    pub fn error(&mut self, id: &str, message: &str) -> &mut Self {
        if self.is_v2 {
            return self.of_step(
                "tool.failed",
                json!({ "id": id, "error": { "type": "tool.execution", "message": message } }),
            );
        }
        self.tool_part(id, json!({ "status": "error", "error": message }))
    }

    /// A whole step that runs one shell command for a second.
    pub fn shell(&mut self, command: &str, output: &str, exit: i64) -> &mut Self {
        let id = self.fresh("call");
        self.step()
            .wait(100)
            .call(&id, "bash", &json!({ "command": command }))
            .wait(1000)
            .result(&id, output, Some(exit))
            .finish(100)
    }

    /// Starts the subagent `child` by a call of the same name, and moves to it.
    pub fn delegate(&mut self, child: &str) -> &mut Self {
        let parent = self.session.clone();
        self.call(child, if self.is_v2 { "subagent" } else { "task" }, &json!({}))
            .create(child, Some(&parent))
            .on(&parent);
        if self.is_v2 {
            self.of_step("tool.progress", json!({ "id": child, "metadata": { "sessionID": child } }));
        } else {
            self.tool_part(child, json!({ "status": "running", "metadata": { "sessionId": child } }));
        }
        self.on(child).prompt("help")
    }

    pub fn ask(&mut self, call: &str) -> &mut Self {
        let source = json!({ "messageID": self.step_id(), "callID": call, "id": call });
        let asked = json!({ "id": format!("ask-{call}"), "permission": "bash", "action": "bash", "patterns": ["rm"], "resources": ["rm"], "tool": source, "source": source });
        self.emit("permission.asked", asked)
    }

    pub fn reply(&mut self, call: &str, reply: &str) -> &mut Self {
        self.emit("permission.replied", json!({ "requestID": format!("ask-{call}"), "reply": reply }))
    }

    /// The request fails, and is sent again after `pause`.
    pub fn retry(&mut self, pause: i64) -> &mut Self {
        self.refuse("busy", pause).wait(pause).resend()
    }

    /// The request fails, and the host means to send it again after `pause`.
    pub fn refuse(&mut self, message: &str, pause: i64) -> &mut Self {
        let due = self.now + pause;
        if self.is_v2 {
            return self.of_step("retry.scheduled", json!({ "at": due, "error": { "message": message } }));
        }
        self.emit("session.status", json!({ "status": { "type": "retry", "next": due, "message": message } }))
    }

    pub fn resend(&mut self) -> &mut Self {
        if self.is_v2 { self.of_step("step.started", json!({})) } else { self.emit("metrics.params", json!({})) }
    }

    /// The request fails for good, which ends the work.
    pub fn give_up(&mut self, message: &str, body: &str) -> &mut Self {
        if self.is_v2 {
            let failure =
                json!({ "error": { "type": "provider.auth", "message": message, "response": { "body": body } } });
            return self.of_step("step.failed", failure.clone()).emit("session.execution.failed", failure);
        }
        let failure = json!({ "error": { "name": "APIError", "data": { "message": message, "responseBody": body } } });
        self.emit("session.error", failure.clone()).idle().wait(5).message(failure)
    }

    /// Ends the step with `input` + 35 tokens, at a cost of 0.25.
    pub fn finish(&mut self, input: u64) -> &mut Self {
        let tokens = json!({ "input": input, "output": 10, "reasoning": 5, "cache": { "read": 20, "write": 0 } });
        self.finish_with(&tokens, 0.25)
    }

    pub fn finish_with(&mut self, tokens: &Value, cost: f64) -> &mut Self {
        self.finish_for("stop", tokens, cost)
    }

    pub fn finish_for(&mut self, reason: &str, tokens: &Value, cost: f64) -> &mut Self {
        let ending = json!({ "tokens": tokens, "cost": cost, "finish": reason });
        if self.is_v2 {
            return self.of_step("step.ended", ending);
        }
        self.part(json!({ "id": format!("{}-end", self.step_id()), "type": "step-finish", "tokens": tokens, "cost": cost, "reason": reason }));
        self.message(ending)
    }

    /// 1.x closes the step's message with neither a finish nor an error.
    pub fn close_unanswered(&mut self) -> &mut Self {
        let tokens = json!({ "input": 0, "output": 0, "reasoning": 0, "cache": { "read": 0, "write": 0 } });
        self.message(json!({ "tokens": tokens, "cost": 0 }))
    }

    pub fn idle(&mut self) -> &mut Self {
        self.emit(if self.is_v2 { "session.execution.succeeded" } else { "session.idle" }, json!({}))
    }

    fn fresh(&self, kind: &str) -> String {
        format!("{kind}{}", self.events.len())
    }

    fn step_id(&self) -> String {
        self.steps[&self.session].0.clone()
    }

    fn of_step(&mut self, kind: &str, mut body: Value) -> &mut Self {
        body["assistantMessageID"] = self.step_id().into();
        self.emit(&format!("session.{kind}"), body)
    }

    fn message(&mut self, mut info: Value) -> &mut Self {
        let (id, created, prompt) = self.steps[&self.session].clone();
        info["time"] = json!({ "created": created, "completed": info["tokens"].is_object().then_some(self.now) });
        (info["id"], info["role"], info["parentID"]) = (id.into(), "assistant".into(), json!(prompt));
        self.emit("message.updated", json!({ "info": info }))
    }

    fn part(&mut self, mut part: Value) -> &mut Self {
        if part["messageID"].is_null() {
            part["messageID"] = self.step_id().into();
        }
        self.emit("message.part.updated", json!({ "part": part, "time": self.now }))
    }

    fn tool_part(&mut self, id: &str, mut state: Value) -> &mut Self {
        let (tool, input, start) = self.calls[id].clone();
        state["time"] = json!({ "start": start, "end": (state["status"] != "running").then_some(self.now) });
        state["input"] = input;
        self.part(json!({ "id": format!("{id}-part"), "type": "tool", "callID": id, "tool": tool, "state": state }))
    }
}
