//! The command line as an addon of its own, which no host loads. It runs inside the Node launcher's process, so that
//! signals and the exit code need no forwarding.
#![expect(clippy::needless_pass_by_value, reason = "napi hands arguments over by value")]

use metrics_cli as cli;
use napi::bindgen_prelude::Function;
use napi_derive::napi;

/// How a command line ended, or what it leaves for JavaScript to do.
#[napi(object)]
pub struct CliResult {
    pub exit_code: i32,
    /// The server to record, and the options to record it with, as JSON.
    pub attach_url: Option<String>,
    pub attach_options: Option<String>,
}

/// Runs `opencode-metrics`, which prints for itself. `addon` is the path that this library was loaded from, and
/// `holdSignals` must keep the runtime from exiting on a signal.
#[napi(catch_unwind)]
pub fn run_cli(words: Vec<String>, addon: String, hold_signals: Function<(), ()>) -> CliResult {
    match cli::run(words, &cli::Launcher { addon: &addon, hold_signals: &|| drop(hold_signals.call(())) }) {
        cli::Ending::Exit(exit_code) => CliResult { exit_code, attach_url: None, attach_options: None },
        cli::Ending::Attach { url, options } => {
            CliResult { exit_code: 0, attach_url: Some(url), attach_options: Some(options.to_string()) }
        }
    }
}
