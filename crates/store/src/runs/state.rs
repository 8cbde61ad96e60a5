//! How a session stands as it is read: its status, with running told apart from stuck and dead.

use serde::Serialize;

use metrics_core::snapshot::{Activity, Digest, Millis, Status, WaitKind};

use crate::head::Head;

/// So many turns of a loop, or failed builds in a row, need a person as much as a silence does.
const LONG_LOOP: u64 = 5;
const LONG_STREAK: u64 = 10;

#[derive(Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, const_into_str)]
pub enum State {
    Running,
    Stuck,
    Dead,
    Stopped,
    Completed,
    Failed,
    Aborted,
}

impl State {
    /// A run is dead when its last work was ended for it by `recover`, because the recorder that heard it was gone.
    pub fn of(head: &Head, now: Millis) -> Self {
        match head.status {
            Status::Running if Self::overdue(head, now).is_some() || Self::is_going_nowhere(&head.digest) => {
                Self::Stuck
            }
            Status::Aborted | Status::Completed | Status::Failed if head.digest.stopped.is_some() => Self::Stopped,
            Status::Aborted | Status::Completed | Status::Failed if !head.digest.died_doing.is_empty() => Self::Dead,
            status => Self::at_rest(status),
        }
    }

    /// The activity that has been silent for too long. A wait for a quota has an end of its own.
    pub fn overdue(head: &Head, now: Millis) -> Option<&Activity> {
        Self::bottleneck(&head.activity)
            .filter(|activity| !activity.awaits_quota && now - activity.silent_since() > head.header.hang_threshold_ms)
    }

    fn is_going_nowhere(digest: &Digest) -> bool {
        digest.quota.is_none()
            && (digest.failed_builds_in_a_row >= LONG_STREAK
                || digest.r#loop.as_ref().is_some_and(|found| found.times >= LONG_LOOP))
    }

    pub fn at_rest(status: Status) -> Self {
        match status {
            Status::Running => Self::Running,
            Status::Completed => Self::Completed,
            Status::Aborted => Self::Aborted,
            Status::Failed | Status::Unrecognized => Self::Failed,
        }
    }

    /// The activity that has been silent longest. Waiting for a subagent counts only where none is heard of, since
    /// that one may be fine.
    pub fn bottleneck(activities: &[Activity]) -> Option<&Activity> {
        activities.iter().min_by_key(|activity| {
            (activity.state == WaitKind::Subagent, activity.awaits_quota, activity.silent_since())
        })
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Stuck)
    }

    /// Stuck is a kind of running, and dead a kind of aborted.
    pub fn is_a(self, wanted: Self) -> bool {
        self == wanted || matches!((self, wanted), (Self::Stuck, Self::Running) | (Self::Dead, Self::Aborted))
    }
}
