//! Sessions of the gz-ia harness: a metadata file and its events, in either of two layouts. They hold no tokens.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use super::{Format, Identity, Narrator, Reader, Transcript, records};
use crate::fact::{Change, Outcome, Prompt, RecorderChange};
use crate::snapshot::{HarnessEvent, Millis};
use crate::source::fields::Fields;

pub static FORMAT: Format = Format {
    name: "gz-ia",
    is_document: true,
    identify,
    reader: |file| Box::new(Harness { events: events_file(file) }),
};

struct Harness {
    events: PathBuf,
}

fn identify(_: &Path, record: Fields) -> Option<Identity> {
    record.get("started_at").date().and(record.get("provider").str()).and(record.get("status").str())?;
    let directory = record
        .get("worktree_dir")
        .string()
        .filter(|path| !path.is_empty())
        .or_else(|| record.get("working_dir").string());
    Some(Identity { id: record.get("id").string()?, parent: None, directory })
}

/// Event files are read with their metadata, and the newer layout wins over the older.
pub fn is_redundant(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
    let beside = |metadata: &str| path.with_file_name(metadata).is_file();
    name.ends_with(".manifest.json")
        || path.extension().is_some_and(|extension| extension == "tmp")
        || name == "events.jsonl" && beside("session.json")
        || name.strip_suffix(".events.jsonl").is_some_and(|id| beside(&format!("{id}.json")))
        || name.strip_suffix(".json").is_some_and(|id| beside(&format!("{id}/session.json")))
}

fn events_file(transcript: &Transcript) -> PathBuf {
    if transcript.path.ends_with("session.json") {
        transcript.path.with_file_name("events.jsonl")
    } else {
        transcript.path.with_extension("events.jsonl")
    }
}

impl Reader for Harness {
    fn record(&mut self, session: Fields, narrator: &mut Narrator) -> Option<()> {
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
        let last_event = self.read_events(narrator);
        let exit_code = session.get("exit_code").integer().filter(|_| status != "running");
        narrator.say(Change::Recorder(RecorderChange::HarnessExit(exit_code)));
        let outcome = match status.as_str() {
            "running" => return Some(()),
            "completed" => Outcome::COMPLETED,
            "failed" => Outcome::failed(&format!("The process exited with code {}", exit_code.unwrap_or(1))),
            _ => Outcome::aborted(&status),
        };
        let lasted =
            session.get("duration_ms").millis().filter(|&duration| duration > 0).map(|duration| started + duration);
        narrator.advance(
            session.get("finished_at").date().filter(|&finished| finished >= started).or(lasted).or(last_event),
        );
        narrator.say(Change::Idle(outcome));
        Some(())
    }
}

impl Harness {
    /// Returns the time of the last one.
    fn read_events(&self, narrator: &mut Narrator) -> Option<Millis> {
        let (mut last, flawed) = (None, Cell::default());
        for record in records::lines(records::open(&self.events, u64::MAX, &|_| {}).ok()?).map_while(Result::ok) {
            let event = record.and_then(|record| event(Fields::new(&record, &flawed)));
            last = last.max(event.as_ref().map(|event| event.at));
            narrator.say(Change::Recorder(event.map_or(RecorderChange::Malformed(1), RecorderChange::HarnessEvent)));
        }
        last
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
