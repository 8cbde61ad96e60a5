//! What a recorded call does to the world, whichever agent made it. That decides whether making it again can tell
//! anything new.

use std::sync::LazyLock;

use regex::Regex;

use super::shell::{self, Command};
use crate::snapshot::{ToolCall, ToolStatus};

#[derive(Clone, Debug, PartialEq)]
pub enum Effect<'a> {
    /// Shows one file.
    Reads(&'a str),
    /// Searches or shows, and changes nothing.
    Looks,
    /// Changes these files, as far as the input names them.
    Edits(Vec<&'a str>),
    /// Lets time pass, or asks how something else is getting on.
    Waits,
    /// Keeps the agent's own notes, or asks a person.
    Organises,
    /// Drives or looks at a screen. The text that comes back says little, so the same text is not the same result.
    Interacts,
    /// May change anything.
    Acts,
}

const READING_TOOLS: &[&str] = &["read", "read_file", "view_file", "notebookread"];
const LOOKING_TOOLS: &[&str] = &[
    "codesearch",
    "find",
    "find_by_name",
    "glob",
    "grep",
    "grep_search",
    "list",
    "list_dir",
    "ls",
    "lsp",
    "skill",
    "toolsearch",
    "webfetch",
    "websearch",
];
const EDITING_TOOLS: &[&str] = &[
    "apply_patch",
    "edit",
    "multi_replace_file_content",
    "multiedit",
    "notebookedit",
    "patch",
    "replace_file_content",
    "write",
    "write_file",
    "write_to_file",
];
const ASKING_TOOLS: &[&str] =
    &["askuserquestion", "enterplanmode", "exitplanmode", "plan_enter", "plan_exit", "question", "request_user_input"];
const ORGANISING_TOOLS: &[&str] = &["taskcreate", "tasklist", "taskupdate", "todoread", "todowrite", "update_plan"];
/// Parts of the names of tools that report on work in the background.
const WAITING_TOOLS: &[&str] = &["wait", "poll", "status", "sleep", "output", "stdin", "monitor", "progress"];

const INTERACTING_TOOLS: &[&str] = &["click", "computer", "image", "press", "screenshot", "scroll", "swipe"];
const PICTURES: &[&str] = &["gif", "jpeg", "jpg", "pdf", "png", "webp"];

const INTERACTING_PROGRAMS: &[&str] = &["adb", "hdc", "osascript", "tmux", "xdotool"];
const LOOKING_PROGRAMS: &[&str] = &[
    "cat",
    "cd",
    "cut",
    "dir",
    "echo",
    "find",
    "findstr",
    "get-childitem",
    "get-content",
    "grep",
    "head",
    "ls",
    "nl",
    "pwd",
    "rg",
    "sed",
    "select-object",
    "select-string",
    "sort",
    "tail",
    "tree",
    "type",
    "uniq",
    "wc",
    "which",
];
const WAITING_PROGRAMS: &[&str] = &["jobs", "pgrep", "ps", "sleep", "start-sleep", "tasklist", "wait", "watch"];

/// cmd has no `sleep`, so people wait with `timeout` or by pinging their own machine.
static WINDOWS_PAUSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\btimeout(\.exe)? (/t \d+|\d+ *($|[&>;/]))|\bping [^&;|]*(127\.0\.0\.1|localhost)")
        .expect("a valid pattern")
});

pub fn of(call: &ToolCall) -> Effect<'_> {
    let tool = call.tool.to_lowercase();
    let is_among = |names: &[&str]| names.contains(&tool.as_str());
    if let Some(files) = edited_files(call) {
        Effect::Edits(files)
    } else if is_among(READING_TOOLS) {
        let is_picture =
            |file: &str| file.rsplit_once('.').is_some_and(|(_, end)| PICTURES.contains(&&*end.to_lowercase()));
        file(call).map_or(Effect::Looks, |file| if is_picture(file) { Effect::Interacts } else { Effect::Reads(file) })
    } else if is_among(LOOKING_TOOLS) {
        Effect::Looks
    } else if is_among(ORGANISING_TOOLS) || is_among(ASKING_TOOLS) {
        Effect::Organises
    } else if WAITING_TOOLS.iter().any(|part| tool.contains(part)) {
        Effect::Waits
    } else if INTERACTING_TOOLS.iter().any(|part| tool.contains(part)) {
        Effect::Interacts
    } else {
        command_line(call).map_or(Effect::Acts, of_command_line)
    }
}

