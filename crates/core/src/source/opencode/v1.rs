//! opencode 1.x: `{ id, type, properties }`, where a step is an assistant message and its parts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::copies::{self, Origin};
use super::turn::Turn;
use super::{Sink, Verdict, common, guests, next};
use crate::fact::{
    Ask, BillChange, Change, Channel, Description, End, Prompt, Revert, StepChange, TextEdit, ToolChange, ToolResult,
};
use crate::hosts::App;
use crate::labels::Labels;
use crate::quota::Spent;
use crate::snapshot::{Decision, Millis, StepKind, StopCause, ToolStatus};
use crate::source::fields::Fields;

/// How the host introduces a shell command that a person ran, whose "answer" is no model request.
const USER_SHELL_MARKER: &str = "The following tool was executed by the user";

/// What a record is, which the host's store has in its final form only.
#[derive(Clone, Copy)]
pub enum Stored {
    /// A message, to be read as it was when it began.
    Opening,
    Part,
    Message,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    sessions: BTreeMap<String, SessionMemory>,
    /// Messages that are no steps.
    messages: BTreeMap<String, Message>,
    /// For each step of a subagent inside its parent's session, the session that the subagent was given.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    guests: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct SessionMemory {
    #[serde(flatten)]
    origin: Origin,
    next: next::Memory,
    busy: bool,
    /// Prompts that arrived while it was busy, oldest first.
    queued: Vec<String>,
    /// When a prompt arrived that nothing has followed yet. The host never announces the end of a `noReply` one.
    unanswered: Option<Millis>,
    /// What `session.error` said; the idle status that follows doesn't repeat it.
    error: Option<End>,
    #[serde(skip_serializing_if = "Turn::is_settled")]
    turn: Turn,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Message {
    /// A user message, created then, whose parts have yet to show that a person wrote it.
    User(Millis),
    Prompt,
    ShellMarker,
    /// A fork's copy, or a person's shell command.
    Skipped,
}

impl Memory {
    pub fn translate(&mut self, kind: &str, properties: Fields, sink: &mut Sink) -> Option<Verdict> {
        match kind {
            "message.part.delta" => {
                let (message, part) = (properties.get("messageID").str()?, properties.get("partID").string()?);
                if self.messages.contains_key(message) {
                    return Some(Verdict::NothingNew);
                }
                self.session(sink.session).origin.note_own_work();
                let edit = TextEdit::Append(properties.get("delta").string()?);
                self.in_step(message, sink, |sink| {
                    sink.step(None, message, StepChange::Text { part, channel: Channel::Text, edit });
                    // The bridge joins deltas, and may say when the last one came.
                    if let Some(until) = properties.get("until").millis() {
                        sink.step(Some(until), message, StepChange::Output);
                    }
                });
            }
            "message.part.updated" => {
                sink.at = properties.get("time").millis().unwrap_or(sink.at);
                return self.part(properties.get("part"), sink);
            }
            "message.updated" => return self.message(properties.get("info"), is_over(properties.get("info")), sink),
            "message.removed" => sink.say(Change::Revert(Revert::Removed(properties.get("messageID").string()?))),
            "session.created" | "session.updated" => self.describe(properties.get("info").present()?, sink),
            "session.deleted" => sink.say(Change::Deleted),
            "session.status" => self.status(properties.get("status"), sink)?,
            "session.idle" => self.go_idle(sink),
            "session.error" => self.session(sink.session).error = Some(outcome(properties.get("error"))),
            "permission.asked" => {
                let permission = Some(properties.get("permission").string()?);
                sink.say(Change::Asked(Ask {
                    permission,
                    subjects: properties.get("patterns").strings(),
                    ..ask(properties)?
                }));
            }
            // The `v2` types come with `session.next.*`.
            "permission.v2.asked" => {
                let (permission, subjects) =
                    (Some(properties.get("action").string()?), properties.get("resources").strings());
                sink.say(Change::Asked(Ask { permission, subjects, ..ask(properties)? }));
            }
            "permission.replied" | "permission.v2.replied" => sink.say(common::permission_reply(properties)?),
            "question.asked" | "question.v2.asked" => {
                let subjects =
                    properties.get("questions").items().filter_map(|item| item.get("question").string()).collect();
                sink.say(Change::Asked(Ask { subjects, ..ask(properties)? }));
            }
            "question.replied" | "question.rejected" | "question.v2.replied" | "question.v2.rejected" => {
                let decision = if kind.ends_with("replied") { Decision::Once } else { Decision::Reject };
                sink.say(Change::Answered { ask: properties.get("requestID").string()?, decision });
            }
            "todo.updated" => {
                properties.get("todos").value.as_array()?;
                sink.say(Change::Planned(common::todos(properties.get("todos"))));
            }
            "session.diff"
            | "session.compacted"
            | "message.part.removed"
            | "command.executed"
            | "tui.session.select" => {}
            _ if App::all().any(|app| app.ignored_events.contains(&kind)) => return Some(Verdict::NothingNew),
            _ => {
                let Some(kind) = kind.strip_prefix(next::PREFIX) else { return Some(Verdict::Unknown) };
                return self.session(sink.session).next.translate(kind, properties, sink);
            }
        }
        Some(Verdict::Understood)
    }

