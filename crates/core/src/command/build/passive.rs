//! Commands that build nothing: they show files, set the stage, or fetch what was printed elsewhere.

use super::tools::{self, HVIGOR};
use crate::command::agents::provider_named;
use crate::command::shell::{Command, is_among};
use crate::hosts::App;

/// Programs that show files.
const READERS: &str = "awk bat cat diff egrep fgrep findstr gc get-content grep head iconv less more nl read rg sed \
    select-string sls tac tail type zcat";
/// Other programs that only show things, or set the stage.
const PASSIVE: &str = ": [ [[ cd chmod command cut date done du echo esac exit export false fi file find for git jq ls mkdir \
    pgrep popd printf ps pushd pwd select set sleep sort stat tee test tr true uniq wait wc where which";
const PASSIVE_VERBS: &str = "format get measure out pop push select set sort tee test where write";
/// Programs that may print a build's lines although the project was not built: an old log, or a dependency's build.
const BYSTANDERS: &str = "adb apt apt-get brew curl docker gh glab hdc journalctl kubectl opencode-metrics pip pip3 \
    podman python python3 screen sqlite3 tmux unzip uv wget";

/// Whether hvigor's lines in these commands' output could be fresh, rather than an old log's.
pub fn may_build(commands: &[Command]) -> bool {
    acting(commands).any(|(_, command)| {
        let is_hvigor =
            tools::known_tool(command).is_some_and(|tool| tool.name == HVIGOR) && command.program() != "flutter";
        !is_hvigor || tools::tool_of(command).is_some()
    })
}

/// The places of the commands that may run a build tool without naming it: scripts, and launchers that we don't know.
pub fn scripts(commands: &[Command]) -> impl Iterator<Item = usize> {
    let is_script = |command: &Command| {
        let (program, is_inline_code) =
            (command.program(), command.path.contains(['\n', ';']) || command.path.ends_with(')'));
        let is_known = tools::known_tool(command).is_some() && !tools::runs_package_script(command);
        !is_known
            && !is_inline_code
            && !is_among(BYSTANDERS, program)
            && provider_named(program).is_none()
            && App::with_command(program).is_none()
            && !command.only_asks_for_help()
    };
    acting(commands).filter(move |(_, command)| is_script(command)).map(|(index, _)| index)
}

pub fn is_reader(command: &Command) -> bool {
    is_among(READERS, command.program())
}

pub fn is_passive(command: &Command) -> bool {
    let program = command.program();
    let is_cmdlet =
        program == command.path && program.split_once('-').is_some_and(|(verb, _)| is_among(PASSIVE_VERBS, verb));
    // A script named `test.sh` is no `test`.
    let is_script = command.path.starts_with('.') || program == "test" && program != command.path;
    is_cmdlet || !is_script && (is_reader(command) || is_among(PASSIVE, program))
}

/// Of each pipeline, the first command that does more than show things. Whatever a file is piped into is a filter.
fn acting(commands: &[Command]) -> impl Iterator<Item = (usize, &Command)> {
    let mut start = 0;
    commands.split_inclusive(|command| !command.then.is_pipe()).filter_map(move |pipeline| {
        let first = start;
        start += pipeline.len();
        let mut placed = (first..).zip(pipeline).filter(|_| !is_reader(&pipeline[0]));
        placed.find(|(_, command)| !is_passive(command) && command.program() != "yes")
    })
}
