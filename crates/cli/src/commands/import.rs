//! `import`: other agents' transcripts, and opencode's exports, as ordinary snapshots.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use sha2::{Digest, Sha256};

use crate::console::{self, Progress};
use crate::context::Context;
use crate::ending::Ending;
use crate::error::{Error, Result};
use crate::view::units;
use metrics_core::fact::Settings;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::source::transcript::FORMATS;
use metrics_core::tree::Tree;
use metrics_store::external::{Family, Transcript, codex_relatives, families, walk};
use metrics_store::files::Stamp;
use metrics_store::head::Head;
use metrics_store::snapshot_file;
use metrics_store::{self as store, Folders};

const EXAMPLES: &str = "\
Examples:
  opencode-metrics import ~/.codex/sessions ~/.claude/projects
  opencode export ses_4f2a > old.json && opencode-metrics import old.json";

/// Turn transcripts of Codex, Claude Code, pi, Antigravity, gz-ia or `opencode export` into snapshots
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Import {
    /// Files or folders
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
    /// Read only this format [default: any, recognised by content]
    #[arg(long, value_parser = PossibleValuesParser::new(FORMATS.map(|format| format.name)))]
    format: Option<String>,
    /// Label the sessions with this batch
    #[arg(long)]
    batch: Option<String>,
    /// Label the sessions with this job [default: the directory's name]
    #[arg(long)]
    job: Option<String>,
}

impl Import {
    /// Exits 1 when something named was not imported, and 2 when nothing was found at all.
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let (families, mut problems) = self.find(context);
        if families.is_empty() {
            return Err(Error(format!("nothing to import; the formats known are {}", format_names())));
        }

        let size = |path: &PathBuf| Stamp::at(path).map_or(0, |stamp| stamp.length);
        let progress = Progress::new("importing", families.iter().flat_map(Family::paths).map(size).sum());
        for mut family in families {
            let outcome = self.import(&mut family, context, &progress);
            progress.clear();
            match outcome {
                Ok(line) => console::say(line)?,
                Err(error) => {
                    console::warn(&format_args!("skipped {}: {error}", family.root().path.display()));
                    problems += 1;
                }
            }
        }
        Ok(Ending::Exit(i32::from(problems > 0)))
    }

    /// The trees that the paths hold or lead to, and how many of the files named are of no use.
    fn find(&self, context: &Context) -> (Vec<Family>, u64) {
        let (mut transcripts, mut problems) = (Vec::new(), 0);
        for path in &self.paths {
            let path: PathBuf = context.environment.resolve(path, &context.directory).components().collect();
            let is_named = !path.is_dir();
            let files: Vec<_> = if is_named { vec![Ok(path)] } else { walk(&path).collect() };
            for file in files {
                let found = file.and_then(|file| {
                    let found = (is_named || may_be_transcript(&file)).then(|| self.recognise(&file));
                    found.transpose().map_err(|error| format!("{}: {error}", file.display()))
                });
                match found {
                    Ok(transcript) => transcripts.extend(transcript),
                    Err(problem) => {
                        console::warn(&format_args!("skipped {problem}"));
                        problems += u64::from(is_named);
                    }
                }
            }
        }
        let found: Vec<_> = transcripts.iter().map(|file| (file.path.clone(), file.identity.id.clone())).collect();
        transcripts.extend(codex_relatives(&transcripts));
        let families = families(transcripts);
        let read: HashSet<&PathBuf> = families.iter().flat_map(Family::paths).collect();
        for (path, id) in found.iter().filter(|(path, _)| !read.contains(path)) {
            console::warn(&format_args!("skipped {}: another file has as much or more of {id}", path.display()));
        }
        (families, problems)
    }

    fn recognise(&self, file: &Path) -> Result<Transcript> {
        let found = Transcript::recognise(file, self.format.as_deref()).map_err(|error| Error(error.to_string()))?;
        found.ok_or_else(|| {
            let expected =
                self.format.as_ref().map_or("no known format".into(), |format| format!("not in the {format} format"));
            Error(format!("{expected}; the formats known are {}", format_names()))
        })
    }

    /// Returns the line that tells what was done.
    fn import(&self, family: &mut Family, context: &Context, progress: &Progress) -> Result<String> {
        let folders = &context.config.folders;
        remember_fork(&mut family.0[0], folders);
        let root = family.root();
        let (id, path) = (&root.identity.id, folders.snapshot(&root.identity.id));
        if !store::is_safe_name(id) {
            return Err(Error("its session id can't be a file name".into()));
        }
        let before = Stamp::at(&path);
        if let Some(reason) = reason_to_keep(root, folders) {
            return Ok(format!("kept {id}: {reason}"));
        }
        let earlier = Head::read(&path).map(|(head, _)| head);
        let labels = earlier.as_ref().map(|head| head.header.clone());
        let settings = Settings {
            // Importing again without the labels doesn't take them away.
            batch: self.batch.clone().or_else(|| labels.as_ref()?.batch.clone()),
            job: self.job.clone().or_else(|| labels?.job),
            config_warnings: Vec::new(),
            ..context.config.settings()
        };
        let mut ledger = family
            .fold(settings, &|_| u64::MAX, &|bytes| progress.advance(bytes))
            .map_err(|error| Error(error.to_string()))?;
        if !ledger.has_work() {
            return Ok(format!("empty {id}: it has no prompt or step"));
        }
        ledger.settings.job = ledger.settings.job.clone().or(ledger.folder_name().map(str::to_owned));
        let snapshot = Tree::of(ledger).into_snapshot(0);
        if earlier.is_some_and(|earlier| is_part_of(&snapshot, &earlier)) {
            return Ok(format!("kept {id}: an earlier import had more steps; delete {} to replace it", path.display()));
        }
        let verb = if is_same(&snapshot, &path).unwrap_or(false) {
            "unchanged"
        } else {
            snapshot_file::write_once(&snapshot, &path, before)
                .map_err(|error| Error(format!("cannot write {}: {error}", path.display())))?;
            "imported"
        };
        // A subagent that was once imported by itself now counts here.
        for child in family.0[1..].iter().filter(|child| store::is_safe_name(&child.identity.id)) {
            let own = folders.snapshot(&child.identity.id);
            if Head::read(&own).is_some_and(|(head, _)| head.header.imported && head.header.source == root.format.name)
            {
                let _ = std::fs::remove_file(own);
            }
        }
        let (totals, skipped) = (
            &snapshot.totals,
            snapshot.diagnostics.malformed_events + snapshot.diagnostics.unknown_events.values().sum::<u64>(),
        );
        let tokens =
            totals.usage.total_tokens().map_or("tokens unknown".into(), |tokens| units::plural(tokens, "token"));
        let mut facts = vec![root.format.name.into(), units::plural(totals.steps, "step"), tokens];
        facts
            .extend((skipped > 0).then(|| format!("{} skipped in whole or in part", units::plural(skipped, "record"))));
        for warning in &snapshot.diagnostics.warnings {
            console::warn(&format_args!("{id}: {warning}"));
        }
        Ok(format!("{verb} {id}: {}", facts.join(", ")))
    }
}

