use serde_json::json;

use crate::assert_holds;
use crate::story::{ROOT, START, on_both};

const MINUTE: i64 = 60_000;

#[test]
fn every_millisecond_goes_to_one_cause() {
    on_both(|story| {
        story.prompt("go").wait(1).step().wait(20).retry(300).wait(40).say("a").wait(500).say("b");
        story.call("1", "bash", &json!({})).call("2", "bash", &json!({})).ask("2").wait(6000).reply("2", "once");
        story.wait(70).result("1", "", Some(0)).wait(5).result("2", "", Some(0));
        story
            .delegate("child")
            .step()
            .wait(800)
            .finish(1)
            .idle()
            .on(ROOT)
            .result("child", "", None)
            .wait(2)
            .finish(1)
            .idle();
        story.wait(90_000).prompt("again").step().wait(9).said("ok").finish(1).idle();
        let snapshot = story.snapshot();
        // Writing a call counts as output, so generation spans the first calls, which take precedence.
        assert_holds!(snapshot, {
            "waitBreakdown": { "total": {
                "permissionMs": 6000, "questionMs": 0, "retryMs": 300, "subagentMs": 800, "toolMs": 75,
                "generationMs": 500, "modelWaitMs": 69, "hostMs": 3, "idleMs": 90_000,
            } },
            "rounds": [{ "duration": 7738, "firstTokenLatency": 361 }, { "duration": 9 }],
            "steps": [
                { "retries": 1, "firstTokenLatency": 40, "tools": [{ "duration": 6070, "waitMs": 0 }, { "duration": 6075, "waitMs": 6000 }, {"duration": 800}] },
                { "firstTokenLatency": 9 },
            ],
            "taskDuration": 7746, "hangMs": 0, "failures": [],
        });
    });
}

#[test]
fn a_stalled_stream_and_a_forgotten_approval_hang_but_a_quiet_build_does_not() {
    on_both(|story| {
        story.prompt("go").step().say("a").wait(12 * MINUTE).say("b");
        story.call("build", "bash", &json!({})).wait(60 * MINUTE).result("build", "", Some(0));
        story
            .call("rm", "bash", &json!({}))
            .ask("rm")
            .wait(15 * MINUTE)
            .reply("rm", "always")
            .result("rm", "", Some(0))
            .finish(1)
            .idle();
        story.wait(87 * MINUTE).prompt("later").idle();
        assert_holds!(story.snapshot(), { "hangMs": 7 * MINUTE, "taskDuration": 80 * MINUTE, "taskRatio": 80.0 / 174.0 });
    });
}

#[test]
fn activity_says_who_waits_on_what_and_since_when() {
    on_both(|story| {
        story.prompt("go").step().wait(10).delegate("child").wait(5).step_as("explore", "alpha");
        assert_holds!(story.snapshot().activity, [{ "state": "subagent", "detail": "child", "since": START + 10 }, { "state": "modelWait", "since": START + 15 }]);
        story.wait(5).call("c", "bash", &json!({})).wait(1).ask("c");
        assert_holds!(story.snapshot().activity[1], { "sessionId": "child", "agent": "explore", "state": "permission", "detail": "bash: rm", "since": START + 21 });
    });
}

#[test]
fn a_rejection_that_ends_the_round_aborts_it_with_one_failure() {
    on_both(|story| {
        story
            .prompt("go")
            .step()
            .call("c", "bash", &json!({}))
            .ask("c")
            .wait(40)
            .reply("c", "reject")
            .error("c", "rejected")
            .finish(1)
            .idle();
        assert_holds!(story.snapshot(), {
            "status": "aborted", "steps": [{ "status": "aborted", "finish": "" }], "failures": [{ "kind": "step-aborted" }],
            "permissions": [{ "decision": "reject", "tool": "bash", "waitMs": 40 }],
        });
    });
}
