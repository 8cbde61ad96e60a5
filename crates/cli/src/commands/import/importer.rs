//! Adds one run's records to what is stored of that run already, so that nothing is lost or counted twice.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::lost_origins::LostOrigins;
use super::rules::{self, Rules};
use super::source::Source;
use crate::context::Context;
use crate::error::{Error, Result};
use metrics_core::fact::Settings;
use metrics_core::hosts::{self, App};
use metrics_core::labels::Labels;
use metrics_core::ledger::{Ledger, Session};
use metrics_core::snapshot::{Header, MetricsOutput, Millis, Notice, Usage};
use metrics_core::tree::Tree;
use metrics_store::checkpoint::Checkpoint;
use metrics_store::disk::{Disk, SessionFiles};
use metrics_store::external::{Family, Progress};
use metrics_store::files::Stamp;
use metrics_store::head::Head;
use metrics_store::snapshot_file::{self, BulkWriter, ReadError, Written};
use metrics_store::{self as store, Folders, pruned, runs};

/// A recorder or another import may replace a snapshot while it is being completed.
const WRITE_ATTEMPTS: usize = 8;

pub struct Importer<'a> {
    /// New snapshots go into the first. The plugin may have recorded into any.
    folders: Vec<&'a Folders>,
    /// Then no project's own folder is looked at or written to.
    has_named_folders: bool,
    writer: BulkWriter,
    /// Those of the command's own directory, with the batch and job from the command line.
    settings: Settings,
    rules: Rules<'a>,
    lost_origins: LostOrigins<'a>,
}

pub enum ImportResult {
    Imported(Box<MetricsOutput>),
    Unchanged(Box<MetricsOutput>),
    /// The plugin recorded the run, and this many steps or their tokens were missing.
    Completed(Box<MetricsOutput>, u64),
    Recorded,
    /// The options `enabled` or `agents` of its directory leave it out.
    Excluded,
    Pruned,
    /// Nothing was written, for this reason.
    Skipped(String),
    Empty,
}

impl<'a> Importer<'a> {
    pub fn new(context: &'a Context, labels: Labels, machine: Option<String>) -> Self {
        let folders: Vec<_> = context.all_folders().collect();
        Self {
            has_named_folders: context.has_named_folders,
            writer: BulkWriter::new(&folders[0].metrics),
            settings: Settings {
                batch: labels.batch,
                job: labels.job,
                machine,
                config_warnings: Vec::new(),
                ..context.config.settings()
            },
            rules: Rules::new(&context.directory, &context.environment),
            lost_origins: LostOrigins::new(folders[0]),
            folders,
        }
    }

    /// Adjusts `source` by what is stored already. A fork gets its origin from an earlier import, and a tree loses the
    /// subagents that the plugin recorded as runs of their own, and the copies that another host's options keep out.
    pub fn prepare(&mut self, source: &mut Source) {
        self.lost_origins.present.insert(source.id().into());
        let (folders, objecting) = (self.folders_for(source), self.rules.objecting(source));
        match source {
            Source::Files(family) => self.lost_origins.remember(&mut family.0[0]),
            Source::Stored(tree) => {
                for app in objecting {
                    tree.leave_out_copies_of(app);
                }
                tree.leave_out(|id| store::is_safe_name(id) && folders.iter().any(|folders| is_recorded(folders, id)));
            }
        }
    }

    /// The folders in which the run is stored, or will be.
    pub fn home_of(&self, source: &Source) -> Folders {
        let recorded = self.folders_for(source).into_iter().find(|folders| is_recorded(folders, source.id()));
        recorded.unwrap_or_else(|| self.folders[0].clone())
    }

    /// A text that changes whenever the options would import `source` differently.
    pub fn terms(&self, source: &Source) -> String {
        let own = self.rules.of(source);
        format!(
            "{:?}",
            (&self.settings, own.enabled, &own.agent_patterns, own.detail, own.redact, self.pruned_until(source))
        )
    }

    pub fn import(&self, source: &Source, progress: Progress) -> Result<ImportResult> {
        let id = source.id();
        if !store::is_safe_name(id) {
            return Err(Error("its session id can't be a file name".into()));
        } else if !self.rules.of(source).enabled {
            return Ok(ImportResult::Excluded);
        } else if let Some(reason) = self.obstacle(source) {
            return Ok(ImportResult::Skipped(reason));
        }
        for attempt in 0..WRITE_ATTEMPTS {
            if let Some(result) = self.try_import(source, if attempt == 0 { progress } else { &|_| {} })? {
                return Ok(result);
            }
        }
        Err(Error("another process keeps writing its snapshot; import it again later".into()))
    }

