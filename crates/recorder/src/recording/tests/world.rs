//! Recorders as processes that a test runs step by step.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics_core::fact::Settings;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::source::opencode::Event;
use metrics_store::checkpoint::Checkpoint;
use metrics_store::disk::Disk;
use metrics_store::runs;
use serde_json::Value;

use super::disk::FakeDisk;
use super::host::ROOT;
use crate::clock::Now;
use crate::recording::job::Job;
use crate::recording::{Done, Interval, Recording, Setup, Urgency};

pub const USUAL: Urgency = Urgency::Usual(Duration::ZERO);

pub struct World {
    pub disk: FakeDisk,
    pub now: Now,
    started: u64,
}

pub struct Process {
    pub name: String,
    pub recording: Recording,
    pub jobs: VecDeque<Job>,
    /// Of jobs that have run, and that the recording has yet to hear of.
    pub results: VecDeque<Done>,
}

impl World {
    pub fn new() -> Self {
        Self { disk: FakeDisk::default(), now: Now { instant: Instant::now(), wall: 1_800_000_000_000 }, started: 0 }
    }

    pub fn start(&mut self, interval: Interval, logs_events: bool) -> Process {
        self.started += 1;
        let name = format!("recorder{}", self.started);
        self.disk.files().alive.insert(name.clone());
        let (root, settings) = (ROOT.into(), Settings::default());
        let setup = Setup { root, recorder: name.clone(), settings, logs_events, interval, first_line: 0 };
        let recording = Recording::open(setup, Arc::new(self.disk.clone()), self.now.wall, self.now);
        Process { name, recording, jobs: VecDeque::new(), results: VecDeque::new() }
    }

    #[expect(clippy::needless_pass_by_value, reason = "the process is gone afterwards")]
    pub fn kill(&self, process: Process) {
        self.disk.files().alive.remove(&process.name);
    }

    pub fn pass(&mut self, millis: u64) {
        self.now.instant += Duration::from_millis(millis);
        self.now.wall += millis as i64;
    }

    /// The snapshot file alone.
    pub fn snapshot(&self) -> MetricsOutput {
        self.disk.read_snapshot().unwrap().0
    }

    /// What a command reads.
    pub fn read(&self) -> MetricsOutput {
        let mut checkpoint =
            Checkpoint::load(&self.disk, ROOT).ok().flatten().unwrap_or_else(|| Checkpoint::empty(ROOT));
        runs::recover(&self.disk, &mut checkpoint).unwrap();
        checkpoint.tree.into_snapshot(0)
    }
}

impl Process {
    /// Takes events as the worker does a batch, and runs no job.
    pub fn hear(&mut self, events: impl IntoIterator<Item = Value>, now: Now) {
        self.recording.refresh(now);
        for event in events {
            self.recording.record(&Event::new(event), now.wall, now);
        }
        self.recording.write_log(now);
    }

    pub fn schedule(&mut self, urgency: Urgency, now: Now) {
        self.jobs.extend(std::iter::from_fn(|| self.recording.next_job(urgency, now)));
    }

    pub fn run_job(&mut self) {
        self.results.extend(self.jobs.pop_front().map(|job| job.run(&*self.recording.disk)));
    }

    pub fn finish_job(&mut self, now: Now) {
        if let Some(done) = self.results.pop_front() {
            self.recording.finish(done, now);
        }
    }

    /// Does all that is due by now.
    pub fn settle(&mut self, urgency: Urgency, now: Now) {
        self.schedule(urgency, now);
        while !self.jobs.is_empty() || !self.results.is_empty() {
            self.run_job();
            self.finish_job(now);
            self.schedule(urgency, now);
        }
    }

    pub fn take(&mut self, events: Vec<Value>, now: Now) {
        self.hear(events, now);
        self.settle(USUAL, now);
    }
}
