//! Where a build's own exit code shows: as that of the whole line, or in what an `echo` after it prints.

use serde::{Deserialize, Serialize};

use super::passive::is_passive;
use crate::command::shell::{ASSIGNMENT, Command, Joint, is_among};
use crate::hash;

/// No line that reports an exit code is longer.
const MAX_ECHO: usize = 200;
const MAX_ECHOES: usize = 4;

/// What the exit code of a whole line proves of one of its commands.
pub struct LineExit {
    pub shows_success: bool,
    pub shows_failure: bool,
    /// Nothing after the command could have failed in its place.
    pub is_own: bool,
}

/// A line that will be printed after a build. It is kept as a digest, since it is part of a command's text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Echo {
    digest: String,
    /// What its presence means; `None` where its last number is the exit code.
    means: Option<bool>,
}

/// `onwards` starts with the build.
pub fn line_exit(onwards: &[Command]) -> LineExit {
    if onwards[0].is_detached {
        return LineExit { shows_success: false, shows_failure: false, is_own: false };
    }
    let (pipeline, after) = split_pipeline(onwards);
    let passes_it_on = |exit: &Command| {
        let holders = holders(pipeline, after);
        exit.program() == "exit"
            && exit.arguments.iter().any(|word| holders.iter().any(|holder| holder.is(word, after.len() - 1)))
    };
    if pipeline[pipeline.len() - 1].then == Joint::Sequence && after.last().is_some_and(passes_it_on) {
        return LineExit { shows_success: true, shows_failure: true, is_own: true };
    }
    let gives_up = |command: &Command| command.program() == "exit" && !command.has_any(&["0"]);
    let shows_success = onwards.iter().enumerate().all(|(offset, command)| match command.then {
        Joint::And | Joint::StrictPipe => true,
        // A later pipeline is reached only if the build passed.
        Joint::Pipe => offset >= pipeline.len(),
        Joint::Sequence => offset + 1 == onwards.len(),
        Joint::Or => offset + 2 == onwards.len() && gives_up(&onwards[offset + 1]),
        Joint::Background => false,
    });
    // `grep` fails when it finds nothing, and `head` makes the build fail by closing the pipe.
    let may_fail = |command: &Command| {
        !is_passive(command) || command.program().contains("grep") || is_among("diff head rg", command.program())
    };
    let shows_failure = shows_success && !onwards[1..].iter().any(may_fail);
    let is_own = shows_failure && after.iter().all(|command| is_among("echo exit printf true", command.program()));
    LineExit { shows_success, shows_failure, is_own }
}

/// `onwards` starts with the build.
pub fn echoes(onwards: &[Command]) -> Vec<Echo> {
    let (pipeline, after) = split_pipeline(onwards);
    let (joint, holders) = (pipeline[pipeline.len() - 1].then, holders(pipeline, after));
    let is_direct = pipeline.iter().all(|command| command.then != Joint::Pipe);
    let printed = after.iter().enumerate().filter(|(_, command)| {
        is_among("echo write-host write-output", command.program()) && !command.is_redirected && !onwards[0].is_detached
    });
    let echo = |(place, command): (usize, &Command)| {
        let text = command.arguments.join(" ");
        let held = holders.iter().find_map(|holder| holder.split(&text, place)).filter(|_| joint == Joint::Sequence);
        let (text, means) = match (held, place, joint) {
            (Some((before, behind)), ..) if !behind.contains(|next: char| next.is_ascii_digit()) => {
                (format!("{before}0{behind}"), None)
            }
            (None, 0, Joint::And) if is_direct => (text, Some(true)),
            (None, 0, Joint::Or) if pipeline.len() == 1 => (text, Some(false)),
            // As in `make && echo passed || echo failed`.
            (None, 1, Joint::And)
                if pipeline.len() == 1 && after[0].program() == "echo" && after[0].then == Joint::Or =>
            {
                (text, Some(false))
            }
            _ => return None,
        };
        let shape = if means.is_none() { split_last_number(&text)?.0 } else { text.trim().into() };
        (!shape.is_empty()).then(|| Echo { digest: hash::of_text(&shape), means })
    };
    printed.filter_map(echo).take(MAX_ECHOES).collect()
}

/// Whether the build passed, by the last of the `echoes` that `output` holds.
pub fn heard(echoes: &[Echo], output: &str) -> Option<bool> {
    if echoes.is_empty() {
        return None;
    }
    output.lines().rev().map(str::trim).filter(|line| line.len() <= MAX_ECHO).take(1000).find_map(|line| {
        echoes.iter().find_map(|echo| {
            let (shape, passed) =
                echo.means.map_or_else(|| split_last_number(line), |passed| Some((line.into(), passed)))?;
            (hash::of_text(&shape) == echo.digest).then_some(passed)
        })
    })
}

/// The first command with those that it is piped into, and the rest.
pub fn split_pipeline(commands: &[Command]) -> (&[Command], &[Command]) {
    commands
        .split_at(commands.iter().position(|command| !command.then.is_pipe()).map_or(commands.len(), |last| last + 1))
}

/// A variable that holds the build's exit code.
struct Holder {
    spelling: String,
    /// Most are overwritten by the next command.
    lasts: bool,
}

impl Holder {
    /// The text around it, in the command at `place` after the build's pipeline.
    fn split<'a>(&self, text: &'a str, place: usize) -> Option<(&'a str, &'a str)> {
        text.split_once(&self.spelling)
            .filter(|(_, behind)| (self.lasts || place == 0) && !behind.starts_with(char::is_alphanumeric))
    }

    fn is(&self, word: &str, place: usize) -> bool {
        self.split(word, place) == Some(("", ""))
    }
}

fn holders(pipeline: &[Command], after: &[Command]) -> Vec<Holder> {
    let is_direct = pipeline.iter().all(|command| command.then != Joint::Pipe);
    // PowerShell's own commands leave the last program's exit code alone.
    let is_cmdlet = |command: &Command| {
        command.path.contains('-') && is_passive(command) || is_among("echo exit select sls", &command.path)
    };
    let spellings = [
        ("$?", is_direct, false),
        ("${PIPESTATUS[0]}", true, false),
        ("${pipestatus[1]}", true, false),
        ("$pipestatus[1]", true, false),
        ("$LASTEXITCODE", pipeline[1..].iter().all(is_cmdlet), after.iter().all(is_cmdlet)),
    ];
    let mut holders: Vec<Holder> = spellings
        .into_iter()
        .filter(|(_, holds, _)| *holds)
        .map(|(spelling, _, lasts)| Holder { spelling: spelling.into(), lasts })
        .collect();
    let saved =
        after.first().filter(|first| first.path == ASSIGNMENT).and_then(|first| first.arguments[0].split_once('='));
    if let Some((name, _)) = saved.filter(|(_, value)| holders.iter().any(|holder| holder.is(value, 0))) {
        holders.extend([format!("${name}"), format!("${{{name}}}")].map(|spelling| Holder { spelling, lasts: true }));
    }
    holders
}

/// A line with a mark in place of its last number, and whether that is 0.
fn split_last_number(line: &str) -> Option<(String, bool)> {
    let end = line.rfind(|last: char| last.is_ascii_digit())? + 1;
    let before = line[..end].trim_end_matches(|last: char| last.is_ascii_digit());
    Some((
        format!("{}#{}", before.trim_end_matches('-').trim_start(), line[end..].trim_end()),
        &line[before.len()..end] == "0",
    ))
}
