//! What a finding says, as facts.

use serde::{Deserialize, Serialize};

use crate::command::effect;
use crate::price::Cost;
use crate::snapshot::{Millis, ToolCall};

#[derive(Clone, Debug)]
pub struct Finding {
    pub subject: Subject,
    pub session_id: String,
    /// The ids of its steps, in order.
    pub steps: Vec<String>,
    /// The first one's number in its session, from 1.
    pub first_step: u64,
    pub at: Millis,
    /// What was missed, repeated or carried, each token once.
    pub tokens: u64,
    pub list_cost: Cost,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum FindingKind {
    CacheBreak,
    NoCache,
    Repeat,
    LargeOutput,
    StalledFix,
    UnusedTools,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Cause {
    Model,
    Tools,
    SystemPrompt,
    Agent,
    Compaction,
    Pruning,
    History,
    Reasoning,
    Idle,
    Unknown,
}

/// Targets, files, messages and lines are text, and are left out where none is kept or it must not show.
#[derive(Clone, Debug)]
pub enum Subject {
    CacheBreak(BreakReason),
    /// `cause` is what changed before most requests, if anything did.
    NoCache {
        model: String,
        cause: Option<Cause>,
    },
    /// `repeats` counts the calls beyond the first of each.
    Repeat {
        calls: Vec<CallName>,
        repeats: u64,
    },
    LargeOutput {
        /// It outlasts the call's text, so that a shared run gets the same advice.
        purpose: OutputPurpose,
        call: CallName,
        requests: u64,
    },
    StalledBuild {
        tool: String,
        failures: u64,
        code: Option<String>,
        message: Option<String>,
    },
    StalledEdit {
        file: Option<String>,
        failures: u64,
    },
    /// One tool, or all that share the prefix `server`.
    UnusedTools {
        server: Option<String>,
        tools: Vec<String>,
        requests: u64,
    },
}

/// What happened between a step that left a cache and the one that missed it.
#[derive(Clone, Debug)]
pub enum BreakReason {
    Model {
        from: String,
        to: String,
    },
    /// All three are empty when only the order changed.
    Tools {
        added: Vec<String>,
        removed: Vec<String>,
        changed: Vec<String>,
    },
    /// The first few lines of each kind.
    SystemPrompt {
        added: Vec<String>,
        removed: Vec<String>,
    },
    Agent {
        from: String,
        to: String,
    },
    Compaction,
    Pruning,
    Revert,
    /// An earlier message changed, after `kept_messages` that did not.
    Edit {
        kept_messages: u64,
    },
    /// The prompt lost this many tokens, and nothing recorded what took them out.
    Shrunk {
        tokens: u64,
    },
    /// At a new prompt, the reasoning of the turn before was left out of the history.
    DroppedReasoning,
    /// The provider named the part that had changed.
    Reported(Cause),
    Idle {
        gap: Millis,
        lifetime: Millis,
        filler: Filler,
    },
    /// `is_recorded` when both requests were, and showed no change.
    Unknown {
        is_recorded: bool,
    },
}

/// What took up most of the time between two requests.
#[derive(Clone, Debug)]
pub enum Filler {
    Tool(CallName),
    Subagent,
    /// A permission.
    Approval,
    /// A tool asked a person something, which no permission spares them.
    Answer,
    /// A call that should have ended sooner, in a record that doesn't tell approvals from work.
    PossibleApproval(CallName),
    /// The wait for the next prompt.
    Person,
    Retries,
    Generation,
    Unknown,
}

/// What a call with a large output was doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OutputPurpose {
    Reading,
    Searching,
    Running,
    Other,
}

impl OutputPurpose {
    pub(super) fn of(call: &ToolCall) -> Self {
        let (tool, program) = (call.tool.to_lowercase(), effect::target(call).and_then(|line| line.split(' ').next()));
        match program.filter(|_| is_shell(&tool)) {
            _ if tool.contains("read") => Self::Reading,
            _ if ["grep", "glob", "search"].iter().any(|word| tool.contains(word)) => Self::Searching,
            Some("rg" | "grep" | "Select-String") => Self::Searching,
            Some("Get-Content") => Self::Reading,
            _ if is_shell(&tool) => Self::Running,
            _ => Self::Other,
        }
    }
}

pub(super) fn is_shell(tool: &str) -> bool {
    let tool = tool.to_lowercase();
    ["bash", "shell", "exec"].iter().any(|word| tool.contains(word))
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallName {
    pub tool: String,
    pub target: Option<String>,
}

impl Finding {
    pub fn kind(&self) -> FindingKind {
        match self.subject {
            Subject::CacheBreak(_) => FindingKind::CacheBreak,
            Subject::NoCache { .. } => FindingKind::NoCache,
            Subject::Repeat { .. } => FindingKind::Repeat,
            Subject::LargeOutput { .. } => FindingKind::LargeOutput,
            Subject::StalledBuild { .. } | Subject::StalledEdit { .. } => FindingKind::StalledFix,
            Subject::UnusedTools { .. } => FindingKind::UnusedTools,
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        match &self.subject {
            Subject::CacheBreak(change) => Some(change.cause()),
            Subject::NoCache { cause, .. } => *cause,
            _ => None,
        }
    }
}

impl Subject {
    /// Returns the names that stay.
    pub(super) fn remove_text(&mut self) -> Vec<&mut String> {
        match self {
            Self::CacheBreak(change) => change.remove_text(),
            Self::NoCache { model, .. } => vec![model],
            Self::Repeat { calls, .. } => calls.iter_mut().map(CallName::remove_text).collect(),
            Self::LargeOutput { call, .. } => vec![call.remove_text()],
            Self::StalledBuild { tool, code, message, .. } => {
                *message = None;
                code.iter_mut().chain([tool]).collect()
            }
            Self::StalledEdit { file, .. } => {
                *file = None;
                Vec::new()
            }
            Self::UnusedTools { server, tools, .. } => server.iter_mut().chain(tools).collect(),
        }
    }
}

impl BreakReason {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Model { .. } => Cause::Model,
            Self::Tools { .. } => Cause::Tools,
            Self::SystemPrompt { .. } => Cause::SystemPrompt,
            Self::Agent { .. } => Cause::Agent,
            Self::Compaction => Cause::Compaction,
            Self::Pruning => Cause::Pruning,
            Self::Revert | Self::Edit { .. } | Self::Shrunk { .. } => Cause::History,
            Self::DroppedReasoning => Cause::Reasoning,
            Self::Reported(cause) => *cause,
            Self::Idle { .. } => Cause::Idle,
            Self::Unknown { .. } => Cause::Unknown,
        }
    }

    fn remove_text(&mut self) -> Vec<&mut String> {
        match self {
            Self::Model { from, to } | Self::Agent { from, to } => vec![from, to],
            Self::Tools { added, removed, changed } => added.iter_mut().chain(removed).chain(changed).collect(),
            Self::SystemPrompt { added, removed } => {
                (*added, *removed) = Default::default();
                Vec::new()
            }
            Self::Idle { filler: Filler::Tool(call) | Filler::PossibleApproval(call), .. } => vec![call.remove_text()],
            Self::Idle { .. }
            | Self::Compaction
            | Self::Pruning
            | Self::Revert
            | Self::Edit { .. }
            | Self::Shrunk { .. }
            | Self::DroppedReasoning
            | Self::Reported(_)
            | Self::Unknown { .. } => Vec::new(),
        }
    }
}

impl CallName {
    pub(super) fn of(call: &ToolCall) -> Self {
        Self { tool: call.tool.clone(), target: effect::target(call).map(Into::into) }
    }

    fn remove_text(&mut self) -> &mut String {
        self.target = None;
        &mut self.tool
    }
}
