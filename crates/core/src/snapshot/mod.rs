//! The output types: the public contract. Their doc comments become the JSON Schema and the TypeScript types.

/// Declares an enum that is a string in JSON. A value from a later release reads as `Unrecognized`.
macro_rules! string_enum {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant,)+
            #[default]
            #[serde(other, rename = "unrecognized")]
            #[schemars(skip)]
            Unrecognized,
        }

        impl $name {
            /// In the order of their declaration.
            pub const ALL: [Self; [$($text),+].len()] = [$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Unrecognized => "unrecognized",
                }
            }
        }
    };
}

/// Declares structs of the contract, so that all share one set of derives and one key style.
macro_rules! records {
    ($($item:item)+) => {
        $(
            #[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
            #[serde(rename_all = "camelCase")]
            $item
        )+
    };
}

mod audit;
mod code;
mod diagnostics;
mod digest;
mod limits;
mod requests;
mod usage;
mod waits;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::span::Span;

pub use audit::*;
pub use code::*;
pub use diagnostics::*;
pub use digest::*;
pub use limits::*;
pub use requests::*;
pub use usage::*;
pub use waits::*;
pub use work::*;

/// The version of the public members. It changes only when a program that reads them would have to.
pub const SCHEMA_VERSION: u32 = 1;

/// The version of the stored file as a whole, with its private `state`. Raise it when an older release could not go on
/// from a file without losing something, and teach `upgrade` to read the format before.
pub const FORMAT_VERSION: u32 = 3;

/// An instant since the epoch, or a duration, in milliseconds.
pub type Millis = i64;

/// How often each name occurred.
pub type Counts = BTreeMap<String, u64>;

pub type Tags = BTreeMap<String, String>;

string_enum! {
    /// How a piece of work stands.
    Status { Running = "running", Completed = "completed", Failed = "failed", Aborted = "aborted" }
}

string_enum! {
    SwitchKind { Agent = "agent", Model = "model" }
}

records! {
    /// One root session with all its subagents. Instants are epoch milliseconds, durations milliseconds and cost
    /// USD; `null` means "not reported".
    pub struct MetricsOutput {
        #[schemars(extend("const" = 1))]
        pub schema_version: u32,
        pub header: Header,
        /// The last round's status; `running` while anything in the tree works.
        pub status: Status,
        /// What each busy session of the tree is doing right now.
        pub activity: Vec<Activity>,
        pub totals: Totals,
        #[serde(default)]
        pub digest: Digest,
        /// Time covered by the tree's steps, overlaps once, minus `hangMs`.
        pub task_duration: Option<Millis>,
        /// `taskDuration` over the time from start to end, from 0 to 1.
        pub task_ratio: Option<f64>,
        /// What silences inside steps lasted beyond `hangThresholdMs`.
        pub hang_ms: Option<Millis>,
        pub wait_breakdown: Option<WaitBreakdown>,
        /// The root agent's latest system prompt, by model.
        pub system_prompts: BTreeMap<String, Arc<String>>,
        pub rounds: Vec<Round>,
        /// The root's own steps.
        pub steps: Vec<Arc<Step>>,
        /// Every descendant, flat, linked by `parentId`.
        pub subagents: Vec<Subagent>,
        /// Null for an import, since no transcript records them.
        pub permissions: Option<Vec<Permission>>,
        /// Null for an import.
        pub questions: Option<Vec<Question>>,
        #[serde(rename = "droid2hmosCalls")]
        pub droid2hmos_calls: Vec<Droid2HmosCall>,
        pub failures: Vec<Failure>,
        /// Each time that a quota was found spent, anywhere in the tree.
        #[serde(default)]
        pub quota_hits: Vec<QuotaHit>,
        pub builds: Vec<Build>,
        pub fix_cycles: Vec<FixCycle>,
        pub code_stats: CodeStats,
        pub planning: Planning,
        pub external_runs: Vec<ExternalRun>,
        /// Set for a session imported from a harness.
        pub harness: Option<HarnessRun>,
        pub diagnostics: Diagnostics,
        #[serde(default)]
        pub requests: Arc<Requests>,
        /// Private: what the recorder needs to go on from this file.
        #[schemars(with = "serde_json::Value")]
        pub state: Option<Box<RawValue>>,
    }

    pub struct Header {
        pub session_id: String,
        pub title: Option<String>,
        /// The transcript had no title, so this one is the start of its first prompt, and as private as that.
        #[serde(default)]
        pub title_from_prompt: bool,
        pub directory: Option<String>,
        /// The root's latest agent.
        pub agent: Option<String>,
        /// The root's latest model, as "provider/model".
        pub model: Option<String>,
        /// The root's steps by agent.
        pub agents: Counts,
        /// The root's steps by model.
        pub models: Counts,
        pub switches: Vec<Switch>,
        /// The last round's batch.
        pub batch: Option<String>,
        /// Each change of batch, from the start on. It is left out when all rounds ran in `batch`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub batches: Vec<BatchStart>,
        pub job: Option<String>,
        /// Someone named the job. It is left out when the name is only the directory's.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub job_is_given: bool,
        /// Further labels, such as a score or a variant.
        #[serde(default)]
        pub tags: Tags,
        /// The first recorded prompt or step.
        pub start_time: Millis,
        /// The last work.
        pub end_time: Millis,
        /// The agent that ran the session: "opencode", a fork of it such as "kilo", "codex" and so on.
        pub source: String,
        pub host_version: Option<String>,
        pub plugin_version: String,
        /// The host name of the machine on which it last worked.
        #[serde(default)]
        pub machine: Option<String>,
        /// The version of the stored format. Files from before version 3 lack it.
        #[serde(default)]
        pub format_version: u32,
        /// True when `opencode-metrics import` wrote the snapshot.
        #[serde(default)]
        pub imported: bool,
        pub forked: bool,
        pub forked_from: Option<String>,
        pub deleted: bool,
        pub text_recorded: bool,
        pub hang_threshold_ms: Millis,
    }

    /// The work from `since` on ran in `batch`.
    pub struct BatchStart {
        pub batch: Option<String>,
        pub since: Millis,
    }

    pub struct Switch {
        pub at: Millis,
        pub kind: SwitchKind,
        pub from: String,
        pub to: String,
    }

    /// The tree's usage: `own` + `subagents` + `overhead`.
    pub struct Totals {
        #[serde(flatten)]
        pub usage: Usage,
        pub own: Usage,
        pub subagents: Usage,
        /// Billed outside any step, such as titles.
        pub overhead: Usage,
        /// Billed before or between recordings; not in the sum.
        pub unrecorded: Usage,
        pub rounds: u64,
        pub steps: u64,
        pub tool_calls: u64,
        pub tool_errors: u64,
        pub tools: ToolTable,
        pub cache_hit_ratio: Option<f64>,
        /// Steps that ended with no usage.
        pub unreported_steps: u64,
        /// Steps with tokens that the host priced at 0.
        pub unpriced_steps: u64,
    }
}

