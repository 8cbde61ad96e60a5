//! The faults that can't be brought about from outside: panics, a queue that is full, and time running out.

use std::fs::{self, File};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use metrics_core::hosts::Running;
use metrics_core::snapshot::MetricsOutput;
use metrics_store::config::{Config, Environment};
use metrics_store::{files, snapshot_file};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Instance, Recorder, lock};

const AMPLE: Duration = Duration::from_secs(60);

/// One instance, with folders of its own.
struct Rig {
    recorder: Recorder,
    instance: Arc<Instance>,
    _home: TempDir,
}

impl Rig {
    fn new(capacity: usize) -> Self {
        Self::on(Recorder::with_capacity(capacity))
    }

    fn on(recorder: Recorder) -> Self {
        Self::with_signal(recorder, || {})
    }

    fn with_signal(recorder: Recorder, signal: impl Fn() + Send + 'static) -> Self {
        let home = tempfile::tempdir().unwrap();
        let environment = Environment { home: home.path().into(), ..Environment::default() };
        let options = json!({ "dirs": { "metricsDir": "m", "eventsDir": "e", "logFile": "l" } });
        let config = Config::read(&options, "test".into(), home.path(), &environment);
        let instance =
            Instance::new(config, environment, None, Running::default()).with_signal(Box::new(signal), false);
        Self { recorder, instance: Arc::new(instance), _home: home }
    }

    fn send(&self, kind: &str, data: Value) {
        self.send_to("s", kind, data);
    }

    fn send_to(&self, session: &str, kind: &str, mut data: Value) {
        (data["sessionID"], data["assistantMessageID"]) = (session.into(), "m".into());
        let json = json!({ "type": kind, "data": data }).to_string();
        self.recorder.event(&self.instance, json, None);
    }

    /// Has the worker panic where it would handle the next event of the session `s`.
    fn panic_in_an_event(&self) {
        let instance = self.instance.clone();
        let survived = self.recorder.ask(AMPLE, move |router| router.guard(&instance, Some("s"), 1, |_| panic!()));
        assert!(survived.is_some());
    }

    fn finish(&self) -> MetricsOutput {
        assert!(self.recorder.flush(&self.instance, AMPLE));
        snapshot_file::read(&self.instance.config.folders.snapshot("s")).unwrap().0
    }

    /// Keeps snapshots from being put in place, until the file is dropped.
    fn stall_writes(&self) -> File {
        let turn = files::open_to_append(&self.instance.config.folders.metrics.join(".work/turn.lock")).unwrap();
        turn.lock().unwrap();
        turn
    }

    fn unfinished_files(&self) -> usize {
        let work = files::entries(&self.instance.config.folders.metrics.join(".work"));
        work.filter(|(_, path)| path.extension().is_some_and(|end| end == "tmp")).count()
    }

    fn plugin_log(&self) -> String {
        files::entries(&self.instance.config.log_folder).map(|(_, path)| fs::read_to_string(path).unwrap()).collect()
    }
}

#[track_caller]
fn until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < AMPLE);
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_panic_before_admission_costs_none_of_the_held_events() {
    let rig = Rig::new(1 << 20);
    rig.send("session.renamed", json!({ "title": "held" }));
    rig.panic_in_an_event();
    rig.send("session.step.ended", json!({ "tokens": { "input": 7, "output": 1 } }));
    let MetricsOutput { header, totals, diagnostics, .. } = rig.finish();
    assert_eq!((header.title.as_deref(), totals.usage.total_tokens()), (Some("held"), Some(8)));
    assert_eq!(diagnostics.malformed_events, 1);
}

#[test]
fn a_panic_in_the_upkeep_of_one_session_is_logged_and_spares_the_others() {
    // Upkeep signals the instance that its log can't be written, and that signal panics.
    let is_first = AtomicBool::new(true);
    let faulty = Rig::with_signal(Recorder::default(), move || assert!(!is_first.swap(false, Ordering::Relaxed)));
    fs::write(&faulty.instance.config.folders.events, "a file in the way").unwrap();
    let healthy = Rig::on(faulty.recorder.clone());
    faulty.send_to("faulty", "session.step.started", json!({}));
    healthy.send("session.step.started", json!({}));
    assert_eq!(healthy.finish().steps.len(), 1);
    assert!(faulty.plugin_log().contains("upkeep failed: panic at"));
}

#[test]
fn a_flush_neither_waits_for_nor_fails_with_the_sessions_of_another_instance() {
    let stalled = Rig::new(1 << 20);
    let (other, _turn) = (Rig::on(stalled.recorder.clone()), stalled.stall_writes());
    stalled.send_to("stalled", "session.step.started", json!({}));
    other.send("session.step.started", json!({}));
    assert!(other.recorder.flush_finally(&other.instance, AMPLE));
    assert!(!stalled.instance.config.folders.snapshot("stalled").exists());
}

#[test]
fn a_last_flush_that_runs_out_of_time_leaves_no_file_and_the_write_follows_if_the_process_stays() {
    // On a busy machine the worker may not get to the flush in time, or the write may give up its turn after 2 s.
    let run_out_of_time = |_| {
        let (rig, began) = (Rig::new(1 << 20), Instant::now());
        let turn = rig.stall_writes();
        rig.send("session.step.ended", json!({ "tokens": { "input": 7, "output": 1 } }));
        until(|| rig.instance.config.folders.live("s").exists() && rig.unfinished_files() == 1);
        assert!(!rig.recorder.flush_finally(&rig.instance, Duration::from_secs(1)));
        let is_named = rig.instance.take_notifications().notices.iter().any(|text| text.contains("the snapshot of s"));
        (is_named && began.elapsed() < Duration::from_secs(2)).then_some((rig, turn))
    };
    let (rig, turn) = (0..10).find_map(run_out_of_time).expect("the host is told which snapshot is missing");
    rig.instance.close();
    until(|| rig.plugin_log().contains("could not write the snapshot of s (its event log is whole"));
    assert_eq!(rig.unfinished_files(), 0);
    drop(turn);
    until(|| rig.instance.config.folders.snapshot("s").exists());
}

