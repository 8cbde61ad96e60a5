//! Finds the programs that a command line runs, in sh, PowerShell or cmd spelling. It expands nothing.

mod launchers;
mod lexer;
mod program;

use self::launchers::Launched;
pub use self::lexer::Joint;
use self::lexer::Simple;
pub use self::program::{Command, is_among};
use self::program::{path_of, program_name};

/// The program of a command that only sets a variable; the assignment is its argument.
pub const ASSIGNMENT: &str = ":";
/// Shells within shells are followed this far.
const MAX_NESTING: usize = 4;
/// After these, whether a command runs depends on more than its joints.
const CONTROL_WORDS: &str = "! case elif for foreach if until while";

pub fn commands(line: &str) -> Vec<Command> {
    parse(line, 0, Strictness::default())
}

/// The shell's options that pass a failure on, each with the depth of the subshell that set it.
#[derive(Clone, Copy, Default)]
struct Strictness {
    errexit: Option<usize>,
    pipefail: Option<usize>,
}

impl Strictness {
    /// Takes the arguments of `set`, or a shell's own.
    fn set(&mut self, options: &[String], depth: usize) {
        let mut is_on = false;
        for option in options {
            let letters = option.strip_prefix(['-', '+']);
            is_on = if letters.is_some() { option.starts_with('-') } else { is_on };
            if option == "pipefail" {
                self.pipefail = is_on.then_some(depth);
            } else if option == "errexit" || letters.is_some_and(|letters| letters.len() < 6 && letters.contains('e')) {
                self.errexit = is_on.then_some(depth);
            }
        }
    }

    /// Forgets what was set in subshells that have ended.
    fn return_to(&mut self, depth: usize) {
        self.errexit.take_if(|set_at| *set_at > depth);
        self.pipefail.take_if(|set_at| *set_at > depth);
    }
}

fn parse(line: &str, nesting: usize, mut strictness: Strictness) -> Vec<Command> {
    let mut commands: Vec<Command> = Vec::new();
    let mut simples = lexer::split(line).into_iter().peekable();
    // `set -e` overlooks a failure in a condition, and in a list of `&&` and `||`.
    let (mut has_branched, mut is_in_list) = (false, false);
    while let Some(Simple { words, then, depth, joint_depth, is_redirected, hides_errors, written }) = simples.next() {
        let is_success_test = |next: &Simple| next.words == ["$?"] || next.words == ["$LASTEXITCODE", "-eq", "0"];
        if words == ["if"] && simples.next_if(is_success_test).is_some() {
            if let Some(last) = commands.last_mut().filter(|last| last.then == Joint::Sequence) {
                last.then = Joint::And;
            }
            continue;
        }
        if words[0] == "set" {
            strictness.set(&words[1..], depth);
        }
        has_branched |= is_among(CONTROL_WORDS, &words[0]);
        strictness.return_to(joint_depth);
        let stops_on_failure = strictness.errexit.is_some() && !has_branched && !is_in_list;
        is_in_list = match then {
            Joint::Sequence | Joint::Background => false,
            Joint::And | Joint::Or => is_in_list || words[0] != "cd",
            Joint::Pipe | Joint::StrictPipe => is_in_list,
        };
        let first = commands.len();
        unwrap(&words, nesting, Command { is_redirected, hides_errors, written, ..Command::default() }, &mut commands);
        if let Some(last) = commands[first..].last_mut().filter(|last| last.then == Joint::Sequence) {
            last.then = match then {
                Joint::Pipe if strictness.pipefail.is_some() => Joint::StrictPipe,
                Joint::Sequence if stops_on_failure && simples.peek().is_some() => Joint::And,
                other => other,
            };
        }
    }
    commands
}

/// Steps over assignments and launchers to the program that does the work. `outer` gathers what they do to it.
fn unwrap(mut words: &[String], nesting: usize, mut outer: Command, commands: &mut Vec<Command>) {
    while let [word, rest @ ..] = words {
        let assigned = word.split_once('=').filter(|(name, _)| !name.contains(['/', ' '])).map(|(_, value)| value);
        let captured = assigned.and_then(|value| value.strip_prefix("$(")?.strip_suffix(')'));
        let path = path_of(word);
        let launched = match captured {
            Some(script) if rest.is_empty() => Some(Launched::Script { text: script.into(), options: &[] }),
            _ if rest.is_empty() && assigned.is_some()
                || word.starts_with("$env:") && assigned.is_none() && rest.first().is_some_and(|next| next == "=") =>
            {
                return commands.push(Command { path: ASSIGNMENT.into(), arguments: words.to_vec(), ..outer });
            }
            _ if assigned.is_some() => Some(Launched::Program(rest)),
            _ if rest.first().is_some_and(|next| next == "=") => Some(Launched::Program(&rest[1..])),
            _ => launchers::launched(program_name(&path), rest, &mut outer),
        };
        match launched {
            Some(Launched::Program(inner)) => words = inner,
            Some(Launched::Script { text, options }) if nesting < MAX_NESTING => {
                let mut strictness = Strictness::default();
                strictness.set(options, 0);
                return commands.extend(parse(&text, nesting + 1, strictness).into_iter().map(|inner| Command {
                    is_redirected: inner.is_redirected || outer.is_redirected,
                    hides_errors: inner.hides_errors || outer.hides_errors,
                    is_detached: inner.is_detached || outer.is_detached,
                    time_limit: inner.time_limit.or(outer.time_limit),
                    ..inner
                }));
            }
            _ => return commands.push(Command { path, arguments: rest.to_vec(), ..outer }),
        }
    }
}
