//! Recognises a call that runs another coding agent, and the session ids that it mentions.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::shell::{self, Command};
use crate::hosts::App;
use crate::source::transcript::{FORMATS, Folder, Program};

/// Its files hold no usage, so it has no format, but a run can still be matched with them.
static CURSOR: Program = Program {
    name: "cursor-agent",
    aliases: &["cursor"],
    folders: &[Folder::InHome(".cursor/chats"), Folder::InHome(".cursor/projects")],
    archives: &[],
    is_imported_unasked: false,
};

/// Subcommands that start no session.
const HOUSEKEEPING: &[&str] =
    &["auth", "config", "doctor", "install", "login", "logout", "mcp", "status", "update", "-v", "-V"];
const RESUMING: &[&str] = &["resume", "fork", "--resume", "-r", "--continue"];
const MAX_IDS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// The name of one of `programs`, or else the name of the tool or program.
    pub provider: String,
    /// Session ids on the command line.
    pub ids: Vec<String>,
    /// Folders that the command line moves to, in order.
    pub folders: Vec<String>,
    /// It goes on from an earlier session.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resumes: bool,
    /// Where it is told to keep its session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_folder: Option<String>,
}

impl Launch {
    pub fn of_program(words: &[String]) -> Self {
        let quoted: Vec<String> = words.iter().map(|word| format!("'{}'", word.replace('\'', "'\"'\"'"))).collect();
        let commands = shell::commands(&quoted.join(" "));
        Self::of_call("", &commands, &[]).unwrap_or_else(|| {
            let program = commands.first().map_or("unknown", Command::program);
            let provider = App::with_command(program).map_or(program, |app| app.name).into();
            Self::with_arguments(provider, words)
        })
    }

    pub(super) fn of_call(tool: &str, commands: &[Command], agent_tools: &[String]) -> Option<Self> {
        if agent_tools.iter().any(|listed| listed == tool) {
            let words: Vec<&str> = tool.split(|character: char| !character.is_alphanumeric()).collect();
            let provider = words.iter().find_map(|word| provider_named(word)).unwrap_or(tool);
            return Some(Self { provider: provider.into(), ..Self::default() });
        }
        let index = commands.iter().position(|command| {
            let is_housekeeping = command.arguments.first().is_some_and(|first| HOUSEKEEPING.contains(&first.as_str()));
            command.program() != "cursor"
                && provider_named(command.program()).is_some()
                && !is_housekeeping
                && !command.only_asks_for_help()
        })?;
        let command = &commands[index];
        let moves =
            commands[..index].iter().filter(|earlier| ["cd", "pushd", "set-location"].contains(&earlier.program()));
        let options =
            command.arguments.windows(2).filter(|pair| ["-C", "--cd", "--workspace"].contains(&pair[0].as_str()));
        let folders = moves.filter_map(|earlier| earlier.arguments.last()).chain(options.map(|pair| &pair[1]));
        let provider = provider_named(command.program())?.into();
        Some(Self { folders: folders.cloned().collect(), ..Self::with_arguments(provider, &command.arguments) })
    }

    fn with_arguments(provider: String, arguments: &[String]) -> Self {
        let words: Vec<&str> = arguments.iter().flat_map(|argument| argument.splitn(2, '=')).collect();
        // To Codex, `-c` sets an option.
        let resumes = words.iter().any(|word| RESUMING.contains(word) || *word == "-c" && provider == "claude");
        let session_folder = words.windows(2).find(|pair| pair[0] == "--session-dir").map(|pair| pair[1].into());
        Self { provider, ids: ids_in_arguments(&words), folders: Vec::new(), resumes, session_folder }
    }
}

/// The session ids that an agent's output announces, in order. A bare UUID proves nothing, so a label is required.
pub fn ids_in_output(output: &str) -> Vec<String> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
        let label = r#"(?:thread|session|conversation|chat)[ _]?id"?|"type":\s*"session"(?u:[^\n}])*?"id""#;
        Regex::new(&format!(r#"(?i-u)(?:{label})\s*[:=]\s*"?([\w-]{{6,128}})"#)).expect("a valid pattern")
    });
    let mut ids: Vec<String> = Vec::new();
    for found in LABELLED.captures_iter(output) {
        // Code in an answer has such labels too, as in `sessionId = request.id`.
        let is_id = found[1].contains(|character: char| character.is_ascii_digit()) || found[0].contains("\":");
        if is_id && ids.len() < MAX_IDS && !ids.iter().any(|id| *id == found[1]) {
            ids.push(found[1].into());
        }
    }
    ids
}

fn ids_in_arguments(words: &[&str]) -> Vec<String> {
    const FLAGS: &[&str] = &["resume", "--resume", "-r", "--session", "--session-id", "--conversation"];
    let is_id = |word: &str| {
        word.len() >= 6 && !word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    words
        .windows(2)
        .filter(|pair| FLAGS.contains(&pair[0]) && is_id(pair[1]))
        .map(|pair| pair[1].into())
        .take(MAX_IDS)
        .collect()
}

/// The agents whose runs are followed.
pub fn programs() -> impl Iterator<Item = &'static Program> {
    FORMATS.iter().filter_map(|format| format.program.as_ref()).chain([&CURSOR])
}

/// The usual name of the agent that is called `name`.
pub fn provider_named(name: &str) -> Option<&'static str> {
    programs().find(|program| program.name == name || program.aliases.contains(&name)).map(|program| program.name)
}
