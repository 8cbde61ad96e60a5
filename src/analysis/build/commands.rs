//! Which commands build, and whether the exit code of the whole line is theirs.

use serde::{Deserialize, Serialize};

use crate::analysis::shell::{Command, Joint};

pub const HVIGOR: &str = "hvigor";

const HVIGOR_TASKS: &[&str] = &["assembleHap", "assembleApp", "assembleHar", "assembleHsp", "PreviewBuild"];
const SCRIPTS: &[&str] = &["build*", "test*", "compile*", "typecheck*", "check"];

/// One row per build tool: its name, its programs, and the words of which one must be among the arguments.
/// A word ending in `*` is a prefix, and no words means any use.
const TOOLS: &[(&str, &[&str], &[&str])] = &[
    (HVIGOR, &["hvigorw", "hvigor"], &["assemble*", "PreviewBuild", "test", "onDeviceTest"]),
    (HVIGOR, &["devecocli"], &["build", "run"]),
    (HVIGOR, &["flutter"], &["hap", "har"]),
    ("cargo", &["cargo"], &["build", "b", "check", "c", "clippy", "test", "t", "nextest"]),
    ("gradle", &["gradle", "gradlew"], &["build", "assemble*", "bundle*", "compile*", "test*", "check", "connected*"]),
    ("tsc", &["tsc"], &[]),
    ("npm", &["npm"], SCRIPTS),
    ("pnpm", &["pnpm"], SCRIPTS),
    ("yarn", &["yarn"], SCRIPTS),
    ("bun", &["bun"], SCRIPTS),
    ("pytest", &["pytest"], &[]),
    ("go", &["go"], &["build", "test", "vet"]),
    ("make", &["make", "gmake"], &[]),
    ("cmake", &["cmake"], &["--build"]),
];

/// Subcommands whose arguments are names, which may look like a building word.
const NOT_BUILDING: &[&str] = &["add", "i", "init", "install", "new", "remove", "uninstall", "update", "view", "help"];

/// Programs that only show things, or set the stage.
const PASSIVE: &[&str] = &[
    "awk",
    "bat",
    "cat",
    "cd",
    "chmod",
    "cut",
    "done",
    "echo",
    "egrep",
    "export",
    "fi",
    "find",
    "findstr",
    "for",
    "gc",
    "get-content",
    "git",
    "grep",
    "head",
    "less",
    "ls",
    "more",
    "printf",
    "pwd",
    "rg",
    "sed",
    "select-object",
    "select-string",
    "set",
    "sleep",
    "sort",
    "tail",
    "tee",
    "tr",
    "true",
    "type",
    "uniq",
    "wc",
    "where",
    "which",
    "write-host",
    "write-output",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BuildCommand {
    pub tool: String,
    /// Whether exit code 0 proves that the build passed.
    shows_success: bool,
    /// Whether any other proves that it failed.
    shows_failure: bool,
}

impl BuildCommand {
    pub fn succeeded(&self, exit_code: i64) -> Option<bool> {
        let succeeded = exit_code == 0;
        (if succeeded { self.shows_success } else { self.shows_failure }).then_some(succeeded)
    }
}

/// The build that a call runs. Of several in one line, hvigor counts, else the last.
pub fn recognise(tool: &str, commands: &[Command]) -> Option<BuildCommand> {
    if tool.ends_with("build_project") || tool.ends_with("build_app") {
        return Some(BuildCommand { tool: HVIGOR.into(), shows_success: false, shows_failure: false });
    }
    let builds = commands.iter().enumerate().filter_map(|(index, command)| Some((index, tool_of(command)?)));
    let (index, tool) = builds.max_by_key(|&(_, tool)| tool == HVIGOR)?;
    let pipes_fail =
        commands[..index].iter().any(|command| command.program() == "set" && command.has_any(&["pipefail"]));
    let onwards = &commands[index..];
    let shows_success = onwards.iter().enumerate().all(|(offset, command)| match command.then {
        Joint::And => true,
        Joint::Pipe => pipes_fail,
        Joint::Sequence => offset + 1 == onwards.len(),
        Joint::Or | Joint::Background => false,
    });
    let shows_failure = shows_success
        && onwards[1..]
            .iter()
            .all(|command| PASSIVE.contains(&command.program()) && !command.program().contains("grep"));
    Some(BuildCommand { tool: tool.into(), shows_success, shows_failure })
}

/// Whether hvigor's lines in this command's output could be fresh, rather than an old log's.
pub fn may_build(command: &Command) -> bool {
    let is_idle_hvigor = ["hvigorw", "hvigor", "devecocli"].contains(&command.program()) && tool_of(command).is_none();
    !is_idle_hvigor && !PASSIVE.contains(&command.program())
}

fn tool_of(command: &Command) -> Option<&'static str> {
    let first = command.arguments.first().map_or("", String::as_str);
    let only_cleans = first == "clean" && command.arguments.len() == 1
        || command.program() == "devecocli" && command.has_any(&["clean"]);
    let shows_version = first == "-v" && command.arguments.len() == 1;
    if command.only_asks_for_help() || only_cleans || shows_version || command.has_any(&["--init"]) {
        return None;
    }
    // A program held in a variable shows what it is by its name or its task.
    let is_hvigor_variable = command.path.starts_with(['$', '%'])
        && !command.path.contains('/')
        && (command.path.contains(HVIGOR) || command.has_any(HVIGOR_TASKS));
    let program = if is_hvigor_variable { HVIGOR } else { command.program() };
    let (tool, _, words) = TOOLS.iter().find(|(_, programs, _)| programs.contains(&program))?;
    let is_match = |argument: &String| {
        // Gradle tasks may carry their module, as in `:app:assembleDebug`.
        [argument.as_str(), argument.rsplit(':').next().unwrap_or(argument)].iter().any(|argument| {
            words
                .iter()
                .any(|word| word.strip_suffix('*').map_or(word == argument, |prefix| argument.starts_with(prefix)))
        })
    };
    (words.is_empty() || !NOT_BUILDING.contains(&first) && command.arguments.iter().any(is_match)).then_some(tool)
}
