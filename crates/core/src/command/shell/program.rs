//! One program of a command line, with its arguments.

use super::lexer::Joint;
use crate::snapshot::Millis;

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program as written, with forward slashes, in lower case.
    pub path: String,
    pub arguments: Vec<String>,
    /// What joins it to the next command. `set -e` and PowerShell's `if ($?)` read as `&&`.
    pub then: Joint,
    /// Its standard output goes to a file.
    pub is_redirected: bool,
    /// Its errors do.
    pub hides_errors: bool,
    /// The files that it is redirected into.
    pub written: Vec<String>,
    /// What starts it reports another exit code than the program's.
    pub is_detached: bool,
    /// After how long `timeout` ends it.
    pub time_limit: Option<Millis>,
}

impl Command {
    /// The program's name without folder, version or extension.
    pub fn program(&self) -> &str {
        program_name(&self.path)
    }

    pub fn has_any(&self, words: &[&str]) -> bool {
        self.arguments.iter().any(|argument| words.contains(&argument.as_str()))
    }

    pub fn only_asks_for_help(&self) -> bool {
        self.has_any(&["--version", "--help", "-h"])
    }

    /// The command that starts at one of its arguments.
    pub fn starting_at(&self, index: usize) -> Self {
        Self {
            path: path_of(&self.arguments[index]),
            arguments: self.arguments[index + 1..].to_vec(),
            written: self.written.clone(),
            ..*self
        }
    }
}

/// Whether `word` is one of the blank-separated `words`.
pub fn is_among(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|listed| listed == word)
}

pub(super) fn path_of(word: &str) -> String {
    word.replace('\\', "/").to_lowercase()
}

pub(super) fn program_name(path: &str) -> &str {
    let file = path.rsplit('/').next().unwrap_or(path);
    let file = file.split('@').next().unwrap_or(file);
    let extensions = [".exe", ".bat", ".cmd", ".ps1", ".sh", ".js", ".mjs", ".cjs", ".ts", ".py"];
    extensions.iter().find_map(|extension| file.strip_suffix(extension)).unwrap_or(file)
}
