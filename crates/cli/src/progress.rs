//! Tells on standard error how far long work has come.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::clock;
use crate::console::Console;
use metrics_core::snapshot::Millis;

/// Work that ends sooner shows no progress.
const QUIET_TIME: Millis = 1000;
const BAR_WIDTH: usize = 20;

pub struct Progress<'a> {
    console: &'a Console,
    label: &'static str,
    total: u64,
    state: Mutex<State>,
}

struct State {
    done: u64,
    /// When progress is shown next.
    due: Millis,
    is_on_screen: bool,
}

impl Console {
    pub fn progress(&self, label: &'static str, total: u64) -> Progress<'_> {
        let state = State { done: 0, due: clock::now() + QUIET_TIME, is_on_screen: false };
        Progress { console: self, label, total, state: Mutex::new(state) }
    }
}

impl Progress<'_> {
    pub fn advance(&self, amount: u64) {
        let mut state = self.state();
        state.done += amount;
        if clock::now() < state.due {
            return;
        }
        let is_terminal = self.console.is_stderr_a_terminal();
        // A log gets a line now and then; a terminal gets one line, rewritten.
        let (pause, end) = if is_terminal { (100, '\r') } else { (5 * QUIET_TIME, '\n') };
        (state.due, state.is_on_screen) = (clock::now() + pause, is_terminal);
        let percent = (state.done * 100 / self.total.max(1)).min(100) as usize;
        let bar = if is_terminal {
            format!("[{:BAR_WIDTH$}] ", "#".repeat(percent * BAR_WIDTH / 100))
        } else {
            String::new()
        };
        self.console.write_to_stderr(&format!("{}: {bar}{percent}%{end}", self.label));
    }

    /// Clears the line for other output.
    pub fn clear(&self) {
        if std::mem::take(&mut self.state().is_on_screen) {
            self.console.write_to_stderr(&format!("{:1$}\r", "", self.label.len() + ": [] 100%".len() + BAR_WIDTH));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}
