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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    CacheBreak,
    NoCache,
    Repeat,
    LargeOutput,
    StalledFix,
    UnusedTools,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Model,
    Tools,
    SystemPrompt,
    Agent,
    Compaction,
    Pruning,
    History,
    Idle,
    Unknown,
}

/// An optional string in these is text, and `None` where there is none or it must not show.
#[derive(Clone, Debug)]
pub enum Subject {
    CacheBreak(Change),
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
pub enum Change {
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
    /// A permission or a question.
    Approval,
    /// The wait for the next prompt.
    Person,
    Retries,
    Generation,
    Unknown,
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
    pub(super) fn remove_text(&mut self) {
        match self {
            Self::CacheBreak(Change::SystemPrompt { added, removed }) => (*added, *removed) = Default::default(),
            Self::CacheBreak(Change::Idle { filler: Filler::Tool(call), .. }) | Self::LargeOutput { call, .. } => {
                call.target = None;
            }
            Self::Repeat { calls, .. } => calls.iter_mut().for_each(|call| call.target = None),
            Self::StalledBuild { message: text, .. } | Self::StalledEdit { file: text, .. } => *text = None,
            Self::CacheBreak(_) | Self::NoCache { .. } | Self::UnusedTools { .. } => {}
        }
    }
}

impl Change {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Model { .. } => Cause::Model,
            Self::Tools { .. } => Cause::Tools,
            Self::SystemPrompt { .. } => Cause::SystemPrompt,
            Self::Agent { .. } => Cause::Agent,
            Self::Compaction => Cause::Compaction,
            Self::Pruning => Cause::Pruning,
            Self::Revert | Self::Edit { .. } => Cause::History,
            Self::Idle { .. } => Cause::Idle,
            Self::Unknown { .. } => Cause::Unknown,
        }
    }
}

impl CallName {
    pub(super) fn of(call: &ToolCall) -> Self {
        Self { tool: call.tool.clone(), target: effect::target(call).map(Into::into) }
    }
}

impl FindingKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CacheBreak => "cache-break",
            Self::NoCache => "no-cache",
            Self::Repeat => "repeat",
            Self::LargeOutput => "large-output",
            Self::StalledFix => "stalled-fix",
            Self::UnusedTools => "unused-tools",
        }
    }
}

impl Cause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Tools => "tools",
            Self::SystemPrompt => "system-prompt",
            Self::Agent => "agent",
            Self::Compaction => "compaction",
            Self::Pruning => "pruning",
            Self::History => "history",
            Self::Idle => "idle",
            Self::Unknown => "unknown",
        }
    }
}
