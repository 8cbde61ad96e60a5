//! Event types of our own: what the bridges learn from hooks, and what the recorder itself has to say.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Event, Sink, Translator, Verdict, common, v2};
use crate::fact::{BillChange, BuildReport, Change, RecorderChange, ToolChange};
use crate::source::fields::Fields;

pub const PREFIX: &str = "metrics.";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Memory {
    /// A hash of each session's latest system prompt, which the host repeats before every request.
    system_prompts: BTreeMap<String, u32>,
}

pub fn recorder_event(session: &str, change: &RecorderChange) -> Event {
    Event::new(json!({ "type": "metrics.recorder", "data": { "sessionID": session, "change": change } }))
}

pub fn build_log_event(session: &str, step: &str, call: &str, report: &BuildReport) -> Event {
    Event::new(
        json!({ "type": "metrics.buildLog", "data": { "sessionID": session, "step": step, "call": call, "report": report } }),
    )
}

impl Translator {
    /// Makes the next system prompt count as new, for when the one before may not be kept.
    pub fn forget_system_prompts(&mut self) {
        self.own.system_prompts.clear();
    }

    pub(super) fn translate_own(&mut self, kind: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        match kind {
            "system" => {
                let (model, text) = (common::model(data.get("model"))?, data.get("system").strings().join("\n"));
                let mut hasher = DefaultHasher::new();
                (&model, &text).hash(&mut hasher);
                let hash = hasher.finish() as u32;
                if self.own.system_prompts.insert(sink.session.into(), hash) == Some(hash) {
                    return Some(Verdict::NothingNew);
                }
                sink.say(Change::SystemPrompt { model, text });
            }
            "params" => sink.say(Change::RequestSent),
            "request" => sink.say(Change::AwaitingModel {
                agent: data.get("agent").string(),
                model: common::model(data.get("model")),
            }),
            "session" => {
                sink.say(Change::Described(v2::description(data)));
                if let Some(fork) = data.get("fork").present() {
                    sink.say(Change::Forked(fork.get("sessionID").string()));
                }
                if let Some(bill) = common::usage(data) {
                    sink.say(Change::Bill(BillChange::LookedUp(bill)));
                }
            }
            "call" => self.v2.inner_call(data, sink)?,
            "buildLog" => {
                let report = BuildReport::deserialize(data.get("report").value).ok()?;
                sink.tool(None, data.get("step").str()?, data.get("call").str()?, ToolChange::BuildLogRead(report));
            }
            "recorder" => {
                let change = RecorderChange::deserialize(data.get("change").value).ok()?;
                if let RecorderChange::Abandoned { sessions, .. } = &change {
                    for session in sessions {
                        self.v1.forget_work(session);
                    }
                }
                sink.say(Change::Recorder(change));
            }
            "unserialisable" => return None,
            _ => return Some(Verdict::Unknown),
        }
        Some(Verdict::Understood)
    }
}
