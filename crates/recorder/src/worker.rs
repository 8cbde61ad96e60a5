//! The worker's loop: take messages, append to logs, start jobs and disk reads, answer flushes, and rest.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics_core::fact::RecorderChange;

use crate::clock::Now;
use crate::disk_reads::{DiskReadDone, Runners};
use crate::flush::{Flush, Unsaved};
use crate::gate::Question;
use crate::guard::Wake;
use crate::instance::Instance;
use crate::message::{Message, Sender};
use crate::panics;
use crate::pool::Pool;
use crate::queue::Queue;
use crate::recorded::Recorded;
use crate::router::Router;

/// While events are queued, an idle session's snapshot waits this long, since its next prompt may be among them.
const REST_UNDER_BACKLOG: Duration = Duration::from_millis(250);
/// Saved sessions kept in memory in case they go on. The others are read back from their snapshots.
const KEPT_IDLE: usize = 4;
const KEPT_WORKING: usize = 128;

pub struct Worker {
    router: Router,
    flushes: Vec<Flush>,
    questions: Vec<Question>,
    /// Loads and writes snapshots, on enough threads that a few large sessions don't hold up the others.
    jobs: Pool<16>,
    runners: Runners,
    /// A panic that belongs to no session is reported in this instance's plugin log.
    latest_instance: Option<Arc<Instance>>,
    /// A session left memory with work open, so our locks must stay.
    has_evicted_work: bool,
    is_retired: bool,
}

impl Worker {
    pub fn new(recorder: &str) -> Self {
        Self {
            router: Router::new(recorder),
            flushes: Vec::new(),
            questions: Vec::new(),
            jobs: Pool::default(),
            runners: Runners::default(),
            latest_instance: None,
            has_evicted_work: false,
            is_retired: false,
        }
    }

    /// Works until nothing is queued or due. It sleeps only until the next message or the next write, and never polls.
    pub fn run(&mut self, queue: &Queue, sender: &Sender) {
        loop {
            let batch = queue.take();
            for message in batch.messages {
                self.guard(|worker| worker.handle(message));
            }
            let rest = if batch.has_backlog { REST_UNDER_BACKLOG } else { Duration::ZERO };
            match self.guard(|worker| worker.tend(sender, rest)).flatten() {
                Some(next) => queue.wait(next.saturating_duration_since(Instant::now())),
                None if queue.try_leave() => return,
                None => {}
            }
        }
    }

