//! The sidebar behind napi.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;

use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Task};
use napi_derive::napi;

#[napi]
pub struct Sidebar(Arc<metrics_cli::Sidebar>);

pub struct Reading {
    sidebar: Arc<metrics_cli::Sidebar>,
    session: String,
}

#[napi]
impl Sidebar {
    /// Finds the options of the plugin in `directory`. `hostStart` is as for an `Engine`.
    #[napi(constructor, catch_unwind)]
    pub fn new(directory: String, host_start: Option<Vec<String>>) -> Self {
        Self(Arc::new(metrics_cli::Sidebar::in_host(Path::new(&directory), &host_start.unwrap_or_default())))
    }

    #[napi(getter, catch_unwind)]
    pub fn enabled(&self) -> bool {
        self.0.is_enabled()
    }

    /// What to show for a root session, as JSON. It reads off the caller's thread.
    #[napi(catch_unwind, ts_return_type = "Promise<string>")]
    pub fn read(&self, session: String) -> AsyncTask<Reading> {
        AsyncTask::new(Reading { sidebar: self.0.clone(), session })
    }
}

impl Task for Reading {
    type Output = String;
    type JsValue = String;

    fn compute(&mut self) -> napi::Result<String> {
        panic::catch_unwind(AssertUnwindSafe(|| self.sidebar.read(&self.session).to_string()))
            .map_err(|_| napi::Error::from_reason("the sidebar could not be read"))
    }

    fn resolve(&mut self, _: Env, output: String) -> napi::Result<String> {
        Ok(output)
    }
}
