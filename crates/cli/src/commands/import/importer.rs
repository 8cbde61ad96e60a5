//! Writes one run's snapshot, unless that would overwrite other data or count the run twice.

use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::source::Source;
use crate::error::{Error, Result};
use metrics_core::fact::Settings;
use metrics_core::snapshot::{Header, MetricsOutput};
use metrics_core::tree::Tree;
use metrics_store::external::{Progress, Transcript};
use metrics_store::files::Stamp;
use metrics_store::head::Head;
use metrics_store::snapshot_file::{self, BulkWriter};
use metrics_store::{self as store, Folders};

pub struct Importer<'a> {
    /// Snapshots go into the first. The plugin may have recorded into any.
    folders: Vec<&'a Folders>,
    /// The configured settings, with the batch and job from the command line.
    pub settings: Settings,
    writer: BulkWriter,
}

pub enum ImportResult {
    Imported(Box<MetricsOutput>),
    Unchanged(Box<MetricsOutput>),
    Recorded,
    /// What is stored already was left alone, for this reason.
    Kept(String),
    Empty,
}

impl<'a> Importer<'a> {
    pub fn new(folders: Vec<&'a Folders>, settings: Settings) -> Self {
        Self { writer: BulkWriter::new(&folders[0].metrics), folders, settings }
    }

    /// Adjusts `source` by what is stored already. A fork gets its origin from an earlier import, and a tree loses the
    /// subagents that the plugin recorded.
    pub fn prepare(&self, source: &mut Source) {
        match source {
            Source::Files(family) => remember_fork(&mut family.0[0], self.folders[0]),
            Source::Stored(tree) => tree.leave_out(|id| store::is_safe_name(id) && self.is_recorded(id)),
        }
    }

    pub fn import(&self, source: &Source, progress: Progress) -> Result<ImportResult> {
        let (id, path) = (source.id(), self.folders[0].snapshot(source.id()));
        if !store::is_safe_name(id) {
            return Err(Error("its session id can't be a file name".into()));
        }
        let before = Stamp::at(&path);
        if let Some(kept) = self.obstacle(source) {
            return Ok(kept);
        }
        let earlier = before.and_then(|_| Head::read(&path)).map(|(head, _)| head);
        let labels = earlier.as_ref().map(|head| head.header.clone());
        let settings = Settings {
            // Importing again without the labels doesn't take them away.
            batch: self.settings.batch.clone().or_else(|| labels.as_ref()?.batch.clone()),
            job: self.settings.job.clone().or_else(|| labels?.job),
            ..self.settings.clone()
        };
        let mut ledger = source.fold(settings, progress).map_err(|error| Error(error.to_string()))?;
        // The next import reads its labels from this snapshot's header. Storing the final labels in the settings now
        // makes it write the same bytes, so that it reports the run as unchanged.
        let own = ledger.own_labels();
        ledger.settings.batch = own.batch.or(ledger.settings.batch.take());
        ledger.settings.job = own.job.or(ledger.settings.job.take()).or(ledger.folder_name().map(str::to_owned));
        let has_work = ledger.has_work();
        let snapshot = Box::new(Tree::of(ledger).into_snapshot(0));
        if matches!(source, Source::Stored(_))
            && snapshot.totals.steps == 0
            && snapshot.diagnostics.malformed_events > 0
        {
            return Err(Error("its messages are damaged, or of a form that this release doesn't know".into()));
        } else if !has_work {
            return Ok(ImportResult::Empty);
        } else if earlier.is_some_and(|earlier| is_part_of(&snapshot, &earlier)) {
            let reason = format!("an earlier import had more steps; delete {} to replace it", path.display());
            return Ok(ImportResult::Kept(reason));
        }
        let is_new = !is_same(&snapshot, &path).unwrap_or(false);
        if is_new {
            (self.writer.write(&snapshot, &path, before))
                .map_err(|error| Error(format!("cannot write {}: {error}", path.display())))?;
        }
        self.remove_subagents(source);
        Ok(if is_new { ImportResult::Imported(snapshot) } else { ImportResult::Unchanged(snapshot) })
    }

    /// Deletes the snapshots of subagents that were once imported by themselves, since they now count in their root.
    fn remove_subagents(&self, source: &Source) {
        for child in source.ids().into_iter().skip(1).filter(|id| store::is_safe_name(id)) {
            let own = self.folders[0].snapshot(child);
            if Head::read(&own)
                .is_some_and(|(head, _)| head.header.imported && head.header.source == source.format().name)
            {
                let _ = std::fs::remove_file(own);
            }
        }
    }

    /// Says why `source` must not be imported. Only an earlier import of the same format may be replaced.
    fn obstacle(&self, source: &Source) -> Option<ImportResult> {
        let has_run =
            |id: &&str| store::is_safe_name(id) && self.folders.iter().any(|folders| folders.snapshot(id).exists());
        if let Some(parent) = source.lost_parent().filter(has_run) {
            return Some(ImportResult::Kept(format!(
                "it is a subagent of {parent}, and counts there; import the two together"
            )));
        }
        if self.is_recorded(source.id()) {
            return Some(ImportResult::Recorded);
        }
        let path = self.folders[0].snapshot(source.id());
        let is_free = !path.exists()
            || header(&path)
                .map_or_else(|| snapshot_file::is_blank(&path), |header| header.source == source.format().name);
        (!is_free).then(|| ImportResult::Kept(format!("{} holds something else", path.display())))
    }

    fn is_recorded(&self, id: &str) -> bool {
        self.folders.iter().any(|folders| {
            folders.event_log(id).exists()
                || folders.live(id).exists()
                || header(&folders.snapshot(id)).is_some_and(|header| !header.imported)
        })
    }
}

fn header(path: &Path) -> Option<Header> {
    Stamp::at(path)?;
    Head::read(path).map(|(head, _)| head.header).or_else(|| Some(snapshot_file::read(path).ok()?.0.header))
}

/// Claude Code deletes old sessions, after which only an earlier import knows where a fork's copies end.
fn remember_fork(root: &mut Transcript, folders: &Folders) {
    let is_open = root.inheritance.copies.is_empty() && store::is_safe_name(&root.identity.id);
    let earlier = is_open.then(|| Head::read(&folders.snapshot(&root.identity.id))).flatten();
    let Some(header) = earlier.map(|(head, _)| head.header) else { return };
    let is_gone = |origin: &String| {
        store::is_safe_name(origin)
            && folders.snapshot(origin).exists()
            && !root.path.with_file_name(format!("{origin}.jsonl")).exists()
    };
    if let Some(origin) = header.forked_from.filter(is_gone) {
        (root.inheritance.origin, root.inheritance.own_since) = (Some(origin), Some(header.start_time));
    }
}

/// Whether files that an earlier import read are missing now. If there are fewer steps but they cover the same time,
/// the new import is a correction, and may replace the old one.
fn is_part_of(snapshot: &MetricsOutput, earlier: &Head) -> bool {
    let (header, totals) = (&snapshot.header, &snapshot.totals);
    totals.steps < earlier.totals.steps
        && (header.end_time < earlier.header.end_time
            || header.start_time > earlier.header.start_time && !header.forked
            || totals.subagents.total_tokens() < earlier.totals.subagents.total_tokens())
}

fn is_same(snapshot: &MetricsOutput, path: &Path) -> io::Result<bool> {
    let (mut stored, mut fresh) = (Sha256::new(), Sha256::new());
    io::copy(&mut std::fs::File::open(path)?, &mut stored)?;
    snapshot_file::serialise(snapshot, &mut fresh)?;
    Ok(stored.finalize() == fresh.finalize())
}
