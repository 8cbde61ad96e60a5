//! The two faults that can't be brought about from outside: a panic, and a queue that is full.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Instance, Recorder, lock};
use metrics_core::snapshot::MetricsOutput;
use metrics_store::config::{Config, Environment};
use metrics_store::snapshot_file;

struct Rig {
    recorder: Recorder,
    instance: Arc<Instance>,
    _home: TempDir,
}

impl Rig {
    fn new(capacity: usize) -> Self {
        let home = tempfile::tempdir().unwrap();
        let environment = Environment { home: home.path().into(), ..Environment::default() };
        let options = json!({ "dirs": { "metricsDir": "m", "eventsDir": "e", "logFile": "l" } });
        let config = Config::read(&options, "test".into(), home.path(), &environment);
        Self {
            recorder: Recorder::with_capacity(capacity),
            instance: Arc::new(Instance::new(config, environment, None, None)),
            _home: home,
        }
    }

    fn send(&self, kind: &str, mut data: Value) {
        (data["sessionID"], data["assistantMessageID"]) = ("s".into(), "m".into());
        let json = json!({ "type": kind, "data": data }).to_string();
        self.recorder.event(&self.instance, json, None);
    }

    fn finish(&self) -> MetricsOutput {
        assert!(self.recorder.flush(&self.instance, Duration::from_secs(60)));
        snapshot_file::read(&self.instance.config.folders.snapshot("s")).unwrap().0
    }
}

#[test]
fn a_panic_costs_one_event() {
    let rig = Rig::new(1 << 20);
    rig.send("session.text.delta", json!({ "delta": "before " }));
    rig.send("metrics.panic", json!({}));
    rig.send("session.text.delta", json!({ "delta": "after" }));
    let snapshot = rig.finish();
    assert_eq!((snapshot.steps[0].text.as_str(), snapshot.diagnostics.malformed_events), ("before after", 1));
}

#[test]
fn a_full_queue_drops_text_before_usage_and_counts_it() {
    let rig = Rig::new(64 << 10);
    let stalled_worker = lock(&rig.recorder.0.worker);
    for _ in 0..100 {
        rig.send("session.text.delta", json!({ "delta": "x".repeat(1000) }));
    }
    rig.send("session.step.ended", json!({ "tokens": { "input": 7, "output": 1 }, "cost": 0.5 }));
    drop(stalled_worker);
    let snapshot = rig.finish();
    let (kept, dropped) = (snapshot.steps[0].text.len() as u64 / 1000, snapshot.diagnostics.dropped_events);
    assert!(kept > 0 && dropped > 0);
    assert_eq!((kept + dropped, snapshot.totals.usage.total_tokens()), (100, Some(8)));
}
