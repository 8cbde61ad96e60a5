//! The calls that a 2.x script makes, which only hooks see. They come as `metrics.hook.call`, and are numbered here.

use std::collections::HashMap;

use serde_json::Value;

use crate::snapshot::Millis;
use crate::source::opencode::Event;

const SCRIPT_TOOL: &str = "execute";
/// Scripts whose end never came are forgotten beyond this.
const MAX_SCRIPTS: usize = 1024;

/// An event, and when it arrived.
pub type Arrival = (Event, Millis);

#[derive(Default)]
pub struct Scripts {
    /// The calls of 2.x's `execute` tool that are under way, by message and call.
    scripts: HashMap<String, ScriptCalls>,
}

/// The calls that a script makes, which the host does not number.
#[derive(Default)]
struct ScriptCalls {
    /// Hooks can overtake events, so reports wait in `held` until the script is known to run.
    is_heard_of: bool,
    held: Vec<Arrival>,
    running: Vec<Value>,
    count: u64,
}

impl Scripts {
    /// Takes the bridge's next event, and appends what is to be recorded now.
    pub fn pass(&mut self, event: Event, at: Millis, passed: &mut Vec<Arrival>) {
        if event.kind() == "metrics.hook.call" && event.value["data"].is_object() {
            return self.inner_call(event.value, at, passed);
        }
        if event.kind().starts_with("session.tool.") {
            self.follow_script(&event, passed);
        }
        passed.push((event, at));
    }

    fn follow_script(&mut self, event: &Event, passed: &mut Vec<Arrival>) {
        let data = &event.value["data"];
        let key = key_of(&data["assistantMessageID"], &data["id"]);
        match event.kind().strip_prefix("session.tool.") {
            Some("input.started") if data["name"] == SCRIPT_TOOL => _ = self.script(key),
            Some("progress") => {
                if let Some(script) = self.scripts.get_mut(&key) {
                    script.is_heard_of = true;
                    passed.append(&mut script.held);
                }
            }
            Some("success" | "failed") => {
                passed.extend(self.scripts.remove(&key).into_iter().flat_map(|script| script.held));
            }
            _ => {}
        }
    }

    /// A call's beginning, or with a `status` its end.
    fn inner_call(&mut self, mut event: Value, at: Millis, passed: &mut Vec<Arrival>) {
        event["type"] = "metrics.call".into();
        let call = &mut event["data"];
        let script = self.script(key_of(&call["messageID"], &call["id"]));
        if call.get("status").is_none() {
            (call["ordinal"], call["started"]) = (script.next_ordinal().into(), at.into());
            script.running.push(call.clone());
        } else {
            let begun = script.take_running(call);
            call["ordinal"] =
                begun.as_ref().map_or_else(|| script.next_ordinal().into(), |begun| begun["ordinal"].clone());
            (call["started"], call["ended"]) = (begun.unwrap_or_default()["started"].clone(), at.into());
            if let Some(output) = call.as_object_mut().and_then(|call| call.shift_remove("output")) {
                call["content"] = output.to_string().into();
            }
        }
        if script.is_heard_of { passed } else { &mut script.held }.push((Event::new(event), at));
    }

    fn script(&mut self, key: String) -> &mut ScriptCalls {
        if self.scripts.len() >= MAX_SCRIPTS {
            self.scripts.retain(|known, _| *known == key);
        }
        self.scripts.entry(key).or_default()
    }
}

impl ScriptCalls {
    fn next_ordinal(&mut self) -> u64 {
        self.count += 1;
        self.count - 1
    }

    /// The oldest call of that tool with the same input, else with any: another plugin may have changed it.
    fn take_running(&mut self, end: &Value) -> Option<Value> {
        let namesakes = || self.running.iter().enumerate().filter(|(_, call)| call["tool"] == end["tool"]);
        let (index, _) = namesakes().find(|(_, call)| call["input"] == end["input"]).or_else(|| namesakes().next())?;
        Some(self.running.remove(index))
    }
}

fn key_of(message: &Value, call: &Value) -> String {
    format!("{message}/{call}")
}
