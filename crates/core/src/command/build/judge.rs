//! Weighs a build's exit code against what it printed. Any sign of failure wins, and a pass needs evidence.

use std::collections::BTreeSet;

use super::commands::{BuildCommand, Exit};
use super::filters::View;
use super::testing;
use super::tools::HVIGOR;
use super::verdicts::{self, Dialect};
use crate::command::shell::is_among;
use crate::fact::{BuildOutput, BuildReport, LastWords};
use crate::snapshot::{Build, BuildResult, Millis};

/// What is known of a call that has ended.
pub struct Evidence<'a> {
    pub output: &'a BuildOutput,
    pub exit_code: Option<i64>,
    pub duration: Millis,
    /// The command is known to have run to its end, although its exit code was not kept.
    pub is_over: bool,
}

/// The build of a command that names its tool, or of a `script` whose output does.
pub fn judge(named: Option<&BuildCommand>, script: Option<&BuildCommand>, evidence: &Evidence) -> Option<Build> {
    let is_hvigor = named.is_some_and(|command| command.tool == HVIGOR);
    let Some(report) = evidence.output.hvigor.as_ref().filter(|report| is_hvigor || report.built) else {
        return match named {
            Some(command) => {
                let build = evidence.other(command);
                let beside =
                    script.filter(|_| build.result != BuildResult::Failed && !evidence.output.failures.is_empty());
                let failed =
                    beside.and_then(|script| evidence.scripted(script)).filter(|it| it.result == BuildResult::Failed);
                Some(failed.unwrap_or(build))
            }
            None => evidence.scripted(script?),
        };
    };
    // A tool that runs no others has nothing to do with hvigor's lines: a script beside it printed them.
    let (own, later) = match named {
        Some(command) if is_hvigor || command.dialect.is_none() => (named, command.then.as_deref()),
        _ => (script, named),
    };
    let build = evidence.hvigor(own, report);
    let later = later.filter(|_| build.result == BuildResult::Success).map(|command| evidence.other(command));
    Some(match later {
        Some(later) if later.result == BuildResult::Failed => later,
        Some(later) if later.result == BuildResult::Success && !build.also_passed.contains(&later.tool) => {
            Build { also_passed: [build.also_passed, vec![later.tool]].concat(), ..build }
        }
        _ => build,
    })
}

