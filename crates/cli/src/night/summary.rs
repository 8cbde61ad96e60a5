//! Many runs added up: how they came out, what they cost, why, and which build errors keep coming back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use chrono::NaiveDate;
use serde::Serialize;

use super::build_errors::{self, BuildError};
use super::hours::{self, Time};
use super::merit::{Member, Merit};
use super::providers::{self, Provider};
use super::resume;
use super::studied::{FindingSum, Slice, Studied};
use crate::language::words;
use crate::selection::rerun_key;
use crate::view::why::{self, advice};
use crate::view::{money, reason};
use metrics_core::price::Cost;
use metrics_core::snapshot::{Millis, Usage};
use metrics_core::why::savings::{self, Saving};
use metrics_core::why::{Cause, FindingKind};
use metrics_store::runs::{Entry, Outcome};

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Batch,
    Job,
    Model,
    Agent,
    Source,
    Provider,
    Host,
    Day,
    Week,
}

/// Its words are in the language spoken while it is made.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(flatten)]
    pub total: Tally,
    /// What all runs cost, over the number of green ones.
    pub list_cost_per_green: Option<Cost>,
    pub start_time: Option<Millis>,
    pub end_time: Option<Millis>,
    pub by: By,
    pub groups: Vec<Group>,
    pub time: Option<Time>,
    pub providers: Vec<Provider>,
    /// Best first, each for all runs of its host together.
    #[serde(serialize_with = "why::savings::serialize")]
    pub savings: Vec<Saving>,
    /// Dearest first.
    pub findings: Vec<Finding>,
    /// In most runs first.
    pub build_errors: Vec<BuildError>,
    /// Each job's latest run; what needs a person comes first.
    pub latest: Vec<Latest>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub runs: u64,
    /// Only those that occur.
    pub outcomes: BTreeMap<Outcome, u64>,
    #[serde(flatten)]
    pub usage: Usage,
    /// `cost`, with what the host left unpriced marked as missing.
    #[serde(skip)]
    pub billed: Cost,
    /// Runs for which the host gave a bill.
    #[serde(skip)]
    pub billed_runs: u64,
    pub list_cost: Cost,
    pub list_cost_is_estimate: bool,
    /// Runs of which some or all has no price.
    pub unpriced_runs: u64,
    /// Runs that may have spent more than was recorded.
    pub runs_with_gaps: u64,
}

#[derive(Serialize)]
pub struct Group {
    pub key: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(flatten)]
    pub merit: Merit,
    /// By week only, and only if the week before has runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

/// This week's figures less those of the week before. Each is unknown unless both weeks have it, and a cost unless all has a price.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub list_cost: Option<f64>,
    pub green_rate: Option<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub kind: FindingKind,
    pub cause: Option<Cause>,
    pub runs: u64,
    pub list_cost: Cost,
    pub count: u64,
    pub tokens: u64,
    /// The run in which it cost most.
    pub session_id: String,
    pub advice: &'static str,
    #[serde(skip)]
    pub has_remedy: bool,
    /// The job of the run in which it cost most.
    pub job: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Latest {
    pub job: Option<String>,
    pub batch: Option<String>,
    pub session_id: String,
    pub outcome: Outcome,
    pub needs_look: bool,
    /// It quotes text.
    pub reason: String,
    #[serde(skip)]
    pub reason_without_text: String,
    /// The command that goes on with a run that did not finish.
    pub resume: Option<String>,
    /// It was going round in a loop, which it would take up again.
    pub would_loop: bool,
}

impl Summary {
    /// `runs` come most recently active first.
    pub fn of(runs: &[Studied], by: By, now: Millis) -> Self {
        let mut total = Tally::default();
        for run in runs {
            total.add(&run.entry, run.study.slices.iter());
        }
        let headers = || runs.iter().map(|run| &run.entry.head.header);
        let (greens, latest) = (total.outcomes.get(&Outcome::Green), latest(runs, now));
        let unresolved = latest.iter().filter(|run| run.outcome != Outcome::Green);
        Self {
            list_cost_per_green: greens
                .map(|&greens| Cost { known: total.list_cost.known / greens as f64, ..total.list_cost }),
            total,
            start_time: headers().map(|header| header.start_time).min(),
            end_time: headers().map(|header| header.end_time).max(),
            by,
            groups: groups(runs, by, &latest),
            time: hours::of(runs),
            providers: providers::of(runs),
            savings: savings::best(runs.iter().map(|run| &run.study.replay)),
            findings: findings(runs),
            build_errors: build_errors::of(runs, &unresolved.map(|run| &run.session_id).collect()),
            latest,
        }
    }
}

