//! Finds where the own work of a fork or a subagent begins. Its file may first replay its parent's history.

use crate::snapshot::Millis;
use crate::source::fields::Fields;

/// A replay is written all at once, so a pause this long means that it is over.
const PAUSE: Millis = 2000;

pub struct Replay {
    /// The thread's creation, from its UUIDv7.
    born: Option<u64>,
    first_own_ordinal: Option<u64>,
    /// The latest time so far.
    written: Option<Millis>,
    /// The turns' ids hold their times, which is better evidence than a pause.
    has_dated_turns: bool,
    /// A record of the parent has been seen, so the file does begin with a replay.
    is_certain: bool,
    is_over: bool,
}

impl Replay {
    /// `None` for a thread that has no parent.
    pub fn after(header: Fields, written: Option<Millis>) -> Option<Self> {
        let first_own_ordinal = header.get("subagent_history_start_ordinal").count();
        let has_parent = header.get("forked_from_id").or(header.get("parent_thread_id")).present().is_some();
        (has_parent || header.get("source").value.is_object() || first_own_ordinal.is_some()).then(|| Self {
            born: birth(header.get("id")),
            first_own_ordinal,
            written,
            has_dated_turns: false,
            is_certain: false,
            is_over: false,
        })
    }

    /// Whether `record` belongs to the replay. Replayed turns keep their ids, so the first turn whose id is not older
    /// than the thread is the thread's own.
    /// Some children replay nothing, so records count as their own until one of the parent's is seen.
    pub fn holds(&mut self, record: Fields) -> bool {
        if self.is_over {
            return false;
        }
        let (kind, payload, at) = (record.get("type"), record.get("payload"), record.get("timestamp").date());
        let begins_turn = kind.is("turn_context") || payload.get("type").is("task_started");
        let turn = birth(payload.get("turn_id")).zip(self.born).filter(|_| begins_turn);
        let pause = at.zip(self.written).map_or(0, |(at, written)| at - written);
        self.has_dated_turns |= turn.is_some();
        self.written = self.written.max(at);
        let is_own = match (self.first_own_ordinal.zip(record.get("ordinal").count()), turn) {
            (Some((first, ordinal)), _) => Some(ordinal >= first),
            _ if kind.is("session_meta") => Some(false),
            (_, Some((turn, born))) => Some(turn >= born),
            // Some replays keep their original times, which are earlier than the header's.
            _ if pause <= -PAUSE => Some(false),
            _ => (pause >= PAUSE && !self.has_dated_turns).then_some(true),
        };
        self.is_over = is_own == Some(true);
        self.is_certain |= is_own == Some(false);
        self.is_certain && !self.is_over
    }
}

/// The milliseconds in a UUIDv7.
fn birth(id: Fields) -> Option<u64> {
    let digits = id.str()?.replace('-', "");
    u64::from_str_radix(digits.get(..12)?, 16).ok().filter(|_| digits.get(12..13) == Some("7"))
}
