//! What was built, and how much code there is.

use super::{Counts, Millis, Usage};

string_enum! {
    BuildResult { Success = "success", Failed = "failed", Unknown = "unknown" }
}

string_enum! {
    RootKind { HarmonyOs = "harmonyos", Android = "android", Other = "other" }
}

records! {
    pub struct Build {
        /// "hvigor", "cargo" and so on.
        pub tool: String,
        pub command: String,
        pub session_id: String,
        pub call_id: String,
        pub at: Millis,
        pub result: BuildResult,
        pub duration_ms: Option<Millis>,
        pub error_count: Option<u64>,
        pub error_codes: Counts,
        pub warning_count: Option<u64>,
        pub module_ms: Counts,
        /// The first errors of a failed build, in the order printed. They are text: where none is kept, only their
        /// codes and rules are.
        #[serde(default)]
        pub errors: Vec<BuildError>,
        /// The other tools that passed in the same call. It is left out when there are none.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub also_passed: Vec<String>,
        /// Tests ran, and some did not pass. It is left out when false.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub tests_failed: bool,
        /// The tools that printed that their tests passed. It is left out when there are none.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub tests_passed: Vec<String>,
    }

    #[derive(PartialEq)]
    pub struct BuildError {
        /// Such as "10505001", "TS2322" or "E0308". Many errors have none.
        pub code: Option<String>,
        /// Its first line; empty where no text is kept.
        pub message: String,
        /// The lint or warning that it breaks, such as "arkts-no-any-unknown".
        pub rule: Option<String>,
        /// As the tool printed it.
        pub file: Option<String>,
        pub line: Option<u64>,
    }

    /// Per build tool: from a first failure to the next build that did not fail.
    pub struct FixCycle {
        pub tool: String,
        pub start_time: Millis,
        pub duration: Millis,
        pub failed_builds: u64,
        pub resolved: bool,
        pub error_codes: Counts,
        #[serde(flatten)]
        pub usage: Usage,
    }

    pub struct CodeStats {
        #[serde(flatten)]
        pub lines: LineCounts,
        pub hvigor: HvigorSummary,
    }

    /// Physical lines of code on disk.
    pub struct LineCounts {
        pub ets_lines: u64,
        pub ts_lines: u64,
        pub js_lines: u64,
        pub c_lines: u64,
        pub cpp_lines: u64,
        /// The sum of those five.
        pub business_code_lines: u64,
        pub android: AndroidLines,
        pub roots: Vec<CodeRoot>,
        pub scanned_at: Option<Millis>,
        /// False before a scan ends, or past its cap.
        pub complete: bool,
    }

    pub struct AndroidLines {
        pub kotlin_lines: u64,
        pub java_lines: u64,
        pub xml_lines: u64,
    }

    pub struct CodeRoot {
        pub path: String,
        pub kind: RootKind,
        pub lines: u64,
    }

    pub struct HvigorSummary {
        pub builds: u64,
        pub succeeded: u64,
        pub failed: u64,
        pub duration_ms: Millis,
        pub error_count: u64,
        pub error_codes: Counts,
        pub warning_count: u64,
        pub module_ms: Counts,
        pub fix_cycles: u64,
    }
}

impl BuildError {
    /// A failed test has a name, but neither a code nor a line.
    pub fn is_of_compiler(&self) -> bool {
        self.code.is_some() || self.line.is_some()
    }
}

impl Build {
    /// A failed build's first errors, followed by any other code that it counted.
    pub fn all_errors(&self) -> Vec<BuildError> {
        if self.result != BuildResult::Failed {
            return Vec::new();
        }
        let mut codes: Vec<_> = self.error_codes.iter().collect();
        codes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        codes.retain(|(code, _)| self.errors.iter().all(|error| error.code.as_ref() != Some(code)));
        let bare = codes.into_iter().map(|(code, _)| BuildError { code: Some(code.clone()), ..BuildError::default() });
        self.errors.iter().cloned().chain(bare).collect()
    }

    /// Leaves of its errors what tools define, and nothing of the project's.
    pub fn remove_error_text(&mut self) {
        for error in &mut self.errors {
            (error.message, error.file, error.line) = Default::default();
        }
    }
}