    pub fn translate_stored(&mut self, kind: Stored, record: Fields, sink: &mut Sink) -> Option<Verdict> {
        match kind {
            Stored::Opening => self.message(record, false, sink),
            Stored::Message => self.message(record, is_over(record), sink),
            Stored::Part => {
                // Pruning the context marks a call, which was made all the same.
                let message = record.get("messageID").str()?;
                if pruning_time(record).is_some() && !self.messages.contains_key(message) {
                    self.in_step(message, sink, |sink| tool_part(message, record, sink))?;
                }
                self.part(record, sink)
            }
        }
    }

    /// The process that ran the session's work is gone.
    pub fn forget_work(&mut self, session: &str) {
        if let Some(session) = self.sessions.get_mut(session) {
            (session.busy, session.unanswered, session.error, session.turn) = (false, None, None, Turn::Settled);
        }
    }

    fn session(&mut self, id: &str) -> &mut SessionMemory {
        self.sessions.entry(id.into()).or_default()
    }

    /// What `tell` says goes to the session that the step `message` belongs to.
    fn in_step<T>(&self, message: &str, sink: &mut Sink, tell: impl FnOnce(&mut Sink) -> T) -> T {
        match self.guests.get(message) {
            Some(guest) => sink.about(guest, tell),
            None => tell(sink),
        }
    }

    fn describe(&mut self, info: Fields, sink: &mut Sink) {
        self.session(sink.session).origin.describe(info);
        let title = info.get("title").string();
        if title.as_deref().is_some_and(copies::is_title_of_fork) {
            sink.say(Change::Forked(None));
        }
        sink.say(Change::Described(Description {
            parent: info.get("parentID").string(),
            title,
            directory: info.get("directory").string(),
            agent: info.get("agent").string(),
            model: common::model(info.get("model")),
            host_version: info.get("version").string(),
            labels: Labels::in_metadata(&info.value["metadata"]),
        }));
        if let Some(sum) = info.get("tokens").present().and_then(|_| common::usage(info)) {
            sink.say(Change::Bill(BillChange::StepsAddUpTo(sum)));
        }
        sink.say(Change::Revert(Revert::Staged(info.get("revert").get("messageID").string())));
    }

    fn status(&mut self, status: Fields, sink: &mut Sink) -> Option<()> {
        match status.get("type").str()? {
            "idle" => self.go_idle(sink),
            "retry" => {
                let due = status.get("next").millis().unwrap_or(sink.at);
                let reason = status.get("message").string().unwrap_or_default();
                let quota = Spent::in_message(&reason);
                sink.say(Change::Retry { step: None, due, reason, restarts_text: true, quota });
            }
            _ => {
                let session = self.session(sink.session);
                session.busy = true;
                if session.unanswered.take().is_some() {
                    session.turn = Turn::Prompted;
                }
                session.origin.note_own_work();
            }
        }
        Some(())
    }

