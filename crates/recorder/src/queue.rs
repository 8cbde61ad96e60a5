//! The worker's queue, bounded in bytes.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;

use super::message::Message;
use crate::instance::Instance;
use crate::panics::lock;
use metrics_core::source::opencode::{Priority, session_in};

pub const CAPACITY: usize = 64 << 20;
/// Waking a thread costs the host more than a whole event, so a busy worker looks for itself this often.
pub const TICK: Duration = Duration::from_millis(50);
/// The most that the worker takes at once, and the backlog at which it is woken before its tick.
const TAKEN_BYTES: usize = 512 << 10;
/// What a queued event takes beside its text.
const OVERHEAD: usize = 64;
const MAX_SESSIONS_WITH_DROPS: usize = 1024;

pub struct Queue {
    capacity: usize,
    inner: Mutex<Inner>,
    wake: Condvar,
}

#[derive(Default)]
struct Inner {
    entries: VecDeque<Message>,
    bytes: usize,
    dropped: IndexMap<String, (Arc<Instance>, u64)>,
    attendance: Attendance,
    is_urgent: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Attendance {
    #[default]
    NoWorker,
    /// It will look within a tick.
    Ticking,
    Asleep,
}

pub struct Taken {
    pub messages: Vec<Message>,
    pub has_backlog: bool,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, inner: Mutex::default(), wake: Condvar::new() }
    }

    /// Returns whether the caller must start a worker.
    pub fn push(&self, message: Message) -> bool {
        let mut inner = lock(&self.inner);
        if let Message::Event { instance, json, .. } = &message {
            if !self.has_room(&inner, json) {
                inner.count_drop(instance, json);
                return false;
            }
        } else {
            // A flush must cover the count of what was dropped before it.
            inner.report_drops();
        }
        let bytes = bytes_of(&message);
        inner.bytes += bytes;
        inner.entries.push_back(message);
        let is_urgent = bytes == 0 || inner.bytes > TAKEN_BYTES || inner.attendance == Attendance::Asleep;
        let needs_worker = std::mem::replace(&mut inner.attendance, Attendance::Ticking) == Attendance::NoWorker;
        let needs_waking = is_urgent && !std::mem::replace(&mut inner.is_urgent, true);
        drop(inner);
        if needs_waking {
            self.wake.notify_one();
        }
        needs_worker
    }

    pub fn bytes(&self) -> usize {
        lock(&self.inner).bytes
    }

    /// Waits up to `patience`, unless something is pressing.
    pub fn wait(&self, patience: Duration) {
        let mut inner = lock(&self.inner);
        let patience = if inner.entries.is_empty() { patience } else { patience.min(TICK) };
        inner.attendance = if patience > TICK { Attendance::Asleep } else { Attendance::Ticking };
        inner = self
            .wake
            .wait_timeout_while(inner, patience, |inner| !inner.is_urgent)
            .unwrap_or_else(PoisonError::into_inner)
            .0;
        inner.attendance = Attendance::Ticking;
    }

    pub fn take(&self) -> Taken {
        let mut inner = lock(&self.inner);
        inner.report_drops();
        let (mut messages, mut taken) = (Vec::new(), 0);
        while taken < TAKEN_BYTES
            && let Some(message) = inner.entries.pop_front()
        {
            taken += bytes_of(&message);
            messages.push(message);
        }
        inner.bytes -= taken;
        inner.is_urgent = !inner.entries.is_empty();
        Taken { messages, has_backlog: inner.is_urgent }
    }

    /// Lets the worker go, unless something has come meanwhile.
    pub fn try_leave(&self) -> bool {
        let mut inner = lock(&self.inner);
        let is_empty = inner.entries.is_empty() && inner.dropped.is_empty();
        if is_empty {
            *inner = Inner::default();
        }
        is_empty
    }

    pub fn mark_unattended(&self) {
        lock(&self.inner).attendance = Attendance::NoWorker;
    }

    fn has_room(&self, inner: &Inner, json: &str) -> bool {
        let bytes = inner.bytes + json.len() + OVERHEAD;
        bytes <= self.limit(Priority::Text) || bytes <= self.limit(Priority::of(json))
    }

    /// Text stops being accepted first, which leaves room for what the totals need.
    fn limit(&self, priority: Priority) -> usize {
        match priority {
            Priority::Text => self.capacity / 4 * 3,
            Priority::Ordinary => self.capacity / 8 * 7,
            Priority::Usage => self.capacity,
        }
    }
}

/// Only events count against the capacity.
fn bytes_of(message: &Message) -> usize {
    if let Message::Event { json, .. } = message { json.len() + OVERHEAD } else { 0 }
}

impl Inner {
    fn count_drop(&mut self, instance: &Arc<Instance>, json: &str) {
        let session = session_in(json)
            .filter(|id| self.dropped.len() < MAX_SESSIONS_WITH_DROPS || self.dropped.contains_key(*id));
        self.dropped.entry(session.unwrap_or("").into()).or_insert_with(|| (instance.clone(), 0)).1 += 1;
    }

    fn report_drops(&mut self) {
        let reports =
            self.dropped.drain(..).map(|(session, (instance, count))| Message::Dropped { instance, session, count });
        self.entries.extend(reports);
    }
}
