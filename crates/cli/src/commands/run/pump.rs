//! Passes one of a command's streams through, and keeps the first and last megabyte of it.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub const POLL: Duration = Duration::from_millis(10);
/// A process that the command left behind may hold its pipes open, and even write, for ever.
const BYTES_AFTER_EXIT: usize = 1 << 20;
const LONGEST_AFTER_EXIT: Duration = Duration::from_secs(2);
/// How far a command is heard once our reader has left. One that prints for ever must still end, as in `… | head`.
const LONGEST_UNREAD: Duration = Duration::from_secs(2);
const BYTES_UNREAD: usize = 1 << 20;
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
    /// The first error of our own stream, other than that its reader has left.
    failure: Option<io::Error>,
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
            let mut reader_left = None;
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
                // What can't be shown is still heard, since the token counts come last.
                match passed {
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                        let (at, bytes) = *reader_left.get_or_insert((Instant::now(), heard.bytes));
                        if at.elapsed() > LONGEST_UNREAD || heard.bytes - bytes > BYTES_UNREAD {
                            // Closing the pipe gives the command the broken pipe that it would have got without us.
                            return;
                        }
                    }
                    Err(error) if heard.failure.is_none() => heard.failure = Some(error),
                    _ => {}
                }
            }
        });
        Self { heard, thread }
    }

    pub fn last_output(&self) -> Option<Instant> {
        let heard = lock(&self.heard);
        if heard.is_passing_on { Some(Instant::now()) } else { heard.last }
    }

    /// Why some of the output was not passed on.
    pub fn take_failure(&self) -> Option<io::Error> {
        lock(&self.heard).failure.take()
    }

    pub fn text(&self) -> String {
        let heard = lock(&self.heard);
        String::from_utf8_lossy(&heard.head.iter().chain(&heard.tail).copied().collect::<Vec<_>>()).into_owned()
    }
}

/// Waits until what the command wrote before it exited has been passed on. `gives_up` is told whether our own reader is
/// what it waits for.
///
/// It counts polls instead of elapsed time, so that a stall of this whole process isn't taken for the end of the output.
pub fn drain(pumps: &[Pump], mut gives_up: impl FnMut(bool) -> bool) {
    let mut open: Vec<_> = pumps.iter().map(|pump| (pump, lock(&pump.heard).bytes + BYTES_AFTER_EXIT)).collect();
    let mut unhindered = Duration::ZERO;
    loop {
        open.retain(|(pump, most)| !pump.thread.is_finished() && lock(&pump.heard).bytes < *most);
        let is_held_up = open.iter().any(|(pump, _)| lock(&pump.heard).is_passing_on);
        if open.is_empty() || unhindered >= LONGEST_AFTER_EXIT || gives_up(is_held_up) {
            return;
        }
        thread::sleep(POLL);
        unhindered += if is_held_up { Duration::ZERO } else { POLL };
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

#[cfg(test)]
mod tests {
    use super::*;

    struct Refusing(io::ErrorKind);

    impl Write for Refusing {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(self.0.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn hear(from: impl Read + Send + 'static, refusal: io::ErrorKind) -> Heard {
        let Pump { heard, thread } = Pump::start(from, Refusing(refusal));
        thread.join().unwrap();
        std::mem::take(&mut lock(&heard))
    }

    #[test]
    fn output_that_cannot_be_shown_is_heard_to_its_end() {
        for refusal in [io::ErrorKind::InvalidData, io::ErrorKind::StorageFull] {
            let heard = hear(io::repeat(0xb4).take(5 << 20).chain(&b"usage"[..]), refusal);
            assert!(Vec::from(heard.tail).ends_with(b"usage"));
            assert_eq!(heard.failure.map(|error| error.kind()), Some(refusal));
        }
    }

    #[test]
    fn a_stall_after_the_exit_is_not_taken_for_the_end_of_the_output() {
        let (from, mut command) = io::pipe().unwrap();
        let (pumps, mut polls) = ([Pump::start(from, io::sink())], 0);
        drain(&pumps, |_| {
            polls += 1;
            if polls == 1 {
                thread::sleep(LONGEST_AFTER_EXIT);
            } else if polls == 50 {
                command.write_all(b"usage").unwrap();
                while pumps[0].text().is_empty() {
                    thread::yield_now();
                }
            }
            polls == 50
        });
        assert_eq!(pumps[0].text(), "usage");
    }

    #[test]
    fn once_the_reader_has_left_the_last_words_are_heard_and_an_endless_command_is_cut_off() {
        let heard = hear(b"first ".chain(&b"usage"[..]), io::ErrorKind::BrokenPipe);
        assert_eq!((&heard.head[..], heard.failure.is_none()), (&b"first usage"[..], true));
        assert!(hear(io::repeat(b'y'), io::ErrorKind::BrokenPipe).bytes < 2 * BYTES_UNREAD);
    }
}
