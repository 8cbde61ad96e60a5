//! The worker's loop: take messages, append to logs, start writes and disk reads, answer flushes, and rest.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::Recorder;
use super::disk_reads::Runners;
use super::message::Message;
use super::pool::Pool;
use super::queue::TICK;
use super::router::Router;
use super::session::Session;
use metrics_core::fact::RecorderChange;

/// How long the worker keeps ticking after an event, so that a stream needn't wake it.
const LINGER: Duration = Duration::from_millis(400);
/// How long a flush waits for line counts and other disk reads.
const DISK_READ_PATIENCE: Duration = Duration::from_secs(1);
/// While events are queued, an idle tree's next prompt may be among them.
const REST_UNDER_BACKLOG: Duration = Duration::from_millis(250);
/// Saved sessions kept in memory in case they go on. The others are read back from their snapshots.
const KEPT_IDLE: usize = 4;
const KEPT_WORKING: usize = 128;

#[derive(Default)]
pub struct Worker {
    router: Router,
    flushes: Vec<(mpsc::Sender<bool>, Instant)>,
    writers: Pool<4>,
    runners: Runners,
    /// Until when more events are expected.
    linger: Option<Instant>,
    /// A session left memory with work open, so our locks must stay.
    has_evicted_work: bool,
    is_retired: bool,
}

impl Worker {
    pub fn run(&mut self, recorder: &Recorder) {
        self.router.recorder.clone_from(&recorder.0.id);
        let mut patience = Duration::ZERO;
        loop {
            let batch = recorder.0.queue.take(patience);
            for message in batch.messages {
                let _ = catch_unwind(AssertUnwindSafe(|| self.handle(message)));
            }
            let rest = if batch.has_backlog { REST_UNDER_BACKLOG } else { Duration::ZERO };
            let next = catch_unwind(AssertUnwindSafe(|| self.tend(recorder, rest))).unwrap_or(None);
            let now = Instant::now();
            let tick = self.linger.filter(|until| now < *until).map(|_| now + TICK);
            match next.into_iter().chain(tick).min() {
                Some(next) => patience = next.saturating_duration_since(now),
                None if recorder.0.queue.try_leave() => return,
                None => patience = Duration::ZERO,
            }
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Start(instance) => instance.introduce(),
            Message::Event { instance, wire, at } => {
                self.linger = Some(Instant::now() + LINGER);
                self.router.receive(&instance, wire.into_json(), at);
            }
            Message::Dropped { instance, session, count } => {
                instance
                    .alert("dropped", "events come faster than they can be written, so some are dropped, text first");
                self.router.note(
                    &instance,
                    Some(&*session).filter(|id| !id.is_empty()),
                    &RecorderChange::Dropped(count),
                    metrics_store::now(),
                );
            }
            Message::Flush(reply) => {
                self.linger = None;
                self.router.admit(None);
                self.router.sessions.values_mut().for_each(Session::lift_backoff);
                self.flushes.push((reply, Instant::now() + DISK_READ_PATIENCE));
            }
            Message::Retire => self.is_retired = true,
            Message::Saved { root, result } => {
                if let Some(session) = self.router.sessions.get_mut(&root) {
                    session.finish_write(result);
                }
            }
            Message::DiskReadDone { root, was_scan, result } => {
                if let Some(session) = self.router.sessions.get_mut(&root) {
                    session.disk_reads.finish(was_scan);
                }
                if let Some(event) = result {
                    self.router.record(&root, &event, metrics_store::now());
                }
            }
        }
    }

    /// Does what is due, and returns when something next will be.
    fn tend(&mut self, recorder: &Recorder, rest: Duration) -> Option<Instant> {
        let mut next = self.router.admit(Some(Instant::now()));
        for root in self.router.touched.drain(..) {
            if let Some(session) = self.router.sessions.get_mut(&root) {
                session.write_log();
            }
        }
        let now = Instant::now();
        for (root, session) in &mut self.router.sessions {
            session.disk_reads.start(&mut session.tree.ledger, &session.instance, &self.runners, recorder);
            let is_flushing = !self.flushes.is_empty();
            if session.due(rest, is_flushing).is_some_and(|due| due <= now)
                && let Some(write) = session.begin_write()
            {
                let (recorder, root) = (recorder.clone(), root.clone());
                self.writers.run("metrics-writer", write, move |result| {
                    let result = result.unwrap_or_else(|| Err(io::Error::other(super::last_panic())));
                    recorder.send(Message::Saved { root, result });
                });
            }
            next = next.into_iter().chain(session.due(rest, is_flushing)).min();
        }
        self.evict();
        self.release_presences();
        self.answer_flushes(now);
        next.into_iter().chain(self.flushes.iter().map(|(_, patience)| *patience).filter(|until| *until > now)).min()
    }

    fn answer_flushes(&mut self, now: Instant) {
        let sessions = || self.router.sessions.values();
        if self.flushes.is_empty() || !sessions().all(|session| session.is_saved() || session.retry_at().is_some()) {
            return;
        }
        let (is_saved, has_disk_reads) =
            (sessions().all(Session::is_saved), sessions().any(|session| !session.disk_reads.is_idle()));
        for (reply, _) in self.flushes.extract_if(.., |(_, patience)| !has_disk_reads || *patience <= now) {
            let _ = reply.send(is_saved);
        }
    }

    fn evict(&mut self) {
        for (is_working, kept) in [(false, KEPT_IDLE), (true, KEPT_WORKING)] {
            let sessions = &mut self.router.sessions;
            if sessions.len() <= kept {
                return;
            }
            let can_leave = |session: &Session| {
                session.is_checkpointed()
                    && session.disk_reads.is_idle()
                    && session.tree.ledger.is_working() == is_working
            };
            // One whose log is behind stays for a while, in case the log can catch up.
            let mut leavers: Vec<_> = sessions
                .iter()
                .filter(|(_, session)| can_leave(session))
                .map(|(root, session)| (session.touched, session.is_saved(), root.clone()))
                .collect();
            leavers.sort_unstable_by(|left, right| right.cmp(left));
            for (age, (_, is_saved, root)) in leavers.into_iter().enumerate().skip(kept) {
                if is_saved || age >= KEPT_WORKING {
                    sessions.remove(&root);
                    self.has_evicted_work |= is_working;
                }
            }
        }
    }

    /// A lock matters only while there is open work, or a file being written, for others to judge by it.
    fn release_presences(&mut self) {
        let sessions = &self.router.sessions;
        let is_needed = |folder: &std::path::PathBuf| {
            let is_busy =
                |session: &Session| !session.is_checkpointed() || session.tree.ledger.is_working() && !self.is_retired;
            self.has_evicted_work && !self.is_retired
                || sessions
                    .values()
                    .any(|session| session.instance.config.folders.metrics == *folder && is_busy(session))
        };
        self.router.presences.extract_if(|folder, _| !is_needed(folder)).for_each(|(_, presence)| presence.withdraw());
    }
}
