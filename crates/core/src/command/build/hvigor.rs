//! Reads hvigor's output: its tasks, verdicts, errors and warnings.

use std::collections::HashSet;

use super::diagnostics::{self, MAX_ERRORS};
use crate::fact::BuildReport;
use crate::snapshot::{BuildError, Millis, add_counts};

patterns! {
    // The console's prefix, or that of hvigor's own `build.log` after its time.
    PREFIX = r"^(?:>? *hvigor +|\[([A-Z]+)\] debug-file -)";
    TASK = r"^(Finished|UP-TO-DATE|Failed) :([^: ]*):([^ ]+?)\.\.\.(?: +after (.+))?";
    VERDICT = r"^BUILD (SUCCESSFUL|FAILED)(?: in ((?:[0-9]+ (?:h|min|ms|s)(?: |$))+))?";
    DURATION = r"([0-9]+) (h|min|ms|s)";
    ENTRY = r"^([0-9]+ )?(ERROR|WARN):(.*)";
    CODE = r"^(?:Error Code: *)?([0-9]{8})(?:[^0-9]|$)";
    // How a coded error begins where a filter or a wrapper has taken the prefix.
    BARE_ERROR = r"^[0-9]{8} [A-Z][A-Za-z ]* Error(?:$|:)";
    COMPILE_RESULT = r"^COMPILE RESULT:(FAIL|SUCCESS)(?: *\{(?:ERROR:([0-9]+))? *(?:WARN:([0-9]+))?\})?";
    DIAGNOSTIC = r"^(?:ninja: error: |(?:ld\.lld|ld|lld): error: |CMake Error|.+:[0-9]+:[0-9]+: (?:fatal )?error: |.*hap-sign-tool: error: )";
    // A path may hold colons and blanks, so its line and column are taken from the right.
    PLACE = r"(?:\.? ?At [Ff]ile|^(?:ArkTS|ETS):ERROR:? File): *(.+?)(?::([0-9]+))?(?::[0-9]+)?$";
    TYPESCRIPT_CODE = r"^(TS[0-9]+): ";
}

/// Messages at error level that only wrap, sum up or explain other errors.
const NOT_ERRORS: &[&str] = &["at ", "* Try", "> ", "Detail:", "AdaptorError", "FAILED:", "ninja: build stopped"];

/// The output of a command, which may have invoked hvigor several times.
#[derive(Default)]
pub struct Log {
    total: BuildReport,
    /// The errors of the invocation that decides the result.
    errors: Vec<BuildError>,
    /// Whether that invocation's assertions failed.
    has_failed_tests: bool,
    /// The invocation that is being read.
    invocation: Invocation,
    is_hvigor: bool,
}

/// What one invocation of hvigor printed.
#[derive(Default)]
struct Invocation {
    report: BuildReport,
    has_tasks: bool,
    /// `hvigorw test` reports success even when its assertions fail.
    has_failed_tests: bool,
    block: Block,
    errors: Vec<BuildError>,
    awaited: Awaited,
    /// Native tools' messages are printed more than once.
    diagnostics: HashSet<String>,
    /// What `COMPILE RESULT` counted, which may be more than a cut log shows.
    stated_errors: u64,
    stated_warnings: u64,
}

/// The message that lines without a prefix belong to.
#[derive(Default, PartialEq)]
enum Block {
    #[default]
    Other,
    /// Echoes and debug records, whose content is repeated elsewhere.
    Ignored,
    /// An error that counts by itself unless a tool's own diagnostics follow.
    Wrapper,
    /// Likewise, but its code has been counted, so a second code is a second error.
    Coded,
}

/// What the lines after the latest error may add to it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Awaited {
    #[default]
    Nothing,
    /// `Error Message:`, in place of its title, and then its file.
    Details,
    /// Its message, on the next line.
    Message,
    /// `At File:`, which ends a message of many lines.
    Place,
}

