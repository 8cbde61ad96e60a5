//! What is on the screen while jobs run: the sidebar, and `list --watch`.

use serde_json::json;

use super::machine::{Machine, at};
use super::nights::{GREEN, Job, RED, two_nights};
use crate::story::Story;

const MINUTE: i64 = 60_000;

#[track_caller]
fn assert_shows(machine: &Machine, id: &str, expected: &[&str]) {
    let lines = machine.sidebar(id);
    assert!(expected.iter().all(|line| lines.iter().any(|shown| shown == line)), "{lines:?}");
}

#[test]
fn the_sidebar_counts_down_to_the_next_try_and_is_stuck_when_the_listing_is() {
    for is_v2 in [false, true] {
        for (start, pause, line, outcome) in [
            ("03-04 07:59", 16, "Waiting|next try in 15m00s", "running"),
            ("03-04 07:45", 30, "Stuck|next try in 15m00s", "stuck"),
            ("03-04 07:58", 1, "Waiting|retry, failed 2m00s ago", "running"),
        ] {
            let (mut machine, mut story) = (Machine::new(), Story::starting("wed-maps", at(start), is_v2));
            machine.record_live(story.prompt("Port it").step().refuse("busy", pause * MINUTE));
            assert_shows(&machine, "wed-maps", &[line, "|busy"]);
            let listed = &machine.json("list")[0];
            assert_eq!(listed["outcome"], outcome);
            assert_eq!(listed["reason"].as_str().unwrap().contains("next try in 15m00s"), pause > 1);
        }
    }
}

#[test]
fn the_sidebar_counts_down_to_the_reset_of_a_quota() {
    let (mut machine, mut story) = (Machine::new(), Story::starting("wed-maps", at("03-04 07:00"), false));
    let refusal = "已达到 5 小时的使用上限。您的限额将在 2026-03-04 10:30:00 重置。";
    machine.record_live(story.prompt("Port it").step().refuse(refusal, 2000));
    assert_shows(&machine, "wed-maps", &["Waiting|quota resets in 2h30m"]);
}

#[test]
fn the_sidebar_says_that_a_busy_run_is_stuck_in_a_loop() {
    let (mut machine, mut job) = (Machine::new(), Job::new("wed-maps", "03-04 07:58"));
    for _ in 0..6 {
        job.shell("cat build.log", "pending");
    }
    machine.record_live(job.story.step());
    assert_eq!(machine.json("list")[0]["outcome"], "stuck");
    assert!(machine.sidebar("wed-maps").iter().any(|line| line.starts_with("Stuck|")));
    assert_shows(&machine, "wed-maps", &["|in a loop, 6 times"]);
}

#[test]
fn the_sidebar_shows_the_cost_and_the_limits_in_the_currency() {
    let machine = two_nights();
    let limits = json!({ "maxListCost": "¥2", "maxBatchListCost": "¥4" });
    machine.configure(json!({ "currency": { "code": "CNY", "perUsd": 8 }, "limits": limits }));
    let batch = machine.json("summary --batch mon")["listCost"].as_f64().unwrap();
    let batch = format!("Batch|{}% of ¥4.00", (batch * 8.0 / 4.0 * 100.0).floor());
    assert_shows(&machine, "mon-maps", &["Cost|¥0.51", "Limit|25% of ¥2.00", &batch]);
}

/// Of every ten jobs one is stuck, one is red, four are running and four are green. The green ones ended last.
fn night_of(jobs: usize) -> Machine {
    let mut machine = Machine::new();
    for number in 0..jobs {
        let id = format!("wed-application{number:03}");
        match number % 10 {
            3 => machine.record_live(Job::new(&id, "03-04 05:00").ask_to_delete()),
            7 => machine.record(Job::new(&id, "03-04 06:00").build(RED).end("No luck.")),
            0 | 2 | 4 | 6 => machine.record_live(Job::new(&id, "03-04 07:55").story.step()),
            _ => machine.record(Job::new(&id, "03-04 07:58").build(GREEN).end("Done.")),
        }
    }
    machine
}

#[test]
fn a_watched_screen_names_thirty_jobs_with_those_that_need_a_look_first() {
    let machine = night_of(30);
    for (lines, language) in [(24, "en"), (24, "zh"), (40, "en")] {
        let screen = machine.first_screen(&format!("list --watch --lang {language}"), lines);
        assert!(screen.lines().count() < lines, "{screen}");
        assert!((0..30).all(|number| screen.contains(&format!("application{number:03}"))), "{screen}");
        let first: Vec<_> = screen.lines().skip(1).take(6).map(|line| &line[11..14]).collect();
        assert_eq!(first, ["003", "013", "023", "007", "017", "027"], "{screen}");
        assert!(screen.lines().nth(1).unwrap().contains("(bash: rm)"), "{screen}");
        let rows = screen.lines().filter(|line| line.starts_with("application")).count();
        assert_eq!(rows == 30, lines == 40, "{screen}");
    }
    let by_name = machine.first_screen("list --watch --sort job", 40);
    assert!(by_name.lines().nth(1).unwrap().starts_with("application000"), "{by_name}");
}

#[test]
fn a_watched_screen_counts_the_jobs_that_it_has_no_room_to_name() {
    let screen = night_of(40).first_screen("list --watch", 12);
    assert!(screen.lines().count() < 12, "{screen}");
    let rows = screen.lines().filter(|line| line.starts_with("application")).count();
    let counted: usize = screen.lines().filter_map(|line| line.split(' ').next()?.parse::<usize>().ok()).sum();
    assert!(rows >= 4 && rows + counted == 40 && screen.contains("40 runs"), "{screen}");
}

#[test]
fn a_watched_screen_with_room_has_the_whole_table() {
    let machine = two_nights();
    assert_eq!(machine.first_screen("list --watch --sort recent", 24), machine.text("list"));
}
