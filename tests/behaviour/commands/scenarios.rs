//! Single facts about the commands, each on a history of its own.

use super::machine::Machine;
use super::nights::{GREEN, Job, two_nights};
use crate::assert_holds;
use metrics_core::hosts::App;

#[test]
fn a_silent_run_is_stuck_only_after_the_threshold() {
    let mut machine = Machine::new();
    machine.record_live(Job::new("wed-early", "03-04 07:45").ask_to_delete());
    machine.record_live(Job::new("wed-late", "03-04 07:55").ask_to_delete());
    assert_holds!(machine.json("list"), [
        { "job": "late", "outcome": "running", "duration": 5 * 60_000 },
        { "job": "early", "outcome": "stuck", "duration": 15 * 60_000 },
    ]);
}

#[test]
fn days_begin_at_local_midnight() {
    let machine = Machine::new();
    machine.record(Job::new("a-before", "03-01 23:50").end("Done."));
    machine.record(Job::new("a-after", "03-02 00:10").end("Done."));
    assert_holds!(machine.json("list --since 2026-03-02"), [{ "job": "after" }]);
    assert_holds!(machine.json("list --until 2026-03-01"), [{ "job": "before" }]);
    assert_holds!(machine.json("summary --by day"), { "groups": [{ "key": "2026-03-01" }, { "key": "2026-03-02" }] });
}

#[test]
fn relative_paths_start_in_the_working_directory() {
    let machine = Machine::new();
    machine.record(Job::new("mon-maps", "03-02 22:00").build(GREEN).end("Done."));
    machine.text("export -o copy.json");
    machine.text("export -f csv -o tables/");
    assert!(machine.path("tables/mon-maps.csv").is_file());
    assert_holds!(machine.json("show copy.json"), { "outcome": "green" });
}

#[test]
fn a_filter_that_matches_nothing_names_what_there_is() {
    let machine = two_nights();
    for (line, code, hint) in [
        ("list --batch wed", 0, "batches are tue, mon"),
        ("summary --batch mon --job x", 0, "jobs of that batch are chat, maps, mail, notes"),
        ("diff --batch mon wed", 2, "batches are tue, mon"),
    ] {
        let output = machine.run(line);
        assert_eq!((output.code, output.stderr.contains(hint)), (code, true), "{line}: {}", output.stderr);
    }
}

#[test]
fn prune_lists_before_it_deletes_and_takes_snapshots_only_when_asked() {
    let machine = two_nights();
    let left = || {
        ["events/mon-maps.log", "metrics/mon-maps.json", "events/tue-maps.log"].map(|path| machine.path(path).exists())
    };
    machine.text("prune --older-than 1d --snapshots");
    assert_eq!(left(), [true, true, true]);
    machine.text("prune --older-than 1d --yes");
    assert_eq!(left(), [false, true, true]);
    machine.text("prune --older-than 1d --yes --snapshots");
    assert_eq!(left(), [false, false, true]);
}

#[test]
fn the_sidebar_list_and_why_give_a_subscription_the_same_cost() {
    let machine = two_nights();
    let cost = machine.json("why mon-chat")["listCost"].as_f64().unwrap();
    assert_holds!(machine.json("list --batch mon --job chat"), [{ "listCost": cost }]);
    let panel = metrics_cli::Sidebar::new(App::OPENCODE, &machine.path(""), &machine.environment).read("mon-chat");
    assert_holds!(panel["lines"][1], { "label": "Cost       ", "text": format!("${cost:.2} (estimate)") });
}

#[test]
fn chinese_output_has_no_english_sentence_about_a_gap_or_a_stop() {
    let (machine, mut job) = (Machine::new(), Job::new("mon-maps", "03-02 22:00"));
    machine.record(job.read("a", 10).story.step().say("Half").idle());
    let (checked, listed) = (machine.run("check --max-cost 5 --lang zh"), machine.text("list --lang zh"));
    assert!(checked.code == 1 && checked.stdout.contains("1 步未报告用量"), "{}", checked.stdout);
    assert!(listed.contains("该步尚未完成，会话就已空闲"), "{listed}");
}

#[test]
fn polling_is_no_loop_for_the_listing_or_for_why() {
    for (pause, is_loop) in
        [("sleep 30", false), ("timeout /t 30", false), ("ping -n 30 127.0.0.1", false), ("pwd", true)]
    {
        let (mut machine, mut job) = (Machine::new(), Job::new("wed-maps", "03-04 07:55"));
        for _ in 0..6 {
            job.shell(pause, "").shell("cat build.log", "pending");
        }
        machine.record_live(job.story.step());
        let found =
            [machine.text("list").contains("in a loop"), machine.json("why")["findings"][0]["kind"] == "repeat"];
        assert_eq!(found, [is_loop; 2], "{pause}");
    }
}

#[test]
fn a_job_that_was_interrupted_in_a_loop_would_loop_again() {
    let (machine, mut job) = (Machine::new(), Job::new("tue-maps", "03-03 22:00"));
    for _ in 0..5 {
        job.shell("cat build.log", "pending");
    }
    machine.record(job.story.emit("session.execution.interrupted", serde_json::json!({})));
    assert_holds!(machine.json("summary")["latest"], [{ "outcome": "aborted", "wouldLoop": true }]);
}
