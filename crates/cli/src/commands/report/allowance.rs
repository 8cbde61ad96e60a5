//! Keeps a page within `--max-size`.
//!
//! Runs are prepared on several threads and finish in any order, so a part that was accepted can be dropped again
//! when a more important one arrives.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use super::script::embeddable;

/// The parts of a run that may be left out, the more important first: all text is dropped before any steps are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Details,
    Steps,
    Texts,
}

/// Runs are given room in groups of this many, so that a long history doesn't crowd out the latest runs' steps.
const GROUP: usize = 200;
/// At most what the tags around a part take.
const TAG_BYTES: usize = 70;
/// A table of the night may have one row for this many bytes of the limit, and always `LEAST_ROWS`.
const BYTES_PER_ROW: usize = 10_000;
const LEAST_ROWS: usize = 30;
/// The first run's findings stay however small the limit is.
const ALWAYS_KEPT: Key = (0, Part::Details, 0);

/// A run's group, the kind of part, and the run's position on the page.
type Key = (usize, Part, usize);

/// The JSON of each part. The last keys are dropped first.
pub type Parts = BTreeMap<Key, String>;

pub struct Allowance {
    bytes: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    parts: Parts,
    bytes: usize,
    /// The most important part that was dropped. No part that sorts after it is accepted any more.
    cut: Option<Key>,
    /// Whether any part was left out.
    is_short: bool,
}

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, kept: Mutex::default() }
    }

    /// Returns whether the part is kept for now. `compose` is not called if the part is already known not to fit.
    pub fn offer<T: Serialize>(&self, part: Part, place: usize, compose: impl FnOnce() -> T) -> bool {
        let key = (place / GROUP, part, place);
        if self.kept().is_past_the_cut(key) {
            return false;
        }
        let json = embeddable(&compose());
        let mut kept = self.kept();
        // A part that exceeds the limit by itself is refused here, so that it doesn't push out the later runs' parts.
        if (json.len() > self.bytes && key != ALWAYS_KEPT) || kept.is_past_the_cut(key) {
            kept.is_short = true;
            return false;
        }
        kept.bytes += json.len() + TAG_BYTES;
        kept.parts.insert(key, json);
        kept.shrink_to(self.bytes);
        !kept.is_past_the_cut(key)
    }

    /// How long a list of the night may be, if it grows with the number of jobs.
    pub fn most_rows(&self) -> usize {
        (self.bytes / BYTES_PER_ROW).max(LEAST_ROWS)
    }

    /// How many runs can be listed beside `other_bytes`, given what each takes. It is at least one. Past the first
    /// group the list leaves half of the room to the parts, if they need it.
    pub fn listed(&self, other_bytes: usize, sizes: impl Iterator<Item = usize>) -> usize {
        let kept = self.kept();
        let always = kept.parts.get(&ALWAYS_KEPT).map_or(0, |json| json.len() + TAG_BYTES);
        let room = self.bytes.saturating_sub(other_bytes + always);
        let share = room - (kept.bytes - always).min(room / 2);
        let mut taken = 0;
        let fitting = sizes.enumerate().take_while(|(index, size)| {
            taken += size;
            taken <= if *index < GROUP { room } else { share }
        });
        fitting.count().max(1)
    }

    /// What fits of the runs up to `last_place` beside the `other_bytes` of the rest of the page, and whether anything
    /// was left out.
    pub fn finish(self, other_bytes: usize, last_place: usize) -> (Parts, bool) {
        let mut kept = std::mem::take(&mut *self.kept());
        kept.parts.retain(|&(_, _, place), _| place <= last_place);
        kept.bytes = kept.parts.values().map(|json| json.len() + TAG_BYTES).sum();
        kept.shrink_to(self.bytes.saturating_sub(other_bytes));
        (kept.parts, kept.is_short)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn shrink_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some(last) = self.parts.last_entry().filter(|last| *last.key() != ALWAYS_KEPT)
        {
            let (key, json) = last.remove_entry();
            (self.bytes, self.cut, self.is_short) = (self.bytes - json.len() - TAG_BYTES, Some(key), true);
        }
    }

    fn is_past_the_cut(&self, key: Key) -> bool {
        self.cut.is_some_and(|cut| key >= cut)
    }
}
