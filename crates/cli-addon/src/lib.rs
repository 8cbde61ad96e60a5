//! The command line as an addon of its own. It runs inside the Node launcher's process, so that signals and the exit
//! code need no forwarding. A TUI loads it too, for the sidebar, which reads runs and words them as the commands do.
#![expect(clippy::needless_pass_by_value, reason = "napi hands arguments over by value")]

mod sidebar;

use metrics_cli::{Launcher, Surroundings};
use napi::bindgen_prelude::Function;
use napi_derive::napi;

pub use sidebar::Sidebar;

/// Runs `opencode-metrics`, which prints for itself, and returns its exit code. `addon` is the path that this library
/// was loaded from, and `holdSignals` must keep the runtime from exiting on a signal.
#[napi(catch_unwind)]
pub fn run_cli(words: Vec<String>, addon: String, hold_signals: Function<(), ()>) -> i32 {
    metrics_cli::run(
        words,
        Surroundings::of_process(),
        &Launcher { addon: &addon, hold_signals: &|| drop(hold_signals.call(())) },
    )
}
