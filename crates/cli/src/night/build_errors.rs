//! The build errors of many runs, who got rid of each, and who still has it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::studied::{ErrorSum, Studied};
use metrics_core::night::fixes::{Fate, Fix};
use metrics_core::price::Cost;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BuildError {
    pub code: Option<String>,
    /// Its wording in most runs. It is text.
    pub message: Option<String>,
    pub count: u64,
    pub runs: u64,
    pub jobs: u64,
    pub list_cost: Cost,
    pub job_names: BTreeSet<String>,
    /// The latest run that had it, and the call of that run's first build with it.
    pub session_id: String,
    pub call_id: String,
    /// Fewest edits first.
    pub fixes: Vec<JobFix>,
    /// The jobs whose latest run still has it.
    pub stalled_jobs: BTreeSet<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobFix {
    pub job: Option<String>,
    pub session_id: String,
    /// The error as that run had it. It is text.
    pub message: Option<String>,
    #[serde(flatten)]
    pub edits: Fix,
    /// The stalled jobs whose error was worded the same, and for which there is no shorter fix.
    pub applies_to: BTreeSet<String>,
    #[serde(skip)]
    pub directory: Option<String>,
}

impl BuildError {
    /// The shortest fix that applies to a stalled job, or else the shortest of all.
    pub fn best_fix(&self) -> Option<&JobFix> {
        self.fixes.iter().find(|fix| !fix.applies_to.is_empty()).or(self.fixes.first())
    }
}

/// In most runs first. `unresolved` has the id of each job's latest run, unless that is green.
pub fn of(runs: &[Studied], unresolved: &HashSet<&String>) -> Vec<BuildError> {
    let mut kinds: BTreeMap<&str, Vec<(&Studied, &ErrorSum)>> = BTreeMap::new();
    for run in runs {
        run.study.errors.iter().for_each(|sum| kinds.entry(&sum.key).or_default().push((run, sum)));
    }
    let mut errors: Vec<BuildError> = kinds.values().map(|found| of_kind(found, unresolved)).collect();
    errors.sort_by_key(|error| Reverse((error.runs, error.list_cost.known.to_bits(), error.count)));
    errors
}

fn of_kind(found: &[(&Studied, &ErrorSum)], unresolved: &HashSet<&String>) -> BuildError {
    let mut wordings: BTreeMap<&str, u64> = BTreeMap::new();
    for (_, sum) in found.iter().filter(|(_, sum)| !sum.message.is_empty()) {
        *wordings.entry(&sum.message).or_default() += 1;
    }
    let job_names: BTreeSet<_> = found.iter().filter_map(|(run, _)| run.entry.head.header.job.clone()).collect();
    let stalled = found.iter().filter(|(run, sum)| {
        matches!(sum.fate, Fate::Stands) && unresolved.contains(&run.entry.head.header.session_id)
    });
    let mut fixes: Vec<_> = found.iter().filter_map(|(run, sum)| Some((fix(run, sum)?, *sum))).collect();
    fixes.sort_by_key(|(fix, _)| fix.edits.call_ids.len());
    // A job is told of the shortest fix for each of its wordings, so the lists grow no faster than the jobs.
    let mut shortest: BTreeMap<Option<&String>, usize> = BTreeMap::new();
    for (place, (_, sum)) in fixes.iter().enumerate().rev() {
        shortest.extend(wordings_of(sum).map(|wording| (wording, place)));
    }
    for (run, sum) in stalled.clone() {
        for &place in wordings_of(sum).filter_map(|wording| shortest.get(&wording)) {
            fixes[place].0.applies_to.insert(run.name().into());
        }
    }
    let (newest, first) = found[0];
    BuildError {
        code: first.code.clone(),
        message: wordings.into_iter().rev().max_by_key(|(_, runs)| *runs).map(|(message, _)| message.into()),
        count: found.iter().map(|(_, sum)| sum.count).fold(0, u64::saturating_add),
        runs: found.len() as u64,
        jobs: job_names.len() as u64,
        list_cost: found.iter().map(|(_, sum)| sum.list_cost).sum(),
        job_names,
        session_id: newest.entry.head.header.session_id.clone(),
        call_id: first.first_build.1.clone(),
        fixes: fixes.into_iter().map(|(fix, _)| fix).collect(),
        stalled_jobs: stalled.map(|(run, _)| run.name().into()).collect(),
    }
}

/// Without wordings, an error's key is all that tells it from others.
fn wordings_of(sum: &ErrorSum) -> impl Iterator<Item = Option<&String>> {
    sum.last_wordings.iter().map(Some).chain(sum.last_wordings.is_empty().then_some(None))
}

fn fix(run: &Studied, sum: &ErrorSum) -> Option<JobFix> {
    let (Fate::Fixed(edits), header) = (&sum.fate, &run.entry.head.header) else { return None };
    Some(JobFix {
        job: header.job.clone(),
        session_id: header.session_id.clone(),
        message: Some(sum.message.clone()).filter(|message| !message.is_empty()),
        edits: edits.clone(),
        applies_to: BTreeSet::new(),
        directory: header.directory.clone(),
    })
}
