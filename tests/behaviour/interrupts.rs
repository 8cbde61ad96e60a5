//! The interrupts that 1.x doesn't announce, and the ends of work that look like them.

use metrics_core::tree::Tree;
use serde_json::json;

use crate::assert_holds;
use crate::story::{Story, fold};

/// A turn up to the end of a step that called `tool`.
fn after_calling(tool: &str) -> Story {
    let mut story = Story::new(false);
    story.prompt("port").step().wait(100).call("call", tool, &json!({})).wait(100).result("call", "ok", None);
    story.finish_for("tool-calls", &json!({ "input": 100, "output": 10 }), 0.25).wait(10);
    story
}

#[test]
fn an_interrupt_in_the_pause_before_a_retry_aborts_the_step_and_keeps_the_quota() {
    let mut story = after_calling("bash");
    story.step().wait(100).refuse("hour allocated quota exceeded.", 60_000).wait(5000).close_unanswered().idle();
    assert_holds!(story.snapshot(), {
        "status": "aborted",
        "steps": [{ "status": "completed" }, { "status": "aborted", "tokens": null }],
        "digest": { "stopCause": "unanswered", "quota": { "provider": "mock" } },
    });
}

#[test]
fn an_interrupt_between_two_steps_aborts_the_round_even_across_a_checkpoint() {
    let mut story = after_calling("bash");
    let (mut tree, _) = Tree::restore(story.snapshot()).unwrap();
    let heard = story.events.len();
    fold(&mut tree, &story.idle().idle().events[heard..]);
    assert_holds!(tree.into_snapshot(0), { "status": "aborted", "steps": [{ "status": "completed" }] });

    story.wait(1000).prompt("go on").step().wait(100).finish(10).idle();
    assert_holds!(story.snapshot(), { "rounds": [{ "status": "aborted" }, { "status": "completed" }] });
}

#[test]
fn an_interrupt_before_the_first_step_aborts_the_round() {
    assert_holds!(Story::new(false).prompt("port").wait(100).idle().snapshot(), { "status": "aborted", "steps": [] });
}

#[test]
fn kilo_goes_idle_to_take_up_a_queued_prompt() {
    let mut story = after_calling("bash");
    story.prompt("and the tests").idle().wait(10).step().wait(100).finish(10).idle();
    assert_holds!(story.snapshot(), { "rounds": [{ "status": "completed" }, { "status": "completed" }] });
}

#[test]
fn a_step_that_finishes_twice_ends_as_it_did_last() {
    assert_holds!(after_calling("bash").finish(10).idle().snapshot(), { "status": "completed" });
}

#[test]
fn a_tool_that_closes_the_turn_is_no_interrupt() {
    for tool in ["StructuredOutput", "plan_exit"] {
        assert_holds!(after_calling(tool).idle().snapshot(), { "status": "completed" });
    }
}

#[test]
fn an_earlier_step_that_is_sent_again_says_nothing_of_the_turn() {
    let mut story = after_calling("bash");
    let (_, again) = story.events.last().unwrap().clone();
    story.step().wait(100).emit("message.updated", again["properties"].clone()).finish(10).idle();
    assert_holds!(story.snapshot(), { "status": "completed" });
}

#[test]
fn a_step_whose_context_was_too_long_has_failed_and_the_run_goes_on() {
    let mut story = after_calling("bash");
    let error = json!({ "name": "ContextOverflowError", "data": { "message": "prompt is too long" } });
    story.step().wait(100).emit("session.error", json!({ "error": error })).close_unanswered();
    story.wait(10).step().wait(100).finish(10).idle();
    assert_holds!(story.snapshot(), {
        "status": "completed",
        "steps": [{ "status": "completed" }, { "status": "failed" }, { "status": "completed" }],
        "failures": [{ "kind": "step-error", "message": "prompt is too long" }],
    });
}
