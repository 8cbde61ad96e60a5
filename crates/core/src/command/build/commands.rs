//! Which build a command line runs, and what its exit code and its output will be able to prove.

use serde::{Deserialize, Serialize};

use super::exit::{self, Echo};
use super::filters::{self, View};
use super::tools::{self, HVIGOR, Tool};
use super::{passive, verdicts};
use crate::command::shell::{Command, Joint, is_among};
use crate::snapshot::Millis;

/// These print their verdict after any task, a `clean` included.
const ALWAYS_CONCLUDING: &str = "gradle hvigor maven";

/// These print nothing when they pass, and always something when they fail.
const QUIET: &str = "clang gcc go javac kotlinc rustc swiftc tsc";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BuildCommand {
    /// Empty for a script, whose output names the tool.
    pub tool: String,
    /// Whether exit code 0 proves that the build passed.
    shows_success: bool,
    /// Whether any other says that it failed.
    shows_failure: bool,
    /// Whether that is beyond doubt, since nothing after it can fail.
    #[serde(skip_serializing_if = "is_default")]
    owns_exit_code: bool,
    /// Another tool before it may have failed in its place.
    #[serde(skip_serializing_if = "is_default")]
    follows_other: bool,
    /// The dialect in which it says that it passed; `None` where any will do.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) dialect: Option<String>,
    /// How many earlier commands print the same verdicts, which must not be taken for its own.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) earlier_verdicts: u64,
    /// The line's other build tools, each with whether it runs tools of any kind.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) others: Vec<(String, bool)>,
    /// The earlier tools of the line that have passed if it has.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) implied: Vec<String>,
    /// It has passed if nothing was printed.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) passes_in_silence: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) ends_in_search: bool,
    /// It was asked to measure coverage, which may fail it after its tests have passed.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) measures_coverage: bool,
    #[serde(skip_serializing_if = "is_default")]
    counts_type_errors: bool,
    /// Another program runs after it, so a crash may be that one's.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_followed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) view: View,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) time_limit: Option<Millis>,
    #[serde(skip_serializing_if = "is_default")]
    echoes: Vec<Echo>,
    /// Whether it passed, by an exit code that was printed.
    #[serde(skip_serializing_if = "is_default")]
    echoed: Option<bool>,
    /// For hvigor, another tool's build that ends the line.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) then: Option<Box<BuildCommand>>,
}

/// What an exit code says of a build.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Passed,
    Failed,
    /// It failed, or else a harmless command after it did.
    LikelyFailed,
    Hidden,
}

impl BuildCommand {
    /// Looks for its exit code in the output, where the command line prints it.
    pub(in crate::command) fn hear(&mut self, output: &str) {
        self.echoed = exit::heard(&std::mem::take(&mut self.echoes), output);
        if let Some(count) = output.trim().parse::<u64>().ok().filter(|_| self.counts_type_errors) {
            // A package's script can fail in other ways too.
            self.echoed = Some(count == 0).filter(|passed| !passed || self.tool == "tsc");
        }
        if let Some(then) = &mut self.then {
            then.hear(output);
        }
    }

    pub(super) fn exit(&self, code: Option<i64>) -> Exit {
        match (self.echoed, code) {
            (Some(true), _) => Exit::Passed,
            (Some(false), _) if !self.follows_other => Exit::Failed,
            (None, Some(0)) if self.shows_success => Exit::Passed,
            (None, Some(code)) if code != 0 && self.shows_failure && !self.follows_other => {
                if self.owns_exit_code {
                    Exit::Failed
                } else {
                    Exit::LikelyFailed
                }
            }
            _ => Exit::Hidden,
        }
    }
}

/// The build that a call runs. Of several in one line, hvigor counts, else the last.
pub fn recognise(tool: &str, commands: &[Command]) -> Option<BuildCommand> {
    if tool.ends_with("build_project") || tool.ends_with("build_app") {
        return Some(BuildCommand { tool: HVIGOR.into(), dialect: Some(HVIGOR.into()), ..BuildCommand::default() });
    }
    let builds: Vec<(usize, &Tool)> =
        commands.iter().enumerate().filter_map(|(index, command)| Some((index, tools::tool_of(command)?))).collect();
    let &last = builds.last()?;
    let mut build = of_tool(commands, &builds, last);
    if let Some(&hvigor) = builds.iter().rfind(|(_, tool)| tool.name == HVIGOR).filter(|(index, _)| *index != last.0) {
        // It is asked only once hvigor has passed.
        build.follows_other = false;
        build = BuildCommand { then: Some(Box::new(build)), ..of_tool(commands, &builds, hvigor) };
    }
    Some(build)
}

