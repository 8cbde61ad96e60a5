//! Takes events from the host's thread and keeps the files up to date on threads of its own.
//!
//! Threads exist only while there is work: the worker leaves when all is saved and quiet, and the next event starts
//! another, which takes up the same state.

mod admission;
mod clock;
mod disk_reads;
mod flush;
mod gate;
mod guard;
mod instance;
mod message;
mod notify;
mod panics;
mod pool;
mod queue;
mod recent;
mod recorded;
mod recording;
mod router;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::{Event, bulk, ends_work, upcoming};

pub use gate::{Answer, Pending};
pub use instance::{Instance, Interrupt, Notifications};
pub use metrics_core::hosts::Running;
pub use panics::silence_panics;

use self::flush::{Ending, Flush};
use self::gate::Question;
use self::message::{Message, Sender};
use self::panics::lock;
use self::queue::Queue;
use self::router::Router;
use self::worker::Worker;

/// The longest that a flush waits by default. opencode 2.x kills a standalone server 3 s after asking it to stop.
pub const DEADLINE: Duration = Duration::from_millis(2500);
/// The longest that a host waits when work ends. A healthy disk needs about a millisecond.
const END_OF_WORK_WAIT: Duration = Duration::from_millis(100);
/// The same with `notify`, whose program must have started before the host exits. A large run takes longer to sum up.
const END_OF_WORK_WAIT_TO_NOTIFY: Duration = Duration::from_secs(1);
/// How long a flush waits for line counts and other disk reads.
const DISK_READ_PATIENCE: Duration = Duration::from_secs(1);
/// The part of a last flush that is kept for clearing up, should it fail.
const CLEARING_UP: Duration = Duration::from_millis(200);

/// A handle; its clones share one queue and one worker.
#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

struct Shared {
    /// Names this recorder in logs and in the lock that shows it to be alive.
    id: String,
    queue: Queue,
    /// Held by the worker's thread for as long as that runs.
    worker: Mutex<Worker>,
    /// When the latest wait at the end of work ran out of time, if it did.
    gave_up: Mutex<Option<Instant>>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self::with_capacity(queue::CAPACITY)
    }
}

impl Recorder {
    fn with_capacity(bytes: usize) -> Self {
        let id = &metrics_store::unique_id()[..12];
        Self(Arc::new(Shared {
            id: id.into(),
            queue: Queue::new(bytes),
            worker: Mutex::new(Worker::new(id)),
            gave_up: Mutex::default(),
        }))
    }

    pub fn start(&self, instance: &Arc<Instance>) {
        self.send(Message::Start(instance.clone()));
    }

    /// Queues an event, given as JSON. It never waits for the worker or the disk.
    pub fn event(&self, instance: &Arc<Instance>, mut json: String, at: Option<Millis>) {
        let at = at.unwrap_or_else(metrics_store::now);
        // The worker cuts events too, but one this large might not fit in the queue, or would crowd out those after it.
        if json.len() > bulk::MAX_EVENT_BYTES
            && let Ok(event) = Event::parse(json.clone())
        {
            json = bulk::slim(event).text;
        }
        self.send(Message::Event { instance: instance.clone(), json, at });
    }

    /// Queues an event of a host, which may exit without any clean-up once its work is done. So an event that ends work
    /// returns only when it and all before it are stored, or when a short time is up.
    pub fn host_event(&self, instance: &Arc<Instance>, json: String, at: Option<Millis>) {
        let is_end = ends_work(&json);
        self.event(instance, json, at);
        // A host may announce one end twice in a row. If the disk is blocked, it waits only for the first.
        if is_end && lock(&self.0.gave_up).is_none_or(|at| at.elapsed() > END_OF_WORK_WAIT) {
            let began = Instant::now();
            let time = if instance.notify.is_some() { END_OF_WORK_WAIT_TO_NOTIFY } else { END_OF_WORK_WAIT };
            self.wait_until_stored(instance, time);
            *lock(&self.0.gave_up) = (began.elapsed() >= time).then(Instant::now);
        }
    }

