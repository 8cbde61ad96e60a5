//! Which commands build, and whether the exit code of the whole line is theirs.

use serde::{Deserialize, Serialize};

use crate::command::shell::{Command, Joint};

pub const HVIGOR: &str = "hvigor";

const HVIGOR_TASKS: &[&str] = &["assembleHap", "assembleApp", "assembleHar", "assembleHsp", "PreviewBuild"];
const SCRIPTS: &[&str] = &["t", "build*", "test*", "compile*", "typecheck*", "check"];

/// One row per build tool: its name, its programs, and the words of which one must be among the arguments.
/// A word ending in `*` is a prefix, and no words means any use.
const TOOLS: &[(&str, &[&str], &[&str])] = &[
    (HVIGOR, &["hvigorw", "hvigor"], &["assemble*", "PreviewBuild", "test", "onDeviceTest"]),
    (HVIGOR, &["devecocli"], &["build", "run"]),
    (HVIGOR, &["flutter"], &["hap", "har"]),
    ("cargo", &["cargo"], &["build", "b", "check", "c", "clippy", "test", "t", "nextest"]),
    (
        "gradle",
        &["gradle", "gradlew"],
        &["build", "assemble*", "bundle*", "compile*", "test*", "check", "connected*", "installD*", "installR*"],
    ),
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
const NOT_BUILDING: &str = "add dependencies help i info init install list ls new remove uninstall update view why";
/// Arguments with which a tool builds nothing, whatever else it is given.
const IDLING: &[&str] = &["--dry-run", "--init", "--showConfig"];
/// Programs that show files.
const READERS: &str = "awk bat cat diff egrep findstr gc get-content grep head iconv less more nl rg sed tac tail type";
/// Other programs that only show things, or set the stage.
const PASSIVE: &str = "[ [[ } cd chmod cut date done du echo export false fi file find for git jq ls mkdir pgrep popd printf \
                       ps pushd pwd set sleep sort stat tee test tr true uniq wc where which";
const PASSIVE_VERBS: &str = "format get measure out select set sort test where write";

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
    // After another tool and `&&`, the failure may be that one's.
    let follows_other = index
        .checked_sub(1)
        .map(|before| &commands[before])
        .is_some_and(|before| before.then == Joint::And && tool_of(before).is_some_and(|other| other != tool));
    let shows_failure = shows_success
        && !follows_other
        && onwards[1..].iter().all(|command| is_passive(command) && !command.program().contains("grep"));
    Some(BuildCommand { tool: tool.into(), shows_success, shows_failure })
}

/// Whether hvigor's lines in these commands' output could be fresh, rather than an old log's.
pub fn may_build(commands: &[Command]) -> bool {
    commands.split_inclusive(|command| command.then != Joint::Pipe).any(|pipeline| {
        let acts = |command: &Command| {
            let is_idle_hvigor =
                ["hvigorw", "hvigor", "devecocli"].contains(&command.program()) && tool_of(command).is_none();
            !is_idle_hvigor && !is_passive(command)
        };
        // Whatever a file is piped into is a filter.
        !is_among(READERS, pipeline[0].program()) && pipeline.iter().any(acts)
    })
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

fn is_passive(command: &Command) -> bool {
    let program = command.program();
    let is_cmdlet =
        program == command.path && program.split_once('-').is_some_and(|(verb, _)| is_among(PASSIVE_VERBS, verb));
    // A script named `test.sh` is no `test`.
    let is_script = command.path.starts_with('.') || program == "test" && program != command.path;
    is_cmdlet || !is_script && (is_among(READERS, program) || is_among(PASSIVE, program))
}

fn builds_nothing(command: &Command) -> bool {
    let last = command.arguments.last().map_or("", String::as_str);
    let is_chore = |word: &str| word.ends_with("clean") || word == "help";
    let is_idle = match command.program() {
        "make" | "gmake" => is_chore(last) || command.has_any(&["-n"]),
        "devecocli" => command.has_any(&["clean"]),
        "cargo" | "go" => command.arguments.first().is_some_and(|first| first == "run"),
        _ => false,
    };
    is_idle || command.arguments == ["-v"] || command.only_asks_for_help() || command.has_any(IDLING)
}

fn tool_of(command: &Command) -> Option<&'static str> {
    if builds_nothing(command) {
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
    let mut subcommands = command.arguments.iter().take_while(|argument| !is_among(NOT_BUILDING, argument));
    (words.is_empty() || subcommands.any(is_match)).then_some(tool)
}
