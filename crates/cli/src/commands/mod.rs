//! One module per command.

mod attach;
mod check;
mod diff;
mod doctor;
mod export;
mod import;
mod label;
mod list;
mod prices;
mod prune;
mod report;
mod run;
mod search;
mod show;
mod summary;
mod why;

use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches};

pub use self::report::page_schema;
use crate::context::{CommonFlags, Context};
use crate::ending::{Ending, SUCCESS};
use crate::error::Result;

const WIDEST_HELP: usize = 100;
const EXAMPLES: &str = "\
Examples:
  opencode-metrics list --since 12h             tonight's runs, and which are stuck
  opencode-metrics why --job notes-app          where its money went, and what to change
  opencode-metrics summary --since 12h          how the night went, what it cost and why
  opencode-metrics show --detailed              the latest run
  opencode-metrics diff --batch monday tuesday  two nights, job by job
  opencode-metrics report ses_4f2a -o run.html  a page to hand over

A session is named by its id, a unique prefix, `latest` (the default) or a snapshot's path.";

/// What opencode sessions cost, what failed, and what a change would save
#[derive(clap::Parser)]
#[command(name = "opencode-metrics", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: CommonFlags,
    /// The output is JSON, CSV or an export, whose money stays in USD, in its sentences too.
    #[arg(skip)]
    pub is_for_programs: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::List),
    Summary(summary::Summary),
    Show(show::Show),
    Why(why::Why),
    Diff(diff::Diff),
    Check(check::Check),
    Search(search::Search),
    Label(label::Label),
    Report(report::Report),
    Export(export::Export),
    Import(import::Import),
    Run(run::RunCommand),
    Attach(attach::Attach),
    Prices(prices::Prices),
    Doctor(doctor::Doctor),
    Prune(prune::Prune),
    /// Print a shell's completion script
    #[command(
        after_help = "Examples:\n  source <(opencode-metrics completions bash)\n  opencode-metrics completions powershell | Out-String | Invoke-Expression"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of a snapshot
    #[command(after_help = "Example:\n  opencode-metrics schema > snapshot.schema.json")]
    Schema,
}

impl Arguments {
    /// Help is wrapped to `width`.
    pub fn read(words: Vec<String>, width: Option<usize>) -> clap::error::Result<Self> {
        // Of a global flag clap keeps only what follows the command's name, which would lose a folder in silence.
        const FOLDERS: &str = "metrics_dir";
        let mut program = Self::command().mut_arg(FOLDERS, |flag| flag.global(false));
        let flag = program.get_arguments().find(|flag| flag.get_id() == FOLDERS).cloned();
        program = program.mut_subcommands(|command| command.args(&flag));
        let matches = program
            .term_width(width.unwrap_or(WIDEST_HELP).min(WIDEST_HELP))
            .try_get_matches_from(std::iter::once("opencode-metrics".into()).chain(words))?;
        let mut arguments = Self::from_arg_matches(&matches)?;
        let later = matches.subcommand().and_then(|(_, command)| command.get_many::<PathBuf>(FOLDERS));
        arguments.common.metrics_dir.extend(later.into_iter().flatten().cloned());
        arguments.is_for_programs = matches.subcommand().is_some_and(|(name, flags)| {
            let is = |flag, value: &str| {
                flags.try_get_raw(flag).ok().flatten().is_some_and(|mut given| given.any(|word| word == value))
            };
            name == "export" || is("json", "true") || is("format", "json") || is("format", "csv")
        });
        Ok(arguments)
    }
}

impl Command {
    pub(super) fn run(&self, context: &Context) -> Result<Ending> {
        // The first two give every warning themselves, and the others read no option.
        if !matches!(self, Self::Doctor(_) | Self::Attach(_) | Self::Completions { .. } | Self::Schema) {
            context.warn_of_bad_prices();
        }
        match self {
            Self::List(command) => command.run(context),
            Self::Summary(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Why(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Search(command) => command.run(context),
            Self::Label(command) => command.run(context),
            Self::Report(command) => command.run(context),
            Self::Export(command) => command.run(context),
            Self::Import(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::Attach(command) => command.run(context),
            Self::Prices(command) => command.run(context),
            Self::Doctor(command) => command.run(context),
            Self::Prune(command) => command.run(context),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Arguments::command(), "opencode-metrics", &mut script);
                context.console.write_to(None, |out| out.write_all(&script)).map(|()| SUCCESS)
            }
            Self::Schema => context.console.print_json(&metrics_core::snapshot::schema()).map(|()| SUCCESS),
        }
    }
}
