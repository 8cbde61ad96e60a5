//! The addon that a host loads: the recorder behind napi. It converts and forwards. `docs/architecture.md` is the map.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use napi::bindgen_prelude::AsyncTask;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status, Task};
use napi_derive::napi;
use serde_json::Value;

use metrics_recorder::{self as recorder, Answer, Instance, Pending, Recorder, Running};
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
    /// The path of the host's executable, and then its runtime's flags.
    pub host_start: Option<Vec<String>>,
    /// For a host that tells its plugins.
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
    pub interrupts: Vec<Interrupt>,
}

/// A session whose work must end, because a limit is reached.
#[napi(object)]
pub struct Interrupt {
    pub session: String,
    pub is_root: bool,
    pub is_in_tool: bool,
    pub message: String,
}

/// Without a refusal or a hold, the request may leave.
#[napi(object)]
pub struct GateAnswer {
    pub refusal: Option<String>,
    /// Ask again after this long.
    pub hold_ms: Option<f64>,
    /// When `maxDuration` will be reached.
    pub deadline: Option<f64>,
}

/// The folder in which the host keeps its data and its log. `hostStart` is as for an `Engine`.
#[napi(catch_unwind)]
#[allow(clippy::needless_pass_by_value, reason = "napi hands arguments over by value")]
pub fn host_data_folder(host_start: Vec<String>) -> String {
    Environment::of_process().data_folder(Running::of(&host_start).app).display().to_string()
}

pub struct Asking(Pending);

#[napi]
impl Task for Asking {
    type Output = Answer;
    type JsValue = GateAnswer;

    fn compute(&mut self) -> napi::Result<Answer> {
        Ok(self.0.wait())
    }

    fn resolve(&mut self, _: Env, answer: Answer) -> napi::Result<GateAnswer> {
        let deadline = if let Answer::GoUntil(at) = answer { Some(at as f64) } else { None };
        let (refusal, hold_ms) = match answer {
            Answer::Go | Answer::GoUntil(_) => (None, None),
            Answer::Refuse(message) => (Some(message), None),
            Answer::Hold(time) => (None, Some(time.as_millis() as f64)),
        };
        Ok(GateAnswer { refusal, hold_ms, deadline })
    }
}

#[napi]
pub struct Engine {
    recorder: Recorder,
    instance: Arc<Instance>,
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
        let host = Running::of(&start.host_start.unwrap_or_default());
        let (recorder, config) = if let Some(directory) = &start.directory {
            (
                PLUGIN_RECORDER.clone(),
                Config::find(
                    host.app,
                    Path::new(directory),
                    start.worktree.as_deref().map(Path::new),
                    &options,
                    &environment,
                ),
            )
        } else {
            let config = Config::read(
                &options,
                "invalid option".into(),
                &std::env::current_dir().unwrap_or_default(),
                &environment,
            );
            if !config.warnings.is_empty() {
                let warnings: Vec<_> = config.warnings.iter().map(ToString::to_string).collect();
                return Err(napi::Error::new(Status::InvalidArg, warnings.join("; ")));
            }
            (Recorder::default(), Config { source: "API options".into(), ..config })
        };
        // Creating a threadsafe function also pins the library in memory, which our threads depend on.
        let signal = Box::new(move || {
            on_notifications.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        let owns_recorder = start.directory.is_none();
        let host = Running { version: start.host_version.or(host.version), ..host };
        let instance = Instance::new(config, environment, start.directory, host);
        let instance = if owns_recorder { instance } else { instance.in_host() };
        let instance = Arc::new(instance.with_signal(signal, start.wants_snapshots == Some(true)));
        if instance.config.enabled {
            recorder.start(&instance);
        }
        Ok(Self { recorder, instance, owns_recorder })
    }

    #[napi(getter, catch_unwind)]
    pub fn enabled(&self) -> bool {
        self.instance.config.enabled
    }

    #[napi(getter, catch_unwind)]
    pub fn logs_events(&self) -> bool {
        self.instance.config.logs_events()
    }

    /// Whether `ask` must be called before each request.
    #[napi(getter, catch_unwind)]
    pub fn is_gated(&self) -> bool {
        self.instance.config.is_gated()
    }

    /// Asks whether a request, described in JSON, may leave. It waits off the caller's thread.
    #[napi(catch_unwind)]
    #[allow(clippy::needless_pass_by_value, reason = "napi hands arguments over by value")]
    pub fn ask(&self, request: String) -> AsyncTask<Asking> {
        AsyncTask::new(Asking(self.recorder.ask_gate(&self.instance, &request)))
    }

    /// How many bytes of events wait for the recorder.
    #[napi(getter, catch_unwind)]
    pub fn backlog(&self) -> f64 {
        self.recorder.backlog() as f64
    }

    /// Queues an event, given as JSON, that arrived `at` (by default now). For a plugin instance, an event that ends work
    /// returns once it and all before it are stored, or after 100 ms.
    #[napi(catch_unwind)]
    pub fn event(&self, json: String, at: Option<f64>) {
        if !self.enabled() {
            return;
        }
        let at = at.filter(|at| (0.0..9e15).contains(at)).map(|at| at as i64);
        // A host may end without warning once its work is done. A program that uses the API can flush first.
        if self.owns_recorder {
            self.recorder.event(&self.instance, json, at);
        } else {
            self.recorder.host_event(&self.instance, json, at);
        }
    }

    /// Waits until all is on disk. False when something could not be written, or not in time.
    #[napi(catch_unwind)]
    pub fn flush(&self, timeout_ms: Option<f64>) -> bool {
        let timeout = timeout_ms.map_or(recorder::DEADLINE, duration);
        !self.enabled() || self.recorder.flush(&self.instance, timeout)
    }

    /// The flush of a process that is about to exit.
    #[napi(catch_unwind)]
    pub fn flush_finally(&self, timeout_ms: f64) -> bool {
        !self.enabled() || self.recorder.flush_finally(&self.instance, duration(timeout_ms))
    }

    /// Flushes for the last time, and returns the last notifications.
    #[napi(catch_unwind)]
    pub fn dispose(&self) -> Notifications {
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
            interrupts: (notifications.interrupts.into_iter())
                .map(|recorder::Interrupt { session, is_root, is_in_tool, message }| Interrupt {
                    session,
                    is_root,
                    is_in_tool,
                    message,
                })
                .collect(),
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
