use metrics_core::source::opencode::{Event, recorder_event};
use metrics_core::tree::Tree;
use serde_json::json;

use crate::assert_holds;
use crate::story::{ROOT, START, Story, fold, on_both};

#[test]
fn a_subagent_counts_in_the_round_and_in_each_ancestor() {
    on_both(|story| {
        story.prompt("go").step().delegate("child").step().delegate("grandchild").step().finish(1000).idle();
        story.on("child").result("grandchild", "", None).finish(100).idle();
        story.on(ROOT).result("child", "", None).finish(10).idle();
        assert_holds!(story.snapshot(), {
            "totals": { "tokens": { "input": 1110, "total": 1215 }, "cost": 0.75, "own": { "cost": 0.25 }, "subagents": { "cost": 0.5 }, "steps": 3, "rounds": 1 },
            "rounds": [{ "tokens": { "total": 1215 }, "steps": 3, "toolCalls": 2 }],
            "subagents": [
                { "sessionId": "child", "parentId": ROOT, "tokens": { "input": 100 }, "treeUsage": { "tokens": { "input": 1100 } } },
                { "sessionId": "grandchild", "parentId": "child", "treeUsage": { "tokens": { "input": 1000 } } },
            ],
        });
    });
}

#[test]
fn a_change_of_agent_or_model_is_a_switch() {
    on_both(|story| {
        story
            .prompt("a")
            .step_as("plan", "alpha")
            .finish(1)
            .idle()
            .wait(10)
            .prompt("b")
            .step_as("build", "beta")
            .finish(1)
            .idle();
        assert_holds!(story.snapshot().header, {
            "agent": "build", "model": "mock/beta", "job": "app", "agents": { "plan": 1, "build": 1 },
            "switches": [{ "kind": "agent", "from": "plan", "to": "build", "at": START + 10 }, { "kind": "model", "to": "mock/beta" }],
        });
    });
}

#[test]
fn unreported_usage_is_null_and_deleting_lowers_nothing() {
    on_both(|story| {
        story.prompt("go").step().say("par").say("tial");
        assert_holds!(story.snapshot(), { "status": "running", "totals": { "tokens": null, "cost": null }, "steps": [{ "text": "partial", "finish": null }] });
        story.finish(1).idle().emit("session.deleted", json!({}));
        assert_holds!(story.snapshot(), { "header": { "deleted": true }, "totals": { "cost": 0.25 } });
    });
}

#[test]
fn a_stream_may_begin_in_the_middle_of_a_step() {
    on_both(|story| {
        story.prompt("unseen").step().events.clear();
        story.say("late").finish(7).idle();
        assert_holds!(story.snapshot(), { "status": "completed", "rounds": [], "steps": [{ "text": "late", "round": null, "tokens": { "input": 7 } }] });
    });
}

#[test]
fn only_errors_that_the_host_marks_are_failures() {
    on_both(|story| {
        story
            .prompt("go")
            .shell("grep x", "", 1)
            .step()
            .call("c", "read", &json!({}))
            .error("c", "no such file")
            .finish(1)
            .idle();
        assert_holds!(story.snapshot(), {
            "totals": { "toolCalls": 2, "toolErrors": 1, "tools": { "read": { "calls": 1, "errors": 1 } } },
            "failures": [{ "kind": "tool-error", "tool": "read", "message": "no such file" }],
        });
    });
}

#[test]
fn long_tool_strings_keep_head_and_tail_and_step_text_stays_whole() {
    on_both(|story| {
        let long = format!("头{}尾", "字".repeat(5000));
        let snapshot = story
            .prompt("go")
            .step()
            .said(&long)
            .call("c", "write", &json!({ "content": long }))
            .result("c", &long, None)
            .snapshot();
        let call = &snapshot.steps[0].tools[0];
        for kept in [call.output_preview.as_str(), call.input["content"].as_str().unwrap()] {
            assert!(kept.len() <= 2048 && kept.starts_with('头') && kept.ends_with('尾'));
        }
        assert_eq!((call.output_bytes, &snapshot.steps[0].text), (15006, &long));
    });
}

