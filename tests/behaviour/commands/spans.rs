//! What belongs to a night: windows, batches, jobs, deaths and gaps.

use serde_json::json;

use super::machine::{Machine, at};
use super::nights::{GREEN, Job, RED};
use crate::assert_holds;
use crate::story::Story;

const DAY: i64 = 86_400_000;

fn spend<'a>(story: &'a mut Story, prompt: &str, usd: f64) -> &'a mut Story {
    let tokens = json!({ "input": 900, "output": 100, "reasoning": 0, "cache": { "read": 0, "write": 0 } });
    story.prompt(prompt).step().wait(1000).finish_with(&tokens, usd)
}

/// It spent $40 on 22 February, and $0.50 an hour ago.
fn resumed(is_v2: bool) -> Machine {
    let (machine, mut story) = (Machine::new(), Story::starting("mon-shop", at("02-22 07:00"), is_v2));
    spend(&mut story, "Port it", 40.0).idle().wait(10 * DAY);
    machine.record(spend(&mut story, "Go on", 0.5).idle());
    machine
}

#[test]
fn a_window_counts_only_the_steps_inside_it() {
    for machine in [false, true].map(resumed) {
        let summary = machine.json("summary --since 2026-03-04 --by day");
        assert_holds!(summary, { "cost": 0.5, "tokens": { "total": 1000 }, "groups": [{ "key": "2026-03-04" }] });
        assert_holds!(machine.json("summary --until 2026-03-01"), { "cost": 40.0 });
        assert_holds!(machine.json("summary"), { "cost": 40.5 });
        assert_holds!(machine.json("summary --since 2026-02-25 --until 2026-03-01"), { "runs": 0 });
        assert_holds!(machine.json("list --since 2026-03-04"), [{ "cost": 0.5, "outcome": "done" }]);
        let code = |limit| machine.run(&format!("check --all --since 2026-03-04 {limit}")).code;
        assert_eq!(["--max-total-cost 1", "--max-total-cost 0.4", "--max-cost 1"].map(code), [0, 1, 1]);
        let exported: serde_json::Value = machine.text("export --all --since 2026-03-04").parse().unwrap();
        assert_holds!(exported, [{ "totals": { "steps": 1, "cost": 0.5 } }]);
    }
}

#[test]
fn an_export_without_state_is_cut_too() {
    let machine = resumed(true);
    machine.text("export -o copies/metrics/");
    assert_holds!(machine.json("summary --since 2026-03-04 --metrics-dir copies/metrics"), { "cost": 0.5 });
}

#[test]
fn prune_goes_by_the_whole_run() {
    let machine = resumed(true);
    machine.text("prune --until 2026-03-01 --older-than 5d --yes");
    assert!(machine.path("events/mon-shop.log").exists());
}

#[test]
fn labelling_a_window_leaves_earlier_work_in_its_batch() {
    let machine = resumed(true);
    machine.text("label --all --since 2026-03-04 --set-batch wed");
    let groups = machine.json("summary --by batch");
    assert_holds!(groups, { "runs": 1, "groups": [{ "key": "mon", "cost": 40.0 }, { "key": "wed", "cost": 0.5 }] });
}

#[test]
fn a_resumed_job_stays_in_the_batch_in_which_it_died() {
    for is_v2 in [false, true] {
        let (machine, mut story) = (Machine::new(), Story::starting("ses_shop", at("03-02 22:00"), is_v2));
        spend(&mut story, "Port it", 40.0).step().call("rm", "bash", &json!({ "command": "rm -r build" })).ask("rm");
        let batches = [("mon", at("03-02 22:00")), ("tue", at("03-03 21:00"))];
        machine.record_in(&story, "/work/shop", &batches[..1]);
        let monday = machine.json("summary --batch mon");
        assert_holds!(monday, { "cost": 40.0, "outcomes": { "dead": 1 } });

        story.wait(DAY);
        spend(&mut story, "Go on", 0.5).shell("hvigorw assembleHap", GREEN, 0).idle();
        machine.record_in(&story, "/work/shop", &batches);
        assert_eq!(machine.json("summary --batch mon"), monday);
        assert_holds!(machine.json("list --batch mon --status dead"), [{ "batch": "mon" }]);
        assert_holds!(machine.json("diff --batch mon tue"), {
            "jobs": [{ "job": "shop", "a": { "outcome": "dead" }, "b": { "outcome": "green" }, "verdict": "better" }],
        });
        let code = |line| machine.run(line).code;
        assert_eq!(["check --all --batch mon", "check --all --batch tue --max-total-cost 5"].map(code), [1, 0]);
        machine.text("report --all --batch tue --baseline mon -o night.html");
    }
}

fn port(machine: &Machine, batch: &str, directory: &str, start: &str, build: &str) {
    let mut job = Job::new(&format!("ses{}_{batch}", directory.replace('/', "_")), start);
    machine.record_in(job.build(build).end("Done."), directory, &[(batch, 0)]);
}

