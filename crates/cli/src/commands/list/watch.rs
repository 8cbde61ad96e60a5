//! Keeps the table current while a night runs.

use std::time::{Duration, Instant};

use super::order::Order;
use super::{List, board, items, table};
use crate::clock;
use crate::context::Context;
use crate::error::Result;
use metrics_store::runs::Entry;

const PAUSE: Duration = Duration::from_secs(1);
/// The pause is at least this many times a reading, so that a large folder doesn't take a core from the jobs.
const REST_PER_READING: u32 = 4;

/// Returns only once nobody reads the output any more.
pub fn keep_current(list: &List, context: &Context) -> Result<()> {
    context.console.warn_of_each_thing_once();
    let mut printed = None;
    loop {
        let began = Instant::now();
        let mut runs = list.read(context);
        let now = clock::now();
        if context.console.can_redraw() && !list.json {
            if list.sort.is_none() && !list.reverse {
                // By name within an outcome, so that rows don't change places whenever a job does something.
                Order::Job.apply(&mut runs, now);
                runs.sort_by_key(|run| (!run.needs_look(), run.outcome()));
            }
            context.console.redraw(|| board::sections(&runs, context, now))?;
        } else if printed.replace(progress(&runs)) != printed {
            if list.json {
                context.console.print_json_line(&items(&runs, now))?;
            } else {
                context.console.present(|| table::sections(&runs, context, now))?;
                context.console.say("")?;
            }
        }
        if context.console.has_reader_left() {
            return Ok(());
        }
        std::thread::sleep(PAUSE.max(began.elapsed() * REST_PER_READING));
    }
}

/// What changes when a run moves on, and not when only time passes.
fn progress(runs: &[Entry]) -> String {
    let marks = runs.iter().map(|entry| {
        let (head, doings) = (&entry.head, entry.head.activity.iter().map(|activity| (activity.state, activity.since)));
        (
            &entry.files.id,
            entry.outcome(),
            head.totals.usage,
            &head.header.batch,
            &head.header.job,
            doings.collect::<Vec<_>>(),
        )
    });
    format!("{:?}", marks.collect::<Vec<_>>())
}
