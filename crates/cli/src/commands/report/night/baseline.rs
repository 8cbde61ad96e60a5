//! Compares a night's runs with those of an earlier batch, the baseline.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::super::Report;
use super::super::table::Table;
use super::super::wording::outcome_cell;
use super::member::Member;
use crate::commands::diff::batches;
use crate::language::word;
use crate::night::compare::Comparison;
use crate::view::text;
use crate::{Context, Error, Result};
use metrics_core::mask;
use metrics_core::night::conditions::Difference;
use metrics_core::snapshot::Millis;
use metrics_store::runs::Entry;

/// The columns of `diff --batch` that the page shows after the job: verdict, outcome, cost and its change, tokens and
/// time. They count from the last, since the bills before them are there only if they differ.
const COLUMNS: [usize; 6] = [4, 3, 2, 1, 7, 6];
/// A cell that names jobs grows with their number, so it is cut to this many columns.
const MOST_COLUMNS: usize = 1000;

/// A run's id, and the start and the number of steps of the part that is meant.
type PartKey = (String, Millis, u64);

pub fn part_key(entry: &Entry) -> PartKey {
    (entry.files.id.clone(), entry.head.header.start_time, entry.head.totals.steps)
}

pub struct Baseline {
    /// The runs of both sides. One that went on from one batch to the other is there twice, a part each time.
    pub compared: Vec<Entry>,
    /// The earlier runs, and the later ones.
    sides: [HashSet<PartKey>; 2],
}

/// The tables of `diff --batch`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchComparison {
    /// The name of the earlier side.
    a: String,
    /// The name of the later side.
    b: String,
    jobs: Option<Table>,
    /// How many jobs the table had no room for.
    jobs_left_out: usize,
    details: Vec<Table>,
}

impl Baseline {
    /// Takes the batch that `--baseline` names. Without the flag, takes the second latest batch among `chosen`.
    pub fn choose(report: &Report, context: &Context, all: &[Entry], chosen: &[Entry]) -> Result<Option<Self>> {
        let chosen = context.by_batch(chosen);
        let batch_of = |entry: &Entry| entry.head.header.batch.clone();
        let (earlier, later): (Vec<Entry>, Vec<&Entry>) = if let Some(batch) = &report.baseline {
            let earlier = context.narrow(all, &report.filter.for_baseline(batch))?;
            let later: Vec<_> = chosen.iter().filter(|entry| batch_of(entry).as_ref() != Some(batch)).collect();
            if later.is_empty() {
                return Err(Error(format!("every run that matches is in the baseline `{batch}`: choose later ones")));
            }
            (earlier, later)
        } else {
            let [latest, before, ..] = latest_begun_first(&chosen)[..] else { return Ok(None) };
            let of = |batch| chosen.iter().filter(move |entry| entry.head.header.batch.as_ref() == Some(batch));
            (of(before).cloned().collect(), of(latest).collect())
        };
        let sides = [earlier.iter().map(part_key).collect(), later.iter().copied().map(part_key).collect()];
        Ok(Some(Self { compared: later.into_iter().cloned().chain(earlier).collect(), sides }))
    }

    pub fn side_of(&self, entry: &Entry) -> Option<usize> {
        self.sides.iter().position(|ids| ids.contains(&part_key(entry)))
    }
}

/// Batches are ordered by their first runs, so that a late rerun in an old batch doesn't make it the latest.
fn latest_begun_first(entries: &[Entry]) -> Vec<&String> {
    let mut starts: IndexMap<&String, Millis> = IndexMap::new();
    for header in entries.iter().map(|entry| &entry.head.header) {
        if let Some(batch) = &header.batch {
            let start = starts.entry(batch).or_insert(header.start_time);
            *start = header.start_time.min(*start);
        }
    }
    starts.sort_by(|_, left, _, right| right.cmp(left));
    starts.into_keys().collect()
}

/// Returns `None` unless both sides have runs.
pub fn comparison(members: &[Member], most_rows: usize) -> Option<BatchComparison> {
    let compared = || members.iter().filter_map(|member| Some((member, member.compared.as_ref()?)));
    let of = |place| compared().filter(move |(_, compared)| compared.place == place);
    let [Some(a), Some(b)] = [0, 1].map(|place| name(of(place).map(|(member, _)| member))) else { return None };
    let sides = [0, 1].map(|place| {
        let sides = of(place).map(|(member, compared)| {
            let mut side = compared.side.clone();
            side.reason = member.reason().into();
            side
        });
        sides.collect()
    });
    let mut comparison = Comparison::between([&a, &b], sides);
    let stored: HashMap<_, _> =
        compared().map(|(member, compared)| ((compared.place, &member.id), &compared.stored_conditions)).collect();
    for job in &mut comparison.jobs {
        let [before, after] = [(0, &job.a), (1, &job.b)]
            .map(|(place, side)| side.sessions.last().and_then(|id| stored.get(&(place, id))));
        let truths = before.zip(after).map(|(before, after)| before.against(after)).unwrap_or_default();
        let pairs = truths.into_iter().zip(job.a.conditions.against(&job.b.conditions));
        job.changes = pairs.filter(|(truth, _)| truth.changed == Some(true)).map(shareable).collect();
    }

    let mut sections = batches::sections(&comparison, None).into_iter();
    let jobs = sections.next().and_then(|mut jobs| {
        let columns: Vec<_> = std::iter::once(0).chain(COLUMNS.map(|back| jobs.headers.len() - back)).collect();
        jobs.headers = columns.iter().map(|&column| jobs.headers[column]).collect();
        jobs.rows.truncate(most_rows);
        for (row, job) in jobs.rows.iter_mut().zip(&comparison.jobs) {
            row.cells = columns.iter().map(|&column| row.cells[column].clone()).collect();
            row.cells[2] = outcome_cell(job.a.outcome, job.b.outcome);
        }
        Table::linking_runs(&jobs, comparison.jobs.iter().map(|job| job.b.sessions.last().cloned()))
    });
    // The night says once that its costs are estimates.
    let details = sections.filter(|section| !section.title.is_empty()).filter_map(|mut section| {
        section.shorten_cells(MOST_COLUMNS);
        Table::of(&section)
    });
    let (details, jobs_left_out) = (details.collect(), comparison.jobs.len().saturating_sub(most_rows));
    Some(BatchComparison { a, b, jobs, jobs_left_out, details })
}

/// Names a side after its batch, if all its runs are in the same one. Returns `None` for a side without runs.
fn name<'a>(mut side: impl Iterator<Item = &'a Member>) -> Option<String> {
    let batch = side.next()?.batch.as_ref();
    let shared = batch.filter(|_| side.all(|member| member.batch.as_ref() == batch));
    Some(shared.map_or(word("the other runs", "其余运行").into(), |batch| text::one_line(batch)))
}

/// Only the stored runs can tell whether a condition changed, but only the shared runs' values are safe to show.
/// This takes the verdict from the first and the values from the second.
fn shareable((truth, shared): (Difference, Difference)) -> Difference {
    let edited = truth.edited.iter().map(|tool| mask::text(&text::one_line(tool)).into()).collect();
    Difference { changed: truth.changed, edited, ..shared }
}
