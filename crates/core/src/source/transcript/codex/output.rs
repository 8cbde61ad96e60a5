//! What Codex's calls say of the commands that they run: which they are, what they printed, and whether they go on.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::source::fields::Fields;
use crate::source::transcript::record;

/// A call's result, without the header that Codex puts before it for the model.
#[derive(Default)]
pub struct Output {
    pub printed: String,
    pub exit_code: Option<i64>,
    /// The process or script that is still running, as `process_key` or `script_key` names it.
    pub goes_on: Option<String>,
}

impl Output {
    /// Takes the exit code from Codex's header or JSON, and never from plain output, since a command can print
    /// anything.
    pub fn of(output: Fields) -> Self {
        let blocks: Vec<&str> = match output.value {
            Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
            other => other.as_str().or(other["content"].as_str()).into_iter().collect(),
        };
        let mut read = Self::default();
        for (position, block) in blocks.into_iter().enumerate() {
            let header =
                block.split_once("Output:\n").filter(|(header, _)| position == 0 || is_commands_header(header));
            let (header, rest) = header.unwrap_or(if is_only_header(block) { (block, "") } else { ("", block) });
            let stated = |start: &str| header.lines().find_map(|line| line.strip_prefix(start)).map(str::trim);
            let exit_code = stated("Process exited with code ").or(stated("Exit code: "));
            read.exit_code = read.exit_code.or(exit_code.and_then(|code| code.parse().ok()));
            let process = stated("Process running with session ID ").map(process_key);
            read.goes_on = read.goes_on.or(process).or(stated("Script running with cell ID ").map(script_key));
            read.add(rest);
        }
        read
    }

    /// Early versions, and scripts that print a command's whole result, give it as JSON.
    fn add(&mut self, text: &str) {
        let result = record::parse(text.as_bytes()).unwrap_or_default();
        let printed = result["output"].as_str();
        if printed.is_some() {
            let exit_code = result["exit_code"].as_i64().or(result["metadata"]["exit_code"].as_i64());
            self.exit_code = exit_code.or(self.exit_code);
            self.goes_on = id_in(&result["session_id"]).filter(|_| exit_code.is_none()).map(|id| process_key(&id));
        }
        if !self.printed.is_empty() && !self.printed.ends_with('\n') {
            self.printed.push('\n');
        }
        self.printed.push_str(printed.unwrap_or(text));
    }
}

/// The running process or script that a call polls.
pub fn polled_by(input: &Value) -> Option<String> {
    static IN_SCRIPT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"write_stdin\s*\([^)]*?session_id["']?\s*:\s*(\d+)"#).expect("a valid pattern"));
    let in_script = || Some(IN_SCRIPT.captures(input.as_str()?)?[1].to_owned());
    let process = id_in(&input["session_id"]).or_else(in_script).map(|id| process_key(&id));
    process.or_else(|| id_in(&input["cell_id"]).map(|id| script_key(&id)))
}

/// A command line, from a string or from a list of arguments.
pub fn command_line(command: &Value) -> Option<String> {
    let Some(words) = command.as_array() else { return command.as_str().map(str::to_owned) };
    let words: Vec<&str> = words.iter().filter_map(Value::as_str).collect();
    let takes_script = |flag: &str| ["-c", "-lc", "-ic", "-command", "/c"].contains(&&*flag.to_ascii_lowercase());
    let quoted = |word: &&str| {
        let is_plain = word.chars().all(|character| character.is_alphanumeric() || "-_./=:@,+".contains(character));
        if is_plain { (*word).to_owned() } else { format!("'{}'", word.replace('\'', "'\"'\"'")) }
    };
    match words[..] {
        [] => None,
        [script] => Some(script.into()),
        [shell, .., flag, script] if takes_script(flag) && is_shell(shell) => Some(script.into()),
        _ => Some(words.iter().map(quoted).collect::<Vec<_>>().join(" ")),
    }
}

/// The commands that appear as string literals in a script of the `exec` tool.
pub fn commands_in_script(script: &str) -> Vec<String> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = r#""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|`((?:[^`\\]|\\.)*)`"#;
        let call = r#"(?:exec_command|shell_command|shell)\s*\(\s*\{[^{}]*?\b(?:cmd|command)["']?\s*:\s*"#;
        Regex::new(&format!("(?s){call}(?:{quoted})")).expect("a valid pattern")
    });
    let literals = LITERAL.captures_iter(script).filter_map(|found| found.iter().skip(1).flatten().next());
    literals.map(|literal| unescape(literal.as_str())).collect()
}

pub fn process_key(id: &str) -> String {
    format!("process {id}")
}

pub fn id_in(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or(value.as_i64().map(|number| number.to_string()))
}

fn script_key(id: &str) -> String {
    format!("script {id}")
}

/// A script that prints a command's whole result repeats the command's header below its own.
fn is_commands_header(header: &str) -> bool {
    let starts = ["Script error:", "Warning: truncated output", "Total output lines: ", "Exit code: ", "Wall time: "];
    header.contains("Wall time: ")
        && header.lines().all(|line| line.is_empty() || starts.iter().any(|start| line.starts_with(start)))
}

fn is_only_header(block: &str) -> bool {
    ["Process ", "Exit code: ", "Chunk ID: ", "Script running "].iter().any(|start| block.starts_with(start))
        && block.lines().count() <= 4
}

fn is_shell(program: &str) -> bool {
    let program = program.to_ascii_lowercase();
    ["sh", "powershell", "cmd"].iter().any(|name| program.trim_end_matches(".exe").ends_with(name))
}

fn unescape(literal: &str) -> String {
    let mut characters = literal.chars();
    let next = || match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'n' => '\n',
            't' => '\t',
            other => other,
        }),
        plain => Some(plain),
    };
    std::iter::from_fn(next).collect()
}
