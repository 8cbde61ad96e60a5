//! Notes a break in the event stream in the diagnostics of each session that it may have cost something.

use indexmap::IndexMap;

use metrics_core::fact::RecorderChange;
use metrics_core::snapshot::{Millis, Notice};
use metrics_core::source::opencode::{Event, recorder_event};

pub const MAX_SESSIONS: usize = 10_000;
const WORKING: [&str; 3] = ["message.part", "session.step", "session.execution.started"];
const RESTING: [&str; 4] =
    ["session.idle", "session.execution.succeeded", "session.execution.failed", "session.execution.interrupted"];

#[derive(Default)]
pub struct Gaps {
    /// When each break began.
    starts: Vec<Millis>,
    sessions: IndexMap<String, Hearer>,
}

struct Hearer {
    /// How many breaks it knows of, or came too late for.
    told: usize,
    is_busy: bool,
}

impl Gaps {
    /// Returns the notes for sessions at work. A resting one gets its note when it is next heard of.
    pub fn open(&mut self, at: Millis) -> Vec<Event> {
        self.starts.push(at);
        let busy = self.sessions.iter_mut().filter(|(_, hearer)| hearer.is_busy);
        busy.flat_map(|(session, hearer)| hearer.tell(session, &self.starts)).collect()
    }

    /// Returns the notes that `session` has not had.
    pub fn hear(&mut self, session: &str, kind: &str) -> Vec<Event> {
        if self.sessions.len() > MAX_SESSIONS {
            self.sessions.shift_remove_index(0);
        }
        let told = if kind == "session.created" { self.starts.len() } else { 0 };
        let hearer = self.sessions.entry(session.into()).or_insert(Hearer { told, is_busy: false });
        hearer.is_busy =
            WORKING.iter().any(|start| kind.starts_with(start)) || hearer.is_busy && !RESTING.contains(&kind);
        hearer.tell(session, &self.starts)
    }
}

impl Hearer {
    fn tell(&mut self, session: &str, starts: &[Millis]) -> Vec<Event> {
        let note = |&at: &Millis| recorder_event(session, &RecorderChange::Noticed(Notice::StreamBroke { at }));
        starts[std::mem::replace(&mut self.told, starts.len())..].iter().map(note).collect()
    }
}
