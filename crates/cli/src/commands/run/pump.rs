//! Passes one of a command's streams through, and keeps the first and last megabyte of it.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub const POLL: Duration = Duration::from_millis(10);
/// A process that the command left behind may hold its pipes open, and even write, for ever.
const QUIET_AFTER_EXIT: Duration = Duration::from_millis(250);
const BYTES_AFTER_EXIT: usize = 1 << 20;
const LONGEST_AFTER_EXIT: Duration = Duration::from_secs(2);
/// An agent names its session at the start of its output and its usage at the end.
const KEPT_AT_EACH_END: usize = 1 << 20;

/// What has come from one of the command's streams.
#[derive(Default)]
struct Heard {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    bytes: usize,
    last: Option<Instant>,
    /// A chunk is being written to our own stream. Time spent waiting for a slow reader doesn't count as silence.
    is_passing_on: bool,
}

pub struct Pump {
    heard: Arc<Mutex<Heard>>,
    thread: JoinHandle<()>,
}

impl Pump {
    pub fn start(mut from: impl Read + Send + 'static, mut to: impl Write + Send + 'static) -> Self {
        let heard = Arc::<Mutex<Heard>>::default();
        let shared = heard.clone();
        let thread = thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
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
                    // Closing the pipe gives the command the broken pipe that it would have got without us.
                    return;
                }
            }
        });
        Self { heard, thread }
    }

    /// Whether it is waiting for our own reader.
    pub fn is_held_up(&self) -> bool {
        lock(&self.heard).is_passing_on
    }

    pub fn last_output(&self) -> Option<Instant> {
        let heard = lock(&self.heard);
        if heard.is_passing_on { Some(Instant::now()) } else { heard.last }
    }

    /// Waits until what the command wrote before it exited has been passed on.
    pub fn drain(&self, exited: Instant, mut gives_up: impl FnMut() -> bool) {
        let (bytes_at_exit, mut unhindered) = (lock(&self.heard).bytes, Duration::ZERO);
        while !self.thread.is_finished()
            && self.last_output().unwrap_or(exited).max(exited).elapsed() < QUIET_AFTER_EXIT
            && lock(&self.heard).bytes - bytes_at_exit < BYTES_AFTER_EXIT
            && unhindered < LONGEST_AFTER_EXIT
            && !gives_up()
        {
            thread::sleep(POLL);
            unhindered += if self.is_held_up() { Duration::ZERO } else { POLL };
        }
    }

    pub fn text(&self) -> String {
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
