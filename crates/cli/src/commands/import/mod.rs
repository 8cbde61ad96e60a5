//! `import`: the history of opencode and its forks, and other agents' transcripts, as ordinary snapshots.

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
use crate::language::{word, words};
use crate::night::studied;
use crate::view::{doubts, units};
use metrics_core::labels::Labels;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::source::transcript::FORMATS;
use metrics_store::files::Stamp;
use metrics_store::runs::Files;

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
            return Err(Error(context.console.phrase(|| {
                if self.paths.is_empty() {
                    words!(
                        "found no sessions of {}; name their database, file or folder",
                        "没有找到 {} 的会话；请指定其数据库、文件或文件夹",
                        agents_of_machine()
                    )
                } else {
                    words!(
                        "nothing to import; the formats known are {}",
                        "没有可导入的内容；支持的格式有 {}",
                        format_names()
                    )
                }
            })));
        }
        let labels = Labels { batch: self.batch.clone(), job: self.job.clone(), ..Labels::default() };
        // What is named may be a copy from anywhere.
        let machine = metrics_store::machine().filter(|_| self.paths.is_empty());
        let mut importer = Importer::new(context, labels, machine);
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
            context.console.say(context.console.phrase(|| tally::where_stored(&context.config.folders.metrics)))?;
        }
        let pointers = context.console.language.speak(|| pointer::next_steps(context));
        if pointers.iter().any(|section| !section.rows.is_empty()) {
            context.console.say("")?;
            context.console.show(&pointers)?;
        }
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
    let studies = studied::cache(context);
    for source in sources {
        let (id, outcome) = (source.id(), importer.import(source, &|bytes| progress.advance(bytes)));
        progress.clear();
        if let Ok(ImportResult::Imported(snapshot)) = &outcome {
            studied::remember(&studies, &Files::of(&context.config.folders, id), snapshot, context.prices());
        }
        match outcome {
            Ok(result) => context.console.say(context.console.phrase(|| tell(id, result, context)))?,
            Err(error) => {
                let path = source.path().display();
                context
                    .console
                    .warn(&context.console.phrase(|| words!("skipped {path}: {error}", "已跳过 {path}：{error}")));
                failures += 1;
            }
        }
    }
    studies.save();
    Ok(failures)
}

fn tell(id: &str, result: ImportResult, context: &Context) -> String {
    match result {
        ImportResult::Imported(snapshot) => {
            words!("imported {id}: {}", "已导入 {id}：{}", describe(&snapshot, context))
        }
        ImportResult::Unchanged(snapshot) => {
            words!("unchanged {id}: {}", "无变化 {id}：{}", describe(&snapshot, context))
        }
        ImportResult::Completed(snapshot, steps) => words!(
            "completed {id}, whose recording lacked {}: {}",
            "已补全 {id}，其记录原缺 {}：{}",
            units::counted(steps, "step", "步"),
            describe(&snapshot, context)
        ),
        ImportResult::Excluded => words!(
            "left out {id}: `enabled` or `agents` excludes it in its directory",
            "未导入 {id}：其目录的 `enabled` 或 `agents` 排除了它"
        ),
        ImportResult::Pruned => words!("left out {id}: it was pruned", "未导入 {id}：它已被清理"),
        ImportResult::Recorded => words!("kept {id}: the plugin recorded all of it", "保留 {id}：插件已完整记录"),
        ImportResult::Skipped(reason) => words!("skipped {id}: {reason}", "已跳过 {id}：{reason}"),
        ImportResult::Empty => words!("empty {id}: it has no prompt or step", "空会话 {id}：没有提示词或步骤"),
    }
}

/// Sums a snapshot up in one line, and prints its warnings.
fn describe(snapshot: &MetricsOutput, context: &Context) -> String {
    let MetricsOutput { header, totals, diagnostics, .. } = snapshot;
    let skipped = diagnostics.malformed_events + diagnostics.unknown_events.values().sum::<u64>();
    let tokens = totals
        .usage
        .total_tokens()
        .map_or(word("tokens unknown", "token 数未知").into(), |tokens| units::counted(tokens, "token", "token"));
    let mut facts = vec![header.source.clone(), units::counted(totals.steps, "step", "步"), tokens];
    facts.extend((skipped > 0).then(|| {
        words!("{} skipped in whole or in part", "{}被全部或部分跳过", units::counted(skipped, "record", "条记录"))
    }));
    for warning in diagnostics.notices.iter().map(doubts::notice) {
        context.console.warn(&format_args!("{}: {warning}", header.session_id));
    }
    facts.join(word(", ", "，"))
}
