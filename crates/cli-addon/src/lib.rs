//! The command line as an addon of its own, which no host loads. It runs inside the Node launcher's process, so that
//! signals and the exit code need no forwarding.
#![expect(clippy::needless_pass_by_value, reason = "napi hands arguments over by value")]

use metrics_cli::Launcher;
use napi::bindgen_prelude::Function;
use napi_derive::napi;

/// Runs `opencode-metrics`, which prints for itself, and returns its exit code. `addon` is the path that this library
/// was loaded from, and `holdSignals` must keep the runtime from exiting on a signal.
#[napi(catch_unwind)]
pub fn run_cli(words: Vec<String>, addon: String, hold_signals: Function<(), ()>) -> i32 {
    metrics_cli::run(words, &Launcher { addon: &addon, hold_signals: &|| drop(hold_signals.call(())) })
}
