//! How a run came out: its state, with completed told apart by its builds.

use serde::{Deserialize, Serialize};

use super::State;
use metrics_core::snapshot::{BuildResult, Digest};

/// The order is that of a morning's attention: what needs a person comes first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Outcome {
    Dead,
    Stuck,
    Stopped,
    Failed,
    Aborted,
    Red,
    Running,
    Done,
    Green,
}

impl Outcome {
    pub fn of(state: State, digest: &Digest) -> Self {
        match state {
            State::Running => Self::Running,
            State::Stuck => Self::Stuck,
            State::Stopped => Self::Stopped,
            State::Dead => Self::Dead,
            State::Aborted => Self::Aborted,
            State::Failed => Self::Failed,
            State::Completed => match digest.deciding_build.as_ref() {
                Some(build) if build.is_green() => Self::Green,
                Some(build) if build.result == BuildResult::Failed => Self::Red,
                _ => Self::Done,
            },
        }
    }

    /// Whether a person should look at a run with this outcome and `digest`.
    pub fn needs_look(self, digest: &Digest) -> bool {
        match self {
            Self::Green | Self::Running => false,
            Self::Done => digest.refusal.is_some(),
            Self::Dead | Self::Stuck | Self::Stopped | Self::Failed | Self::Aborted | Self::Red => true,
        }
    }

    /// Whether the run ended, or got stuck, before the end of its work.
    pub fn is_unfinished(self) -> bool {
        self.merit() == Some(0)
    }

    /// Higher is better, and all ways of not finishing are alike. `None` while the run may yet end in any way.
    pub fn merit(self) -> Option<u8> {
        match self {
            Self::Running => None,
            Self::Dead | Self::Stuck | Self::Stopped | Self::Failed | Self::Aborted => Some(0),
            Self::Red => Some(1),
            Self::Done => Some(2),
            Self::Green => Some(3),
        }
    }
}
