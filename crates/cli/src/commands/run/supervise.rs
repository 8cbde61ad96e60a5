//! Passes a command's output through, and ends it when one of its time limits passes.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::process::Process;
use crate::console::{self, Blocking};
use crate::values::time;
use metrics_core::snapshot::Millis;

const POLL: Duration = Duration::from_millis(10);
/// A process that the command left behind may hold its pipes open, and even write, for ever.
const QUIET_AFTER_EXIT: Duration = Duration::from_millis(250);
const BYTES_AFTER_EXIT: usize = 1 << 20;
const LONGEST_AFTER_EXIT: Duration = Duration::from_secs(2);
/// An agent names its session at the start of its output and its usage at the end.
const KEPT_AT_EACH_END: usize = 1 << 20;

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

pub struct Outcome {
    pub exit_code: i32,
    pub error: &'static str,
}

/// What has come from one of the command's streams.
#[derive(Default)]
struct Heard {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    bytes: usize,
    last: Option<Instant>,
    /// Our own reader is slow, which is no silence of the command's.
    is_passing_on: bool,
}

struct Pump {
    heard: Arc<Mutex<Heard>>,
    thread: JoinHandle<()>,
}

/// Returns how the command ended, and both ends of what it printed.
pub fn supervise(command: &[String], limits: &Limits) -> io::Result<(Outcome, String)> {
    let (mut process, stdout, stderr) = Process::start(command)?;
    let (pumps, started) = ([Pump::start(stdout, io::stdout()), Pump::start(stderr, io::stderr())], Instant::now());
    let last_output = || pumps.iter().filter_map(Pump::last_output).max();
    let outcome = loop {
        if let Some(exit_code) = process.poll()? {
            let failure = if process.was_signalled { "interrupted" } else { "provider-error" };
            break Outcome { exit_code, error: if exit_code == 0 { "none" } else { failure } };
        }
        if let Some(error) = limits.breach(started, last_output()) {
            process.kill_tree();
            console::warn(&format_args!("{} was ended: {error}", command[0]));
            break Outcome { exit_code: 124, error };
        }
        thread::sleep(POLL);
    };
    let exited = Instant::now();
    for pump in &pumps {
        pump.drain(exited);
    }
    Ok((outcome, pumps.map(|pump| pump.text()).join("\n")))
}

impl Limits {
    fn breach(&self, started: Instant, last_output: Option<Instant>) -> Option<&'static str> {
        let is_past = |limit: Option<Millis>, from: Instant| {
            limit.is_some_and(|limit| limit > 0 && from.elapsed().as_millis() as Millis >= limit)
        };
        // Before the first output, its own limit stands in for that of silence.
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

impl Pump {
    fn start(mut from: impl Read + Send + 'static, to: impl Write + Send + 'static) -> Self {
        let heard = Arc::<Mutex<Heard>>::default();
        let shared = heard.clone();
        let thread = thread::spawn(move || {
            let (mut buffer, mut to) = (vec![0; 64 << 10], Blocking(to));
            loop {
                let chunk = match from.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => return,
                    Ok(length) => &buffer[..length],
                };
                lock(&shared).keep(chunk);
                let passed = to.write_all(chunk).and_then(|()| to.flush());
                let mut heard = lock(&shared);
                (heard.last, heard.is_passing_on) = (Some(Instant::now()), false);
                if passed.is_err() {
                    // Dropping the pipe tells the command, as it would have been told without us.
                    return;
                }
            }
        });
        Self { heard, thread }
    }

    fn last_output(&self) -> Option<Instant> {
        let heard = lock(&self.heard);
        if heard.is_passing_on { Some(Instant::now()) } else { heard.last }
    }

    /// Waits until what the command wrote before it exited has been passed on.
    fn drain(&self, exited: Instant) {
        let (bytes_at_exit, mut unhindered) = (lock(&self.heard).bytes, Duration::ZERO);
        while !self.thread.is_finished()
            && self.last_output().unwrap_or(exited).max(exited).elapsed() < QUIET_AFTER_EXIT
            && lock(&self.heard).bytes - bytes_at_exit < BYTES_AFTER_EXIT
            && unhindered < LONGEST_AFTER_EXIT
        {
            thread::sleep(POLL);
            unhindered += if lock(&self.heard).is_passing_on { Duration::ZERO } else { POLL };
        }
    }

    fn text(&self) -> String {
        let heard = lock(&self.heard);
        String::from_utf8_lossy(&heard.head.iter().chain(&heard.tail).copied().collect::<Vec<_>>()).into_owned()
    }
}

impl Heard {
    fn keep(&mut self, chunk: &[u8]) {
        (self.bytes, self.is_passing_on) = (self.bytes + chunk.len(), true);
        if self.head.len() < KEPT_AT_EACH_END {
            self.head.extend(chunk);
        } else {
            self.tail.extend(chunk);
            self.tail.drain(..self.tail.len().saturating_sub(KEPT_AT_EACH_END));
        }
    }
}

fn lock(heard: &Mutex<Heard>) -> MutexGuard<'_, Heard> {
    heard.lock().unwrap_or_else(PoisonError::into_inner)
}
