//! Picks the runs that a command is about: by name, or by filters.

mod filter;

use std::collections::BTreeSet;
use std::path::Path;

pub use filter::Filter;
use metrics_store::runs::{Entry, Files, Run};

use super::{Context, Error, Result, console, parallel};
use metrics_store::{self as store, files};

pub const LATEST: &str = "latest";

impl Context<'_> {
    /// The sessions that pass `filter`, the most recently active first. An unreadable one is a warning.
    pub fn entries(&self, filter: &Filter) -> Vec<Entry> {
        self.entries_among(self.ids().iter(), filter)
    }

    /// The one session that `name` names, whole.
    pub fn run(&self, name: &str, filter: &Filter) -> Result<Run> {
        Ok(self.find(name, filter)?.load()?)
    }

    pub fn find(&self, name: &str, filter: &Filter) -> Result<Files> {
        let folders = &self.config.folders;
        let place = folders.metrics.display();
        if name == LATEST {
            let advice = if filter.is_empty() { "`opencode-metrics doctor` tells why" } else { "try fewer filters" };
            let latest = self.entries(filter).into_iter().next();
            return latest
                .map(|entry| entry.files)
                .ok_or_else(|| Error(format!("no sessions found in {place}: {advice}")));
        }
        let files = Files::of(folders, name);
        if store::is_safe_name(name) && (files.snapshot.is_file() || files.log.is_file()) {
            return Ok(files);
        }
        if Path::new(name).is_file() {
            return Ok(Files::at(&self.directory.join(name), folders));
        }
        match &self.entries_among(self.ids().iter().filter(|id| id.starts_with(name)), filter)[..] {
            [] => Err(Error(format!(
                "no session or file `{name}` in {place}: `opencode-metrics list` shows what there is"
            ))),
            [only] => Ok(only.files.clone()),
            many => {
                let ids: Vec<&str> = many.iter().take(5).map(|entry| entry.files.id.as_str()).collect();
                let count = many.len();
                Err(Error(format!(
                    "`{name}` is ambiguous: {count} sessions begin so, such as {}; give more of the id",
                    ids.join(", ")
                )))
            }
        }
    }

    /// A session that was killed early has a log and no snapshot.
    pub fn ids(&self) -> BTreeSet<String> {
        let folders = &self.config.folders;
        let stems = |folder: &Path, suffix: &'static str| {
            files::entries(folder).filter_map(move |(name, _)| name.strip_suffix(suffix).map(str::to_owned))
        };
        stems(&folders.metrics, ".json").chain(stems(&folders.events, ".log")).collect()
    }

    fn entries_among<'a>(&self, ids: impl Iterator<Item = &'a String>, filter: &Filter) -> Vec<Entry> {
        let all: Vec<Files> = ids.map(|id| Files::of(&self.config.folders, id)).collect();
        let read = parallel::map("reading", &all, Files::entry);
        let accepts = filter.matcher(self);
        let mut entries: Vec<Entry> =
            (read.into_iter()).filter_map(|entry| console::or_skip(entry)?).filter(accepts).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse((entry.head.header.end_time, entry.head.header.start_time)));
        entries
    }
}
