//! The work itself: rounds, steps, tool calls and subagents.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Millis, Request, Status, Usage};

pub type ToolTable = BTreeMap<String, ToolStats>;

string_enum! {
    StepKind { Agent = "agent", Compaction = "compaction" }
}

string_enum! {
    /// How fast a provider was asked to serve a request, which changes its price. A tier called `priority` is `fast`.
    Speed { Standard = "standard", Fast = "fast", Ultrafast = "ultrafast", Flex = "flex" }
}

string_enum! {
    /// The part of a request that the provider found changed, and so could not read from its cache.
    ChangedPart { Model = "model", Tools = "tools", SystemPrompt = "system-prompt", Messages = "messages" }
}

string_enum! {
    ToolStatus { Running = "running", Completed = "completed", Error = "error", Aborted = "aborted" }
}

records! {
    /// One prompt of a person, until the work it caused ends. Usage and counts include its subagents.
    pub struct Round {
        pub id: String,
        /// From 1.
        pub index: u64,
        pub user_message: String,
        pub agent: Option<String>,
        pub model: Option<String>,
        pub start_time: Millis,
        pub end_time: Millis,
        /// Only the time in which something in the tree worked.
        pub duration: Millis,
        /// The wait before the host took the prompt up.
        pub queued_ms: Millis,
        pub first_token_latency: Option<Millis>,
        /// The first round after a restart.
        pub resumed: bool,
        #[serde(flatten)]
        pub usage: Usage,
        pub steps: u64,
        pub tool_calls: u64,
        pub cache_hit_ratio: Option<f64>,
        pub status: Status,
        pub reverted: bool,
        /// Of the whole prompt, also when text is not kept.
        #[serde(default)]
        pub prompt_digest: Option<String>,
        #[serde(default)]
        pub prompt_bytes: Option<u64>,
    }

    /// One model request with the tools it called; retries are merged.
    pub struct Step {
        pub id: String,
        /// The `index` of its round.
        pub round: Option<u64>,
        pub kind: StepKind,
        pub agent: Option<String>,
        pub model: Option<String>,
        pub start_time: Millis,
        pub duration: Millis,
        /// From the last request to the first output.
        pub first_token_latency: Option<Millis>,
        /// Null for an import, since no transcript records them.
        pub retries: Option<u64>,
        /// One entry per request sent.
        #[serde(default)]
        pub attempts: Vec<Attempt>,
        #[serde(flatten)]
        pub usage: Usage,
        /// The host's reason; "" when aborted, "error" when failed, null while running.
        pub finish: Option<String>,
        pub status: Status,
        pub reverted: bool,
        pub text: String,
        pub reasoning: String,
        pub tools: Vec<ToolCall>,
        /// Null unless a plugin saw the request.
        #[serde(default)]
        pub request: Option<Request>,
        /// The part of `tokens.cacheWrite` that was written for an hour, at its higher rate.
        #[serde(default)]
        pub cache_write_1h: Option<u64>,
        /// Why the first retries were needed, in order; each is empty where no text is kept.
        #[serde(default)]
        pub retry_reasons: Vec<String>,
        /// Null unless the agent names a speed tier apart from the model.
        #[serde(default)]
        pub speed: Option<Speed>,
        /// Null unless the provider said why it missed its cache.
        #[serde(default)]
        pub cache_miss: Option<ChangedPart>,
    }

    #[derive(Copy)]
    pub struct Attempt {
        /// When the request left; during a back-off, when it is due.
        pub sent_at: Millis,
        pub first_output_at: Option<Millis>,
        pub last_output_at: Option<Millis>,
        /// Set when a retry followed.
        pub failed_at: Option<Millis>,
    }

    pub struct ToolCall {
        pub call_id: String,
        pub tool: String,
        pub status: ToolStatus,
        pub start_time: Millis,
        pub duration: Millis,
        /// The part of `duration` spent on a permission or question.
        pub wait_ms: Millis,
        /// Strings above 2 KiB keep their head and tail.
        pub input: serde_json::Value,
        pub output_preview: String,
        pub output_bytes: u64,
        pub exit_code: Option<i64>,
        pub error: Option<String>,
        pub subagent_id: Option<String>,
        /// Of the whole input, as compact JSON with sorted keys.
        #[serde(default)]
        pub input_digest: Option<String>,
        #[serde(default)]
        pub input_bytes: Option<u64>,
        /// Of the whole output, or of the whole error.
        #[serde(default)]
        pub result_digest: Option<String>,
        #[serde(default)]
        pub result_bytes: Option<u64>,
        /// When the host cleared the result from the context.
        #[serde(default)]
        pub pruned_at: Option<Millis>,
        /// A person or a rule did not allow it. It is left out when false.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub refused: bool,
    }

    #[derive(Copy)]
    pub struct ToolStats {
        pub calls: u64,
        pub errors: u64,
        pub duration_ms: Millis,
    }

    /// Usage and tools are the subagent's own; `treeUsage` and `treeTools` add its descendants.
    pub struct Subagent {
        pub session_id: String,
        pub parent_id: String,
        pub agent: Option<String>,
        pub model: Option<String>,
        pub title: Option<String>,
        pub status: Status,
        pub duration: Millis,
        #[serde(flatten)]
        pub usage: Usage,
        pub tools: ToolTable,
        pub tree_usage: Usage,
        pub tree_tools: ToolTable,
        pub steps: Vec<Arc<Step>>,
    }
}

