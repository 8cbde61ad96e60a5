//! Runs the disk work that a ledger asks for, away from the worker, and feeds the results back as events.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use encoding_rs_io::DecodeReaderBytes;

use super::pool::Pool;
use crate::instance::Instance;
use crate::panics::lock;
use metrics_core::command::build;
use metrics_core::fact::{BuildOutput, RecorderChange};
use metrics_core::ledger::{DiskRead, ExternalCall, Ledger};
use metrics_core::snapshot::ExternalRun;
use metrics_core::source::opencode::{Event, build_log_event, recorder_event};
use metrics_store::external::Watch;
use metrics_store::files::Stamp;
use metrics_store::workspace::{self, Scanner, Scope};

const MAX_BUILD_LOG_BYTES: u64 = 64 << 20;

/// Each has one thread. Scans are no faster side by side, and reads must keep their order: another agent's files are
/// watched before they are attributed to a call.
#[derive(Default)]
pub struct Runners {
    scans: Pool<1>,
    reads: Pool<1>,
}

/// One session's disk reads.
#[derive(Default)]
pub struct DiskReads {
    running: usize,
    is_scanning: bool,
    wants_scan: bool,
    /// Files may have changed, so the wanted scan must run even if the tools have touched no new project.
    has_changed: bool,
    scanner: Arc<Mutex<Scanner>>,
    watches: Arc<Mutex<HashMap<String, Watch>>>,
}

pub struct DiskReadDone {
    pub root: String,
    pub was_scan: bool,
    /// `None` when the read found nothing new, or panicked.
    pub result: Option<Event>,
}

impl DiskReads {
    pub fn is_idle(&self) -> bool {
        self.running == 0 && !self.wants_scan
    }

    pub fn finish(&mut self, was_scan: bool) {
        self.running = self.running.saturating_sub(1);
        self.is_scanning &= !was_scan;
    }

    /// Starts the reads that `ledger` asks for. `on_done` is called for each, on the thread that ran it.
    pub fn start(
        &mut self,
        ledger: &mut Ledger,
        instance: &Arc<Instance>,
        runners: &Runners,
        on_done: &(impl Fn(DiskReadDone) + Clone + Send + 'static),
    ) {
        if ledger.disk_reads.is_empty() && !self.wants_scan {
            return;
        }
        let (root, directory) = (ledger.root.clone(), ledger.directory().map(PathBuf::from));
        let report = |was_scan| {
            let (on_done, root) = (on_done.clone(), root.clone());
            move |result: Option<Option<Event>>| {
                on_done(DiskReadDone { root, was_scan, result: result.flatten() });
            }
        };
        for disk_read in std::mem::take(&mut ledger.disk_reads) {
            if let DiskRead::Scan | DiskRead::ScanNewProjects = disk_read {
                self.has_changed |= matches!(disk_read, DiskRead::Scan);
                self.wants_scan = directory.is_some() && instance.config.counts_lines;
                continue;
            }
            self.running += 1;
            let (root, instance, directory, watches) =
                (root.clone(), instance.clone(), directory.clone(), self.watches.clone());
            runners.reads.run(
                "metrics-reader",
                move || read(disk_read, &root, &instance, directory.as_deref(), &watches),
                report(false),
            );
        }
        if let Some(directory) = directory.filter(|_| self.wants_scan && !self.is_scanning) {
            (self.running, self.is_scanning, self.wants_scan) = (self.running + 1, true, false);
            let (root, instance, touched, scanner) =
                (root.clone(), instance.clone(), ledger.touched.clone(), self.scanner.clone());
            let has_changed = std::mem::take(&mut self.has_changed);
            let scan = move || {
                let scope = Scope {
                    directory: &directory,
                    touched: &touched,
                    environment: &instance.environment,
                    max_entries: workspace::MAX_ENTRIES,
                };
                let mut scanner = lock(&scanner);
                let counts = (has_changed || scanner.has_new_projects(&scope))
                    .then(|| scanner.scan(&scope, metrics_store::now()))?;
                counts.scanned_at.map(|_| recorder_event(&root, &RecorderChange::Scanned(counts)))
            };
            runners.scans.run("metrics-scanner", scan, report(true));
        }
    }
}

fn read(
    disk_read: DiskRead,
    root: &str,
    instance: &Instance,
    directory: Option<&Path>,
    watches: &Mutex<HashMap<String, Watch>>,
) -> Option<Event> {
    let watch = |call: &ExternalCall| {
        let roots = instance.config.external_agents.as_ref().map_or(&[][..], |agents| &agents.roots);
        let directory = directory.map(|directory| directory.join(call.workdir.as_deref().unwrap_or("")));
        Watch::begin(call.launch.clone(), roots, directory.as_deref(), call.started, &instance.environment)
    };
    match disk_read {
        DiskRead::Scan | DiskRead::ScanNewProjects => None,
        DiskRead::ReadBuildLog { session, step, call, path } => {
            Some(build_log_event(&session, &step, &call, &read_build_log(Path::new(&path))?))
        }
        DiskRead::WatchAgent(call) => {
            lock(watches).insert(call.run_id.clone(), watch(&call));
            None
        }
        DiskRead::AttributeAgent { call, ended, output } => {
            let watch = lock(watches).remove(&call.run_id).unwrap_or_else(|| watch(&call));
            let run = ExternalRun { run_id: call.run_id, call_id: call.call_id, ..watch.finish(ended, &output) };
            Some(recorder_event(root, &RecorderChange::Attributed(run)))
        }
    }
}

/// Of a file past the cap the end is read, since the verdict is there.
fn read_build_log(path: &Path) -> Option<BuildOutput> {
    let length = Stamp::at(path)?.length;
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(length.saturating_sub(MAX_BUILD_LOG_BYTES))).ok()?;
    let mut log = build::Reader::default();
    for line in BufReader::new(DecodeReaderBytes::new(file.take(MAX_BUILD_LOG_BYTES))).split(b'\n') {
        log.read_line(&String::from_utf8_lossy(&line.ok()?));
    }
    Some(log.finish()).filter(BuildOutput::shows_a_tool)
}
