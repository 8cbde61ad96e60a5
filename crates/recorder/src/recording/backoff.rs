//! When to try a failing write again.

use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Backoff {
    due: Option<Instant>,
    /// The latest pause, while the failures last.
    pause: Option<Duration>,
}

impl Backoff {
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn fail(&mut self, now: Instant) {
        if self.due.is_none() {
            let pause = self.pause.map_or(FIRST_PAUSE, |pause| (pause * 2).min(LONGEST_PAUSE));
            (self.due, self.pause) = (Some(now + pause), Some(pause));
        }
    }

    /// Lets the next attempt come at once.
    pub fn lift(&mut self) {
        self.due = None;
    }

    /// Returns whether there had been failures.
    pub fn succeed(&mut self) -> bool {
        std::mem::take(self).pause.is_some()
    }
}
