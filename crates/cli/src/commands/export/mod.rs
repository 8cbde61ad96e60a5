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
use metrics_store::runs::{Files, Run, Scope};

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
    /// Let --since also take older runs that may have changed: by an import, a label or a death
    #[arg(long, requires = "all")]
    changed: bool,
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
    /// Whole runs, in rows with keys
    Csv,
    /// OTLP/JSON traces, one request per line
    Otlp,
    /// Harbor's trajectory format, with subagents; with --all or several ids, an array
    Atif,
}

type WriteDocument = fn(&Shared, Option<&Uncut>, &mut dyn Write) -> io::Result<()>;

impl Export {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        if self.format != Format::Csv && (self.table.is_some() || self.bom || self.changed) {
            return Err(Error("--table, --changed and --bom go with --format csv".into()));
        } else if self.changed && context.has_named_folders {
            // That nothing has changed is no mistake, so a nightly load would never notice.
            crate::context::require_folder(&context.config.folders.metrics)?;
        }
        let chosen = self.choose(context)?;
        match self.format {
            Format::Json => self.deliver_documents(context, &chosen, json::write),
            Format::Atif => self.deliver_documents(context, &chosen, atif::write),
            Format::Markdown => {
                self.deliver_each(context, &chosen, |session, out| out.write_all(note::render(session).as_bytes()))
            }
            Format::Otlp => self.deliver_each(context, &chosen, otlp::write),
            Format::Csv => self.deliver_table(context, &chosen),
        }
    }

    fn deliver_documents(&self, context: &Context, chosen: &[Files], write: WriteDocument) -> Result<Ending> {
        let prepare = self.sharing.uncut_preparer(context);
        let load = |files: &Files| prepare(files).map(|session| (self.file_name(&session.0.run), session));
        self.deliver(context, chosen, load, |sessions, is_single, out| documents(sessions, is_single, write, out))
    }

    fn deliver_each(
        &self,
        context: &Context,
        chosen: &[Files],
        write: fn(&Shared, &mut dyn Write) -> io::Result<()>,
    ) -> Result<Ending> {
        let prepare = self.sharing.preparer(context);
        let load = |files: &Files| {
            let session = prepare(files.load(context.prices(), clock::now())?)?;
            Ok((self.file_name(&session.run), session))
        };
        self.deliver(context, chosen, load, |sessions, _, out| {
            for session in sessions {
                write(&session, out)?;
            }
            Ok(())
        })
    }

    fn deliver_table(&self, context: &Context, chosen: &[Files]) -> Result<Ending> {
        let sheet = csv::Sheet::new(self.table.unwrap_or(csv::Table::Sessions), &self.sharing, context);
        let load = |files: &Files| {
            // A part of a run would replace the whole, since both have the same keys.
            let mut whole = files.clone();
            whole.scope = Scope { job: whole.scope.job, ..Scope::default() };
            let run = whole.load(context.prices(), clock::now())?;
            Ok((self.file_name(&run), sheet.records(run)?))
        };
        self.deliver(context, chosen, load, |runs, _, out| {
            out.write_all(if self.bom { "\u{feff}".as_bytes() } else { b"" })?;
            sheet.write(runs, out)
        })
    }

    fn file_name(&self, run: &Run) -> String {
        run.file_name(self.format.extension())
    }

    /// Loads one run at a time, with the name of its file, and writes it to the output or to that file.
    fn deliver<T>(
        &self,
        context: &Context,
        chosen: &[Files],
        load: impl Fn(&Files) -> Result<(String, T)>,
        write: impl Fn(&mut dyn Iterator<Item = T>, bool, &mut dyn Write) -> io::Result<()>,
    ) -> Result<Ending> {
        let progress = context.console.progress("exporting", chosen.len() as u64);
        let is_single = !self.all && self.ids.len() <= 1;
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
            let mut sessions = sessions.map(|(_, session)| session);
            return context.console.write_to(output, |out| write(&mut sessions, is_single, out)).map(|()| SUCCESS);
        };
        std::fs::create_dir_all(context.directory.join(folder))
            .map_err(|error| Error(format!("cannot create {}: {error}", folder.display())))?;
        for (name, session) in sessions {
            context
                .console
                .write_to(Some(&folder.join(name)), |out| write(&mut std::iter::once(session), true, out))?;
        }
        Ok(SUCCESS)
    }

    fn choose(&self, context: &Context) -> Result<Vec<Files>> {
        if self.all {
            let entries =
                if self.changed { context.changed_entries(&self.filter) } else { context.entries(&self.filter) };
            return Ok(entries.into_iter().map(|entry| entry.files).collect());
        }
        let names = self.ids.iter().map(String::as_str).chain(self.ids.is_empty().then_some(LATEST));
        let (mut chosen, mut seen) =
            (names.map(|name| context.find(name, &self.filter)).collect::<Result<Vec<_>>>()?, HashSet::new());
        chosen.retain(|files| seen.insert(files.snapshot.clone()));
        Ok(chosen)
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
    write: WriteDocument,
    out: &mut dyn Write,
) -> io::Result<()> {
    out.write_all(if is_single { b"" } else { b"[" })?;
    for (index, (session, uncut)) in sessions.enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        write(&session, uncut.as_ref(), out)?;
    }
    out.write_all(if is_single { b"" } else { b"]\n" })
}
