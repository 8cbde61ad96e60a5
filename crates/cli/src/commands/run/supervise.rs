//! Waits for a command and its output, and ends it when one of its time limits passes.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use super::process::Process;
use super::pump::{POLL, Pump, drain};
use crate::console::Console;
use crate::ending::Ending;
use crate::values::time;
use metrics_core::snapshot::Millis;

/// How long our own reader gets for the rest of the output, once the command has been cut short.
const LAST_CHANCE: Duration = Duration::from_secs(1);
const TIMED_OUT: Ending = Ending::Exit(124);

#[derive(clap::Args)]
pub struct Limits {
    /// End it if it prints nothing at all for this many seconds
    #[arg(long, value_name = "S", value_parser = time)]
    first_event: Option<Millis>,
    /// End it after this many seconds without output
    #[arg(long, value_name = "S", value_parser = time)]
    idle: Option<Millis>,
    /// End it after this many seconds in all
    #[arg(long, value_name = "S", value_parser = time)]
    total: Option<Millis>,
}

#[derive(Clone, Copy)]
pub struct CommandEnd {
    pub ending: Ending,
    pub error: &'static str,
}

pub struct Output {
    /// The start and the end of what the command printed.
    pub text: String,
    /// Why some of it was not passed on.
    pub failure: Option<io::Error>,
    /// How long the output took after the command had ended.
    pub lag: Duration,
}

/// Runs the command, and returns how it ended.
pub fn supervise(command: &[String], limits: &Limits, console: &Console) -> io::Result<(CommandEnd, Output)> {
    let (mut process, stdout, stderr) = Process::start(command)?;
    let [our_stdout, our_stderr] = console.raw_streams();
    let (pumps, started) = ([Pump::start(stdout, our_stdout), Pump::start(stderr, our_stderr)], Instant::now());
    let last_output = || pumps.iter().filter_map(Pump::last_output).max();
    let mut end = loop {
        if let Some(ending) = process.poll()? {
            let failure = if process.was_signalled { "interrupted" } else { "provider-error" };
            break CommandEnd { ending, error: if ending.exit_code() == 0 { "none" } else { failure } };
        }
        if let Some(error) = limits.breach(started, last_output()) {
            process.kill_tree();
            break CommandEnd { ending: TIMED_OUT, error };
        }
        thread::sleep(POLL);
    };

    // A slow reader is waited for, but not past the total limit or a signal.
    let exited = Instant::now();
    let mut cut_short = (end.is_timeout() || end.error == "interrupted").then_some(exited);
    drain(&pumps, |is_held_up| {
        if let Some(since) = cut_short {
            return since.elapsed() > LAST_CHANCE;
        }
        if let Some(ending) = process.late_signal() {
            (end, cut_short) = (CommandEnd { ending, error: "interrupted" }, Some(Instant::now()));
        } else if is_held_up && is_past(limits.total, started) && exited.elapsed() > LAST_CHANCE {
            (end, cut_short) = (CommandEnd { ending: TIMED_OUT, error: "timeout_total" }, Some(exited));
        }
        false
    });
    let failure = pumps.iter().find_map(Pump::take_failure);
    Ok((end, Output { text: pumps.map(|pump| pump.text()).join("\n"), failure, lag: exited.elapsed() }))
}

impl CommandEnd {
    pub fn is_timeout(&self) -> bool {
        self.error.starts_with("timeout")
    }
}

impl Limits {
    fn breach(&self, started: Instant, last_output: Option<Instant>) -> Option<&'static str> {
        // Until the first output, `--first-event` applies instead of `--idle`, if it is set.
        let silent_since = last_output.or((self.first_event.unwrap_or(0) == 0).then_some(started));
        if last_output.is_none() && is_past(self.first_event, started) {
            Some("timeout_first_event")
        } else if silent_since.is_some_and(|since| is_past(self.idle, since)) {
            Some("timeout_idle")
        } else {
            is_past(self.total, started).then_some("timeout_total")
        }
    }
}

fn is_past(limit: Option<Millis>, from: Instant) -> bool {
    limit.is_some_and(|limit| limit > 0 && from.elapsed().as_millis() as Millis >= limit)
}
