//! What a command is given by the process that runs it. A test passes its own, and so can run commands side by side.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::clock::Clock;
use metrics_store::config::Environment;

pub struct Surroundings {
    pub environment: Environment,
    /// The working directory.
    pub directory: PathBuf,
    pub clock: Clock,
    pub stdout: Stream,
    pub stderr: Stream,
}

/// An output stream that threads can share. It waits for a slow reader, because another process that has the same
/// pipe may have made it non-blocking.
#[derive(Clone)]
pub struct Stream {
    writer: Arc<Mutex<dyn Write + Send>>,
    pub(crate) is_terminal: bool,
    /// The columns and lines, if they are not the process's terminal's.
    size: Option<(usize, usize)>,
}

impl Surroundings {
    pub fn of_process() -> Self {
        Self {
            environment: Environment::of_process(),
            directory: std::env::current_dir().unwrap_or_default(),
            clock: Clock::System,
            stdout: Stream {
                writer: Arc::new(Mutex::new(io::stdout())),
                is_terminal: io::stdout().is_terminal(),
                size: None,
            },
            stderr: Stream {
                writer: Arc::new(Mutex::new(io::stderr())),
                is_terminal: io::stderr().is_terminal(),
                size: None,
            },
        }
    }
}

impl Stream {
    /// A stream that is treated as a pipe, and not as a terminal.
    pub fn piped_to(writer: Arc<Mutex<dyn Write + Send>>) -> Self {
        Self { writer, is_terminal: false, size: None }
    }

    /// A stream that is treated as a terminal of this size.
    pub fn terminal(writer: Arc<Mutex<dyn Write + Send>>, columns: usize, lines: usize) -> Self {
        Self { writer, is_terminal: true, size: Some((columns, lines)) }
    }

    /// The terminal's columns and lines.
    pub(crate) fn size(&self) -> Option<(usize, usize)> {
        self.size.or_else(|| {
            let (width, height) = self.is_terminal.then(terminal_size::terminal_size)??;
            Some((width.0.into(), height.0.into()))
        })
    }

    fn insist<T>(&self, attempt: impl Fn(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            match attempt(&mut *writer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(1)),
                result => return result,
            }
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.insist(|writer| writer.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.insist(|writer| writer.flush())
    }
}
