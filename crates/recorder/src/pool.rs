//! Runs slow jobs off the worker's thread, on a few threads that exist only while there are jobs.
//!
//! The pools of `rayon` and `threadpool` keep their threads until they are dropped, which would leave ours in an idle host.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use crate::panics::lock;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Pool<const THREADS: usize>(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
}

impl<const THREADS: usize> Pool<THREADS> {
    /// Runs `job`, then `report` with its result, or with `None` if it panicked.
    pub fn run<T>(
        &self,
        name: &str,
        job: impl FnOnce() -> T + Send + 'static,
        report: impl FnOnce(Option<T>) + Send + 'static,
    ) {
        let mut state = lock(&self.0);
        state.jobs.push_back(Box::new(move || report(catch_unwind(AssertUnwindSafe(job)).ok())));
        if state.threads == THREADS {
            return;
        }
        state.threads += 1;
        drop(state);
        let shared = self.0.clone();
        if std::thread::Builder::new().name(name.into()).spawn(move || work(&shared)).is_err() {
            work(&self.0);
        }
    }
}

fn work(state: &Mutex<State>) {
    loop {
        let mut state = lock(state);
        let Some(job) = state.jobs.pop_front() else {
            state.threads -= 1;
            return;
        };
        drop(state);
        job();
    }
}
