//! Keeps the table current while a night runs.

use std::time::{Duration, Instant};

use super::{List, items, table};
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
    while !context.console.has_reader_left() {
        let began = Instant::now();
        let runs = list.read(context);
        let now = clock::now();
        if context.console.can_redraw() && !list.json {
            context.console.redraw(|| table::sections(&runs, context, now))?;
        } else if printed.replace(progress(&runs)) != printed {
            if list.json {
                context.console.print_json_line(&items(&runs, now))?;
            } else {
                context.console.present(|| table::sections(&runs, context, now))?;
                context.console.say("")?;
            }
        }
        std::thread::sleep(PAUSE.max(began.elapsed() * REST_PER_READING));
    }
    Ok(())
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
