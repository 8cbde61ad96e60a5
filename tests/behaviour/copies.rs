//! Which 1.x messages are a fork's copies, whatever the clock does and wherever the recorder joins.

use metrics_core::snapshot::MetricsOutput;
use metrics_core::tree::Tree;
use serde_json::{Value, json};

use crate::assert_holds;
use crate::story::{START, Story, fold};

const HOUR: i64 = 3_600_000;

/// A 1.x host, with ids like the real one's.
struct Host {
    now: i64,
    session: String,
    events: Vec<(i64, Value)>,
}

impl Host {
    fn new(title: &str, now: i64) -> Self {
        let session = format!("ses_{:09x}ffe{}", !now & 0xf_ffff_ffff, "x".repeat(14));
        let mut host = Self { now, session, events: Vec::new() };
        let info = json!({ "id": host.session, "title": title, "time": { "created": now, "updated": now } });
        host.emit("session.created", json!({ "info": info }));
        host
    }

    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_{:09x}001{:014}", self.now & 0xf_ffff_ffff, self.events.len())
    }

    fn emit(&mut self, kind: &str, mut properties: Value) {
        self.now += 2;
        properties["sessionID"] = self.session.clone().into();
        self.events.push((self.now, json!({ "id": self.id("evt"), "type": kind, "properties": properties })));
    }

    fn part(&mut self, message: &str, mut part: Value) {
        (part["id"], part["messageID"]) = (self.id("prt").into(), message.into());
        self.emit("message.part.updated", json!({ "part": part, "time": self.now }));
    }

    /// A prompt and a step of 100 tokens, or their copies from the time `copied_from`.
    fn round(&mut self, copied_from: Option<i64>) {
        let (prompt, created) = (self.id("msg"), copied_from.unwrap_or(self.now));
        self.emit(
            "message.updated",
            json!({ "info": { "id": prompt, "role": "user", "time": { "created": created } } }),
        );
        self.part(&prompt, json!({ "type": "text", "text": "go" }));
        let (step, created, tokens) =
            (self.id("msg"), copied_from.unwrap_or(self.now), json!({ "input": 90, "output": 10 }));
        let open = json!({ "id": step, "role": "assistant", "parentID": prompt, "time": { "created": created } });
        let mut ended = open.clone();
        (ended["tokens"], ended["finish"], ended["time"]["completed"]) =
            (tokens.clone(), "stop".into(), (created + 9).into());
        if copied_from.is_none() {
            self.emit("session.status", json!({ "status": { "type": "busy" } }));
        }
        self.emit("message.updated", json!({ "info": if copied_from.is_some() { &ended } else { &open } }));
        self.part(&step, json!({ "type": "step-start" }));
        self.part(
            &step,
            json!({ "type": "text", "text": "done", "time": { "start": created + 1, "end": created + 5 } }),
        );
        self.part(&step, json!({ "type": "step-finish", "tokens": tokens }));
        if copied_from.is_none() {
            self.emit("message.updated", json!({ "info": ended }));
            self.emit("session.idle", json!({}));
        }
    }

    fn recorded_from(&self, first: usize) -> MetricsOutput {
        let mut tree = Tree::new(&self.session);
        fold(&mut tree, &self.events[first..]);
        tree.into_snapshot(0)
    }
}

#[test]
fn a_clock_that_is_set_back_makes_no_step_a_copy() {
    for (title, rounds_before) in [("New session", 0), ("New session", 1), ("Port (fork #1)", 0), ("Port (fork #1)", 1)]
    {
        let mut host = Host::new(title, START);
        (0..rounds_before).for_each(|_| host.round(None));
        host.now -= HOUR;
        host.round(None);
        for first in [0, 1] {
            let rounds = rounds_before + 1;
            assert_holds!(host.recorded_from(first).totals, { "rounds": rounds, "tokens": { "total": rounds * 100 } });
        }
    }
}

#[test]
fn nor_does_it_where_ids_hold_no_time() {
    let mut story = Story::new(false);
    story.prompt("one").step().finish(65).idle().wait(-HOUR).prompt("two").step().finish(65).idle();
    assert_holds!(story.snapshot().totals, { "rounds": 2, "tokens": { "total": 200 } });
}

#[test]
fn copies_are_not_billed_wherever_in_the_fork_a_recorder_joins() {
    // The clock of ids starts over every two years.
    for now in [START, (START >> 36 << 36) + 5] {
        let mut host = Host::new("Port (fork #1)", now);
        host.round(Some(now - HOUR));
        host.round(Some(now - 20));
        let copies = host.events.len();
        host.round(None);
        for first in 0..=copies {
            assert_holds!(host.recorded_from(first).totals, { "rounds": 1, "steps": 1, "tokens": { "total": 100 } });
        }
    }
}

#[test]
fn nor_when_the_fork_was_made_after_the_clock_was_set_back() {
    let mut host = Host::new("Port (fork #1)", START - HOUR);
    host.round(Some(START));
    host.round(None);
    assert_holds!(host.recorded_from(0).totals, { "steps": 1, "tokens": { "total": 100 } });
}

#[test]
fn a_real_step_is_billed_wherever_in_it_a_recorder_joins() {
    let mut host = Host::new("New session", START);
    host.round(None);
    for first in 0..host.events.len() - 1 {
        assert_holds!(host.recorded_from(first).totals, { "steps": 1, "tokens": { "total": 100 } });
    }
}
