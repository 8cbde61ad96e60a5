//! The CSV's keys, versions and choice of runs. `__test__/clickhouse.test.mjs` loads it into a database.

use std::collections::HashSet;
use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use super::machine::{Machine, at};
use super::nights::{Job, two_nights};
use crate::assert_holds;
use crate::story::Story;

/// The named columns of each row, joined by spaces. No cell may hold a comma.
fn rows(machine: &Machine, flags: &str, names: &str) -> Vec<String> {
    let table = machine.text(&format!("export -f csv {flags}"));
    let mut lines = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let header = lines.next().unwrap();
    let places: Vec<_> = names.split(' ').map(|name| header.iter().position(|own| *own == name).unwrap()).collect();
    lines.map(|cells| places.iter().map(|place| cells[*place]).collect::<Vec<_>>().join(" ")).collect()
}

/// Monday's and Tuesday's rounds each have a step of $0.25, and then $0.50 and $1 outside steps.
fn two_batches() -> Machine {
    let (machine, mut story) = (Machine::new(), Story::starting("ses_shop", at("03-02 22:00"), true));
    for (input, cost) in [(140, 0.75), (300, 2.0)] {
        let bill = json!({ "tokens": { "input": input, "output": 0 }, "cost": cost });
        story.prompt("Go on").step().finish(100).emit("session.usage.updated", bill).idle().wait(86_400_000);
    }
    machine.record_in(&story, "/work/shop", &[("mon", at("03-02 22:00"))]);
    machine.text("label --all --since 2026-03-03 --set-batch tue");
    machine
}

#[test]
fn a_filter_chooses_runs_and_never_cuts_one() {
    let machine = two_batches();
    for table in ["sessions", "steps", "spend"] {
        let export = |flags| machine.text(&format!("export -f csv --table {table} {flags}"));
        for flags in ["--all --since 2026-03-03", "--all --until 2026-03-02", "--all --batch mon", "--batch tue"] {
            assert_eq!(export(flags), export("ses_shop"), "{table} {flags}");
        }
    }
    assert_eq!(rows(&machine, "--table steps", "batch round"), ["mon 1", "tue 2"]);
}

#[test]
fn spend_outside_steps_is_in_the_batch_and_on_the_day_that_summary_gives_it() {
    let machine = two_batches();
    assert_eq!(
        rows(&machine, "--table spend", "batch day cost_usd"),
        ["mon 2026-03-02 0.75", "tue 2026-03-02 1.0", "tue 2026-03-03 0.25"]
    );
    assert_holds!(machine.json("summary --by batch")["groups"], [{ "cost": 0.75 }, { "cost": 1.25 }]);
    assert_holds!(machine.json("summary --by day")["groups"], [{ "cost": 1.75 }, { "cost": 0.25 }]);
}

#[test]
fn keys_are_unique_where_ids_repeat_and_outlast_a_label() {
    let machine = two_nights();
    // A subagent's step has the id of its root's, and both calls of a step have one id.
    let mut run: serde_json::Value = machine.text("export tue-notes").parse().unwrap();
    run["header"]["sessionId"] = json!("twin");
    run["subagents"][0]["steps"][0] = run["steps"][0].clone();
    run["steps"][0]["tools"] = json!([run["steps"][0]["tools"][0], run["steps"][0]["tools"][0]]);
    machine.write("metrics/twin.json", &run.to_string());
    let keys = || {
        ["sessions", "steps", "tools", "errors"]
            .map(|table| rows(&machine, &format!("--all --table {table}"), "row_key"))
    };
    let before = keys();
    for keys in &before {
        assert!(keys.len() > 1 && keys.iter().collect::<HashSet<_>>().len() == keys.len(), "{keys:?}");
    }
    assert!(before[2].contains(&"twin//step4/call4#2".to_owned()));
    machine.text("label --all --set-batch other --set-job renamed");
    assert_eq!(keys(), before);
}

#[test]
fn since_takes_the_runs_that_may_have_changed() {
    let machine = two_nights();
    let then = UNIX_EPOCH + Duration::from_millis(at("03-03 23:00") as u64);
    for id in rows(&machine, "--all", "session_id") {
        for path in [machine.folders.snapshot(&id), machine.folders.event_log(&id)] {
            File::options().write(true).open(path).unwrap().set_modified(then).unwrap();
        }
    }
    let changed = || rows(&machine, "--all --changed --since 1h", "session_id outcome");
    assert_eq!(changed(), ["tue-mail stuck", "mon-mail dead"]);
    machine.text("label mon-maps --tag team=maps");
    assert_eq!(changed(), ["tue-mail stuck", "mon-maps green", "mon-mail dead"]);
}

#[test]
fn an_old_run_that_has_changed_is_left_to_those_who_ask_for_changes() {
    let machine = Machine::new();
    machine.record(Job::new("mon-maps", "03-02 22:00").end("Done."));
    machine.text("label mon-maps --tag team=maps");
    assert!(rows(&machine, "--all --since 1h", "session_id").is_empty());
    assert_eq!(rows(&machine, "--all --changed --since 1h", "session_id").len(), 1);
    assert_eq!(machine.run("export --all -f csv --changed --since 2999-01-01").stderr, "");
}
