//! Finds the root session that an event belongs to, and opens that session when its time has come.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use indexmap::{IndexMap, IndexSet};

use metrics_core::fact::RecorderChange;
use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::{Event, Unreadable, recorder_event, session_in};
use metrics_store::files::{self, Stamp};
use metrics_store::head::Head;
use metrics_store::live::Live;
use metrics_store::lock::Presence;

use crate::admission::{Candidate, Shelved};
use crate::clock::Now;
use crate::instance::Instance;
use crate::panics::{self, lock};
use crate::recent::Recent;
use crate::recorded::Recorded;

const MAX_CANDIDATES: usize = 512;
const MAX_CANDIDATE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Router {
    recorder: String,
    pub sessions: HashMap<String, Recorded>,
    /// The sessions that have had events since their logs were last written.
    touched: IndexSet<String>,
    /// Our lock in each snapshot folder where we have work.
    pub presences: HashMap<PathBuf, Presence>,
    /// The least recently heard from comes first.
    candidates: IndexMap<String, Candidate>,
    shelved: Recent<String, Shelved, 10_000>,
    roots: Recent<String, String, 10_000>,
    /// Hashes of recent events. During a reload two instances deliver every event, and one may be thousands behind.
    seen: Recent<u64, (), 8192>,
    hasher: RandomState,
    knows_open_subagents: bool,
    /// Higher than every line number of the sessions that have left memory, so that one which returns repeats none.
    first_line: u64,
}

impl Router {
    pub fn new(recorder: &str) -> Self {
        Self { recorder: recorder.into(), ..Self::default() }
    }

    pub fn receive(&mut self, instance: &Arc<Instance>, json: String, at: Millis) {
        let session = session_in(&json).map(str::to_owned);
        self.guard(instance, session.as_deref(), at, |router| {
            let read = lock(&instance.bridge).read(json, at);
            match read {
                Ok(events) => events.into_iter().for_each(|(event, at)| router.route_once(instance, event, at)),
                Err(Unreadable { session }) => {
                    router.note(instance, session.as_deref(), &RecorderChange::Malformed(1), at);
                }
            }
        });
    }

    pub fn write_logs(&mut self, now: Now) {
        for root in self.touched.drain(..) {
            if let Some(session) = self.sessions.get_mut(&root) {
                session.recording.write_log(now);
            }
        }
    }

    pub fn note(&mut self, instance: &Arc<Instance>, session: Option<&str>, change: &RecorderChange, at: Millis) {
        if let Some(session) = session {
            self.route(instance, recorder_event(session, change), at);
        }
    }

    /// Opens the qualified sessions that `is_wanted` picks, by their instance and when they are due. Returns when
    /// the next one is.
    pub fn admit(&mut self, is_wanted: impl Fn(&Arc<Instance>, Instant) -> bool) -> Option<Instant> {
        let is_due = |candidate: &Candidate| candidate.due.is_some_and(|due| is_wanted(&candidate.instance, due));
        let due: Vec<String> =
            self.candidates.iter().filter(|(_, candidate)| is_due(candidate)).map(|(root, _)| root.clone()).collect();
        for root in due {
            self.admit_candidate(&root);
        }
        self.candidates.values().filter_map(|candidate| candidate.due).min()
    }

    /// The session itself, unless it is known to be a subagent.
    pub fn root_of<'a>(&'a self, session: &'a str) -> &'a str {
        self.roots.get(session).map_or(session, String::as_str)
    }

    /// `agent` is about to send a request in `root`, which may be what admits that session.
    pub fn expect(&mut self, root: &str, agent: &str) {
        if let Some(candidate) = self.candidates.get_mut(root) {
            candidate.expect(agent);
            if candidate.due.is_some() {
                self.admit_candidate(root);
            }
        }
    }

    pub fn record(&mut self, root: &str, event: &Event, at: Millis) {
        let Some(Recorded { recording, instance, .. }) = self.sessions.get_mut(root) else { return };
        let (now, known) = (Now::read(), recording.ledger().map_or(1, |ledger| ledger.sessions.len()));
        if !self.touched.contains(root) {
            self.touched.insert(root.into());
            let metrics = &instance.config.folders.metrics;
            // The lock must be there before another process can see our work. If it fails, so will the writes.
            if !self.presences.get(metrics).is_some_and(Presence::is_visible)
                && let Ok(presence) = Presence::announce(metrics, &self.recorder)
            {
                self.presences.insert(metrics.clone(), presence);
            }
            recording.refresh(now);
        }
        recording.record(event, at, now);
        let was_loaded = self.sessions.get_mut(root).is_some_and(Recorded::load_if_small);
        self.sessions.get_mut(root).into_iter().for_each(Recorded::observe);
        self.learn_subagents(root, if was_loaded { 1 } else { known });
    }

