//! Whether a command line has a tool run tests, where that tool can also compile without running any.

use super::{passive, tools};
use crate::command::shell::{self, Command, is_among};

/// Tools, and the subcommands, tasks or scripts with which they test.
const TESTING: [(&str, &str); 6] = [
    ("cargo", "nextest t test"),
    ("gradle", "allTests build buildD* buildR* check connected* jvmTest test*"),
    ("hvigor", "onDeviceTest test"),
    ("maven", "deploy install integration-test package test verify"),
    ("bazel deno dotnet flutter go meson mix swift", "test"),
    ("bun just make ninja node npm nx pnpm task turbo yarn", "--target=test --test all check* ci t test* verify"),
];
const SKIPPING: &str = "--no-run -DskipTests -DskipTests=true -Dmaven.test.skip -Dmaven.test.skip=true";

/// False also where that is not known, as for a script or a line that was not kept.
pub fn only_compiles(tool: &str, line: &str) -> bool {
    let Some((_, testing)) = TESTING.iter().find(|(tools, _)| is_among(tools, tool)) else { return false };
    let commands = shell::commands(line);
    let is_own = |command: &&Command| tools::tool_of(command).is_some_and(|found| found.name == tool);
    let mut own = commands.iter().filter(is_own).peekable();
    let has_other_script = passive::scripts(&commands).any(|at| tools::tool_of(&commands[at]).is_none());
    own.peek().is_some() && !own.any(|command| tests(command, testing)) && !has_other_script
}

fn tests(Command { arguments, .. }: &Command, testing: &str) -> bool {
    let is_excluded = |pair: &[String]| is_among("-x --exclude-task", &pair[0]) && pair[1].ends_with("test");
    // A task may carry its module, and a script its variant, as in `:app:test` and `test:unit`.
    arguments.iter().flat_map(|word| word.split(':')).any(|word| tools::fits(testing, word))
        && !arguments.iter().any(|word| is_among(SKIPPING, word))
        && !arguments.windows(2).any(is_excluded)
}
