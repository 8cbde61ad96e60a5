//! `list`: which runs are there?

use std::collections::BTreeSet;
use std::ops::Bound;

use serde_json::{Value, json};

use crate::selection::Filter;
use crate::view::{Cell, Row, Section, Tone, summary, units};
use crate::{Context, Ending, Result, SUCCESS, console};
use metrics_core::snapshot::{Millis, Usage};
use metrics_store::runs::{Entry, State};

/// Long enough to stay unique when more sessions come.
const SHORTEST_ID: usize = 12;

/// List runs, the most recently active first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  opencode-metrics list --batch tonight\n  opencode-metrics list --status stuck,dead --json"
)]
pub struct List {
    /// Show only this many
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

impl List {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let (mut entries, now) = (context.entries(&self.filter), metrics_store::now());
        entries.truncate(self.limit.unwrap_or(usize::MAX));
        if self.json {
            console::print_json(&entries.iter().map(item).collect::<Vec<_>>())?;
        } else if entries.is_empty() {
            console::say(format_args!("No sessions found in {}", context.config.folders.metrics.display()))?;
        } else {
            // Where nothing needs to fit, ids stay whole.
            let ids = context.console.has_width().then(|| context.ids());
            let rows = entries.iter().map(|entry| row(entry, ids.as_ref(), now)).chain([total(&entries)]).collect();
            let headers = vec!["id", "status", "job", "title", "time", "tokens", "cost", "fail", "build"];
            context.console.show(&[Section { title: String::new(), headers, rows }])?;
        }
        Ok(SUCCESS)
    }
}

fn item(Entry { head, state, files, .. }: &Entry) -> Value {
    let (header, digest) = (&head.header, &head.digest);
    json!({
        "sessionId": header.session_id, "status": head.status, "state": state,
        "batch": header.batch, "job": header.job, "title": header.title, "directory": header.directory,
        "source": header.source, "agent": header.agent, "model": header.model,
        "startTime": header.start_time, "endTime": header.end_time, "duration": header.duration(),
        "tokens": head.totals.usage.tokens, "cost": head.totals.usage.cost,
        "failures": digest.failures, "lastBuild": digest.last_build, "activity": head.activity,
        "retriesInARow": digest.retries_in_a_row, "failedBuildsInARow": digest.failed_builds_in_a_row,
        "configWarnings": digest.config_warnings, "path": files.snapshot.to_string_lossy(),
    })
}

fn row(entry: &Entry, ids: Option<&BTreeSet<String>>, now: Millis) -> Row {
    let (header, digest) = (&entry.head.header, &entry.head.digest);
    let mut cells = vec![
        Cell::whole(ids.map_or_else(|| entry.files.id.clone(), |ids| unique_prefix(&entry.files.id, ids))),
        Cell::state(entry.state),
        Cell::maybe(header.job.as_ref()),
        Cell::excerpt(header.title.as_deref().unwrap_or("")),
    ];
    cells.extend(figures(header.duration(), entry.head.totals.usage, digest.failures));
    cells.push(digest.last_build.as_ref().map_or_else(Cell::default, |build| Cell::verdict(build.result)));

    let mut notes: Vec<String> =
        State::bottleneck(&entry.head.activity).map(|activity| summary::doing(activity, now)).into_iter().collect();
    if entry.state == State::Dead {
        notes.push(format!("its recorder is gone; last heard {} ago", units::duration(now - header.end_time)));
    }
    if digest.retries_in_a_row > 0 {
        notes.push(format!(
            "{} {} in a row",
            digest.retries_in_a_row,
            if digest.retries_in_a_row == 1 { "retry" } else { "retries" }
        ));
    }
    if digest.failed_builds_in_a_row > 0 && entry.state.is_live() {
        notes.push(format!("{} in a row", units::plural(digest.failed_builds_in_a_row, "failed build")));
    }
    if digest.config_warnings > 0 {
        notes.push(format!("{}: see `show`", units::plural(digest.config_warnings, "config warning")));
    }
    let tone = if entry.state == State::Running { Tone::Plain } else { Tone::Warning };
    Row { cells, note: Some(Cell::text(notes.join("; ")).toned(tone)) }
}

fn total(entries: &[Entry]) -> Row {
    let heads = || entries.iter().map(|entry| &entry.head);
    let mut cells = vec![
        Cell::whole("total"),
        Cell::whole(units::plural(entries.len() as u64, "run")),
        Cell::default(),
        Cell::default(),
    ];
    cells.extend(figures(
        heads().map(|head| head.header.duration()).fold(0, Millis::saturating_add),
        heads().map(|head| head.totals.usage).sum(),
        heads().map(|head| head.digest.failures).fold(0, u64::saturating_add),
    ));
    Row { cells: cells.into_iter().map(|cell| cell.toned(Tone::Strong)).collect(), note: None }
}

fn figures(duration: Millis, usage: Usage, failures: u64) -> [Cell; 4] {
    [
        Cell::number(units::duration(duration)),
        Cell::number(units::brief_count(usage.total_tokens())),
        Cell::number(units::cost(usage.cost)),
        Cell::faults(failures),
    ]
}

fn unique_prefix(id: &str, ids: &BTreeSet<String>) -> String {
    let before = ids.range::<str, _>((Bound::Unbounded, Bound::Excluded(id))).next_back();
    let after = ids.range::<str, _>((Bound::Excluded(id), Bound::Unbounded)).next();
    let shared = |other: &String| id.chars().zip(other.chars()).take_while(|(left, right)| left == right).count();
    let needed = before.into_iter().chain(after).map(shared).max().unwrap_or(0) + 1;
    id.chars().take(needed.max(SHORTEST_ID)).collect()
}
