//! Where the time went.

use super::Millis;

string_enum! {
    /// What time was spent on. Of several that apply at once, the first in this list counts.
    WaitKind {
        Permission = "permission", Question = "question", Retry = "retry", Subagent = "subagent",
        Tool = "tool", Generation = "generation", ModelWait = "modelWait", Host = "host",
    }
}

records! {
    pub struct Activity {
        pub session_id: String,
        pub agent: Option<String>,
        pub state: WaitKind,
        pub detail: Option<String>,
        pub since: Millis,
        /// The command or file of the tool at work.
        #[serde(default)]
        pub target: Option<String>,
        /// When the model last wrote, or the command last printed.
        #[serde(default)]
        pub heard_at: Option<Millis>,
        /// Where the host collects the command's output, if it tells of that in no other way.
        #[serde(default)]
        pub output_file: Option<String>,
        /// The retry waits for a spent quota. It is left out otherwise.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub awaits_quota: bool,
        /// When the host means to try again. It is left out unless the host has said so.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub retry_at: Option<Millis>,
    }

    /// A provider refused a session's requests because a quota was spent. Refusals in a row are one hit.
    pub struct QuotaHit {
        pub session_id: String,
        pub provider: Option<String>,
        /// The first refusal.
        pub at: Millis,
        pub last_refused_at: Millis,
        /// Null unless the provider said when.
        pub resets_at: Option<Millis>,
        /// When the last request left, or the work ended. Null while the session waits.
        pub waited_until: Option<Millis>,
        /// A later request was not refused for the quota.
        pub is_lifted: bool,
    }

    pub struct WaitBreakdown {
        /// Adds up to `endTime - startTime`.
        pub total: TotalWaits,
        /// One entry per round, adding up to its `duration`.
        pub rounds: Vec<Waits>,
    }

    pub struct TotalWaits {
        #[serde(flatten)]
        pub waits: Waits,
        pub idle_ms: Millis,
    }

    #[derive(Copy)]
    pub struct Waits {
        pub permission_ms: Millis,
        pub question_ms: Millis,
        pub retry_ms: Millis,
        pub subagent_ms: Millis,
        pub tool_ms: Millis,
        pub generation_ms: Millis,
        pub model_wait_ms: Millis,
        pub host_ms: Millis,
    }
}

impl Activity {
    pub fn silent_since(&self) -> Millis {
        self.heard_at.map_or(self.since, |heard| heard.max(self.since))
    }

    /// Leaves out what was said, run or printed.
    pub fn remove_text(&mut self) {
        (self.detail, self.target, self.output_file) = Default::default();
    }
}

impl Waits {
    pub fn of(mut self, kind: WaitKind) -> Millis {
        *self.slot(kind)
    }

    pub fn slot(&mut self, kind: WaitKind) -> &mut Millis {
        match kind {
            WaitKind::Permission => &mut self.permission_ms,
            WaitKind::Question => &mut self.question_ms,
            WaitKind::Retry => &mut self.retry_ms,
            WaitKind::Subagent => &mut self.subagent_ms,
            WaitKind::Tool => &mut self.tool_ms,
            WaitKind::Generation => &mut self.generation_ms,
            WaitKind::ModelWait => &mut self.model_wait_ms,
            WaitKind::Host | WaitKind::Unrecognized => &mut self.host_ms,
        }
    }

    pub fn sum(self) -> Millis {
        WaitKind::ALL.into_iter().map(|kind| self.of(kind)).sum()
    }
}
