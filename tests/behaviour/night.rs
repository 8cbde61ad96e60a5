//! Outcomes, a session's own labels, recurring errors, and why two runs differ.

use std::sync::Arc;

use metrics_core::labels::Labels;
use metrics_core::night::conditions::{Condition, Conditions, Difference};
use metrics_core::night::errors;
use metrics_core::night::split::{Profile, Split};
use metrics_core::price::{OwnPrice, Prices};
use metrics_core::snapshot::{MetricsOutput, Rates, Status, Step, StepKind, Tokens, ToolCall, ToolStatus, Usage};
use metrics_core::{upgrade, why};
use metrics_store::head::Head;
use metrics_store::runs::{Outcome, Run, State};
use serde_json::json;

use crate::assert_holds;
use crate::story::{START, Story, on_both};

const HVIGOR: &str = "hvigorw assembleHap";
const GREEN: &str = "> hvigor BUILD SUCCESSFUL in 1 s";
const MINUTE: i64 = 60_000;

fn red(errors: &[(&str, &str)]) -> String {
    let numbered = errors.iter().zip(1..).map(|((code, message), number)| {
        format!(
            "{number} ERROR: {code} ArkTS Compiler Error\nError Message: {message} At File: /app/A.ets:{number}:1\n\n"
        )
    });
    numbered.chain(["> hvigor ERROR: BUILD FAILED in 1 s".into()]).collect::<Vec<_>>().concat()
}

fn outcome(snapshot: &MetricsOutput, now: i64) -> Outcome {
    Outcome::of(State::of(&Head::of(snapshot), now), &snapshot.digest)
}

#[test]
fn the_worse_of_the_last_build_and_the_last_hvigor_build_decides() {
    let failing = red(&[("10505001", "Cannot find name 'x'.")]);
    let (broken, fixed, tests) = ((HVIGOR, &*failing, 1), (HVIGOR, GREEN, 0), ("cargo build", "Finished", 0));
    for (builds, expected) in [
        (vec![], Outcome::Done),
        (vec![broken, fixed], Outcome::Green),
        (vec![fixed, broken], Outcome::Red),
        (vec![broken, tests], Outcome::Red),
        (vec![fixed, ("cargo build", "error: no", 101)], Outcome::Red),
        (
            vec![fixed, ("hvigorw assembleHap | head -1", "> hvigor UP-TO-DATE :entry:default@PreBuild", 0)],
            Outcome::Done,
        ),
    ] {
        on_both(|story| {
            story.prompt("go");
            for (command, output, exit) in &builds {
                story.shell(command, output, *exit);
            }
            story.step().finish(10).idle();
            assert_eq!(outcome(&story.snapshot(), START), expected, "{builds:?}");
        });
    }
}

#[test]
fn a_command_is_stuck_by_its_silence_and_not_by_its_length() {
    let (mut story, input) = (Story::new(false), json!({ "command": HVIGOR }));
    story.prompt("go").step().call("build", "bash", &input);
    assert_eq!(outcome(&story.snapshot(), START + 30 * MINUTE), Outcome::Stuck);

    // 1.x announces the call again whenever it prints.
    let mut printed = story.events.last().unwrap().1.clone();
    (printed["id"], printed["properties"]["time"]) = ("later".into(), (START + 25 * MINUTE).into());
    story.events.push((START + 25 * MINUTE, printed));
    let snapshot = story.snapshot();
    assert_holds!(snapshot.activity, [{ "target": HVIGOR, "since": START, "heardAt": START + 25 * MINUTE }]);
    assert_eq!(
        [30, 36].map(|minutes| outcome(&snapshot, START + minutes * MINUTE)),
        [Outcome::Running, Outcome::Stuck]
    );
}

