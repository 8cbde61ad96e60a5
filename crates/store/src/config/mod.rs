//! Options, the three places they come from, and the default folders.

mod folders;
mod limits;
mod options;
mod paths;
mod prices;
mod privacy;
mod program;
mod punctuation;
mod registration;
mod sources;
pub mod values;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use globset::GlobSet;
use serde_json::Value;

pub use folders::{Environment, log_folder, worktree_of};
pub use program::Program;
pub use registration::{PACKAGE, Registration, models_without_cost};

use self::sources::Source;
use crate::Folders;
use metrics_core::fact::{Detail, Settings};
use metrics_core::hosts::App;
use metrics_core::limits::Limits;
use metrics_core::price::{OwnPrice, Prices};
use metrics_core::snapshot::Millis;
use metrics_core::words::Currency;

/// Stands for the source of options where there is none.
pub const DEFAULTS: &str = "defaults";

#[derive(Clone)]
pub struct Config {
    pub enabled: bool,
    /// `None` allows every agent.
    pub agents: Option<GlobSet>,
    pub agent_patterns: Vec<String>,
    pub detail: Detail,
    pub redact: bool,
    /// `None` is the default, which follows the snapshot's size.
    pub checkpoint_interval_ms: Option<u64>,
    pub sync_to_workspace: bool,
    pub counts_lines: bool,
    pub shows_sidebar: bool,
    pub folders: Folders,
    pub log_folder: PathBuf,
    pub hang_threshold_ms: Millis,
    pub batch: Option<String>,
    pub job: Option<String>,
    /// `None` when other agents are not followed.
    pub external_agents: Option<ExternalAgents>,
    pub prices: Vec<OwnPrice>,
    /// The sources that give rates.
    pub price_sources: Vec<String>,
    pub currency: Currency,
    pub limits: Limits,
    pub quota_wait: Option<Millis>,
    pub notify: Option<Program>,
    /// The source that prevails, for people to read.
    pub source: String,
    /// The options that are not left at their defaults, by names such as "dirs.metricsDir".
    pub given: BTreeMap<String, Given>,
    pub warnings: Vec<ConfigWarning>,
}

/// An option's value as it was written, and where.
#[derive(Clone, serde::Serialize)]
pub struct Given {
    pub value: Value,
    pub source: String,
}

/// Something in the options that could not be used as it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigWarning {
    pub source: String,
    /// As in "prices.gpt-5". It is `None` when the whole source could not be read.
    pub option: Option<String>,
    pub problem: String,
    /// Rates that the user meant to apply may have been left out.
    pub loses_prices: bool,
    /// The same for a limit.
    pub loses_limits: bool,
}

#[derive(Clone, Default)]
pub struct ExternalAgents {
    pub tools: Vec<String>,
    pub roots: Vec<PathBuf>,
}

impl Config {
    /// The configuration of a plugin instance that `app` has loaded in `directory`. It never fails: what is wrong becomes a warning.
    pub fn find(
        app: App,
        directory: &Path,
        worktree: Option<&Path>,
        inline: &Value,
        environment: &Environment,
    ) -> Self {
        let found = sources::find(app, directory, worktree, inline, environment);
        Self::of_sources(&found.sources, &found.project, environment)
    }

    /// Reads one source's options. A relative path starts at `project`.
    pub fn read(options: &Value, source: String, project: &Path, environment: &Environment) -> Self {
        Self::of_sources(&[Source::given(source, options)], project, environment)
    }

    fn of_sources(sources: &[Source], project: &Path, environment: &Environment) -> Self {
        let base = environment.base_folder();
        let mut config = Self {
            enabled: true,
            agents: None,
            agent_patterns: Vec::new(),
            detail: Detail::Full,
            redact: true,
            checkpoint_interval_ms: None,
            sync_to_workspace: false,
            counts_lines: true,
            shows_sidebar: true,
            folders: Folders::around(&base.join("metrics")),
            log_folder: log_folder(&base),
            hang_threshold_ms: Settings::default().hang_threshold_ms,
            batch: None,
            job: None,
            external_agents: Some(ExternalAgents::default()),
            prices: Vec::new(),
            price_sources: Vec::new(),
            currency: Currency::USD,
            limits: Limits::default(),
            quota_wait: None,
            notify: None,
            source: sources.last().map_or(DEFAULTS, |source| &source.name).into(),
            given: BTreeMap::new(),
            warnings: Vec::new(),
        };
        options::apply(&mut config, sources, project, environment);
        for (option, variable, label) in
            [("batch", "OPENCODE_METRICS_BATCH", &mut config.batch), ("job", "OPENCODE_METRICS_JOB", &mut config.job)]
        {
            if let Some(text) = environment.text(variable) {
                config.given.insert(option.into(), Given { value: text.as_str().into(), source: variable.into() });
                *label = Some(text);
            }
        }
        config
    }

    pub fn prices(&self) -> Prices<'_> {
        Prices { own: &self.prices, is_incomplete: self.warnings.iter().any(|warning| warning.loses_prices) }
    }

    /// Where an option's value came from.
    pub fn source_of(&self, option: &str) -> &str {
        self.given.get(option).map_or(&self.source, |given| &given.source)
    }

    /// Whether a host must ask before each request. Otherwise none of its hooks waits for anything.
    pub fn is_gated(&self) -> bool {
        self.enabled && (self.limits.is_set() || self.quota_wait.is_some())
    }

    pub fn logs_events(&self) -> bool {
        self.detail == Detail::Full
    }

    pub fn settings(&self) -> Settings {
        Settings {
            batch: self.batch.clone(),
            job: self.job.clone(),
            hang_threshold_ms: self.hang_threshold_ms,
            detail: self.detail,
            redact: self.redact,
            external_tools: self.external_agents.as_ref().map(|agents| agents.tools.clone()),
            config_warnings: self.warnings.iter().map(ConfigWarning::to_string).collect(),
            prices: self.prices.clone(),
            ..Settings::default()
        }
    }
}

impl fmt::Display for ConfigWarning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let option = self.option.as_ref().map(|option| format!("{option}: ")).unwrap_or_default();
        write!(formatter, "{}: {option}{}", self.source, self.problem)
    }
}
