//! How the rounds of opencode's stored sessions end, and how their steps match a recording's.

use metrics_core::snapshot::MetricsOutput;
use metrics_core::tree::{Tree, survivors_event};
use serde_json::{Value, json};

use super::import;
use crate::assert_holds;
use crate::story::{ROOT, START, Story, fold};

fn export(messages: &[Value]) -> MetricsOutput {
    let info = json!({ "id": ROOT, "directory": "/work/app", "time": { "created": START } });
    import(&[("export.json", json!({ "info": info, "messages": messages }).to_string())]).remove(0)
}

/// A message of 1.x with one part, `at` milliseconds into the session.
fn message(at: i64, mut info: Value, mut part: Value) -> Value {
    (info["id"], info["time"]["created"]) = (format!("msg{at}").into(), (START + at).into());
    (part["id"], part["messageID"]) = (format!("part{at}").into(), info["id"].clone());
    json!({ "info": info, "parts": [part] })
}

fn prompt(at: i64) -> Value {
    message(at, json!({ "role": "user" }), json!({ "type": "text", "text": "port" }))
}

/// A step of 100 ms. Without a `finish`, it has used nothing.
fn step(at: i64, prompt: i64, finish: Option<&str>, part: Value) -> Value {
    let tokens = json!({ "input": if finish.is_some() { 10 } else { 0 }, "output": 0 });
    let (parent, time) = (format!("msg{prompt}"), json!({ "completed": START + at + 100 }));
    message(
        at,
        json!({ "role": "assistant", "parentID": parent, "finish": finish, "tokens": tokens, "time": time }),
        part,
    )
}

fn answer(at: i64, prompt: i64) -> Value {
    step(at, prompt, Some("stop"), json!({ "type": "text", "text": "Done." }))
}

fn call(at: i64, tool: &str) -> Value {
    let state = json!({ "status": "completed", "input": {}, "output": "ok" });
    step(at, 0, Some("tool-calls"), json!({ "type": "tool", "callID": "call", "tool": tool, "state": state }))
}

#[test]
fn a_prompt_after_calls_shows_an_interrupt_unless_it_came_at_once() {
    for (at, first) in [(130, "completed"), (60_000, "aborted")] {
        let run = export(&[prompt(0), call(10, "bash"), prompt(at), answer(at + 20, at)]);
        assert_holds!(run, { "rounds": [{ "status": first }, { "status": "completed" }] });
    }
}

#[test]
fn a_last_call_leaves_the_run_unfinished_unless_it_closes_the_turn() {
    for (tool, status) in [("bash", "aborted"), ("StructuredOutput", "completed")] {
        assert_holds!(export(&[prompt(0), call(10, tool)]), { "status": status });
    }
}

#[test]
fn a_step_that_fails_after_its_calls_fails_the_run() {
    let mut failed = call(10, "bash");
    failed["info"]["error"] = json!({ "name": "APIError", "data": { "message": "no credit" } });
    assert_holds!(export(&[prompt(0), failed]), { "status": "failed" });
}

#[test]
fn a_step_without_an_answer_aborts_its_round_unless_the_host_compacts_and_goes_on() {
    let mut messages = vec![prompt(0), step(10, 0, None, json!({ "type": "step-start" }))];
    assert_holds!(export(&messages), { "status": "aborted", "digest": { "stopCause": "unanswered" } });

    let mut summary = answer(130, 120);
    summary["info"]["summary"] = true.into();
    let compaction = json!({ "type": "compaction", "auto": true, "overflow": true });
    messages.extend([message(120, json!({ "role": "user" }), compaction), summary, prompt(240), answer(250, 240)]);
    assert_holds!(export(&messages), { "rounds": [{ "status": "completed" }, { "status": "completed" }] });
}

/// The story as it was recorded, by a recorder that is gone.
fn recorded(story: &Story) -> Tree {
    let (mut tree, _) = Tree::restore(story.snapshot()).unwrap();
    tree.apply(&survivors_event(ROOT, &[]), START + 60_000, "successor");
    tree
}

fn imported(messages: &[Value]) -> Tree {
    let (mut tree, _) = Tree::restore(export(messages)).unwrap();
    tree.ledger.settings.imported = true;
    tree
}

