//! Takes events from the host's thread and keeps the files up to date on threads of its own.
//!
//! Threads exist only while there is work: the worker leaves when all is saved and quiet, and the next event starts
//! another, which takes up the same state.

mod admission;
mod clock;
mod disk_reads;
mod flush;
mod instance;
mod intake;
mod message;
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

pub use instance::{Instance, Notifications};
pub use intake::Intake;
pub use panics::silence_panics;

use self::flush::{Ending, Flush};
use self::message::{Message, Sender};
use self::panics::lock;
use self::queue::Queue;
use self::worker::Worker;

/// The longest that a flush waits by default. opencode 2.x kills a standalone server 3 s after asking it to stop.
pub const DEADLINE: Duration = Duration::from_millis(2500);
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
}

impl Default for Recorder {
    fn default() -> Self {
        Self::with_capacity(queue::CAPACITY)
    }
}

impl Recorder {
    fn with_capacity(bytes: usize) -> Self {
        let id = &metrics_store::unique_id()[..12];
        Self(Arc::new(Shared { id: id.into(), queue: Queue::new(bytes), worker: Mutex::new(Worker::new(id)) }))
    }

    pub fn start(&self, instance: &Arc<Instance>) {
        self.send(Message::Start(instance.clone()));
    }

    /// Queues an event, given as JSON. It never waits for the worker or the disk.
    pub fn event(&self, instance: &Arc<Instance>, json: String, at: Option<Millis>) {
        self.send(Message::Event { instance: instance.clone(), json, at: at.unwrap_or_else(metrics_store::now) });
    }

    /// Takes what the host has `written` since its last call, and a long `text` that follows it. The host then writes
    /// from the start of its buffer again, and needn't call for as long as the worker watches that.
    pub fn hand_over(&self, intake: &Arc<Intake>, written: &[u16], text: &[u16]) {
        if intake.hand_over(written, text, &|json, at| self.event(&intake.instance, json, Some(at))) {
            self.send(Message::Watch(intake.clone()));
        }
    }

    /// Queues all that the host has written, unfinished text included, as a flush needs.
    pub fn drain(&self, intake: &Intake) {
        intake.drain(&|json, at| self.event(&intake.instance, json, Some(at)));
    }

    /// How many bytes of events wait for the worker.
    pub fn backlog(&self) -> usize {
        self.0.queue.bytes()
    }

    /// Returns whether all that `instance` has queued reached the disk in time. Other instances' sessions don't count.
    pub fn flush(&self, instance: &Arc<Instance>, deadline: Duration) -> bool {
        matches!(self.wait(instance, deadline), Ending::Saved)
    }

    /// A flush after which the process may end. If time runs out, it leaves no unfinished file, and says what is missing.
    pub fn flush_finally(&self, instance: &Arc<Instance>, deadline: Duration) -> bool {
        let ending = self.wait(instance, deadline.saturating_sub(CLEARING_UP));
        let Ending::OutOfTime(unsaved) = ending else { return matches!(ending, Ending::Saved) };
        let Some(message) = flush::describe(unsaved.as_deref()) else { return true };
        instance.notify(&message);
        let (instance, writer, (done, is_done)) =
            (instance.clone(), instance.writer(&self.0.id), mpsc::channel::<()>());
        // The disk may be what hangs.
        let _ = std::thread::Builder::new().name("metrics-halt".into()).spawn(move || {
            // A session that it took over still has the writer of its first instance.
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

    fn wait(&self, instance: &Arc<Instance>, time: Duration) -> Ending {
        let (flush, reports) = Flush::new(instance.clone(), Instant::now() + time);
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
