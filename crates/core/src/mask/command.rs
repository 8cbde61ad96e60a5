//! Masks a command line so that it still reads as the same command.

use std::borrow::Cow;
use std::ops::Range;

use super::{find, replace};
use crate::command::intent::Intent;

/// What ends a word in a shell. Nothing but the shell's reading tells `PASS=a;b` from a password with a `;` in it.
const OPERATORS: [char; 8] = [';', '&', '|', '(', ')', '"', '\'', '>'];

/// Operators inside a secret stay, and so does what follows one where that is a build or another agent.
pub fn mask(command: &str) -> Cow<'_, str> {
    let secrets = find(command);
    let pieces: Vec<Vec<Range<usize>>> = secrets.iter().map(|secret| pieces(command, secret)).collect();
    if pieces.iter().zip(&secrets).all(|(pieces, secret)| pieces == std::slice::from_ref(secret)) {
        return replace(command, &secrets);
    }
    let meaning = |command: &str| {
        let mut intent = Intent::of("", Some(command), Some(&[]));
        intent.command = None;
        intent
    };
    let (meant, firsts) = (meaning(command), pieces.iter().filter_map(|pieces| pieces.first().cloned()));
    let attempts = [secrets, pieces.concat(), firsts.collect()].map(|secrets| replace(command, &secrets));
    let faithful = attempts.iter().position(|attempt| meaning(attempt) == meant);
    attempts[faithful.unwrap_or(0)].clone()
}

fn pieces(command: &str, secret: &Range<usize>) -> Vec<Range<usize>> {
    let mut start = secret.start;
    let place = |piece: &str| {
        let range = start..start + piece.len();
        start = range.end + 1;
        range
    };
    let pieces = command[secret.clone()].split(OPERATORS).map(place);
    pieces.filter(|piece| command[piece.clone()].contains(char::is_alphanumeric)).collect()
}
