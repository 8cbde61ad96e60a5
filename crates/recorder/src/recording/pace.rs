//! When a working session's snapshot is worth writing again.

use std::time::{Duration, Instant};

use metrics_core::analysis;
use metrics_core::ledger::Ledger;
use metrics_core::snapshot::{Millis, WaitKind};

/// The event log has everything, so snapshots get only this much of the disk.
const BYTES_PER_SECOND: f64 = 50_000.0;
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// How many writes a session may get ahead of its budget, to show that its situation has changed.
const WRITES_AHEAD: u32 = 4;

#[derive(Clone, Copy)]
pub enum Interval {
    Budgeted,
    Fixed(Duration),
    OnlyAtIdle,
}

/// Whether a session rests, works or waits. Programs poll the snapshot for this, so a change brings a write forward.
#[derive(Clone, Default, PartialEq)]
pub enum Situation {
    #[default]
    Resting,
    /// With each wait for a person or a retry, and when that began.
    Working(Vec<(WaitKind, Millis)>),
}

pub struct Pace {
    interval: Interval,
    last_write: Option<Write>,
    /// The present situation, and since when it has lasted.
    situation: (Situation, Instant),
}

struct Write {
    began: Instant,
    shows: Situation,
    /// How long the budget takes to pay for one such write.
    price: Duration,
    /// When it will have paid for all so far.
    paid_until: Instant,
}

impl Interval {
    pub fn of(configured_ms: Option<u64>, logs_events: bool) -> Self {
        match configured_ms {
            Some(0) => Self::OnlyAtIdle,
            Some(pause) => Self::Fixed(Duration::from_millis(pause)),
            None if logs_events => Self::Budgeted,
            None => Self::Fixed(SHORTEST_PAUSE),
        }
    }
}

impl Situation {
    pub fn of(ledger: &Ledger) -> Self {
        if !ledger.is_working() {
            return Self::Resting;
        }
        let activities = analysis::activities(ledger).into_iter().map(|activity| (activity.state, activity.since));
        let is_wait = |kind| matches!(kind, WaitKind::Permission | WaitKind::Question | WaitKind::Retry);
        Self::Working(activities.filter(|(kind, _)| is_wait(*kind)).collect())
    }
}

impl Pace {
    pub fn new(interval: Interval, now: Instant) -> Self {
        Self { interval, last_write: None, situation: (Situation::Resting, now) }
    }

    pub fn observe(&mut self, situation: Situation, now: Instant) {
        if situation != self.situation.0 {
            self.situation = (situation, now);
        }
    }

    pub fn wrote(&mut self, began: Instant, bytes: u64, shows: Situation) {
        let price = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND).max(SHORTEST_PAUSE);
        let owed = self.last_write.as_ref().map_or(began, |last| last.paid_until.max(began));
        // A write at idle is due whatever the budget says, and leaves no debt beyond its own.
        let from = if shows == Situation::Resting { began } else { owed.min(began + price * WRITES_AHEAD) };
        self.last_write = Some(Write { began, shows, price, paid_until: from + price });
    }

    pub fn due(&self) -> Option<Instant> {
        let (situation, since) = &self.situation;
        match (self.interval, &self.last_write) {
            (Interval::OnlyAtIdle, _) => None,
            (_, None) => Some(*since),
            (Interval::Fixed(pause), Some(last)) => Some(last.began + pause),
            (Interval::Budgeted, Some(last)) if last.shows == *situation => Some(last.paid_until),
            (Interval::Budgeted, Some(last)) => {
                let affordable = last.paid_until.checked_sub(last.price * WRITES_AHEAD).unwrap_or(last.began);
                Some((last.began.max(*since) + SHORTEST_PAUSE).max(affordable).min(last.paid_until))
            }
        }
    }
}
