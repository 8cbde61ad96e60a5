//! Keeps track of the pieces in one session's prompt, and of the steps during which each piece was there.

use std::collections::VecDeque;
use std::ops::Range;

use crate::why::run::CallPlace;

/// What a piece of a prompt is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Content<'a> {
    /// The system prompt and the tools together, when their sizes were not recorded.
    Prefix,
    SystemPrompt,
    /// One tool's definition. `None` stands for all the tools that the host didn't list.
    Tools(Option<&'a str>),
    FromPerson,
    FromParent,
    Output,
    Result(CallPlace),
    Summary,
    /// The history that a session had before its first recorded step.
    Inherited,
    /// Growth that nothing recorded explains.
    Other,
}

/// A stretch of steps during which a piece was in the prompt at one size. When the piece changes its size, this stay
/// ends and another begins.
pub struct Stay<'a> {
    pub content: Content<'a>,
    pub tokens: f64,
    pub steps: Range<usize>,
    /// Whether the piece entered the prompt at the first of `steps`, rather than being resized there.
    pub is_new: bool,
}

/// Identifies a piece in a `Window`. It stays the same when the piece is resized.
pub type Piece = usize;

#[derive(Default)]
pub struct Window<'a> {
    /// The step whose prompt this is.
    pub step: usize,
    pub tokens: f64,
    /// Each piece's current stay. A piece that has left the prompt has 0 tokens.
    pieces: Vec<Stay<'a>>,
    /// The stays that have ended.
    over: Vec<Stay<'a>>,
    /// The pieces after the prefix, oldest first, each with the step that it came from.
    messages: VecDeque<(Piece, usize)>,
    /// The messages that the model wrote, oldest first.
    outputs: Vec<Piece>,
}

impl<'a> Window<'a> {
    pub fn add(&mut self, content: Content<'a>, tokens: f64) -> Piece {
        self.pieces.push(Stay { content, tokens, steps: self.step..self.step, is_new: true });
        self.tokens += tokens;
        self.pieces.len() - 1
    }

    pub fn add_message(&mut self, content: Content<'a>, tokens: f64, from_step: usize) -> Piece {
        let piece = self.add(content, tokens);
        self.messages.push_back((piece, from_step));
        self.outputs.extend((content == Content::Output).then_some(piece));
        piece
    }

    pub fn size(&self, piece: Piece) -> f64 {
        self.pieces[piece].tokens
    }

    pub fn resize(&mut self, piece: Piece, tokens: f64) {
        let stay = &mut self.pieces[piece];
        self.tokens += tokens - stay.tokens;
        if stay.steps.start < self.step {
            self.over.push(Stay { steps: stay.steps.start..self.step, ..*stay });
            (stay.steps, stay.is_new) = (self.step..self.step, false);
        }
        stay.tokens = tokens;
    }

    /// Scales every message and each piece of `prefix`, so that the whole is `tokens`.
    pub fn scale_to(&mut self, tokens: f64, prefix: impl Iterator<Item = Piece>) {
        let factor = tokens / self.tokens;
        self.messages.retain(|&(piece, _)| self.pieces[piece].tokens > 0.0);
        for piece in prefix.chain(self.messages.iter().map(|&(piece, _)| piece)).collect::<Vec<_>>() {
            self.resize(piece, self.size(piece) * factor);
        }
    }

    /// Removes the newest messages, as long as the step that each came from `is_undone`.
    pub fn undo(&mut self, is_undone: impl Fn(usize) -> bool) {
        while let Some(&(piece, _)) = self.messages.back().filter(|(_, step)| is_undone(*step)) {
            self.resize(piece, 0.0);
            self.messages.pop_back();
        }
    }

    /// Cuts what the model wrote, newest first, until the whole is `tokens`.
    pub fn trim_outputs(&mut self, tokens: f64) {
        while let Some(&piece) = self.outputs.last().filter(|_| self.tokens > tokens) {
            if self.trim(piece, tokens) {
                return;
            }
            self.outputs.pop();
        }
    }

    /// Cuts the messages that came from `step` or later, oldest first, until the whole is `tokens`.
    pub fn trim_from(&mut self, step: usize, tokens: f64) {
        let first = self.messages.partition_point(|&(_, from)| from < step);
        let mut end = first;
        while self.tokens > tokens && end < self.messages.len() && !self.trim(self.messages[end].0, tokens) {
            end += 1;
        }
        self.messages.drain(first..end);
    }

    /// Removes whole messages, oldest first, as long as that brings the whole closer to `tokens`.
    pub fn drop_oldest(&mut self, tokens: f64) {
        while let Some(&(piece, _)) =
            self.messages.front().filter(|&&(piece, _)| self.tokens - tokens > self.size(piece) / 2.0)
        {
            self.resize(piece, 0.0);
            self.messages.pop_front();
        }
    }

    /// Ends the current stays before the step `end`, and returns all stays.
    pub fn close(self, end: usize) -> impl Iterator<Item = Stay<'a>> {
        let lasting = self.pieces.into_iter().map(move |stay| Stay { steps: stay.steps.start..end, ..stay });
        self.over.into_iter().chain(lasting).filter(|stay| stay.tokens > 0.0)
    }

    /// Cuts the piece until the whole is `tokens` or the piece is gone. Returns whether some of it is left.
    fn trim(&mut self, piece: Piece, tokens: f64) -> bool {
        let left = (self.size(piece) - (self.tokens - tokens)).max(0.0);
        self.resize(piece, left);
        left > 0.0
    }
}
