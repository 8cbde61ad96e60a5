//! The process's two output streams, and their manners.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::language::Language;
use crate::view::{self, Section, text};
use metrics_store::config::Environment;
use metrics_store::head::Head;
use metrics_store::journal::is_event_log;

/// Work that ends sooner shows no progress.
const QUIET_TIME: Duration = Duration::from_secs(1);
const BAR_WIDTH: usize = 20;

static WARNED: OnceLock<Mutex<HashSet<String>>> = OnceLock::new();
static HAS_READER_LEFT: AtomicBool = AtomicBool::new(false);

pub struct Console {
    /// The width that `COLUMNS` asks for.
    columns: Option<usize>,
    can_redraw: bool,
    has_colour: bool,
    pub language: Language,
}

/// A stream that waits for a slow reader: a pipe may have been made non-blocking by whoever shares it.
pub struct Blocking<W>(pub W);

/// Standard output. Once its reader has left, the rest is dropped, so that the exit code still tells the result.
struct Stdout;

/// Says on stderr how far long work has come.
pub struct Progress {
    label: &'static str,
    total: u64,
    done: Cell<u64>,
    due: Cell<Instant>,
    is_on_screen: Cell<bool>,
}

impl Console {
    pub fn new(environment: &Environment, language: Option<Language>) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let is_dumb = environment.text("TERM").as_deref() == Some("dumb");
        let is_plain = environment.text("NO_COLOR").is_some() || is_dumb;
        Self {
            columns: environment.text("COLUMNS").and_then(|columns| columns.parse().ok()),
            can_redraw: is_terminal && !is_dumb,
            has_colour: is_terminal && !is_plain,
            language: language.or_else(|| is_terminal.then(|| Language::of_locale(environment))).unwrap_or_default(),
        }
    }

    /// `None` when nothing needs to fit.
    pub fn width(&self) -> Option<usize> {
        self.columns.or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0)))
    }

    /// JSON is always English.
    pub fn language_unless(&self, is_json: bool) -> Language {
        if is_json { Language::English } else { self.language }
    }

    pub fn can_redraw(&self) -> bool {
        self.can_redraw
    }

    /// Like `present`, but in place of what is on the screen, and cut to its height.
    pub fn redraw(&self, compose: impl FnOnce() -> Vec<Section>) -> Result<()> {
        let height = terminal_size::terminal_size_of(io::stdout()).map(|(_, height)| usize::from(height.0));
        let frame = self.language.speak(|| {
            view::terminal::frame(&view::terminal::render(&compose(), self.width(), self.has_colour), height)
        });
        write_to(None, |out| out.write_all(frame.as_bytes()))
    }

    /// Shows the sections that `compose` makes, with its words in the reader's language.
    pub fn present(&self, compose: impl FnOnce() -> Vec<Section>) -> Result<()> {
        self.show(&self.language.speak(compose))
    }

    pub fn show(&self, sections: &[Section]) -> Result<()> {
        write_to(None, |out| out.write_all(view::terminal::render(sections, self.width(), self.has_colour).as_bytes()))
    }
}

/// Writes to the file at `path`, or else to standard output.
pub fn write_to(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write_all = |stream: Box<dyn Write>| {
        let mut writer = BufWriter::with_capacity(64 << 10, stream);
        write(&mut writer).and_then(|()| writer.flush())
    };
    match path.filter(|path| *path != Path::new("-")) {
        None => Ok(write_all(Box::new(Stdout))?),
        Some(path) if is_recording(path) => {
            Err(Error(format!("{} is a snapshot or an event log: choose another file", path.display())))
        }
        Some(path) => File::create(path)
            .and_then(|file| write_all(Box::new(file)))
            .map_err(|error| Error(format!("cannot write {}: {error}", path.display()))),
    }
}

/// An export has no state, so an earlier one is no recording.
fn is_recording(path: &Path) -> bool {
    path.is_file() && (Head::read(path).is_some() || is_event_log(path))
}

pub fn say(line: impl Display) -> Result<()> {
    write_to(None, |out| writeln!(out, "{}", text::one_line(&line.to_string())))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    write_to(None, |out| writeln!(out, "{}", text::inert_json(&serde_json::to_string_pretty(value)?)))
}

pub fn warn(message: &dyn Display) {
    let line = format!("opencode-metrics: {}\n", text::one_line(&message.to_string()));
    if WARNED.get().is_none_or(|warned| warned.lock().is_ok_and(|mut warned| warned.insert(line.clone()))) {
        let _ = Blocking(io::stderr()).write_all(line.as_bytes());
    }
}

/// For a command that reads the same files again and again.
pub fn warn_of_each_thing_once() {
    WARNED.get_or_init(Mutex::default);
}

pub fn has_reader_left() -> bool {
    HAS_READER_LEFT.load(Ordering::Relaxed)
}

/// One session's problem, among many sessions, is only a warning.
pub fn or_skip<T>(result: std::result::Result<T, impl Into<Error>>) -> Option<T> {
    result.map_err(|error| warn(&format_args!("skipped {}", error.into()))).ok()
}

impl<W: Write> Blocking<W> {
    fn insist<T>(&mut self, attempt: impl Fn(&mut W) -> io::Result<T>) -> io::Result<T> {
        loop {
            match attempt(&mut self.0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(Duration::from_millis(1)),
                result => return result,
            }
        }
    }
}

impl<W: Write> Write for Blocking<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.insist(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.insist(Write::flush)
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(Blocking(io::stdout()).write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(Blocking(io::stdout()).flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, pretence: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            HAS_READER_LEFT.store(true, Ordering::Relaxed);
            Ok(pretence)
        }
        result => result,
    }
}

impl Progress {
    pub fn new(label: &'static str, total: u64) -> Self {
        Self {
            label,
            total,
            done: Cell::new(0),
            due: Cell::new(Instant::now() + QUIET_TIME),
            is_on_screen: Cell::new(false),
        }
    }

    pub fn advance(&self, amount: u64) {
        self.reach(self.done.get() + amount);
    }

    pub fn reach(&self, done: u64) {
        self.done.set(done);
        if Instant::now() < self.due.get() {
            return;
        }
        let is_terminal = io::stderr().is_terminal();
        // A log gets a line now and then; a terminal gets one line, rewritten.
        let (pause, end) = if is_terminal { (Duration::from_millis(100), '\r') } else { (5 * QUIET_TIME, '\n') };
        self.due.set(Instant::now() + pause);
        self.is_on_screen.set(is_terminal);
        let percent = (done * 100 / self.total.max(1)).min(100) as usize;
        let bar = if is_terminal {
            format!("[{:BAR_WIDTH$}] ", "#".repeat(percent * BAR_WIDTH / 100))
        } else {
            String::new()
        };
        let _ = write!(io::stderr(), "{}: {bar}{percent}%{end}", self.label);
    }

    /// Clears the line for other output.
    pub fn clear(&self) {
        if self.is_on_screen.take() {
            let _ = write!(io::stderr(), "{:1$}\r", "", self.label.len() + ": [] 100%".len() + BAR_WIDTH);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