    /// `None` when someone else has written the snapshot meanwhile.
    fn try_import(&self, source: &Source, progress: Progress) -> Result<Option<ImportResult>> {
        let home = self.home_of(source);
        let disk = SessionFiles::of(&home, source.id());
        let failure = |error: &dyn std::fmt::Display| Error(format!("{}: {error}", disk.snapshot.display()));
        let Checkpoint { tree: stored, position, stamp } =
            stored(&disk, source.id()).map_err(|error| failure(&error))?;
        let earlier = stored.ledger.has_work().then_some(&stored.ledger);
        let fresh = match self.read(source, earlier, progress)? {
            Ok(fresh) => fresh,
            Err(nothing) => return Ok(Some(nothing)),
        };
        let recorded = earlier.filter(|ledger| !ledger.settings.imported).map(knowledge);
        let tree = if earlier.is_some() { stored.unite(Tree::of(fresh)) } else { Tree::of(fresh) };
        let now = knowledge(&tree.ledger);
        if recorded == Some(now) {
            return Ok(Some(ImportResult::Recorded));
        }
        let snapshot = Box::new(tree.into_snapshot(position));
        let is_new = !is_same(&snapshot, &disk.snapshot).unwrap_or(false);
        if is_new {
            let written = if home == *self.folders[0] {
                self.writer.write(&snapshot, &disk.snapshot, stamp)
            } else {
                disk.write_snapshot(&snapshot, stamp)
            };
            if let Written::MovedOn = written.map_err(|error| Error(format!("cannot write {}", failure(&error))))? {
                return Ok(None);
            }
        }
        self.remove_subagents(source);
        Ok(Some(match recorded {
            Some(before) => ImportResult::Completed(snapshot, now.reported_steps.saturating_sub(before.reported_steps)),
            None if is_new => ImportResult::Imported(snapshot),
            None => ImportResult::Unchanged(snapshot),
        }))
    }

    /// The part of `source` that is wanted, or why there is none.
    fn read(
        &self,
        source: &Source,
        earlier: Option<&Ledger>,
        progress: Progress,
    ) -> Result<std::result::Result<Ledger, ImportResult>> {
        let (own, mut settings) = (self.rules.of(source), self.settings.clone());
        (settings.detail, settings.redact) = (own.detail, own.redact);
        if let Some(earlier) = earlier.map(|ledger| &ledger.settings) {
            // Importing again takes no label away, and shows no text that was masked or that the plugin left out.
            settings.batch = settings.batch.or(earlier.batch.clone());
            settings.job = settings.job.or(earlier.job.clone());
            settings.redact |= earlier.redact;
            // A home folder that moves to another machine takes its history along.
            settings.machine = earlier.machine.clone().or(settings.machine);
            if !earlier.imported && earlier.detail < settings.detail {
                settings.detail = earlier.detail;
            }
        }
        let mut ledger = self.fold(source, &settings, progress).map_err(|error| Error(error.to_string()))?;
        let has_steps = ledger.sessions.values().any(|session| !session.steps.is_empty());
        if matches!(source, Source::Stored(_)) && !has_steps && ledger.notes.diagnostics.malformed_events > 0 {
            return Err(Error("its messages are damaged, or of a form that this release doesn't know".into()));
        } else if !ledger.has_work() {
            let is_absent = |origin: &str| !self.lost_origins.present.contains(origin) && !self.has_run(origin);
            let reason = ledger.notes.diagnostics.notices.iter().find_map(|notice| match notice {
                Notice::Inherited { origin, .. } if is_absent(origin) => {
                    Some(format!("{notice}. That session was not found: import its file"))
                }
                Notice::CopiedTranscript => Some(notice.to_string()),
                _ => None,
            });
            return Ok(Err(reason.map_or(ImportResult::Empty, ImportResult::Skipped)));
        }
        // The option names the agents of a host that loads the plugin.
        if source.app().is_some() && own.agents.is_some() {
            let Some(since) = rules::allowed_since(&ledger, &own) else { return Ok(Err(ImportResult::Excluded)) };
            ledger.forget_before(since);
        }
        if let Some(until) = self.pruned_until(source) {
            // A transcript's step begins where the work before it ended.
            let steps = ledger.sessions.values().flat_map(|session| session.steps.values());
            let later: HashSet<String> =
                steps.filter(|record| record.step.end_time() > until).map(|record| record.step.id.clone()).collect();
            ledger.forget_before(until);
            ledger.retain(|_, id, start| start > until || later.contains(id));
        }
        // The next import reads its labels from this snapshot. Storing the final labels in the settings now makes it
        // write the same bytes, so that it reports the run as unchanged.
        let labels = ledger.own_labels();
        ledger.settings.batch = labels.batch.or(ledger.settings.batch.take());
        ledger.settings.job = labels.job.or(ledger.settings.job.take());
        Ok(if ledger.has_work() { Ok(ledger) } else { Err(ImportResult::Pruned) })
    }

