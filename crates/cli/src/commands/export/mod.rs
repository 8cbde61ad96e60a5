//! `export`: sessions in other programs' formats.

mod atif;
mod csv;
mod json;
mod note;
mod otlp;
mod stream;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::clock;
use crate::selection::{Filter, LATEST};
use crate::share::{Shared, Sharing, Uncut};
use crate::{Context, Ending, Error, Result, SUCCESS};
use metrics_store::runs::Files;

const EXAMPLES: &str = "\
Examples:
  opencode-metrics export --format json -o run.json
  opencode-metrics export --all --batch tonight --format markdown -o vault/runs/
  opencode-metrics export --all --format csv --table steps -o steps.csv
  opencode-metrics export --all --since 1d --format otlp -o traces.jsonl
  opencode-metrics export --all --batch tonight --format atif --with-text -o trajectories/";

/// Write sessions as JSON, Markdown, CSV, OpenTelemetry traces or ATIF trajectories, without their text unless asked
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
    /// Harbor's trajectory format, with subagents; with --all or several ids, an array
    Atif,
}

impl Export {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        if self.format != Format::Csv && (self.table.is_some() || self.bom) {
            return Err(Error("--table and --bom go with --format csv".into()));
        }
        let (prepare, chosen) = (self.sharing.preparer(context), self.choose(context)?);
        let progress = context.console.progress("exporting", chosen.len() as u64);
        let is_single = !self.all && self.ids.len() <= 1;
        let prepare_uncut =
            matches!(self.format, Format::Json | Format::Atif).then(|| self.sharing.uncut_preparer(context));
        let load = |files: &Files| match &prepare_uncut {
            Some(prepare) => prepare(files),
            None => Ok((prepare(files.load(context.prices(), clock::now())?)?, None)),
        };
        let output = self.output.as_deref();
        let folder = output
            .filter(|path| context.directory.join(path).is_dir() || path.to_string_lossy().ends_with(['/', '\\']));

        let single = is_single.then(|| load(&chosen[0])).transpose()?;
        let others = chosen.iter().filter(|_| !is_single).filter_map(|files| {
            progress.advance(1);
            context.console.or_skip(load(files))
        });
        let sessions = single.into_iter().chain(others);
        let Some(folder) = folder else {
            return context.console.write_to(output, |out| self.write(sessions, is_single, out)).map(|()| SUCCESS);
        };
        std::fs::create_dir_all(context.directory.join(folder))
            .map_err(|error| Error(format!("cannot create {}: {error}", folder.display())))?;
        for session in sessions {
            let path = folder.join(session.0.run.file_name(self.format.extension()));
            context.console.write_to(Some(&path), |out| self.write(std::iter::once(session), true, out))?;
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
        sessions: impl Iterator<Item = (Shared, Option<Uncut>)>,
        is_single: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let shared = |(session, _)| session;
        match self.format {
            Format::Json => documents(sessions, is_single, json::write, out),
            Format::Atif => documents(sessions, is_single, atif::write, out),
            Format::Markdown => {
                sessions.map(shared).try_for_each(|session| out.write_all(note::render(&session).as_bytes()))
            }
            Format::Csv => {
                out.write_all(if self.bom { "\u{feff}".as_bytes() } else { b"" })?;
                let table = self.table.unwrap_or(csv::Table::Sessions);
                csv::write(table, sessions.map(shared), self.sharing.with_text, out)
            }
            Format::Otlp => sessions.map(shared).try_for_each(|session| otlp::write(&session, out)),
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
            Self::Atif => "atif.json",
        }
    }
}

/// One JSON document for each session, in an array unless there can be only one.
fn documents(
    sessions: impl Iterator<Item = (Shared, Option<Uncut>)>,
    is_single: bool,
    write: fn(&Shared, Option<&Uncut>, &mut dyn Write) -> io::Result<()>,
    out: &mut dyn Write,
) -> io::Result<()> {
    out.write_all(if is_single { b"" } else { b"[" })?;
    for (index, (session, uncut)) in sessions.enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        write(&session, uncut.as_ref(), out)?;
    }
    out.write_all(if is_single { b"" } else { b"]\n" })
}
