//! The host-neutral vocabulary: sources speak it, the ledger listens.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hosts::App;
use crate::labels::Labels;
use crate::price::OwnPrice;
use crate::quota::Spent;
use crate::snapshot::{
    BuildError, ChangedPart, Counts, Decision, ExternalRun, HarnessEvent, LimitStop, LineCounts, Millis, Notice,
    OfferedTool, Setup, Speed, Status, StepKind, StopCause, Todo, ToolStatus, Usage,
};

/// Something that happened to one session of a tree.
#[derive(Debug)]
pub struct Fact {
    pub session: String,
    pub at: Millis,
    pub change: Change,
}

#[derive(Debug)]
pub enum Change {
    Described(Description),
    /// The session began as a copy of another, which the host may name.
    Forked(Option<String>),
    Deleted,
    /// The session's system prompt from now on.
    SystemPrompt {
        model: String,
        text: String,
    },
    SystemPromptEdited {
        model: String,
        edit: PromptEdit,
    },
    /// The session's tools from now on. A set that was offered before may come as its digest alone.
    ToolsOffered {
        digest: String,
        tools: Option<Vec<OfferedTool>>,
    },
    Requested(Box<SentRequest>),
    /// A prompt is known, or more of it is. It opens no round until it is taken.
    Prompt(Prompt),
    PromptTaken(String),
    /// The request of the session's open step left.
    RequestSent,
    /// A request left whose step the host will name only once the model answers.
    AwaitingModel {
        agent: Option<String>,
        model: Option<String>,
    },
    /// The session's open step, or the one named, failed and will be tried again.
    Retry {
        step: Option<String>,
        due: Millis,
        reason: String,
        restarts_text: bool,
        quota: Option<Spent>,
    },
    Step(String, StepChange),
    Idle(End),
    Asked(Ask),
    Answered {
        ask: String,
        decision: Decision,
    },
    /// The host's to-do list changed, whichever tool did it.
    Planned(Vec<Todo>),
    Revert(Revert),
    Bill(BillChange),
    Recorder(RecorderChange),
}

/// Whatever is known of a session; `None` changes nothing.
#[derive(Debug, Default)]
pub struct Description {
    pub parent: Option<String>,
    pub title: Option<String>,
    pub directory: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub host_version: Option<String>,
    /// What the session's metadata says, in place of what it said before.
    pub labels: Option<Labels>,
}

#[derive(Debug, Default)]
pub struct Prompt {
    pub id: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// A piece of what the person wrote, under an id of its own.
    pub part: Option<(String, String)>,
}

/// A system prompt in terms of an earlier one.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PromptEdit {
    pub digest: String,
    pub bytes: u64,
    /// The earlier one's digest; `None` when this very prompt came before.
    pub base: Option<String>,
    pub added: String,
    /// Of the earlier one's lines followed by those added: the first line and how many.
    pub stretches: Vec<[u32; 2]>,
}

#[derive(Debug)]
pub struct SentRequest {
    pub kind: StepKind,
    /// Whether the host has named its step already.
    pub is_step_open: bool,
    /// Without the system prompt and the tools, which are the session's.
    pub setup: Setup,
    pub messages: Option<Lengths>,
    pub speed: Option<Speed>,
}

/// The length of each message: the first few as in the session's previous request, then the rest.
#[derive(Debug)]
pub struct Lengths {
    pub as_before: u64,
    pub rest: Vec<u64>,
}

#[derive(Debug)]
pub enum StepChange {
    Opened {
        kind: StepKind,
        agent: Option<String>,
        model: Option<String>,
        prompt: Option<String>,
    },
    RequestSent,
    Text {
        part: String,
        channel: Channel,
        edit: TextEdit,
    },
    /// The model is still writing, or has just stopped.
    Output,
    /// A sign of life, and no more.
    Heard,
    /// The host collects this call's output in a file, and sends no event when it grows.
    PrintsInto {
        call: String,
        file: String,
    },
    /// Replaces any earlier usage under the same key.
    Used {
        key: String,
        usage: Usage,
    },
    /// How many of its cache writes last an hour. Replaces any earlier count.
    CachedForAnHour(u64),
    ServedAt(Speed),
    MissedCache(ChangedPart),
    /// A tentative end gives way to a later one.
    Ended {
        outcome: End,
        finish: Option<String>,
        tentative: bool,
    },
    Tool(String, ToolChange),
    /// Says nothing of a step that was given up with its recorder.
    UnlessAbandoned(Box<StepChange>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Channel {
    Text,
    Reasoning,
}

#[derive(Debug)]
pub enum TextEdit {
    Append(String),
    SoFar(String),
    Final(String),
}

#[derive(Debug)]
pub enum ToolChange {
    /// The model began to write the call.
    Named(String),
    Started {
        input: Value,
        purpose: Purpose,
        /// Where it works, if it names a place.
        directory: Option<String>,
    },
    Delegated(String),
    Ended(ToolResult),
    /// The call returned at once and its command goes on.
    Backgrounded(ToolResult),
    BackgroundEnded(ToolResult),
    /// What the host's file of the whole output says, where the event held only a cut.
    BuildLogRead(BuildOutput),
    /// The host cleared the result from the context.
    Pruned,
}

/// What a call is for, whatever the host calls the tool.
#[derive(Debug)]
pub enum Purpose {
    Shell(String),
    Read(String),
    Write(Vec<String>),
    Plan(Vec<Todo>),
    /// It searches, fetches, asks or delegates, and itself changes no file.
    Look,
    Other,
}

#[derive(Debug, Default)]
pub struct ToolResult {
    pub status: ToolStatus,
    /// The output, or the error's text.
    pub text: String,
    /// By how much `text` is shorter than it was, where an oversized event had to be cut.
    pub cut_bytes: u64,
    pub exit_code: Option<i64>,
    /// Where the host keeps the whole of an output that it cut.
    pub full_output: Option<String>,
    /// The call was not allowed to run.
    pub is_refused: bool,
}

/// What an output says of any build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BuildOutput {
    /// `None` when none of it is hvigor's.
    #[serde(flatten)]
    pub hvigor: Option<BuildReport>,
    /// How often other tools said that they passed, by dialect.
    pub passes: Counts,
    /// The dialects in which they said that they failed, in order.
    pub failures: Vec<String>,
    pub ending: Option<LastWords>,
    pub first_errors: Vec<BuildError>,
    pub lines: u64,
    /// Windows PowerShell has wrapped some of it as errors of its own.
    pub has_error_records: bool,
    /// It holds nothing but what hosts and launchers add.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_silent: bool,
    /// A process crashed, and nothing passed after that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_crashed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_failed_tests: bool,
}

/// The last thing that an output shows of tools other than hvigor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LastWords {
    /// A pass, in this dialect.
    Pass(String),
    /// A compiler's, a linker's or a test's error.
    Error,
    Work,
}

