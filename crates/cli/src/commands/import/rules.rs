//! Finds the options that a session is imported under: those of its own directory, as the plugin would have.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::source::Source;
use metrics_core::hosts::App;
use metrics_core::ledger::Ledger;
use metrics_core::snapshot::{Millis, StepKind};
use metrics_store::config::{Config, Environment, worktree_of};

/// A host, and a directory if it is on this machine.
type Place = (App, Option<PathBuf>);

pub struct Rules<'a> {
    /// The directory in which the command runs.
    here: &'a Path,
    environment: &'a Environment,
    known: Mutex<HashMap<Place, Arc<Config>>>,
}

impl<'a> Rules<'a> {
    pub fn new(here: &'a Path, environment: &'a Environment) -> Self {
        Self { here, environment, known: Mutex::default() }
    }

    /// The options of the run's own host. Where another host's copy is read too, the stricter say what text is kept.
    pub fn of(&self, source: &Source) -> Arc<Config> {
        let mut own = self.under(source.app().unwrap_or_default(), source);
        for other in source.other_apps().into_iter().map(|app| self.under(app, source)) {
            let own = Arc::make_mut(&mut own);
            own.redact |= other.redact;
            if other.detail < own.detail {
                own.detail = other.detail;
            }
        }
        own
    }

    /// The other hosts whose copies of the run may hold work that their own options leave out.
    pub fn objecting(&self, source: &Source) -> Vec<App> {
        let own = self.under(source.app().unwrap_or_default(), source);
        let objects =
            |other: Arc<Config>| !other.enabled || other.agents.is_some() && other.agent_patterns != own.agent_patterns;
        source.other_apps().into_iter().filter(|app| objects(self.under(*app, source))).collect()
    }

    /// A directory that has been deleted from a project has that project's options. Any other that is not on this
    /// machine has none of its own. The user's then decide whether its sessions are imported, and those in effect here
    /// how much of their text is kept.
    fn under(&self, app: App, source: &Source) -> Arc<Config> {
        let directory = source.directory().map(Path::new).filter(|path| path.is_absolute()).and_then(|path| {
            let nearest = path.ancestors().find(|folder| folder.is_dir())?;
            (nearest == path || worktree_of(nearest).is_some()).then_some(nearest)
        });
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let find = || {
            let found = Config::as_registered(app, directory.unwrap_or(&self.environment.home), self.environment);
            if directory.is_some() {
                return Arc::new(found);
            }
            let here = Config::as_registered(app, self.here, self.environment);
            Arc::new(Config { detail: here.detail, redact: here.redact, ..found })
        };
        known.entry((app, directory.map(Path::to_owned))).or_insert_with(find).clone()
    }
}

/// When an agent that `config` allows first worked in the root, from which on the plugin records all. `None` if never.
pub fn allowed_since(ledger: &Ledger, config: &Config) -> Option<Millis> {
    let Some(allowed) = &config.agents else { return Some(Millis::MIN) };
    let is_allowed = |agent: &Option<String>| agent.as_ref().is_some_and(|agent| allowed.is_match(agent));
    let steps = ledger.root_session().steps.values().map(|record| &record.step);
    let steps = steps.filter(|step| step.kind == StepKind::Agent && is_allowed(&step.agent)).map(|step| {
        let round = step.round.and_then(|number| ledger.rounds.get_index(number as usize - 1));
        round.filter(|(_, round)| round.agent.is_none()).map_or(step.start_time, |(_, round)| round.start)
    });
    steps.chain(ledger.rounds.values().filter(|round| is_allowed(&round.agent)).map(|round| round.start)).min()
}
