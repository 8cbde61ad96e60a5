//! The files that a command line or a script changes, as far as its words name them.

use std::sync::LazyLock;

use regex::Regex;

use super::effect;
use super::shell::{self, Command, is_among};
use crate::snapshot::ToolCall;

/// A patch's file, also where the patch is a string in a script and its lines end in `\n`.
static PATCHED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\*\*\* (?:Add|Update|Delete) File: ((?:[^\\\n"`]|\\[^n])+)"#).expect("a valid pattern")
});

/// An edit in place of whatever files a search finds, or a patch that is applied from a file.
static UNNAMED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:\bxargs(?: -\S+)*|-exec) (?:g?sed|perl) -\w*i|\bgit apply(?: -[3pv]\S*)* [^-\s]")
        .expect("a valid pattern")
});

pub fn changes_unnamed_files(call: &ToolCall) -> bool {
    effect::command_line(call).is_some_and(|line| UNNAMED.is_match(line))
}

pub fn of(call: &ToolCall) -> Vec<String> {
    let line = effect::command_line(call);
    let script = call.input["script"].as_str().or(call.input.as_str()).or(line).unwrap_or("");
    let mut files: Vec<String> = PATCHED.captures_iter(script).map(|found| found[1].trim().into()).collect();
    let mut folder = call.input["workdir"].as_str().unwrap_or(".").to_owned();
    let within = |folder: &str, path: &str| if is_absolute(path) { path.into() } else { format!("{folder}/{path}") };
    for command in line.map(shell::commands).unwrap_or_default() {
        if let Some(next) = entered(&command) {
            folder = within(&folder, next);
        }
        files.extend(command.written.iter().chain(changed_by(&command)).map(|file| within(&folder, file)));
    }
    files
}

/// The folder that a command changes to.
pub fn entered(command: &Command) -> Option<&str> {
    let changes_folder = is_among("cd push-location pushd set-location", command.program());
    command.arguments.last().filter(|_| changes_folder).map(String::as_str)
}

/// A path that begins with a variable or `~` is not relative either.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\', '~', '$', '%']) || path.get(1..2) == Some(":")
}

fn changed_by(command: &Command) -> Vec<&String> {
    let mut operands = command.arguments.iter().filter(|word| !word.starts_with('-'));
    let is_in_place = || {
        command
            .arguments
            .iter()
            .any(|word| ["-i", "-pi", "-Ei", "--in-place"].iter().any(|flag| word.starts_with(flag)))
    };
    match command.program() {
        "sed" | "gsed" | "perl" if is_in_place() => operands.filter(|word| !word.is_empty()).skip(1).collect(),
        "del" | "move-item" | "mv" | "remove-item" | "rm" | "tee" => operands.collect(),
        "add-content" | "out-file" | "set-content" => operands.take(1).collect(),
        "copy-item" | "cp" => operands.next_back().into_iter().collect(),
        "git" if command.has_any(&["-b", "-B"]) => Vec::new(),
        "git" if command.arguments.first().is_some_and(|first| is_among("checkout mv restore rm", first)) => {
            operands.collect()
        }
        _ => Vec::new(),
    }
}
