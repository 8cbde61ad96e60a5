//! Sessions of the gz-ia harness: a metadata file and its events, in either of two layouts. They hold no tokens.

use std::path::Path;

use super::format::{Format, Identity, IsBeside, Reader, Setting, Shape};
use super::narrator::Narrator;
use crate::fact::{Change, End, Prompt, RecorderChange};
use crate::snapshot::{HarnessEvent, Millis};
use crate::source::fields::Fields;

pub const NAME: &str = "gz-ia";
pub static FORMAT: Format = Format {
    name: NAME,
    title: "gz-ia",
    program: None,
    is_side_file,
    shape: Shape::Document,
    identify,
    reader: || Box::<Harness>::default(),
};

/// The first record is the metadata, and the others are events.
#[derive(Default)]
struct Harness {
    has_metadata: bool,
    /// How the session ended, and when if the metadata says.
    end: Option<(End, Option<Millis>)>,
    last_event: Option<Millis>,
}

/// Events are read with their metadata file. A session that is in both layouts is read from the newer one.
fn is_side_file(path: &Path, is_beside: IsBeside) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
    name.ends_with(".manifest.json")
        || path.extension().is_some_and(|extension| extension == "tmp")
        || name == "events.jsonl" && is_beside("session.json")
        || name.strip_suffix(".events.jsonl").is_some_and(|id| is_beside(&format!("{id}.json")))
        || name.strip_suffix(".json").is_some_and(|id| is_beside(&format!("{id}/session.json")))
}

fn identify(_: &Path, record: Fields) -> Option<Identity> {
    record.get("started_at").date().and(record.get("provider").str()).and(record.get("status").str())?;
    let directory = record
        .get("worktree_dir")
        .string()
        .filter(|path| !path.is_empty())
        .or_else(|| record.get("working_dir").string());
    Some(Identity { id: record.get("id").string()?, directory, ..Identity::default() })
}

impl Reader for Harness {
    fn begin_session(&mut self, _: Setting, _: &mut Narrator) {
        *self = Self::default();
    }

    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        if !std::mem::replace(&mut self.has_metadata, true) {
            return self.metadata(record, narrator);
        }
        let event = event(record)?;
        self.last_event = self.last_event.max(Some(event.at));
        narrator.say(Change::Recorder(RecorderChange::Unmetered));
        narrator.say(Change::Recorder(RecorderChange::HarnessEvent(event)));
        Some(())
    }

    fn end_session(&mut self, narrator: &mut Narrator) {
        if let Some((outcome, at)) = self.end.take() {
            narrator.advance(at.or(self.last_event));
            narrator.say(Change::Idle(outcome));
        }
    }
}

impl Harness {
    fn metadata(&mut self, session: Fields, narrator: &mut Narrator) -> Option<()> {
        let (started, status) = (session.get("started_at").date()?, session.get("status").str()?.to_lowercase());
        narrator.advance(Some(started));
        let text = session.get("initial_prompt").string().unwrap_or_default();
        narrator.say(Change::Prompt(Prompt {
            id: "run".into(),
            agent: session.get("provider").string(),
            model: None,
            part: Some((String::new(), text)),
        }));
        narrator.say(Change::PromptTaken("run".into()));
        let exit_code = session.get("exit_code").integer().filter(|_| status != "running");
        narrator.say(Change::Recorder(RecorderChange::Unmetered));
        narrator.say(Change::Recorder(RecorderChange::HarnessExit(exit_code)));
        let outcome = match status.as_str() {
            "running" => return Some(()),
            "completed" => End::COMPLETED,
            "failed" => End::failed(&format!("The process exited with code {}", exit_code.unwrap_or(1))),
            _ => End::aborted(&status),
        };
        let lasted =
            session.get("duration_ms").millis().filter(|&duration| duration > 0).map(|duration| started + duration);
        let finished = session.get("finished_at").date().filter(|&finished| finished >= started);
        self.end = Some((outcome, finished.or(lasted)));
        Some(())
    }
}

fn event(record: Fields) -> Option<HarnessEvent> {
    Some(HarnessEvent {
        at: record.get("timestamp").date()?,
        actor: record.get("agent_id").or(record.get("role")).string(),
        stage: record.get("stage").string(),
        status: record.get("status").string(),
        message: [record.get("action").str(), record.get("error").str()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(": "),
        duration_ms: record.get("duration_ms").millis(),
    })
}