/// Whether the record lacks what the model was shown, as for a picture or a search that the provider ran. Only a
/// command is known to succeed in silence.
pub fn has_unrecorded_result(call: &ToolCall) -> bool {
    let is_command = call.exit_code.is_some() || command_line(call).is_some();
    call.result_bytes.is_none_or(|bytes| bytes == 0 && call.status == ToolStatus::Completed && !is_command)
}

/// Whether the tool does nothing but wait for a person's answer.
pub fn asks_a_person(call: &ToolCall) -> bool {
    ASKING_TOOLS.iter().any(|tool| call.tool.eq_ignore_ascii_case(tool))
}

/// `None` unless the call is an edit.
pub fn edited_files(call: &ToolCall) -> Option<Vec<&str>> {
    let is_edit = EDITING_TOOLS.iter().any(|tool| call.tool.eq_ignore_ascii_case(tool));
    is_edit.then(|| file(call).map_or_else(|| patched_files(call), |file| vec![file]))
}

/// The command, file or pattern that the call is about.
pub fn target(call: &ToolCall) -> Option<&str> {
    let searched = || text(call, &["pattern", "query", "Query", "url", "name", "subagent_type", "agent"]);
    command_line(call).or_else(searched).or_else(|| file(call)).or_else(|| patched_files(call).first().copied())
}

pub fn command_line(call: &ToolCall) -> Option<&str> {
    // Older Codex releases pass `["bash", "-lc", line]`.
    text(call, &["command", "cmd", "CommandLine"]).or_else(|| call.input.get("command")?.as_array()?.last()?.as_str())
}

pub fn of_command_line(line: &str) -> Effect<'static> {
    let commands = shell::commands(line);
    let writes = ["2>&1", "2>/dev/null", "2>$null"].iter().fold(line.to_owned(), |line, noise| line.replace(noise, ""));
    if commands.iter().any(waits) || WINDOWS_PAUSE.is_match(line) {
        Effect::Waits
    } else if commands.iter().any(|command| INTERACTING_PROGRAMS.contains(&command.program())) {
        Effect::Interacts
    } else if !writes.contains('>') && commands.iter().all(only_looks) {
        Effect::Looks
    } else {
        Effect::Acts
    }
}

fn waits(command: &Command) -> bool {
    WAITING_PROGRAMS.contains(&command.program())
        || command.program() == "gh" && command.has_any(&["run", "checks"])
        || command.program() != "git" && command.has_any(&["status", "wait", "ps"])
}

fn only_looks(command: &Command) -> bool {
    match command.program() {
        "git" => command.has_any(&["status", "diff", "log", "show", "grep", "ls-files"]),
        "sed" => !command.arguments.iter().any(|argument| argument.starts_with("-i")),
        "find" => !command.has_any(&["-delete", "-exec"]),
        program => LOOKING_PROGRAMS.contains(&program),
    }
}

fn file(call: &ToolCall) -> Option<&str> {
    text(call, &["filePath", "file_path", "path", "notebook_path", "AbsolutePath", "TargetFile"])
}

pub(super) fn patch(call: &ToolCall) -> Option<&str> {
    text(call, &["patchText", "patch", "input"]).or(call.input.as_str())
}

fn patched_files(call: &ToolCall) -> Vec<&str> {
    let named = patch(call).unwrap_or("").lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(" File: "));
    named.map(|(_, file)| file.trim()).collect()
}

fn text<'a>(call: &'a ToolCall, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| call.input.get(key)?.as_str())
}
