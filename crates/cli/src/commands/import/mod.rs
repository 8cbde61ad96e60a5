//! `import`: opencode's history and other agents' transcripts, as ordinary snapshots.

mod bulk;
mod importer;
mod lost_origins;
mod opencode;
mod pointer;
mod rules;
mod search;
mod source;
mod tally;

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use self::importer::{ImportResult, Importer};
use self::search::{Found, Search, agents_of_machine, format_names};
use self::source::Source;
use crate::context::Context;
use crate::ending::Ending;
use crate::error::{Error, Result};
use crate::view::{doubts, units};
use metrics_core::labels::Labels;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::source::transcript::FORMATS;
use metrics_store::files::Stamp;

const EXAMPLES: &str = "\
Examples:
  opencode-metrics import
  opencode-metrics import backup/opencode.db --batch laptop
  opencode-metrics import ~/.codex/sessions ~/.claude/projects
  opencode export ses_4f2a > old.json && opencode-metrics import old.json";

#[derive(clap::Args)]
#[command(about = about(), after_help = EXAMPLES)]
pub struct Import {
    #[arg(value_name = "PATH", help = format!("Databases, files or folders [default: those of {}]", agents_of_machine()))]
    paths: Vec<String>,
    /// Read only this format [default: any, recognised by content]
    #[arg(long, value_parser = PossibleValuesParser::new(FORMATS.iter().map(|format| format.name)))]
    format: Option<String>,
    /// Label the sessions with this batch
    #[arg(long)]
    batch: Option<String>,
    /// Label the sessions with this job [default: the directory's name]
    #[arg(long)]
    job: Option<String>,
}

impl Import {
    /// Exits 1 when a run, a store or something named was not imported, and 2 when nothing was found at all.
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let Found { mut files, mut stored, mut problems } = self.find(context);
        if files.is_empty() && stored.is_empty() {
            return Err(Error(if self.paths.is_empty() {
                format!("found no sessions of {}; name their database, file or folder", agents_of_machine())
            } else {
                format!("nothing to import; the formats known are {}", format_names())
            }));
        }
        let labels = Labels { batch: self.batch.clone(), job: self.job.clone(), ..Labels::default() };
        let mut importer = Importer::new(context, labels);
        files.iter_mut().chain(&mut stored).for_each(|source| importer.prepare(source));
        if self.paths.is_empty() {
            stored.append(&mut files);
        }
        problems += import_line_by_line(&files, &importer, context)?;
        if !stored.is_empty() {
            let tally = bulk::import(&stored, &importer, context);
            context.console.present(|| tally.sections(&context.config.folders.metrics))?;
            problems += tally.failures();
        } else if context.config.folders.metrics.is_dir() {
            context.console.say(tally::where_stored(&context.config.folders.metrics))?;
        }
        context.console.present(|| pointer::next_steps(context))?;
        Ok(Ending::Exit(i32::from(problems > 0)))
    }

    fn find(&self, context: &Context) -> Found {
        let mut search = Search::new(self.format.as_deref(), &context.console);
        if self.paths.is_empty() {
            search.add_machine(&context.environment);
        }
        for path in &self.paths {
            search.add_path(&context.environment.resolve(path, &context.directory).components().collect::<PathBuf>());
        }
        search.finish()
    }
}

fn about() -> String {
    let titles: Vec<_> = FORMATS.iter().map(|format| format.title).collect();
    format!("Turn past sessions into snapshots: those of {}", titles.join(", "))
}

/// Tells what became of each run, and returns how many failed.
fn import_line_by_line(sources: &[Source], importer: &Importer, context: &Context) -> Result<u64> {
    let size = |path: &PathBuf| Stamp::at(path).map_or(0, |stamp| stamp.length);
    let (progress, mut failures) =
        (context.console.progress("importing", sources.iter().flat_map(Source::files).map(size).sum()), 0);
    for source in sources {
        let (id, outcome) = (source.id(), importer.import(source, &|bytes| progress.advance(bytes)));
        progress.clear();
        context.console.say(match outcome {
            Ok(ImportResult::Imported(snapshot)) => format!("imported {id}: {}", describe(&snapshot, context)),
            Ok(ImportResult::Unchanged(snapshot)) => format!("unchanged {id}: {}", describe(&snapshot, context)),
            Ok(ImportResult::Completed(snapshot, steps)) => {
                format!(
                    "completed {id}, whose recording lacked {}: {}",
                    units::plural(steps, "step"),
                    describe(&snapshot, context)
                )
            }
            Ok(ImportResult::Excluded) => format!("left out {id}: `enabled` or `agents` excludes it in its directory"),
            Ok(ImportResult::Pruned) => format!("left out {id}: it was pruned"),
            Ok(ImportResult::Recorded) => format!("kept {id}: the plugin recorded all of it"),
            Ok(ImportResult::Skipped(reason)) => format!("skipped {id}: {reason}"),
            Ok(ImportResult::Empty) => format!("empty {id}: it has no prompt or step"),
            Err(error) => {
                context.console.warn(&format_args!("skipped {}: {error}", source.path().display()));
                failures += 1;
                continue;
            }
        })?;
    }
    Ok(failures)
}

/// Sums a snapshot up in one line, and prints its warnings.
fn describe(snapshot: &MetricsOutput, context: &Context) -> String {
    let MetricsOutput { header, totals, diagnostics, .. } = snapshot;
    let skipped = diagnostics.malformed_events + diagnostics.unknown_events.values().sum::<u64>();
    let tokens = totals.usage.total_tokens().map_or("tokens unknown".into(), |tokens| units::plural(tokens, "token"));
    let mut facts = vec![header.source.clone(), units::plural(totals.steps, "step"), tokens];
    facts.extend((skipped > 0).then(|| format!("{} skipped in whole or in part", units::plural(skipped, "record"))));
    for warning in diagnostics.notices.iter().map(doubts::notice) {
        context.console.warn(&format_args!("{}: {warning}", header.session_id));
    }
    facts.join(", ")
}
