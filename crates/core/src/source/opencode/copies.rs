//! Tells a 1.x session's own messages from those that a fork copied into it, with new ids and old times.
//!
//! An old time alone proves nothing, since clocks get set back. But copies come before all work of the session's own,
//! and the host's ids tell when they were made, also to a recorder that did not see the session begin.

use serde::{Deserialize, Serialize};

use crate::snapshot::Millis;
use crate::source::fields::Fields;

/// An id holds the time in this many bits, which last two years.
const CLOCK_BITS: u32 = 36;
/// An id that is this much younger than its item's time was not made with it.
const SKEW: Millis = 2000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    created: Option<Millis>,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Phase {
    #[default]
    Unknown,
    /// It was seen to begin as a fork.
    Copying,
    /// No copy can come any more.
    Own,
}

pub fn is_title_of_fork(title: &str) -> bool {
    title.ends_with(')') && title.contains("(fork #")
}

/// Whether a stored message retells another agent's transcript, where no table says so. The fork that makes such copies
/// gives them the agent `main`. They and their session keep the original's times, but their ids tell when they were made.
pub fn is_retold(session: Fields, message: Fields) -> bool {
    // Sessions' ids count down.
    let is_made_later = |item: Fields, counts_down: bool| {
        let clock = item.get("id").str().and_then(clock_in).map(|clock| if counts_down { !clock } else { clock });
        clock.zip(item.get("time").get("created").millis()).is_some_and(|(clock, at)| nearest(clock, at) > at + SKEW)
    };
    // In an answer of a host's own, `mode` is the agent.
    let is_copy =
        || if message.get("role").is("user") { is_made_later(message, false) } else { message.get("mode").is("build") };
    message.get("agent").is("main") && is_made_later(session, true) && is_copy()
}

impl Origin {
    pub fn describe(&mut self, info: Fields) {
        let time = |key| info.get("time").get(key).millis();
        self.created = time("created").or(self.created);
        // Later, a fork may have been renamed.
        if self.phase == Phase::Unknown
            && time("updated").is_some_and(|updated| Some(updated) == time("created"))
            && let Some(title) = info.get("title").str()
        {
            self.phase = if is_title_of_fork(title) { Phase::Copying } else { Phase::Own };
        }
    }

    pub fn note_own_work(&mut self) {
        self.phase = Phase::Own;
    }

    pub fn is_copied_message(&mut self, session: &str, info: Fields) -> bool {
        let (time, is_answer) = (info.get("time"), info.get("role").is("assistant"));
        let is_copy = match self.phase {
            Phase::Own => false,
            // A step of its own is announced before it is over.
            Phase::Copying if is_answer && time.get("completed").present().is_some() => true,
            _ => time.get("created").millis().is_some_and(|created| self.is_inherited(session, info, created)),
        };
        if is_answer && !is_copy {
            self.note_own_work();
        }
        is_copy
    }

    /// For a part whose message was not heard of. One without a time is left out too: if it is a real step's end,
    /// the message follows with the same tokens.
    pub fn may_be_copied_part(&mut self, session: &str, part: Fields) -> bool {
        if self.phase == Phase::Own || clock_in(session).is_none() {
            return false;
        }
        let start = part.get("time").or(part.get("state").get("time")).get("start").millis();
        let is_pending = part.get("state").get("status").is("pending");
        if start.map_or(!is_pending, |start| self.is_inherited(session, part, start)) {
            return true;
        }
        self.note_own_work();
        false
    }

    /// Whether `item` claims a `time` before the session's, though its id was made later.
    fn is_inherited(&self, session: &str, item: Fields, time: Millis) -> bool {
        // Sessions' ids count down.
        let began = self.created.or_else(|| Some(nearest(!clock_in(session)?, time)));
        let made = item.get("id").str().and_then(clock_in);
        began.is_some_and(|began| time < began && made.is_none_or(|made| nearest(made, began) >= began))
    }
}

/// An id is a prefix, then 9 hex digits of milliseconds, 3 of a counter, and 14 random characters.
fn clock_in(id: &str) -> Option<Millis> {
    let (_, rest) = id.split_once('_')?;
    let is_of_host = rest.len() == 26 && rest.bytes().take(12).all(|byte| byte.is_ascii_hexdigit());
    is_of_host.then(|| Millis::from_str_radix(&rest[..9], 16).ok())?
}

/// The time nearest to `near` whose low bits are `clock`.
fn nearest(clock: Millis, near: Millis) -> Millis {
    near + (clock.wrapping_sub(near) << (64 - CLOCK_BITS) >> (64 - CLOCK_BITS))
}
