//! Codex's token counts. Its reports are running totals, so this also decides which of them mark a new request.

use std::collections::HashMap;

use crate::snapshot::{Tokens, Usage};
use crate::source::fields::Fields;

/// Input, cached input, cache writes, output and reasoning. Input includes both cache counts, and output includes
/// reasoning.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Counts([u64; 5]);

/// Follows `token_count` events, which repeat and may come out of order.
#[derive(Default)]
pub struct Meter {
    total: Option<Counts>,
    /// The turn in which each total was last seen.
    seen: HashMap<Counts, u64>,
    turn: u64,
    has_counted_in_turn: bool,
}

impl Counts {
    pub fn of(usage: Fields) -> Option<Self> {
        let keys = [
            "input_tokens",
            "cached_input_tokens",
            "cache_write_input_tokens",
            "output_tokens",
            "reasoning_output_tokens",
        ];
        let counts = keys.map(|key| usage.get(key).count());
        counts.iter().any(Option::is_some).then(|| Self(counts.map(Option::unwrap_or_default)))
    }

    pub fn usage(self) -> Usage {
        let Self([input, cached, written, output, reasoning]) = self;
        let (input, output) = (input.saturating_sub(cached).saturating_sub(written), output.saturating_sub(reasoning));
        Usage { tokens: Some(Tokens::new(input, output, Some(reasoning), Some(cached), Some(written))), cost: None }
    }

    fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].saturating_sub(other.0[index])))
    }
}

impl Meter {
    pub fn begin_turn(&mut self) {
        (self.turn, self.has_counted_in_turn) = (self.turn + 1, false);
    }

    /// Forgets the totals seen so far. The thread was taken back to an earlier turn, so new requests may repeat them.
    pub fn go_back(&mut self) {
        (self.total, self.seen) = (None, HashMap::new());
    }

    /// Returns the counts of the request that a `token_count` event reports, or `None` if it reports no new one.
    /// `has_output` says whether the model has written anything since the last count.
    pub fn read(&mut self, info: Fields, has_output: bool) -> Option<Counts> {
        let (total, last) = (Counts::of(info.get("total_token_usage")), Counts::of(info.get("last_token_usage")));
        let Some(total) = total else { return last.filter(|last| *last != Counts::default()) };
        let before = self.total.unwrap_or_default();
        let is_lower = total.0[0] < before.0[0];
        // Some versions count from zero again when a thread is resumed.
        let starts_again = is_lower && !self.has_counted_in_turn && last.is_none_or(|last| last == total);
        let seen_in = self.seen.get(&total).copied();
        if seen_in.is_some_and(|turn| turn == self.turn || !(starts_again && has_output)) {
            return None;
        }
        if starts_again {
            self.seen.clear();
        }
        self.seen.insert(total, self.turn);
        if !is_lower || !self.has_counted_in_turn {
            self.total = Some(total);
        }
        self.has_counted_in_turn = true;
        let counts = last.unwrap_or(if starts_again { total } else { total.minus(before) });
        Some(counts).filter(|counts| *counts != Counts::default())
    }
}
