//! Masks a command line so that it still reads as the same command.

use std::borrow::Cow;
use std::ops::Range;

use super::{find, replace};
use crate::command::intent::Intent;

/// What ends a word in a shell. Nothing but the shell's reading tells `PASS=a;b` from a password with a `;` in it.
const OPERATORS: [char; 8] = [';', '&', '|', '(', ')', '"', '\'', '>'];

/// Masks as much as leaves the meaning alone: each secret whole, else around the operators in it, else sparing a build
/// or an agent that starts after one.
pub fn mask(command: &str) -> Cow<'_, str> {
    let mut secrets = find(command);
    // What follows `password=a` may be the rest of a passphrase, or the program that is to get it.
    let mut first_words = secrets.clone();
    first_words.retain(|secret| {
        !command[..secret.start].ends_with(' ')
            || secrets.binary_search_by_key(&secret.start, |before| before.end + 1).is_err()
    });
    if first_words.len() < secrets.len()
        && meaning(&replace(command, &secrets)) != meaning(&replace(command, &first_words))
    {
        secrets = first_words;
    }
    let pieces: Vec<Vec<Range<usize>>> = secrets.iter().map(|secret| pieces(command, secret)).collect();
    if pieces.iter().zip(&secrets).all(|(pieces, secret)| pieces == std::slice::from_ref(secret)) {
        return replace(command, &secrets);
    }
    let starts_work =
        |piece: &Range<usize>| meaning(command[piece.start..].split(OPERATORS).next().unwrap_or("")).is_recognised();
    let sparing = pieces.iter().flat_map(|pieces| {
        pieces
            .iter()
            .enumerate()
            .filter(|(index, piece)| *index == 0 || !starts_work(piece))
            .map(|(_, piece)| piece.clone())
    });
    let attempts = [secrets, pieces.concat(), sparing.collect()].map(|secrets| replace(command, &secrets));
    let meant = meaning(command);
    let faithful = attempts.iter().position(|attempt| meaning(attempt) == meant);
    attempts[faithful.unwrap_or(0)].clone()
}

fn meaning(command: &str) -> Intent {
    let mut intent = Intent::of("", Some(command), Some(&[]));
    intent.command = None;
    intent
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
