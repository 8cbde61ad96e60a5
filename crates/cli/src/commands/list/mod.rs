//! `list`: which runs are there, and how did each come out?

mod board;
mod order;
mod table;
mod watch;

use serde_json::{Value, json};

use self::order::Order;
use crate::clock;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::Result;
use crate::selection::Filter;
use crate::view::reason;
use metrics_core::snapshot::{LimitStop, Millis};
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
    /// What comes first [default: recent; on a watched screen, outcome]
    #[arg(long, value_name = "KEY", ignore_case = true)]
    sort: Option<Order>,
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
        let (runs, now) = (self.read(context), clock::now());
        if self.json {
            context.console.print_json(&items(&runs, now))?;
        } else {
            context.console.present(|| table::sections(&runs, context, now))?;
        }
        Ok(SUCCESS)
    }

    fn read(&self, context: &Context) -> Vec<Entry> {
        let mut runs = context.entries(&self.filter);
        self.sort.unwrap_or(Order::Recent).apply(&mut runs, clock::now());
        if self.reverse {
            runs.reverse();
        }
        runs.truncate(self.limit.unwrap_or(usize::MAX));
        runs
    }
}

fn items(runs: &[Entry], now: Millis) -> Value {
    runs.iter().map(|run| item(run, now)).collect()
}

fn item(run: &Entry, now: Millis) -> Value {
    let Entry { head, state, files, .. } = run;
    let (header, digest) = (&head.header, &head.digest);
    json!({
        "sessionId": header.session_id, "status": head.status, "state": state,
        "batch": header.batch, "job": header.job, "title": header.title, "directory": header.directory,
        "source": header.source, "agent": header.agent, "model": header.model,
        "startTime": header.start_time, "endTime": header.end_time, "duration": run.duration(now),
        "tokens": head.totals.usage.tokens, "cost": head.totals.usage.cost,
        "failures": digest.failures, "lastBuild": digest.last_build, "activity": head.activity,
        "retriesInARow": digest.retries_in_a_row, "failedBuildsInARow": digest.failed_builds_in_a_row,
        "configWarnings": digest.config_warnings, "path": files.snapshot.to_string_lossy(),
        "outcome": run.outcome(), "reason": reason::reason(head, *state, now), "listCost": run.list_cost(),
        "unpricedSteps": run.list_cost().unpriced_steps, "listCostIsEstimate": run.list_cost().is_estimate,
        "stoppedBy": digest.stopped.as_ref().map(LimitStop::name),
        "tags": header.tags, "gaps": digest.gaps,
    })
}
