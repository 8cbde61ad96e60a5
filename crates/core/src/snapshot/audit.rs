//! What was asked, what failed, what was planned and what was handed to others.

use super::{Millis, Usage};

string_enum! {
    Decision { Once = "once", Always = "always", Reject = "reject", Pending = "pending", Unanswered = "unanswered" }
}

string_enum! {
    QuestionOutcome { Replied = "replied", Rejected = "rejected", Pending = "pending", Unanswered = "unanswered" }
}

string_enum! {
    FailureKind {
        ToolError = "tool-error", Droid2HmosFailed = "droid2hmos-failed",
        StepAborted = "step-aborted", StepError = "step-error",
    }
}

string_enum! {
    /// Why work stopped, where that is this plugin's own conclusion rather than an error that the host reported.
    StopCause {
        ProcessEnded = "process-ended",
        WentIdle = "went-idle",
        PermissionRejected = "permission-rejected",
        QuestionDismissed = "question-dismissed",
        Interrupted = "interrupted",
        Unanswered = "unanswered",
        TranscriptEnds = "transcript-ends",
        RetryPending = "retry-pending",
        AgentExited = "agent-exited",
    }
}

string_enum! {
    /// How another agent's session was found.
    Attribution {
        Named = "attributed-stream-json",
        SingleArtifact = "attributed-single-artifact",
        CorrelatedArtifacts = "attributed-correlated-artifacts",
        Ambiguous = "ambiguous-concurrent-artifacts",
        NotObserved = "not-observed",
    }
}

records! {
    pub struct Permission {
        pub id: String,
        pub session_id: String,
        pub r#type: String,
        pub targets: Vec<String>,
        pub tool: Option<String>,
        pub call_id: Option<String>,
        pub decision: Decision,
        pub asked_at: Millis,
        pub wait_ms: Millis,
    }

    pub struct Question {
        pub id: String,
        pub session_id: String,
        pub questions: Vec<String>,
        pub outcome: QuestionOutcome,
        pub asked_at: Millis,
        pub wait_ms: Millis,
    }

    pub struct Droid2HmosCall {
        pub session_id: String,
        pub call_id: String,
        pub at: Millis,
        pub duration: Millis,
        pub status: Option<String>,
        pub retry: Option<Droid2HmosRetry>,
        pub summary: Option<String>,
        pub evidence: Vec<String>,
    }

    pub struct Droid2HmosRetry {
        pub kind: Option<String>,
    }

    /// One entry per cause.
    pub struct Failure {
        pub kind: FailureKind,
        pub session_id: String,
        pub step_id: Option<String>,
        pub tool: Option<String>,
        pub at: Millis,
        pub message: String,
        /// Null when `message` is the host's or a tool's own.
        #[serde(default)]
        pub cause: Option<StopCause>,
    }

    /// The root's latest to-do list.
    pub struct Planning {
        pub writes: u64,
        pub total: u64,
        pub completed: u64,
        pub in_progress: u64,
        pub pending: u64,
        pub cancelled: u64,
        pub completion_ratio: Option<f64>,
        pub todos: Vec<Todo>,
    }

    #[derive(PartialEq)]
    pub struct Todo {
        pub content: String,
        pub status: String,
    }

    /// Another agent's command line, started by a tool call. Not part of `totals`.
    pub struct ExternalRun {
        pub run_id: String,
        pub provider: String,
        pub call_id: String,
        /// The other agent's session file.
        pub session_ref: Option<String>,
        pub session_status: Attribution,
        #[serde(flatten)]
        pub usage: Usage,
    }

    /// What a harness noted about the process that it ran.
    pub struct HarnessRun {
        pub exit_code: Option<i64>,
        pub events: Vec<HarnessEvent>,
    }

    pub struct HarnessEvent {
        pub at: Millis,
        pub actor: Option<String>,
        pub stage: Option<String>,
        pub status: Option<String>,
        pub message: String,
        pub duration_ms: Option<Millis>,
    }
}

impl StopCause {
    /// Whether only the witness stopped, so that another may have seen the work go on.
    pub fn may_be_undone(self) -> bool {
        matches!(self, Self::ProcessEnded | Self::TranscriptEnds | Self::RetryPending)
    }

    /// The English sentence that a failure's `message` holds. Nothing is ever decided from it.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::ProcessEnded => "The process ended before the step did",
            Self::WentIdle => "The session went idle before the step ended",
            Self::PermissionRejected => "A permission was rejected",
            Self::QuestionDismissed => "A question was dismissed",
            Self::Interrupted => "The work was interrupted",
            Self::Unanswered => "The request ended without an answer",
            Self::TranscriptEnds => "The transcript ends before the step does",
            Self::RetryPending => "The transcript ends while the step waits to be tried again",
            Self::AgentExited => "The agent exited before the step ended",
            Self::Unrecognized => "The work was stopped",
        }
    }
}
