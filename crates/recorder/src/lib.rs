//! Takes events from the host's thread and keeps the files up to date on threads of its own.
//!
//! Threads exist only while there is work: the worker leaves when all is saved and quiet, and the next event starts
//! another, which takes up the same state.

mod admission;
mod backoff;
mod disk_reads;
mod instance;
mod message;
mod pool;
mod queue;
mod recent;
mod router;
mod session;
#[cfg(test)]
mod tests;
mod worker;

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::time::Duration;

pub use instance::{Instance, Notifications};

use self::message::Message;
use self::queue::Queue;
use self::worker::Worker;
use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::Wire;

/// The longest that a flush waits by default. opencode 2.x kills a standalone server 3 s after asking it to stop.
pub const DEADLINE: Duration = Duration::from_millis(2500);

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
        Self(Arc::new(Shared {
            id: metrics_store::unique_id()[..12].into(),
            queue: Queue::new(bytes),
            worker: Mutex::default(),
        }))
    }

    pub fn start(&self, instance: &Arc<Instance>) {
        self.send(Message::Start(instance.clone()));
    }

    /// Queues an event. It never waits for the worker or the disk.
    pub fn event(&self, instance: &Arc<Instance>, wire: Wire, at: Option<Millis>) {
        self.send(Message::Event { instance: instance.clone(), wire, at: at.unwrap_or_else(metrics_store::now) });
    }

    /// Returns whether everything queued so far reached the disk in time.
    pub fn flush(&self, deadline: Duration) -> bool {
        let (reply, answer) = mpsc::channel();
        self.send(Message::Flush(reply));
        answer.recv_timeout(deadline).unwrap_or(false)
    }

    /// Says that no more events will come, so that open work counts as dead once it is saved.
    pub fn retire(&self) {
        self.send(Message::Retire);
    }

    fn send(&self, message: Message) {
        if self.0.queue.push(message) {
            let recorder = self.clone();
            let run = move || Worker::run(&mut lock(&recorder.0.worker), &recorder);
            if std::thread::Builder::new().name("metrics-worker".into()).spawn(run).is_err() {
                // The message stays queued, and the next one tries again.
                self.0.queue.mark_unattended();
            }
        }
    }
}

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Stops panics from printing into the host's terminal. The hook is this library's alone: no other shares its `std`.
pub fn silence_panics() {
    static ONCE: Once = Once::new();
    // The message may quote a conversation, so only the place is kept.
    ONCE.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            LAST_PANIC.set(panic.location().map(ToString::to_string).unwrap_or_default());
        }));
    });
}

fn last_panic() -> String {
    format!("panic at {}", LAST_PANIC.take())
}

/// A panic costs the event that caused it, not every later use of the lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