    fn go_idle(&mut self, sink: &mut Sink) {
        let session = self.session(sink.session);
        (session.busy, session.unanswered) = (false, None);
        // Kilo goes idle before it takes up a queued prompt.
        let is_interrupted = std::mem::take(&mut session.turn).is_step_due() && session.queued.is_empty();
        let unannounced = if is_interrupted { End::stopped(StopCause::Interrupted) } else { End::COMPLETED };
        sink.say(Change::Idle(session.error.take().unwrap_or(unannounced)));
    }

    fn message(&mut self, info: Fields, is_over: bool, sink: &mut Sink) -> Option<Verdict> {
        let (id, role, created) =
            (info.get("id").str()?, info.get("role").str()?, info.get("time").get("created").millis());
        let parent = info.get("parentID").str();
        self.session(sink.session).next.is_echo = true;
        if matches!(self.messages.get(id), Some(Message::Skipped)) {
            return Some(Verdict::NothingNew);
        } else if self.session(sink.session).origin.is_copied_message(sink.session, info) {
            self.messages.insert(id.into(), Message::Skipped);
            sink.say(Change::Forked(None));
        } else if let Some(parent) =
            parent.filter(|parent| matches!(self.messages.get(*parent), Some(Message::ShellMarker)))
        {
            // Only the first answer is the command; a real step may have the same parent later.
            self.messages.extend([(id.into(), Message::Skipped), (parent.into(), Message::Skipped)]);
        } else if let Some(guest) = guests::session_of(sink.session, info.get("agentID")) {
            if role == "user" {
                self.messages.insert(id.into(), Message::Skipped);
            } else {
                self.guest_message(guest, id, info, is_over, sink);
            }
        } else if role == "user" {
            self.messages.entry(id.into()).or_insert(Message::User(created.unwrap_or(sink.at)));
            let (agent, model) = (info.get("agent").string(), common::model(info.get("model")));
            sink.say_at(created, Change::Prompt(Prompt { id: id.into(), agent, model, part: None }));
        } else {
            self.assistant_message(id, info, is_over, sink);
        }
        Some(Verdict::Understood)
    }

    /// No event says when such a subagent is idle, so it is taken to be after each of its steps.
    fn guest_message(&mut self, guest: String, id: &str, info: Fields, is_over: bool, sink: &mut Sink) {
        let description = Description {
            parent: Some(sink.session.into()),
            agent: info.get("agent").string(),
            ..Description::default()
        };
        let (completed, error) = (info.get("time").get("completed").millis(), info.get("error").present());
        sink.about(&guest, |sink| {
            sink.say(Change::Described(description));
            self.assistant_message(id, info, is_over, sink);
            if is_over && (completed.is_some() || error.is_some()) {
                sink.say_at(completed, Change::Idle(error.map_or(End::COMPLETED, outcome)));
            }
        });
        self.guests.insert(id.into(), guest);
    }

