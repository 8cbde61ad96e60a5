//! What is kept of each request, call and prompt to explain a run's cost.

use metrics_core::fact::{Detail, RecorderChange, Settings};
use metrics_core::snapshot::{MetricsOutput, Step};
use metrics_core::source::opencode::{Condenser, Event, recorder_event};
use metrics_core::tree::{Line, Tree, write_line};
use serde_json::{Value, json};

use crate::assert_holds;
use crate::story::{ROOT, START, Story, fold, on_both};

fn model() -> Value {
    json!({ "providerID": "mock", "id": "alpha" })
}

impl Story {
    fn system(&mut self, text: &str) -> &mut Self {
        self.emit("metrics.system", json!({ "model": model(), "system": [text] }))
    }

    fn offer(&mut self, names: &[&str]) -> &mut Self {
        let tools: Value = names.iter().map(|&name| (name, json!({ "description": format!("Does {name}") }))).collect();
        self.emit("metrics.tools", json!({ "tools": tools }))
    }

    /// Opens a step whose request has these fields. 1.x names a step before its request leaves, and 2.x after.
    fn step_with(&mut self, mut request: Value) -> &mut Self {
        request["model"] = model();
        if request["catalogue"].is_null() {
            request["catalogue"] = json!([]);
        }
        self.wait(100);
        if self.is_v2 {
            self.emit("metrics.request", request).step()
        } else {
            self.step().emit("metrics.params", request)
        }
    }

    fn send(&mut self, lengths: &[u64]) -> &mut Self {
        self.step_with(json!({ "lengths": lengths })).finish(100)
    }

    fn keep_only_figures(&mut self) -> &mut Self {
        let settings = Box::new(Settings { detail: Detail::Figures, ..Settings::default() });
        let attached = recorder_event(ROOT, &RecorderChange::Attached { recorder: "recorder".into(), settings });
        self.emit("metrics.recorder", attached.value["data"].clone())
    }

    /// The story as a recorder takes it in: its snapshot, and its log.
    fn record(&self) -> (MetricsOutput, Vec<u8>) {
        let (mut tree, mut condenser, mut log) = (Tree::new(ROOT), Condenser::default(), Vec::new());
        for (number, (at, event)) in (0..).zip(&self.events) {
            let event = Event::new(event.clone());
            let event = condenser.condense(&event).unwrap_or(event);
            if tree.apply(&event, *at, "recorder") {
                write_line(&mut log, &event, *at, "recorder", number);
            }
        }
        let snapshot = tree.into_snapshot(0);
        assert_eq!(snapshot.diagnostics.malformed_events, 0);
        (snapshot, log)
    }
}

fn replay(log: &[u8], skipped: usize) -> MetricsOutput {
    let mut tree = Tree::new(ROOT);
    for line in log.split_inclusive(|&byte| byte == b'\n').skip(skipped) {
        assert!(tree.replay(&Line::parse(line).unwrap()));
    }
    tree.into_snapshot(0)
}

fn system_prompt(snapshot: &MetricsOutput, step: &Step) -> String {
    let requests = &snapshot.requests;
    let setup = requests.setup(step.request.as_ref().unwrap()).unwrap();
    requests.lines_of(requests.system_prompt(setup).unwrap()).collect()
}

fn tool_names(snapshot: &MetricsOutput) -> Vec<Vec<&str>> {
    let requests = &snapshot.requests;
    let setups = snapshot.steps.iter().map(|step| requests.setup(step.request.as_ref().unwrap()).unwrap());
    setups.map(|setup| requests.tools_of(setup).unwrap().map(|tool| tool.name.as_str()).collect()).collect()
}

fn instructions(topic: &str) -> String {
    let rule = |number| format!("Rule {number} of {topic}: do the work well, and say what you did.\n\n");
    (0..200).map(rule).collect::<Vec<_>>().concat()
}

