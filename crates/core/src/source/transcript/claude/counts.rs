//! Token counts as Claude Code writes them, in a response and in a bill.

use crate::snapshot::{Tokens, Usage};
use crate::source::fields::Fields;

/// `output` includes `thinking`, and `written` includes `for_an_hour`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub input: u64,
    pub output: u64,
    pub thinking: Option<u64>,
    pub read: Option<u64>,
    pub written: Option<u64>,
    pub for_an_hour: Option<u64>,
}

impl Counts {
    pub fn of_response(usage: Fields) -> Self {
        Self {
            input: usage.get("input_tokens").count().unwrap_or(0),
            output: usage.get("output_tokens").count().unwrap_or(0),
            thinking: usage.get("output_tokens_details").get("thinking_tokens").count(),
            read: usage.get("cache_read_input_tokens").count(),
            written: usage.get("cache_creation_input_tokens").count(),
            for_an_hour: usage.get("cache_creation").get("ephemeral_1h_input_tokens").count(),
        }
    }

    pub fn of_bill(usage: Fields) -> Self {
        Self {
            input: usage.get("inputTokens").count().unwrap_or(0),
            output: usage.get("outputTokens").count().unwrap_or(0),
            thinking: usage.get("thinkingTokens").count(),
            read: usage.get("cacheReadInputTokens").count(),
            written: usage.get("cacheCreationInputTokens").count(),
            for_an_hour: usage.get("cacheCreationEphemeral1hInputTokens").count(),
        }
    }

    pub fn usage(self, cost: Option<f64>) -> Usage {
        let reasoning = self.thinking.map(|thinking| thinking.min(self.output));
        let output = self.output - reasoning.unwrap_or(0);
        Usage { tokens: Some(Tokens::new(self.input, output, reasoning, self.read, self.written)), cost }
    }

    /// Input, cache reads and cache writes. They are the same on every line of one response.
    pub fn sent(self) -> [u64; 3] {
        [self.input, self.read.unwrap_or(0), self.written.unwrap_or(0)]
    }

    pub fn prompt(self) -> u64 {
        self.sent().into_iter().fold(0, u64::saturating_add)
    }

    /// For a model without a list price: the input tokens that would cost the same, by Anthropic's usual ratios.
    pub fn usual_weight(self) -> f64 {
        let [input, read, written] = self.sent().map(|count| count as f64);
        input + 5.0 * self.output as f64 + 0.1 * read + 1.25 * written + 0.75 * self.for_an_hour.unwrap_or(0) as f64
    }

    pub fn covers(self, other: Self) -> bool {
        self.output >= other.output && self.sent().into_iter().zip(other.sent()).all(|(own, other)| own >= other)
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    pub fn times(self, share: f64) -> Self {
        self.combine(self, |count, _| (count as f64 * share) as u64)
    }

    fn combine(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        let known = |left: Option<u64>, right: Option<u64>| {
            left.or(right).map(|_| operation(left.unwrap_or(0), right.unwrap_or(0)))
        };
        Self {
            input: operation(self.input, other.input),
            output: operation(self.output, other.output),
            thinking: known(self.thinking, other.thinking),
            read: known(self.read, other.read),
            written: known(self.written, other.written),
            for_an_hour: known(self.for_an_hour, other.for_an_hour),
        }
    }
}
