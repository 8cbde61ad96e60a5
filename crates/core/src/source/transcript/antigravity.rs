//! Antigravity transcripts: numbered records with no ids, in a folder named after the conversation.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::format::{Folder, Format, Identity, Program, Reader, Setting, Shape, is_within};
use super::narrator::{Narrator, between, tool_result};
use crate::fact::{Change, Channel, Description, End, Fact};
use crate::snapshot::{StepKind, Tokens, Usage};
use crate::source::fields::Fields;

pub const NAME: &str = "antigravity";
pub static FORMAT: Format = Format {
    name: NAME,
    title: "Antigravity",
    program: Some(Program {
        name: "agy",
        aliases: &["antigravity"],
        folders: &[Folder::InHome(".gemini/antigravity-cli/brain")],
        archives: &[],
        is_imported_unasked: false,
    }),
    is_side_file: |path, is_beside| is_within(path, "logs/chunks") || path.ends_with(SHORT) && is_beside(FULL),
    shape: Shape::Lines,
    identify,
    reader: || Box::<Antigravity>::default(),
};

pub const SHORT: &str = "transcript.jsonl";
pub const FULL: &str = "transcript_full.jsonl";
/// Records are written a little out of order; this many are held back to sort them.
const REORDER_WINDOW: usize = 32;

#[derive(Default)]
struct Antigravity {
    /// The short transcript holds each argument as JSON inside a string.
    encodes_twice: bool,
    held: BTreeMap<u64, Value>,
    /// The index of the last record read; a later line with that index or a lower one repeats it.
    reached: Option<u64>,
    /// Calls in the order that their results will come, with the roles of the subagents that each invokes.
    awaiting: VecDeque<(String, Option<Vec<Value>>)>,
}

fn identify(path: &Path, record: Fields) -> Option<Identity> {
    record.get("step_index").count().and(record.get("source").str()).and(record.get("created_at").str())?;
    let id = if path.ends_with(SHORT) || path.ends_with(FULL) {
        conversation_folder(path)?.file_name()
    } else {
        path.file_stem()
    };
    Some(Identity { id: id?.to_str()?.into(), began: record.get("created_at").date(), ..Identity::default() })
}

pub fn conversation_folder(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|folder| !folder.ends_with("logs") && !folder.ends_with(".system_generated"))
}

impl Reader for Antigravity {
    fn begin_session(&mut self, setting: Setting, _: &mut Narrator) {
        *self = Self { encodes_twice: !setting.path.ends_with(FULL), ..Self::default() };
    }

    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let index = record.get("step_index").count()?;
        // The record is held back for sorting, but a malformed figure is only counted during this call.
        let _ = (usage(record), record.get("created_at").date());
        if Some(index) > self.reached {
            self.held.insert(index, record.value.clone());
        }
        if self.held.len() > REORDER_WINDOW {
            self.read_next(narrator);
        }
        Some(())
    }

    fn end_session(&mut self, narrator: &mut Narrator) {
        while !self.held.is_empty() {
            self.read_next(narrator);
        }
    }
}

impl Antigravity {
    fn read_next(&mut self, narrator: &mut Narrator) {
        let Some((index, record)) = self.held.pop_first() else { return };
        self.reached = Some(index);
        let flawed = std::cell::Cell::default();
        let record = Fields::new(&record, &flawed);
        let (id, content) =
            (format!("{}-{index}", narrator.session.id), record.get("content").string().unwrap_or_default());
        narrator.advance(record.get("created_at").date());
        narrator.session.agent.get_or_insert_with(|| "agy".into());
        match record.get("type").str().unwrap_or("") {
            "USER_INPUT" => {
                let chosen = between(&content, "`Model Selection` from ", ". No need")
                    .and_then(|change| change.rsplit_once(" to "));
                narrator.session.model =
                    chosen.map(|(_, model)| format!("antigravity/{model}")).or(narrator.session.model.take());
                narrator
                    .prompt(between(&content, "<USER_REQUEST>", "</USER_REQUEST>").unwrap_or(&content).trim().into());
            }
            "PLANNER_RESPONSE" => self.response(&id, record, content, narrator),
            "CHECKPOINT" => {
                if let Some(usage) = usage(record) {
                    narrator.step(&id, StepKind::Compaction);
                    narrator.used("usage", usage);
                }
            }
            "CONVERSATION_HISTORY" | "EPHEMERAL_MESSAGE" | "SYSTEM_MESSAGE" | "ERROR_MESSAGE" => {}
            _ if record.get("source").is("MODEL") => self.result(record, content, narrator),
            kind => narrator.unknown(kind),
        }
    }

