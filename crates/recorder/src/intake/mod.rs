//! Where one instance's events come in. The host writes them to memory that the worker reads every tick, so that an
//! event costs it no call and no timer, and waits for no turn of its event loop.

mod buffer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU16;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::Bridge;

use self::buffer::Buffer;
use crate::instance::Instance;
use crate::panics::{self, lock};

/// How long the worker goes on looking after the last event. It outlasts the wait of unfinished text.
const LINGER: Duration = Duration::from_millis(1500);
/// With this many units unread, the worker is woken before its tick.
const URGENT_UNITS: usize = 256 << 10;
/// Beyond this the worker is stuck or outrun. The host then reads for it, so that the queue can keep what matters most.
const MAX_UNREAD_UNITS: usize = 2 << 20;

/// Queues an event, given as JSON, with its arrival.
type Queue<'a> = &'a dyn Fn(String, Millis);

pub struct Intake {
    pub(crate) instance: Arc<Instance>,
    buffer: Buffer,
    /// Held until what was read is queued, which keeps the order.
    bridge: Mutex<Bridge>,
}

impl Intake {
    pub fn new(instance: Arc<Instance>) -> Self {
        // A program finds in the log all that it has passed in.
        let is_plugin = instance.settings.directory.is_some();
        Self { instance, buffer: Buffer::default(), bridge: Mutex::new(Bridge::new(is_plugin)) }
    }

    /// The memory that the host writes to.
    pub fn units(&self) -> Arc<[AtomicU16]> {
        self.buffer.units.clone()
    }

    /// Returns whether the worker must be called.
    pub(crate) fn hand_over(&self, written: &[u16], text: &[u16], queue: Queue) -> bool {
        // Room is made first, so that one huge event is left to the worker.
        if self.buffer.unread() > MAX_UNREAD_UNITS {
            self.read(MAX_UNREAD_UNITS, |_| {}, queue);
        }
        let was_watched = self.buffer.restart(written, text);
        !was_watched || self.buffer.unread() > URGENT_UNITS
    }

    /// The worker's look. Returns whether it must look again.
    pub(crate) fn look(&self, queue: Queue) -> bool {
        let now = Instant::now();
        self.buffer.collect();
        self.read(0, |bridge| bridge.end_due_text(metrics_store::now()), queue);
        !self.buffer.try_unwatch(|last_written| last_written + LINGER < now)
    }

    /// Only for the host's thread, which can't be writing meanwhile.
    pub(crate) fn drain(&self, queue: Queue) {
        self.buffer.collect();
        self.read(0, Bridge::end_text, queue);
        self.buffer.try_unwatch(|_| true);
    }

    fn read(&self, units_to_leave: usize, end_text: impl FnOnce(&mut Bridge), queue: Queue) {
        let mut bridge = lock(&self.bridge);
        // A host that keeps writing must not keep the worker here.
        let mut units_to_read = self.buffer.unread().saturating_sub(units_to_leave);
        while units_to_read > 0
            && let Some(piece) = self.buffer.take()
        {
            units_to_read = units_to_read.saturating_sub(piece.len());
            let (mut units, now) = (&piece[..], metrics_store::now());
            while catch_unwind(AssertUnwindSafe(|| bridge.read(&mut units, now))).is_err() {
                self.instance.warn("panic", &format!("an event could not be handled: {}", panics::last()));
            }
            bridge.take().for_each(|(json, at)| queue(json, at));
        }
        end_text(&mut bridge);
        bridge.take().for_each(|(json, at)| queue(json, at));
    }
}
