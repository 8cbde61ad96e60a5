//! What the worker is told.

use std::sync::Arc;

use metrics_core::snapshot::Millis;

use crate::disk_reads::DiskReadDone;
use crate::flush::Flush;
use crate::gate::Question;
use crate::instance::Instance;
use crate::recording::Done;
use crate::router::Router;

/// Queues a message from any thread, and starts a worker if there is none.
pub type Sender = Arc<dyn Fn(Message) + Send + Sync>;

pub enum Message {
    Start(Arc<Instance>),
    Event {
        instance: Arc<Instance>,
        json: String,
        at: Millis,
    },
    /// Events of this session did not fit.
    Dropped {
        instance: Arc<Instance>,
        session: String,
        count: u64,
    },
    /// Runs once all earlier events are taken in and logged. The sender is waiting for its answer.
    Ask(Box<dyn FnOnce(&mut Router) + Send>),
    /// May a session send a request? Unlike `Ask`, the answer may have to wait for later messages.
    Gate(Question),
    /// Something that a question waits for has happened on another thread.
    Wake,
    Flush(Flush),
    /// No more events will come.
    Retire,
    JobDone {
        root: String,
        done: Done,
    },
    DiskReadDone(DiskReadDone),
}
