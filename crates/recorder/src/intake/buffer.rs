//! The memory that the host's thread writes to without a lock. `src/js/wire.ts` is its other side.
//!
//! The first unit says where the whole records end, or is 0 while nobody watches. After each record the host swaps the
//! new end in, and calls if it finds 0 there. The worker swaps 0 in only for the end that it has read up to. So one of
//! the two always knows of a record. Only the host's call, under the lock, starts the buffer anew.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::panics::lock;

const UNWATCHED: u16 = 0;
const START: u16 = 1;

pub struct Buffer {
    pub units: Arc<[AtomicU16]>,
    state: Mutex<State>,
}

struct State {
    /// Where the units begin that are in no piece yet.
    collected: u16,
    pieces: VecDeque<Vec<u16>>,
    /// The units in `pieces`.
    unread: usize,
    /// `None` while nobody watches.
    last_written: Option<Instant>,
}

impl Default for Buffer {
    fn default() -> Self {
        Self {
            units: (0..u16::MAX).map(|_| AtomicU16::new(UNWATCHED)).collect(),
            state: Mutex::new(State { collected: START, pieces: VecDeque::new(), unread: 0, last_written: None }),
        }
    }
}

impl Buffer {
    /// `written` is the host's own view from `START` on, which may be of a copy. Returns whether it was watched.
    pub fn restart(&self, written: &[u16], text: &[u16]) -> bool {
        let mut state = lock(&self.state);
        let was_watched = state.last_written.is_some();
        let new = written.get(usize::from(state.collected - START)..).unwrap_or_default();
        state.add([new, text].concat(), START);
        self.units[0].store(START, Ordering::SeqCst);
        was_watched
    }

    /// Makes a piece of the whole records that are new.
    pub fn collect(&self) {
        let mut state = lock(&self.state);
        let end = self.units[0].load(Ordering::SeqCst);
        if state.last_written.is_some() && end > state.collected {
            let new = &self.units[state.collected.into()..end.into()];
            state.add(new.iter().map(|unit| unit.load(Ordering::Relaxed)).collect(), end);
        }
    }

    pub fn unread(&self) -> usize {
        lock(&self.state).unread
    }

    pub fn take(&self) -> Option<Vec<u16>> {
        let mut state = lock(&self.state);
        state.pieces.pop_front().inspect(|piece| state.unread -= piece.len())
    }

    /// Returns whether nobody need watch any more.
    pub fn try_unwatch(&self, is_long_ago: impl FnOnce(Instant) -> bool) -> bool {
        let mut state = lock(&self.state);
        let swap = || self.units[0].compare_exchange(state.collected, UNWATCHED, Ordering::SeqCst, Ordering::SeqCst);
        if state.unread == 0 && state.last_written.is_some_and(is_long_ago) && swap().is_ok() {
            state.last_written = None;
        }
        state.last_written.is_none()
    }
}

impl State {
    fn add(&mut self, piece: Vec<u16>, collected: u16) {
        (self.collected, self.last_written) = (collected, Some(Instant::now()));
        self.unread += piece.len();
        self.pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host counts up as fast as it can, while the worker stops watching whenever it may.
    #[test]
    fn nothing_is_lost_doubled_or_left_unannounced() {
        const RECORDS: u32 = 300_000;
        let (buffer, (call, calls)) = (&Buffer::default(), std::sync::mpsc::channel());
        let host = move || {
            let mut written = Vec::new();
            for count in 0..RECORDS {
                written.push(count as u16);
                buffer.units[written.len()].store(count as u16, Ordering::Relaxed);
                let is_watched = buffer.units[0].swap(written.len() as u16 + START, Ordering::SeqCst) != UNWATCHED;
                if (!is_watched || written.len() == 1000) && !buffer.restart(&std::mem::take(&mut written), &[]) {
                    call.send(()).unwrap();
                }
            }
        };
        let mut read = Vec::new();
        std::thread::scope(|scope| {
            scope.spawn(host);
            for () in calls {
                while !buffer.try_unwatch(|_| true) {
                    buffer.collect();
                    read.extend(std::iter::from_fn(|| buffer.take()).flatten());
                }
            }
        });
        assert!(read.into_iter().eq((0..RECORDS).map(|count| count as u16)));
    }
}
