//! Codex CLI rollouts: `{ timestamp, type, payload }` per line.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::{Format, Identity, Narrator, Reader};
use crate::fact::{Change, Channel, Description, Outcome};
use crate::snapshot::{StepKind, Tokens, Usage};
use crate::source::fields::Fields;

pub static FORMAT: Format = Format { name: "codex", is_document: false, identify, reader: |_| Box::<Codex>::default() };

#[derive(Default)]
struct Codex {
    has_header: bool,
    provider: Option<String>,
    /// Set while the file replays its parent's history, which is not its own spend.
    replay: Option<Replay>,
    /// The cumulative count last seen.
    total: Option<Counts>,
    steps: u64,
    /// The current step has no usage yet, so further output belongs to it.
    is_step_open: bool,
    /// The responses reported by usage records, which supersede `token_count` for the rest of their turn.
    responses: HashSet<String>,
    turn_has_records: bool,
}

struct Replay {
    /// The thread's creation, from its UUIDv7.
    born: Option<u64>,
    first_own_ordinal: Option<u64>,
    /// The parent's header has appeared, so its history does follow.
    is_certain: bool,
}

/// Input, cached, cache write, output and reasoning, as Codex counts them: the first and the fourth include the others.
#[derive(Clone, Copy, Default, PartialEq)]
struct Counts([u64; 5]);

fn identify(_: &Path, record: Fields) -> Option<Identity> {
    let header = record.get("type").is("session_meta").then(|| record.get("payload"))?;
    let spawn = header.get("source").get("subagent").get("thread_spawn");
    let parent = spawn.get("parent_thread_id").or(header.get("parent_thread_id")).string();
    Some(Identity { id: header.get("id").string()?, parent, directory: header.get("cwd").string() })
}

impl Reader for Codex {
    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()> {
        let (kind, payload) = (record.get("type").str()?, record.get("payload"));
        let detail = payload.get("type").str().unwrap_or("");
        narrator.advance(record.get("timestamp").date());
        if self.is_replayed(kind, detail, record) {
            if detail == "token_count" {
                self.total = Counts::of(payload.get("info").get("total_token_usage")).or(self.total);
            }
            return Some(());
        }
        match (kind, detail) {
            ("session_meta", _) if !self.has_header => self.header(payload, narrator),
            ("turn_context", _) => {
                let model = payload
                    .get("model")
                    .str()
                    .map(|model| format!("{}/{model}", self.provider.as_deref().unwrap_or("openai")));
                narrator.session.model = model.or(narrator.session.model.take());
            }
            ("event_msg", "user_message") => {
                self.is_step_open = false;
                narrator.prompt(payload.get("message").string()?);
            }
            ("event_msg", "item_completed") if payload.get("item").get("type").is("UserMessage") => {
                self.is_step_open = false;
                narrator.prompt(payload.get("item").get("content").text());
            }
            ("event_msg", "task_started") => self.turn_has_records = false,
            ("event_msg", "task_complete") => self.end_turn(Outcome::COMPLETED, narrator),
            ("event_msg", "turn_aborted") => self.end_turn(Outcome::aborted("The turn was aborted"), narrator),
            ("event_msg", "token_count") => self.token_count(payload.get("info"), narrator),
            ("token_usage_record", _) | ("event_msg", "token_usage_record") => {
                let (counts, response) = (Counts::of(payload.get("usage"))?, payload.get("response_id").string()?);
                self.turn_has_records = true;
                if self.responses.insert(response) {
                    self.spend(counts, narrator);
                }
            }
            ("response_item", _) => self.item(detail, payload, narrator),
            ("event_msg" | "session_meta" | "compacted" | "world_state", _) => {}
            _ => narrator.unknown(kind),
        }
        Some(())
    }
}

impl Codex {
    fn header(&mut self, header: Fields, narrator: &mut Narrator) {
        self.has_header = true;
        self.provider = header.get("model_provider").string();
        narrator.session.agent = Some(header.get("agent_role").string().unwrap_or_else(|| "codex".into()));
        narrator.say(Change::Described(Description {
            host_version: header.get("cli_version").string(),
            ..Description::default()
        }));
        let origin = header.get("forked_from_id").string();
        let first_own_ordinal = header.get("subagent_history_start_ordinal").count();
        if origin.is_some() || header.get("source").value.is_object() || first_own_ordinal.is_some() {
            self.replay = Some(Replay { born: birth(header.get("id")), first_own_ordinal, is_certain: false });
        }
        if origin.is_some() {
            narrator.say(Change::Forked(origin));
        }
    }