#[test]
fn the_bill_of_2x_splits_into_steps_overhead_and_what_came_before() {
    let bill = |input: u64, cost: f64| json!({ "tokens": { "input": input, "output": 10, "reasoning": 5, "cache": { "read": 20, "write": 0 } }, "cost": cost });
    let mut story = Story::new(true);
    story.events.clear();
    story.emit("metrics.session", json!({ "tokens": { "input": 500, "output": 0 }, "cost": 2.0 }));
    story.prompt("go").step().finish(100).emit("session.usage.updated", bill(640, 2.75)).idle();
    assert_holds!(story.snapshot().totals, {
        "tokens": { "input": 140, "total": 175 }, "cost": 0.75,
        "overhead": { "tokens": { "total": 40 }, "cost": 0.5 }, "unrecorded": { "tokens": { "total": 500 }, "cost": 2.0 },
    });
}

#[test]
fn a_prompt_queued_on_1x_takes_over_at_its_first_step() {
    let mut story = Story::new(false);
    story.prompt("first").step().wait(100).prompt("second").wait(400).finish(1).step().wait(50).finish(2).idle();
    assert_holds!(story.snapshot().rounds, [
        { "status": "completed", "duration": 500, "queuedMs": 0, "tokens": { "input": 1 } },
        { "status": "completed", "duration": 50, "queuedMs": 400, "tokens": { "input": 2 } },
    ]);
}

#[test]
fn a_dead_recorders_step_ends_at_its_last_event() {
    on_both(|story| {
        story.prompt("go").step().wait(30).say("kept").wait(20).call("c", "bash", &json!({})).ask("c");
        let mut tree = Tree::new(ROOT);
        fold(&mut tree, &story.events);
        assert!(tree.ledger.abandoned_work(|_| false).is_none());
        let change = tree.ledger.abandoned_work(|_| true).unwrap();
        tree.apply(&recorder_event(ROOT, &change), START + 99_000, "successor");
        // 2.x, going on, says so too.
        let data = json!({ "sessionID": ROOT, "assistantMessageID": tree.ledger.root_session().steps[0].step.id, "id": "c", "error": { "type": "aborted" } });
        tree.apply(&Event::new(json!({ "type": "session.tool.failed", "data": data })), START + 99_001, "successor");
        assert_holds!(tree.into_snapshot(0), {
            "status": "aborted", "activity": [], "header": { "endTime": START + 50 }, "permissions": [{ "decision": "unanswered" }],
            "steps": [{ "status": "aborted", "finish": "", "duration": 50, "text": "kept", "tools": [{ "status": "aborted" }] }],
        });
    });
}

#[test]
fn the_plan_is_the_roots_latest_list() {
    on_both(|story| {
        let list = |second: &str| json!({ "todos": [{ "content": "a", "status": "completed" }, { "content": "b", "status": second }] });
        story.prompt("go").step().call("1", "todowrite", &list("pending")).result("1", "", None);
        story
            .call("2", "todowrite", &list("in_progress"))
            .result("2", "", None)
            .call("3", "todowrite", &list("completed"))
            .error("3", "denied");
        assert_holds!(story.snapshot().planning, { "writes": 2, "total": 2, "completed": 1, "inProgress": 1, "completionRatio": 0.5 });
    });
}

#[test]
fn a_bad_event_costs_only_itself() {
    on_both(|story| {
        story
            .prompt("go")
            .step()
            .emit("session.novelty", json!({}))
            .emit("permission.asked", json!({ "id": 7 }))
            .finish(1)
            .idle();
        assert_holds!(story.snapshot(), {
            "status": "completed", "totals": { "cost": 0.25 },
            "diagnostics": { "malformedEvents": 1, "unknownEvents": { "session.novelty": 1 } },
        });
    });
}

#[test]
fn a_lone_surrogate_is_mended_and_text_that_spells_one_is_not() {
    let event = Event::parse(r#"{"text":"cut \ud83d, spelled \\ud83d"}"#.into()).ok().unwrap();
    assert_eq!(event.value["text"], "cut \u{fffd}, spelled \\ud83d");
}
