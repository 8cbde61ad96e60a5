//! `session.next.*`, in which late 1.x releases tell of a session that is driven through `/api/session`.
//!
//! It is a draft of 2.x's vocabulary. It has no end of work but a step's, no time of a request, and no prices.

use serde::{Deserialize, Serialize};

use super::{Sink, Verdict, common};
use crate::fact::{Change, Channel, Description, End, Prompt, Revert, StepChange, TextEdit, ToolChange, ToolResult};
use crate::snapshot::{Millis, StepKind, ToolStatus, Usage};
use crate::source::fields::Fields;

pub const PREFIX: &str = "session.next.";

/// Of one session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Memory {
    /// Its messages tell all, and some releases merely repeat them in this vocabulary.
    pub is_echo: bool,
    /// When the next request became due. Its step is announced only once the model answers.
    due: Option<Millis>,
    last_end: Millis,
}

impl Memory {
    pub fn translate(&mut self, kind: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        self.is_echo &= kind != "prompt.admitted";
        if self.is_echo {
            return Some(Verdict::Understood);
        }
        // A plugin gets a date, and the event stream a number.
        let stamp = data.get("timestamp");
        sink.at = if stamp.value.is_string() { stamp.date() } else { stamp.millis() }.unwrap_or(sink.at);
        match kind.split_once('.').unwrap_or((kind, "")) {
            ("prompted", _) => {
                // A prompt that was queued has the time of its admission.
                sink.at = sink.at.max(self.last_end);
                self.due = Some(sink.at);
                let (id, text) = (data.get("messageID").string()?, data.get("prompt").get("text").string()?);
                sink.say(Change::Prompt(Prompt {
                    id: id.clone(),
                    part: Some((String::new(), text)),
                    ..Prompt::default()
                }));
                sink.say(Change::PromptTaken(id));
            }
            ("step", phase) => self.step(phase, data, sink)?,
            ("text", phase) => text(Channel::Text, data.get("textID"), phase, data, sink)?,
            ("reasoning", phase) => text(Channel::Reasoning, data.get("reasoningID"), phase, data, sink)?,
            ("tool", phase) => tool(phase, data, sink)?,
            ("compaction", phase) => compaction(phase, data, sink)?,
            ("revert", "staged") => {
                sink.say(Change::Revert(Revert::Staged(data.get("revert").get("messageID").string())));
            }
            ("revert", "cleared") => sink.say(Change::Revert(Revert::Staged(None))),
            ("revert", "committed") => sink.say(Change::Revert(Revert::CommittedFrom(data.get("messageID").string()?))),
            ("moved", _) => {
                let directory = data.get("location").get("directory").string();
                sink.say(Change::Described(Description { directory, ..Description::default() }));
            }
            ("prompt" | "agent" | "model" | "context" | "synthetic" | "shell" | "retried", _) => {}
            _ => return Some(Verdict::Unknown),
        }
        Some(Verdict::Understood)
    }

    fn step(&mut self, phase: &str, data: Fields, sink: &mut Sink) -> Option<()> {
        let id = data.get("assistantMessageID").str()?;
        if phase == "started" {
            let (agent, model) = (data.get("agent").string(), common::model(data.get("model")));
            let due = self.due.take().filter(|&due| due <= sink.at);
            sink.step(due, id, StepChange::Opened { kind: StepKind::Agent, agent, model, prompt: None });
            return Some(());
        }
        if let Some(usage) = common::usage(data) {
            // The cost is 0 whatever the model's price.
            let usage = Usage { cost: usage.cost.filter(|&cost| cost > 0.0), ..usage };
            sink.step(None, id, StepChange::Used { key: String::new(), usage });
        }
        let (finish, error) = (data.get("finish").string(), data.get("error").get("message").str());
        let outcome = match error {
            None => End::COMPLETED,
            Some(message) if is_interruption(message) => End::aborted(message),
            Some(message) => End::failed(message),
        };
        let goes_on = finish.as_deref() == Some("tool-calls");
        (self.due, self.last_end) = (goes_on.then_some(sink.at), sink.at);
        sink.step(None, id, StepChange::Ended { outcome: outcome.clone(), finish, tentative: false });
        if !goes_on {
            sink.say(Change::Idle(outcome));
        }
        Some(())
    }
}

fn text(channel: Channel, part: Fields, phase: &str, data: Fields, sink: &mut Sink) -> Option<()> {
    let edit = match phase {
        "delta" => TextEdit::Append(data.get("delta").string()?),
        "ended" => TextEdit::Final(data.get("text").string()?),
        _ => TextEdit::SoFar(String::new()),
    };
    sink.step(None, data.get("assistantMessageID").str()?, StepChange::Text { part: part.string()?, channel, edit });
    Some(())
}

fn tool(phase: &str, data: Fields, sink: &mut Sink) -> Option<()> {
    let step = data.get("assistantMessageID").str()?;
    let change = match phase {
        "input.started" => ToolChange::Named(data.get("name").string()?),
        "called" => common::started(data.get("tool").str()?, data.get("input")),
        "success" => ToolChange::Ended(ToolResult {
            status: ToolStatus::Completed,
            text: data.get("content").text(),
            exit_code: data.get("structured").value["exit"].as_i64(),
            full_output: data.get("outputPaths").strings().into_iter().next(),
            ..ToolResult::default()
        }),
        "failed" => {
            let text = data.get("error").get("message").string().unwrap_or_default();
            let status = if is_interruption(&text) { ToolStatus::Aborted } else { ToolStatus::Error };
            ToolChange::Ended(ToolResult {
                status,
                is_refused: common::is_refusal(&text),
                text,
                ..ToolResult::default()
            })
        }
        _ => {
            sink.step(None, step, if phase == "progress" { StepChange::Heard } else { StepChange::Output });
            return Some(());
        }
    };
    sink.tool(None, step, data.get("callID").str()?, change);
    Some(())
}

/// The host does not say what a compaction used, so its step has no tokens.
fn compaction(phase: &str, data: Fields, sink: &mut Sink) -> Option<()> {
    let (id, agent) = (data.get("messageID").str()?, Some("compaction".into()));
    sink.step(None, id, StepChange::Opened { kind: StepKind::Compaction, agent, model: None, prompt: None });
    if phase == "ended" {
        let edit = TextEdit::Final(data.get("text").string().unwrap_or_default());
        sink.step(None, id, StepChange::Text { part: String::new(), channel: Channel::Text, edit });
        sink.step(None, id, StepChange::Ended { outcome: End::COMPLETED, finish: None, tentative: false });
        if data.get("reason").is("manual") {
            sink.say(Change::Idle(End::COMPLETED));
        }
    }
    Some(())
}

/// Every error has the type `unknown`, so only its words tell.
fn is_interruption(message: &str) -> bool {
    matches!(message, "Provider turn interrupted" | "Tool execution interrupted")
}
