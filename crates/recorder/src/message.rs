//! What the worker is told.

use std::sync::{Arc, mpsc};

use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::{Event, Wire};

use crate::Instance;
use crate::session::Saved;

pub enum Message {
    Start(Arc<Instance>),
    Event {
        instance: Arc<Instance>,
        wire: Wire,
        at: Millis,
    },
    /// Events of this session did not fit.
    Dropped {
        instance: Arc<Instance>,
        session: String,
        count: u64,
    },
    Flush(mpsc::Sender<bool>),
    /// No more events will come.
    Retire,
    Saved {
        root: String,
        result: Saved,
    },
    DiskReadDone {
        root: String,
        was_scan: bool,
        result: Option<Event>,
    },
}
