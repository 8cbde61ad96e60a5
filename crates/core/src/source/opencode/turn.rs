//! Follows a turn of 1.x, which announces an interrupt only while a step is at work. The only sign of any other is that
//! the session goes idle while a step is due, or that a step closes without its answer.

use serde::{Deserialize, Serialize};

use crate::source::fields::Fields;

/// After a call of one of these, the host or a fork may end the turn without asking the model again.
const CLOSING_TOOLS: [&str; 2] = ["StructuredOutput", "plan_exit"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Turn {
    /// The host may go idle here.
    #[default]
    Settled,
    /// A prompt waits for its first step.
    Prompted,
    /// The step with this id is open, and the model has not finished its answer.
    Answering(String),
    /// The step with this id has called tools, whose results wait for the next.
    Called(String),
}

impl Turn {
    pub fn is_settled(&self) -> bool {
        *self == Self::Settled
    }

    pub fn awaits(&self, step: &str) -> bool {
        matches!(self, Self::Answering(open) if open == step)
    }

    pub fn is_step_due(&self) -> bool {
        matches!(self, Self::Prompted | Self::Called(_))
    }

    /// The host may send an earlier step again at any time, so only news of the latest one counts.
    pub fn finish_step(&mut self, step: &str, reason: Option<&str>) {
        if matches!(self, Self::Answering(latest) | Self::Called(latest) if latest == step) {
            *self = if reason == Some("tool-calls") { Self::Called(step.into()) } else { Self::Settled };
        }
    }

    pub fn note_part(&mut self, step: &str, part: Fields) {
        if part.get("type").is("step-finish") {
            self.finish_step(step, part.get("reason").str());
        } else if closes_turn(part) {
            self.finish_step(step, None);
        }
    }
}

pub fn closes_turn(part: Fields) -> bool {
    CLOSING_TOOLS.iter().any(|tool| part.get("tool").is(tool)) && part.get("state").get("status").is("completed")
}