    /// Reads a fork a second time if its first steps turn out to be those of a session whose file is gone.
    fn fold(&self, source: &Source, settings: &Settings, progress: Progress) -> io::Result<Ledger> {
        let ledger = source.fold(settings.clone(), progress)?;
        let Source::Files(family) = source else { return Ok(ledger) };
        let Some((origin, until)) = self.lost_origins.find(family.root(), &ledger) else { return Ok(ledger) };
        let mut fork = Family(family.0.clone());
        let inheritance = &mut fork.0[0].inheritance;
        (inheritance.origin, inheritance.own_since) = (Some(origin), Some(until + 1));
        Source::Files(fork).fold(settings.clone(), &|_| {})
    }

    /// Deletes the snapshots of subagents that were once imported by themselves, since they now count in their root.
    fn remove_subagents(&self, source: &Source) {
        for child in source.ids().into_iter().skip(1).filter(|id| store::is_safe_name(id)) {
            let own = self.folders[0].snapshot(child);
            if Head::read(&own).is_some_and(|(head, _)| {
                head.header.imported && hosts::is_same_family(&head.header.source, source.format().name)
            }) {
                let _ = std::fs::remove_file(own);
            }
        }
    }

    /// Says why `source` must not be imported.
    fn obstacle(&self, source: &Source) -> Option<String> {
        if let Some(parent) = source.lost_parent().filter(|parent| self.has_run(parent)) {
            return Some(format!("it is a subagent of {parent}, and counts there; import the two together"));
        }
        let path = self.home_of(source).snapshot(source.id());
        let is_free = !path.exists()
            || header(&path).map_or_else(
                || snapshot_file::is_blank(&path),
                |header| hosts::is_same_family(&header.source, source.format().name),
            );
        (!is_free).then(|| format!("{} holds something else", path.display()))
    }

    fn has_run(&self, id: &str) -> bool {
        store::is_safe_name(id) && self.folders.iter().any(|folders| folders.snapshot(id).exists())
    }

    fn pruned_until(&self, source: &Source) -> Option<Millis> {
        self.folders_for(source).iter().filter_map(|folders| pruned::until(&folders.snapshot(source.id()))).max()
    }

    /// Where the plugin may have recorded `source`.
    fn folders_for(&self, source: &Source) -> Vec<Folders> {
        let mut all: Vec<Folders> = self.folders.iter().copied().cloned().collect();
        all.extend(
            Some(self.rules.of(source).folders.clone())
                .filter(|own| !self.has_named_folders && !self.folders.contains(&own)),
        );
        all
    }
}

fn is_recorded(folders: &Folders, id: &str) -> bool {
    folders.event_log(id).exists()
        || folders.live(id).exists()
        || header(&folders.snapshot(id)).is_some_and(|header| !header.imported)
}

/// How much of a run's spend a ledger has seen, and which host it takes it for.
#[derive(Clone, Copy, PartialEq)]
struct Knowledge {
    host: Option<App>,
    steps: u64,
    reported_steps: u64,
    last_work: Option<Millis>,
    tokens_beside_steps: [u64; 2],
    notices: usize,
}

fn knowledge(ledger: &Ledger) -> Knowledge {
    let steps = || ledger.sessions.values().flat_map(|session| session.steps.values());
    let tokens =
        |part: fn(&Session) -> Usage| ledger.sessions.values().filter_map(|session| part(session).total_tokens()).sum();
    Knowledge {
        host: App::named(&ledger.settings.source),
        steps: steps().count() as u64,
        reported_steps: steps().filter(|record| record.step.usage.tokens.is_some()).count() as u64,
        last_work: ledger.last_work,
        tokens_beside_steps: [
            tokens(|session| session.bill.overhead),
            tokens(|session| session.bill.unrecorded.plus(session.bill.lacking)),
        ],
        notices: ledger.notes.diagnostics.notices.len(),
    }
}

/// What is stored of the run, up to its last logged event. An earlier import that can't be gone on from is replaced.
fn stored(disk: &SessionFiles, id: &str) -> std::result::Result<Checkpoint, ReadError> {
    let stamp = disk.snapshot_stamp();
    let mut checkpoint = match Checkpoint::load(disk, id) {
        Err(ReadError::Damaged(_)) if header(&disk.snapshot).is_none_or(|header| header.imported) => {
            Checkpoint { stamp, ..Checkpoint::empty(id) }
        }
        loaded => loaded?.unwrap_or_else(|| Checkpoint::empty(id)),
    };
    runs::recover(disk, &mut checkpoint).map_err(ReadError::Io)?;
    Ok(checkpoint)
}

fn header(path: &Path) -> Option<Header> {
    Stamp::at(path)?;
    Head::read(path).map(|(head, _)| head.header).or_else(|| Some(snapshot_file::read(path).ok()?.0.header))
}

fn is_same(snapshot: &MetricsOutput, path: &Path) -> io::Result<bool> {
    let (mut stored, mut fresh) = (Sha256::new(), Sha256::new());
    io::copy(&mut std::fs::File::open(path)?, &mut stored)?;
    snapshot_file::serialise(snapshot, &mut fresh)?;
    Ok(stored.finalize() == fresh.finalize())
}
