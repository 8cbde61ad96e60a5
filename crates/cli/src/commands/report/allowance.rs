//! Keeps the steps and text of a page within `--max-size`.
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
    Steps,
    Texts,
}

/// The JSON of each part, keyed by its kind and its run's position on the page. The last keys are dropped first.
pub type Parts = BTreeMap<(Part, usize), String>;

pub struct Allowance {
    bytes: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    parts: Parts,
    bytes: usize,
    /// The most important part that was dropped. No part that sorts after it is accepted any more.
    cut: Option<(Part, usize)>,
    /// Whether any part was left out.
    is_short: bool,
}

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, kept: Mutex::default() }
    }

    /// Returns whether the part is kept for now. `compose` is not called if the part is already known not to fit.
    pub fn offer<T: Serialize>(&self, part: Part, place: usize, compose: impl FnOnce() -> T) -> bool {
        let key = (part, place);
        if self.kept().is_past_the_cut(key) {
            return false;
        }
        let json = embeddable(&compose());
        let mut kept = self.kept();
        // A part that exceeds the limit by itself is refused here, so that it doesn't push out the later runs' parts.
        if json.len() > self.bytes || kept.is_past_the_cut(key) {
            kept.is_short = true;
            return false;
        }
        kept.bytes += json.len();
        kept.parts.insert(key, json);
        while kept.bytes > self.bytes
            && let Some((last, json)) = kept.parts.pop_last()
        {
            (kept.bytes, kept.cut, kept.is_short) = (kept.bytes - json.len(), Some(last), true);
        }
        !kept.is_past_the_cut(key)
    }

    /// What is kept, and whether anything was left out.
    pub fn finish(self) -> (Parts, bool) {
        let kept = std::mem::take(&mut *self.kept());
        (kept.parts, kept.is_short)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn is_past_the_cut(&self, key: (Part, usize)) -> bool {
        self.cut.is_some_and(|cut| key >= cut)
    }
}
