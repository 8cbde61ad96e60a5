//! One module per command.

mod attach;
mod check;
mod diff;
mod doctor;
mod export;
mod import;
mod list;
mod prune;
mod report;
mod run;
mod search;
mod show;

use clap::CommandFactory;

use super::{Arguments, Context, Ending, Result, SUCCESS, console};

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::List),
    Show(show::Show),
    Diff(diff::Diff),
    Check(check::Check),
    Search(search::Search),
    Report(report::Report),
    Export(export::Export),
    Import(import::Import),
    Run(run::Run),
    Attach(attach::Attach),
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

impl Command {
    pub(super) fn run(&self, context: &Context) -> Result<Ending> {
        match self {
            Self::List(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Search(command) => command.run(context),
            Self::Report(command) => command.run(context),
            Self::Export(command) => command.run(context),
            Self::Import(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::Attach(command) => command.run(context),
            Self::Doctor(command) => command.run(context),
            Self::Prune(command) => command.run(context),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Arguments::command(), "opencode-metrics", &mut script);
                console::write_to(None, |out| out.write_all(&script)).map(|()| SUCCESS)
            }
            Self::Schema => console::print_json(&metrics_core::snapshot::schema()).map(|()| SUCCESS),
        }
    }
}
