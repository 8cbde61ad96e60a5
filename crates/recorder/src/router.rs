//! Finds the root session that an event belongs to, and opens that session when its time has come.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use indexmap::{IndexMap, IndexSet};

use super::Instance;
use super::admission::Candidate;
use super::recent::Recent;
use super::session::Session;
use metrics_core::fact::RecorderChange;
use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::{Event, Unreadable, recorder_event};
use metrics_store::lock::Presence;
use metrics_store::{
    self as store,
    files::{self, Stamp},
    head::Head,
};

const MAX_CANDIDATES: usize = 512;
const MAX_CANDIDATE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Router {
    pub recorder: String,
    pub sessions: HashMap<String, Session>,
    /// The sessions that have had events since the worker last looked.
    pub touched: IndexSet<String>,
    /// Our lock in each snapshot folder where we have work.
    pub presences: HashMap<PathBuf, Presence>,
    /// The least recently heard from comes first.
    candidates: IndexMap<String, Candidate>,
    roots: Recent<String, String, 10_000>,
    /// Overlapping instances each deliver every event, one lagging by up to the host's backlog.
    seen: Recent<u64, (), 8192>,
    hasher: RandomState,
    knows_open_subagents: bool,
}

impl Router {
    pub fn receive(&mut self, instance: &Arc<Instance>, json: String, at: Millis) {
        let event = match Event::parse(json) {
            Ok(event) => event,
            Err(Unreadable { session }) => {
                return self.note(instance, session.as_deref(), &RecorderChange::Malformed(1), at);
            }
        };
        if event.has_id() {
            let hash = self.hasher.hash_one(&event.text);
            if self.seen.get(&hash).is_some() {
                return;
            }
            self.seen.insert(hash, ());
        }
        let session = event.session().map(str::to_owned);
        if catch_unwind(AssertUnwindSafe(|| self.route(instance, event, at))).is_err() {
            instance.warn("panic", &format!("an event could not be handled: {}", super::last_panic()));
            self.note(instance, session.as_deref(), &RecorderChange::Malformed(1), at);
        }
    }

    pub fn note(&mut self, instance: &Arc<Instance>, session: Option<&str>, change: &RecorderChange, at: Millis) {
        if let Some(session) = session {
            self.route(instance, recorder_event(session, change), at);
        }
    }

    /// Opens the sessions that have qualified by `until`, and returns when the next one will have.
    pub fn admit(&mut self, until: Option<Instant>) -> Option<Instant> {
        let is_due = |candidate: &Candidate| candidate.due.is_some_and(|due| until.is_none_or(|until| due <= until));
        let due: Vec<String> =
            self.candidates.iter().filter(|(_, candidate)| is_due(candidate)).map(|(root, _)| root.clone()).collect();
        for root in due {
            self.admit_candidate(&root);
        }
        self.candidates.values().filter_map(|candidate| candidate.due).min()
    }

    pub fn record(&mut self, root: &str, event: &Event, at: Millis) {
        let Some(session) = self.sessions.get_mut(root) else { return };
        let mut known = session.tree.ledger.sessions.len();
        if !self.touched.contains(root) {
            self.touched.insert(root.into());
            let metrics = &session.instance.config.folders.metrics;
            // The lock must be there before another process can see our work. If it fails, so will the writes.
            if !self.presences.get(metrics).is_some_and(Presence::is_visible)
                && let Ok(presence) = Presence::announce(metrics, &self.recorder)
            {
                self.presences.insert(metrics.clone(), presence);
            }
            session.touched = Instant::now();
            session.refresh(at);
            if session.tree.ledger.sessions.len() != known {
                known = 1;
            }
        }
        session.record(event, at);
        for child in session.tree.ledger.sessions.keys().skip(known) {
            self.roots.insert(child.clone(), root.into());
        }
    }

