//! Follows a turn of 1.x, which announces an interrupt only while a step is at work. One that comes before a step, or
//! in the pause before a retry, shows in nothing but the turn ending where the host would have gone on.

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
    /// A prompt or the results of calls are waiting for a step.
    StepDue,
    /// The step with this id is open, and the model has not finished its answer.
    Answering(String),
}

impl Turn {
    pub fn is_settled(&self) -> bool {
        *self == Self::Settled
    }

    pub fn awaits(&self, step: &str) -> bool {
        matches!(self, Self::Answering(open) if open == step)
    }

    /// The host may send an earlier step again at any time, so only the first news of the open one's finish counts.
    pub fn finish_step(&mut self, step: &str, reason: Option<&str>) {
        if self.awaits(step) {
            *self = if reason == Some("tool-calls") { Self::StepDue } else { Self::Settled };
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