/// A story of 2.x up to the second try of a step whose stream broke, and the two messages that the host stores for it.
fn broken_stream() -> (Story, Vec<Value>) {
    let mut story = Story::new(true);
    story.prompt("port").step().wait(100).say("Half").refuse("connection lost", 1000).wait(1000).step().wait(100);
    let started = story.events.iter().filter(|(_, event)| event["type"] == "session.step.started");
    let mut stored: Vec<Value> = started
        .map(|(at, event)| {
            let time = json!({ "created": at, "completed": at + 100 });
            json!({ "id": event["data"]["assistantMessageID"], "type": "assistant", "time": time })
        })
        .collect();
    stored[0]["error"] = json!({ "message": "connection lost" });
    stored[1]["tokens"] = json!({ "input": 135, "output": 0 });
    (story, stored)
}

#[test]
fn a_broken_stream_that_2x_continued_under_a_new_id_counts_once() {
    for is_heard_to_its_end in [true, false] {
        let (mut story, stored) = broken_stream();
        if is_heard_to_its_end {
            story.finish(100).idle();
        }
        assert_holds!(recorded(&story).unite(imported(&stored)).into_snapshot(0), {
            "steps": [{ "status": "completed" }],
            "totals": { "tokens": { "total": 135 } },
        });
    }
}

#[test]
fn it_counts_once_beside_a_later_folder_that_an_import_has_completed() {
    let (mut earlier, stored) = broken_stream();
    earlier.finish(100).idle();
    let mut later = Story::starting(ROOT, START + 10_000, true);
    later.describe("session.renamed", json!({ "title": "Port" })).prompt("more").step().wait(100).finish(1).idle();
    let completed = recorded(&later).unite(imported(&stored));
    assert_holds!(completed.unite(recorded(&earlier)).into_snapshot(0), {
        "steps": [{ "tokens": { "total": 135 } }, { "tokens": { "total": 36 } }],
    });
}

#[test]
fn three_tries_are_one_step_though_each_recorder_heard_only_two() {
    let (mut story, _) = broken_stream();
    let second = story.events.len() - 1;
    story.say("More").refuse("connection lost", 1000).wait(1000).step().wait(100).finish(100).idle();
    let heard = |events| {
        let mut tree = Tree::new(ROOT);
        fold(&mut tree, events);
        tree
    };
    let (mut first, last) = (heard(&story.events[..=second]), heard(&story.events[second..]));
    first.apply(&survivors_event(ROOT, &[]), START + 1200, "successor");
    let whole = first.unite(last).unite(recorded(&story));
    assert_holds!(whole.into_snapshot(0), { "steps": [{ "tokens": { "total": 135 } }] });
}

#[test]
fn a_step_after_a_kill_in_the_pause_before_a_retry_continues_nothing() {
    let mut story = Story::new(true);
    story.prompt("port").step().wait(100).refuse("busy", 1000);
    let (mut tree, heard) = (recorded(&story), story.events.len());
    story.wait(120_000).prompt("go on").step().wait(100).finish(100).idle();
    fold(&mut tree, &story.events[heard..]);
    assert_holds!(tree.into_snapshot(0), { "steps": [{ "status": "aborted" }, { "round": 2, "status": "completed" }] });
}

#[test]
fn a_compaction_whose_start_was_missed_is_one_step_of_its_own() {
    let compactions = [(1000, 700), (5000, 900)].map(|(at, input)| {
        let (time, tokens) = (json!({ "created": START + at }), json!({ "input": input, "output": 0 }));
        json!({ "id": format!("msg{at}"), "type": "compaction", "time": time, "tokens": tokens })
    });
    for first_end in ["session.compaction.ended", "session.compaction.failed"] {
        let mut story = Story::new(true);
        story.wait(1000).emit("session.compaction.started", json!({}));
        story.wait(500).emit(first_end, json!({ "tokens": compactions[0]["tokens"] }));
        story.wait(4000).emit("session.compaction.ended", json!({ "tokens": compactions[1]["tokens"] })).idle();
        for tree in [recorded(&story), recorded(&story).unite(imported(&compactions))] {
            assert_holds!(tree.into_snapshot(0), { "steps": [{ "tokens": { "total": 700 } }, { "tokens": { "total": 900 } }] });
        }
    }
}