#[test]
fn projects_in_folders_of_one_name_are_not_reruns() {
    let machine = Machine::new();
    port(&machine, "mon", "/notes/harmony", "03-02 22:00", RED);
    port(&machine, "mon", "/maps/harmony", "03-02 23:00", GREEN);
    port(&machine, "tue", "/notes/harmony", "03-03 22:00", GREEN);
    assert_holds!(machine.json("check --all --batch mon --require-green-build"), {
        "passed": false, "runs": [{ "job": "notes/harmony", "passed": false }, { "job": "maps/harmony" }],
    });
    assert_holds!(machine.json("diff --batch mon tue"), { "jobs": [{ "job": "notes/harmony" }], "onlyInA": ["maps/harmony"] });
    assert_holds!(machine.json("list --job maps/harmony"), [{ "outcome": "green" }]);
    assert_holds!(machine.json("summary --job harmony"), { "runs": 3 });
}

#[test]
fn an_app_pairs_across_nights_but_no_gate_rests_on_that() {
    let machine = Machine::new();
    port(&machine, "mon", "/monday/shop", "03-02 22:00", RED);
    port(&machine, "tue", "/tuesday/shop", "03-03 22:00", GREEN);
    assert_holds!(machine.json("diff --batch mon tue"), { "jobs": [{ "job": "shop", "verdict": "better" }] });
    assert_eq!(machine.run("check --all --require-green-build").code, 1);
    machine.text("label --all --set-job shop");
    assert_eq!(machine.run("check --all --require-green-build").code, 0);
}

#[test]
fn a_killed_run_waited_until_its_last_pulse_and_keeps_its_reason() {
    let (machine, mut job) = (Machine::new(), Job::new("mon-mail", "03-02 22:00"));
    job.build(RED).build(RED).build(RED).build(RED);
    machine.record(job.ask_to_delete());
    let asked = machine.json("list")[0]["endTime"].as_i64().unwrap();
    metrics_store::pulse::write(&machine.folders.live("mon-mail"), "mon-mail", asked + 60_000).unwrap();
    for _ in 0..2 {
        let listed = machine.json("list");
        assert_holds!(listed, [{ "outcome": "dead", "endTime": asked + 60_000 }]);
        let reason = listed[0]["reason"].as_str().unwrap();
        assert!(reason.contains("permission") && reason.ends_with("4 failed builds in a row"), "{reason}");
        let exported: serde_json::Value = serde_json::from_str(&machine.text("export")).unwrap();
        assert_holds!(exported, { "permissions": [{ "waitMs": 60_000 }] });
        machine.text("prune --older-than 1h --yes");
    }
}

#[test]
fn a_gap_marks_every_sum() {
    let (machine, mut story) = (Machine::new(), Story::starting("mon-shop", at("03-02 22:00"), false));
    machine.record(spend(&mut story, "Port it", 40.0).step().say("Half").idle());
    for line in ["list", "summary", "summary --by day", "show", "why"] {
        let text = machine.text(line);
        assert!(text.contains("at least $40.00"), "{line}: {text}");
    }
    assert_holds!(machine.json("summary"), { "runsWithGaps": 1, "unpricedRuns": 0 });
}

#[test]
fn a_batch_given_afterwards_keeps_its_own_work_and_overhead() {
    let (machine, mut story) = (Machine::new(), Story::starting("ses_shop", at("03-02 22:00"), true));
    let bill = |steps: u64, usd: f64| {
        let cache = json!({ "read": 0, "write": 0 });
        json!({ "cost": usd, "tokens": { "input": 950 * steps, "output": 100 * steps, "reasoning": 0, "cache": cache } })
    };
    let batches = [("first", at("03-02 22:00")), ("tue", at("03-03 21:00"))];
    spend(&mut story, "Port it", 40.0).emit("session.usage.updated", bill(1, 41.0)).idle().wait(DAY);
    machine.record_in(&story, "/work/shop", &batches[..1]);
    machine.text("label --all --set-batch mon");
    spend(&mut story, "Go on", 0.5).emit("session.usage.updated", bill(2, 43.5)).idle();
    machine.record_in(&story, "/work/shop", &batches);
    let groups = machine.json("summary --by batch");
    assert_holds!(groups, { "groups": [{ "key": "mon", "cost": 41.0 }, { "key": "tue", "cost": 2.5 }] });
}

#[test]
fn a_cost_with_a_gap_decides_no_comparison() {
    let (machine, mut story) = (resumed(false), Story::starting("tue-shop", at("03-03 22:00"), false));
    story.prompt("Port it").step().say("Half").idle();
    machine.record(spend(&mut story, "Go on", 0.5).idle());
    assert_holds!(machine.json("diff --batch mon tue"), { "jobs": [{ "basis": "undecided" }] });
}

#[test]
fn a_directory_on_a_network_share_is_found_in_any_case() {
    let (machine, mut story) = (Machine::new(), Story::starting("mon-shop", at("03-02 22:00"), false));
    machine.record_in(spend(&mut story, "Port it", 1.0).idle(), r"\\NAS\Apps\shop", &[("mon", 0)]);
    assert_holds!(machine.json(r"list --dir \\nas\apps"), [{ "sessionId": "mon-shop" }]);
    assert_eq!(machine.json(r"list --dir \\nas\app"), json!([]));
}

#[test]
fn a_job_whose_label_is_taken_away_has_its_directorys_name_again() {
    let machine = super::nights::two_nights();
    machine.text("label mon-maps --set-job atlas");
    machine.text("label mon-maps --set-job=");
    assert_eq!(machine.json("list --batch mon --job app")[0]["sessionId"], "mon-maps");
}
