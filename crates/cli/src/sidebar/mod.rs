//! What the TUI's panel shows of a session. The entry in `src/js/tui.ts` only draws it.

mod lines;

use std::path::Path;

use serde_json::{Value, json};

use crate::clock;
use crate::language::Language;
use metrics_store::config::{Config, Environment};
use metrics_store::runs::{Entry, Files};

pub struct Sidebar {
    config: Config,
    language: Language,
}

impl Sidebar {
    pub fn in_host(directory: &Path) -> Self {
        metrics_recorder::silence_panics();
        Self::new(directory, &Environment::of_process())
    }

    /// A TUI is not told the plugin's options, so they are found as the commands find them.
    pub fn new(directory: &Path, environment: &Environment) -> Self {
        let config = Config::as_registered(directory, environment);
        Self { config, language: environment.language() }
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
        let compose = || lines::all(&head, state, &self.config.limits, now);
        let lines = self.config.currency.apply(|| self.language.speak(compose));
        json!({ "lines": lines, "isWorking": state.is_live() })
    }
}
