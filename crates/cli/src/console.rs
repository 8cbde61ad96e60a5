//! The one way out for what a command prints or writes for its user.
//!
//! Results leave through [`Console::write_to`], and warnings and progress through [`Console::write_to_stderr`].

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::language::Language;
use crate::surroundings::{Stream, Surroundings};
use crate::view::{self, Section, text};
use metrics_store::head::Head;
use metrics_store::journal::is_event_log;

#[derive(Clone)]
pub struct Console {
    stdout: Stream,
    stderr: Stream,
    /// Where the relative path of an output file starts.
    directory: PathBuf,
    /// The width that `COLUMNS` asks for.
    columns: Option<usize>,
    can_redraw: bool,
    allows_colour: bool,
    pub language: Language,
    /// Whether `--lang` named the language.
    pub is_language_chosen: bool,
    /// The warnings given so far, if each is to be given only once.
    warned: Arc<OnceLock<Mutex<HashSet<String>>>>,
    has_reader_left: Arc<AtomicBool>,
}

/// Standard output. Once its reader has left, the rest is dropped, so that the exit code still tells the result.
struct Stdout<'a> {
    stream: Stream,
    has_reader_left: &'a AtomicBool,
}

impl Console {
    pub fn new(Surroundings { environment, directory, stdout, stderr, .. }: &Surroundings) -> Self {
        let is_dumb = environment.text("TERM").as_deref() == Some("dumb");
        Self {
            stdout: stdout.clone(),
            stderr: stderr.clone(),
            directory: directory.clone(),
            columns: environment.text("COLUMNS").and_then(|columns| columns.parse().ok()),
            can_redraw: stdout.takes_escapes && !is_dumb,
            allows_colour: environment.text("NO_COLOR").is_none() && !is_dumb,
            language: if stdout.is_terminal { environment.language() } else { Language::English },
            is_language_chosen: false,
            warned: Arc::default(),
            has_reader_left: Arc::default(),
        }
    }

    /// `None` when nothing needs to fit.
    pub fn width(&self) -> Option<usize> {
        self.columns.or_else(|| self.stdout.size().map(|(width, _)| width))
    }

    /// JSON is always English.
    pub fn language_unless(&self, is_json: bool) -> Language {
        if is_json { Language::English } else { self.language }
    }

    /// A message for the reader, from outside `present`.
    pub fn phrase(&self, compose: impl FnOnce() -> String) -> String {
        self.language.speak(compose)
    }

    pub fn can_redraw(&self) -> bool {
        self.can_redraw
    }

    pub fn has_reader_left(&self) -> bool {
        self.has_reader_left.load(Ordering::Relaxed)
    }

    pub fn is_stderr_a_terminal(&self) -> bool {
        self.stderr.is_terminal
    }

    /// How many lines `redraw` can show. The screen's last one is the cursor's.
    pub fn room(&self) -> usize {
        self.stdout.size().map_or(usize::MAX, |(_, height)| height.max(3) - 1)
    }

    pub fn fits(&self, sections: &[Section]) -> bool {
        self.render(sections).lines().count() <= self.room()
    }

    /// Like `present`, but in place of what is on the screen, and cut to its height.
    pub fn redraw(&self, compose: impl FnOnce() -> Vec<Section>) -> Result<()> {
        let frame = self.language.speak(|| view::terminal::frame(&self.render(&compose()), self.room()));
        self.write_to(None, |out| out.write_all(frame.as_bytes()))
    }

    /// Shows the sections that `compose` makes, with its words in the reader's language.
    pub fn present(&self, compose: impl FnOnce() -> Vec<Section>) -> Result<()> {
        self.show(&self.language.speak(compose))
    }

    pub fn show(&self, sections: &[Section]) -> Result<()> {
        self.write_to(None, |out| out.write_all(self.render(sections).as_bytes()))
    }

