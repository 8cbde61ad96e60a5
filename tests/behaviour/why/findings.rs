use metrics_core::price::Prices;
use metrics_core::snapshot::ToolCall;
use metrics_core::why::{SourceKind, Subject, explain};
use serde_json::json;

use super::script::{INPUT_RATE, READ_RATE, Script, assert_near};
use crate::story::on_both;

const NONE: [&str; 0] = [];

/// The findings of a run that does `turn` three times, and then answers.
fn thrice(turn: impl Fn(&mut Script) -> &mut Script) -> Vec<String> {
    let mut script = Script::new();
    (0..3).for_each(|_| _ = turn(&mut script));
    script.step().findings()
}

#[test]
fn the_same_call_with_the_same_result_is_a_repeat() {
    assert_eq!(thrice(|script| script.read("a", 300)), ["repeat s2,s3"]);
    assert_eq!(thrice(|script| script.shell("npm ls", "empty")), ["repeat s2,s3"]);
    assert_eq!(thrice(|script| script.read("a", 300).edit("b")), ["repeat s3,s5"]);
    assert_eq!(Script::new().read("a", 300).read("a", 300).step().findings(), NONE);
    assert_eq!(Script::new().read("a", 3000).read("a", 3000).step().findings(), ["repeat s2"]);
}

#[test]
fn a_cycle_is_one_finding() {
    assert_eq!(thrice(|script| script.read("a", 300).shell("grep -r x .", "none")), ["repeat s3,s4,s5,s6"]);
    assert_eq!(thrice(|script| script.shell("npm i", "ok").shell("npm start", "no")), ["repeat s4,s5,s6"]);
}

#[test]
fn a_repeat_costs_its_results_and_the_steps_that_did_nothing_else() {
    let mut script = Script::new();
    script.read("a", 3000).read("a", 3000).read("a", 3000).call("read", json!({ "filePath": "b" }), "b", 100).step();
    let idle_step = script.snapshot.steps[1].usage.cost.unwrap();
    assert_near(script.explain().findings[0].list_cost.known, idle_step + 3000.0 * (2.0 * INPUT_RATE + READ_RATE));
}

#[test]
fn asking_again_is_excused_when_something_may_have_changed() {
    assert_eq!(thrice(|script| script.read("src/a.ets", 3000).edit("/app/src/a.ets")), NONE);
    assert_eq!(thrice(|script| script.shell("git status", "M a").edit("a")), NONE);
    assert_eq!(thrice(|script| script.read("a", 3000).step().prompt(10)), NONE);
    assert_eq!(thrice(|script| script.read("a", 3000).step().compact(0)), NONE);
    let mut script = Script::new();
    assert_eq!(script.read("a.ts", 3000).shell("prettier --write a.ts", "").read("a.ts", 3000).step().findings(), NONE);
}

#[test]
fn polling_is_no_repeat() {
    assert_eq!(thrice(|script| script.shell("sleep 30 && curl localhost", "down")), NONE);
    assert_eq!(thrice(|script| script.shell("Start-Sleep 5", "").shell("tail build.log", "busy")), NONE);
    assert_eq!(thrice(|script| script.shell("gh run view 7", "queued")), NONE);
    assert_eq!(thrice(|script| script.step().call("TaskOutput", json!({ "id": 1 }), "running", 50)), NONE);
    let mut script = Script::new();
    for answer in ["down", "down", "down", "up"] {
        script.shell("curl localhost", answer);
    }
    assert_eq!(script.step().findings(), NONE);
}

#[test]
fn working_a_screen_is_no_repeat_unless_it_fails() {
    assert_eq!(thrice(|script| script.shell("hdc shell uitest uiInput swipe 0 9 0 1", "No Error")), NONE);
    assert_eq!(thrice(|script| script.shell("./capture.sh", "").read("screen.png", 1500)), NONE);
    assert_eq!(thrice(|script| script.shell("hdc install app.hap", "no device").fail()), ["repeat s2,s3"]);
}

#[test]
fn old_runs_are_judged_by_their_previews_and_runs_without_text_by_their_digests() {
    let looping = |forget: fn(&mut ToolCall)| {
        let mut script = Script::new();
        script.read("a", 300).read("b", 300).read("a", 300).read("a", 300).step();
        script.change_steps(|step| step.tools.iter_mut().for_each(forget));
        if script.snapshot.steps[0].tools[0].input_digest.is_none() {
            metrics_core::upgrade::snapshot(&mut script.snapshot);
        }
        script.findings()
    };
    assert_eq!(looping(|call| (call.input_digest, call.result_digest) = (None, None)), ["repeat s3,s4"]);
    assert_eq!(looping(|call| (call.input, call.output_preview) = Default::default()), ["repeat s3,s4"]);
    assert_eq!(
        looping(|call| (call.input, call.output_preview, call.input_digest, call.result_digest) = Default::default()),
        NONE
    );
}

