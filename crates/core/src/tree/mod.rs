//! One session tree as a pure fold: log lines in, snapshot out, and back again.

mod death;
mod log_line;
mod part;
mod repeats;
mod uncut;
mod union;

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::to_raw_value;

pub use log_line::{Line, LogMark, LogPosition, fingerprint, write_line};
pub use part::part_of;
pub use uncut::{FoundText, Side, TextFinder, TextPlace};

use self::death::Death;
use self::log_line::HeldLines;
use self::repeats::Repeats;
use crate::analysis;
use crate::fact::{Change, RecorderChange};
use crate::ledger::Ledger;
use crate::originals::Originals;
use crate::snapshot::{FORMAT_VERSION, MetricsOutput, Millis};
use crate::source::opencode::{Event, Translator, recorder_event};
use crate::upgrade;

const SURVIVORS: &str = "metrics.survivors";

#[derive(Clone)]
pub struct Tree {
    pub ledger: Ledger,
    translator: Translator,
    lines: HeldLines,
    repeats: Repeats,
    death: Option<Death>,
    /// For reading the run as it stood at the end of an earlier round.
    earlier_deaths: Vec<Death>,
}

/// The snapshot's private member. The log's position comes last, where a listing finds it without reading the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    version: u32,
    ledger: Ledger,
    source: Translator,
    lines: HeldLines,
    repeats: Repeats,
    death: Option<Death>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_deaths: Vec<Death>,
    log_mark: Option<LogMark>,
    log_offset: u64,
}

impl Tree {
    pub fn new(root: &str) -> Self {
        Self::of(Ledger::new(root))
    }

    pub fn of(ledger: Ledger) -> Self {
        Self {
            ledger,
            translator: Translator::default(),
            lines: HeldLines::default(),
            repeats: Repeats::default(),
            death: None,
            earlier_deaths: Vec::new(),
        }
    }

    /// The tree that `snapshot` was made from, and how far into the log it reaches. `None` when it has no usable state.
    pub fn restore(mut snapshot: MetricsOutput) -> Option<(Self, LogPosition)> {
        let State { version, ledger, source, lines, repeats, death, earlier_deaths, log_mark, log_offset } =
            serde_json::from_str(snapshot.state.take()?.get()).ok()?;
        let ledger = ledger.restore(snapshot).filter(|_| version == FORMAT_VERSION)?;
        let position = LogPosition { offset: log_offset, mark: log_mark };
        Some((Self { ledger, translator: source, lines, repeats, death, earlier_deaths }, position))
    }

    /// Folds in an event that the recorder `by` received at `at`. Returns whether it is worth logging.
    pub fn apply(&mut self, event: &Event, at: Millis, by: &str) -> bool {
        let upgraded = upgrade::logged_event(event);
        let event = upgraded.as_ref().unwrap_or(event);
        if event.kind() == SURVIVORS {
            let alive = event.value["data"]["alive"].as_array();
            let is_dead = |recorder: &str| alive.is_some_and(|alive| alive.iter().all(|name| name != recorder));
            if let Some(change) = self.ledger.abandoned_work(is_dead) {
                self.apply(&recorder_event(&self.ledger.root, &change), at, by);
            }
            return true;
        }
        if let Some(first) = event.identity().and_then(|identity| self.repeats.hear(&identity, by)) {
            self.ledger.pair_recorders(first, by);
            // A replay must learn from it too.
            return true;
        }
        let Some(facts) = self.translator.translate(event, at) else { return false };
        self.ledger.originals = Originals::of_event(&event.value);
        for fact in facts {
            let is_death = matches!(fact.change, Change::Recorder(RecorderChange::Abandoned { .. }));
            let death = is_death.then(|| Death::of(&self.ledger));
            self.ledger.apply(fact, by);
            if let Some(mut death) = death {
                death.last_work = self.ledger.last_work;
                let earlier = self.death.replace(death);
                self.earlier_deaths.extend(earlier.filter(|earlier| earlier.last_work != self.ledger.last_work));
            }
        }
        true
    }

    /// Notes that the tree holds the event of a line that is being written.
    pub fn hold_line(&mut self, by: &str, number: u64) {
        self.lines.insert(by, number);
    }

    /// Folds in a line, unless the tree holds it already. Returns whether it was new.
    pub fn take_line(&mut self, line: &Line) -> bool {
        let is_new = line.number.is_none_or(|number| self.lines.insert(line.by, number));
        if is_new && let Ok(event) = Event::parse(line.event.get().into()) {
            let _ = catch_unwind(AssertUnwindSafe(|| self.apply(&event, line.at.clamp(0, 1 << 53), line.by)));
        }
        is_new
    }

    /// `take_line` for a line of the past, whose disk reads have their results in the log as well.
    pub fn replay(&mut self, line: &Line) -> bool {
        let disk_reads = self.ledger.disk_reads.len();
        let is_new = self.take_line(line);
        self.ledger.disk_reads.truncate(disk_reads);
        is_new
    }

    /// Lines of format 1 have no numbers, so only their recorder and time tell whether the tree holds them by now.
    pub fn unnumbered_lines_held(&self) -> impl Fn(&Line) -> bool + use<> {
        let (recorders, last_work) = (self.ledger.notes.recorders.clone(), self.ledger.last_work);
        move |line| {
            line.number.is_none() && Some(line.at) <= last_work && recorders.iter().any(|known| known == line.by)
        }
    }

    pub fn into_snapshot(self, position: impl Into<LogPosition>) -> MetricsOutput {
        let final_death = self.final_death();
        let LogPosition { offset: log_offset, mark: log_mark } = position.into();
        let Self { ledger, translator: source, lines, repeats, death, earlier_deaths } = self;
        let state = State {
            version: FORMAT_VERSION,
            ledger,
            source,
            lines,
            repeats,
            death,
            earlier_deaths,
            log_mark,
            log_offset,
        };
        let mut snapshot = MetricsOutput { state: to_raw_value(&state).ok(), ..analysis::assemble(state.ledger) };
        if let Some(death) = final_death {
            death.tell(&mut snapshot.digest);
        }
        snapshot
    }

    /// Any later work takes a death back.
    fn final_death(&self) -> Option<Death> {
        self.death.clone().filter(|death| death.last_work == self.ledger.last_work && !self.ledger.is_working())
    }
}

/// Says that any open work is dead unless one of these recorders hears it. A recorder can log this before it has
/// loaded the tree, and so before it knows what is open.
pub fn survivors_event(session: &str, alive: &[String]) -> Event {
    Event::new(json!({ "type": SURVIVORS, "data": { "sessionID": session, "alive": alive } }))
}