impl MetricsOutput {
    /// Every step of the tree, with the id of its session.
    pub fn all_steps(&self) -> impl Iterator<Item = (&str, &Step)> {
        let own = self.steps.iter().map(|step| (self.header.session_id.as_str(), &**step));
        let others =
            self.subagents.iter().flat_map(|child| child.steps.iter().map(|step| (&*child.session_id, &**step)));
        own.chain(others)
    }

    /// Every tool call of the tree, with the id of its session.
    pub fn all_calls(&self) -> impl Iterator<Item = (&str, &ToolCall)> {
        self.all_steps().flat_map(|(session, step)| step.tools.iter().map(move |call| (session, call)))
    }

    /// The batch in which a step began. A request can leave just before the host tells of its prompt.
    pub fn batch_of(&self, step: &Step) -> Option<&str> {
        let round = step.round.and_then(|number| self.rounds.get((number as usize).checked_sub(1)?));
        let began = round.map_or(step.start_time, |round| step.start_time.max(round.start_time));
        self.header.batch_spans().into_iter().find(|(_, span)| span.contains(began))?.0
    }

    /// The permission requests that are known.
    pub fn permissions(&self) -> &[Permission] {
        self.permissions.as_deref().unwrap_or_default()
    }

    /// The questions that are known.
    pub fn questions(&self) -> &[Question] {
        self.questions.as_deref().unwrap_or_default()
    }
}

/// Either separator may occur on any platform, since sessions are imported from other machines.
pub(crate) fn folder_name(directory: &str) -> Option<&str> {
    directory.rsplit(['/', '\\']).find(|name| !name.is_empty())
}

impl Header {
    /// Each batch with its stretch of time, in order. Together they cover all time.
    pub fn batch_spans(&self) -> Vec<(Option<&str>, Span)> {
        if self.batches.is_empty() {
            return vec![(self.batch.as_deref(), Span::ALWAYS)];
        }
        let edge = |index: usize| match self.batches.get(index) {
            _ if index == 0 => Millis::MIN,
            start => start.map_or(Millis::MAX, |start| start.since),
        };
        let starts = self.batches.iter().enumerate();
        starts.map(|(index, start)| (start.batch.as_deref(), Span(edge(index), edge(index + 1)))).collect()
    }

    /// Sets `batch` and `batches` from `starts`, which are in order of time.
    pub fn set_batches(&mut self, mut starts: Vec<BatchStart>) {
        starts.dedup_by(|later, kept| later.batch == kept.batch);
        if let Some(last) = starts.last() {
            self.batch.clone_from(&last.batch);
        }
        self.batches = if starts.len() > 1 { starts } else { Vec::new() };
    }

    /// The directory, when the job's name is only taken from it.
    pub fn naming_directory(&self) -> Option<&str> {
        let directory = self.directory.as_deref().filter(|_| !self.job_is_given)?;
        // A reader may have put parent folders before the name.
        let own = self.job.as_deref()?.rsplit('/').next();
        (folder_name(directory) == own).then_some(directory)
    }

    pub fn duration(&self) -> Millis {
        self.end_time.saturating_sub(self.start_time)
    }
}

/// Adds each of `more` to `counts`.
pub fn add_counts(counts: &mut Counts, more: &Counts) {
    for (name, count) in more {
        let total = counts.entry(name.clone()).or_default();
        *total = total.saturating_add(*count);
    }
}

/// The JSON Schema of a snapshot as written.
pub fn schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<MetricsOutput>()
}
