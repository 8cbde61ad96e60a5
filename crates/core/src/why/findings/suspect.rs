//! What detectors work from, and what they report.

use std::collections::BTreeMap;

use crate::why::account::Account;
use crate::why::context::Content;
use crate::why::finding::Subject;
use crate::why::run::CallPlace;

/// A finding that has yet to be priced.
pub struct Suspect<'a> {
    pub subject: Subject,
    /// In order, and never empty.
    pub steps: Vec<usize>,
    /// `None` for the tokens of what it claims.
    pub tokens: Option<f64>,
    /// It claims these, wherever they were carried.
    pub pieces: Vec<Content<'a>>,
    /// It claims what others leave of these.
    pub whole_steps: Vec<usize>,
}

/// How one result fared in the context.
#[derive(Clone, Copy, Default)]
pub struct Carried {
    /// On entry.
    pub tokens: f64,
    /// Summed over the requests that held it.
    pub total_tokens: f64,
    /// The first step that no longer held it.
    pub until: usize,
}

/// The results that entered a prompt.
pub type Results = BTreeMap<CallPlace, Carried>;

pub fn results(account: &Account) -> Results {
    let mut results = Results::new();
    for stay in &account.stays {
        if let Content::Result(place) = stay.content {
            let carried = results.entry(place).or_default();
            carried.tokens += if stay.is_new { stay.tokens } else { 0.0 };
            carried.total_tokens += account.of_stay(stay).tokens;
            carried.until = carried.until.max(stay.steps.end);
        }
    }
    results
}
