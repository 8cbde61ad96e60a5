//! Single facts about the commands, each on a history of its own.

use super::machine::Machine;
use super::nights::{GREEN, Job, two_nights};
use crate::assert_holds;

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