/// The last script of a line, which is a build if its output says so.
pub fn recognise_script(commands: &[Command]) -> Option<BuildCommand> {
    let (count, index) = passive::scripts(commands).enumerate().last()?;
    let build = at(commands, index, verdicts::failures_of(None));
    // With several scripts, the output may be an earlier one's.
    Some(BuildCommand { follows_other: count > 0, ..build })
}

fn of_tool(commands: &[Command], builds: &[(usize, &Tool)], (index, tool): (usize, &Tool)) -> BuildCommand {
    let prints_alike = |earlier: &&Command| {
        let is_shown = !(earlier.is_redirected && earlier.then == Joint::And);
        let is_same = |other: &Tool| other.name == tool.name;
        let speaks_through =
            |other: &Tool| (other.dialect.is_none() || tool.dialect.is_none()) && verdicts::can_pass(other.dialect);
        let concludes_a_chore = is_among(ALWAYS_CONCLUDING, tool.name)
            && tools::known_tool(earlier).is_some_and(is_same)
            && earlier.arguments.iter().any(|word| !word.starts_with('-'));
        is_shown
            && (concludes_a_chore
                || tools::tool_of(earlier).is_some_and(|other| is_same(other) || speaks_through(other)))
    };
    let mut others: Vec<(String, bool)> = Vec::new();
    for (_, other) in builds.iter().filter(|(_, other)| other.name != tool.name) {
        if others.iter().all(|(name, _)| name != other.name) {
            others.push((other.name.into(), other.dialect.is_none()));
        }
    }
    let failures = verdicts::failures_of(tool.dialect.or(Some(tool.name)));
    let shows_errors = |at: usize, tool: &Tool| {
        // `go test` reports a pass, unless it only compiles.
        let runs_tests = commands[at].has_any(&["test"]) && !commands[at].has_any(&["-c"]);
        is_among(QUIET, tool.name)
            && !runs_tests
            && filters::would_show_errors(&commands[at..], (tool.name == "tsc").then_some("error TS"))
    };
    let chain = commands[..index].iter().rposition(|command| command.then != Joint::And).map_or(0, |at| at + 1);
    // An error of tsc is known in any output, and would have failed the call.
    let is_implied =
        |&&(at, other): &&(usize, &Tool)| at < index && (at >= chain || other.name == "tsc" && shows_errors(at, other));
    let may_be_skipped = commands[..index].last().is_some_and(|before| before.then == Joint::Or);
    BuildCommand {
        tool: tool.name.into(),
        implied: builds.iter().filter(is_implied).map(|(_, other)| other.name.into()).collect(),
        passes_in_silence: !may_be_skipped && shows_errors(index, tool),
        // After another tool and `&&`, the failure may be that one's.
        follows_other: builds
            .iter()
            .any(|&(at, other)| at + 1 == index && commands[at].then == Joint::And && other.name != tool.name),
        dialect: tool.dialect.map(str::to_owned),
        earlier_verdicts: commands[..index].iter().filter(prints_alike).count() as u64,
        others,
        ..at(commands, index, failures)
    }
}

fn at(commands: &[Command], index: usize, failures: &[&str]) -> BuildCommand {
    let (onwards, before) = (&commands[index..], index.checked_sub(1).map(|before| &commands[before]));
    let exit = exit::line_exit(onwards);
    // After `||`, exit code 0 may mean that it never ran.
    let may_be_skipped = before.is_some_and(|before| before.then == Joint::Or && tools::tool_of(before).is_none());
    BuildCommand {
        shows_success: exit.shows_success && !may_be_skipped,
        shows_failure: exit.shows_failure,
        owns_exit_code: exit.is_own,
        counts_type_errors: !onwards[0].is_redirected && filters::counts_type_errors(onwards),
        measures_coverage: onwards[0]
            .arguments
            .iter()
            .any(|word| word == "--coverage" || word.starts_with("--cov-fail-under")),
        ends_in_search: onwards.last().is_some_and(filters::is_searcher),
        is_followed: !exit::split_pipeline(onwards).1.iter().all(passive::is_passive),
        view: filters::view(onwards, failures),
        time_limit: onwards[0].time_limit,
        echoes: if may_be_skipped { Vec::new() } else { exit::echoes(onwards) },
        ..BuildCommand::default()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