    fn assistant_message(&mut self, id: &str, info: Fields, is_over: bool, sink: &mut Sink) {
        let (created, completed) =
            (info.get("time").get("created").millis(), info.get("time").get("completed").millis());
        let (prompt, finish, error) =
            (info.get("parentID").string(), info.get("finish").string(), info.get("error").present());
        let session = self.session(sink.session);
        if !is_over {
            (session.busy, session.unanswered, session.error) = (true, None, None);
            session.turn = Turn::Answering(id.into());
        }
        // One step answers every prompt queued up to its parent.
        if let Some(position) = session.queued.iter().position(|queued| Some(queued) == prompt.as_ref()) {
            session.queued.drain(..=position).for_each(|queued| sink.say_at(created, Change::PromptTaken(queued)));
        }
        let kind = if info.get("summary").is_true() { StepKind::Compaction } else { StepKind::Agent };
        let agent = info.get("agent").or(info.get("mode")).string();
        let model = info.get("modelID").present().and_then(|_| common::model(info));
        sink.step(created, id, StepChange::Opened { kind, agent, model, prompt });
        if !is_over {
            return;
        }
        // An interrupted message shows zeros where nothing was reported.
        let usage = common::usage(info).filter(|usage| error.is_none() && finish.is_some() || !usage.is_nothing());
        if let Some(usage) = usage {
            sink.step(completed.or(created), id, StepChange::Used { key: String::new(), usage });
        }
        let outcome = match error {
            Some(error) => outcome(error),
            // An interrupt between two tries leaves no error. A context that was too long is told by `session.error` alone.
            None if session.turn.awaits(id) && finish.is_none() && usage.is_none() => {
                session.error.clone().unwrap_or(End::stopped(StopCause::Unanswered))
            }
            None => End::COMPLETED,
        };
        session.turn.finish_step(id, finish.as_deref().filter(|_| error.is_none()));
        sink.step(
            completed,
            id,
            StepChange::Ended { outcome, finish, tentative: completed.is_none() && error.is_none() },
        );
    }

    fn part(&mut self, part: Fields, sink: &mut Sink) -> Option<Verdict> {
        let (id, message, kind) = (part.get("id").string()?, part.get("messageID").str()?, part.get("type").str()?);
        match self.messages.get(message) {
            Some(Message::Skipped) => return Some(Verdict::NothingNew),
            None if self
                .sessions
                .entry(sink.session.into())
                .or_default()
                .origin
                .may_be_copied_part(sink.session, part) =>
            {
                return Some(Verdict::NothingNew);
            }
            Some(_) => self.user_part(message, id, part, sink),
            None => {
                let owner = self.guests.get(message).map_or(sink.session, String::as_str);
                if let Some(session) = self.sessions.get_mut(owner) {
                    session.turn.note_part(message, part);
                }
                self.in_step(message, sink, |sink| step_part(message, id, kind, part, sink))?;
            }
        }
        Some(Verdict::Understood)
    }