    /// Remembers `root` as the root of its tree's sessions, skipping the first `known`, which are remembered already.
    pub fn learn_subagents(&mut self, root: &str, known: usize) {
        let Some(ledger) = self.sessions.get(root).and_then(|session| session.recording.ledger()) else { return };
        for child in ledger.sessions.keys().skip(known) {
            self.roots.insert(child.clone(), root.into());
        }
    }

    pub fn close(&mut self, root: &str) {
        if let Some(session) = self.sessions.remove(root) {
            self.first_line = self.first_line.max(session.recording.next_line());
        }
    }

    /// Runs the `work` for one event. If it panics, that event counts as malformed and nothing else is lost.
    pub fn guard(&mut self, instance: &Arc<Instance>, session: Option<&str>, at: Millis, work: impl FnOnce(&mut Self)) {
        if catch_unwind(AssertUnwindSafe(|| work(self))).is_err() {
            instance.warn("panic", &format!("an event could not be handled: {}", panics::last()));
            self.note(instance, session, &RecorderChange::Malformed(1), at);
        }
    }

    /// Routes an event, unless another instance has delivered it already.
    fn route_once(&mut self, instance: &Arc<Instance>, event: Event, at: Millis) {
        if let Some(content) = event.as_delivered_to_all() {
            let hash = self.hasher.hash_one((event.session(), content));
            if self.seen.get(&hash).is_some() {
                let id = event.session().unwrap_or("");
                if let Some(session) = self.sessions.get_mut(self.roots.get(id).map_or(id, String::as_str)) {
                    session.welcome(instance);
                }
                return;
            }
            self.seen.insert(hash, ());
        }
        self.route(instance, event, at);
    }

    fn route(&mut self, instance: &Arc<Instance>, event: Event, at: Millis) {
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
        let folders = &instance.config.folders;
        let snapshots = files::entries(&folders.metrics)
            .filter(|(_, path)| Stamp::at(path).is_some() && path.extension().is_some_and(|end| end == "json"));
        for (head, _) in snapshots.filter_map(|(_, path)| Head::read(&path)) {
            let root = head.header.session_id;
            let live = Live::read(&folders.live(&root)).map(|live| live.head.activity);
            for activity in head.activity.into_iter().chain(live.into_iter().flatten()) {
                self.roots.insert(activity.session_id, root.clone());
            }
        }
    }

    fn deliver(&mut self, instance: &Arc<Instance>, root: &str, event: Event, at: Millis) {
        if let Some(session) = self.sessions.get_mut(root) {
            // A session keeps the options of the instance that opened it. It takes those of a new instance once the old
            // one is closed and all is saved, but never moves to other folders in the middle of its work.
            let is_orphaned = !session.instance.is_open() && instance.is_open();
            let is_in_place = session.instance.config.folders == instance.config.folders;
            if is_orphaned && is_in_place && session.instance.settings == instance.settings {
                session.instance = instance.clone();
            }
            let can_rebind = session.recording.is_saved() && (is_in_place || !session.recording.is_working());
            if session.instance.is_open() || !is_orphaned || !can_rebind {
                session.welcome(instance);
                return self.record(root, &event, at);
            }
            self.close(root);
        }
        if !metrics_store::is_safe_name(root) {
            instance.warn("unsafe id", "a session's id can't be a file name, so its events are not recorded");
            return;
        }
        let folders = &instance.config.folders;
        if !self.candidates.contains_key(root)
            && [folders.snapshot(root), folders.event_log(root)].iter().any(|path| Stamp::at(path).is_some())
        {
            self.open(root, instance, at);
            return self.record(root, &event, at);
        }
        let mut candidate =
            self.candidates.shift_remove(root).unwrap_or_else(|| Candidate::new(root, instance.clone()));
        if !candidate.instance.is_open() {
            candidate.instance = instance.clone();
        }
        if let Some(shelved) = self.shelved.remove(root) {
            candidate.take_back(shelved);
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
                _ => {
                    if let Some((oldest, candidate)) = self.candidates.shift_remove_index(0) {
                        self.shelved.insert(oldest, candidate.shelve());
                    }
                }
            }
        }
    }

    fn admit_candidate(&mut self, root: &str) {
        let Some(candidate) = self.candidates.shift_remove(root) else { return };
        let instance = candidate.instance.clone();
        for (event, at) in candidate.into_events() {
            self.guard(&instance, Some(root), at, |router| {
                router.open(root, &instance, at);
                router.record(root, &event, at);
            });
        }
    }

    fn open(&mut self, root: &str, instance: &Arc<Instance>, at: Millis) {
        if !self.sessions.contains_key(root) {
            self.touched.swap_remove(root);
            let session = Recorded::open(root, instance.clone(), &self.recorder, self.first_line, at);
            self.sessions.insert(root.into(), session);
        }
    }
}