impl BuildOutput {
    pub fn shows_a_tool(&self) -> bool {
        self.hvigor.is_some() || self.ending.is_some() || !self.failures.is_empty()
    }
}

/// What hvigor's output says of a build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BuildReport {
    pub succeeded: Option<bool>,
    pub duration_ms: Option<Millis>,
    pub errors: u64,
    pub error_codes: Counts,
    pub warnings: u64,
    pub module_ms: Counts,
    /// Whether any task beyond cleaning and set-up ran.
    pub built: bool,
    /// How many runs came to a verdict.
    #[serde(default)]
    pub verdicts: Option<u64>,
}

/// How a step, or a session's work, ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub status: Status,
    pub message: String,
    #[serde(default)]
    pub cause: Option<StopCause>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Spent>,
}

/// A permission request or a question.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    pub id: String,
    /// The type of a permission; `None` for a question.
    pub permission: Option<String>,
    /// A permission's targets, or the questions.
    pub subjects: Vec<String>,
    pub step: Option<String>,
    pub call: Option<String>,
}

/// Each variant names a prompt or a step.
#[derive(Debug)]
pub enum Revert {
    /// From here on, until cleared with `None`.
    Staged(Option<String>),
    CommittedFrom(String),
    Removed(String),
}

/// The host's cumulative bill for one session.
#[derive(Clone, Copy, Debug)]
pub enum BillChange {
    SeenFromStart,
    LookedUp(Usage),
    Grew(Usage),
    /// It grew by what a step has yet to report.
    GrewAhead(Usage),
    /// That step has reported.
    CaughtUp,
    /// The host's own sum of the session's steps, from a host that keeps no bill.
    StepsAddUpTo(Usage),
}

/// What the recorder, rather than the host, has to say.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum RecorderChange {
    Attached {
        recorder: String,
        settings: Box<Settings>,
    },
    /// Work whose recorder is gone: open steps as (session, step), and busy sessions.
    Abandoned {
        steps: Vec<(String, String)>,
        sessions: Vec<String>,
    },
    /// The recorder still lived at this time, so work that it leaves open lasted until then.
    LastAlive {
        recorder: String,
        at: Millis,
    },
    /// What was billed so far belongs to agents outside the allow-list.
    Joined,
    /// The work is watched from outside, so steps and tokens can't be seen.
    Unmetered,
    Scanned(LineCounts),
    Attributed(ExternalRun),
    HarnessEvent(HarnessEvent),
    HarnessExit(Option<i64>),
    Dropped(u64),
    Malformed(u64),
    Unknown(String),
    Noticed(Notice),
    /// A limit stopped the current round. `None` says that the round goes on after all.
    Stopped(Option<LimitStop>),
    /// The session's next request was not let out.
    Refused,
}

/// The options that shape a snapshot. They travel in the log, so that a replay needs no configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub source: String,
    pub plugin_version: String,
    pub host_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    pub directory: Option<String>,
    pub batch: Option<String>,
    pub job: Option<String>,
    pub hang_threshold_ms: Millis,
    pub detail: Detail,
    /// Whoever feeds the ledger masks secrets first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redact: bool,
    pub imported: bool,
    /// Tools that run another agent; `None` when other agents are not followed at all.
    pub external_tools: Option<Vec<String>>,
    pub config_warnings: Vec<String>,
    /// The `prices` option.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prices: Vec<OwnPrice>,
}

/// How much of what was said is kept.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Detail {
    Figures,
    NoStepText,
    Full,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            source: App::OPENCODE.into(),
            plugin_version: crate::VERSION.into(),
            host_version: None,
            machine: None,
            directory: None,
            batch: None,
            job: None,
            hang_threshold_ms: 600_000,
            detail: Detail::Full,
            redact: false,
            imported: false,
            external_tools: None,
            config_warnings: Vec::new(),
            prices: Vec::new(),
        }
    }
}

impl End {
    pub const COMPLETED: Self = Self { status: Status::Completed, message: String::new(), cause: None, quota: None };

    pub fn aborted(message: &str) -> Self {
        Self { status: Status::Aborted, message: message.into(), ..Self::COMPLETED }
    }

    pub fn stopped(cause: StopCause) -> Self {
        Self { cause: Some(cause), ..Self::aborted(cause.sentence()) }
    }

    pub fn failed(message: &str) -> Self {
        Self { status: Status::Failed, message: message.into(), quota: Spent::in_message(message), ..Self::COMPLETED }
    }
}
