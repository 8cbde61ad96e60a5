//! Reads what a command printed, line by line, so that a log of any length can stream through.

use super::diagnostics::Diagnostics;
use super::hvigor;
use super::verdicts::{self, Sign};
use crate::fact::{BuildOutput, LastWords};

/// No tool's verdict or error needs more of a line, in bytes.
const MAX_LINE: usize = 4096;

patterns! {
    COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]";
    // How javac and clang end.
    ERROR_COUNT = r"^(?:[0-9]+ warnings? and )?[1-9][0-9]* errors?(?: generated\.)?$";
    MARKS = r"hvigor|ArkTS|ETS:ERROR|COMPILE RESULT|Finished |Failed :|BUILD |FAIL|SUCCEEDED|Succeeded|INTERRUPTED|Interrupt|\[ERROR\]|error: |test result|ok[ \t]{2}|[0-9] (?:passed|failed|errors?)|commands failed|Jest: |failing tests|Tests run: ";
    // What hosts, launchers and debuggers print around any command.
    NOISE = r"^(?:\((?:no output|Bash completed with no output)\)$|Debugger attached\.$|Waiting for the debugger|npm (?:warn|WARN|notice)|go: downloading |\?[ \t].*\[no test files\]$|Shell cwd was reset|Picked up _?JAVA_)";
    CRASH = r"(?:^|[0-9] |: )(?:Segmentation fault|Bus error|Illegal instruction|Abort trap|段错误)(?:$|: [0-9]| +[(（]|  )|\(core dumped\)|^Fatal Python error: |^FATAL ERROR: .*heap|^Node\.js v[0-9.]+$|^Traceback \(most recent call last\):$|^panic: |^==[0-9]+== ?ERROR: [A-Za-z]+Sanitizer|^error: Exited with (?:unexpected )?signal";
    // What filters and runners put before each line.
    PREFIX = r"(?x)^(?:(?:
          \[?[0-9]{4}-[0-9-]{5}[T\ ][0-9:.,]{8,}(?:Z|[+-][0-9:]{4,5})?\]?\   # a date and time
        | \[?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?\]?\                      # a time
        | (?:>\ )?[^\ ]+\.(?:log|txt|out|output)[:-](?:[0-9]+[:-])?           # grep or Select-String over files
        | [0-9]+[:\t-]                                                        # grep -n, nl
        | \#[0-9]+\ [0-9]+\.[0-9]+\                                           # docker build
        | [a-z][a-z0-9_.-]*-[0-9]+\ +\|\                                      # docker compose
        | \[[0-9]+\]\                                                         # concurrently
        | [^\ :]+[\ :](?:build|test|typecheck|check)[a-z:-]*:\                # pnpm -r, turbo
        | [A-Za-z0-9_.-]+\ :\                                                 # an error record of PowerShell
    )[\ \t]*)+";
}

#[derive(Default)]
pub struct Reader {
    hvigor: hvigor::Log,
    diagnostics: Diagnostics,
    output: BuildOutput,
    has_spoken: bool,
    /// Python has announced that the next traceback does no harm.
    is_excused: bool,
}

pub fn read(text: &str) -> BuildOutput {
    let mut reader = Reader::default();
    text.lines().for_each(|line| reader.read_line(line));
    reader.finish()
}

/// A quick test that spares most scripts' output the reading: hvigor's lines and all unmistakable ones hold one of these.
pub fn may_show_a_tool(text: &str) -> bool {
    MARKS.is_match(text)
}

impl Reader {
    pub fn read_line(&mut self, line: &str) {
        let output = &mut self.output;
        output.lines += 1;
        let line = COLOUR.replace_all(line, "");
        // A progress display rewrites its line; what stands last is what was shown.
        let line = line.trim_end().rsplit('\r').next().unwrap_or("").trim_start_matches('\u{feff}').trim_start();
        let line = &line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..];
        let line = &line[..(0..=line.len().min(MAX_LINE)).rfind(|&end| line.is_char_boundary(end)).unwrap_or(0)];
        self.has_spoken = self.has_spoken || !line.is_empty() && !NOISE.is_match(line);
        let is_excused = std::mem::replace(&mut self.is_excused, line.starts_with("Exception ignored"));
        output.has_crashed |= !is_excused && CRASH.is_match(line);
        if line.starts_with("+ ") {
            // The rest of PowerShell's error record, which repeats a piece of the line.
            output.has_error_records |= line.ends_with("NativeCommandError");
            return;
        }
        if line.is_empty() || self.hvigor.read_line(line) {
            return;
        }
        if self.diagnostics.read_line(line) || ERROR_COUNT.is_match(line) {
            output.ending = Some(LastWords::Error);
        }
        let sign = verdicts::sign(line);
        output.has_failed_tests |= matches!(sign, Some(Sign::FailedTests(_)));
        match sign {
            Some(Sign::Passed(dialect)) => {
                output.has_crashed = false;
                *output.passes.entry(dialect.name.into()).or_default() += 1;
                output.ending = Some(LastWords::Pass(dialect.name.into()));
            }
            Some(Sign::Failed(dialect) | Sign::FailedTests(dialect))
                if !output.failures.iter().any(|name| name == dialect.name) =>
            {
                output.failures.push(dialect.name.into());
            }
            Some(Sign::Started) if output.ending != Some(LastWords::Error) => output.ending = Some(LastWords::Work),
            _ => {}
        }
    }

    pub fn finish(self) -> BuildOutput {
        let (hvigor, errors, has_failed_assertion) = self.hvigor.finish();
        let has_failed_tests = has_failed_assertion || self.output.has_failed_tests;
        let errors = if errors.is_empty() || hvigor.is_none() { self.diagnostics.finish() } else { errors };
        BuildOutput { hvigor, first_errors: errors, is_silent: !self.has_spoken, has_failed_tests, ..self.output }
    }
}