#[test]
fn a_loop_needs_the_same_calls_with_the_same_results() {
    on_both(|story| {
        story.prompt("go").shell("ls", "first", 0);
        for _ in 0..2 {
            story.shell("cat a", "a", 0).shell("cat b", "b", 0);
        }
        assert!(story.snapshot().digest.r#loop.is_none());
        story.shell("cat a", "a", 0).shell("cat b", "b", 0).step();
        assert_holds!(story.snapshot().digest.r#loop, { "times": 3, "calls": [{ "target": "cat a" }, { "target": "cat b" }] });
        story.finish(1).shell("cat a", "changed", 0).step();
        assert!(story.snapshot().digest.r#loop.is_none());
    });
}

#[test]
fn a_pending_permission_waits_until_now() {
    on_both(|story| {
        let snapshot = story.prompt("go").step().call("rm", "bash", &json!({})).wait(500).ask("rm").snapshot();
        let shown = Run { snapshot, state: State::Stuck }.up_to(START + 500 + MINUTE).snapshot;
        assert_holds!(shown, {
            "permissions": [{ "waitMs": MINUTE }],
            "waitBreakdown": { "total": { "permissionMs": MINUTE, "toolMs": 500 } },
            "rounds": [{ "duration": 500 + MINUTE }],
            "steps": [{ "tools": [{ "duration": 500 + MINUTE, "waitMs": MINUTE }] }],
        });
    });
}

#[test]
fn a_session_brings_its_labels_in_metadata_or_else_in_its_title() {
    on_both(|story| {
        story.prompt("go");
        story.describe("session.renamed", json!({ "title": "Port [x] it [batch=monday job=notes variant=b]" }));
        assert_holds!(story.snapshot().header, { "batch": "monday", "job": "notes", "tags": { "variant": "b" } });
        let metadata =
            json!({ "job": "another tool's", "metrics": { "job": "笔记", "tags": { "try": 2, "deep": {} } } });
        story.describe("session.metadata.updated", json!({ "metadata": metadata }));
        story.describe("session.renamed", json!({ "title": "A title that the model made up" }));
        let header = story.snapshot().header;
        assert_eq!(
            json!([header.batch, header.job, header.tags]),
            json!(["monday", "笔记", { "try": "2", "variant": "b" }])
        );
    });
    for title in ["Fix a[i=0]", "[WIP job=x]", "[job=]", "[job=open"] {
        assert_eq!(Labels::in_title(title), None, "{title}");
    }
}

#[test]
fn errors_share_the_cost_of_their_fix_cycles() {
    let mut story = Story::new(false);
    let (name, any) = (("10505001", "Cannot find name 'x'."), ("10605008", "Use explicit types."));
    // Each step costs 0.25, and the one that runs the first failing build was paid for before.
    story.prompt("go").shell(HVIGOR, &red(&[name, name, any]), 1).shell("edit", "", 0).shell(HVIGOR, &red(&[name]), 1);
    story.shell("edit", "", 0).shell(HVIGOR, GREEN, 0).shell("ls", "", 0).idle();
    let mut snapshot = story.snapshot();
    let found = |snapshot: &MetricsOutput| {
        let errors = errors::of_run(snapshot, Prices::default());
        json!(
            errors
                .iter()
                .map(|error| json!([error.code, error.message, error.count, error.list_cost]))
                .collect::<Vec<_>>()
        )
    };
    let expected = json!([[name.0, name.1, 3, 0.75], [any.0, any.1, 1, 0.25]]);
    assert_eq!(found(&snapshot), expected);

    // Format 1 has only codes and previews.
    snapshot.builds.iter_mut().for_each(|build| build.errors.clear());
    (snapshot.header.format_version, snapshot.digest.spend) = (0, None);
    upgrade::snapshot(&mut snapshot);
    assert_eq!(found(&snapshot), expected);
}

#[test]
fn errors_without_a_code_are_told_apart_by_their_words() {
    let mut story = Story::new(false);
    let missing =
        |path| format!("ninja: error: '{path}', needed by 'libentry.so', missing and no known rule to make it");
    story.prompt("go");
    for error in
        [missing("C:/a/libs/x86_64/libz.so"), missing("/b/arm64/libm.so"), "ld.lld: error: undefined symbol: f".into()]
    {
        story.shell(HVIGOR, &format!("{error}\n> hvigor ERROR: BUILD FAILED in 1 s"), 1);
    }
    let counts: Vec<u64> =
        errors::of_run(&story.snapshot(), Prices::default()).iter().map(|error| error.count).collect();
    assert_eq!(counts, [2, 1]);
}

/// A session with a perfect cache, but for the step `cold`.
#[derive(Clone, Copy)]
struct Work {
    steps: u64,
    prefix: u64,
    result: u64,
    cold: Option<u64>,
    model: &'static str,
}

const USUAL: Work = Work { steps: 20, prefix: 10_000, result: 1000, cold: None, model: "mock/cheap" };

impl Work {
    fn profile(self) -> Profile {
        let step = |index: u64| {
            let (growth, is_cold) = (self.result + 50, index == 0 || self.cold == Some(index));
            let prompt = self.prefix + index * growth;
            let written = if is_cold { prompt } else { growth };
            let call = ToolCall {
                call_id: format!("call{index}"),
                tool: "read".into(),
                status: ToolStatus::Completed,
                input: json!({ "filePath": format!("{index}.kt") }),
                output_bytes: self.result * 4,
                ..ToolCall::default()
            };
            Arc::new(Step {
                id: format!("step{index}"),
                kind: StepKind::Agent,
                status: Status::Completed,
                model: Some(self.model.into()),
                start_time: index as i64 * 1000,
                usage: Usage {
                    tokens: Some(Tokens::new(0, 50, None, Some(prompt - written), Some(written))),
                    cost: None,
                },
                tools: vec![call],
                ..Step::default()
            })
        };
        let mut snapshot = MetricsOutput { steps: (0..self.steps).map(step).collect(), ..MetricsOutput::default() };
        snapshot.totals.usage = snapshot.steps.iter().map(|step| step.usage).sum();
        let own = [("cheap", 1.0), ("dear", 3.0)].map(|(model, input)| OwnPrice {
            pattern: model.into(),
            rates: Some(Rates {
                input,
                output: 5.0 * input,
                cache_read: Some(0.1 * input),
                cache_write: Some(1.25 * input),
                ..Rates::default()
            }),
            ..OwnPrice::default()
        });
        Profile::of(&snapshot, &why::explain(&snapshot, Prices { own: &own, ..Prices::default() }))
    }
}

#[test]
fn each_cause_of_a_change_in_cost_lands_in_its_own_part() {
    let change = |a: &Profile, b: &Profile| b.list_cost().known - a.list_cost().known;
    for (changed, part) in [
        (Work { steps: 60, ..USUAL }, "steps"),
        (Work { prefix: 30_000, ..USUAL }, "prefix"),
        (Work { cold: Some(12), ..USUAL }, "cacheBreaks"),
        (Work { result: 5000, ..USUAL }, "results"),
        (Work { model: "mock/dear", ..USUAL }, "price"),
    ] {
        for [a, b] in [[USUAL, changed], [changed, USUAL]].map(|sides| sides.map(Work::profile)) {
            let split = Split::between(&a, &b).unwrap();
            let share = json!(split)[part].as_f64().unwrap() / change(&a, &b);
            assert!((split.total() - change(&a, &b)).abs() < 1e-8, "{part}: {split:?}");
            assert!((share - 1.0).abs() < 0.03, "{part}: {split:?}");
        }
    }
    let (a, b) =
        (USUAL.profile(), Work { steps: 9, prefix: 40_000, result: 300, cold: Some(4), model: "mock/dear" }.profile());
    let split = Split::between(&a, &b).unwrap();
    assert!((split.total() - change(&a, &b)).abs() < 1e-8);
    assert!(split.steps < 0.0 && split.results < 0.0 && split.prefix.min(split.cache_breaks).min(split.price) > 0.0);
    assert!(Split::between(&a, &Work { model: "mock/unpriced", ..USUAL }.profile()).is_none());
}

#[test]
fn a_system_prompt_differs_by_more_than_its_date_and_directory() {
    let conditions = |directory: &str, date: &str, rule: &str| {
        let mut snapshot = MetricsOutput::default();
        let prompt =
            format!("  Working directory: {directory}\n  Today's date: {date}\nFrom: {directory}/AGENTS.md\n{rule}");
        snapshot.system_prompts.insert("mock/alpha".into(), prompt.into());
        snapshot.header.directory = Some(directory.into());
        Conditions::of(&snapshot)
    };
    let difference = |later: Conditions| -> Option<Difference> {
        let all = conditions("/monday/app", "Mon", "Build often.").against(&later);
        all.into_iter().find(|difference| difference.what == Condition::SystemPrompt)
    };
    assert_holds!(difference(conditions("/tuesday/app", "Tue", "Build often.")), { "changed": false });
    assert_holds!(difference(conditions("/tuesday/app", "Tue", "Build once.")), {
        "changed": true, "added": ["Build once."], "removed": ["Build often."],
    });
    assert_holds!(difference(Conditions::default()), { "changed": null });
}
