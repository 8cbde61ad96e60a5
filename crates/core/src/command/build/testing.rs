//! Whether a command line asks for tests, where its tool can also compile without running any.

use super::passive;
use super::tools::{self, HVIGOR, Tool, fits};
use crate::command::shell::{self, Command, is_among};

/// The dialects whose pass is one of tests.
pub const DIALECTS: &str =
    "bun cargo-test ctest deno go jest mocha node phpunit playwright pytest rspec tox unittest vitest";
const JAVASCRIPT: &str = "bun deno jest mocha node npm nx playwright pnpm turbo vitest yarn";
/// Tools whose first operand says what they do.
const WITH_SUBCOMMANDS: &str = "bazel cargo deno dotnet flutter go meson mix swift";
/// With these a tool compiles its tests at most.
const SKIPPING: &str = "--no-run -DskipTests -DskipTests=true -Dmaven.test.skip -Dmaven.test.skip=true";

/// Whether `line` has `tool` test, itself or through a tool that runs it. `None` where that is not known, as for a script,
/// a line that was not kept, or a tool that does only one thing.
pub fn asks_for_tests(tool: &str, line: &str) -> Option<bool> {
    let commands = shell::commands(line);
    let asks = commands.iter().filter_map(|command| {
        let found = tools::tool_of(command).filter(|found| may_test_with(found.name, tool))?;
        Some(tests(found, command)? && !command.arguments.iter().any(|word| is_among(SKIPPING, word)))
    });
    let has_test_script = || passive::scripts(&commands).any(|at| commands[at].program().contains("test"));
    asks.reduce(|any, asks| any || asks).filter(|asks| *asks || !has_test_script())
}

/// Whether the tests that `outer` is asked for may be those of `inner`.
pub fn may_test_with(outer: &str, inner: &str) -> bool {
    outer == inner
        || is_among("just make ninja task", outer)
        || is_among(JAVASCRIPT, outer) && is_among(JAVASCRIPT, inner)
}

fn tests(tool: &Tool, command: &Command) -> Option<bool> {
    let mut operands = tool.operands(command).map(|(_, operand)| operand);
    Some(match tool.name {
        "go" if command.has_any(&["-c"]) => false,
        "node" if command.has_any(&["--test"]) => true,
        name if is_among(WITH_SUBCOMMANDS, name) => {
            operands.next().is_some_and(|first| is_among("nextest t test", first))
        }
        "gradle" => {
            let is_excluding =
                |pair: &[String]| is_among("-x --exclude-task", &pair[0]) && is_of_unit_tests(last_part(&pair[1]));
            let tests_in_passing = !command.arguments.windows(2).any(is_excluding);
            operands
                .any(|task| is_gradle_test(task) || tests_in_passing && fits("build buildD* check", last_part(task)))
        }
        "maven" => operands.any(|phase| is_among("deploy install integration-test package test verify", phase)),
        HVIGOR | "xcodebuild" => operands.any(|task| is_among("onDeviceTest test test-without-building", task)),
        // Its other operands are the names of projects.
        "nx" => operands.any(|word| last_part(word) == "test") || command.has_any(&["--target=test"]),
        _ if tool.dialect.is_none() => operands.any(is_name_of_tests),
        _ => return None,
    })
}

/// As `:app:testDebug` and `integrationTest` are, but not `testClasses` or `assembleAndroidTest`.
fn is_gradle_test(task: &str) -> bool {
    let name = last_part(task);
    let is_named_so = name.ends_with("Test") || name.ends_with("Tests") || name == "connectedCheck";
    is_of_unit_tests(name) || is_named_so && !fits("assemble* compile* install* link*", name)
}

fn is_of_unit_tests(task: &str) -> bool {
    fits("allTests test*", task) && !fits("testClasses testFixtures*", task)
}

/// A project chooses the names of its scripts and targets, such as `test:unit` or `unittests`.
fn is_name_of_tests(name: &str) -> bool {
    let is_named_so = ["e2e", "spec", "test"].iter().any(|word| name.contains(word));
    is_among("check ci t verify", name) || is_named_so && !fits("build* compile*", name)
}

fn last_part(task: &str) -> &str {
    task.rsplit(':').next().unwrap_or(task)
}
