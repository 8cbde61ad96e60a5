//! opencode's stored sessions of either generation, in the shape of `opencode export`. Their messages are retold as
//! the events that would have announced them, so that an import and a recording of one session mean the same.

use std::cell::Cell;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::format::{Format, Identity, Reader, Setting, Shape};
use super::narrator::Narrator;
use crate::fact::{BillChange, Change, End, RecorderChange};
use crate::hosts::App;
use crate::snapshot::{Millis, Notice, StopCause, Usage};
use crate::source::fields::Fields;
use crate::source::opencode::spent_quota;
use crate::source::opencode::{Event, Stored, Translator, closes_turn, guests, is_retold, usage};

/// A prompt that comes this soon after a step that called tools came before the next step, and not after an interrupt.
const BETWEEN_STEPS: Millis = 1000;

/// One for each host of the family. An export doesn't say which wrote it, so opencode's is the one that is recognised.
pub static FORMATS: LazyLock<Vec<Format>> = LazyLock::new(|| {
    let of_app = |app: App| Format {
        name: app.name,
        title: app.title,
        program: None,
        is_side_file: |_, _| false,
        shape: Shape::Document,
        identify,
        reader: || Box::<Export>::default(),
    };
    App::all().map(of_app).collect()
});

pub fn format_of(app: App) -> &'static Format {
    FORMATS.iter().find(|format| format.name == app.name).expect("each host has a format")
}

#[derive(Default)]
struct Export {
    translator: Translator,
    /// The session's own record, which on 2.x holds the bill.
    info: Value,
    created: Millis,
    last_work: Millis,
    /// The generation of opencode that wrote the message being read.
    generation: Generation,
    billed_copies: Usage,
    /// Some messages were another agent's, and were left out.
    has_retold: bool,
    /// The latest step called no tool. Sessions from before 2.x have no other sign that their work ended.
    is_answered: bool,
    /// How the work ends if no further message comes. `None` when the latest one shows that it has ended.
    unfinished: Option<End>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Generation {
    #[default]
    First,
    Second,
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
            self.go_on_as(Generation::First, narrator);
            self.v1_message(record, narrator)
        } else {
            self.go_on_as(Generation::Second, narrator);
            self.v2_message(record, narrator)
        }
    }

    fn end_session(&mut self, narrator: &mut Narrator) {
        if self.has_retold {
            narrator.say(Change::Forked(None));
            narrator.notice(Notice::CopiedTranscript);
        }
        if self.info["location"].is_object()
            && let Some(bill) = usage(Fields::new(&self.info, &Cell::default()))
        {
            narrator.say_at(self.last_work, Change::Bill(BillChange::Grew(bill.minus(self.billed_copies))));
        }
        match self.unfinished.take() {
            Some(end) => narrator.say_at(self.last_work, Change::Idle(end)),
            None => self.go_idle(narrator),
        }
    }
}

impl Export {
    fn tell(&mut self, kind: &str, at: Millis, mut body: Value, narrator: &mut Narrator) {
        body["sessionID"] = narrator.session.id.as_str().into();
        let mut value = json!({ "type": kind });
        value[if self.generation == Generation::Second { "data" } else { "properties" }] = body;
        for fact in self.translator.translate(&Event { value, text: String::new() }, at).unwrap_or_default() {
            narrator.pass(fact);
        }
    }

    fn tell_stored(&mut self, kind: Stored, record: Fields, at: Millis, narrator: &mut Narrator) {
        match self.translator.translate_stored(kind, record, &narrator.session.id, at) {
            Some(facts) => facts.into_iter().for_each(|fact| narrator.pass(fact)),
            None => narrator.say(Change::Recorder(RecorderChange::Malformed(1))),
        }
    }

    fn go_idle(&mut self, narrator: &mut Narrator) {
        let kind = if self.generation == Generation::First { "session.idle" } else { "session.execution.succeeded" };
        self.tell(kind, self.last_work, json!({}), narrator);
    }