    pub fn say(&self, line: impl Display) -> Result<()> {
        self.write_to(None, |out| writeln!(out, "{}", text::one_line(&line.to_string())))
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.write_to(None, |out| writeln!(out, "{}", text::inert_json(&format!("{:#}", masked(value)?))))
    }

    pub fn print_json_line(&self, value: &impl Serialize) -> Result<()> {
        self.write_to(None, |out| writeln!(out, "{}", text::inert_json(&masked(value)?.to_string())))
    }

    /// Prints the help, the version or a mistake in the command line, all of which clap reports as errors.
    pub fn print_usage(&self, usage: &clap::Error) {
        let stream = if usage.use_stderr() { &self.stderr } else { &self.stdout };
        let styled = usage.render();
        let text = if self.has_colour(stream) { styled.ansi().to_string() } else { styled.to_string() };
        if usage.use_stderr() {
            self.write_to_stderr(&text);
        } else {
            let _ = self.write_to(None, |out| out.write_all(text.as_bytes()));
        }
    }

    /// Writes to the file at `path`, or else to standard output.
    pub fn write_to(&self, path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let write_all = |stream: &mut dyn Write| {
            let mut writer = BufWriter::with_capacity(64 << 10, stream);
            write(&mut writer).and_then(|()| writer.flush())
        };
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(write_all(&mut Stdout { stream: self.stdout.clone(), has_reader_left: &self.has_reader_left })?);
        };
        let destination = self.directory.join(path);
        if is_recording(&destination) {
            return Err(Error(format!("{} is a snapshot or an event log: choose another file", path.display())));
        }
        File::create(destination)
            .and_then(|mut file| write_all(&mut file))
            .map_err(|error| Error(format!("cannot write {}: {error}", path.display())))
    }

    pub fn warn(&self, message: &dyn Display) {
        let line = format!("opencode-metrics: {}\n", text::one_line(&message.to_string()));
        if self.warned.get().is_none_or(|warned| warned.lock().is_ok_and(|mut warned| warned.insert(line.clone()))) {
            self.write_to_stderr(&line);
        }
    }

    /// For a command that reads the same files again and again.
    pub fn warn_of_each_thing_once(&self) {
        self.warned.get_or_init(Mutex::default);
    }

    /// Turns one session's problem into a warning, so that the other sessions are still read.
    pub fn or_skip<T>(&self, result: std::result::Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| self.warn(&format_args!("skipped {}", error.into()))).ok()
    }

    pub fn write_to_stderr(&self, text: &str) {
        let _ = self.stderr.clone().write_all(text.as_bytes());
    }

    /// Standard output and standard error themselves, for passing another program's output on unchanged.
    pub fn raw_streams(&self) -> [Stream; 2] {
        [self.stdout.clone(), self.stderr.clone()]
    }

    fn render(&self, sections: &[Section]) -> String {
        view::terminal::render(sections, self.width(), self.has_colour(&self.stdout))
    }

    fn has_colour(&self, stream: &Stream) -> bool {
        self.allows_colour && stream.takes_escapes
    }
}

fn masked(value: &impl Serialize) -> io::Result<serde_json::Value> {
    let mut value = serde_json::to_value(value)?;
    view::secrets::mask_json(&mut value);
    Ok(value)
}

/// An exported snapshot has no `state`, so it doesn't count as a recording and may be overwritten.
fn is_recording(path: &Path) -> bool {
    path.is_file() && (Head::read(path).is_some() || is_event_log(path))
}

impl Stdout<'_> {
    fn unless_closed<T>(&mut self, attempt: impl FnOnce(&mut Stream) -> io::Result<T>, pretence: T) -> io::Result<T> {
        match attempt(&mut self.stream) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.has_reader_left.store(true, Ordering::Relaxed);
                Ok(pretence)
            }
            result => result,
        }
    }
}

impl Write for Stdout<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(|stream| stream.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(Stream::flush, ())
    }
}
