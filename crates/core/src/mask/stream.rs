//! Masks a text that arrives in pieces, wherever the cuts fall.

use std::ops::Range;

use super::{MASK, find, rules, within};

/// The most that is held back. Every token is known by its shape well before this length.
const MAX_HELD: usize = 256;
/// How far before a secret its name may stand.
const CONTEXT: usize = 1024;
/// An ending that completes the start of any token, and of a URL's password.
const COMPLETION: &str = "00000000000000000000000000000000.0000000000000000.0@";

#[derive(Default)]
pub struct Stream {
    /// The end of the text so far, unmasked.
    recent: String,
    /// How much of `recent` has gone out.
    released: usize,
    ends_in_mask: bool,
    /// A word that went out masked on suspicion, so that its rest must be masked too.
    is_in_doubtful_word: bool,
    /// The text began before we were listening, so its first word may be the rest of a secret.
    lacks_start: bool,
    /// Bytes received in all.
    pub length: usize,
}

impl Stream {
    pub fn joined_midway() -> Self {
        Self { lacks_start: true, ..Self::default() }
    }

    /// Takes the next piece, and returns what may go out: all but the last word, which may become a secret yet.
    pub fn push(&mut self, piece: &str) -> String {
        self.recent.push_str(piece);
        self.length += piece.len();
        self.release_up_to(self.last_word(), find(&self.recent))
    }

    /// Lets the last word go out too, masked if it could be the start of a secret. More pieces may follow.
    pub fn release(&mut self) -> String {
        let (word, end) = (self.last_word(), self.recent.len());
        if word == end {
            return String::new();
        }
        let mut secrets = within(&find(&format!("{}{COMPLETION}", self.recent)), &(0..end));
        secrets.extend(find(&self.recent));
        if rules::is_random(&self.recent[word..]) {
            secrets.push(word..end);
        }
        let masked = self.release_up_to(end, secrets);
        self.is_in_doubtful_word = self.ends_in_mask;
        masked
    }

    pub fn is_holding(&self) -> bool {
        self.last_word() < self.recent.len()
    }

    /// Where the held word starts. Chinese has no spaces, and no secret's shape has Chinese in it.
    fn last_word(&self) -> usize {
        let held = self.recent[self.released..].bytes().rev().take(MAX_HELD).take_while(|&byte| is_of_word(byte));
        self.recent.len() - held.count()
    }

    fn release_up_to(&mut self, end: usize, mut secrets: Vec<Range<usize>>) -> String {
        if end == self.released {
            return String::new();
        }
        let rest = &self.recent[self.released..];
        let first_word = &rest[..rest.bytes().take_while(|&byte| is_of_word(byte)).count()];
        if self.is_in_doubtful_word || self.lacks_start && rules::is_random(first_word) {
            secrets.push(self.released..self.released + first_word.len());
            self.is_in_doubtful_word = self.released + first_word.len() > end;
        }
        secrets.sort_by_key(|secret| secret.start);
        let mut masked = String::new();
        for secret in secrets.iter().filter(|secret| !secret.is_empty() && secret.start < end) {
            if secret.end > self.released {
                self.release_plain(secret.start, &mut masked);
                if !std::mem::replace(&mut self.ends_in_mask, true) {
                    masked.push_str(MASK);
                }
                self.released = secret.end.min(end);
            }
        }
        self.release_plain(end, &mut masked);
        self.lacks_start = false;
        self.forget(&secrets);
        masked
    }

    fn release_plain(&mut self, end: usize, masked: &mut String) {
        if end > self.released {
            masked.push_str(&self.recent[self.released..end]);
            (self.released, self.ends_in_mask) = (end, false);
        }
    }

    /// Drops what no later secret can depend on. Of a long secret that goes on, that is its middle.
    fn forget(&mut self, secrets: &[Range<usize>]) {
        let boundary = |from: usize| (0..=from).rfind(|&index| self.recent.is_char_boundary(index)).unwrap_or(0);
        let cut = boundary(self.released.saturating_sub(CONTEXT));
        let dropped = match secrets.iter().find(|secret| secret.end > cut && secret.start < cut + MAX_HELD) {
            Some(open) => [
                boundary((open.start + MAX_HELD).min(cut))..cut,
                0..boundary(open.start.saturating_sub(CONTEXT).min(cut)),
            ],
            None => [0..cut, 0..0],
        };
        for range in dropped {
            self.released -= range.len();
            self.recent.drain(range);
        }
        self.recent.shrink_to(4 * CONTEXT);
    }
}

fn is_of_word(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_whitespace()
}