impl Tally {
    /// What was billed, in words; `None` where that would only repeat the cost.
    pub fn bill(&self) -> Option<String> {
        let (some, all) = (self.billed_runs, self.runs);
        if !money::bill_differs(self.list_cost, self.billed) {
            return None;
        } else if some == all {
            return Some(money::text(self.billed));
        }
        let amount = money::text(Cost::exact(self.billed.known));
        Some(words!(
            "{amount} for {some} of the {all} runs; the others have no bill",
            "{all} 次运行中的 {some} 次共 {amount}，其余没有账单"
        ))
    }

    /// Adds one run, or the part of it that is in `slices`.
    fn add<'a>(&mut self, run: &Entry, slices: impl Iterator<Item = &'a Slice>) {
        // Nothing tells in which slice a gap lies.
        let has_gap = !run.head.digest.gaps.is_empty();
        let mut list_cost = Cost { has_gap, ..Cost::ZERO };
        let mut billed = list_cost;
        self.runs_with_gaps += u64::from(has_gap);
        for slice in slices {
            self.usage = self.usage.plus(slice.usage);
            billed += slice.billed;
            list_cost += slice.list_cost;
        }
        self.runs += 1;
        self.billed += billed;
        self.billed_runs += u64::from(billed.known > 0.0);
        *self.outcomes.entry(run.outcome()).or_default() += 1;
        self.unpriced_runs += u64::from(list_cost.is_partial);
        self.list_cost += list_cost;
        self.list_cost_is_estimate = self.list_cost.is_estimate;
    }
}

impl Finding {
    /// Whether a first screen shows it: a user can act on it, and it is no small share of `total`.
    pub fn is_notable(&self, total: &Tally) -> bool {
        self.has_remedy
            && self.list_cost.usd().is_none_or(|usd| usd > 0.0 && savings::is_notable(usd, total.list_cost.known))
    }
}

impl By {
    fn key(self, run: &Entry, slice: &Slice) -> Option<String> {
        let header = &run.head.header;
        match self {
            Self::Batch => header.batch.clone(),
            Self::Job => header.job.clone(),
            Self::Source => Some(header.source.clone()),
            Self::Provider => slice.provider().map(String::from),
            Self::Host => Some(match &header.host_version {
                Some(version) => format!("{} {version}", header.source),
                None => header.source.clone(),
            }),
            Self::Model => slice.model.clone(),
            Self::Agent => slice.agent.clone(),
            Self::Day => Some(slice.day.clone()),
            Self::Week => Some(slice.day.parse::<NaiveDate>().ok()?.format("%G-W%V").to_string()),
        }
    }
}

pub fn groups(runs: &[Studied], by: By, latest: &[Latest]) -> Vec<Group> {
    // With each key's tally, the place of its most recent run.
    let mut tallies: BTreeMap<Option<String>, (usize, Tally)> = BTreeMap::new();
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (place, run) in runs.iter().enumerate() {
        let mut slices: BTreeMap<_, Vec<&Slice>> = BTreeMap::new();
        run.study.slices.iter().for_each(|slice| slices.entry(by.key(&run.entry, slice)).or_default().push(slice));
        // A helper's few steps did not make the build pass.
        let lead = matches!(by, By::Model | By::Provider | By::Agent).then(|| dearest_part(&slices)).flatten();
        for (key, slices) in slices {
            let (_, tally) = tallies.entry(key.clone()).or_insert_with(|| (place, Tally::default()));
            tally.add(&run.entry, slices.iter().copied());
            let judged = match &lead {
                Some(lead) => (*lead == key).then(|| run.study.slices.iter().map(|slice| slice.list_cost).sum()),
                None => Some(slices.iter().map(|slice| slice.list_cost).sum()),
            };
            members.entry(key).or_default().push(Member { run: &run.entry, slices, judged });
        }
    }
    let mut groups: Vec<_> = tallies.into_iter().collect();
    let spend = |tally: &Tally| Reverse((tally.list_cost.known.to_bits(), tally.usage.total_tokens()));
    match by {
        By::Day | By::Week => {}
        By::Batch => groups.sort_by_key(|(_, (place, _))| Reverse(*place)),
        By::Model | By::Agent | By::Source | By::Provider | By::Host => {
            groups.sort_by_key(|(_, (_, tally))| spend(tally));
        }
        By::Job => {
            let outcomes: BTreeMap<_, _> =
                latest.iter().rev().map(|run| (&run.job, (!run.needs_look, run.outcome))).collect();
            groups.sort_by_key(|(job, (_, tally))| (outcomes.get(job).copied(), spend(tally)));
        }
    }
    let mut groups: Vec<_> = (groups.into_iter())
        .map(|(key, (_, tally))| Group { merit: Merit::of(&members[&key]), key, tally, change: None })
        .collect();
    if by == By::Week {
        for place in 1..groups.len() {
            groups[place].change = change(&groups[place - 1], &groups[place]);
        }
    }
    groups
}

