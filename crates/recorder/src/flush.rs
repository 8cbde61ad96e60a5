//! An instance's wait for its own sessions to reach the disk, and what it says when time runs out.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use metrics_store::writer::Writer;

use crate::instance::Instance;

const SESSIONS_NAMED: usize = 5;

/// The worker's side of a flush.
pub struct Flush {
    pub instance: Arc<Instance>,
    /// After this nobody waits, and writing goes back to its usual pace.
    pub deadline: Instant,
    /// How long it waits for disk reads, counted from when the worker gets to it.
    patience: Duration,
    /// When that wait ends. `None` until the worker has begun the flush.
    pub reads_until: Option<Instant>,
    reports: mpsc::Sender<Report>,
}

/// The side of the thread that waits for the flush, with its deadline.
pub struct Reports(mpsc::Receiver<Report>, Instant);

pub struct Unsaved {
    pub session: String,
    pub is_logged: bool,
    pub writer: Arc<Writer>,
}

enum Report {
    Waiting(Vec<Unsaved>),
    Ended { is_saved: bool },
}

pub enum Ending {
    Saved,
    /// A write failed, and the logs already say why.
    Failed,
    /// `None` when the worker had not even got to the flush.
    OutOfTime(Option<Vec<Unsaved>>),
}

impl Flush {
    pub fn new(instance: Arc<Instance>, deadline: Instant, patience: Duration) -> (Self, Reports) {
        let (reports, receiver) = mpsc::channel();
        (Self { instance, deadline, patience, reads_until: None, reports }, Reports(receiver, deadline))
    }

    pub fn begin(&mut self) {
        self.reads_until = Some(Instant::now() + self.patience);
    }

    pub fn wait_for(&self, unsaved: Vec<Unsaved>) {
        let _ = self.reports.send(Report::Waiting(unsaved));
    }

    pub fn end(&self, is_saved: bool) {
        let _ = self.reports.send(Report::Ended { is_saved });
    }
}

impl Reports {
    pub fn wait(self) -> Ending {
        let (deadline, mut latest) = (self.1, None);
        loop {
            match self.0.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Report::Waiting(unsaved)) => latest = Some(unsaved),
                Ok(Report::Ended { is_saved }) => return if is_saved { Ending::Saved } else { Ending::Failed },
                Err(_) => return Ending::OutOfTime(latest),
            }
        }
    }
}

/// What could not be written in time, in words. `None` when only disk reads were still awaited.
pub fn describe(unsaved: Option<&[Unsaved]>) -> Option<String> {
    let Some(unsaved) = unsaved else {
        return Some("ran out of time with events still queued: if the process ends now, they are not recorded".into());
    };
    let describe = |Unsaved { session, is_logged, .. }: &Unsaved| {
        if *is_logged {
            format!("the snapshot of {session} (its event log is whole, and the commands read that too)")
        } else {
            format!("the latest events of {session}")
        }
    };
    let mut named: Vec<String> = unsaved.iter().take(SESSIONS_NAMED).map(describe).collect();
    if unsaved.len() > SESSIONS_NAMED {
        named.push(format!("{} more sessions", unsaved.len() - SESSIONS_NAMED));
    }
    (!named.is_empty()).then(|| format!("ran out of time, and could not write {}", named.join(", ")))
}