    fn introduce(&mut self, info: Fields, narrator: &mut Narrator) -> Option<()> {
        (self.created, self.info) = (info.get("time").get("created").millis()?, info.value.clone());
        if self.info["location"].is_object() {
            self.generation = Generation::Second;
        }
        self.announce(narrator);
        if let Some(origin) = info.get("fork").get("sessionID").string() {
            narrator.say(Change::Forked(Some(origin)));
        }
        Some(())
    }

    fn announce(&mut self, narrator: &mut Narrator) {
        let body = if self.generation == Generation::First { json!({ "info": self.info }) } else { self.info.clone() };
        self.tell("session.created", self.created, body, narrator);
    }

    /// A session that 2.x took over has messages of both generations.
    fn go_on_as(&mut self, generation: Generation, narrator: &mut Narrator) {
        if self.generation != generation {
            self.go_idle(narrator);
            self.generation = generation;
            self.announce(narrator);
        }
    }

    /// Adds up the copied messages that a fork's bill includes, so that they can be subtracted. The bill of a fork made
    /// on 2.x starts at zero. That of a fork made on 1.x, which names no origin, includes its copies.
    fn note_copy(&mut self, message: Fields) {
        if self.info["fork"].is_null() {
            self.billed_copies = self.billed_copies.plus(usage(message).unwrap_or(Usage::UNKNOWN));
        }
    }

    /// After a step that called tools, or that is to be tried again, another was due.
    fn note_answer(&mut self, message: Fields) {
        self.unfinished = if awaits_retry(message) {
            let error = message.get("retry").get("error");
            let (message, quota) = (error.get("message").string().unwrap_or_default(), spent_quota(error.value));
            Some(End { message, quota, ..End::stopped(StopCause::RetryPending) })
        } else {
            let goes_on = message.get("finish").is("tool-calls") && message.get("error").present().is_none();
            goes_on.then(|| End::stopped(StopCause::TranscriptEnds))
        };
    }

    /// 1.x stores no end of work. A user message shows one, unless it came during the work or the host wrote it to compact.
    fn was_idle_before(&self, message: Fields, created: Millis) -> bool {
        let compacts = |part: Fields| part.get("type").is("compaction") && part.get("auto").is_true();
        let pause = if self.unfinished.is_some() { BETWEEN_STEPS } else { 0 };
        created >= self.last_work + pause && !message.get("parts").items().any(compacts)
    }

    fn v1_message(&mut self, message: Fields, narrator: &mut Narrator) -> Option<()> {
        let info = message.get("info");
        let (created, completed) =
            (info.get("time").get("created").millis()?, info.get("time").get("completed").millis());
        let is_prompt = info.get("role").is("user");
        if is_retold(Fields::new(&self.info, &Cell::default()), info) {
            self.has_retold = true;
            return Some(());
        }
        if created < self.created {
            self.note_copy(info);
            narrator.say(Change::Forked(None));
        }
        let is_own = guests::session_of(&narrator.session.id, info.get("agentID")).is_none();
        if is_own && is_prompt && self.was_idle_before(message, created) {
            self.go_idle(narrator);
        }
        self.tell_stored(Stored::Opening, info, created, narrator);
        let mut latest = completed.unwrap_or(created);
        for part in message.get("parts").items() {
            part.value.as_object()?;
            // A killed step has no completion time, so it ends when its last part does.
            if completed.is_none() {
                let time = part.get("state").or(part).get("time");
                latest = latest.max(time.get("end").or(time.get("start")).millis().unwrap_or(created));
            }
            let at = if part.get("type").is("step-finish") { latest } else { created };
            self.tell_stored(Stored::Part, part, at, narrator);
        }
        if !is_prompt {
            self.tell_stored(Stored::Message, info, latest, narrator);
        }
        if is_own && !is_prompt && created >= self.created {
            self.note_answer(info);
            self.unfinished.take_if(|_| message.get("parts").items().any(closes_turn));
        }
        self.last_work = self.last_work.max(latest);
        Some(())
    }