/// The key on which a run spent the most dollars, and then the most tokens. Of equals it is the first.
fn dearest_part<K: Clone>(parts: &BTreeMap<K, Vec<&Slice>>) -> Option<K> {
    let spend = |slices: &[&Slice]| {
        let usd = slices.iter().map(|slice| slice.list_cost).sum::<Cost>().usd().unwrap_or(0.0);
        (usd.to_bits(), slices.iter().map(|slice| slice.usage).sum::<Usage>().total_tokens())
    };
    parts.iter().rev().max_by_key(|(_, slices)| spend(slices)).map(|(key, _)| key.clone())
}

fn change(before: &Group, week: &Group) -> Option<Change> {
    let monday = |group: &Group| NaiveDate::parse_from_str(&format!("{}-1", group.key.as_ref()?), "%G-W%V-%u").ok();
    let cost = |group: &Group| group.tally.list_cost.whole();
    ((monday(week)? - monday(before)?).num_days() == 7).then(|| Change {
        list_cost: cost(week).zip(cost(before)).map(|(now, then)| now - then),
        green_rate: week.merit.green_rate.zip(before.merit.green_rate).map(|(now, then)| now - then),
    })
}

fn latest(runs: &[Studied], now: Millis) -> Vec<Latest> {
    let mut jobs = HashSet::new();
    let is_latest = |run: &&Studied| rerun_key(&run.entry.head.header).is_none_or(|job| jobs.insert(job));
    let describe = |Studied { entry: run, study }: &Studied| {
        let header = &run.head.header;
        let (job, batch, session_id) = (header.job.clone(), header.batch.clone(), header.session_id.clone());
        let outcome = run.outcome();
        let is_unfinished = outcome.is_unfinished();
        Latest {
            job,
            batch,
            session_id,
            outcome,
            needs_look: run.needs_look(),
            reason: reason::reason(&run.head, run.state, now),
            reason_without_text: reason::without_text(&run.head, run.state, now),
            resume: resume::command(header).filter(|_| is_unfinished && !study.is_wrapped),
            would_loop: is_unfinished && (study.ends_in_loop || run.head.digest.r#loop.is_some()),
        }
    };
    let mut latest: Vec<_> = runs.iter().filter(is_latest).map(describe).collect();
    latest.sort_by_key(|run| (!run.needs_look, run.outcome));
    latest
}

fn findings(runs: &[Studied]) -> Vec<Finding> {
    let mut kinds: BTreeMap<_, Vec<(&Entry, &FindingSum)>> = BTreeMap::new();
    for run in runs {
        run.study
            .findings
            .iter()
            .for_each(|sum| kinds.entry((sum.kind, sum.cause)).or_default().push((&run.entry, sum)));
    }
    let sum = |((kind, cause), found): (_, Vec<(&Entry, &FindingSum)>)| {
        let (mut by_run, mut by_remedy) = (BTreeMap::<_, (f64, u64)>::new(), BTreeMap::<_, (f64, u64)>::new());
        for (entry, sum) in &found {
            let of_remedy = sum.remedy.map(|remedy| by_remedy.entry(remedy).or_default());
            for total in of_remedy.into_iter().chain([by_run.entry(&entry.head.header.session_id).or_default()]) {
                *total = (total.0 + sum.list_cost.known, total.1.saturating_add(sum.tokens));
            }
        }
        let (runs, remedy) = (by_run.len() as u64, dearest(by_remedy));
        let session_id = dearest(by_run)?.clone();
        let mut headers = found.iter().map(|(entry, _)| &entry.head.header);
        Some(Finding {
            job: headers.find(|header| header.session_id == session_id)?.job.clone(),
            kind,
            cause,
            runs,
            list_cost: found.iter().map(|(_, sum)| sum.list_cost).sum(),
            count: found.iter().map(|(_, sum)| sum.count).sum(),
            tokens: found.iter().map(|(_, sum)| sum.tokens).fold(0, u64::saturating_add),
            session_id,
            advice: advice::of_remedy(remedy),
            has_remedy: remedy.is_some(),
        })
    };
    let mut findings: Vec<Finding> = kinds.into_iter().filter_map(sum).collect();
    findings.sort_by_key(|finding| Reverse((finding.list_cost.known.to_bits(), finding.tokens)));
    findings
}

/// The key with the most dollars, and then the most tokens.
fn dearest<K>(totals: BTreeMap<K, (f64, u64)>) -> Option<K> {
    totals.into_iter().max_by_key(|(_, (usd, tokens))| (usd.to_bits(), *tokens)).map(|(key, _)| key)
}
