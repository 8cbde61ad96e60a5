//! The figures that a night's page needs from each run. The snapshot is dropped once they are taken, so that only a few
//! snapshots are in memory at a time.

use std::collections::{HashMap, HashSet};

use super::super::bilingual::Bilingual;
use super::super::places::Places;
use super::super::run::{ReportedRun, RunSummary, Terms};
use crate::Result;
use crate::clock;
use crate::language::{Language, word};
use crate::night::compare::Side;
use crate::night::studied::{ErrorSum, Studied, Study};
use metrics_core::command::effect;
use metrics_core::night::conditions::Conditions;
use metrics_core::night::errors::{self, RunError};
use metrics_core::night::fixes::Fate;
use metrics_core::price::Cost;
use metrics_core::snapshot::{BuildResult, MetricsOutput};
use metrics_core::why::savings::Saving;
use metrics_core::why::{Cause, FindingKind, Source};
use metrics_store::head::Head;
use metrics_store::runs::{Entry, Outcome};

pub struct Member {
    pub place: usize,
    pub id: String,
    pub job: Option<String>,
    pub batch: Option<String>,
    pub outcome: Outcome,
    pub list_cost: Cost,
    pub billed: Cost,
    pub savings: Vec<Saving>,
    pub findings: HashSet<(FindingKind, Option<Cause>)>,
    /// The run's sources, summed by kind.
    pub sources: Vec<Source>,
    /// The step of each failed build, and of each edit after the first of them, by the id of its call.
    pub call_steps: HashMap<String, usize>,
    pub compared: Option<Compared>,
    pub summary: Bilingual<RunSummary>,
    /// In English and Chinese.
    reasons: [String; 2],
}

pub struct Compared {
    /// 0 for an earlier run, 1 for a later one.
    pub place: usize,
    pub side: Side,
    /// Sharing renumbers digests and removes prompts, so only the stored run can tell whether they changed.
    pub stored_conditions: Conditions,
}

impl Member {
    /// `side` is the run's side of the comparison, if it is on one.
    pub fn read(entry: &Entry, place: usize, side: Option<usize>, terms: &Terms) -> Result<(Self, Studied)> {
        let stored = entry.files.load(terms.prices, clock::now())?;
        let stored_conditions = side.map(|_| Conditions::of(&stored.snapshot));
        let stored_errors = (!terms.with_text).then(|| errors::of_run(&stored.snapshot, terms.prices));
        let reported = ReportedRun::prepare(stored, terms)?;
        reported.offer_parts(place, terms.allowance);

        let ReportedRun { run, explanation, .. } = &reported;
        let (snapshot, header) = (&run.snapshot, &run.snapshot.header);
        let mut entry = entry.clone();
        (entry.head, entry.state) = (Head::of(snapshot), run.state);
        let mut studied = Studied { entry, study: Study::of(snapshot, explanation, terms.prices) };
        if let Some(stored) = stored_errors {
            studied.study.errors = without_text(stored, &studied.study.errors);
        }
        let compared = side.zip(stored_conditions).map(|(place, stored_conditions)| Compared {
            place,
            side: Side::of(run, explanation, terms.now),
            stored_conditions,
        });
        let member = Self {
            place,
            id: header.session_id.clone(),
            job: header.job.clone(),
            batch: header.batch.clone(),
            outcome: run.outcome(),
            list_cost: explanation.list_cost,
            billed: snapshot.digest.billed.into(),
            savings: explanation.savings(),
            findings: explanation.findings.iter().map(|finding| (finding.kind(), finding.cause())).collect(),
            sources: by_kind(&explanation.sources),
            call_steps: call_steps(snapshot),
            compared,
            summary: reported.summary(place),
            reasons: [Language::English, Language::Chinese].map(|language| language.speak(|| reported.reason())),
        };
        Ok((member, studied))
    }

    pub fn reason(&self) -> &str {
        word(&self.reasons[0], &self.reasons[1])
    }
}

fn by_kind(sources: &[Source]) -> Vec<Source> {
    let mut sums: Vec<Source> = Vec::new();
    for source in sources {
        match sums.iter_mut().find(|sum| sum.kind == source.kind) {
            Some(sum) => sum.absorb(source),
            None => sums.push(Source { name: None, target: None, ..source.clone() }),
        }
    }
    sums
}

fn call_steps(snapshot: &MetricsOutput) -> HashMap<String, usize> {
    let places = Places::of(snapshot);
    let failed = snapshot.builds.iter().rev().filter(|build| build.result == BuildResult::Failed);
    let since = failed.clone().map(|build| build.at).min();
    let calls =
        snapshot.all_steps().zip(1..).flat_map(|((_, step), number)| step.tools.iter().map(move |call| (call, number)));
    let edits =
        calls.filter(|(call, _)| since.is_some_and(|at| at <= call.start_time) && effect::edited_files(call).is_some());
    let builds = failed.filter_map(|build| Some((build.call_id.clone(), places.build(build)?)));
    edits.map(|(call, number)| (call.call_id.clone(), number)).chain(builds).collect()
}

/// Counts build errors for a page without text.
///
/// Errors without a code differ only in their messages, which sharing removes. So the counts and the keys that group
/// them come from the `stored` run. The keys are never shown: codes and messages come from the `shared` run.
fn without_text(stored: Vec<RunError>, shared: &[ErrorSum]) -> Vec<ErrorSum> {
    let wordings: HashMap<_, _> = shared.iter().map(|error| (&error.key, error)).collect();
    let worded = stored.into_iter().map(|RunError { key, count, list_cost, first_build, .. }| {
        let (code, message) =
            wordings.get(&key).map(|error| (error.code.clone(), error.message.clone())).unwrap_or_default();
        let fate = wordings.get(&key).map_or(Fate::Vanished, |error| error.fate.clone());
        ErrorSum { key, code, message, count, list_cost, first_build, fate }
    });
    worded.collect()
}
