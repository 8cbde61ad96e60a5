use metrics_core::command::droid2hmos::read;
use serde_json::json;

use crate::assert_holds;
use crate::story::{Story, on_both};

#[test]
fn a_result_is_found_among_log_lines_and_in_a_fence() {
    let output = "{\"level\":\"info\"}\nstep {1 of 2}\n```json\n{\n\"status\": \"failed\", \"retry\": {\"kind\": \"again\"}, \"summary\": \"two left\",\n\"evidencePath\": \"a.log\", \"evidence\": [{\"path\": \"b.png\"}, \"c.txt\"]}\n```\nbye";
    assert_holds!(read(output), { "status": "failed", "retry": { "kind": "again" }, "summary": "two left", "evidence": ["a.log", "b.png", "c.txt"] });
}

#[test]
fn a_call_that_fails_or_errors_is_one_failure_and_an_unreadable_one_is_kept() {
    on_both(|story| {
        story.prompt("go").shell("npx droid2hmos convert", r#"{"status":"failed","summary":"no"}"#, 1).step();
        story
            .call("1", "droid2hmos_verify", &json!({}))
            .error("1", "crashed")
            .call("2", "droid2hmos", &json!({}))
            .result("2", "plain words", None);
        assert_holds!(story.snapshot(), {
            "droid2hmosCalls": [{ "status": "failed", "duration": 1000 }, { "status": null }, { "status": null, "retry": null, "summary": null, "evidence": [] }],
            "failures": [{ "kind": "droid2hmos-failed", "message": "no" }, { "kind": "droid2hmos-failed", "message": "crashed" }],
        });
    });
}

#[test]
fn a_mention_or_a_similar_name_is_no_call() {
    let mut story = Story::new(false);
    for command in
        ["android2hmos convert", "grep droid2hmos README.md", "cat droid2hmos/out.json", "cd droid2hmos && ls"]
    {
        story.shell(command, r#"{"status":"ok"}"#, 0);
    }
    story.step().call("c", "android2hmos_convert", &json!({})).result("c", r#"{"status":"ok"}"#, None);
    assert!(story.snapshot().droid2hmos_calls.is_empty());
}

#[test]
fn neither_a_log_line_nor_part_of_a_cut_result_hides_a_failure() {
    for output in [r#"{"status":"starting"} Traceback"#, r#"{"status":"failed","steps":[{"status":"ok"}],"evid"#] {
        assert_holds!(Story::new(false).shell("java -jar droid2hmos.jar", output, 1).snapshot().failures, [{ "kind": "droid2hmos-failed" }]);
    }
}