#[test]
fn a_large_output_costs_its_entry_and_carrying() {
    assert_eq!(Script::new().read("a", 9999).step().findings(), NONE);
    let why = Script::new().read("a", 10_000).step().step().step().explain();
    assert!(matches!(why.findings[0].subject, Subject::LargeOutput { requests: 3, .. }));
    assert_near(why.findings[0].list_cost.known, 10_000.0 * (INPUT_RATE + 2.0 * READ_RATE));
    assert_eq!(Script::new().read("a", 20_000).read("a", 20_000).step().findings(), ["large-output s1", "repeat s2"]);
}

#[test]
fn a_short_result_is_not_blamed_for_what_came_with_it() {
    let mut script = Script::new();
    script.shell("ls", "a").context += 30_000;
    assert_eq!(script.step().findings(), NONE);
}

#[test]
fn three_builds_with_one_error_are_a_stalled_fix_unless_they_get_somewhere() {
    let builds = |all: &[&[&str]]| {
        let mut script = Script::new();
        for errors in all {
            script.build(errors).edit("a");
        }
        script.findings()
    };
    assert_eq!(builds(&[&["x"], &["x"], &["x"], &[]]), ["stalled-fix s1,s2,s3,s4,s5"]);
    assert_eq!(builds(&[&["x"], &["x"], &[], &["x"]]), NONE);
    assert_eq!(builds(&[&["x"], &["y"], &["z"]]), NONE);
    assert_eq!(builds(&[&["x", "x", "x"], &["x", "x"], &["x"]]), NONE);
}

#[test]
fn recorded_builds_stall_even_when_each_waited_for_approval() {
    on_both(|story| {
        story.prompt("build it");
        for (line, call) in ["a", "b", "c"].into_iter().enumerate() {
            let output = format!("error[E0308]: mismatched types\n --> src/main.rs:{line}:5\n");
            story.step().wait(100).call(call, "bash", &json!({ "command": "cargo build" }));
            story.ask(call).wait(900).reply(call, "once").wait(500).result(call, &output, Some(101)).finish(100);
        }
        let findings = explain(&story.idle().snapshot(), Prices::default()).findings;
        assert!(matches!(&findings[0].subject, Subject::StalledBuild { failures: 3, .. }), "{findings:?}");
        assert_near(findings[0].list_cost.known, 0.75);
    });
}

#[test]
fn three_failed_edits_of_one_file_are_a_stalled_fix() {
    assert_eq!(thrice(|script| script.edit("a").fail()), ["stalled-fix s1,s2,s3"]);
    assert_eq!(thrice(|script| script.edit("a").fail().edit("a")), NONE);
    assert_eq!(Script::new().edit("a").fail().edit("b").fail().edit("c").fail().findings(), NONE);
}

#[test]
fn a_stalled_fix_costs_its_steps_less_other_findings() {
    let mut script = Script::new();
    script.build(&["x"]).read("big", 20_000).build(&["x"]).keep(0).build(&["x"]);
    let why = script.explain();
    assert_eq!(why.findings.len(), 3);
    assert_near(why.findings_cost().known, why.list_cost.known);
}

#[test]
fn a_server_that_is_never_called_costs_its_carrying() {
    let tools = [
        ("todowrite", 2500),
        ("jira_find", 1500),
        ("jira_file", 1500),
        ("docs_find", 1500),
        ("docs_get", 1500),
        ("tiny", 200),
    ];
    let why = Script::recorded(&tools).step().call("docs_get", json!({}), "", 50).step().step().explain();
    let [finding] = &why.findings[..] else { panic!("{:?}", why.findings) };
    assert!(matches!(&finding.subject, Subject::UnusedTools { server: Some(server), .. } if server == "jira"));
    assert_near(finding.list_cost.known, 3000.0 * (INPUT_RATE + 2.0 * READ_RATE));
}

#[test]
fn without_text_the_figures_stay() {
    let mut script = Script::recorded(&[]);
    script.read("secret-a", 20_000).read("secret-a", 20_000).build(&["secret"]).build(&["secret"]).build(&["secret"]);
    script.edit("secret").fail().edit("secret").fail().edit("secret").fail().offer("secret\n", &[]).keep(0).step();
    let mut why = script.explain();
    let claimed = why.findings_cost();
    why.remove_text(&str::to_uppercase);
    assert_eq!((why.findings.len(), why.findings_cost()), (5, claimed));
    assert!(!format!("{:?}{:?}", why.findings, why.sources).to_lowercase().contains("secret"));
    assert_eq!(why.sources.iter().filter(|source| source.kind == SourceKind::Tool).count(), 3);
}

#[test]
fn results_that_were_not_recorded_are_not_the_same_result() {
    for (tokens, findings) in [(0, 0), (50, 1)] {
        let mut script = Script::new();
        for _ in 0..4 {
            script.step().call("web_search", serde_json::json!({ "url": "https://example.com" }), "", tokens);
        }
        assert_eq!(script.step().findings().len(), findings);
    }
}
