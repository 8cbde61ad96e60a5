//! An instance's wait for its own sessions to reach the disk, and what it says when time runs out.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::instance::Instance;

/// How long a flush waits for line counts and other disk reads.
const DISK_READ_PATIENCE: Duration = Duration::from_secs(1);
const SESSIONS_NAMED: usize = 5;

/// The worker's end.
pub struct Flush {
    pub instance: Arc<Instance>,
    /// Until when it waits for disk reads, counted from when the worker gets to it.
    pub patience: Option<Instant>,
    reports: mpsc::Sender<Report>,
    reported: Option<Vec<Unsaved>>,
}

/// The waiting end.
pub struct Reports(mpsc::Receiver<Report>);

#[derive(Clone, PartialEq)]
pub struct Unsaved {
    pub session: String,
    pub is_logged: bool,
}

enum Report {
    Waiting(Vec<Unsaved>),
    Ended { is_saved: bool },
}

pub enum Ending {
    Saved,
    /// Each failure has been told already.
    Failed,
    /// `None` when the worker had not even got to the flush.
    OutOfTime(Option<Vec<Unsaved>>),
}

impl Flush {
    pub fn new(instance: Arc<Instance>) -> (Self, Reports) {
        let (reports, receiver) = mpsc::channel();
        (Self { instance, patience: None, reports, reported: None }, Reports(receiver))
    }

    pub fn begin(&mut self) {
        self.patience = Some(Instant::now() + DISK_READ_PATIENCE);
    }

    pub fn wait_for(&mut self, unsaved: Vec<Unsaved>) {
        if self.reported.as_ref() != Some(&unsaved) {
            let _ = self.reports.send(Report::Waiting(unsaved.clone()));
            self.reported = Some(unsaved);
        }
    }

    pub fn end(&self, is_saved: bool) {
        let _ = self.reports.send(Report::Ended { is_saved });
    }
}

impl Reports {
    pub fn wait(self, time: Duration) -> Ending {
        let (deadline, mut latest) = (Instant::now() + time, None);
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
    let describe = |Unsaved { session, is_logged }: &Unsaved| {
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
