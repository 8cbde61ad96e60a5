//! The queue between the host's thread and the worker, bounded in bytes.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;

use super::message::Message;
use crate::instance::Instance;
use crate::intake::{Intake, SLOT};
use crate::panics::lock;
use metrics_core::source::opencode::{Priority, batch, session_in};

pub const CAPACITY: usize = 64 << 20;
/// Waking a thread costs the host as much as the rest of a send, so a busy worker looks for itself this often.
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
    /// Only the worker locks this.
    intake: Mutex<Intake>,
}

#[derive(Default)]
struct Inner {
    entries: VecDeque<Entry>,
    bytes: usize,
    dropped: IndexMap<String, (Arc<Instance>, u64)>,
    attendance: Attendance,
    is_urgent: bool,
}

enum Entry {
    Message(Message),
    Packed(Arc<Instance>, String),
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
        Self { capacity, inner: Mutex::default(), wake: Condvar::new(), intake: Mutex::default() }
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
        self.add(inner, Entry::Message(message))
    }

    /// The same for a batch from the bridge. Only a full queue looks into it, to keep what matters most.
    pub fn push_packed(&self, instance: &Arc<Instance>, packed: String) -> bool {
        let inner = lock(&self.inner);
        if inner.bytes + packed.len() + OVERHEAD <= self.limit(Priority::Text) {
            return self.add(inner, Entry::Packed(instance.clone(), packed));
        }
        drop(inner);
        let mut needs_worker = false;
        for (json, at) in batch::unpack(&packed, &SLOT) {
            let mut inner = lock(&self.inner);
            if self.has_room(&inner, &json) {
                let packed = batch::of_one(&json, at.unwrap_or_else(metrics_store::now));
                needs_worker |= self.add(inner, Entry::Packed(instance.clone(), packed));
            } else {
                inner.count_drop(instance, &json);
            }
        }
        needs_worker
    }

    pub fn bytes(&self) -> usize {
        lock(&self.inner).bytes
    }

    /// Waits up to `patience` unless something is pressing, then takes what is there.
    pub fn take(&self, patience: Duration) -> Taken {
        let mut inner = lock(&self.inner);
        let patience = if inner.entries.is_empty() { patience } else { patience.min(TICK) };
        inner.attendance = if patience > TICK { Attendance::Asleep } else { Attendance::Ticking };
        inner = self
            .wake
            .wait_timeout_while(inner, patience, |inner| !inner.is_urgent)
            .unwrap_or_else(PoisonError::into_inner)
            .0;
        inner.attendance = Attendance::Ticking;
        inner.report_drops();
        let (mut entries, mut taken) = (Vec::new(), 0);
        while taken < TAKEN_BYTES
            && let Some(entry) = inner.entries.pop_front()
        {
            taken += entry.bytes();
            entries.push(entry);
        }
        inner.bytes -= taken;
        inner.is_urgent = !inner.entries.is_empty();
        let (mut messages, has_backlog) = (Vec::new(), inner.is_urgent);
        drop(inner);
        for entry in entries {
            match entry {
                Entry::Message(message) => messages.push(message),
                Entry::Packed(instance, packed) => lock(&self.intake).unpack(&instance, &packed, &mut messages),
            }
        }
        Taken { messages, has_backlog }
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

    fn add(&self, mut inner: MutexGuard<Inner>, entry: Entry) -> bool {
        let bytes = entry.bytes();
        inner.bytes += bytes;
        inner.entries.push_back(entry);
        let is_urgent = bytes == 0 || inner.bytes > TAKEN_BYTES || inner.attendance == Attendance::Asleep;
        let needs_worker = std::mem::replace(&mut inner.attendance, Attendance::Ticking) == Attendance::NoWorker;
        let needs_waking = is_urgent && !std::mem::replace(&mut inner.is_urgent, true);
        drop(inner);
        if needs_waking {
            self.wake.notify_one();
        }
        needs_worker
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

impl Entry {
    /// Only events count against the capacity.
    fn bytes(&self) -> usize {
        match self {
            Self::Message(Message::Event { json: text, .. }) | Self::Packed(_, text) => text.len() + OVERHEAD,
            Self::Message(_) => 0,
        }
    }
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
        self.entries.extend(reports.map(Entry::Message));
    }
}