#[test]
fn a_panic_costs_one_event() {
    let rig = Rig::new(1 << 20);
    rig.send("session.text.delta", json!({ "delta": "before " }));
    rig.panic_in_an_event();
    rig.send("session.text.delta", json!({ "delta": "after" }));
    let snapshot = rig.finish();
    assert_eq!((snapshot.steps[0].text.as_str(), snapshot.diagnostics.malformed_events), ("before after", 1));
}

#[test]
fn a_full_queue_drops_text_before_usage_and_counts_it() {
    let rig = Rig::new(64 << 10);
    let stalled_worker = lock(&rig.recorder.0.worker);
    for _ in 0..100 {
        rig.send("session.text.delta", json!({ "delta": "word ".repeat(200) }));
    }
    rig.send("session.step.ended", json!({ "tokens": { "input": 7, "output": 1 }, "cost": 0.5 }));
    drop(stalled_worker);
    let snapshot = rig.finish();
    let (kept, dropped) = (snapshot.steps[0].text.len() as u64 / 1000, snapshot.diagnostics.dropped_events);
    assert!(kept > 0 && dropped > 0);
    assert_eq!((kept + dropped, snapshot.totals.usage.total_tokens()), (100, Some(8)));
}

#[test]
fn an_instance_that_takes_over_open_work_brings_its_own_options() {
    let mut rig = Rig::new(1 << 20);
    rig.send("session.text.delta", json!({ "delta": "before " }));
    assert!(rig.recorder.flush_finally(&rig.instance, AMPLE));
    rig.instance.close();
    let environment = rig.instance.environment.clone();
    let options = json!({ "dirs": { "metricsDir": "m", "eventsDir": "e", "logFile": "l" }, "eventLogging": false });
    let config = Config::read(&options, "test".into(), &environment.home, &environment);
    rig.instance = Arc::new(Instance::new(config, environment, None, Running::default()));
    rig.send("session.text.delta", json!({ "delta": "PRIVATE" }));
    assert_eq!(rig.finish().steps[0].text, "before ");
    assert!(!fs::read_to_string(rig.instance.config.folders.event_log("s")).unwrap().contains("PRIVATE"));
}

#[test]
fn a_question_is_answered_after_all_earlier_events_are_logged() {
    let rig = Rig::new(1 << 20);
    (0..100).for_each(|count| rig.send("session.text.delta", json!({ "delta": format!("word {count}. ") })));
    let log = rig.instance.config.folders.event_log("s");
    assert!(rig.recorder.ask(AMPLE, |_| fs::read_to_string(log).unwrap()).unwrap().contains("word 99."));
}

#[test]
fn work_that_ends_before_its_first_step_is_logged_at_once() {
    let rig = Rig::new(1 << 20);
    rig.send(
        "session.inbox.enqueued",
        json!({ "inboxID": "i", "item": { "type": "user", "payload": { "text": "go" } } }),
    );
    rig.send("session.inbox.delivered", json!({ "inboxID": "i" }));
    rig.send("session.execution.failed", json!({}));
    rig.recorder.wait_until_stored(&rig.instance, AMPLE);
    assert!(fs::read_to_string(rig.instance.config.folders.event_log("s")).unwrap().contains("execution.failed"));
}

#[test]
fn a_host_gives_up_on_a_stalled_worker_and_its_events_follow_later() {
    let rig = Rig::new(1 << 20);
    let stalled_worker = lock(&rig.recorder.0.worker);
    rig.send("session.step.ended", json!({ "tokens": { "input": 7, "output": 1 } }));
    let end = json!({ "type": "session.execution.succeeded", "data": { "sessionID": "s" } });
    rig.recorder.host_event(&rig.instance, end.to_string(), None);
    drop(stalled_worker);
    assert_eq!(rig.finish().totals.usage.total_tokens(), Some(8));
}

#[test]
fn a_session_keeps_its_batch_however_many_are_created_before_its_prompt() {
    let rig = Rig::new(1 << 24);
    rig.send("session.created", json!({ "metadata": { "batch": "tuesday" } }));
    for other in 0..600 {
        rig.send_to(&format!("other{other}"), "session.created", json!({}));
    }
    rig.send("session.step.ended", json!({ "tokens": { "input": 7, "output": 1 } }));
    assert_eq!(rig.finish().header.batch.as_deref(), Some("tuesday"));
}

#[test]
fn open_work_in_a_host_leaves_a_pulse() {
    let mut rig = Rig::new(1 << 20);
    let (config, environment) = (rig.instance.config.clone(), rig.instance.environment.clone());
    rig.instance = Arc::new(Instance::new(config, environment, Some("/work/app".into()), Running::default()));
    rig.send("session.step.started", json!({}));
    rig.finish();
    let hasten = |router: &mut crate::router::Router| {
        router.sessions.get_mut("s").unwrap().next_pulse.replace(Instant::now()).is_some()
    };
    assert_eq!(rig.recorder.ask(AMPLE, hasten), Some(true));
    until(|| metrics_store::pulse::path(&rig.instance.config.folders.live("s")).exists());
}
