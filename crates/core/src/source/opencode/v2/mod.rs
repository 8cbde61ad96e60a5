//! opencode 2.x: `{ id, type, created, data }`, with events of their own for steps, tools and the bill.

mod tools;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use self::tools::success;
use super::{Sink, Verdict, common};
use crate::fact::{
    Ask, BillChange, Change, Channel, Description, End, Prompt, Revert, StepChange, TextEdit, ToolChange, ToolResult,
};
use crate::labels::Labels;
use crate::snapshot::{Decision, Millis, StepKind, StopCause};
use crate::source::fields::Fields;

/// Known types that add nothing to the others.
const UNINFORMATIVE: &[&str] = &[
    "agent.selected",
    "archived",
    "diff",
    "error",
    "execution.started",
    "idle",
    "inbox.cancelled",
    "inbox.delivery.changed",
    "instructions.updated",
    "message.content.updated",
    "model.selected",
    "moved",
    "permissions",
    "shell.ended",
    "shell.started",
    "skill.activated",
    "status",
    "step.first-token",
    "synthetic",
    "unarchived",
    "updated",
    "usage.recorded",
    "viewed",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Memory {
    sessions: BTreeMap<String, SessionMemory>,
    /// Steps that continue a failed one, and the step that they are merged into.
    successors: BTreeMap<String, String>,
    shells: BTreeMap<String, Shell>,
    /// The names of calls under way, by step and call: only their first event has it.
    tools: BTreeMap<String, String>,
    /// Scripts whose inner calls came through hooks, which know more than the script's own summary.
    hooked_scripts: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SessionMemory {
    /// The latest request: when it left, and its step.
    latest: Option<(Millis, String)>,
    retrying: bool,
    /// The latest compaction, whose events name no step: when it began, and the id given to it.
    compaction: Option<(Millis, String)>,
    /// When the latest compaction ended. A later end belongs to a new one whose start was missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    compacted: Option<Millis>,
    /// Its cost shows in the bill before it reports it.
    compacting: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Shell {
    file: Option<String>,
    /// Its step and call.
    owner: Option<(String, String)>,
}

impl Shell {
    /// The file and the call are announced apart, in either order.
    fn tell_file(&self, sink: &mut Sink) {
        if let (Some(file), Some((step, call))) = (&self.file, &self.owner) {
            sink.step(None, step, StepChange::PrintsInto { call: call.clone(), file: file.clone() });
        }
    }
}

impl Memory {
    pub fn translate(&mut self, kind: &str, envelope: Fields, sink: &mut Sink) -> Option<Verdict> {
        let data = envelope.get("data");
        // Delivery can lag far behind.
        sink.at = envelope.get("created").millis().unwrap_or(sink.at);
        let is_first = envelope.get("durable").get("seq").count().is_some_and(|seq| seq <= 1);
        if is_first || matches!(kind, "session.created" | "session.forked") {
            sink.say(Change::Bill(BillChange::SeenFromStart));
        }
        match kind {
            "permission.asked" => sink.say(Change::Asked(Ask {
                permission: Some(data.get("action").string()?),
                subjects: data.get("resources").strings(),
                ..self.ask(data, data.get("source"))?
            })),
            "permission.replied" => sink.say(common::permission_reply(data)?),
            "form.created" => {
                let form = data.get("form");
                let subjects = form
                    .get("fields")
                    .items()
                    .filter_map(|field| field.get("description").or(field.get("title")).string());
                sink.say(Change::Asked(Ask {
                    subjects: subjects.collect(),
                    ..self.ask(form, form.get("metadata").get("tool"))?
                }));
            }
            "form.replied" => sink.say(Change::Answered { ask: data.get("id").string()?, decision: Decision::Once }),
            "form.cancelled" => {
                sink.say(Change::Answered { ask: data.get("id").string()?, decision: Decision::Reject });
            }
            "shell.created" => {
                let info = data.get("info");
                let shell = self.shells.entry(info.get("id").string()?).or_default();
                shell.file = info.get("file").string();
                shell.tell_file(sink);
            }
            _ => {
                return kind
                    .strip_prefix("session.")
                    .map_or(Some(Verdict::Unknown), |kind| self.session_event(kind, data, sink));
            }
        }
        Some(Verdict::Understood)
    }

    fn session_event(&mut self, kind: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        let change = match kind {
            "created" | "renamed" | "metadata.updated" => Change::Described(description(data)),
            "forked" => Change::Forked(data.get("parentID").string()),
            "deleted" => Change::Deleted,
            "inbox.enqueued" => return self.enqueue(data, sink).map(|()| Verdict::Understood),
            "inbox.delivered" => Change::PromptTaken(data.get("inboxID").string()?),
            "execution.succeeded" | "execution.failed" | "execution.interrupted" => {
                let session = self.session(sink.session);
                (session.retrying, session.compacting) = (false, false);
                self.shells.retain(|_, shell| shell.owner.is_some());
                Change::Idle(match kind {
                    "execution.succeeded" => End::COMPLETED,
                    "execution.failed" => outcome(data.get("error")),
                    _ => End::stopped(StopCause::Interrupted),
                })
            }
            "usage.updated" if self.session(sink.session).compacting => {
                Change::Bill(BillChange::GrewAhead(common::usage(data)?))
            }
            "usage.updated" => Change::Bill(BillChange::Grew(common::usage(data)?)),
            "revert.staged" => Change::Revert(Revert::Staged(Some(data.get("revert").get("messageID").string()?))),
            "revert.cleared" => Change::Revert(Revert::Staged(None)),
            "revert.committed" => Change::Revert(Revert::CommittedFrom(data.get("to").string()?)),
            _ if UNINFORMATIVE.contains(&kind) => return Some(Verdict::Understood),
            _ => {
                return match kind.split_once('.') {
                    Some(("compaction", phase)) => self.compaction(phase, data, sink),
                    Some(("tool", phase)) => self.tool_event(phase, data, sink),
                    Some((channel @ ("text" | "reasoning"), phase)) => self.text_event(channel, phase, data, sink),
                    _ => self.step_event(kind, data, sink),
                };
            }
        };
        sink.say(change);
        Some(Verdict::Understood)
    }

    /// The process that ran the session's work is gone.
    pub fn forget_work(&mut self, session: &str) {
        if let Some(session) = self.sessions.get_mut(session) {
            (session.retrying, session.compacting) = (false, false);
        }
    }

    pub fn learn_continuations(&mut self, other: Self) {
        self.successors.extend(other.successors);
        // A witness that missed a step's first try knows the step by its second. Damaged state could hold a circle.
        let known = self.successors.clone();
        for step in self.successors.values_mut() {
            let earlier = std::iter::successors(known.get(step), |step| known.get(*step)).take(known.len());
            if let Some(first) = earlier.last() {
                step.clone_from(first);
            }
        }
    }

    pub fn continuations(&self) -> &BTreeMap<String, String> {
        &self.successors
    }

    fn session(&mut self, id: &str) -> &mut SessionMemory {
        self.sessions.entry(id.into()).or_default()
    }

    fn step_id(&self, message: Fields) -> Option<String> {
        let id = message.str()?;
        Some(self.successors.get(id).map_or(id, String::as_str).into())
    }

    fn ask(&self, holder: Fields, call: Fields) -> Option<Ask> {
        let (id, step) = (holder.get("id").string()?, self.step_id(call.get("messageID")));
        Some(Ask { id, permission: None, subjects: Vec::new(), step, call: call.get("id").string() })
    }

    fn enqueue(&mut self, data: Fields, sink: &mut Sink) -> Option<()> {
        let (id, item) = (data.get("inboxID").string()?, data.get("item"));
        let (text, metadata) =
            (item.get("payload").get("text").string().unwrap_or_default(), item.get("payload").get("metadata"));
        if item.get("type").str()? == "user" {
            sink.say(Change::Prompt(Prompt { id, part: Some((String::new(), text)), ..Prompt::default() }));
        } else if let Some(Shell { file, owner: Some((step, call)) }) =
            metadata.get("shellID").str().and_then(|id| self.shells.remove(id))
        {
            let result = ToolResult {
                text,
                full_output: file.filter(|_| metadata.get("truncated").is_true()),
                ..success(item.get("payload"))
            };
            sink.tool(None, &step, &call, ToolChange::BackgroundEnded(result));
        }
        Some(())
    }

    fn step_event(&mut self, kind: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        let message = data.get("assistantMessageID");
        match kind {
            "step.started" => {
                let (id, started) = (message.string()?, data.get("started").millis().unwrap_or(sink.at));
                let session = self.session(sink.session);
                if session.latest.as_ref().is_none_or(|(latest, _)| started >= *latest) {
                    // A stream that broke goes on under a new id.
                    let failed = session
                        .latest
                        .replace((started, id.clone()))
                        .filter(|(sent, failed)| *sent < started || *failed != id);
                    if let Some((_, failed)) =
                        failed.filter(|(_, failed)| std::mem::take(&mut session.retrying) && *failed != id)
                    {
                        let first = self.successors.get(&failed).cloned().unwrap_or(failed);
                        self.successors.insert(id, first);
                    }
                }
                let (step, agent, model) =
                    (self.step_id(message)?, data.get("agent").string(), common::model(data.get("model")));
                sink.step(
                    Some(started),
                    &step,
                    StepChange::Opened { kind: StepKind::Agent, agent, model, prompt: None },
                );
                sink.step(Some(started), &step, StepChange::RequestSent);
            }
            "step.streamed" => sink.step(None, &self.step_id(message)?, StepChange::Output),
            "step.ended" | "step.failed" => end_step(&self.step_id(message)?, message.str()?, data, sink),
            "retry.scheduled" => {
                let session = self.session(sink.session);
                let is_compacting =
                    session.compaction.as_ref().map(|(began, _)| began) > session.latest.as_ref().map(|(sent, _)| sent);
                let is_latest = session.latest.as_ref().is_some_and(|(sent, id)| message.is(id) && sink.at >= *sent);
                session.retrying |= is_latest;
                let step = if is_compacting && !is_latest { None } else { Some(self.step_id(message)?) };
                let (due, error) = (data.get("at").millis().unwrap_or(sink.at), outcome(data.get("error")));
                sink.say(Change::Retry { step, due, reason: error.message, restarts_text: false, quota: error.quota });
            }
            _ => return Some(Verdict::Unknown),
        }
        Some(Verdict::Understood)
    }

    fn text_event(&self, channel: &str, phase: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        let edit = match phase {
            "started" => TextEdit::SoFar(String::new()),
            "delta" => TextEdit::Append(data.get("delta").string()?),
            "ended" => TextEdit::Final(data.get("text").string()?),
            _ => return Some(Verdict::Unknown),
        };
        let (message, step) = (data.get("assistantMessageID").str()?, self.step_id(data.get("assistantMessageID"))?);
        let attempt = if message == step { "" } else { message };
        let part = format!("{channel}{}{attempt}", data.get("ordinal").count().unwrap_or(0));
        let channel = if channel == "text" { Channel::Text } else { Channel::Reasoning };
        sink.step(None, &step, StepChange::Text { part, channel, edit });
        Some(Verdict::Understood)
    }

    fn compaction(&mut self, phase: &str, data: Fields, sink: &mut Sink) -> Option<Verdict> {
        let SessionMemory { compaction: latest, compacted, compacting, .. } = self.session(sink.session);
        if latest.as_ref().is_some_and(|(began, _)| sink.at < *began) {
            return Some(Verdict::NothingNew);
        }
        let is_end = matches!(phase, "ended" | "failed");
        let is_another = phase == "started" || is_end && compacted.is_some_and(|at| at < sink.at);
        if latest.take_if(|(began, _)| is_another && *began < sink.at).is_some() {
            *compacted = None;
        }
        if is_end {
            *compacted = Some(sink.at);
        }
        *compacting |= latest.is_none();
        let (began, id) = latest.get_or_insert_with(|| (sink.at, format!("compaction-{}", sink.at))).clone();
        let agent = Some("compaction".into());
        sink.step(
            Some(began),
            &id,
            StepChange::Opened {
                kind: StepKind::Compaction,
                agent,
                model: common::model(data.get("model")),
                prompt: None,
            },
        );
        let text = |edit| StepChange::Text { part: String::new(), channel: Channel::Text, edit };
        match phase {
            "started" => {}
            "delta" => sink.step(None, &id, text(TextEdit::Append(data.get("text").or(data.get("delta")).string()?))),
            "ended" | "failed" => {
                if let Some(summary) = data.get("text").string() {
                    sink.step(None, &id, text(TextEdit::Final(summary)));
                }
                end_step(&id, &id, data, sink);
                if std::mem::take(compacting) {
                    sink.say(Change::Bill(BillChange::CaughtUp));
                }
            }
            _ => return Some(Verdict::Unknown),
        }
        Some(Verdict::Understood)
    }
}

pub fn description(info: Fields) -> Description {
    Description {
        parent: info.get("parentID").string(),
        title: info.get("title").string(),
        directory: info.get("location").get("directory").string(),
        agent: info.get("agent").string(),
        model: common::model(info.get("model")),
        host_version: info.get("version").string(),
        labels: Labels::in_metadata(&info.value["metadata"]),
    }
}

/// A step interrupted during a tool is billed, so a failure's usage counts too.
fn end_step(step: &str, message: &str, data: Fields, sink: &mut Sink) {
    if let Some(usage) = common::usage(data) {
        sink.step(
            None,
            step,
            StepChange::Used { key: if message == step { "first".into() } else { message.into() }, usage },
        );
    }
    let outcome = data.get("error").present().map_or(End::COMPLETED, outcome);
    let finish = Some(data.get("finish").string().unwrap_or_else(|| "stop".into()));
    sink.step(None, step, StepChange::Ended { outcome, finish, tentative: false });
}

fn outcome(error: Fields) -> End {
    let message = error.get("message").or(error.get("type")).str().unwrap_or("Error");
    if error.get("type").is("aborted") {
        End::aborted(message)
    } else {
        End { quota: common::spent_quota(error.value), ..End::failed(message) }
    }
}