    fn response(&mut self, id: &str, record: Fields, content: String, narrator: &mut Narrator) {
        narrator.session.model =
            record.get("model").str().map(|model| format!("antigravity/{model}")).or(narrator.session.model.take());
        narrator.step(id, StepKind::Agent);
        if let Some(usage) = usage(record) {
            narrator.used("usage", usage);
        }
        narrator.text(Channel::Reasoning, record.get("thinking").string().unwrap_or_default());
        narrator.text(Channel::Text, content);
        if record.get("status").is("ERROR") {
            narrator.set_outcome(End::failed(record.get("error").str().unwrap_or("")), None);
        }
        self.awaiting.clear();
        for (ordinal, call) in record.get("tool_calls").items().enumerate() {
            let (call_id, name, mut input) = (
                format!("{id}-{ordinal}"),
                call.get("name").str().unwrap_or("unknown"),
                call.get("args").value.clone(),
            );
            for (_, argument) in input.as_object_mut().into_iter().flatten().filter(|_| self.encodes_twice) {
                if let Some(decoded) = argument.as_str().and_then(|json| serde_json::from_str(json).ok()) {
                    *argument = decoded;
                }
            }
            let subagents =
                (name == "invoke_subagent").then(|| input["Subagents"].as_array().cloned().unwrap_or_default());
            let command = input["CommandLine"].as_str().map(str::to_owned);
            narrator.call(&call_id, name, input, command);
            self.awaiting.push_back((call_id, subagents));
        }
    }

    fn result(&mut self, record: Fields, content: String, narrator: &mut Narrator) {
        static CHILD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""conversation(?:Id|_id)" *: *"([0-9A-Za-z_-]+)""#).expect("a valid pattern")
        });
        let Some((call, subagents)) = self.awaiting.pop_front() else { return };
        let completed = between(&content, "Completed At: ", "\n")
            .and_then(|time| chrono::DateTime::parse_from_rfc3339(time.trim()).ok());
        narrator.advance(completed.map(|time| time.timestamp_millis()));
        // Ids count only in the result of `invoke_subagent`, because summaries and command output quote them too.
        for (position, found) in CHILD.captures_iter(&content).enumerate().filter(|_| subagents.is_some()) {
            let asked = subagents.as_ref().and_then(|subagents| subagents.get(position));
            let text = |key: &str| asked.and_then(|asked| asked[key].as_str()).map(str::to_owned);
            let description = Description {
                parent: Some(narrator.session.id.clone()),
                title: text("Role"),
                agent: text("TypeName"),
                ..Description::default()
            };
            narrator.pass(Fact { session: found[1].into(), at: 0, change: Change::Described(description) });
            if position == 0 {
                narrator.delegate(&call, &found[1]);
            }
        }
        let is_error = record.get("status").is("ERROR");
        let text = record.get("error").string().filter(|_| is_error).unwrap_or(content);
        narrator.result(&call, tool_result(is_error, text, None));
    }
}

/// Older versions have no counters, and nothing is estimated for them.
fn usage(record: Fields) -> Option<Usage> {
    let [input, output, read] =
        ["input_tokens", "output_tokens", "cache_read_tokens"].map(|key| record.get(key).count());
    input.or(output).or(read)?;
    Some(Usage { tokens: Some(Tokens::new(input.unwrap_or(0), output.unwrap_or(0), None, read, None)), cost: None })
}
