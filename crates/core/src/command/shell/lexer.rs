//! Splits a line into simple commands, dropping quotes, comments, redirections and here-documents.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Joint {
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
    /// A pipe under `pipefail`, which passes a failure on.
    StrictPipe,
    Background,
}

impl Joint {
    pub fn is_pipe(self) -> bool {
        matches!(self, Self::Pipe | Self::StrictPipe)
    }
}

#[derive(Default)]
pub struct Simple {
    pub words: Vec<String>,
    pub then: Joint,
    /// Within how many parentheses it stands, and within how many its joint does.
    pub depth: usize,
    pub joint_depth: usize,
    /// Its standard output goes to a file.
    pub is_redirected: bool,
    /// Its standard error does.
    pub hides_errors: bool,
    /// The files that it is redirected into.
    pub written: Vec<String>,
}

pub fn split(line: &str) -> Vec<Simple> {
    let mut lexer = Lexer {
        rest: line.chars().peekable(),
        commands: Vec::new(),
        words: Vec::new(),
        depth: 0,
        is_redirected: false,
        hides_errors: false,
        written: Vec::new(),
        word: None,
        target: None,
        here_document_end: None,
    };
    while let Some(character) = lexer.rest.next() {
        lexer.take(character);
    }
    lexer.end_command(Joint::Sequence);
    lexer.commands
}

struct Lexer<'a> {
    rest: Peekable<Chars<'a>>,
    commands: Vec<Simple>,
    words: Vec<String>,
    depth: usize,
    is_redirected: bool,
    hides_errors: bool,
    written: Vec<String>,
    word: Option<String>,
    /// What the next word is, where it is no argument.
    target: Option<Target>,
    here_document_end: Option<String>,
}

enum Target {
    Input,
    Output,
    HereDocument,
}

impl Lexer<'_> {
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
            '$' if self.eat('(') => self.take_substitution(),
            ';' => self.end_command(Joint::Sequence),
            '(' | ')' => {
                self.end_command(Joint::Sequence);
                self.depth = if character == '(' { self.depth + 1 } else { self.depth.saturating_sub(1) };
            }
            // Braces that stand alone enclose a block.
            '{' if self.word.is_none() && self.rest.peek().is_none_or(|next| next.is_whitespace()) => {
                self.end_command(Joint::Sequence);
            }
            '}' if self.word.is_none() => self.end_command(Joint::Sequence),
            '|' if self.eat('|') => self.end_command(Joint::Or),
            '|' => {
                self.eat('&');
                self.end_command(Joint::Pipe);
            }
            '&' if self.eat('&') => self.end_command(Joint::And),
            '&' if self.rest.peek() == Some(&'>') => self.end_word(),
            // With no command before it, this is PowerShell's call operator.
            '&' if self.word.is_none() && self.words.last().is_none_or(|last| last == "=") => {}
            '&' => self.end_command(Joint::Background),
            '<' | '>' => {
                let stream = self.word.take_if(|word| matches!(word.as_str(), "1" | "2" | "*"));
                let is_to_file = character == '>' && self.rest.peek() != Some(&'&');
                self.is_redirected |= is_to_file && stream.as_deref() != Some("2");
                self.hides_errors |= is_to_file && stream.as_deref() == Some("2");
                self.end_word();
                let is_here_document = character == '<' && self.eat('<') && !self.eat('<');
                while self.rest.next_if(|next| ">&-".contains(*next)).is_some() {}
                let file = if is_to_file { Target::Output } else { Target::Input };
                self.target = Some(if is_here_document { Target::HereDocument } else { file });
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

    /// Keeps `$(…)` within its word, as in `-j$(nproc)`.
    fn take_substitution(&mut self) {
        let (word, mut open) = (self.word.get_or_insert_default(), 1_usize);
        word.push_str("$(");
        while let Some(character) = self.rest.next_if(|_| open > 0) {
            open = open + usize::from(character == '(') - usize::from(character == ')');
            word.push(character);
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
            Some(Target::Output) => self.written.push(word),
            Some(Target::Input) => {}
            None => self.words.push(word),
        }
    }

    fn end_command(&mut self, then: Joint) {
        self.end_word();
        let (depth, is_redirected) = (self.depth, std::mem::take(&mut self.is_redirected));
        let (hides_errors, written) = (std::mem::take(&mut self.hides_errors), std::mem::take(&mut self.written));
        if !self.words.is_empty() {
            let words = std::mem::take(&mut self.words);
            self.commands.push(Simple { words, then, depth, joint_depth: depth, is_redirected, hides_errors, written });
        } else if let Some(last) = self.commands.last_mut().filter(|last| last.then == Joint::Sequence) {
            // The joint after a closing parenthesis belongs to the last command inside.
            (last.then, last.joint_depth) = (then, depth.min(last.joint_depth));
            last.hides_errors |= hides_errors || is_redirected;
        }
    }
}