impl Evidence<'_> {
    fn hvigor(&self, command: Option<&BuildCommand>, report: &BuildReport) -> Build {
        let earlier = command.map_or(0, |command| command.earlier_verdicts);
        let printed = report.succeeded.filter(|&passed| !passed || report.verdicts.is_none_or(|count| count > earlier));
        let result = match (printed, command.map_or(Exit::Hidden, |command| self.exit(command))) {
            (Some(false), _) | (_, Exit::Failed) | (None, Exit::LikelyFailed) => BuildResult::Failed,
            (Some(true), _) => BuildResult::Success,
            // Output that shows no building, such as that of a `clean` before a redirected build, leaves it to the exit code.
            (None, Exit::Passed) if !report.built || earlier > 0 && report.succeeded.is_some() => BuildResult::Success,
            (None, _) if self.output.ending == Some(LastWords::Error) => BuildResult::Failed,
            (None, _) => BuildResult::Unknown,
        };
        Build {
            duration_ms: report.duration_ms,
            error_count: Some(report.errors),
            error_codes: report.error_codes.clone(),
            warning_count: Some(report.warnings),
            module_ms: report.module_ms.clone(),
            ..self.build(HVIGOR, result, command)
        }
    }

    fn other(&self, command: &BuildCommand) -> Build {
        if let Some(tool) = self.failed_tool(command) {
            return self.build(tool, BuildResult::Failed, None);
        }
        let result = match self.exit(command) {
            Exit::Passed => BuildResult::Success,
            Exit::Failed => BuildResult::Failed,
            _ if self.output.has_crashed && !command.is_followed => BuildResult::Failed,
            Exit::LikelyFailed if !self.shows_conclusive_pass(command) => BuildResult::Failed,
            _ if self.shows_pass(command) || self.passed_in_silence(command) => BuildResult::Success,
            _ if self.output.ending == Some(LastWords::Error) => BuildResult::Failed,
            _ => BuildResult::Unknown,
        };
        self.build(&command.tool, result, Some(command))
    }

    fn scripted(&self, script: &BuildCommand) -> Option<Build> {
        let spoken =
            self.output.failures.iter().chain(self.output.passes.keys()).filter_map(|name| verdicts::named(name));
        let tool = spoken.into_iter().find(|dialect| dialect.is_unmistakable)?.tool;
        let mut build = self.other(script);
        build.also_passed.retain(|other| other != tool);
        Some(Build { tool: tool.into(), ..build })
    }

    fn build(&self, tool: &str, result: BuildResult, command: Option<&BuildCommand>) -> Build {
        let errors = if result == BuildResult::Failed { self.output.first_errors.clone() } else { Vec::new() };
        // hvigor's time is the one that it prints.
        let duration_ms = (tool != HVIGOR).then_some(self.duration);
        let printed = self.output.passes.keys().filter_map(|name| Some(verdicts::named(name)?.tool));
        let implied = command.into_iter().flat_map(|command| &command.implied).map(String::as_str);
        let passed: BTreeSet<&str> =
            printed.chain(implied).filter(|other| result == BuildResult::Success && *other != tool).collect();
        let also_passed = passed.into_iter().map(str::to_owned).collect();
        let tests_failed = result == BuildResult::Failed && self.output.has_failed_tests;
        let of_tests = self.output.passes.keys().filter(|name| is_among(testing::DIALECTS, name));
        let tested = of_tests.filter(|_| result == BuildResult::Success).filter_map(|name| verdicts::named(name));
        let tests_passed = tested.map(|dialect| dialect.tool.into()).collect();
        Build {
            tool: tool.into(),
            result,
            duration_ms,
            errors,
            also_passed,
            tests_failed,
            tests_passed,
            ..Build::default()
        }
    }

    fn exit(&self, command: &BuildCommand) -> Exit {
        // Windows PowerShell exits with 1 once a program has written to a redirected stderr, however it ended.
        command.exit(self.exit_code.filter(|&code| code != 1 || !self.output.has_error_records))
    }

    /// Which of the line's tools printed a failure, itself or through a tool that it runs.
    fn failed_tool<'a>(&self, command: &'a BuildCommand) -> Option<&'a str> {
        let own = (command.tool.as_str(), command.dialect.is_none());
        let tools =
            || [own].into_iter().chain(command.others.iter().map(|(name, runs_any)| (name.as_str(), *runs_any)));
        let failures = || self.output.failures.iter().filter_map(|name| verdicts::named(name));
        let speaker = failures().find_map(|dialect| tools().find(|(name, _)| *name == dialect.tool));
        let runner = || failures().next().and(tools().find(|(_, runs_any)| *runs_any));
        let measured = || failures().any(|dialect| dialect.name == verdicts::COVERAGE).then_some(own);
        speaker.or_else(runner).or_else(measured).map(|(name, _)| name)
    }

    /// The pass that the output ends in, if it is this command's and no earlier one's.
    fn last_pass(&self, command: &BuildCommand) -> Option<&'static Dialect> {
        let Some(LastWords::Pass(last)) = &self.output.ending else { return None };
        let last = verdicts::named(last).filter(|last| command.dialect.as_ref().is_none_or(|own| own == last.name))?;
        // A missed threshold is printed just above the closing summary, where a short `tail` cuts it off.
        if command.measures_coverage && self.output.lines <= last.lines_below_coverage() {
            return None;
        }
        let is_alike = |name: &str| {
            command.dialect.is_none() || verdicts::named(name).is_some_and(|other| other.tool == last.tool)
        };
        let passes = self
            .output
            .passes
            .iter()
            .filter(|(name, _)| is_alike(name))
            .fold(0, |sum: u64, (_, count)| sum.saturating_add(*count));
        (passes > command.earlier_verdicts).then_some(last)
    }

    /// A search that finds nothing exits with 1.
    fn passed_in_silence(&self, command: &BuildCommand) -> bool {
        let has_ended = self.exit_code == Some(0) || self.exit_code == Some(1) && command.ends_in_search;
        command.passes_in_silence && self.output.is_silent && has_ended && self.is_in_time(command)
    }

    fn is_in_time(&self, command: &BuildCommand) -> bool {
        command.time_limit.is_none_or(|limit| self.duration < limit)
    }

    fn shows_conclusive_pass(&self, command: &BuildCommand) -> bool {
        command.dialect.is_some() && self.last_pass(command).is_some_and(Dialect::is_conclusive)
    }

    /// A pass of one part stands for the whole only if the command ran to its end, and a failure would have shown.
    fn shows_pass(&self, command: &BuildCommand) -> bool {
        let is_in_view = match command.view {
            View::Clear => true,
            View::Head(lines) => self.output.lines < lines,
            View::Blind => false,
        };
        let has_ended = (self.exit_code == Some(0) || self.is_over) && self.is_in_time(command);
        self.shows_conclusive_pass(command) || is_in_view && has_ended && self.last_pass(command).is_some()
    }
}
