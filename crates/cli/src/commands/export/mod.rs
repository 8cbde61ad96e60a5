//! `export`: sessions in other programs' formats.

mod csv;
mod note;
mod otlp;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::console::{self, Progress};
use crate::selection::{Filter, LATEST};
use crate::share::{Shared, Sharing};
use crate::view::{text, why};
use crate::{Context, Ending, Error, Result, SUCCESS};
use metrics_store::runs::Files;
use metrics_store::snapshot_file;

const EXAMPLES: &str = "\
Examples:
  opencode-metrics export --format json -o run.json
  opencode-metrics export --all --batch tonight --format markdown -o vault/runs/
  opencode-metrics export --all --format csv --table steps -o steps.csv
  opencode-metrics export --all --since 1d --format otlp -o traces.jsonl";

/// Write sessions as JSON, Markdown, CSV or OpenTelemetry traces, without their text unless asked
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// Ids, unique prefixes or snapshots' paths [default: latest]
    #[arg(value_name = "ID", conflicts_with = "all")]
    ids: Vec<String>,
    /// Every session that passes the filters
    #[arg(long)]
    all: bool,
    #[arg(long, short, default_value = "json")]
    format: Format,
    /// What a row of the CSV is [default: sessions]
    #[arg(long)]
    table: Option<csv::Table>,
    /// Begin the CSV with a byte order mark, without which Excel garbles Chinese
    #[arg(long)]
    bom: bool,
    /// A file; or, ending in a slash or existing, a folder for one file per session [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sharing: Sharing,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The snapshot; with --all or several ids, an array of them
    Json,
    /// A note with YAML properties
    #[value(alias = "md")]
    Markdown,
    Csv,
    /// OTLP/JSON traces, one request per line
    Otlp,
}

impl Export {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        if self.format != Format::Csv && (self.table.is_some() || self.bom) {
            return Err(Error("--table and --bom go with --format csv".into()));
        }
        let (prepare, chosen) = (self.sharing.preparer(context), self.choose(context)?);
        let progress = Progress::new("exporting", chosen.len() as u64);
        let is_single = !self.all && self.ids.len() <= 1;
        let load = |files: &Files| prepare(files.load()?);
        let output = self.output.as_deref();
        let folder = output.filter(|path| path.is_dir() || path.to_string_lossy().ends_with(['/', '\\']));

        let single = is_single.then(|| load(&chosen[0])).transpose()?;
        let others = chosen.iter().filter(|_| !is_single).filter_map(|files| {
            progress.advance(1);
            console::or_skip(load(files))
        });
        let sessions = single.into_iter().chain(others);
        let Some(folder) = folder else {
            return console::write_to(output, |out| self.write(sessions, is_single, out)).map(|()| SUCCESS);
        };
        std::fs::create_dir_all(folder)
            .map_err(|error| Error(format!("cannot create {}: {error}", folder.display())))?;
        for session in sessions {
            let path = folder.join(session.run.file_name(self.format.extension()));
            console::write_to(Some(&path), |out| self.write(std::iter::once(session), true, out))?;
        }
        Ok(SUCCESS)
    }

    fn choose(&self, context: &Context) -> Result<Vec<Files>> {
        if self.all {
            return Ok(context.entries(&self.filter).into_iter().map(|entry| entry.files).collect());
        }
        let names = self.ids.iter().map(String::as_str).chain(self.ids.is_empty().then_some(LATEST));
        let (mut chosen, mut seen) =
            (names.map(|name| context.find(name, &self.filter)).collect::<Result<Vec<_>>>()?, HashSet::new());
        chosen.retain(|files| seen.insert(files.snapshot.clone()));
        Ok(chosen)
    }

    fn write(
        &self,
        mut sessions: impl Iterator<Item = Shared>,
        is_single: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match self.format {
            Format::Json if is_single => sessions.try_for_each(|session| json(&session, out)),
            Format::Json => {
                out.write_all(b"[")?;
                for (index, session) in sessions.enumerate() {
                    out.write_all(if index == 0 { b"" } else { b"," })?;
                    json(&session, out)?;
                }
                out.write_all(b"]\n")
            }
            Format::Markdown => sessions.try_for_each(|session| out.write_all(note::render(&session).as_bytes())),
            Format::Csv => {
                out.write_all(if self.bom { "\u{feff}".as_bytes() } else { b"" })?;
                csv::write(self.table.unwrap_or(csv::Table::Sessions), sessions, self.sharing.with_text, out)
            }
            Format::Otlp => sessions.try_for_each(|session| otlp::write(&session, out)),
        }
    }
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Markdown => "md",
            Self::Csv => "csv",
            Self::Otlp => "jsonl",
        }
    }
}

/// The snapshot, with what `why --json` says of it as one more member.
fn json(Shared { run, explanation }: &Shared, out: &mut dyn Write) -> io::Result<()> {
    let mut bytes = Vec::new();
    snapshot_file::serialise(&run.snapshot, &mut bytes)?;
    let snapshot = String::from_utf8_lossy(&bytes);
    let members = snapshot.trim_end().strip_suffix('}').unwrap_or(&snapshot).trim_end();
    let whole = format!("{members},\n\"why\":{}\n}}\n", why::as_json(&run.snapshot, explanation));
    out.write_all(text::inert_json(&whole).as_bytes())
}
