//! A recording in the real world: its instance, its files, and the threads that run its jobs.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics_core::fact::RecorderChange;
use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::recorder_event;
use metrics_store::disk::SessionFiles;
use metrics_store::writer::Writer;
use metrics_store::{pulse, snapshot_file};

use crate::clock::Now;
use crate::disk_reads::DiskReads;
use crate::guard::{Guard, Wake};
use crate::instance::Instance;
use crate::notify::Notifier;
use crate::recording::{Done, Interval, Problem, Recording, Setup, Urgency};

/// Loading this little takes a few milliseconds, which is not worth a thread.
const SMALL_SESSION_BYTES: u64 = 256 << 10;

/// How often open work is noted to be alive, and so how much of a killed run's last wait may be missing.
const PULSE: Duration = Duration::from_secs(10);

pub struct Recorded {
    pub recording: Recording,
    pub instance: Arc<Instance>,
    pub disk_reads: DiskReads,
    pub writer: Arc<Writer>,
    /// `None` until the gate is asked about this tree.
    pub guard: Option<Guard>,
    /// Other instances that have sent it events, and whose flush therefore covers it.
    guests: Vec<Arc<Instance>>,
    /// A write was cut short because the process might end. It is tried again if the process is still here then.
    resumes: Option<Instant>,
    /// `None` while no work is open.
    pub next_pulse: Option<Instant>,
    notifier: Notifier,
}

impl Recorded {
    pub fn open(root: &str, instance: Arc<Instance>, recorder: &str, first_line: u64, at: Millis) -> Self {
        let config = &instance.config;
        let setup = Setup {
            root: root.into(),
            recorder: recorder.into(),
            settings: instance.settings.clone(),
            logs_events: config.logs_events(),
            interval: Interval::of(config.checkpoint_interval_ms, config.logs_events()),
            first_line,
        };
        let writer = instance.writer(recorder);
        let disk = SessionFiles { writer: Some(writer.clone()), ..SessionFiles::of(&config.folders, root) };
        let recording = Recording::open(setup, Arc::new(disk), at, Now::read());
        Self {
            recording,
            instance,
            disk_reads: DiskReads::default(),
            writer,
            guard: None,
            guests: Vec::new(),
            resumes: None,
            next_pulse: None,
            notifier: Notifier::new(at),
        }
    }

    pub fn welcome(&mut self, instance: &Arc<Instance>) {
        if !self.concerns(instance) {
            self.guests.retain(|guest| guest.is_open());
            self.guests.push(instance.clone());
        }
    }

    pub fn concerns(&self, instance: &Arc<Instance>) -> bool {
        self.instances().any(|known| Arc::ptr_eq(known, instance))
    }

    fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        std::iter::once(&self.instance).chain(&self.guests)
    }

    /// Returns whether it did. A small tree is then there for the very next event.
    pub fn load_if_small(&mut self) -> bool {
        let Some(job) = self.recording.begin_small_load(SMALL_SESSION_BYTES) else { return false };
        let done = job.run(&*self.recording.disk);
        self.recording.finish(done, Now::read());
        true
    }

    /// Hands the jobs that are due to `spawn`, and returns when the next will be.
    pub fn tend(
        &mut self,
        is_flushing: bool,
        rest: Duration,
        spawn: impl Fn(Box<dyn FnOnce() -> Done + Send>),
    ) -> Option<Instant> {
        let urgency = match (is_flushing, self.instances().any(|instance| instance.is_open())) {
            (true, _) => Urgency::Flushing,
            (false, true) => Urgency::Usual(rest),
            (false, false) => Urgency::Closing,
        };
        if self.resumes.take_if(|due| *due <= Instant::now()).is_some() {
            self.recording.lift_backoff();
        }
        while let Some(job) = self.recording.next_job(urgency, Now::read()) {
            let (disk, instance) = (self.recording.disk.clone(), self.instance.clone());
            spawn(Box::new(move || publish(job.run(&*disk), &instance)));
        }
        for problem in std::mem::take(&mut self.recording.problems) {
            self.tell(problem);
        }
        self.pulse();
        let next_look = self.notify();
        self.recording.due(urgency).into_iter().chain(self.resumes).chain(self.next_pulse).chain(next_look).min()
    }

    /// Call it after each event.
    pub fn observe(&mut self) {
        if let Some(ledger) = self.recording.ledger() {
            self.notifier.observe(ledger, self.recording.recorder());
        }
    }

    /// Sends the notices that are due, and returns when to look again.
    pub fn notify(&mut self) -> Option<Instant> {
        self.instance.notify.as_ref()?;
        self.observe();
        let ledger = self.recording.ledger()?;
        let read_limits = || self.guard.as_mut().map(|guard| guard.readings(ledger, Now::read())).unwrap_or_default();
        self.notifier.tend(ledger, &self.instance, read_limits).filter(|_| self.instance.is_open())
    }

    /// Stops work that has run out of time. Returns when to look again.
    pub fn keep_limits(&mut self, wake: &Wake, now: Now) -> Option<Instant> {
        let (guard, recording) = (self.guard.as_mut()?, &mut self.recording);
        let ledger = recording.ledger()?;
        if let Some(stop) = guard.tend(ledger, recording.recorder(), wake, now) {
            if ledger.stop().is_none() {
                let event = recorder_event(&ledger.root, &RecorderChange::Stopped(Some(stop.clone())));
                recording.record(&event, now.wall, now);
                recording.write_log(now);
            }
            guard.interrupt(recording.ledger()?, &stop);
        }
        guard.due()
    }

    fn pulse(&mut self) {
        // Only inside a host does our life say anything of the work's.
        let is_in_host = self.instances().any(|instance| instance.is_open() && instance.settings.directory.is_some());
        let (recorder, now) = (self.recording.recorder(), Instant::now());
        let Some(ledger) = self.recording.ledger().filter(|ledger| is_in_host && ledger.is_working()) else {
            self.next_pulse = None;
            return;
        };
        if self.next_pulse.take_if(|due| *due <= now).is_some() && ledger.working_recorders().contains(recorder) {
            // A folder that can't be written is reported by the writes that matter more.
            let _ = pulse::write(&self.instance.config.folders.live(&ledger.root), recorder, metrics_store::now());
        }
        self.next_pulse.get_or_insert(now + PULSE);
    }

    fn tell(&mut self, problem: Problem) {
        let folders = &self.instance.config.folders;
        let report = |action: &str, folder: &Path, error: io::Error| {
            let topic = format!("{action} {}", folder.display());
            let message = format!("cannot {topic}: {error}; will keep trying");
            self.instance.alert(&format!("{topic} {}", error.kind()), &message);
        };
        match problem {
            Problem::WriteSnapshot(error) if error.kind() == ErrorKind::Interrupted => {
                self.resumes = Some(Instant::now() + Writer::HALT);
            }
            Problem::Read(error) => report("read the session's files in", &folders.metrics, error),
            Problem::WriteLog(error) => report("write the event log in", &folders.events, error),
            Problem::WriteSnapshot(error) => report("write snapshots in", &folders.metrics, error),
            Problem::NewerRelease => {
                let path = folders.snapshot(self.recording.ledger().map_or("", |ledger| &ledger.root));
                let cause = snapshot_file::ReadError::Newer;
                self.instance.alert("newer", &format!("{}: {cause}, and left as it is", path.display()));
            }
            Problem::Noticed(notice) => _ = self.instance.warn(&notice.to_string(), &notice.to_string()),
        }
    }
}

/// Passes a written snapshot on. It is let go of here, since freeing a large one would hold up the worker.
fn publish(mut done: Done, instance: &Instance) -> Done {
    if let Done::WroteSnapshot(Ok(Some((_, snapshot)))) = &mut done {
        let header = &snapshot.header;
        let workspace = header.directory.as_deref().and_then(|directory| Path::new(directory).parent());
        if let Some(folder) = workspace.filter(|_| instance.config.sync_to_workspace)
            && let Err(error) = snapshot_file::copy_into(&instance.config.folders.snapshot(&header.session_id), folder)
        {
            let topic = format!("cannot copy snapshots to {}", folder.display());
            instance.warn(&topic, &format!("{topic}: {error}"));
        }
        instance.deliver(Arc::new(std::mem::take(snapshot)));
    }
    done
}
