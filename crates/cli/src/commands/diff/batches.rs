//! Two batches, paired by job.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::Diff;
use super::figures::{self, Figure, Pair};
use crate::view::{Cell, Row, Section, Tone, summary, units};
use crate::{Context, Error, Result, console, parallel};
use metrics_core::snapshot::{BuildResult, Counts, add_counts};
use metrics_store::runs::{Run, State};

/// Growth in cost, tokens or time below this is noise between runs of a model.
const TOLERANCE: f64 = 0.1;
const MAIN_FIGURES: [&str; 4] = ["cost", "tokens", "durationMs", "failures"];

/// One job's runs in one batch: their figures summed, and how the last one ended.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    sessions: Vec<String>,
    state: State,
    last_build: Option<BuildResult>,
    last_hvigor_build: Option<BuildResult>,
    error_codes: Counts,
    droid2hmos: Counts,
    #[serde(skip)]
    figures: Vec<Figure>,
}

struct Comparison<'a> {
    name: &'a str,
    a: &'a Job,
    b: &'a Job,
}

pub fn compare(context: &Context, names: [&str; 2], options: &Diff) -> Result<()> {
    let (a, b) = (jobs(context, names[0], options)?, jobs(context, names[1], options)?);
    let mut paired: Vec<Comparison> =
        a.iter().filter_map(|(name, a)| Some(Comparison { name, a, b: b.get(name)? })).collect();
    paired.sort_by(|left, right| right.severity().partial_cmp(&left.severity()).unwrap_or(std::cmp::Ordering::Equal));
    let only = |side: &BTreeMap<String, Job>, other: &BTreeMap<String, Job>| -> Vec<String> {
        side.keys().filter(|name| !other.contains_key(*name)).cloned().collect()
    };
    let (only_in_a, only_in_b) = (only(&a, &b), only(&b, &a));
    let (total_a, total_b) = (total(paired.iter().map(|job| job.a)), total(paired.iter().map(|job| job.b)));

    if options.json {
        return console::print_json(&json!({
            "a": names[0], "b": names[1],
            "jobs": paired.iter().map(Comparison::as_json).collect::<Value>(),
            "onlyInA": only_in_a, "onlyInB": only_in_b,
            "total": figures::as_json(figures::pairs(&total_a, &total_b)),
        }));
    }
    let title = format!("{} → {}", names[0], names[1]);
    let headers = vec!["job", "status", "cost", "change", "tokens", "time", "failures"];
    let totals = figures::pairs(&total_a, &total_b).filter(|(name, _)| MAIN_FIGURES.contains(name));
    let missing = [(format!("from {}", names[1]), only_in_a), (format!("from {}", names[0]), only_in_b)];
    context.console.show(&[
        Section { title, headers, rows: paired.iter().map(Comparison::row).collect() },
        Section::table(
            "Total of the jobs in both",
            &["", "A", "B", "change"],
            totals.map(|(name, pair)| pair.row(&figures::label(name))),
        ),
        Section::facts(
            "Missing",
            missing.iter().map(|(label, jobs)| (label.as_str(), Cell::text(jobs.join(", ")).toned(Tone::Warning))),
        ),
    ])
}

fn jobs(context: &Context, batch: &str, options: &Diff) -> Result<BTreeMap<String, Job>> {
    let entries = context.entries(&options.filter.in_batch(batch));
    if entries.is_empty() {
        return Err(Error(format!(
            "no sessions in batch `{batch}`: `opencode-metrics list --json` shows each session's batch"
        )));
    }
    let runs = parallel::map("comparing", &entries, |entry| entry.files.load().map(|session| Job::of(&session)));
    let mut jobs = BTreeMap::<String, Job>::new();
    for (entry, run) in entries.iter().zip(runs).rev() {
        let Some(run) = console::or_skip(run) else { continue };
        let name = entry.head.header.job.clone().unwrap_or_else(|| "(no job)".into());
        let job = match jobs.remove(&name) {
            Some(earlier) => earlier.then(run),
            None => run,
        };
        jobs.insert(name, job);
    }
    Ok(jobs)
}

fn total<'a>(jobs: impl Iterator<Item = &'a Job>) -> Vec<Figure> {
    // Different jobs' lines are different lines, so here they add up too.
    let as_counts = |job: &Job| -> Vec<Figure> {
        let recount = |figure: &Figure| Figure {
            unit: if figure.unit == figures::Unit::Lines { figures::Unit::Count } else { figure.unit },
            ..figure.clone()
        };
        job.figures.iter().map(recount).collect()
    };
    let sum = jobs.map(as_counts).reduce(|mut sum, more| {
        figures::add(&mut sum, &more);
        sum
    });
    sum.unwrap_or_default()
}

