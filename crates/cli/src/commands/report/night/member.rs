//! The figures that a night's page needs from each run. The snapshot is dropped once they are taken, so that only a few
//! snapshots are in memory at a time.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::super::bilingual::Bilingual;
use super::super::places::Places;
use super::super::run::{ReportedRun, RunEntry, Terms};
use super::fix::Edits;
use crate::Result;
use crate::clock;
use crate::language::{Language, word};
use crate::night::compare::Side;
use crate::night::studied::{ErrorSum, Studied, Study};
use crate::view::Cell;
use metrics_core::night::conditions::Conditions;
use metrics_core::night::errors::{self, RunError};
use metrics_core::night::fixes::{self, Fate};
use metrics_core::price::Cost;
use metrics_core::snapshot::{BuildResult, MetricsOutput};
use metrics_core::why::{Cause, FindingKind, Source};
use metrics_store::head::Head;
use metrics_store::runs::{Entry, Outcome};

pub struct Member {
    pub place: usize,
    pub id: String,
    /// Its job, or else its title or its id.
    pub name: String,
    pub batch: Option<String>,
    pub outcome: Outcome,
    pub list_cost: Cost,
    pub findings: HashSet<(FindingKind, Option<Cause>)>,
    /// The run's sources, summed by kind.
    pub sources: Vec<Source>,
    /// The step of the first build that had each error, by the id of its call.
    pub first_builds: HashMap<String, usize>,
    pub edits: Edits,
    pub compared: Option<Box<Compared>>,
    pub entry: Bilingual<RunEntry>,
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
    pub fn read(
        entry: &Entry,
        place: usize,
        side: Option<usize>,
        is_counted: bool,
        terms: &Terms,
    ) -> Result<(Self, Studied)> {
        let stored = entry.files.load(terms.prices, clock::now())?;
        let stored_conditions = side.map(|_| Conditions::of(&stored.snapshot));
        let stored_errors = (!terms.with_text).then(|| {
            let fates = fixes::of_run(&stored.snapshot);
            (Edits::of(&stored.snapshot, fates.values(), false), errors::of_run(&stored.snapshot, terms.prices), fates)
        });
        let reported = ReportedRun::prepare(stored, terms)?;
        reported.offer_parts(place, terms.allowance);

        let ReportedRun { run, explanation, .. } = &reported;
        let (snapshot, header) = (&run.snapshot, &run.snapshot.header);
        let mut entry = entry.clone();
        (entry.head, entry.state) = (Head::of(snapshot), run.state);
        let mut studied = Studied { entry, study: Study::of(snapshot, explanation, terms.prices) };
        let edits = if let Some((edits, stored, fates)) = stored_errors {
            studied.study.errors = without_text(stored, fates, &studied.study.errors);
            edits
        } else {
            Edits::of(snapshot, studied.study.errors.iter().map(|error| &error.fate), true)
        };
        let compared = side.zip(stored_conditions).map(|(place, stored_conditions)| Compared {
            place,
            side: Side::of(run, explanation, terms.now),
            stored_conditions,
        });
        let member = Self {
            place,
            id: header.session_id.clone(),
            name: Cell::excerpt(header.job.as_ref().or(header.title.as_ref()).unwrap_or(&header.session_id)).text,
            batch: header.batch.clone(),
            outcome: run.outcome(),
            list_cost: explanation.list_cost,
            findings: explanation.findings.iter().map(|finding| (finding.kind(), finding.cause())).collect(),
            sources: by_kind(&explanation.sources),
            first_builds: first_builds(snapshot, &studied.study.errors),
            edits,
            compared: compared.map(Box::new),
            entry: reported.entry(place, is_counted),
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

fn first_builds(snapshot: &MetricsOutput, errors: &[ErrorSum]) -> HashMap<String, usize> {
    let (places, firsts) =
        (Places::of(snapshot), errors.iter().map(|error| &error.first_build.1).collect::<HashSet<_>>());
    let failed = snapshot.builds.iter().rev().filter(|build| build.result == BuildResult::Failed);
    let builds = failed.filter(|build| firsts.contains(&build.call_id));
    builds.filter_map(|build| Some((build.call_id.clone(), places.build(build)?))).collect()
}

/// Counts build errors for a page without text.
///
/// Errors without a code differ only in their messages, which sharing removes. So the counts and the keys that group
/// them come from the `stored` run. The keys are never shown: codes and messages come from the `shared` run.
/// The `fates` are the stored run's too, since only a command's text shows that it edited.
fn without_text(stored: Vec<RunError>, mut fates: BTreeMap<String, Fate>, shared: &[ErrorSum]) -> Vec<ErrorSum> {
    let wordings: HashMap<_, _> = shared.iter().map(|error| (&error.key, error)).collect();
    let worded = stored.into_iter().map(|RunError { key, last_wordings, count, list_cost, first_build, .. }| {
        let (code, message) =
            wordings.get(&key).map(|error| (error.code.clone(), error.message.clone())).unwrap_or_default();
        let mut fate = fates.remove(&key).unwrap_or(Fate::Stands);
        if let Fate::Fixed(fix) = &mut fate {
            fix.files.clear();
        }
        ErrorSum { key, code, message, last_wordings, count, list_cost, first_build, fate }
    });
    worded.collect()
}
