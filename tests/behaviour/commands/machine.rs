//! A temporary home folder with recorded runs, on which commands run at a fixed time and 80 columns.

use metrics_core::hosts::App;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, FixedOffset};
use metrics_cli::{Clock, Launcher, Sidebar, Stream, Surroundings};
use metrics_core::fact::{RecorderChange, Settings};
use metrics_core::source::opencode::{Event, recorder_event};
use metrics_core::tree::{Line, LogPosition, Tree, survivors_event, write_line};
use metrics_store::config::Environment;
use metrics_store::lock::Presence;
use metrics_store::{Folders, snapshot_file};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::story::Story;

/// It is always this time, in this zone. It is a Wednesday morning.
const NOW: &str = "03-04 08:00";

pub struct Machine {
    /// The locks of the recorders that are alive.
    recorders: Vec<Presence>,
    home: TempDir,
    pub folders: Folders,
    pub environment: Environment,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A reader who leaves after the first thing that is shown.
struct Glance(Vec<u8>);

impl Write for Glance {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Err(io::ErrorKind::BrokenPipe.into())
    }
}

/// The milliseconds of a local time such as "03-02 22:00".
pub fn at(time: &str) -> i64 {
    moment(time).timestamp_millis()
}

fn moment(time: &str) -> DateTime<FixedOffset> {
    DateTime::parse_from_str(&format!("2026-{time} +08:00"), "%Y-%m-%d %H:%M %:z").unwrap()
}

