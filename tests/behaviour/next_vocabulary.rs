//! 1.x sessions that are told in `session.next.*`.

use serde_json::{Value, json};

use crate::assert_holds;
use crate::story::Story;

fn tell(story: &mut Story, kind: &str, mut body: Value) {
    (body["assistantMessageID"], body["callID"]) = ("step".into(), "call".into());
    story.wait(100).emit(&format!("session.next.{kind}"), body);
}

fn begin(story: &mut Story) {
    tell(story, "prompted", json!({ "messageID": "prompt", "prompt": { "text": "go" } }));
    tell(story, "step.started", json!({ "agent": "build", "model": { "providerID": "mock", "id": "alpha" } }));
}

fn finish(story: &mut Story) {
    tell(story, "step.ended", json!({ "finish": "stop", "cost": 0, "tokens": { "input": 7, "output": 1 } }));
}

#[test]
fn a_session_has_its_tokens_and_waits_but_no_cost() {
    let story = &mut Story::new(false);
    story.prompt("by the old route").step().finish(65).idle();
    tell(story, "prompt.admitted", json!({}));
    begin(story);
    tell(story, "tool.input.started", json!({ "name": "bash" }));
    tell(story, "tool.called", json!({ "tool": "bash", "input": { "command": "rm x" } }));
    let source = json!({ "messageID": "step", "callID": "call" });
    story
        .emit("permission.v2.asked", json!({ "id": "ask", "action": "bash", "resources": ["rm x"], "source": source }));
    story.wait(5000).emit("permission.v2.replied", json!({ "requestID": "ask", "reply": "once" }));
    tell(story, "tool.success", json!({ "content": [{ "text": "gone" }], "structured": { "exit": 1 } }));
    finish(story);
    assert_holds!(story.snapshot(), {
        "status": "completed",
        "totals": { "rounds": 2, "tokens": { "total": 108 } },
        "steps": [{ "cost": 0.25 }, { "model": "mock/alpha", "cost": null, "firstTokenLatency": 200,
            "tools": [{ "tool": "bash", "exitCode": 1, "outputPreview": "gone", "waitMs": 5000 }] }],
        "diagnostics": { "malformedEvents": 0, "unknownEvents": {} },
    });
}

#[test]
fn an_interrupted_step_aborts_its_round() {
    let story = &mut Story::new(false);
    begin(story);
    tell(story, "text.delta", json!({ "textID": "text-0", "delta": "so far" }));
    tell(story, "step.failed", json!({ "error": { "type": "unknown", "message": "Provider turn interrupted" } }));
    assert_holds!(story.snapshot(), { "status": "aborted", "steps": [{ "status": "aborted", "text": "so far" }] });
}

#[test]
fn a_release_that_says_everything_in_both_vocabularies_is_billed_once() {
    let story = &mut Story::new(false);
    story.prompt("go").step();
    begin(story);
    finish(story);
    story.finish(65).idle();
    assert_holds!(story.snapshot().totals, { "rounds": 1, "steps": 1, "tokens": { "total": 100 } });
}
