//! Cuts the chosen runs down to their scopes. Only a run that reaches beyond its scope is read.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::clock;
use crate::context::Context;
use metrics_store::head::Head;
use metrics_store::runs::{Entry, LoadError};

impl Context<'_> {
    /// One entry for each batch of each run.
    pub fn by_batch(&self, entries: &[Entry]) -> Vec<Entry> {
        let parts = entries.iter().flat_map(|entry| {
            let spans = entry.head.header.batch_spans();
            let batches: BTreeSet<&str> = spans.iter().map(|(batch, _)| batch.unwrap_or("")).collect();
            let is_split = batches.len() > 1;
            batches.into_iter().map(move |batch| {
                let mut part = entry.clone();
                if is_split {
                    part.files.scope.batch = Some(batch.into());
                }
                part
            })
        });
        self.cut_to_scope(parts.collect())
    }

    /// The most recently active come first. A run that did no work in its scope is left out.
    pub(super) fn cut_to_scope(&self, entries: Vec<Entry>) -> Vec<Entry> {
        let (mut kept, beyond): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.files.scope.takes_all(&entry.head.header));
        let prices = self.prices();
        let parts = self.map_in_parallel("reading", &beyond, |entry| -> Result<_, LoadError> {
            let run = entry.files.load_if_in_scope(prices, clock::now())?;
            Ok(run.map(|run| Entry {
                head: Head::of(&run.snapshot),
                state: run.state,
                is_settled: false,
                ..entry.clone()
            }))
        });
        for (whole, part) in beyond.into_iter().zip(parts) {
            // One that can't be read stays, so that a gate fails on it.
            kept.extend(self.console.or_skip(part).unwrap_or(Some(Entry { is_settled: false, ..whole })));
        }
        kept.sort_by_key(|entry| Reverse((entry.head.header.end_time, entry.head.header.start_time)));
        kept
    }
}
