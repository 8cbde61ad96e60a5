//! Event types of our own: what the bridges learn from hooks, and what the recorder itself has to say.

use serde::Deserialize;
use serde_json::json;

use super::{Event, Sink, Translator, Verdict, common, request, v2};
use crate::fact::{BillChange, BuildOutput, Change, RecorderChange, ToolChange};
use crate::snapshot::Notice;
use crate::source::fields::Fields;

pub const PREFIX: &str = "metrics.";

pub fn recorder_event(session: &str, change: &RecorderChange) -> Event {
    Event::new(json!({ "type": "metrics.recorder", "data": { "sessionID": session, "change": change } }))
}

pub fn build_log_event(session: &str, step: &str, call: &str, report: &BuildOutput) -> Event {
    Event::new(
        json!({ "type": "metrics.buildLog", "data": { "sessionID": session, "step": step, "call": call, "report": report } }),
    )
}

impl Translator {
    pub(super) fn translate_own(&mut self, kind: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        match kind {
            "system" => sink.say(request::system_prompt(data)?),
            "tools" => sink.say(request::tools(data)?),
            "params" => {
                sink.say(Change::RequestSent);
                if let Some(change) = request::sent(data, true) {
                    sink.say(change);
                }
            }
            "request" => {
                if !request::is_compaction(data) {
                    let (agent, model) = (data.get("agent").string(), common::model(data.get("model")));
                    sink.say(Change::AwaitingModel { agent, model });
                }
                if let Some(change) = request::sent(data, false) {
                    sink.say(change);
                }
            }
            "sideRequest" => sink.say(Change::Recorder(RecorderChange::Noticed(Notice::UncountedRequests))),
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
                let report = BuildOutput::deserialize(data.get("report").value).ok()?;
                sink.tool(None, data.get("step").str()?, data.get("call").str()?, ToolChange::BuildLogRead(report));
            }
            "recorder" => {
                let change = RecorderChange::deserialize(data.get("change").value).ok()?;
                if let RecorderChange::Abandoned { sessions, .. } = &change {
                    for session in sessions {
                        self.v1.forget_work(session);
                        self.v2.forget_work(session);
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
