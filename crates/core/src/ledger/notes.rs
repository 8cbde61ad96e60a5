//! What the recorder adds to the host's account: its settings, results read from disk, and diagnostics.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Context, Ledger, clip};
use crate::fact::{RecorderChange, Settings};
use crate::hosts;
use crate::snapshot::{Diagnostics, ExternalRun, HarnessRun, LineCounts};

/// Keeps the diagnostics of a stream of garbage small.
const MAX_DISTINCT: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Notes {
    pub lines: LineCounts,
    pub external_runs: IndexMap<String, ExternalRun>,
    pub harness: Option<HarnessRun>,
    /// Steps and tokens can't be seen, so their absence is no zero.
    pub is_unmetered: bool,
    pub diagnostics: Diagnostics,
    /// Every recorder that has attached to the tree.
    pub recorders: Vec<String>,
}

impl Ledger {
    pub(super) fn note(&mut self, context: Context, change: RecorderChange) {
        let diagnostics = &mut self.notes.diagnostics;
        match change {
            RecorderChange::Attached { recorder, settings } => self.attach(recorder, *settings, context.by),
            RecorderChange::Abandoned { steps, sessions } => self.abandon(&steps, &sessions),
            RecorderChange::LastAlive { recorder, at } => self.last_alive = Some((recorder, at)),
            RecorderChange::Joined => self.sessions.values_mut().for_each(|session| session.bill.start_anew()),
            RecorderChange::Refused => self.note_unsent_request(context),
            RecorderChange::Stopped(stop) => {
                if let Some((_, round)) = self.rounds.last_mut() {
                    round.stop = stop;
                }
            }
            RecorderChange::Unmetered => self.notes.is_unmetered = true,
            RecorderChange::Scanned(lines) => self.notes.lines = lines,
            RecorderChange::Attributed(run) => {
                self.notes.external_runs.insert(run.run_id.clone(), run);
            }
            RecorderChange::HarnessEvent(mut event) => {
                event.message = self.keep(&event.message).unwrap_or_default();
                self.notes.harness.get_or_insert_default().events.push(event);
            }
            RecorderChange::HarnessExit(code) => self.notes.harness.get_or_insert_default().exit_code = code,
            RecorderChange::Dropped(count) => {
                diagnostics.dropped_events = diagnostics.dropped_events.saturating_add(count);
            }
            RecorderChange::Malformed(count) => {
                diagnostics.malformed_events = diagnostics.malformed_events.saturating_add(count);
            }
            RecorderChange::Unknown(kind) => {
                let kinds = &mut diagnostics.unknown_events;
                let has_room = kinds.len() < MAX_DISTINCT || kinds.contains_key(&kind);
                *kinds.entry(if has_room { clip::text(&kind) } else { "(others)".into() }).or_default() += 1;
            }
            RecorderChange::Noticed(notice) => {
                if diagnostics.notices.len() < MAX_DISTINCT && !diagnostics.notices.contains(&notice) {
                    diagnostics.add(notice);
                }
            }
        }
    }

    fn attach(&mut self, recorder: String, mut settings: Settings, by: &str) {
        // An old log fed to a new recorder brings its labels along, but not its say on privacy.
        if recorder != by {
            settings.detail = self.settings.detail;
        } else if settings.machine.is_none() {
            // A listener from outside doesn't know where the host runs.
            settings.machine = self.settings.machine.take();
        }
        // A listener from outside may not know which host it hears.
        if settings.directory.is_none() && hosts::is_more_exact(&self.settings.source, &settings.source) {
            settings.source = std::mem::take(&mut self.settings.source);
        }
        // A job resumed by hand, without its launcher's environment, stays in its batch.
        if settings.batch.is_none() && self.settings.batch.is_some() {
            settings.batch = self.settings.batch.take();
            settings.job = settings.job.or(self.settings.job.take());
        }
        // A listener from outside may have been first to hear of work whose host knows the batch.
        let earlier = self.batch();
        let is_outside = self.settings.directory.is_none() && !self.settings.imported;
        let is_same_work = earlier.is_none() && is_outside && self.is_working();
        self.settings = settings;
        self.leave_batch(earlier, self.rounds.len().saturating_sub(is_same_work.into()));
        if !self.notes.recorders.contains(&recorder) {
            self.restarted = !self.rounds.is_empty();
            self.listeners.welcome(&recorder, self.rounds.len(), self.settings.directory.is_none());
            self.notes.recorders.push(recorder);
        }
    }
}
