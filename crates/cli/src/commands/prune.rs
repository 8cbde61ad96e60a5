//! `prune`: frees disk.

use metrics_core::price::Prices;
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::clock;
use crate::context::Context;
use crate::ending::Ending;
use crate::error::Result;
use crate::selection::Filter;
use crate::values::age;
use crate::view::units;
use metrics_core::snapshot::Millis;
use metrics_store::disk::Disk;
use metrics_store::files::Stamp;
use metrics_store::runs::{self, Entry, Files};

/// Delete old event logs, and snapshots too if asked; running sessions are spared
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  opencode-metrics prune --older-than 30d\n  opencode-metrics prune --older-than 180d --snapshots --yes"
)]
pub struct Prune {
    /// Sessions whose last work is longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Millis,
    /// Delete their snapshots as well
    #[arg(long)]
    snapshots: bool,
    /// Do it, rather than list what would be done
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Prune {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let cutoff = clock::now() - self.older_than;
        let (mut files, mut bytes, mut has_failed) = (0, 0, false);
        for entry in context
            .whole_entries(&self.filter)
            .iter()
            .filter(|entry| !entry.state.is_live() && last_work(entry) <= cutoff)
        {
            for path in [&entry.files.log].into_iter().chain(self.snapshots.then_some(&entry.files.snapshot)) {
                let Some(stamp) = Stamp::at(path) else { continue };
                match self.yes.then(|| self.delete(&entry.files, path, context.prices())) {
                    None | Some(Ok(true)) => {}
                    Some(Ok(false)) => break,
                    Some(Err(error)) => {
                        context.console.warn(&format_args!("kept {}: {error}", path.display()));
                        has_failed = true;
                        break;
                    }
                }
                context.console.say(format_args!(
                    "{} {}",
                    if self.yes { "deleted" } else { "would delete" },
                    path.display()
                ))?;
                (files, bytes) = (files + 1, bytes + stamp.length);
            }
        }
        let advice = if self.yes || files == 0 { "" } else { "; add --yes to delete" };
        context.console.say(format_args!("{}, {:.1} MB{advice}", units::plural(files, "file"), bytes as f64 / 1e6))?;
        Ok(Ending::Exit(i32::from(has_failed)))
    }

    /// Returns false for a session that has begun to work meanwhile.
    fn delete(&self, files: &Files, path: &Path, prices: Prices) -> io::Result<bool> {
        if !self.snapshots {
            return runs::prune_log(&**files, &files.id);
        }
        if files.entry(prices, clock::now()).is_ok_and(|entry| entry.is_some_and(|entry| entry.state.is_live())) {
            return Ok(false);
        }
        files.remove_live();
        files.snapshot.parent().map(metrics_store::cache::clear).transpose()?;
        std::fs::remove_file(path).map(|()| true)
    }
}

/// No work can be later than the last write to its files, whatever the host's clock said.
fn last_work(entry: &Entry) -> Millis {
    let written = |path: &Path| Some(Stamp::at(path)?.modified?.duration_since(UNIX_EPOCH).ok()?.as_millis() as Millis);
    let end = entry.head.header.end_time;
    written(&entry.files.snapshot).max(written(&entry.files.log)).map_or(end, |written| written.min(end))
}
