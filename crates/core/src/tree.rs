//! One session tree as a pure fold: log lines in, snapshot out, and back again. No I/O, no clock.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::analysis;
use crate::ledger::Ledger;
use crate::snapshot::{MetricsOutput, Millis};
use crate::source::opencode::{Event, Translator};

/// Raise this when an older release could not go on from the state without losing something.
pub const STATE_VERSION: u32 = 1;

#[derive(Clone)]
pub struct Tree {
    pub ledger: Ledger,
    translator: Translator,
}

/// The snapshot's private member. The offset comes last, where a listing finds it without reading the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    version: u32,
    ledger: Ledger,
    source: Translator,
    /// How many bytes of the event log the snapshot covers.
    log_offset: u64,
}

/// One line of an event log. `by` is the recorder that wrote it.
#[derive(Deserialize)]
struct Line<'a> {
    at: Millis,
    #[serde(default)]
    by: &'a str,
    #[serde(borrow)]
    event: &'a RawValue,
}

impl Tree {
    pub fn new(root: &str) -> Self {
        Self::of(Ledger::new(root))
    }

    pub fn of(ledger: Ledger) -> Self {
        Self { ledger, translator: Translator::default() }
    }

    /// The tree that `snapshot` was made from, and its log offset. `None` when it has no usable state.
    pub fn restore(mut snapshot: MetricsOutput) -> Option<(Self, u64)> {
        let state: State = serde_json::from_str(snapshot.state.take()?.get()).ok()?;
        let ledger = state.ledger.restore(snapshot).filter(|_| state.version == STATE_VERSION)?;
        Some((Self { ledger, translator: state.source }, state.log_offset))
    }

    /// Folds in an event that the recorder `by` received at `at`. Returns whether it is worth logging.
    pub fn apply(&mut self, event: &Event, at: Millis, by: &str) -> bool {
        let facts = self.translator.translate(event, at);
        facts.map(|facts| facts.into_iter().for_each(|fact| self.ledger.apply(fact, by))).is_some()
    }

    /// Folds in a line of a log. Returns whether it was one; a torn line is not.
    pub fn replay(&mut self, line: &[u8]) -> bool {
        let Ok(line) = serde_json::from_slice::<Line>(line) else { return false };
        let disk_reads = self.ledger.disk_reads.len();
        if let Ok(event) = Event::parse(line.event.get().into()) {
            let _ = catch_unwind(AssertUnwindSafe(|| self.apply(&event, line.at.clamp(0, 1 << 53), line.by)));
        }
        // The results of disk reads are in the log as well.
        self.ledger.disk_reads.truncate(disk_reads);
        true
    }

    pub fn into_snapshot(self, log_offset: u64) -> MetricsOutput {
        let state = State { version: STATE_VERSION, ledger: self.ledger, source: self.translator, log_offset };
        MetricsOutput { state: to_raw_value(&state).ok(), ..analysis::assemble(state.ledger) }
    }
}

/// Appends the line that `Tree::replay` reads back.
pub fn write_line(lines: &mut Vec<u8>, event: &Event, at: Millis, by: &str) {
    let _ = writeln!(lines, r#"{{"at":{at},"by":"{by}","event":{}}}"#, event.text);
}
