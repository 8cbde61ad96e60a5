//! `opencode-metrics`: finds the folders, and hands over to one module per command.

mod commands;
mod console;
mod error;
mod parallel;
mod selection;
mod share;
mod values;
mod view;

use std::path::PathBuf;

use clap::Parser;
use serde_json::Value;

use self::commands::Command;
use self::console::Console;
use self::error::{Error, Result};
use metrics_store::Folders;
use metrics_store::config::{Config, Environment, Registration};

const EXAMPLES: &str = "\
Examples:
  opencode-metrics list --since 12h             tonight's runs, and which are stuck
  opencode-metrics show --detailed              the latest run
  opencode-metrics diff --batch monday tuesday  two nights, job by job
  opencode-metrics report ses_4f2a -o run.html  a page to hand over

A session is named by its id, a unique prefix, `latest` (the default) or a snapshot's path.";

/// What opencode sessions cost, where their time went and what failed
#[derive(Parser)]
#[command(name = "opencode-metrics", version, after_help = EXAMPLES, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The folder of snapshots [default: as the plugin is configured]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Folders")]
    metrics_dir: Option<PathBuf>,
    /// The folder of event logs [default: as configured, or `events` beside --metrics-dir]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Folders")]
    events_dir: Option<PathBuf>,
}

/// What the JavaScript that loaded us provides.
pub struct Launcher<'a> {
    pub addon: &'a str,
    /// Keeps the runtime from exiting on a signal.
    pub hold_signals: &'a dyn Fn(),
}

pub enum Ending {
    Exit(i32),
    /// The addon has no network code, so JavaScript takes over.
    Attach {
        url: String,
        options: Value,
    },
}

/// What every command works with.
struct Context<'a> {
    config: Config,
    registration: Option<Registration>,
    environment: Environment,
    directory: PathBuf,
    launcher: &'a Launcher<'a>,
    console: Console,
}

const SUCCESS: Ending = Ending::Exit(0);

pub fn run(words: Vec<String>, launcher: &Launcher) -> Ending {
    let arguments = match Arguments::try_parse_from(std::iter::once("opencode-metrics".into()).chain(words)) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return Ending::Exit(error.exit_code());
        }
    };
    let context = Context::new(&arguments, launcher);
    arguments.command.run(&context).unwrap_or_else(|error| {
        console::warn(&error);
        Ending::Exit(2)
    })
}

impl<'a> Context<'a> {
    fn new(arguments: &Arguments, launcher: &'a Launcher) -> Self {
        let (environment, directory) = (Environment::of_process(), std::env::current_dir().unwrap_or_default());
        let registration = Registration::find(&directory, &environment);
        let inline = registration.as_ref().map_or(&Value::Null, |entry| &entry.options);
        let mut config = Config::find(&directory, None, inline, &environment);
        let [metrics, events] = [&arguments.metrics_dir, &arguments.events_dir]
            .map(|folder| Some(environment.resolve(&folder.as_ref()?.to_string_lossy(), &directory)));
        // The configured logs belong to other snapshots than the ones asked for.
        if let Some(metrics) = metrics.filter(|metrics| *metrics != config.folders.metrics) {
            config.folders = Folders::around(&metrics);
        }
        config.folders.events = events.unwrap_or(config.folders.events);
        Self { console: Console::new(&environment), config, registration, environment, directory, launcher }
    }
}
