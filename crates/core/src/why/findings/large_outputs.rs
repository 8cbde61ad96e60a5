//! Single results that weigh a lot.

use std::collections::HashSet;

use super::suspect::{Results, Suspect};
use crate::why::context::Content;
use crate::why::finding::{CallName, OutputPurpose, Subject};
use crate::why::run::PricedRun;

const LEAST_TOKENS: f64 = 10_000.0;

/// A result that one of `others` claims is theirs alone.
pub fn find<'a>(run: &PricedRun, results: &Results, others: &[Suspect]) -> Vec<Suspect<'a>> {
    let taken: HashSet<&Content> = others.iter().flat_map(|suspect| &suspect.pieces).collect();
    let large = results.iter().filter(|&(&place, carried)| {
        // No text has more tokens than bytes: then something that the record doesn't show came with it.
        let bytes = run.steps[place.0].step.shown_bytes(run.call(place)).unwrap_or(0);
        (LEAST_TOKENS..=bytes as f64).contains(&carried.tokens.round()) && !taken.contains(&Content::Result(place))
    });
    large
        .map(|(&place, carried)| Suspect {
            subject: Subject::LargeOutput {
                purpose: OutputPurpose::of(run.call(place)),
                call: CallName::of(run.call(place)),
                requests: (carried.total_tokens / carried.tokens).round() as u64,
            },
            steps: vec![place.0],
            tokens: Some(carried.tokens),
            pieces: vec![Content::Result(place)],
            whole_steps: Vec::new(),
        })
        .collect()
}