impl Log {
    /// Returns whether the line is hvigor's progress or warning, which no other tool's reader needs to see.
    pub fn read_line(&mut self, line: &str) -> bool {
        let prefix = PREFIX.captures(line);
        let body = prefix.as_ref().map_or(line, |prefix| line[prefix[0].len()..].trim());
        let logged_level = prefix.as_ref().and_then(|prefix| prefix.get(1)).map(|level| level.as_str());
        let entry = ENTRY.captures(body);
        let level = entry.as_ref().map(|entry| &entry[2]).or(logged_level);
        let message = entry.as_ref().map_or(body, |entry| entry[3].trim());
        let is_numbered = entry.as_ref().is_some_and(|entry| entry.get(1).is_some());
        let is_prefixed = prefix.is_some();
        if is_prefixed {
            self.is_hvigor |= line.starts_with(['>', '[']) || entry.is_some();
            self.invocation.block =
                if logged_level == Some("DEBUG") || level == Some("WARN") { Block::Ignored } else { Block::Other };
        }
        if logged_level == Some("DEBUG") || self.read_progress(message, is_prefixed) {
            self.invocation.awaited = Awaited::Nothing;
            return true;
        }
        if level.is_some() || is_prefixed {
            self.invocation.awaited = Awaited::Nothing;
        }
        let is_compiler_entry = message.starts_with("ArkTS:ERROR") || message.starts_with("ETS:ERROR");
        match level {
            Some("WARN") => self.invocation.report.warnings += u64::from(!message.is_empty()),
            _ if is_compiler_entry => {
                (self.is_hvigor, self.invocation.report.succeeded) = (true, Some(false));
                self.invocation.count_error(message);
            }
            Some("ERROR")
                if is_numbered
                    || ENTRY.is_match(message) && message.starts_with(|first: char| first.is_ascii_digit()) =>
            {
                let message = ENTRY
                    .captures(message)
                    .and_then(|inner| inner.get(3))
                    .map_or(message, |inner| inner.as_str().trim());
                self.is_hvigor |= CODE.is_match(message);
                self.invocation.count_error(message);
            }
            None | Some("ERROR") if BARE_ERROR.is_match(message) && (level.is_some() || !self.is_hvigor) => {
                self.is_hvigor = true;
                self.invocation.read_error(message);
            }
            Some("ERROR") if is_prefixed || CODE.is_match(message) => {
                self.invocation.read_error(message.trim_start_matches("Error: "));
            }
            _ => {
                self.invocation.read_diagnostic(body);
                self.invocation.read_details(body);
            }
        }
        level == Some("WARN")
    }

    /// The report, which is `None` when none of the output is hvigor's, the first errors, and whether tests failed.
    pub fn finish(mut self) -> (Option<BuildReport>, Vec<BuildError>, bool) {
        self.end_invocation();
        (self.is_hvigor.then_some(self.total), self.errors, self.has_failed_tests)
    }

    /// Reads a task, a verdict or a summary. Returns whether the line was one.
    fn read_progress(&mut self, message: &str, is_prefixed: bool) -> bool {
        let report = &mut self.invocation.report;
        if let Some(task) = TASK.captures(message) {
            self.invocation.has_tasks = true;
            report.built |= !matches!(task[3].rsplit('@').next(), Some("clean" | "init"));
            if &task[1] == "Failed" {
                report.succeeded = Some(false);
            } else if !task[2].is_empty() {
                let time = report.module_ms.entry(task[2].into()).or_default();
                *time = time.saturating_add(task.get(4).map_or(0, |text| duration(text.as_str())) as u64);
            }
        } else if let Some(verdict) =
            VERDICT.captures(message).filter(|verdict| is_prefixed || verdict.get(2).is_some())
        {
            // Gradle prints the same words, but with neither the prefix nor the spaces.
            report.succeeded = Some(&verdict[1] == "SUCCESSFUL" && !self.invocation.has_failed_tests);
            *self.total.verdicts.get_or_insert(0) += 1;
            report.duration_ms = verdict.get(2).map(|text| duration(text.as_str()));
            self.end_invocation();
        } else if let Some(result) = COMPILE_RESULT.captures(message) {
            let count = |group: usize| {
                result.get(group).and_then(|digits| digits.as_str().parse::<u32>().ok()).map_or(0, u64::from)
            };
            report.built = true;
            if &result[1] == "FAIL" {
                report.succeeded = Some(false);
                // The count includes the head error, which is usually an empty wrapper.
                self.invocation.stated_errors += count(2).saturating_sub(1).max(1);
            }
            self.invocation.stated_warnings += count(3);
        } else if is_prefixed && matches!(message, "build failed" | "sync failed") {
            report.succeeded = Some(false);
        } else {
            return false;
        }
        self.is_hvigor = true;
        true
    }

    /// The last invocation decides the result, unless it only cleaned.
    fn end_invocation(&mut self) {
        let Invocation { report, has_tasks, has_failed_tests, errors, stated_errors, stated_warnings, .. } =
            std::mem::take(&mut self.invocation);
        let total = &mut self.total;
        let only_cleaned = has_tasks && !report.built && report.succeeded != Some(false);
        if (has_tasks || report.succeeded.is_some()) && !only_cleaned {
            total.succeeded = report.succeeded;
            (self.errors, self.has_failed_tests) = (errors, has_failed_tests);
        } else if self.errors.is_empty() {
            self.errors = errors;
        }
        if let Some(duration) = report.duration_ms {
            total.duration_ms = Some(total.duration_ms.unwrap_or(0).saturating_add(duration));
        }
        total.errors += report.errors.max(stated_errors);
        total.warnings += report.warnings.max(stated_warnings);
        total.built |= report.built;
        add_counts(&mut total.error_codes, &report.error_codes);
        add_counts(&mut total.module_ms, &report.module_ms);
    }
}

