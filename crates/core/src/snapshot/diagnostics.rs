//! What a reader should know before trusting the figures: what went wrong while recording, and what is missing.

use std::fmt;

use chrono::{DateTime, SecondsFormat};

use super::{Counts, Millis};

string_enum! {
    /// Why a run may have spent more than its totals say.
    GapKind {
        UnreportedSteps = "unreported-steps",
        LostSubagents = "lost-subagents",
        Unrecorded = "unrecorded",
        DroppedEvents = "dropped-events",
        UnreadableRecords = "unreadable-records",
        StreamBreaks = "stream-breaks",
        TurnBreaksOff = "turn-breaks-off",
        UncountedSummaries = "uncounted-summaries",
        UncountedOutput = "uncounted-output",
        SubagentsInPart = "subagents-in-part",
        UncountedRequests = "uncounted-requests",
    }
}

records! {
    pub struct Diagnostics {
        pub dropped_events: u64,
        pub malformed_events: u64,
        pub unknown_events: Counts,
        /// Each of `notices` as an English sentence.
        pub warnings: Vec<String>,
        #[serde(default)]
        pub notices: Vec<Notice>,
    }

    #[derive(Copy, PartialEq)]
    pub struct Gap {
        pub kind: GapKind,
        /// How many steps, subagents, events or breaks it is about.
        pub count: u64,
    }
}

/// Something that went wrong while a run was recorded, imported or read.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Notice {
    /// `attach` lost its connection to the server at this time.
    StreamBroke {
        at: Millis,
    },
    /// A transcript stops in the middle of a turn.
    TurnBreaksOff,
    /// The agent doesn't count the requests that write its summaries.
    UncountedSummaries,
    /// The host sent the conversation outside any step, as `warming` does, and reports no usage for that.
    UncountedRequests,
    SubagentMissing {
        session_id: String,
    },
    /// A fork has no steps but those that were copied from `origin`.
    Inherited {
        origin: String,
        steps: u64,
        tokens: u64,
    },
    /// Messages that the host copied from another agent's transcript were left out.
    CopiedTranscript,
    /// Subagents without a file were read from what their parent's file repeats of them.
    SubagentsInPart,
    /// A transcript had more text than an import keeps.
    TextLeftOut {
        kept_mebibytes: u64,
    },
    /// The event log could not be written for so long that events were left out of it. The snapshot has their figures.
    LogIncomplete,
    /// A file that could not be read was renamed to `path`.
    FileSetAside {
        path: String,
        problem: String,
    },
    /// The snapshot is damaged, so the run was read from its event log.
    ReadFromLog {
        problem: String,
    },
    /// A problem with the options.
    Configuration {
        text: String,
    },
    /// A sentence that an earlier release stored, and that has no kind.
    Other {
        text: String,
    },
    /// A kind from a later release.
    #[serde(other)]
    #[schemars(skip)]
    Unrecognized,
}

impl Diagnostics {
    pub fn add(&mut self, notice: Notice) {
        self.warnings.push(notice.to_string());
        self.notices.push(notice);
    }
}

impl Notice {
    /// Set when the notice means that spend may be missing.
    pub fn gap(&self) -> Option<GapKind> {
        match self {
            Self::StreamBroke { .. } => Some(GapKind::StreamBreaks),
            Self::SubagentsInPart => Some(GapKind::SubagentsInPart),
            Self::UncountedRequests => Some(GapKind::UncountedRequests),
            Self::TurnBreaksOff => Some(GapKind::TurnBreaksOff),
            Self::UncountedSummaries => Some(GapKind::UncountedSummaries),
            _ => None,
        }
    }

    /// The parts that quote a file or an option, and so may need masking.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::SubagentMissing { session_id: text }
            | Self::ReadFromLog { problem: text }
            | Self::Configuration { text }
            | Self::Other { text } => vec![text],
            Self::FileSetAside { path, problem } => vec![path, problem],
            _ => Vec::new(),
        }
    }
}

/// The English sentence that `warnings` and the plugin's log hold. Nothing is ever decided from it.
impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&match self {
            Self::StreamBroke { at } => format!(
                "The event stream has a gap from {}: what the server did until it was reached again is missing",
                DateTime::from_timestamp_millis(*at).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
            ),
            Self::TurnBreaksOff => {
                "Some spend may be missing: a turn breaks off, so the agent was killed or is still at work".into()
            }
            Self::UncountedSummaries => {
                "Some spend may be missing: this version of pi doesn't count the requests that write summaries".into()
            }
            Self::UncountedRequests => {
                "Some spend is missing: opencode reports no usage for keep-alives and other side requests".into()
            }
            Self::SubagentMissing { session_id } => {
                format!("The file of subagent {session_id} was not found, so the totals lack its spend")
            }
            Self::SubagentsInPart => {
                "Some spend may be missing: subagents without a file are known only from their parent's".into()
            }
            Self::TextLeftOut { kept_mebibytes } => {
                format!("Only the first {kept_mebibytes} MiB of this transcript's text are kept; its figures are whole")
            }
            Self::Inherited { origin, steps, tokens } => format!(
                "All its {steps} steps, with {tokens} tokens, were copied from session {origin} and count there"
            ),
            Self::CopiedTranscript => {
                "What was copied from another agent's session is not counted here: import that agent's own file".into()
            }
            Self::LogIncomplete => "The event log has a gap: it could not be written for too long".into(),
            Self::FileSetAside { path, problem } => format!("{path}: {problem}; set aside"),
            Self::ReadFromLog { problem } => {
                format!("The snapshot is damaged: {problem}. These figures are from the event log alone")
            }
            Self::Configuration { text } | Self::Other { text } => text.clone(),
            Self::Unrecognized => "A later release noted something that this one doesn't know".into(),
        })
    }
}
