//! Two batches, paired by job.

pub mod figures;
mod side;
mod verdict;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::Serialize;

pub use self::side::Side;
pub use self::verdict::{Basis, Verdict};

use self::figures::{Figure, Pairs, Unit};
use self::verdict::TOLERANCE;
use crate::clock;
use crate::context::Context;
use crate::error::Result;
use crate::language::Language;
use metrics_core::night::conditions::Difference;
use metrics_core::night::split::Split;
use metrics_core::snapshot::BuildResult;
use metrics_core::why;
use metrics_store::runs::{Entry, State};

const NO_JOB: &str = "(no job)";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub a: String,
    pub b: String,
    /// The worse ones first, and of those the gravest.
    pub jobs: Vec<Job>,
    pub only_in_a: Vec<String>,
    pub only_in_b: Vec<String>,
    /// Of the jobs in both.
    pub total: Pairs,
    /// The jobs in both that did not end in one of them. What they did not get to spend is no saving.
    pub cut_short: Vec<String>,
    /// `total`, less those.
    pub total_of_ended: Pairs,
    /// Only those that occur.
    pub verdicts: BTreeMap<Verdict, u64>,
    /// The sum over the jobs that have one.
    pub split: Option<Split>,
}

#[derive(Serialize)]
pub struct Job {
    pub job: String,
    /// What got worse, the gravest first, whatever the verdict.
    pub regressions: Vec<&'static str>,
    pub a: Side,
    pub b: Side,
    pub figures: Pairs,
    pub verdict: Verdict,
    pub basis: Basis,
    /// Of the change in list cost; `None` unless both sides ended and have a whole price.
    pub split: Option<Split>,
    /// The conditions that changed between the two last runs.
    pub changes: Vec<Difference>,
}

impl Comparison {
    /// Reads the runs of both sides. An unreadable one is a warning.
    pub fn read(context: &Context, names: [&str; 2], entries: [&[Entry]; 2]) -> Self {
        let (prices, language, now) = (context.prices(), Language::spoken(), clock::now());
        let side = |entry: &Entry| -> Result<Side> {
            let run = entry.files.load(prices, clock::now())?.up_to(now);
            Ok(language.speak(|| Side::of(&run, &why::explain(&run.snapshot, prices), now)))
        };
        let sides = |entries| {
            context
                .map_in_parallel("comparing", entries, side)
                .into_iter()
                .filter_map(|result| context.console.or_skip(result))
                .collect()
        };
        Self::between(names, entries.map(sides))
    }

    /// Each side has one entry per run, the most recently active first.
    pub fn between(names: [&str; 2], runs: [Vec<Side>; 2]) -> Self {
        let [a, mut b] = runs.map(by_job);
        let (mut jobs, mut only_in_a) = (Vec::new(), Vec::new());
        for (name, earlier) in a {
            match b.remove(&name) {
                Some(later) => jobs.push(Job::new(name, earlier, later)),
                None => only_in_a.push(name),
            }
        }
        jobs.sort_by(|left, right| {
            let graver = right.severity().partial_cmp(&left.severity()).unwrap_or(Ordering::Equal);
            left.verdict.cmp(&right.verdict).then(graver)
        });
        let mut verdicts = BTreeMap::new();
        for job in &jobs {
            *verdicts.entry(job.verdict).or_default() += 1;
        }
        let (ended, cut_short): (Vec<&Job>, Vec<_>) = jobs.iter().partition(|job| job.have_both_ended());
        let totals =
            |jobs: &[&Job]| Pairs::of(&total(jobs.iter().map(|job| &job.a)), &total(jobs.iter().map(|job| &job.b)));
        let splits = || jobs.iter().filter_map(|job| job.split);
        Self {
            a: names[0].into(),
            b: names[1].into(),
            only_in_a,
            only_in_b: b.into_keys().collect(),
            total: totals(&jobs.iter().collect::<Vec<_>>()),
            cut_short: cut_short.iter().map(|job| job.job.clone()).collect(),
            total_of_ended: totals(&ended),
            verdicts,
            split: splits().next().map(|_| splits().sum()),
            jobs,
        }
    }
}

impl Job {
    fn new(job: String, a: Side, b: Side) -> Self {
        let (verdict, basis) = verdict::judge(&a.attempts, &b.attempts);
        let figures = Pairs::of(&a.figures, &b.figures);
        let has_grown = |name| figures.get(name).growth().is_some_and(|growth| growth > TOLERANCE);
        let is_green = |side: &Side| side.build() == Some(BuildResult::Success);
        let regressions = [
            (a.state == State::Completed && !matches!(b.state, State::Completed | State::Running)).then_some("status"),
            (is_green(&a) && !is_green(&b)).then_some("build"),
            figures.get("failures").delta().is_some_and(|delta| delta > 0.0).then_some("failures"),
            has_grown("cost").then_some("cost"),
            has_grown("tokens").then_some("tokens"),
            has_grown("durationMs").then_some("time"),
        ];
        // Getting further takes more of everything.
        let got_further = (verdict, basis) == (Verdict::Better, Basis::Outcome);
        let mut changes = a.conditions.against(&b.conditions);
        changes.retain(|difference| difference.changed == Some(true));
        Self {
            regressions: regressions.into_iter().flatten().filter(|_| !got_further).collect(),
            split: a.split(&b),
            job,
            a,
            b,
            figures,
            verdict,
            basis,
            changes,
        }
    }

    pub fn have_both_ended(&self) -> bool {
        self.a.has_ended() && self.b.has_ended()
    }

    fn severity(&self) -> ([bool; 5], [f64; 2]) {
        let has = |name| self.regressions.contains(&name);
        (
            [has("status"), has("build"), has("failures"), has("cost") || has("tokens"), has("time")],
            ["listCost", "tokens"].map(|name| self.figures.get(name).delta().unwrap_or(0.0)),
        )
    }
}

fn by_job(runs: Vec<Side>) -> BTreeMap<String, Side> {
    let mut jobs = BTreeMap::<String, Side>::new();
    for run in runs.into_iter().rev() {
        let name = run.job.clone().unwrap_or_else(|| NO_JOB.into());
        let job = match jobs.remove(&name) {
            Some(earlier) => earlier.then(run),
            None => run,
        };
        jobs.insert(name, job);
    }
    jobs
}

fn total<'a>(jobs: impl Iterator<Item = &'a Side>) -> Vec<Figure> {
    // Different jobs' lines are different lines, so here they add up too.
    let recount = |figure: &Figure| Figure {
        unit: if figure.unit == Unit::Lines { Unit::Count } else { figure.unit },
        ..figure.clone()
    };
    let sum = jobs.map(|job| job.figures.iter().map(recount).collect::<Vec<_>>()).reduce(|mut sum, more| {
        figures::add(&mut sum, &more);
        sum
    });
    sum.unwrap_or_default()
}