fn format_names() -> String {
    FORMATS.map(|format| format.name).join(", ")
}

/// Agents' folders also hold databases, pictures and notes.
fn may_be_transcript(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["json", "jsonl", "ndjson", "zst"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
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

/// Whether some of the files of an earlier import are missing now. Fewer steps over the same stretch are a correction.
fn is_part_of(snapshot: &MetricsOutput, earlier: &Head) -> bool {
    let (header, totals) = (&snapshot.header, &snapshot.totals);
    totals.steps < earlier.totals.steps
        && (header.end_time < earlier.header.end_time
            || header.start_time > earlier.header.start_time && !header.forked
            || totals.subagents.total_tokens() < earlier.totals.subagents.total_tokens())
}

/// Only an earlier import of the same format may be replaced.
fn reason_to_keep(root: &Transcript, folders: &Folders) -> Option<String> {
    let (id, path) = (&root.identity.id, folders.snapshot(&root.identity.id));
    if let Some(parent) =
        root.identity.parent.as_ref().filter(|parent| store::is_safe_name(parent) && folders.snapshot(parent).exists())
    {
        return Some(format!("it is a subagent of {parent}, and counts there; import the two together"));
    }
    if folders.event_log(id).exists() {
        return Some("the plugin recorded it".into());
    }
    let header =
        Head::read(&path).map(|(head, _)| head.header).or_else(|| Some(snapshot_file::read(&path).ok()?.0.header));
    match header {
        Some(header) if !header.imported => Some("the plugin recorded it".into()),
        Some(header) if header.source == root.format.name => None,
        _ => path.exists().then(|| format!("{} holds something else", path.display())),
    }
}

fn is_same(snapshot: &MetricsOutput, path: &Path) -> io::Result<bool> {
    let (mut stored, mut fresh) = (Sha256::new(), Sha256::new());
    io::copy(&mut std::fs::File::open(path)?, &mut stored)?;
    snapshot_file::serialise(snapshot, &mut fresh)?;
    Ok(stored.finalize() == fresh.finalize())
}
