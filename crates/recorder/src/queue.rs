//! The worker's one queue, bounded in bytes. Messages are handled in the order in which they were sent.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;

use super::message::Message;
use crate::instance::Instance;
use crate::panics::lock;
use metrics_core::source::opencode::{Priority, session_in};

pub const CAPACITY: usize = 64 << 20;
/// The most that the worker takes at once, so that it writes the logs regularly under a backlog too.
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
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Attendance {
    #[default]
    NoWorker,
    Busy,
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
        inner.bytes += bytes_of(&message);
        inner.entries.push_back(message);
        let before = std::mem::replace(&mut inner.attendance, Attendance::Busy);
        drop(inner);
        if before == Attendance::Asleep {
            self.wake.notify_one();
        }
        before == Attendance::NoWorker
    }

    pub fn bytes(&self) -> usize {
        lock(&self.inner).bytes
    }

    /// Sleeps until there is a message, or for `patience` at most.
    pub fn wait(&self, patience: Duration) {
        let mut inner = lock(&self.inner);
        inner.attendance = Attendance::Asleep;
        let woken = self.wake.wait_timeout_while(inner, patience, |inner| inner.entries.is_empty());
        woken.unwrap_or_else(PoisonError::into_inner).0.attendance = Attendance::Busy;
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
        Taken { messages, has_backlog: !inner.entries.is_empty() }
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