impl Invocation {
    /// One of hvigor's own messages at error level.
    fn read_error(&mut self, message: &str) {
        if DIAGNOSTIC.is_match(message) {
            self.read_diagnostic(message);
        } else if message.starts_with("Error in ") {
            // A failed assertion is no compile error, so it is not counted.
            (self.has_failed_tests, self.report.succeeded) = (true, Some(false));
            self.keep_error(message);
        } else if !message.is_empty()
            && message != "ArkTS Compiler Error"
            && !NOT_ERRORS.iter().any(|start| message.starts_with(start))
        {
            self.count_error(message);
            self.block = if CODE.is_match(message) { Block::Coded } else { Block::Wrapper };
        }
    }

    /// A line that a native tool, the resource packer or the signer may have printed.
    fn read_diagnostic(&mut self, line: &str) {
        let is_coded = line.starts_with("Error Code:") && CODE.is_match(line);
        if self.block == Block::Ignored
            || !is_coded && (!DIAGNOSTIC.is_match(line) || !self.diagnostics.insert(line.into()))
        {
            return;
        }
        if self.block == Block::Wrapper || self.block == Block::Coded && !is_coded {
            self.report.errors -= 1;
            if self.report.errors < MAX_ERRORS as u64 {
                self.errors.pop();
            }
        }
        self.count_error(line);
    }

    fn count_error(&mut self, message: &str) {
        self.block = Block::Other;
        self.report.errors += 1;
        if let Some(code) = CODE.captures(message) {
            *self.report.error_codes.entry(code[1].into()).or_default() += 1;
            self.report.succeeded = Some(false);
        }
        self.keep_error(message);
    }

    fn keep_error(&mut self, head: &str) {
        self.awaited = Awaited::Nothing;
        if self.errors.len() == MAX_ERRORS {
            return;
        }
        let mut error = DIAGNOSTIC.is_match(head).then(|| diagnostics::parse(head)).flatten().unwrap_or_else(|| {
            let code = CODE.captures(head).and_then(|code| code.get(1));
            let mut error = BuildError { code: code.map(|code| code.as_str().into()), ..BuildError::default() };
            describe(&mut error, &head[code.map_or(0, |code| code.end())..]);
            error
        });
        self.awaited =
            if error.message.is_empty() && error.code.is_none() { Awaited::Message } else { Awaited::Details };
        if error.message.is_empty() {
            // It stands until a later line says more, which a filter may have dropped.
            error.message = diagnostics::shortened(head.split(" File:").next().unwrap_or(head));
        }
        self.errors.push(error);
    }

    /// A line that may belong to the latest error.
    fn read_details(&mut self, line: &str) {
        let Some(error) = self.errors.last_mut().filter(|_| self.awaited != Awaited::Nothing) else { return };
        match (self.awaited, line.strip_prefix("Error Message:")) {
            (Awaited::Details, Some(message)) => describe(error, message),
            (Awaited::Message, _) if !DIAGNOSTIC.is_match(line) => describe(error, line),
            (Awaited::Place, None) if PLACE.is_match(line) => {
                let mut ending = BuildError::default();
                describe(&mut ending, line);
                (error.file, error.line, error.rule) = (ending.file, ending.line, error.rule.take().or(ending.rule));
            }
            _ => return,
        }
        self.awaited = if error.file.is_some() { Awaited::Nothing } else { Awaited::Place };
    }
}

/// Takes from `text` its message and rule, and the place that ends it.
fn describe(error: &mut BuildError, text: &str) {
    let mut message = text.trim();
    if let Some((place, whole)) = PLACE.captures(message).and_then(|place| place.get(0).map(|whole| (place, whole))) {
        error.file = Some(diagnostics::shortened(&place[1]));
        error.line = place.get(2).and_then(|digits| digits.as_str().parse::<u32>().ok()).map(u64::from);
        message = &message[..whole.start() + usize::from(whole.as_str().starts_with('.'))];
    }
    if let Some(code) = TYPESCRIPT_CODE.captures(message) {
        (error.code, message) = (Some(code[1].into()), &message[code[0].len()..]);
    }
    diagnostics::set_message(error, message);
}

fn duration(text: &str) -> Millis {
    let terms = DURATION.captures_iter(text).map(|term| {
        let unit = match &term[2] {
            "h" => 3_600_000,
            "min" => 60_000,
            "s" => 1000,
            _ => 1,
        };
        term[1].parse::<u32>().map_or(0, Millis::from) * unit
    });
    terms.fold(0, Millis::saturating_add)
}
