//! `prune`: frees disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use crate::clock;
use crate::context::Context;
use crate::ending::Ending;
use crate::error::Result;
use crate::language::{word, words};
use crate::selection::Filter;
use crate::values::age;
use crate::view::units;
use metrics_core::snapshot::Millis;
use metrics_store::disk::Disk;
use metrics_store::files::{self, Stamp};
use metrics_store::pruned;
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
    /// Delete their snapshots as well; `import` will not bring them back
    #[arg(long)]
    snapshots: bool,
    /// Do it, rather than list what would be done
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Default)]
struct Tally {
    files: u64,
    bytes: u64,
    has_failed: bool,
}

impl Prune {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let cutoff = clock::now() - self.older_than;
        let (mut tally, mut set_aside) = (Tally::default(), self.files_set_aside(context));
        for entry in &context.whole_entries(&self.filter) {
            let asides = set_aside.remove(&entry.files.id).unwrap_or_default();
            if entry.state.is_live() || last_work(entry) > cutoff {
                continue;
            }
            let mut is_gone = true;
            for files in entry.files.witnesses() {
                for path in [&files.log].into_iter().chain(self.snapshots.then_some(&files.snapshot)) {
                    is_gone = is_gone
                        && self.offer(path, || self.delete(entry, &files, path, context), &mut tally, context)?;
                }
            }
            for path in asides.iter().filter(|_| is_gone) {
                self.offer(path, || fs::remove_file(path).map(|()| true), &mut tally, context)?;
            }
        }
        // These belong to no run any more, so no filter can choose them.
        for path in set_aside.values().flatten().filter(|path| self.filter.is_empty() && written(path) <= Some(cutoff))
        {
            self.offer(path, || fs::remove_file(path).map(|()| true), &mut tally, context)?;
        }
        let Tally { files, bytes, has_failed } = tally;
        context.console.say(context.console.phrase(|| {
            let advice =
                if self.yes || files == 0 { "" } else { word("; add --yes to delete", "；加上 --yes 才会删除") };
            words!(
                "{}, {:.1} MB{advice}",
                "{}，{:.1} MB{advice}",
                units::counted(files, "file", "个文件"),
                bytes as f64 / 1e6
            )
        }))?;
        Ok(Ending::Exit(i32::from(has_failed)))
    }

    /// Deletes a file, or says that it would. Returns false if the file has to stay.
    fn offer(
        &self,
        path: &Path,
        delete: impl FnOnce() -> io::Result<bool>,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<bool> {
        let Some(stamp) = Stamp::at(path) else { return Ok(true) };
        match self.yes.then(delete) {
            None | Some(Ok(true)) => {}
            Some(Ok(false)) => return Ok(false),
            Some(Err(error)) => {
                context.console.warn(&format_args!("kept {}: {error}", path.display()));
                tally.has_failed = true;
                return Ok(false);
            }
        }
        (tally.files, tally.bytes) = (tally.files + 1, tally.bytes + stamp.length);
        let deed = context
            .console
            .language
            .speak(|| if self.yes { word("deleted", "已删除") } else { word("would delete", "将删除") });
        context.console.say(format_args!("{deed} {}", path.display())).map(|()| true)
    }

    /// Returns false for a session that has begun to work meanwhile.
    fn delete(&self, entry: &Entry, files: &Files, path: &Path, context: &Context) -> io::Result<bool> {
        if !self.snapshots {
            return runs::prune_log(&**files, &files.id);
        }
        if files.entry(context.prices(), clock::now()).is_ok_and(|now| now.is_some_and(|now| now.state.is_live())) {
            return Ok(false);
        }
        pruned::remember(&files.snapshot, entry.head.header.end_time)?;
        files.remove_live();
        files.snapshot.parent().map(metrics_store::cache::clear).transpose()?;
        fs::remove_file(path).map(|()| true)
    }

    /// By session, the damaged files that were renamed. They hold its text, so they go with its snapshot.
    fn files_set_aside(&self, context: &Context) -> BTreeMap<String, Vec<PathBuf>> {
        let folders =
            context.all_folders().filter(|_| self.snapshots).flat_map(|folders| [&folders.metrics, &folders.events]);
        let mut found: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for (name, path) in folders.flat_map(|folder| files::entries(folder)) {
            if let Some((id, _)) = name.split_once(files::SET_ASIDE).and_then(|(original, _)| original.rsplit_once('.'))
            {
                found.entry(id.into()).or_default().push(path);
            }
        }
        found
    }
}

/// No work can be later than the last write to its files, whatever the host's clock said.
fn last_work(entry: &Entry) -> Millis {
    let end = entry.head.header.end_time;
    let writes =
        entry.files.witnesses().into_iter().filter_map(|files| written(&files.snapshot).max(written(&files.log)));
    writes.max().map_or(end, |written| written.min(end))
}

fn written(path: &Path) -> Option<Millis> {
    Some(Stamp::at(path)?.modified?.duration_since(UNIX_EPOCH).ok()?.as_millis() as Millis)
}
