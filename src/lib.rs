//! The addon that a host loads: the recorder behind napi. It converts and forwards. `docs/architecture.md` is the map.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use napi::bindgen_prelude::{ArrayBuffer, Utf16String};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status};
use napi_derive::napi;
use serde_json::Value;

use metrics_core::source::opencode::bulk;
use metrics_recorder::{self as recorder, Instance, Intake, Recorder};
use metrics_store::config::{Config, Environment};

/// One recorder serves all plugin instances of a process, on whatever thread they run.
static PLUGIN_RECORDER: LazyLock<Recorder> = LazyLock::new(Recorder::default);

#[napi(object)]
pub struct EngineOptions {
    /// The user's options, as JSON.
    pub options: String,
    /// Set for a plugin instance, which reads config files and tolerates bad options. The API does neither.
    pub directory: Option<String>,
    pub worktree: Option<String>,
    pub host_version: Option<String>,
    /// Whether `takeNotifications` hands over written snapshots.
    pub wants_snapshots: Option<bool>,
}

#[napi(object)]
pub struct Notifications {
    /// Messages for the host's log.
    pub notices: Vec<String>,
    /// Each session's newest written snapshot, as JSON.
    pub snapshots: Vec<String>,
}

#[napi]
pub struct Engine {
    recorder: Recorder,
    instance: Arc<Instance>,
    intake: Arc<Intake>,
    /// An API runtime has a recorder of its own, which ends with it.
    owns_recorder: bool,
}

#[napi]
impl Engine {
    /// `onNotifications` is called when `takeNotifications` has something. It never keeps the process alive.
    #[napi(constructor, catch_unwind)]
    pub fn new(
        start: EngineOptions,
        on_notifications: ThreadsafeFunction<(), (), (), Status, false, true>,
    ) -> napi::Result<Self> {
        recorder::silence_panics();
        let environment = Environment::of_process();
        let options: Value = serde_json::from_str(&start.options).unwrap_or(Value::Bool(false));
        let (recorder, config) = if let Some(directory) = &start.directory {
            (
                PLUGIN_RECORDER.clone(),
                Config::find(Path::new(directory), start.worktree.as_deref().map(Path::new), &options, &environment),
            )
        } else {
            let config = Config::read(
                &options,
                "invalid option".into(),
                &std::env::current_dir().unwrap_or_default(),
                &environment,
            );
            if !config.warnings.is_empty() {
                return Err(napi::Error::new(Status::InvalidArg, config.warnings.join("; ")));
            }
            (Recorder::default(), Config { source: "API options".into(), ..config })
        };
        // Creating a threadsafe function also pins the library in memory, which our threads depend on.
        let signal = Box::new(move || {
            on_notifications.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        let owns_recorder = start.directory.is_none();
        let instance = Instance::new(config, environment, start.directory, start.host_version);
        let instance = Arc::new(instance.with_signal(signal, start.wants_snapshots == Some(true)));
        if instance.config.enabled {
            recorder.start(&instance);
        }
        Ok(Self { recorder, intake: Arc::new(Intake::new(instance.clone())), instance, owns_recorder })
    }

    #[napi(getter, catch_unwind)]
    pub fn enabled(&self) -> bool {
        self.instance.config.enabled
    }

    #[napi(getter, catch_unwind)]
    pub fn logs_events(&self) -> bool {
        self.instance.config.logs_events()
    }

    /// Which members of which events are bulk that needn't be written, as JSON.
    #[napi(getter, catch_unwind)]
    pub fn shapes(&self) -> String {
        bulk::SHAPES.to_string()
    }

    /// The memory that events are written into. Where the runtime forbids sharing it, as Electron does, this is a copy,
    /// which nobody is ever seen to watch. Ask once.
    #[napi(catch_unwind)]
    #[allow(unsafe_code, reason = "napi has no safe way to share memory")]
    pub fn buffer<'env>(&self, env: &'env Env) -> napi::Result<ArrayBuffer<'env>> {
        let units = self.intake.units();
        // SAFETY: atomics may be written through a shared reference, and the runtime holds the clone until it frees
        // the buffer.
        unsafe {
            ArrayBuffer::from_external(env, units.as_ptr().cast_mut().cast(), size_of_val(&*units), units, |_, _| {})
        }
    }

    /// How many bytes of events wait for the recorder.
    #[napi(getter, catch_unwind)]
    pub fn backlog(&self) -> f64 {
        self.recorder.backlog() as f64
    }

    /// Takes what was `written` to the buffer, and a long `text` that follows. The buffer is then empty, and watched.
    #[napi(catch_unwind)]
    pub fn hand_over(&self, written: &[u16], text: Option<Utf16String>) {
        if self.enabled() {
            self.recorder.hand_over(&self.intake, written, &text.unwrap_or_else(|| String::new().into()));
        }
    }

    /// Waits until all is on disk. False when something could not be written, or not in time.
    #[napi(catch_unwind)]
    pub fn flush(&self, timeout_ms: Option<f64>) -> bool {
        let timeout = timeout_ms.map_or(recorder::DEADLINE, duration);
        self.recorder.drain(&self.intake);
        !self.enabled() || self.recorder.flush(&self.instance, timeout)
    }

    /// The flush of a process that is about to exit.
    #[napi(catch_unwind)]
    pub fn flush_finally(&self, timeout_ms: f64) -> bool {
        self.recorder.drain(&self.intake);
        !self.enabled() || self.recorder.flush_finally(&self.instance, duration(timeout_ms))
    }

    /// Flushes for the last time, and returns the last notifications.
    #[napi(catch_unwind)]
    pub fn dispose(&self) -> Notifications {
        self.recorder.drain(&self.intake);
        if self.owns_recorder && self.enabled() {
            self.recorder.retire();
        }
        if self.enabled() {
            self.recorder.flush_finally(&self.instance, recorder::DEADLINE);
        }
        self.instance.close();
        self.take_notifications()
    }

    #[napi(catch_unwind)]
    pub fn take_notifications(&self) -> Notifications {
        let notifications = self.instance.take_notifications();
        Notifications {
            notices: notifications.notices,
            snapshots: notifications
                .snapshots
                .values()
                .filter_map(|snapshot| serde_json::to_string(snapshot).ok())
                .collect(),
        }
    }
}

/// A Worker can end without disposing. What it queued is still written, without anyone waiting.
impl Drop for Engine {
    fn drop(&mut self) {
        self.recorder.drain(&self.intake);
        if self.enabled() && self.instance.is_open() {
            self.instance.close();
            self.recorder.flush(&self.instance, Duration::ZERO);
        }
    }
}

/// `Infinity` is 49 days, and what is negative or no number is no time at all.
fn duration(milliseconds: f64) -> Duration {
    Duration::from_millis((milliseconds as u32).into())
}
