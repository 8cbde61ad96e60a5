//! A run's build errors, told apart by code or else by wording, each with its share of what fixing them cost.

use crate::span::Span;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use crate::mask;
use crate::price::{Cost, Prices};
use crate::snapshot::{Build, BuildError, BuildResult, MetricsOutput, Millis};

/// Paths, then file names, then numbers.
static PARTICULARS: LazyLock<Regex> = LazyLock::new(|| {
    let path = r#"[^\s'"`()]*[/\\][^\s'"`()]*"#;
    let file = r"[\w-]+\.(?:e?ts|tsx|m?js|json5?|[ch](?:pp|c)?|kts?|java|rs|go|py|xml)\b";
    Regex::new(&format!("{path}|{file}|0x[0-9a-fA-F]+|[0-9]+")).expect("a valid pattern")
});

#[derive(Clone, Default)]
pub struct RunError {
    /// What all its occurrences have in common, in any run.
    pub key: String,
    pub code: Option<String>,
    /// Its most frequent wording; empty where no text is kept.
    pub message: String,
    /// Its messages in the last build that had it, if it has a code. One code can stand for quite different errors.
    pub last_wordings: BTreeSet<String>,
    pub count: u64,
    pub list_cost: Cost,
    /// The session and the call of the first build that had it.
    pub first_build: (String, String),
}

/// In the order in which they first occurred.
pub fn of_run(snapshot: &MetricsOutput, prices: Prices) -> Vec<RunError> {
    let failed: Vec<&Build> = snapshot.builds.iter().filter(|build| build.result == BuildResult::Failed).collect();
    if failed.is_empty() {
        return Vec::new();
    }
    let mut errors: IndexMap<String, (RunError, IndexMap<String, u64>)> = IndexMap::new();
    let (spans, cycles) = stretches(snapshot);
    // For each fix cycle, how often each error occurred in it.
    let mut occurrences: Vec<IndexMap<usize, u64>> = vec![IndexMap::new(); spans.len()];
    for (build, cycle) in failed.into_iter().zip(cycles) {
        let mut counts: IndexMap<usize, u64> = IndexMap::new();
        for error in build.all_errors() {
            let Some(key) = key(&error) else { continue };
            let entry = errors.entry(key.clone());
            let place = entry.index();
            let (known, wordings) = entry.or_insert_with(|| {
                let first_build = (build.session_id.clone(), build.call_id.clone());
                (RunError { key, code: error.code.clone(), first_build, ..RunError::default() }, IndexMap::new())
            });
            if !counts.contains_key(&place) {
                known.last_wordings.clear();
            }
            let has_message = error.code.is_some() && !error.message.is_empty();
            known.last_wordings.extend(has_message.then(|| mask::text(&error.message).into_owned()));
            if let Some(wording) = Some(error.message).filter(|message| !message.is_empty()).or(error.rule) {
                *wordings.entry(wording).or_default() += 1;
            }
            *counts.entry(place).or_default() += 1;
        }
        for (place, listed) in counts {
            let error = &mut errors[place].0;
            // A build lists only its first errors, but counts every code.
            let count =
                error.code.as_ref().and_then(|code| build.error_codes.get(code)).map_or(listed, |all| listed.max(*all));
            error.count = error.count.saturating_add(count);
            let sum = occurrences[cycle].entry(place).or_default();
            *sum = sum.saturating_add(count);
        }
    }
    for (cost, in_cycle) in cycle_costs(snapshot, &spans, prices).into_iter().zip(occurrences) {
        let whole: f64 = in_cycle.values().map(|count| *count as f64).sum();
        for (place, count) in in_cycle {
            errors[place].0.list_cost += Cost { known: cost.known * count as f64 / whole, ..cost };
        }
    }
    let worded = |(error, wordings): (RunError, IndexMap<String, u64>)| {
        let commonest = wordings.into_iter().rev().max_by_key(|(_, count)| *count);
        RunError { message: commonest.map(|(wording, _)| wording).unwrap_or_default(), ..error }
    };
    errors.into_values().map(worded).collect()
}

/// `None` where nothing is kept that tells the error from another.
pub(super) fn key(error: &BuildError) -> Option<String> {
    error.code.clone().or_else(|| general_wording(error)).or_else(|| error.rule.clone())
}

fn general_wording(error: &BuildError) -> Option<String> {
    // A key with its digits taken out would no longer be known for one.
    let message = mask::text(&error.message);
    let general = PARTICULARS.replace_all(&message, "#");
    Some(general.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|general| !general.is_empty())
}

/// The stretches of fixing, each from a failure to its tool's next build that did not fail, and the stretch of each
/// failure. They are worked out from the builds, since earlier releases stored longer cycles.
fn stretches(snapshot: &MetricsOutput) -> (Vec<Span>, Vec<usize>) {
    let (mut open, mut spans, mut places) = (HashMap::new(), Vec::new(), Vec::new());
    for build in &snapshot.builds {
        if build.result == BuildResult::Failed {
            places.push(*open.entry(&build.tool).or_insert_with(|| {
                spans.push(Span(build.at, Millis::MAX));
                spans.len() - 1
            }));
        } else if let Some(place) = open.remove(&build.tool) {
            spans[place].1 = build.at;
        }
    }
    (spans, places)
}

/// A step in the cycles of two tools is shared between them, so that no dollar counts twice.
fn cycle_costs(snapshot: &MetricsOutput, spans: &[Span], prices: Prices) -> Vec<Cost> {
    let mut steps: Vec<(Millis, Cost)> =
        prices.of_steps(snapshot).map(|(_, step, cost)| (step.start_time, cost)).collect();
    steps.sort_by_key(|(start, _)| *start);
    let begun_by = |time: Millis| steps.partition_point(|(start, _)| *start <= time);
    let ranges: Vec<_> = spans.iter().map(|span| begun_by(span.0)..begun_by(span.1.max(span.0))).collect();
    let mut sharers = vec![0.0; steps.len()];
    ranges.iter().cloned().flatten().for_each(|place| sharers[place] += 1.0);
    let share = |place: usize| Cost { known: steps[place].1.known / sharers[place], ..steps[place].1 };
    ranges.into_iter().map(|range| range.map(share).sum()).collect()
}