    fn guard<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let result = catch_unwind(AssertUnwindSafe(|| work(self))).ok();
        if let (None, Some(instance)) = (&result, &self.latest_instance) {
            report_panic(instance);
        }
        result
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Start(instance) => self.latest_instance.insert(instance).introduce(),
            Message::Event { instance, json, at } => self.router.receive(&instance, json, at),
            Message::Dropped { instance, session, count } => {
                instance
                    .alert("dropped", "events come faster than they can be written, so some are dropped, text first");
                let session = Some(&*session).filter(|id| !id.is_empty());
                self.router.note(&instance, session, &RecorderChange::Dropped(count), metrics_store::now());
            }
            Message::Ask(answer) => {
                self.router.write_logs(Now::read());
                answer(&mut self.router);
            }
            Message::Flush(mut flush) => {
                self.router.admit(|instance, _| Arc::ptr_eq(instance, &flush.instance));
                for session in self.router.sessions.values_mut().filter(|session| session.concerns(&flush.instance)) {
                    session.recording.lift_backoff();
                }
                flush.begin();
                self.flushes.push(flush);
            }
            Message::Gate(question) => self.questions.push(question),
            Message::Wake => {}
            Message::Retire => self.is_retired = true,
            Message::JobDone { root, done } => {
                if let Some(session) = self.router.sessions.get_mut(&root) {
                    session.recording.finish(done, Now::read());
                    self.router.learn_subagents(&root, 1);
                }
            }
            Message::DiskReadDone(DiskReadDone { root, was_scan, result }) => {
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
    fn tend(&mut self, sender: &Sender, rest: Duration) -> Option<Instant> {
        let now = Now::read();
        let mut next = self.router.admit(|_, due| due <= now.instant);
        self.flushes.retain(|flush| flush.deadline > now.instant);
        // The logs come first, since they are quick to write and hold everything.
        self.router.write_logs(now);
        next = next.into_iter().chain(self.answer_questions()).min();
        let wake: Wake = {
            let sender = sender.clone();
            Arc::new(move || sender(Message::Wake))
        };
        let on_read = {
            let sender = sender.clone();
            move |done| sender(Message::DiskReadDone(done))
        };
        for (root, session) in &mut self.router.sessions {
            let is_flushing = self.flushes.iter().any(|flush| session.concerns(&flush.instance));
            let spawn = |job| {
                let (sender, root) = (sender.clone(), root.clone());
                self.jobs.run("metrics-writer", job, move |done| {
                    if let Some(done) = done {
                        sender(Message::JobDone { root, done });
                    }
                });
            };
            let tend = AssertUnwindSafe(|| {
                let look = session.keep_limits(&wake, now);
                let due = session.tend(is_flushing, rest, spawn).into_iter().chain(look).min();
                if let Some(ledger) = session.recording.ledger_mut() {
                    session.disk_reads.start(ledger, &session.instance, &self.runners, &on_read);
                }
                due
            });
            match catch_unwind(tend) {
                Ok(due) => next = next.into_iter().chain(due).min(),
                Err(_) => report_panic(&session.instance),
            }
        }
        self.evict();
        self.release_presences();
        self.answer_flushes(now.instant);
        let patiences = self.flushes.iter().filter_map(|flush| flush.reads_until).filter(|until| *until > now.instant);
        next.into_iter().chain(patiences).min()
    }

    /// Returns when those that are left must be looked at again. A panic drops them all, which lets their requests go.
    fn answer_questions(&mut self) -> Option<Instant> {
        let (mut questions, mut dues) = (std::mem::take(&mut self.questions), Vec::new());
        questions.retain(|question| question.try_to_answer(&mut self.router).map(|due| dues.push(due)).is_some());
        self.questions = questions;
        dues.into_iter().min()
    }

    fn answer_flushes(&mut self, now: Instant) {
        self.flushes.retain(|flush| {
            let own = || self.router.sessions.iter().filter(|(_, session)| session.concerns(&flush.instance));
            let unsaved = || own().filter(|(_, session)| !session.recording.is_saved());
            let is_reading = flush.reads_until > Some(now) && own().any(|(_, session)| !session.disk_reads.is_idle());
            if !is_reading && unsaved().all(|(_, session)| session.recording.is_held_up()) {
                flush.end(unsaved().next().is_none());
                return false;
            }
            let describe = |(root, session): (&String, &Recorded)| Unsaved {
                session: root.clone(),
                is_logged: session.recording.is_logged(),
                writer: session.writer.clone(),
            };
            flush.wait_for(unsaved().map(describe).collect());
            true
        });
    }

    fn evict(&mut self) {
        for (is_working, kept) in [(false, KEPT_IDLE), (true, KEPT_WORKING)] {
            if self.router.sessions.len() <= kept {
                return;
            }
            let can_leave = |Recorded { recording, disk_reads, guard, .. }: &Recorded| {
                let is_watched = is_working && guard.is_some();
                !is_watched
                    && recording.is_checkpointed()
                    && disk_reads.is_idle()
                    && recording.is_working() == is_working
            };
            // One whose log is behind stays for a while, in case the log can catch up.
            let mut leavers: Vec<_> = (self.router.sessions.iter())
                .filter(|(_, session)| can_leave(session))
                .map(|(root, session)| (session.recording.last_event(), session.recording.is_saved(), root.clone()))
                .collect();
            leavers.sort_unstable_by(|left, right| right.cmp(left));
            for (age, (_, is_saved, root)) in leavers.into_iter().enumerate().skip(kept) {
                if is_saved || age >= KEPT_WORKING {
                    self.router.close(&root);
                    self.has_evicted_work |= is_working;
                }
            }
        }
    }

    /// Our lock tells other processes that our open work and unfinished files are alive. Without either, it is released.
    fn release_presences(&mut self) {
        let sessions = &self.router.sessions;
        let is_busy = |Recorded { recording, .. }: &Recorded| {
            !recording.is_checkpointed() || recording.is_working() && !self.is_retired
        };
        let is_needed = |folder: &PathBuf| {
            self.has_evicted_work && !self.is_retired
                || (sessions.values())
                    .any(|session| session.instance.config.folders.metrics == *folder && is_busy(session))
        };
        self.router.presences.extract_if(|folder, _| !is_needed(folder)).for_each(|(_, presence)| presence.withdraw());
    }
}

fn report_panic(instance: &Instance) {
    let panic = panics::last();
    instance.alert(&panic, &format!("the recorder's upkeep failed: {panic}"));
}
