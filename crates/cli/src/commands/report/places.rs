//! Finds the step that a record belongs to. Steps are numbered from 1: the root's, then each subagent's.

use std::collections::HashMap;

use metrics_core::snapshot::{Build, Failure, MetricsOutput, Millis, Permission};

/// The start time and the number of some steps, earliest first.
type Timed = Vec<(Millis, usize)>;

#[derive(Default)]
pub struct Places<'a> {
    steps: HashMap<(&'a str, &'a str), usize>,
    /// Some agents reuse call ids, so one id can belong to several steps.
    calls: HashMap<(&'a str, &'a str), Timed>,
    sessions: HashMap<&'a str, Timed>,
}

impl<'a> Places<'a> {
    pub fn of(snapshot: &'a MetricsOutput) -> Self {
        let mut places = Self::default();
        for ((session, step), number) in snapshot.all_steps().zip(1..) {
            places.steps.insert((session, &step.id), number);
            places.sessions.entry(session).or_default().push((step.start_time, number));
            for call in &step.tools {
                places.calls.entry((session, &call.call_id)).or_default().push((step.start_time, number));
            }
        }
        places.sessions.values_mut().chain(places.calls.values_mut()).for_each(|timed| timed.sort_unstable());
        places
    }

    pub fn step(&self, session: &str, id: &str) -> Option<usize> {
        self.steps.get(&(session, id)).copied()
    }

    pub fn call(&self, session: &str, id: &str, at: Millis) -> Option<usize> {
        self.calls.get(&(session, id)).map_or_else(|| self.moment(session, at), |timed| under_way(timed, at))
    }

    /// The session's last step that had begun by `at`, or else its first.
    pub fn moment(&self, session: &str, at: Millis) -> Option<usize> {
        under_way(self.sessions.get(session)?, at)
    }

    pub fn build(&self, build: &Build) -> Option<usize> {
        self.call(&build.session_id, &build.call_id, build.at)
    }

    /// Returns `None` for a failure that happened outside any step.
    pub fn failure(&self, failure: &Failure) -> Option<usize> {
        self.step(&failure.session_id, failure.step_id.as_ref()?)
    }

    pub fn permission(&self, asked: &Permission) -> Option<usize> {
        self.call(&asked.session_id, asked.call_id.as_deref().unwrap_or(""), asked.asked_at)
    }
}

fn under_way(timed: &Timed, at: Millis) -> Option<usize> {
    timed.get(timed.partition_point(|(start, _)| *start <= at).saturating_sub(1)).map(|(_, number)| *number)
}