    fn route(&mut self, instance: &Arc<Instance>, event: Event, at: Millis) {
        #[cfg(test)]
        assert_ne!(event.kind(), "metrics.panic");
        let Some(id) = event.session().map(str::to_owned) else { return };
        // A host's subagents end with its process, but an API runtime may take up a stream in the middle of one.
        if instance.settings.directory.is_none()
            && event.kind() != "session.created"
            && self.roots.get(&id).is_none()
            && !self.sessions.contains_key(&id)
            && !self.candidates.contains_key(&id)
        {
            self.learn_open_subagents(instance);
        }
        let mut root = self.roots.get(&id).unwrap_or(&id).clone();
        let mut early = None;
        if root == id
            && !self.sessions.contains_key(&id)
            && let Some(parent) = event.parent().filter(|parent| *parent != id)
        {
            root = self.roots.get(parent).map_or(parent, String::as_str).into();
            self.roots.insert(id.clone(), root.clone());
        }
        if root != id && self.candidates.contains_key(&id) {
            // What came before it was known to be a subagent.
            early = self.candidates.shift_remove(&id);
        }
        for (event, at) in early.into_iter().flat_map(Candidate::into_events).chain([(event, at)]) {
            self.deliver(instance, &root, event, at);
        }
    }

    fn learn_open_subagents(&mut self, instance: &Instance) {
        if std::mem::replace(&mut self.knows_open_subagents, true) {
            return;
        }
        let snapshots = files::entries(&instance.config.folders.metrics)
            .filter(|(_, path)| Stamp::at(path).is_some() && path.extension().is_some_and(|end| end == "json"));
        for (head, _) in snapshots.filter_map(|(_, path)| Head::read(&path)) {
            for activity in head.activity {
                self.roots.insert(activity.session_id, head.header.session_id.clone());
            }
        }
    }

    fn deliver(&mut self, instance: &Arc<Instance>, root: &str, event: Event, at: Millis) {
        if let Some(session) = self.sessions.get_mut(root) {
            // Options bind per session, until their instance is gone and the session is at rest.
            let is_orphaned = !session.instance.is_open() && instance.is_open();
            if is_orphaned
                && session.instance.config.folders == instance.config.folders
                && session.instance.settings == instance.settings
            {
                session.instance = instance.clone();
            }
            if session.instance.is_open() || !is_orphaned || !session.is_saved() || session.tree.ledger.is_working() {
                return self.record(root, &event, at);
            }
            self.sessions.remove(root);
        }
        if !store::is_safe_name(root) {
            instance.warn("unsafe id", "a session's id can't be a file name, so its events are not recorded");
            return;
        }
        let folders = &instance.config.folders;
        if !self.candidates.contains_key(root)
            && [folders.snapshot(root), folders.event_log(root)].iter().any(|path| Stamp::at(path).is_some())
        {
            self.open(root, instance.clone());
            return self.record(root, &event, at);
        }
        let mut candidate =
            self.candidates.shift_remove(root).unwrap_or_else(|| Candidate::new(root, instance.clone()));
        if !candidate.instance.is_open() {
            candidate.instance = instance.clone();
        }
        candidate.hold(event, at);
        let is_due = candidate.due.is_some_and(|due| due <= Instant::now());
        self.candidates.insert(root.into(), candidate);
        if is_due {
            self.admit_candidate(root);
        }
        while self.candidates.len() > MAX_CANDIDATES
            || self.candidates.len() > 1
                && self.candidates.values().map(Candidate::bytes).sum::<usize>() > MAX_CANDIDATE_BYTES
        {
            match self.candidates.first() {
                Some((oldest, candidate)) if candidate.due.is_some() => self.admit_candidate(&oldest.clone()),
                _ => drop(self.candidates.shift_remove_index(0)),
            }
        }
    }

    fn admit_candidate(&mut self, root: &str) {
        let Some(candidate) = self.candidates.shift_remove(root) else { return };
        self.open(root, candidate.instance.clone());
        for (event, at) in candidate.into_events() {
            self.record(root, &event, at);
        }
    }

    fn open(&mut self, root: &str, instance: Arc<Instance>) {
        self.touched.swap_remove(root);
        self.sessions.insert(root.into(), Session::new(root, instance, &self.recorder));
    }
}
