//! Keeps the steps of a page within a size, whatever the order in which threads offer them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::words::embeddable;

/// What a page can do without. Every run's steps come before any run's text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Steps,
    Texts,
}

/// JSON by part and by its run's place on the page. Earlier places are kept first.
pub type Parts = BTreeMap<(Part, usize), String>;

pub struct Allowance {
    bytes: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    parts: Parts,
    bytes: usize,
    /// Nothing from here on fits.
    cut: Option<(Part, usize)>,
    is_short: bool,
}

impl Allowance {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, kept: Mutex::default() }
    }

    /// Returns whether the part is kept so far.
    pub fn offer(&self, part: Part, place: usize, compose: impl FnOnce() -> Value) -> bool {
        let key = (part, place);
        if self.kept().is_past_the_cut(key) {
            return false;
        }
        let json = embeddable(&compose());
        let mut kept = self.kept();
        // One giant must not cost the runs after it their steps.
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
