//! Picks the runs that a command is about: by name, or by filters, from one folder or several.

mod filter;
mod jobs;
mod no_match;
mod parts;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::cache::Cache;
use crate::clock;
pub use filter::Filter;
pub use jobs::rerun_key;
use metrics_store::runs::{Entry, Files, Run, Scope};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::language::words;
use metrics_store::{self as store, Folders, files};

pub const LATEST: &str = "latest";

impl Context<'_> {
    /// The sessions that pass `filter`, the most recently active first. An unreadable one is a warning, and so is a
    /// filter that nothing passes.
    pub fn entries(&self, filter: &Filter) -> Vec<Entry> {
        self.narrow_or_warn(&self.all_entries(), filter)
    }

    pub fn narrow_or_warn(&self, all: &[Entry], filter: &Filter) -> Vec<Entry> {
        self.narrow(all, filter).unwrap_or_else(|error| {
            if !filter.is_empty() {
                self.console.warn(&error);
            }
            Vec::new()
        })
    }

    /// Like `entries`, where finding none is an error.
    pub fn some_entries(&self, filter: &Filter) -> Result<Vec<Entry>> {
        self.narrow(&self.all_entries(), filter)
    }

    /// Every session of every folder, for a command that makes more than one choice among them.
    pub fn all_entries(&self) -> Vec<Entry> {
        self.entries_named(|_| true).0
    }

    pub fn all_entries_and_unreadable(&self) -> (Vec<Entry>, Vec<Files>) {
        self.entries_named(|_| true)
    }

    /// Like `entries`, with each run whole, for a command that adds nothing up.
    pub fn whole_entries(&self, filter: &Filter) -> Vec<Entry> {
        let all = self.all_entries();
        let chosen: BTreeSet<_> = self.narrow_or_warn(&all, filter).into_iter().map(|entry| entry.files.id).collect();
        all.into_iter().filter(|entry| chosen.contains(&entry.files.id)).collect()
    }

    /// The runs for a copy that is kept elsewhere. `--since` takes each that may have changed, however old its work.
    pub fn changed_entries(&self, filter: &Filter) -> Vec<Entry> {
        let (all, (timeless, since)) = (self.all_entries(), filter.split_off_since());
        let mut changed = self.matching(&all, &timeless);
        // That nothing has changed is no mistake.
        if changed.is_empty() && !timeless.is_empty() {
            self.console.warn(&self.no_match(&all, &timeless));
        }
        changed.retain(|entry| {
            filter.accepts_state(entry.state) && since.is_none_or(|since| entry.may_have_changed(since))
        });
        changed
    }

    /// Those of `all` that pass `filter`, each cut to its batch and window. The error tells what there is instead.
    pub fn narrow(&self, all: &[Entry], filter: &Filter) -> Result<Vec<Entry>> {
        let mut passing = self.cut_to_scope(self.matching(all, filter));
        passing.retain(|entry| filter.accepts_state(entry.state));
        if passing.is_empty() { Err(self.no_match(all, filter)) } else { Ok(passing) }
    }

    /// Those that pass all of `filter` but its status, each with its scope and its job's distinct name.
    fn matching(&self, all: &[Entry], filter: &Filter) -> Vec<Entry> {
        let accepts = filter.matcher(self);
        let scoped = all.iter().zip(jobs::distinct_names(all)).filter_map(|(entry, job)| {
            let mut entry = entry.clone();
            entry.files.scope = Scope { job: job.clone(), ..filter.scope() };
            accepts(&entry).then(|| {
                entry.head.header.job = job.or(entry.head.header.job);
                entry
            })
        });
        scoped.collect()
    }

    fn no_match(&self, all: &[Entry], filter: &Filter) -> Error {
        self.console.language.speak(|| no_match::explain(filter, all, &self.place()))
    }

    /// The one session that `name` names, whole.
    pub fn run(&self, name: &str, filter: &Filter) -> Result<Run> {
        Ok(self.find(name, filter)?.load(self.prices(), clock::now())?)
    }

    pub fn find(&self, name: &str, filter: &Filter) -> Result<Files> {
        if name == LATEST {
            return self.latest(filter);
        }
        if let Some(files) = Files::united(self.copies(name)) {
            return Ok(files);
        }
        if self.directory.join(name).is_file() {
            return Ok(Files::at(&self.directory.join(name), &self.config.folders));
        }
        let mut candidates = self.entries_named(|id| id.starts_with(name)).0;
        candidates.retain(filter.matcher(self));
        candidates.retain(|entry| filter.accepts_state(entry.state));
        match &candidates[..] {
            [] => Err(Error(self.console.phrase(|| {
                words!(
                    "no session or file `{name}` in {}: `opencode-metrics list` shows what there is",
                    "{} 中没有会话或文件 `{name}`：`opencode-metrics list` 可列出现有的会话",
                    self.place()
                )
            }))),
            [only] => Ok(only.files.clone()),
            many => {
                let ids: Vec<&str> = many.iter().take(5).map(|entry| entry.files.id.as_str()).collect();
                let count = many.len();
                Err(Error(self.console.phrase(|| {
                    words!(
                        "`{name}` is ambiguous: {count} sessions begin so, such as {}; give more of the id",
                        "有 {count} 个会话以 `{name}` 开头，如 {}；请给出更完整的 id",
                        ids.join(", ")
                    )
                })))
            }
        }
    }

    /// The session's files in each folder that has any.
    fn copies(&self, id: &str) -> Vec<Files> {
        let all = self.all_folders().filter(|_| store::is_safe_name(id)).map(|folders| Files::of(folders, id));
        all.filter(|files| files.snapshot.is_file() || files.log.is_file()).collect()
    }

    pub fn ids(&self) -> BTreeSet<String> {
        self.all_folders().flat_map(ids_in).collect()
    }

    /// The folders of snapshots, for a message.
    pub fn place(&self) -> String {
        self.all_folders().map(|folders| folders.metrics.display().to_string()).collect::<Vec<_>>().join(", ")
    }

    fn latest(&self, filter: &Filter) -> Result<Files> {
        let mut entries = self.some_entries(filter)?;
        let (count, mut latest) = (entries.len(), entries.swap_remove(0));
        // A window only chooses a single run, whereas a batch also says which of its rounds are meant.
        latest.files.scope.window = Scope::default().window;
        if count > 1 && !filter.is_empty() {
            self.console.warn(&self.console.phrase(|| {
                let job = latest.head.header.job.as_ref().map(|job| words!(" (job {job})", "（任务 {job}）"));
                let (id, job) = (&latest.files.id, job.unwrap_or_default());
                words!(
                    "{count} runs match; took the latest, {id}{job}. `summary`, `check --all`, `report --all` and `export --all` take them all",
                    "有 {count} 次运行符合条件，已选用最近的 {id}{job}。`summary`、`check --all`、`report --all` 和 `export --all` 会处理全部"
                )
            }));
        }
        Ok(latest.files)
    }

    fn entries_named(&self, is_wanted: impl Fn(&str) -> bool) -> (Vec<Entry>, Vec<Files>) {
        let mut witnesses: BTreeMap<String, Vec<Files>> = BTreeMap::new();
        for folders in self.all_folders() {
            for id in ids_in(folders).into_iter().filter(|id| is_wanted(id)) {
                let files = Files::of(folders, &id);
                witnesses.entry(id).or_default().push(files);
            }
        }
        let all: Vec<Files> = witnesses.into_values().filter_map(Files::united).collect();
        let (cache, prices) = (Cache::open(self, "digests"), self.prices());
        let read = self.map_in_parallel("reading", &all, |files| {
            files.entry_with(prices, clock::now(), |header, work_out| cache.find_or_make(files, header, work_out))
        });
        cache.save();
        let unreadable =
            all.into_iter().zip(&read).filter(|(_, entry)| entry.is_err()).map(|(files, _)| files).collect();
        let mut entries: Vec<Entry> = read.into_iter().filter_map(|entry| self.console.or_skip(entry)?).collect();
        entries.sort_by_key(|entry| Reverse((entry.head.header.end_time, entry.head.header.start_time)));
        (entries, unreadable)
    }
}

/// A session that was killed early has a log and no snapshot.
fn ids_in(folders: &Folders) -> BTreeSet<String> {
    let stems = |folder: &Path, suffix: &'static str| {
        files::entries(folder).filter_map(move |(name, _)| name.strip_suffix(suffix).map(str::to_owned))
    };
    stems(&folders.metrics, ".json").chain(stems(&folders.events, ".log")).collect()
}