impl Job {
    fn of(Run { snapshot, state }: &Run) -> Self {
        Self {
            sessions: vec![snapshot.header.session_id.clone()],
            state: *state,
            last_build: snapshot.builds.last().map(|build| build.result),
            last_hvigor_build: summary::last_hvigor(snapshot),
            error_codes: snapshot.code_stats.hvigor.error_codes.clone(),
            droid2hmos: summary::droid2hmos_results(snapshot),
            figures: figures::of(snapshot),
        }
    }

    fn then(mut self, rerun: Self) -> Self {
        figures::add(&mut self.figures, &rerun.figures);
        add_counts(&mut self.error_codes, &rerun.error_codes);
        add_counts(&mut self.droid2hmos, &rerun.droid2hmos);
        self.sessions.extend(rerun.sessions);
        Self {
            state: rerun.state,
            last_build: rerun.last_build.or(self.last_build),
            last_hvigor_build: rerun.last_hvigor_build.or(self.last_hvigor_build),
            ..self
        }
    }

    fn verdict(&self) -> Option<BuildResult> {
        self.last_hvigor_build.or(self.last_build)
    }
}

impl Comparison<'_> {
    fn pairs(&self) -> impl Iterator<Item = (&str, Pair)> {
        figures::pairs(&self.a.figures, &self.b.figures)
    }

    fn pair(&self, wanted: &str) -> Pair {
        self.pairs().find(|(name, _)| *name == wanted).expect("a figure of the table").1
    }

    /// What got worse, the gravest first.
    fn regressions(&self) -> [Option<&'static str>; 6] {
        let has_grown = |name| self.pair(name).growth().is_some_and(|growth| growth > TOLERANCE);
        let is_green = |job: &Job| job.verdict() == Some(BuildResult::Success);
        [
            (self.a.state == State::Completed && !matches!(self.b.state, State::Completed | State::Running))
                .then_some("status"),
            (is_green(self.a) && !is_green(self.b)).then_some("build"),
            self.pair("failures").delta().is_some_and(|delta| delta > 0.0).then_some("failures"),
            has_grown("cost").then_some("cost"),
            has_grown("tokens").then_some("tokens"),
            has_grown("durationMs").then_some("time"),
        ]
    }

    fn severity(&self) -> ([bool; 4], bool, [f64; 2]) {
        let [status, build, failures, cost, tokens, time] = self.regressions().map(|found| found.is_some());
        (
            [status, build, failures, cost || tokens],
            time,
            ["cost", "tokens"].map(|name| self.pair(name).delta().unwrap_or(0.0)),
        )
    }

    fn as_json(&self) -> Value {
        let regressions: Vec<_> = self.regressions().into_iter().flatten().collect();
        json!({ "job": self.name, "regressions": regressions, "a": self.a, "b": self.b, "figures": figures::as_json(self.pairs()) })
    }

    fn row(&self) -> Row {
        let arrow = |a: &str, b: &str| if a == b { a.to_owned() } else { format!("{a} → {b}") };
        let (cost, lines) = (self.pair("cost"), self.pair("businessCodeLines"));
        let status =
            Cell::whole(arrow(self.a.state.as_str(), self.b.state.as_str())).toned(Cell::state(self.b.state).tone);
        let mut cells = vec![Cell::text(self.name), status, cost.show(cost.b)];
        cells.extend(MAIN_FIGURES.map(|name| self.pair(name).change()));

        let regressions: Vec<_> = self.regressions().into_iter().flatten().collect();
        let [verdict_a, verdict_b] = [self.a, self.b].map(|job| job.verdict().map_or("none", BuildResult::as_str));
        let [runs_a, runs_b] = [self.a, self.b].map(|job| job.sessions.len());
        let notes = [
            ("worse", regressions.join(", ")),
            ("runs", if runs_a + runs_b > 2 { format!("{runs_a} → {runs_b}") } else { String::new() }),
            ("build", if [verdict_a, verdict_b] == ["none"; 2] { String::new() } else { arrow(verdict_a, verdict_b) }),
            ("codes", units::top(&self.b.error_codes)),
            (
                "lines",
                if lines.is_blank() {
                    String::new()
                } else {
                    arrow(&lines.show(lines.a).text, &lines.show(lines.b).text)
                },
            ),
            ("droid2hmos", units::top(&self.b.droid2hmos)),
        ];
        let notes: Vec<_> =
            notes.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}")).collect();
        Row {
            cells,
            note: Some(Cell::text(notes.join("; ")).toned(if regressions.is_empty() {
                Tone::Muted
            } else {
                Tone::Bad
            })),
        }
    }
}