    fn v2_message(&mut self, message: Fields, narrator: &mut Narrator) -> Option<()> {
        let (id, time) = (message.get("id").str()?, message.get("time"));
        let created = time.get("created").millis()?;
        if created < self.created {
            self.note_copy(message);
            narrator.say(Change::Forked(None));
            return Some(());
        }
        let mut ended = time.get("completed").millis().unwrap_or(created);
        let mut body = members(message, &["agent", "model", "tokens", "cost", "finish", "error"]);
        match message.get("type").str()? {
            kind @ ("user" | "synthetic") => {
                if kind == "user" && std::mem::take(&mut self.is_answered) && created >= self.last_work {
                    self.go_idle(narrator);
                }
                let mut notice = json!({ "inboxID": id, "item": { "type": kind } });
                notice["item"]["payload"] = members(message, &["text", "metadata"]);
                self.tell("session.inbox.enqueued", created, notice, narrator);
                if kind == "synthetic" {
                    return Some(());
                }
                // 2.x stores a step only once the model has answered or refused.
                self.unfinished = Some(End::stopped(StopCause::TranscriptEnds));
                self.tell("session.inbox.delivered", created, json!({ "inboxID": id }), narrator);
            }
            "assistant" => {
                self.is_answered = !message.get("finish").is("tool-calls");
                self.note_answer(message);
                let mut opening = members(message, &["agent", "model"]);
                (opening["assistantMessageID"], body["assistantMessageID"]) = (id.into(), id.into());
                self.tell("session.step.started", created, opening, narrator);
                let streamed = time.get("streamed").millis().unwrap_or(ended);
                for (ordinal, block) in message.get("content").items().enumerate() {
                    ended = ended.max(self.v2_block(id, ordinal, block, streamed, narrator));
                }
                if let Some(completed) = time.get("completed").millis().filter(|_| !awaits_retry(message)) {
                    self.tell("session.step.ended", completed, body, narrator);
                }
            }
            "compaction" => {
                self.tell("session.compaction.started", created, members(message, &["model"]), narrator);
                if !message.get("status").is("running") {
                    body["text"] = message.get("summary").value.clone();
                    self.tell("session.compaction.ended", ended, body, narrator);
                }
            }
            "idle" => {
                self.unfinished = None;
                self.tell(&format!("session.execution.{}", message.get("outcome").str()?), created, body, narrator);
            }
            _ => return Some(()),
        }
        self.last_work = self.last_work.max(ended);
        Some(())
    }

    /// Emits the events of one content block, and returns the latest time that is known for it.
    fn v2_block(&mut self, step: &str, ordinal: usize, block: Fields, streamed: Millis, to: &mut Narrator) -> Millis {
        let (state, mut latest) = (block.get("state"), streamed);
        let mut tell = |kind: &str, time: &str, mut body: Value| {
            let at = block.get("time").get(time).millis();
            latest = latest.max(at.unwrap_or(0));
            (body["assistantMessageID"], body["ordinal"]) = (step.into(), ordinal.into());
            body["id"] = block.get("id").value.clone();
            self.tell(&format!("session.{kind}"), at.unwrap_or(streamed), body, to);
        };
        match block.get("type").str() {
            Some(channel @ ("text" | "reasoning")) => {
                tell(&format!("{channel}.started"), "created", json!({}));
                tell(&format!("{channel}.ended"), "completed", members(block, &["text"]));
            }
            Some("tool") if state.value.is_object() => {
                let end = match state.get("status").str() {
                    Some("completed") => "tool.success",
                    Some("error") => "tool.failed",
                    _ => "tool.progress",
                };
                tell("tool.input.started", "created", members(block, &["name"]));
                tell("tool.called", "ran", members(state, &["input"]));
                tell(end, "completed", members(state, &["content", "metadata", "error"]));
            }
            _ => {}
        }
        latest
    }
}

/// A step keeps the note of its last retry when that has succeeded, but then it has its tokens too.
fn awaits_retry(message: Fields) -> bool {
    message.get("retry").present().is_some()
        && ["tokens", "error"].iter().all(|key| message.get(key).present().is_none())
}

/// Copies the members named in `keys` into a new object, leaving out those that `holder` lacks.
fn members(holder: Fields, keys: &[&str]) -> Value {
    Value::Object(keys.iter().filter_map(|&key| Some((key.into(), holder.get(key).present()?.value.clone()))).collect())
}
