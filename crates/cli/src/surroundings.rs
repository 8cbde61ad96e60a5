//! What a command is given by the process that runs it. A test passes its own, and so can run commands side by side.

use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::fd::AsFd as Native;
#[cfg(windows)]
use std::os::windows::io::AsHandle as Native;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};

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
    /// Whether it is a terminal that acts on the codes for colours and the cursor.
    pub(crate) takes_escapes: bool,
    /// The columns and lines, if they are not the process's terminal's.
    size: Option<(usize, usize)>,
}

impl Surroundings {
    pub fn of_process() -> Self {
        Self {
            environment: Environment::of_process(),
            directory: std::env::current_dir().unwrap_or_default(),
            clock: Clock::System,
            stdout: Stream::of_process(io::stdout),
            stderr: Stream::of_process(io::stderr),
        }
    }
}

impl Stream {
    fn of_process<S: RawStream + Native + Send + 'static>(open: fn() -> S) -> Self {
        let is_terminal = open().is_terminal();
        // This turns a Windows console's processing of the codes on, and tells whether it has any.
        let takes_escapes = is_terminal && AutoStream::always(open()).current_choice() == ColorChoice::AlwaysAnsi;
        let stream = Self { writer: Arc::new(Mutex::new(open())), is_terminal, takes_escapes, size: None };
        #[cfg(windows)]
        if is_terminal && let Ok(console) = open().as_handle().try_clone_to_owned() {
            let writer = crate::code_page::AnyEncoding::new(open(), std::fs::File::from(console));
            return Self { writer: Arc::new(Mutex::new(writer)), ..stream };
        }
        stream
    }

    /// A stream that is treated as a pipe, and not as a terminal.
    pub fn piped_to(writer: Arc<Mutex<dyn Write + Send>>) -> Self {
        Self { writer, is_terminal: false, takes_escapes: false, size: None }
    }

    /// A stream that is treated as a terminal of this size.
    pub fn terminal(writer: Arc<Mutex<dyn Write + Send>>, columns: usize, lines: usize) -> Self {
        Self { writer, is_terminal: true, takes_escapes: true, size: Some((columns, lines)) }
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