#[test]
fn digests_follow_a_fixed_recipe_and_see_past_the_cut() {
    on_both(|story| {
        let long = |middle: &str| format!("{0}{middle}{0}", "x".repeat(5000));
        story.prompt("abc").step();
        story.call("a", "grep", &json!({ "b": 1, "a": "é" })).result("a", "abc", None);
        story.call("b", "grep", &json!({ "a": "é", "b": 1 })).error("b", "abc");
        story.call("c", "grep", &json!({ "a": long("1") })).result("c", &long("1"), None);
        story.call("d", "grep", &json!({ "a": long("2") })).result("d", &long("2"), None);
        let snapshot = story.finish(1).snapshot();

        // SHA-256 of "abc", from its standard.
        assert_holds!(snapshot.rounds, [{ "promptDigest": "ba7816bf8f01cfea", "promptBytes": 3 }]);
        let calls = &snapshot.steps[0].tools;
        for call in &calls[..2] {
            assert_holds!(call, { "inputDigest": "aa58fba8483623be", "inputBytes": 16, "resultDigest": "ba7816bf8f01cfea", "resultBytes": 3 });
        }
        let (c, d) = (&calls[2], &calls[3]);
        assert_eq!((&c.input, &c.output_preview, c.result_bytes), (&d.input, &d.output_preview, Some(10_001)));
        assert!(c.input_digest != d.input_digest && c.result_digest != d.result_digest);
    });
}

#[test]
fn each_session_has_its_own_prompt_and_tools_and_repeats_are_stored_once() {
    on_both(|story| {
        story.prompt("go").system("Lead.\n").offer(&["read", "task"]).send(&[2]);
        story.step_with(json!({ "lengths": [2, 9] }));
        for child in ["one", "two"] {
            story.delegate(child).system("Explore.\n").offer(&["read"]).send(&[4]).on(ROOT);
        }
        let (snapshot, _) = story.finish(1).send(&[2, 9, 30]).record();

        assert_holds!(snapshot.requests, {
            "setups": [{ "systemPrompt": 0, "toolset": 0 }, { "systemPrompt": 1, "toolset": 1 }],
            "lines": ["Lead.\n", "Explore.\n"],
            "toolsets": [[0, 1], [0]],
            "tools": [{ "name": "read", "bytes": 27 }, { "name": "task" }],
        });
        let setups: Vec<u32> = snapshot.all_steps().map(|(_, step)| step.request.as_ref().unwrap().setup).collect();
        assert_eq!(setups, [0, 0, 0, 1, 1]);
        assert_holds!(snapshot.steps[2].request, { "messages": 3, "length": 41, "rewrite": null });
        assert_holds!(snapshot.system_prompts, { "mock/alpha": "Lead.\n" });
    });
}

