//! Turns the JSON that one instance has sent into the events that are recorded.

mod halves;
mod scripts;
#[cfg(test)]
mod tests;

pub use self::halves::Halves;
use self::scripts::{Arrival, Scripts};
use super::{Unreadable, bulk};
use crate::snapshot::Millis;

#[derive(Default)]
pub struct Bridge {
    halves: Halves,
    scripts: Scripts,
}

impl Bridge {
    /// The events to record now that `json` has arrived, each with its own time of arrival. That is usually just this
    /// one, but a script's calls wait for an event of their script.
    pub fn read(&mut self, json: String, at: Millis) -> Result<Vec<Arrival>, Unreadable> {
        let mut passed = Vec::new();
        self.scripts.pass(bulk::slim(self.halves.parse(json)?), at, &mut passed);
        Ok(passed)
    }
}
