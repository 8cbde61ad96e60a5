//! What every command works with: the configuration, the folders and the console.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::console::Console;
use crate::error::{Error, Result};
use crate::language::{Language, word};
use crate::surroundings::Surroundings;
use metrics_core::hosts::App;
use metrics_core::price::Prices;
use metrics_store::Folders;
use metrics_store::config::{Config, Environment, Registration};

pub struct Context<'a> {
    /// Its folders are the first that the user named.
    pub config: Config,
    /// The folders of each further `--metrics-dir`, or those of the other hosts and of opencode's desktop app.
    pub more_folders: Vec<Folders>,
    /// The user has chosen the folders with `--metrics-dir`.
    pub has_named_folders: bool,
    pub registration: Option<Registration>,
    pub environment: Environment,
    pub directory: PathBuf,
    pub launcher: &'a Launcher<'a>,
    pub console: Console,
}

/// The flags that every command takes.
#[derive(clap::Args)]
pub struct CommonFlags {
    /// The folder of snapshots; repeat it to read several [default: as the plugin is configured]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Folders")]
    pub metrics_dir: Vec<PathBuf>,
    /// The folder of event logs [default: as configured, or `events` beside --metrics-dir]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Folders")]
    events_dir: Option<PathBuf>,
    /// The language of tables [default: the locale's on a terminal, else en]
    #[arg(long, global = true, ignore_case = true, hide_possible_values = true, value_name = "en|zh")]
    #[arg(help_heading = "Language", value_parser = crate::language::parser())]
    lang: Option<Language>,
}

/// What the JavaScript that loaded us provides.
pub struct Launcher<'a> {
    pub addon: &'a str,
    /// Keeps the runtime from exiting on a signal.
    pub hold_signals: &'a dyn Fn(),
}

impl<'a> Context<'a> {
    pub fn new(
        flags: &CommonFlags,
        surroundings: Surroundings,
        mut console: Console,
        launcher: &'a Launcher,
    ) -> Result<Self> {
        let Surroundings { environment, directory, .. } = surroundings;
        let registrations = Registration::all(&directory, &environment);
        let registration = registrations.first().cloned();
        let mut config = registration.as_ref().map_or_else(
            || Config::find(App::default(), &directory, None, &Value::Null, &environment),
            |entry| entry.config(&directory, &environment),
        );
        let resolve = |folder: &PathBuf| environment.resolve(&folder.to_string_lossy(), &directory);
        // One folder of several that is missing would make a night look whole without its jobs.
        if flags.metrics_dir.len() > 1 {
            flags.metrics_dir.iter().try_for_each(|folder| require_folder(&resolve(folder)))?;
        }
        let configured = config.folders.clone();
        // The configured logs belong to the configured snapshots alone.
        let mut named = (flags.metrics_dir.iter().map(resolve))
            .map(|metrics| if metrics == configured.metrics { configured.clone() } else { Folders::around(&metrics) });
        config.folders = named.next().unwrap_or(config.folders);
        config.folders.events = flags.events_dir.as_ref().map_or(config.folders.events, resolve);
        let mut more_folders: Vec<_> = named.collect();
        if flags.metrics_dir.is_empty() && configured.metrics == environment.base_folder().join("metrics") {
            let bases = environment.desktop_base_folders();
            more_folders.extend(bases.iter().map(|base| Folders::around(&base.join("metrics"))));
        }
        for entry in registrations.iter().skip(1).filter(|_| flags.metrics_dir.is_empty()) {
            let folders = entry.config(&directory, &environment).folders;
            if std::iter::once(&configured).chain(&more_folders).all(|known| known.metrics != folders.metrics) {
                more_folders.push(folders);
            }
        }
        console.is_language_chosen = flags.lang.is_some();
        console.language = flags.lang.unwrap_or(console.language);
        let has_named_folders = !flags.metrics_dir.is_empty();
        Ok(Self { config, more_folders, has_named_folders, registration, environment, directory, launcher, console })
    }

    pub fn prices(&self) -> Prices<'_> {
        self.config.prices()
    }

    /// An entry of the option that can't be read is left out, so other rates than the user's would apply unnoticed.
    pub fn warn_of_bad_prices(&self) {
        let warnings = self.config.warnings.iter().filter(|warning| warning.loses_prices);
        let effect = self.console.language.speak(|| word("costs may be wrong", "费用可能有误"));
        warnings.for_each(|warning| self.console.warn(&format_args!("{warning}; {effect}")));
    }

    /// Every pair of folders to read runs from.
    pub fn all_folders(&self) -> impl Iterator<Item = &Folders> {
        std::iter::once(&self.config.folders).chain(&self.more_folders)
    }
}

/// For a `--metrics-dir` whose absence would otherwise read as a folder without runs.
pub fn require_folder(path: &Path) -> Result<()> {
    if path.is_dir() { Ok(()) } else { Err(Error(format!("--metrics-dir {} is not a folder", path.display()))) }
}
