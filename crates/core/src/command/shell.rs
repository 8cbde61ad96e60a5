//! Finds the programs that a command line runs, in sh, PowerShell or cmd spelling. It expands nothing.

use std::iter::Peekable;
use std::str::Chars;

/// Shells within shells are followed this far.
const MAX_NESTING: usize = 3;

/// Words that only lead up to the real program.
const LEAD_INS: &[&str] = &[
    "!", "{", "bunx", "call", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "npx", "stdbuf", "sudo",
    "then", "time", "timeout", "until", "uvx", "while",
];
const INTERPRETERS: &[&str] = &["java", "node", "py", "python", "tsx"];
const SHELLS: &[&str] = &["bash", "cmd", "powershell", "pwsh", "sh", "zsh"];

#[derive(Debug, Default)]
pub struct Command {
    /// The program as written, with forward slashes, in lower case.
    pub path: String,
    pub arguments: Vec<String>,
    /// What joins it to the next command.
    pub then: Joint,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Joint {
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
    Background,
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
}

pub fn commands(line: &str) -> Vec<Command> {
    parse(line, 0)
}

fn parse(line: &str, depth: usize) -> Vec<Command> {
    let mut commands = Vec::new();
    for (words, then) in Lexer::split(line) {
        let first = commands.len();
        unwrap(&words, depth, &mut commands);
        if let Some(last) = commands[first..].last_mut().filter(|last| last.then == Joint::Sequence) {
            last.then = then;
        }
    }
    commands
}

/// Steps over assignments, wrappers and interpreters to the program that does the work.
fn unwrap(mut words: &[String], depth: usize, commands: &mut Vec<Command>) {
    let mut is_wrapped = false;
    while let [word, rest @ ..] = words {
        let path = word.replace('\\', "/").to_lowercase();
        let name = program_name(&path);
        let is_option = word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) && !path.contains('/');
        let is_assignment = word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', ' ']));
        let is_shell = SHELLS.contains(&name);
        let script = rest
            .iter()
            .position(|word| ["-c", "-ec", "-lc", "-euc", "/c", "-command"].contains(&word.to_lowercase().as_str()));
        if let Some(flag) = script.filter(|_| is_shell && depth < MAX_NESTING) {
            let script = match &rest[flag + 1..] {
                [script] => script.clone(),
                words => words.iter().map(|word| format!("'{word}' ")).collect::<Vec<_>>().concat(),
            };
            return commands.extend(parse(&script, depth + 1));
        }
        let runs_next = ["uv", "poetry", "pipx"].contains(&name) && rest.first().is_some_and(|next| next == "run")
            || ["pnpm", "npm", "yarn"].contains(&name)
                && rest.first().is_some_and(|next| next == "exec" || next == "dlx");
        if runs_next {
            (words, is_wrapped) = (&rest[1..], true);
        } else if rest
            .first()
            .is_some_and(|next| next == "=" || is_wrapped && word == "-s" && next.starts_with(char::is_uppercase))
        {
            words = &rest[1..];
        } else if is_assignment || is_wrapped && is_option {
            words = rest;
        } else if !rest.is_empty()
            && (is_shell
                || LEAD_INS.contains(&name)
                || INTERPRETERS.contains(&name.trim_end_matches(|last: char| last == '.' || last.is_ascii_digit())))
        {
            (words, is_wrapped) = (rest, true);
        } else {
            return commands.push(Command { path, arguments: rest.to_vec(), then: Joint::Sequence });
        }
    }
}

fn program_name(path: &str) -> &str {
    let file = path.rsplit('/').next().unwrap_or(path);
    let file = file.split('@').next().unwrap_or(file);
    let extensions = [".exe", ".bat", ".cmd", ".ps1", ".sh", ".js", ".mjs", ".cjs", ".ts", ".py"];
    extensions.iter().find_map(|extension| file.strip_suffix(extension)).unwrap_or(file)
}

/// Splits a line into simple commands, dropping quotes, comments, redirections and here-documents.
struct Lexer<'a> {
    rest: Peekable<Chars<'a>>,
    commands: Vec<(Vec<String>, Joint)>,
    words: Vec<String>,
    word: Option<String>,
    /// What the next word is, where it is no argument.
    target: Option<Target>,
    here_document_end: Option<String>,
}

enum Target {
    File,
    HereDocument,
}

impl<'a> Lexer<'a> {
    fn split(line: &'a str) -> Vec<(Vec<String>, Joint)> {
        let rest = line.chars().peekable();
        let mut lexer =
            Self { rest, commands: vec![], words: vec![], word: None, target: None, here_document_end: None };
        while let Some(character) = lexer.rest.next() {
            lexer.take(character);
        }
        lexer.end_command(Joint::Sequence);
        lexer.commands
    }

    fn take(&mut self, character: char) {
        match character {
            '\\' | '`' | '^' if matches!(self.rest.peek(), Some('\n' | '\r')) => {
                self.eat('\r');
                self.eat('\n');
                self.end_word();
            }
            // Before anything else a backslash is part of a Windows path.
            '\\' => {
                let escaped = self.rest.next_if(|next| " \"';&|()".contains(*next));
                self.word.get_or_insert_default().push(escaped.unwrap_or('\\'));
            }
            '"' | '\'' => self.take_quoted(character),
            '#' if self.word.is_none() => while self.rest.next_if(|&next| next != '\n').is_some() {},
            '\n' => {
                self.end_command(Joint::Sequence);
                self.skip_here_document();
            }
            ';' | '(' | ')' => self.end_command(Joint::Sequence),
            '|' if self.eat('|') => self.end_command(Joint::Or),
            '|' => self.end_command(Joint::Pipe),
            '&' if self.eat('&') => self.end_command(Joint::And),
            '&' if self.rest.peek() == Some(&'>') => self.end_word(),
            // With no command before it, this is PowerShell's call operator.
            '&' if self.word.is_none() && self.words.last().is_none_or(|last| last == "=") => {}
            '&' => self.end_command(Joint::Background),
            '<' | '>' => {
                self.word.take_if(|word| matches!(word.as_str(), "1" | "2" | "*"));
                self.end_word();
                let is_here_document = character == '<' && self.eat('<') && !self.eat('<');
                while self.rest.next_if(|next| ">&-".contains(*next)).is_some() {}
                self.target = Some(if is_here_document { Target::HereDocument } else { Target::File });
            }
            _ if character.is_whitespace() => self.end_word(),
            _ => self.word.get_or_insert_default().push(character),
        }
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest.next_if_eq(&expected).is_some()
    }

    fn take_quoted(&mut self, quote: char) {
        let word = self.word.get_or_insert_default();
        while let Some(character) = self.rest.next().filter(|&character| character != quote) {
            let escaped = if character == '\\' && quote == '"' { self.rest.next_if_eq(&'"') } else { None };
            word.push(escaped.unwrap_or(character));
        }
    }

    fn skip_here_document(&mut self) {
        let Some(end) = self.here_document_end.take() else { return };
        while self.rest.peek().is_some() {
            if self.rest.by_ref().take_while(|&character| character != '\n').collect::<String>().trim() == end {
                return;
            }
        }
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match self.target.take() {
            Some(Target::HereDocument) => self.here_document_end = Some(word),
            Some(Target::File) => {}
            None => self.words.push(word),
        }
    }

    fn end_command(&mut self, then: Joint) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push((std::mem::take(&mut self.words), then));
        } else if let Some((_, joint @ Joint::Sequence)) = self.commands.last_mut() {
            // The joint after a closing parenthesis belongs to the last command inside.
            *joint = then;
        }
    }
}
