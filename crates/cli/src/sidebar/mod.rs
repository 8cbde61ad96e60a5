//! What the TUI's panel shows of a session. The entry in `src/js/tui.ts` only draws it.

mod lines;

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use serde_json::{Value, json};

use crate::clock;
use crate::language::Language;
use metrics_core::hosts::{App, Running};
use metrics_core::snapshot::LimitName;
use metrics_store::batch::{Batch, SURVEY_LIFETIME};
use metrics_store::config::{Config, Environment};
use metrics_store::runs::{Entry, Files};

pub struct Sidebar {
    config: Config,
    language: Language,
    /// The batch that was last shown, and when its runs were last read.
    batch: Mutex<Option<(Batch, Instant)>>,
}

impl Sidebar {
    pub fn in_host(directory: &Path, host_start: &[String]) -> Self {
        metrics_recorder::silence_panics();
        Self::new(Running::of(host_start).app, directory, &Environment::of_process())
    }

    /// A TUI is not told the plugin's options, so they are found as the commands find them.
    pub fn new(app: App, directory: &Path, environment: &Environment) -> Self {
        let config = Config::as_registered(app, directory, environment);
        Self { config, language: environment.language(), batch: Mutex::default() }
    }

    pub fn is_enabled(&self) -> bool {
        self.config.enabled && self.config.shows_sidebar
    }

    /// `lines` is empty for a session that is not recorded. While `isWorking`, they change by themselves.
    pub fn read(&self, session: &str) -> Value {
        let files = metrics_store::is_safe_name(session).then(|| Files::of(&self.config.folders, session));
        let now = clock::now();
        let entry = files.and_then(|files| files.entry(self.config.prices(), now).ok()?);
        let Some(Entry { head, state, .. }) = entry else { return json!({ "lines": [], "isWorking": false }) };
        let limits = &self.config.limits;
        let batch = head.header.batch.as_ref().filter(|_| limits.get(LimitName::BatchListCost).is_some());
        let batch_cost = batch.map(|name| self.spent_by(name));
        let compose = || lines::all(&head, state, limits, batch_cost, now);
        let lines = self.config.currency.apply(|| self.language.speak(compose));
        json!({ "lines": lines, "isWorking": state.is_live() })
    }

    /// Reading every run is slow, so between two surveys the recorders' tallies keep the sum current.
    fn spent_by(&self, name: &str) -> f64 {
        // No run has this id, so none is left out.
        const NOBODY: &str = "";
        let mut kept = self.batch.lock().unwrap_or_else(PoisonError::into_inner);
        let surveyed = |mut batch: Batch| {
            batch.survey(NOBODY, self.config.prices());
            (batch, Instant::now())
        };
        let current = match kept.take().filter(|(batch, _)| batch.name == name) {
            Some((batch, at)) if at.elapsed() < SURVEY_LIFETIME => (batch, at),
            Some((batch, _)) => surveyed(batch),
            None => surveyed(Batch::new(name, &self.config.folders)),
        };
        kept.insert(current).0.spent_beside(NOBODY)
    }
}