impl Speed {
    /// Reads any provider's word for a tier.
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "default" => Some(Self::Standard),
            "priority" => Some(Self::Fast),
            _ => Self::ALL.into_iter().find(|speed| speed.as_str() == word),
        }
    }
}

impl Step {
    /// Only a recorder sees retries. A recorded run can hold imported steps, so its header doesn't tell.
    pub fn is_imported(&self) -> bool {
        self.retries.is_none()
    }

    /// The bytes that the model wrote, if its count of output tokens is far too small for them. Such a count is the
    /// one with which a stream opens, and some agents never store the final one.
    pub fn uncounted_output_bytes(&self) -> Option<u64> {
        const LARGEST_OPENING_COUNT: u64 = 50;
        const MOST_BYTES_PER_TOKEN: u64 = 10;
        let is_imported = self.is_imported();
        let tokens = self.usage.tokens.filter(|tokens| tokens.reasoning.is_none() && tokens.cache_write.is_some())?;
        if !is_imported || tokens.output > LARGEST_OPENING_COUNT || self.finish.as_deref() != Some("unknown") {
            return None;
        }
        let inputs = self.tools.iter().filter_map(|call| call.input_bytes);
        let bytes = inputs.fold((self.text.len() + self.reasoning.len()) as u64, u64::saturating_add);
        (bytes > (tokens.output + 1) * MOST_BYTES_PER_TOKEN).then_some(bytes)
    }

    pub fn end_time(&self) -> Millis {
        self.start_time.saturating_add(self.duration)
    }

    /// The size of what the model was shown of a call's result. It is `None` for a call inside a script, whose result
    /// only the script sees.
    pub fn shown_bytes(&self, call: &ToolCall) -> Option<u64> {
        let outer = call.call_id.rsplit_once('/').map(|(outer, _)| outer);
        let is_inner = outer.is_some_and(|outer| self.tools.iter().any(|other| other.call_id == outer));
        (!is_inner).then(|| call.result_bytes.unwrap_or(0))
    }
}

impl ToolCall {
    /// The start of its command, or else its file or what it looks for.
    pub fn target(&self) -> Option<String> {
        let keys = ["command", "cmd", "filePath", "file_path", "path", "pattern", "url", "query"];
        keys.into_iter().find_map(|key| self.input.get(key)?.as_str()).map(|text| text.chars().take(200).collect())
    }

    pub fn end_time(&self) -> Millis {
        self.start_time.saturating_add(self.duration)
    }
}
