//! `list`: which runs are there, and how did each come out?

mod order;
mod table;
mod watch;

use std::collections::HashMap;

use serde_json::{Value, json};

use self::order::Order;
use crate::clock;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::Result;
use crate::night::Listed;
use crate::selection::Filter;
use metrics_core::snapshot::Millis;
use metrics_store::runs::Entry;

const EXAMPLES: &str = "\
Examples:
  opencode-metrics list --batch tonight --sort outcome
  opencode-metrics list --since 12h --watch
  opencode-metrics list --status stuck,dead --json";

/// List runs with their outcomes, the most recently active first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct List {
    /// Show only this many
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// What comes first
    #[arg(long, value_name = "KEY", default_value = "recent", ignore_case = true)]
    sort: Order,
    /// Turn the order round
    #[arg(long, short)]
    reverse: bool,
    /// Keep the table current until interrupted; piped, print it again whenever a run moves on
    #[arg(long, short)]
    watch: bool,
    /// Print JSON; with --watch, one array per line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

impl List {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        if self.watch {
            return watch::keep_current(self, context).map(|()| SUCCESS);
        }
        let (runs, now) = (self.read(context, &[]), clock::now());
        if self.json {
            context.console.print_json(&items(&runs, now))?;
        } else {
            context.console.present(|| table::sections(&runs, context, now))?;
        }
        Ok(SUCCESS)
    }

    /// What is `known` from an earlier reading is not worked out again while a run stays at rest.
    fn read(&self, context: &Context, known: &[Listed]) -> Vec<Listed> {
        let (mut entries, limit) = (context.entries(&self.filter), self.limit.unwrap_or(usize::MAX));
        if self.sort == Order::Recent && !self.reverse {
            entries.truncate(limit);
        }
        let known: HashMap<&str, &Listed> = known.iter().map(|run| (run.entry.files.id.as_str(), run)).collect();
        let prices = context.prices();
        let read = |entry: &Entry| {
            let mut entry = entry.clone();
            let is_unchanged = |run: &&&Listed| {
                let (before, head) = (&run.entry, &entry.head);
                entry.is_settled
                    && (before.state, before.head.header.end_time) == (entry.state, head.header.end_time)
                    && before.head.totals.usage == head.totals.usage
            };
            let Some(run) = known.get(entry.files.id.as_str()).filter(is_unchanged) else {
                return Listed::read(entry, prices);
            };
            entry.head.digest = run.entry.head.digest.clone();
            Ok(Listed::new(entry, run.list_cost))
        };
        let mut runs: Vec<Listed> = context
            .map_in_parallel("pricing", &entries, read)
            .into_iter()
            .filter_map(|result| context.console.or_skip(result))
            .collect();
        self.sort.apply(&mut runs, clock::now());
        if self.reverse {
            runs.reverse();
        }
        runs.truncate(limit);
        runs
    }
}

fn items(runs: &[Listed], now: Millis) -> Value {
    runs.iter().map(|run| item(run, now)).collect()
}

fn item(run: &Listed, now: Millis) -> Value {
    let Entry { head, state, files, .. } = &run.entry;
    let (header, digest) = (&head.header, &head.digest);
    json!({
        "sessionId": header.session_id, "status": head.status, "state": state,
        "batch": header.batch, "job": header.job, "title": header.title, "directory": header.directory,
        "source": header.source, "agent": header.agent, "model": header.model,
        "startTime": header.start_time, "endTime": header.end_time, "duration": run.entry.duration(now),
        "tokens": head.totals.usage.tokens, "cost": head.totals.usage.cost,
        "failures": digest.failures, "lastBuild": digest.last_build, "activity": head.activity,
        "retriesInARow": digest.retries_in_a_row, "failedBuildsInARow": digest.failed_builds_in_a_row,
        "configWarnings": digest.config_warnings, "path": files.snapshot.to_string_lossy(),
        "outcome": run.outcome, "reason": run.reason(now), "listCost": run.list_cost,
        "unpricedSteps": run.list_cost.unpriced_steps, "listCostIsEstimate": run.list_cost.is_estimate,
        "tags": header.tags,
    })
}