    /// Asks whether the request that `json` describes may leave. The answer takes all earlier events into account.
    pub fn ask_gate(&self, instance: &Arc<Instance>, json: &str) -> Pending {
        let request = upcoming(json);
        let is_readable = request.is_some();
        let (question, pending) = Question::new(instance, request.unwrap_or_default());
        if is_readable {
            self.send(Message::Gate(question));
        }
        pending
    }

    /// How many bytes of events wait for the worker.
    pub fn backlog(&self) -> usize {
        self.0.queue.bytes()
    }

    /// Returns whether all that `instance` has queued reached the disk in time. Other instances' sessions don't count.
    pub fn flush(&self, instance: &Arc<Instance>, deadline: Duration) -> bool {
        matches!(self.wait_for_files(instance, deadline, DISK_READ_PATIENCE), Ending::Saved)
    }

    /// A flush after which the process may end. If time runs out, it leaves no unfinished file, and says what is missing.
    pub fn flush_finally(&self, instance: &Arc<Instance>, deadline: Duration) -> bool {
        let ending = self.wait_for_files(instance, deadline.saturating_sub(CLEARING_UP), DISK_READ_PATIENCE);
        let Ending::OutOfTime(unsaved) = ending else { return matches!(ending, Ending::Saved) };
        let Some(message) = flush::describe(unsaved.as_deref()) else { return true };
        instance.notify(&message);
        let (instance, writer, (done, is_done)) =
            (instance.clone(), instance.writer(&self.0.id), mpsc::channel::<()>());
        // This needs a thread of its own, because the flush may have run out of time on a disk that hangs.
        let _ = std::thread::Builder::new().name("metrics-halt".into()).spawn(move || {
            // A session that this instance took over still uses the writer of the instance that opened it.
            for writer in unsaved.iter().flatten().map(|session| &session.writer).chain([&writer]) {
                writer.halt();
            }
            instance.warn(&message, &message);
            drop(done);
        });
        let _ = is_done.recv_timeout(CLEARING_UP);
        false
    }

    /// Says that no more events will come, so that open work counts as dead once it is saved.
    pub fn retire(&self) {
        self.send(Message::Retire);
    }

    /// Waits until the worker has taken in and logged all earlier events, and returns its answer to `question`. `None`
    /// when that takes longer than `time`.
    fn ask<T: Send + 'static>(
        &self,
        time: Duration,
        question: impl FnOnce(&mut Router) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = mpsc::sync_channel(1);
        self.send(Message::Ask(Box::new(move |router| _ = answer.send(question(router)))));
        answered.recv_timeout(time).ok()
    }

    fn wait_until_stored(&self, instance: &Arc<Instance>, time: Duration) {
        if instance.config.logs_events() {
            self.ask(time, |router| router.sessions.values_mut().for_each(|session| _ = session.notify()));
        } else {
            // Without a log, only the snapshot can hold the events.
            self.wait_for_files(instance, time, Duration::ZERO);
        }
    }

    fn wait_for_files(&self, instance: &Arc<Instance>, time: Duration, patience: Duration) -> Ending {
        let (flush, reports) = Flush::new(instance.clone(), Instant::now() + time, patience);
        self.send(Message::Flush(flush));
        reports.wait()
    }

    fn send(&self, message: Message) {
        if self.0.queue.push(message) {
            self.start_worker();
        }
    }

    fn start_worker(&self) {
        let (shared, recorder) = (self.0.clone(), self.clone());
        let sender: Sender = Arc::new(move |message| recorder.send(message));
        let run = move || lock(&shared.worker).run(&shared.queue, &sender);
        if std::thread::Builder::new().name("metrics-worker".into()).spawn(run).is_err() {
            // The message stays queued, and the next one tries again.
            self.0.queue.mark_unattended();
        }
    }
}
