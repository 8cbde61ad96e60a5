//! What a listing needs of the long lists, so that it can stop reading early.

use super::{Activity, BuildError, BuildResult, Gap, LimitStop, Millis, QuotaHit, Rates, StopCause, Usage};

records! {
    /// A few figures from the long lists, so that a listing can stop reading here.
    pub struct Digest {
        pub failures: u64,
        pub last_build: Option<LastBuild>,
        /// The latest failed builds of the last tool that followed one another.
        pub failed_builds_in_a_row: u64,
        /// The most retries of any running step.
        pub retries_in_a_row: u64,
        pub config_warnings: u64,
        /// What the tree was doing when its recorder went away; empty unless that is how it ended.
        #[serde(default)]
        pub died_doing: Vec<Activity>,
        /// A failure that still stands, else a last build without a verdict, else the last pass.
        #[serde(default)]
        pub deciding_build: Option<DecidingBuild>,
        /// Why the session failed or was aborted.
        #[serde(default)]
        pub last_error: Option<String>,
        /// Set when `lastError` is this plugin's own conclusion.
        #[serde(default)]
        pub stop_cause: Option<StopCause>,
        /// In a run that completed: the last permission that was refused in the last round, if no build followed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub refusal: Option<Refusal>,
        /// The spent quota that the run waits for, or at which it ended.
        #[serde(default)]
        pub quota: Option<QuotaHit>,
        /// Set when a limit stopped the last round. It is left out otherwise.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub stopped: Option<LimitStop>,
        /// Calls that a working session keeps making, with the same results.
        #[serde(default)]
        pub r#loop: Option<Loop>,
        /// The steps' usage, by model and by the host's rates.
        #[serde(default)]
        pub spend: Option<Vec<Spend>>,
        /// What the host billed.
        #[serde(default)]
        pub billed: Amount,
        /// What the run costs at list prices.
        #[serde(default)]
        pub list_cost: Amount,
        /// Why the run may have spent more than its totals say.
        #[serde(default)]
        pub gaps: Vec<Gap>,
        /// A hash of the rules and prices behind this digest. A reader with others works the digest out again.
        #[serde(default)]
        pub basis: String,
        /// How full the root's context is. Null before its first step, and right after a compaction.
        #[serde(default)]
        pub context: Option<ContextUse>,
        /// The newest of `why`'s findings in the tree's last 100 steps.
        #[serde(default)]
        pub latest_finding: Option<LatestFinding>,
    }

    /// An amount of money, and how far it can be trusted.
    #[derive(Copy)]
    pub struct Amount {
        /// Null when it is unknown.
        pub usd: Option<f64>,
        /// Some of it was worked out from rates rather than billed.
        pub is_estimate: bool,
        /// Some of it has no price, so the whole is more.
        pub is_partial: bool,
        pub unpriced_steps: u64,
        /// The run has `gaps`, so the whole may be more.
        #[serde(default)]
        pub has_gap: bool,
    }

    pub struct ContextUse {
        /// The last step's prompt and output.
        pub tokens: u64,
        pub limit: Option<u64>,
    }

    pub struct LatestFinding {
        /// As in `why --json`.
        pub kind: String,
        pub cause: Option<String>,
        /// The start of its last step.
        pub at: Millis,
        pub tokens: u64,
        pub list_cost: Option<f64>,
        pub is_estimate: bool,
        /// It cost at least this much: some of it has no price, or may lie before those steps.
        pub is_partial: bool,
    }

    pub struct LastBuild {
        pub tool: String,
        pub result: BuildResult,
    }

    pub struct DecidingBuild {
        pub tool: String,
        pub result: BuildResult,
        /// How many of this tool's last builds failed. It is 0 where builds without a verdict followed the failure.
        pub failed_in_a_row: u64,
        pub first_error: Option<BuildError>,
        /// For a pass, how many source files were edited after it.
        #[serde(default)]
        pub files_edited_since: u64,
        /// For a failure: it was one of tests, and its tool has since passed without them. It is left out when false.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub tests_not_rerun: bool,
    }

    pub struct Refusal {
        pub permission: String,
        /// The first command or path that it was asked for.
        pub target: Option<String>,
    }

    pub struct Loop {
        /// The calls of one turn of it.
        pub calls: Vec<LoopCall>,
        pub times: u64,
    }

    pub struct LoopCall {
        pub tool: String,
        /// Its command or file.
        pub target: Option<String>,
    }

    /// The steps that one model took at one set of rates.
    pub struct Spend {
        pub model: Option<String>,
        /// The host's rates at the time.
        pub rates: Option<Rates>,
        pub steps: u64,
        #[serde(flatten)]
        pub usage: Usage,
        pub cache_write_1h: u64,
        pub smallest_prompt: u64,
        pub largest_prompt: u64,
    }
}

impl Digest {
    /// Leaves out what was said, run or printed.
    pub fn remove_text(&mut self) {
        self.last_error = None;
        self.refusal.iter_mut().for_each(|refusal| refusal.target = None);
        self.died_doing.iter_mut().for_each(Activity::remove_text);
        self.r#loop.iter_mut().flat_map(|found| &mut found.calls).for_each(|call| call.target = None);
        if let Some(error) = self.deciding_build.as_mut().and_then(|build| build.first_error.as_mut()) {
            (error.message, error.file, error.line) = Default::default();
        }
    }
}

impl DecidingBuild {
    /// Whether it shows that the code, as it was left, passes.
    pub fn is_green(&self) -> bool {
        self.result == BuildResult::Success && self.files_edited_since == 0
    }
}
