//! How much was asked of each provider, and which of its limits were hit. No limit is guessed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::studied::Studied;
use metrics_core::snapshot::Millis;

/// Plans commonly meter their use over five hours.
const WINDOW: Millis = 5 * 3_600_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    #[serde(rename = "provider")]
    pub name: Option<String>,
    pub requests: usize,
    pub tokens: Option<u64>,
    pub busiest_window: Option<Window>,
    pub limits: Vec<Limit>,
}

#[derive(Serialize)]
pub struct Window {
    pub start: Millis,
    pub requests: usize,
    pub tokens: u64,
    pub jobs: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    pub at: Millis,
    pub resets_at: Option<Millis>,
    /// Those that it refused, whether they waited or ended.
    pub jobs: BTreeSet<String>,
}

/// When it began, its tokens, and its job.
type Request<'a> = (Millis, u64, &'a str);

#[derive(Default)]
struct Seen<'a> {
    requests: Vec<Request<'a>>,
    tokens: Option<u64>,
    hits: Vec<(Millis, Option<Millis>, &'a str)>,
}

/// Most tokens first.
pub fn of(runs: &[Studied]) -> Vec<Provider> {
    let mut all: BTreeMap<Option<&str>, Seen> = BTreeMap::new();
    for run in runs {
        let job = run.name();
        for slice in &run.study.slices {
            let seen = all.entry(slice.provider()).or_default();
            seen.requests.extend(slice.pace.requests.iter().map(|&(at, tokens)| (at, tokens, job)));
            seen.tokens = seen.tokens.into_iter().chain(slice.usage.total_tokens()).reduce(u64::saturating_add);
        }
        for hit in &run.study.quota_hits {
            all.entry(hit.provider.as_deref()).or_default().hits.push((hit.at, hit.resets_at, job));
        }
    }
    let used = all.into_iter().filter(|(_, seen)| !seen.requests.is_empty() || !seen.hits.is_empty());
    let mut providers: Vec<_> = used
        .map(|(name, mut seen)| {
            seen.requests.sort_unstable();
            seen.hits.sort_unstable();
            Provider {
                name: name.map(String::from),
                requests: seen.requests.len(),
                tokens: seen.tokens,
                busiest_window: busiest(&seen.requests),
                limits: limits(&seen.hits),
            }
        })
        .collect();
    providers.sort_by_key(|provider| Reverse(provider.tokens));
    providers
}

/// The five hours with the most tokens.
fn busiest(requests: &[Request]) -> Option<Window> {
    let (mut end, mut sum, mut best) = (0, 0_u64, None);
    for (place, &(start, own, _)) in requests.iter().enumerate() {
        while let Some(next) = requests.get(end).filter(|next| next.0.saturating_sub(start) < WINDOW) {
            (end, sum) = (end + 1, sum.saturating_add(next.1));
        }
        best = best.max(Some((sum, Reverse(place), end)));
        sum = sum.saturating_sub(own);
    }
    let (tokens, Reverse(first), last) = best?;
    let inside = &requests[first..last];
    let jobs: BTreeSet<_> = inside.iter().map(|request| request.2).collect();
    Some(Window { start: inside.first()?.0, requests: inside.len(), tokens, jobs: jobs.len() })
}

/// Refusals are of one limit if their resets are within a minute, or where none was given, their times within an hour.
fn limits(hits: &[(Millis, Option<Millis>, &str)]) -> Vec<Limit> {
    let mut limits: Vec<Limit> = Vec::new();
    for &(at, resets_at, job) in hits {
        let is_same = |limit: &&mut Limit| match (limit.resets_at, resets_at) {
            (Some(known), Some(given)) => known.abs_diff(given) <= 60_000,
            (None, None) => limit.at.abs_diff(at) <= 3_600_000,
            _ => false,
        };
        if let Some(limit) = limits.iter_mut().rfind(is_same) {
            limit.jobs.insert(job.to_owned());
        } else {
            limits.push(Limit { at, resets_at, jobs: [job.to_owned()].into() });
        }
    }
    limits
}
