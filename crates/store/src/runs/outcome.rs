//! How a run came out: its state, with completed told apart by its builds.

use serde::{Deserialize, Serialize};

use super::State;
use metrics_core::snapshot::{BuildResult, Digest};

/// The order is that of a morning's attention: what needs a person comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Dead,
    Stuck,
    Failed,
    Aborted,
    Red,
    Running,
    Done,
    Green,
}

impl Outcome {
    pub const ALL: [Self; 8] =
        [Self::Green, Self::Red, Self::Done, Self::Failed, Self::Aborted, Self::Dead, Self::Stuck, Self::Running];

    pub fn of(state: State, digest: &Digest) -> Self {
        match state {
            State::Running => Self::Running,
            State::Stuck => Self::Stuck,
            State::Dead => Self::Dead,
            State::Aborted if !digest.died_doing.is_empty() => Self::Dead,
            State::Aborted => Self::Aborted,
            State::Failed => Self::Failed,
            State::Completed => match digest.deciding_build.as_ref().map(|build| build.result) {
                Some(BuildResult::Success) => Self::Green,
                Some(BuildResult::Failed) => Self::Red,
                _ => Self::Done,
            },
        }
    }

    /// Higher is better, and all ways of not finishing are alike. `None` while the run may yet end in any way.
    pub fn merit(self) -> Option<u8> {
        match self {
            Self::Running => None,
            Self::Dead | Self::Stuck | Self::Failed | Self::Aborted => Some(0),
            Self::Red => Some(1),
            Self::Done => Some(2),
            Self::Green => Some(3),
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Green => "green",
            Self::Red => "red",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Aborted => "aborted",
            Self::Dead => "dead",
            Self::Stuck => "stuck",
            Self::Running => "running",
        }
    }
}