    fn user_part(&mut self, message: &str, id: String, part: Fields, sink: &mut Sink) {
        let text = part.get("text").or(part.get("prompt")).string().unwrap_or_default();
        let is_boundary = part.get("type").is("compaction") || part.get("type").is("snip");
        if part.get("synthetic").is_true() || part.get("ignored").is_true() || is_boundary {
            if text == USER_SHELL_MARKER {
                self.messages.insert(message.into(), Message::ShellMarker);
                self.session(sink.session).turn = Turn::Settled;
            }
            return;
        }
        sink.say(Change::Prompt(Prompt { id: message.into(), part: Some((id, text)), ..Prompt::default() }));
        let Some(Message::User(created)) = self.messages.insert(message.into(), Message::Prompt) else { return };
        let session = self.session(sink.session);
        if session.busy {
            return session.queued.push(message.into());
        }
        if let Some(earlier) = session.unanswered.replace(created) {
            sink.say_at(Some(earlier), Change::Idle(End::COMPLETED));
        }
        for prompt in session.queued.drain(..).chain([message.into()]) {
            sink.say_at(Some(created), Change::PromptTaken(prompt));
        }
    }
}

fn is_over(message: Fields) -> bool {
    message.get("time").get("completed").millis().is_some()
        || message.get("finish").str().is_some()
        || message.get("error").present().is_some()
}

/// When a call's result was taken out of the context, by pruning or by snipping.
fn pruning_time(part: Fields) -> Option<Fields> {
    let time = part.get("state").get("time");
    time.get("snipped").or(time.get("compacted")).present()
}

fn step_part(message: &str, id: String, kind: &str, part: Fields, sink: &mut Sink) -> Option<()> {
    match kind {
        "text" | "reasoning" => {
            let channel = if kind == "text" { Channel::Text } else { Channel::Reasoning };
            let (text, start, end) =
                (part.get("text").string()?, part.get("time").get("start"), part.get("time").get("end"));
            let edit = TextEdit::SoFar(String::new());
            sink.step(start.millis(), message, StepChange::Text { part: id.clone(), channel, edit });
            if end.present().is_some() || !text.is_empty() {
                let edit = if end.present().is_some() { TextEdit::Final(text) } else { TextEdit::SoFar(text) };
                sink.step(end.millis(), message, StepChange::Text { part: id, channel, edit });
            }
        }
        // Pruning the context re-sends old calls, which may predate the recording.
        "tool" if pruning_time(part).is_some() => {
            let at = pruning_time(part).and_then(Fields::millis);
            sink.tool(at, message, part.get("callID").str()?, ToolChange::Pruned);
        }
        "tool" => tool_part(message, part, sink)?,
        "step-start" => sink.step(None, message, StepChange::Heard),
        "step-finish" => {
            sink.step(None, message, StepChange::Used { key: id, usage: common::usage(part)? });
            let finish = part.get("reason").string();
            sink.step(None, message, StepChange::Ended { outcome: End::COMPLETED, finish, tentative: true });
        }
        _ => {}
    }
    Some(())
}

fn tool_part(message: &str, part: Fields, sink: &mut Sink) -> Option<()> {
    let (call, tool, state) = (part.get("callID").str()?, part.get("tool").str()?, part.get("state"));
    let (status, metadata, start) =
        (state.get("status").str()?, state.get("metadata"), state.get("time").get("start").millis());
    sink.tool(start, message, call, ToolChange::Named(tool.into()));
    if status == "pending" {
        return Some(());
    }
    sink.tool(start, message, call, common::started(tool, state.get("input")));
    if tool == "task"
        && let Some(child) = metadata.get("sessionId").string()
    {
        sink.tool(start, message, call, ToolChange::Delegated(child));
    } else if let Some(session) = metadata.value["sessionId"].as_str()
        && let Some(guest) = guests::session_of(session, metadata.get("actorId"))
    {
        sink.tool(start, message, call, ToolChange::Delegated(guest));
    }
    let (status, text) = match status {
        "running" => {
            sink.step(None, message, StepChange::Heard);
            return Some(());
        }
        "completed" => (ToolStatus::Completed, state.get("output").string().unwrap_or_default()),
        "error" => (ToolStatus::Error, state.get("error").string().unwrap_or_default()),
        _ => return None,
    };
    // Any tool may fill its metadata as it likes, so only what has the expected type is taken.
    let exit_code = metadata.value["exit"].as_i64();
    let is_aborted =
        metadata.get("interrupted").is_true() || exit_code.is_none() && text.contains("<shell_metadata>\nUser aborted");
    let full_output = metadata.value["outputPath"].as_str().map(str::to_owned);
    let result = ToolResult {
        status: if is_aborted { ToolStatus::Aborted } else { status },
        is_refused: status == ToolStatus::Error && common::is_refusal(&text),
        text,
        cut_bytes: 0,
        exit_code,
        full_output,
    };
    sink.tool(state.get("time").get("end").millis(), message, call, ToolChange::Ended(result));
    Some(())
}

fn ask(properties: Fields) -> Option<Ask> {
    let (id, tool) = (properties.get("id").string()?, properties.get("tool").or(properties.get("source")));
    Some(Ask {
        id,
        permission: None,
        subjects: Vec::new(),
        step: tool.get("messageID").string(),
        call: tool.get("callID").string(),
    })
}

fn outcome(error: Fields) -> End {
    let name = error.get("name").str().unwrap_or("Error");
    let message = error.get("data").get("message").str().unwrap_or(name);
    let body = error.value["data"]["responseBody"].as_str().unwrap_or("");
    if name == "MessageAbortedError" {
        End::aborted(message)
    } else {
        End { quota: Spent::in_error(message, body, None), ..End::failed(message) }
    }
}
