//! The time, as a value, so that a test can make it up.

use std::time::Instant;

use metrics_core::snapshot::Millis;

#[derive(Clone, Copy)]
pub struct Now {
    /// Paces all writing, so that setting the system's clock changes nothing there.
    pub instant: Instant,
    pub wall: Millis,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), wall: metrics_store::now() }
    }
}