#[test]
fn rates_are_read_in_both_spellings() {
    let set = |input: f64, size: Option<u64>| json!({ "input": input, "output": 10.0, "cache": { "read": 0.5, "write": 0 }, "tier": size.map(|size| json!({ "size": size })) });
    let with = |more: Value| -> Value {
        set(2.0, None)
            .as_object()
            .into_iter()
            .chain(more.as_object())
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    let free = json!({ "input": 0, "output": 0, "cache": { "read": 0, "write": 0 } });
    let setup = |own: Value, other: Value| {
        let catalogue = json!([{ "providerID": "paid", "id": "alpha", "cost": other }, { "providerID": "mock", "id": "alpha", "cost": own, "contextLimit": 400_000 }]);
        let mut story = Story::new(true);
        story.step_with(json!({ "catalogue": catalogue, "variant": "high" })).record().0.requests.setups[0].clone()
    };
    let tiered = json!({ "input": 2.0, "output": 10.0, "cacheRead": 0.5, "cacheWrite": null, "tiers": [{ "above": 272_000, "input": 4.0 }] });
    for cost in [
        json!([set(4.0, Some(272_000)), set(2.0, None)]),
        with(json!({ "tiers": [set(4.0, Some(272_000))], "experimentalOver200K": set(4.0, None) })),
    ] {
        assert_holds!(setup(cost, set(9.0, None)), { "rates": tiered, "ratesFrom": null, "contextLimit": 400_000, "variant": "high" });
    }
    assert_holds!(setup(with(json!({ "experimentalOver200K": set(4.0, None) })), json!([])).rates, { "tiers": [{ "above": 200_000 }] });
    assert_holds!(setup(free.clone(), json!([set(9.0, None)])), { "rates": { "input": 9.0 }, "ratesFrom": "paid/alpha" });
    assert_holds!(setup(free, json!([])), { "rates": null, "ratesFrom": null });
}

#[test]
fn tools_that_1x_hides_are_not_counted_as_offered() {
    let rule = |permission, pattern, action| json!({ "permission": permission, "pattern": pattern, "action": action });
    let names = ["invalid", "bash", "edit", "write", "apply_patch", "webfetch", "websearch"];
    let tools: Value = names.into_iter().map(|name| (name, json!({}))).collect();
    let mut story = Story::new(false);
    for (model, rules, switches) in [
        ("gpt-5", json!([rule("bash", "rm *", "deny")]), json!({})),
        ("alpha", json!([rule("web*", "*", "deny"), rule("websearch", "*", "ask")]), json!({ "bash": false })),
        ("alpha", json!([rule("*", "*", "deny"), rule("edit", "plans/*", "allow")]), json!(null)),
    ] {
        story.emit("metrics.tools", json!({ "tools": tools, "apiModel": model, "rules": rules, "switches": switches }));
        story.send(&[1]);
    }
    story.emit("session.updated", json!({ "info": { "id": ROOT, "permission": [rule("edit", "*", "deny")] } }));
    story.emit("metrics.tools", json!({ "tools": tools, "apiModel": "alpha", "rules": [rule("*", "*", "allow")] }));
    assert_eq!(
        tool_names(&story.send(&[1]).record().0),
        [
            vec!["bash", "apply_patch", "webfetch", "websearch"],
            vec!["edit", "write", "websearch"],
            vec!["edit", "write"],
            vec!["bash", "webfetch", "websearch"],
        ]
    );
}

#[test]
fn a_change_to_earlier_messages_is_measured_and_survives_a_retry() {
    on_both(|story| {
        story.prompt("go").send(&[10, 500, 20]).step_with(json!({ "lengths": [10, 5, 20, 70] }));
        let again = json!({ "model": model(), "catalogue": [], "lengths": [10, 5, 20, 70] });
        let kind = if story.is_v2 { "metrics.request" } else { "metrics.params" };
        story.wait(10).emit(kind, again).retry(300);
        let (snapshot, _) = story.finish(1).send(&[10, 5, 20, 70, 1]).record();
        assert_holds!(snapshot.steps, [
            { "request": { "rewrite": null } },
            { "request": { "rewrite": { "kind": "edit", "keptMessages": 1, "keptLength": 10, "removedLength": 495 } } },
            { "request": { "rewrite": null } },
        ]);
    });
}

#[test]
fn pruning_marks_the_call_explains_the_next_rewrite_and_logs_no_output_again() {
    let mut story = Story::new(false);
    story.prompt("go").step_with(json!({ "lengths": [2] })).call("a", "read", &json!({})).result("a", "bulky", None);
    let mut pruned = story.events.last().unwrap().1["properties"].clone();
    pruned["part"]["state"]["time"]["compacted"] = START.into();
    story.finish(1).send(&[2, 5]).emit("message.part.updated", pruned.clone());
    pruned["part"]["messageID"] = "from before the recording".into();
    let (snapshot, log) = story.emit("message.part.updated", pruned).send(&[2, 0, 1]).send(&[2, 0, 9]).record();
    assert_holds!(snapshot.steps, [
        { "tools": [{ "prunedAt": START, "resultBytes": 5 }] },
        { "request": { "rewrite": null } },
        { "request": { "rewrite": { "kind": "pruning" } } },
        { "request": { "rewrite": { "kind": "edit" } } },
    ]);
    assert_eq!(String::from_utf8_lossy(&log).matches("bulky").count(), 1);
}

#[test]
fn a_2x_hook_that_overtakes_the_events_still_finds_its_step() {
    let mut story = Story::new(true);
    story.prompt("go").system("One.").send(&[1]).wait(50).system("Two.").send(&[1, 2]);
    story.events.sort_by_key(|(_, event)| !event["type"].as_str().unwrap().starts_with("metrics."));
    let (snapshot, _) = story.record();
    let seen = |step: &Step| (system_prompt(&snapshot, step), step.request.as_ref().unwrap().messages);
    assert_eq!(
        [seen(&snapshot.steps[0]), seen(&snapshot.steps[1])],
        [("One.".into(), Some(1)), ("Two.".into(), Some(2))]
    );
}

#[test]
fn figures_keep_digests_and_sizes_but_no_text() {
    on_both(|story| {
        let private = instructions("a private matter");
        story.keep_only_figures().prompt("abc").system(&private).send(&[3]);
        let (snapshot, _) = story.system(&format!("{private}More.")).send(&[3, 1]).record();
        assert!(!json!(snapshot).to_string().contains("private matter"));
        assert_holds!(snapshot, {
            "rounds": [{ "userMessage": "", "promptDigest": "ba7816bf8f01cfea" }],
            "requests": { "systemPrompts": [{ "bytes": private.len() }, { "bytes": private.len() + 5 }], "lines": [] },
        });
    });
}

#[test]
fn a_prompt_that_changes_daily_and_for_each_subagent_is_stored_and_logged_as_its_changes() {
    let prompt = |topic: &str, line: String| format!("{}{line}\n{}", instructions(topic), instructions("the project"));
    let mut story = Story::new(true);
    let mut expected = Vec::new();
    for day in 0..40 {
        let lead = prompt("leading", format!("Day {day}"));
        let child = prompt(["exploring", "porting"][day % 2], format!("Session {day}"));
        story.prompt("go").system(&lead).offer(&["read", "task"]).step_with(json!({ "lengths": vec![7; 200 + day] }));
        story.delegate(&format!("child{day}")).system(&child).offer(&["read"]).send(&[1]).on(ROOT).finish(1);
        expected.push((lead, child));
    }
    let (snapshot, log) = story.record();

    for (day, (lead, child)) in expected.iter().enumerate() {
        assert_eq!(system_prompt(&snapshot, &snapshot.steps[day]), *lead);
        assert_eq!(system_prompt(&snapshot, &snapshot.subagents[day].steps[0]), *child);
    }
    let public = |snapshot: MetricsOutput| json!(MetricsOutput { state: None, ..snapshot });
    assert_eq!(public(replay(&log, 0)), public(snapshot.clone()));
    assert_eq!(public(story.snapshot()), public(snapshot.clone()));
    let one_prompt = expected[0].0.len();
    let logged =
        String::from_utf8_lossy(&log).lines().filter(|line| line.contains("\"metrics.")).map(str::len).sum::<usize>();
    assert!(logged < 6 * one_prompt, "{logged} bytes logged for 80 prompts of {one_prompt}");
    assert!(json!(snapshot.requests).to_string().len() < 4 * one_prompt);
}

#[test]
fn a_log_without_its_start_leaves_unknown_what_it_only_refers_to() {
    let mut story = Story::new(true);
    story.prompt("go").system(&instructions("old")).offer(&["read"]).send(&[1, 2]);
    let start = story.events.len();
    let (whole, log) =
        story.system(&format!("New.\n{}", instructions("old"))).offer(&["read"]).send(&[1, 2, 3]).record();
    let digest = &whole.requests.system_prompts[1].digest;
    assert_holds!(replay(&log, start), {
        "steps": [{ "request": { "messages": null, "rewrite": null } }],
        "requests": { "systemPrompts": [{ "digest": digest, "stretches": [] }], "setups": [{ "toolset": null }] },
    });
}

#[test]
fn a_session_goes_on_from_its_snapshot_at_any_point() {
    on_both(|story| {
        story.prompt("go").system(&instructions("old")).offer(&["read"]).send(&[1, 2]).send(&[1, 2, 3]);
        story.system(&format!("New.\n{}", instructions("old"))).offer(&["read", "edit"]).send(&[1, 9]);
        story.system(&instructions("old")).offer(&["read"]).send(&[1, 9, 4]);
        let whole = json!(story.snapshot());
        for (before, after) in (0..story.events.len()).map(|cut| story.events.split_at(cut)) {
            let mut tree = Tree::new(ROOT);
            fold(&mut tree, before);
            let saved = serde_json::to_string(&tree.into_snapshot(0)).unwrap();
            let (mut tree, _) = Tree::restore(serde_json::from_str(&saved).unwrap()).unwrap();
            fold(&mut tree, after);
            assert_eq!(json!(tree.into_snapshot(0)), whole);
        }
    });
}

#[test]
fn text_is_changed_a_whole_prompt_at_a_time() {
    let mut story = Story::new(true);
    let mut snapshot = story.system("Key:\nfirst half\nsecond half\nEnd.").send(&[1]).snapshot();
    std::sync::Arc::make_mut(&mut snapshot.requests)
        .change_text(|text| text.replace("first half\nsecond half", "hidden"));
    assert_eq!(system_prompt(&snapshot, &snapshot.steps[0]), "Key:\nhidden\nEnd.");
    assert_eq!(snapshot.requests.lines.len(), 3);
}

#[test]
fn a_step_keeps_the_speed_tier_that_its_request_asked_for() {
    on_both(|story| {
        story.prompt("go").step_with(json!({ "speed": "priority" })).finish(100).send(&[1]);
        assert_holds!(story.record().0, { "steps": [{ "speed": "fast" }, { "speed": null }] });
    });
}
