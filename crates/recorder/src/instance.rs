//! One plugin instance or API runtime: its options, its log, and the notifications that JavaScript collects.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexMap;

use crate::panics::lock;
use metrics_core::fact::Settings;
use metrics_core::hosts::{App, Running};
use metrics_core::snapshot::MetricsOutput;
use metrics_core::source::opencode::Bridge;
use metrics_store::config::{Config, Environment, Program};
use metrics_store::plugin_log::PluginLog;
use metrics_store::writer::Writer;

/// Each warning is remembered so that it is given only once. This bounds that memory, and so the plugin log too.
const MAX_WARNINGS: usize = 1000;

type Signal = Box<dyn Fn() + Send>;

pub struct Instance {
    pub config: Config,
    pub environment: Environment,
    pub settings: Settings,
    pub(crate) app: App,
    /// Only a plugin runs the program. A command that records, as `attach` does, may have read a stranger's options.
    pub(crate) notify: Option<Program>,
    /// Only the worker uses it. Each instance has its own, because two instances may deliver the same events.
    pub(crate) bridge: Mutex<Bridge>,
    log: PluginLog,
    writer: OnceLock<Arc<Writer>>,
    wants_snapshots: bool,
    is_open: AtomicBool,
    said: Mutex<HashSet<String>>,
    notifications: Mutex<Notifications>,
    signal: Mutex<Option<Signal>>,
}

#[derive(Default)]
pub struct Notifications {
    /// For the host's log.
    pub notices: Vec<String>,
    pub interrupts: Vec<Interrupt>,
    /// The newest written snapshot of each session.
    pub snapshots: IndexMap<String, Arc<MetricsOutput>>,
}

/// A session whose work the bridge must end, because a limit is reached.
pub struct Interrupt {
    pub session: String,
    pub is_root: bool,
    /// It is enough to end the tool at work, after which the next request is refused.
    pub is_in_tool: bool,
    pub message: String,
}

impl Instance {
    pub fn new(config: Config, environment: Environment, directory: Option<String>, host: Running) -> Self {
        let Running { app, version: host_version } = host;
        let host = host_version.as_deref().unwrap_or("unnamed");
        let (version, place) = (metrics_core::VERSION, directory.as_deref().unwrap_or("none"));
        let introduction = format!(
            "plugin={version} host={host} source={} pid={} config={} directory={place}",
            app.name,
            std::process::id(),
            config.source
        );
        Self {
            log: PluginLog { folder: config.log_folder.clone(), introduction },
            settings: Settings {
                source: app.into(),
                host_version,
                directory,
                machine: metrics_store::machine(),
                ..config.settings()
            },
            config,
            environment,
            app,
            notify: None,
            bridge: Mutex::default(),
            writer: OnceLock::new(),
            wants_snapshots: false,
            is_open: AtomicBool::new(true),
            said: Mutex::default(),
            notifications: Mutex::default(),
            signal: Mutex::default(),
        }
    }

    /// For events that come over a network, from a machine whose name is unknown.
    pub fn remote(mut self) -> Self {
        self.settings.machine = None;
        self
    }

    /// `signal` is called, on any thread, when there are notifications. Snapshots are part of it only on request.
    pub fn with_signal(self, signal: Signal, wants_snapshots: bool) -> Self {
        Self { signal: Mutex::new(Some(signal)), wants_snapshots, ..self }
    }

    /// Lets it run the `notify` program.
    pub fn in_host(self) -> Self {
        Self { notify: self.config.notify.clone(), ..self }
    }

    pub fn take_notifications(&self) -> Notifications {
        std::mem::take(&mut lock(&self.notifications))
    }

    /// Its late events are still recorded, but nothing waits or retries for its sake.
    pub fn close(&self) {
        self.is_open.store(false, Ordering::Relaxed);
        lock(&self.signal).take();
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    pub(super) fn writer(&self, recorder: &str) -> Arc<Writer> {
        self.writer.get_or_init(|| Arc::new(Writer::new(&self.config.folders.metrics, recorder))).clone()
    }

    /// Tells the host's log alone, which needs no disk.
    pub(super) fn notify(&self, message: &str) {
        self.post(|notifications| notifications.notices.push(message.into()));
    }

    pub(super) fn interrupt(&self, interrupt: Interrupt) {
        self.post(|notifications| notifications.interrupts.push(interrupt));
    }

    pub(super) fn introduce(&self) {
        if let Err(error) = self.log.start() {
            self.alert("log", &format!("cannot write the plugin log in {}: {error}", self.log.folder.display()));
        }
        for warning in self.config.warnings.iter().map(ToString::to_string) {
            self.alert(&warning, &warning);
        }
    }

    /// Writes to the plugin log, once per `topic`. Returns whether this was the first time.
    pub(super) fn warn(&self, topic: &str, message: &str) -> bool {
        let mut said = lock(&self.said);
        let is_new = said.len() < MAX_WARNINGS && said.insert(topic.into());
        drop(said);
        if is_new {
            let _ = self.log.warn(message);
        }
        is_new
    }

    /// Warns of something that stops or limits recording, which the host's log is told too.
    pub(super) fn alert(&self, topic: &str, message: &str) {
        if self.warn(topic, message) {
            self.notify(message);
        }
    }

    pub(super) fn deliver(&self, snapshot: Arc<MetricsOutput>) {
        if self.wants_snapshots {
            self.post(|notifications| {
                drop(notifications.snapshots.insert(snapshot.header.session_id.clone(), snapshot));
            });
        }
    }

    fn post(&self, add: impl FnOnce(&mut Notifications)) {
        if let Some(signal) = &*lock(&self.signal) {
            add(&mut lock(&self.notifications));
            signal();
        }
    }
}