    /// Replayed turns keep their old ids, so the first turn not older than the thread is its own. Some children
    /// replay nothing, and are taken at their word until their parent's header or an old turn shows otherwise.
    fn is_replayed(&mut self, kind: &str, detail: &str, record: Fields) -> bool {
        let Some(replay) = &mut self.replay else { return false };
        let is_own = match (replay.first_own_ordinal, record.get("ordinal").count()) {
            (Some(first), Some(ordinal)) => Some(ordinal >= first),
            _ if kind == "session_meta" => Some(false),
            _ if detail == "task_started" => {
                let turn = birth(record.get("payload").get("turn_id"));
                turn.zip(replay.born).map(|(turn, born)| turn >= born).or_else(|| replay.born.is_none().then_some(true))
            }
            _ => None,
        };
        match is_own {
            Some(true) => self.replay = None,
            Some(false) => replay.is_certain = true,
            None => {}
        }
        self.replay.as_ref().is_some_and(|replay| replay.is_certain)
    }

    fn end_turn(&mut self, outcome: Outcome, narrator: &mut Narrator) {
        if std::mem::take(&mut self.is_step_open) {
            narrator.set_outcome(outcome.clone(), None);
        }
        narrator.end_turn(outcome);
    }

    fn open_step(&mut self, narrator: &mut Narrator) {
        if !std::mem::replace(&mut self.is_step_open, true) {
            self.steps += 1;
            narrator.step(&format!("{}-{}", narrator.session.id, self.steps), StepKind::Agent);
        }
    }

    /// The event repeats, so only a changed total is a new request.
    fn token_count(&mut self, info: Fields, narrator: &mut Narrator) {
        let (total, last) = (Counts::of(info.get("total_token_usage")), Counts::of(info.get("last_token_usage")));
        let before = self.total;
        self.total = total.or(before);
        let counts = last.or_else(|| Some(total?.minus(before.unwrap_or_default())));
        if let Some(counts) = counts.filter(|counts| {
            *counts != Counts::default() && (total.is_none() || total != before) && !self.turn_has_records
        }) {
            self.spend(counts, narrator);
        }
    }

    fn spend(&mut self, Counts([input, cached, written, output, reasoning]): Counts, narrator: &mut Narrator) {
        self.open_step(narrator);
        let (input, output) = (input.saturating_sub(cached).saturating_sub(written), output.saturating_sub(reasoning));
        narrator.used(
            "usage",
            Usage {
                tokens: Some(Tokens::new(input, output, Some(reasoning), Some(cached), Some(written))),
                cost: None,
            },
        );
        self.is_step_open = false;
    }

    fn item(&mut self, kind: &str, item: Fields, narrator: &mut Narrator) {
        let call = item.get("call_id").or(item.get("id")).string();
        if kind.ends_with("_call") {
            self.open_step(narrator);
            let raw = item.get("arguments").or(item.get("input")).or(item.get("action")).value;
            let input: Value =
                raw.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| raw.clone());
            // An argument list ends in the script that its shell runs.
            let command = [&input["cmd"], &input["command"]]
                .into_iter()
                .find_map(|command| command.as_array().map_or(Some(command), |words| words.last())?.as_str());
            let (id, command) =
                (call.clone().unwrap_or_else(|| format!("call-{}", narrator.next_part())), command.map(str::to_owned));
            narrator.call(&id, item.get("name").str().unwrap_or(kind.trim_end_matches("_call")), input, command);
            if kind == "web_search_call" || call.is_none() {
                narrator.result(&id, false, String::new(), None);
            }
        } else if let Some(call) = call.filter(|_| kind.ends_with("_output")) {
            let text = item.get("output").text();
            let code = ["Process exited with code ", "Exit code: "]
                .iter()
                .find_map(|mark| text.split_once(mark)?.1.lines().next()?.parse().ok());
            narrator.result(&call, false, text, code);
        } else if kind == "reasoning" {
            self.open_step(narrator);
            narrator.text(Channel::Reasoning, item.get("summary").text());
        } else if kind == "message" && item.get("role").is("assistant") {
            self.open_step(narrator);
            narrator.text(Channel::Text, item.get("content").text());
        }
    }
}

impl Counts {
    fn of(usage: Fields) -> Option<Self> {
        let keys = [
            "input_tokens",
            "cached_input_tokens",
            "cache_write_input_tokens",
            "output_tokens",
            "reasoning_output_tokens",
        ];
        usage.present().map(|usage| Self(keys.map(|key| usage.get(key).count().unwrap_or(0))))
    }

    fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].saturating_sub(other.0[index])))
    }
}

/// The milliseconds in a UUIDv7.
fn birth(id: Fields) -> Option<u64> {
    let digits = id.str()?.replace('-', "");
    u64::from_str_radix(digits.get(..12)?, 16).ok().filter(|_| digits.get(12..13) == Some("7"))
}
