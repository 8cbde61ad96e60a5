//! What the TUI's panel shows of a session. The entry in `src/js/tui.ts` only draws it.

mod lines;

use std::path::Path;

use serde_json::{Value, json};

use crate::clock;
use crate::language::Language;
use metrics_core::price::Prices;
use metrics_store::config::{Config, Environment, Registration};
use metrics_store::runs::Files;

pub struct Sidebar {
    config: Config,
    language: Language,
}

impl Sidebar {
    /// A TUI is not told the plugin's options, so they are found as the commands find them.
    pub fn new(directory: &Path) -> Self {
        metrics_recorder::silence_panics();
        let environment = Environment::of_process();
        let inline = Registration::find(directory, &environment).map_or(Value::Null, |entry| entry.options);
        let config = Config::find(directory, None, &inline, &environment);
        Self { config, language: Language::of_locale(&environment) }
    }

    pub fn is_enabled(&self) -> bool {
        self.config.enabled && self.config.shows_sidebar
    }

    /// `lines` is empty for a session that is not recorded. While `isWorking`, they change by themselves.
    pub fn read(&self, session: &str) -> Value {
        let files = metrics_store::is_safe_name(session).then(|| Files::of(&self.config.folders, session));
        let Some((head, state)) = files.and_then(|files| files.glance(clock::now())) else {
            return json!({ "lines": [], "isWorking": false });
        };
        // The catalogue is not worth its memory in a host, which has recorded its own rates.
        let prices = Prices { own: &self.config.prices, catalogue: None };
        let lines = self.language.speak(|| lines::all(&head, state, prices, clock::now()));
        json!({ "lines": lines, "isWorking": state.is_live() })
    }
}