impl Machine {
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        let environment = Environment { home: home.path().into(), variables: [("COLUMNS".into(), "80".into())].into() };
        let folders = Folders::around(&home.path().join("metrics"));
        let machine = Self { recorders: Vec::new(), home, folders, environment };
        machine.configure(json!({}));
        machine
    }

    /// A path in the home folder, which is also the working directory.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: &str) {
        crate::write_files(self.home.path(), &[(relative, content)]);
    }

    /// Replaces the plugin's options.
    pub fn configure(&self, mut options: Value) {
        options["dirs"] = json!({ "metricsDir": self.folders.metrics, "eventsDir": self.folders.events });
        self.write(".opencode/opencode-metrics.json", &options.to_string());
    }

    /// Stores the event log and the snapshot of a story. A root called `mon-notes` is the job `notes` of the batch
    /// `mon`. If the story stops in the middle of its work, the run is dead.
    pub fn record(&self, story: &Story) {
        let (id, mut labels) = (&story.root, story.root.split('-').map(str::to_owned));
        let settings = Box::new(Settings { batch: labels.next(), job: labels.next(), ..Settings::default() });
        let attached = recorder_event(id, &RecorderChange::Attached { recorder: id.clone(), settings });
        let events = story.events.iter().map(|(at, event)| (*at, Event::new(event.clone())));
        let (mut log, mut tree, mut position) = (Vec::new(), Tree::new(id), LogPosition::default());
        for (number, (at, event)) in (1..).zip(std::iter::once((story.events[0].0, attached)).chain(events)) {
            let start = log.len();
            write_line(&mut log, &event, at, id, number);
            tree.replay(&Line::parse(&log[start..]).unwrap());
            position = LogPosition::after(start as u64, &log[start..]);
        }
        let mut snapshot = Vec::new();
        snapshot_file::serialise(&tree.into_snapshot(position), &mut snapshot).unwrap();
        for (path, content) in [(self.folders.event_log(id), log), (self.folders.snapshot(id), snapshot)] {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }

    /// Stores only the event log of a story in `directory`. Each of `batches` is a process, which hears the events from
    /// that time on.
    pub fn record_in(&self, story: &Story, directory: &str, batches: &[(&str, i64)]) {
        let (id, mut log) = (&story.root, Vec::new());
        for (index, &(batch, from)) in batches.iter().enumerate() {
            let until = batches.get(index + 1).map_or(i64::MAX, |next| next.1);
            let settings =
                Settings { batch: Some(batch.into()), directory: Some(directory.into()), ..Settings::default() };
            let attached = RecorderChange::Attached { recorder: batch.into(), settings: Box::new(settings) };
            let opening = [recorder_event(id, &attached), survivors_event(id, &[batch.into()])];
            let heard = story.events.iter().filter(|(at, _)| (from..until).contains(at));
            let heard = heard.map(|(at, event)| {
                let escaped = directory.replace('\\', r"\\");
                (*at, Event::parse(event.to_string().replace("/work/app", &escaped)).ok().unwrap())
            });
            for (number, (at, event)) in (1..).zip(opening.map(|event| (from, event)).into_iter().chain(heard)) {
                write_line(&mut log, &event, at, batch, number);
            }
        }
        fs::create_dir_all(&self.folders.events).unwrap();
        fs::write(self.folders.event_log(id), log).unwrap();
    }

    /// Like `record`, but the recorder stays alive, so unfinished work is running or stuck.
    pub fn record_live(&mut self, story: &Story) {
        self.record(story);
        self.recorders.push(Presence::announce(&self.folders.metrics, &story.root).unwrap());
    }

    /// Runs a command line, whose words are separated by spaces.
    pub fn run(&self, line: &str) -> Output {
        let [stdout, stderr] = <[Arc<Mutex<Vec<u8>>>; 2]>::default();
        let code = self.run_on(line, Stream::piped_to(stdout.clone()), Stream::piped_to(stderr.clone()));
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes.lock().unwrap().clone()).unwrap());
        Output { code, stdout, stderr }
    }

    fn run_on(&self, line: &str, stdout: Stream, stderr: Stream) -> i32 {
        let (environment, directory) = (self.environment.clone(), self.home.path().into());
        let surroundings = Surroundings { environment, directory, clock: Clock::Fixed(moment(NOW)), stdout, stderr };
        let words = line.split_whitespace().map(str::to_owned).collect();
        metrics_cli::run(words, surroundings, &Launcher { addon: "", hold_signals: &|| {} })
    }

    /// The first screen that a command draws on a terminal of so many lines, without its escape codes.
    pub fn first_screen(&self, line: &str, lines: usize) -> String {
        let screen = Arc::new(Mutex::new(Glance(Vec::new())));
        let stderr = Stream::piped_to(Arc::new(Mutex::new(io::sink())));
        assert_eq!(self.run_on(line, Stream::terminal(screen.clone(), 80, lines), stderr), 0);
        let drawn = String::from_utf8(screen.lock().unwrap().0.clone()).unwrap();
        regex::Regex::new(r"\x1b\[\d*[A-Za-z]").unwrap().replace_all(&drawn, "").into()
    }

    /// The sidebar's lines for a session, each as "label|text".
    pub fn sidebar(&self, id: &str) -> Vec<String> {
        let panel = Clock::Fixed(moment(NOW))
            .apply(|| Sidebar::new(App::OPENCODE, self.home.path(), &self.environment).read(id));
        let line =
            |line: &Value| format!("{}|{}", line["label"].as_str().unwrap().trim(), line["text"].as_str().unwrap());
        panel["lines"].as_array().unwrap().iter().map(line).collect()
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub fn text(&self, line: &str) -> String {
        let Output { code, stdout, stderr } = self.run(line);
        assert_eq!(code, 0, "`{line}` failed: {stdout}{stderr}");
        stdout
    }

    /// What a command prints with `--json`, whatever its exit code.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let Output { stdout, stderr, .. } = self.run(&format!("{line} --json"));
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("`{line}` printed no JSON ({error}): {stderr}"))
    }

    /// Runs the lines in order, and shows them as a terminal would. The home folder is written as `~`.
    pub fn session(&self, lines: &[impl AsRef<str>]) -> String {
        let shown = lines.iter().map(|line| {
            let Output { code, stdout, stderr } = self.run(line.as_ref());
            let ending = if code == 0 { String::new() } else { format!("[exit {code}]\n") };
            format!("$ {}\n{stderr}{stdout}{ending}", line.as_ref())
        });
        let home = self.home.path().to_str().unwrap();
        let text = shown.collect::<Vec<_>>().join("\n").replace(home, "~").replace(&home.replace('\\', r"\\"), "~");
        let paths = regex::Regex::new(r"~(\\+[\w.-]+)+").unwrap();
        let text = paths.replace_all(&text, |path: &regex::Captures| path[0].replace(r"\\", "/").replace('\\', "/"));
        text.replace(metrics_core::VERSION, "[version]")
    }
}
