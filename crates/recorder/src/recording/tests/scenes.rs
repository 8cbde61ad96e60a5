//! When things are written, and single faults.

use std::time::Duration;

use metrics_core::snapshot::{MetricsOutput, Status, WaitKind};
use metrics_store::disk::Disk;
use metrics_store::runs::prune_log;
use serde_json::json;

use super::host::{Host, ROOT, TEXT};
use super::world::{Process, USUAL, World};
use crate::recording::job::Job;
use crate::recording::{Interval, Urgency};

fn on_both(scene: impl Fn(&mut World, &mut Host)) {
    for is_v2 in [false, true] {
        let mut world = World::new();
        let mut host = Host::new("host", is_v2, world.now.wall);
        scene(&mut world, &mut host);
    }
}

fn tokens(snapshot: &MetricsOutput) -> Vec<u64> {
    snapshot.steps.iter().filter_map(|step| step.usage.total_tokens()).collect()
}

fn wait(world: &mut World, process: &mut Process, seconds: u64) {
    for _ in 0..seconds * 2 {
        world.pass(500);
        process.settle(USUAL, world.now);
    }
}

/// A working session with a snapshot of a little over 1 MB, which takes the budget a little over 20 s.
fn large_session(interval: Interval) -> (World, Host, Process) {
    let mut world = World::new();
    let (mut host, mut process) = (Host::new("host", true, world.now.wall), world.start(interval, true));
    let mut prompt = host.prompt();
    prompt[0]["data"]["item"]["payload"]["text"] = "x".repeat(1_000_000).into();
    process.take([prompt, host.begin_step(1)].concat(), world.now);
    assert_eq!(world.disk.files().snapshots_written, 1);
    (world, host, process)
}

#[test]
fn snapshots_keep_to_their_budget_while_the_live_file_keeps_up() {
    let (mut world, mut host, mut process) = large_session(Interval::Budgeted);
    let before = world.disk.files().bytes_written;
    for step in 1..=30 {
        process.take([host.finish_step(step), host.begin_step(step + 1)].concat(), world.now);
        wait(&mut world, &mut process, 2);
        assert_eq!(world.disk.files().live.as_ref().unwrap().head.totals.steps, step + 1);
    }
    assert_eq!(world.disk.files().snapshots_written, 3);
    assert!(world.disk.files().bytes_written - before < 60 * 50_000);

    process.take([host.finish_step(31), host.idle()].concat(), world.now);
    assert_eq!((world.snapshot().status, world.snapshot().totals.steps), (Status::Completed, 31));
    assert!(world.disk.files().live.is_none());
    assert!(process.recording.due(USUAL).is_none());
}

#[test]
fn an_interval_that_the_user_set_is_never_stretched() {
    let (mut world, mut host, mut process) = large_session(Interval::Fixed(Duration::from_secs(3)));
    process.take(host.finish_step(1), world.now);
    wait(&mut world, &mut process, 2);
    assert_eq!(tokens(&world.snapshot()), [0; 0]);
    wait(&mut world, &mut process, 1);
    assert_eq!(tokens(&world.snapshot()), [1]);
}

#[test]
fn a_wait_that_lasts_brings_a_write_forward_and_so_does_its_end() {
    let (mut world, mut host, mut process) = large_session(Interval::Budgeted);
    let shown = |world: &World| world.snapshot().activity[0].state;
    wait(&mut world, &mut process, 3);
    process.take(host.ask("brief"), world.now);
    wait(&mut world, &mut process, 1);
    process.take(host.allow("brief"), world.now);
    wait(&mut world, &mut process, 3);
    assert_eq!(world.disk.files().snapshots_written, 1);

    process.take(host.ask("long"), world.now);
    wait(&mut world, &mut process, 2);
    assert_eq!(shown(&world), WaitKind::Permission);
    process.take(host.allow("long"), world.now);
    wait(&mut world, &mut process, 2);
    assert_eq!(shown(&world), WaitKind::Generation);
}

#[test]
fn waits_without_end_get_only_a_few_writes_ahead_of_the_budget() {
    let (mut world, mut host, mut process) = large_session(Interval::Budgeted);
    for ask in 0..30 {
        for events in [host.ask(&ask.to_string()), host.allow(&ask.to_string())] {
            process.take(events, world.now);
            wait(&mut world, &mut process, 3);
        }
    }
    assert!(world.disk.files().snapshots_written <= 180 / 20 + 5);
}

#[test]
fn events_are_logged_while_the_session_loads_and_follow_the_death_before_them() {
    on_both(|world, host| {
        let mut first = world.start(Interval::Budgeted, true);
        first.take([host.round(1), host.prompt(), host.begin_step(2)].concat(), world.now);
        world.kill(first);
        world.pass(60_000);
        host.now = world.now.wall;

        let mut second = world.start(Interval::Budgeted, true);
        second.schedule(USUAL, world.now);
        second.hear(host.round(3), world.now);
        assert!(matches!(second.jobs.front(), Some(Job::Load(_))) && second.recording.ledger().is_none());
        let logged = world.read();
        assert_eq!(tokens(&logged), [1, 3]);
        second.settle(USUAL, world.now);
        let written = world.snapshot();
        let rounds: Vec<_> = written.rounds.iter().map(|round| (round.status, round.resumed)).collect();
        assert_eq!(rounds, [(Status::Completed, false), (Status::Aborted, false), (Status::Completed, true)]);
        assert_eq!(json!(MetricsOutput { state: None, ..written }), json!(MetricsOutput { state: None, ..logged }));
    });
}

#[test]
fn an_offset_is_never_applied_to_another_log() {
    on_both(|world, host| {
        let mut first = world.start(Interval::OnlyAtIdle, true);
        first.take((1..=20).flat_map(|step| host.round(step)).collect(), world.now);
        world.kill(first);
        world.disk.remove_log().unwrap();
        let mut second = world.start(Interval::OnlyAtIdle, true);
        second.take(host.prompt().into_iter().chain((21..=50).flat_map(|step| host.step(step))).collect(), world.now);
        world.kill(second);
        assert_eq!((tokens(&world.snapshot()).len(), tokens(&world.read())), (20, (1..=50).collect()));
    });
}

#[test]
fn a_log_that_lost_its_end_loses_nothing_that_follows_and_doubles_nothing() {
    on_both(|world, host| {
        let mut first = world.start(Interval::OnlyAtIdle, true);
        first.take([host.prompt(), host.begin_step(1), host.fail(), host.round(2), host.round(3)].concat(), world.now);
        world.kill(first);
        world.disk.cut_log(3000);
        let mut second = world.start(Interval::OnlyAtIdle, true);
        second.take([host.prompt(), host.step(4), host.step(5), host.step(6)].concat(), world.now);
        world.kill(second);
        let read = world.read();
        assert_eq!((read.rounds.len(), read.failures.len(), read.steps[0].text.as_str()), (4, 1, TEXT));
        assert_eq!(tokens(&read), [2, 3, 4, 5, 6]);
    });
}

#[test]
fn a_working_recorder_puts_back_what_its_log_loses() {
    on_both(|world, host| {
        let mut process = world.start(Interval::OnlyAtIdle, true);
        process.take([host.prompt(), host.step(1)].concat(), world.now);
        world.disk.remove_log().unwrap();
        process.take(host.step(2), world.now);
        world.kill(process);
        assert_eq!(tokens(&world.read()), [1, 2]);
    });
}

#[test]
fn a_prune_in_the_middle_of_an_append_loses_nothing() {
    on_both(|world, host| {
        let (mut process, disk) = (world.start(Interval::OnlyAtIdle, true), world.disk.clone());
        process.take(host.round(1), world.now);
        world.disk.files().before_append = Some(Box::new(move || assert!(prune_log(&disk, ROOT).unwrap())));
        process.hear([host.prompt(), host.step(2)].concat(), world.now);
        world.kill(process);
        assert_eq!(tokens(&world.read()), [1, 2]);
    });
}

#[test]
fn an_append_in_the_middle_of_a_prune_loses_nothing() {
    on_both(|world, host| {
        let (mut process, now) = (world.start(Interval::OnlyAtIdle, true), world.now);
        process.take(host.round(1), now);
        let events = [host.prompt(), host.step(2)].concat();
        world.disk.files().before_removal = Some(Box::new(move || process.hear(events, now)));
        assert!(!prune_log(&world.disk, ROOT).unwrap());
        assert_eq!(tokens(&world.read()), [1, 2]);
    });
}

#[test]
fn a_prune_keeps_what_a_dead_run_was_doing_until_it_goes_on() {
    on_both(|world, host| {
        let mut first = world.start(Interval::OnlyAtIdle, true);
        first.take([host.prompt(), host.begin_step(1), host.ask("ask")].concat(), world.now);
        assert!(!prune_log(&world.disk, ROOT).unwrap());
        world.kill(first);
        assert!(prune_log(&world.disk, ROOT).unwrap());
        assert_eq!(world.snapshot().digest.died_doing[0].state, WaitKind::Permission);
        world.pass(1000);
        host.now = world.now.wall;
        world.start(Interval::OnlyAtIdle, true).take(host.round(2), world.now);
        assert!(world.snapshot().digest.died_doing.is_empty());
    });
}

#[test]
fn two_recorders_on_the_same_events_give_what_one_does() {
    for (lag, logs_events) in [(1, true), (3, true), (100, true), (1, false), (100, false)] {
        on_both(|world, host| {
            let events = [host.create(), host.round(1), host.prompt(), host.begin_step(2), host.fail()].concat();
            let events = [events, host.prompt(), host.fail(), host.prompt(), host.begin_step(3)].concat();
            let mut alone = World::new();
            let essence = |world: &World| {
                let MetricsOutput { rounds, steps, failures, totals, .. } = world.snapshot();
                json!([rounds, steps, failures, totals])
            };
            for (world, recorders) in [(&mut alone, 1), (&mut *world, 2)] {
                let mut processes: Vec<_> =
                    (0..recorders).map(|_| world.start(Interval::Budgeted, logs_events)).collect();
                for batch in events.chunks(lag) {
                    for process in &mut processes {
                        process.take(batch.to_vec(), world.now);
                    }
                }
                for process in &mut processes {
                    process.settle(Urgency::Flushing, world.now);
                }
            }
            assert_eq!(essence(world), essence(&alone), "lag {lag}, log {logs_events}");
        });
    }
}

#[test]
fn logged_lines_leave_memory_and_still_outlive_another_writers_snapshot() {
    let mut world = World::new();
    let (mut host, mut process) = (Host::new("host", true, world.now.wall), world.start(Interval::OnlyAtIdle, true));
    let bulk = json!({ "type": "session.viewed", "data": { "sessionID": ROOT, "bulk": "x".repeat(3 << 20) } });
    process.take([host.prompt(), host.step(1)].concat(), world.now);
    process.take(vec![bulk; 3], world.now);
    assert!(process.recording.own.size() < 1 << 20);

    world.start(Interval::OnlyAtIdle, true).take(Host::new("other", true, host.now).round(2), world.now);
    process.take([host.step(3), host.idle()].concat(), world.now);
    assert_eq!(tokens(&world.snapshot()), [1, 2, 3]);
}

#[test]
fn with_the_log_off_what_waits_in_memory_is_bounded() {
    let mut world = World::new();
    let (mut host, mut process) = (Host::new("host", true, world.now.wall), world.start(Interval::OnlyAtIdle, false));
    let bulk = json!({ "type": "session.viewed", "data": { "sessionID": ROOT, "bulk": "x".repeat(4 << 20) } });
    process.take([host.prompt(), host.step(1), vec![bulk.clone(); 4]].concat(), world.now);
    assert_eq!((tokens(&world.snapshot()), process.recording.own.size()), (vec![1], 0));

    world.disk.files().free_bytes = Some(0);
    process.take([host.step(2), vec![bulk; 16]].concat(), world.now);
    assert!(process.recording.own.size() < 1 << 20);
    // Another writer comes first, so that only those lines can bring the step back.
    world.disk.files().free_bytes = None;
    world.start(Interval::OnlyAtIdle, false).take(Host::new("other", true, host.now).round(3), world.now);
    process.recording.lift_backoff();
    process.settle(Urgency::Flushing, world.now);
    assert_eq!(tokens(&world.snapshot()), [1, 3, 2]);
}

#[test]
fn work_lives_on_while_another_recorder_hears_it() {
    on_both(|world, host| {
        let events = [host.prompt(), host.begin_step(1)].concat();
        let [mut first, mut second] = [(); 2].map(|()| world.start(Interval::Budgeted, true));
        first.take(events.clone(), world.now);
        second.take(events, world.now);
        world.kill(first);
        assert_eq!(world.read().status, Status::Running);
        world.kill(second);
        assert_eq!(world.read().status, Status::Aborted);
    });
}

#[test]
fn a_prune_never_trades_a_snapshot_without_a_state_for_a_shorter_log() {
    on_both(|world, host| {
        world.start(Interval::Budgeted, true).take([host.round(1), host.round(2)].concat(), world.now);
        assert!(prune_log(&world.disk, ROOT).unwrap());
        world.start(Interval::Budgeted, true).take(host.round(3), world.now);
        world.disk.put_snapshot(serde_json::to_vec(&MetricsOutput { state: None, ..world.snapshot() }).unwrap());
        assert!(prune_log(&world.disk, ROOT).is_err());
        assert_eq!(tokens(&world.snapshot()), [1, 2, 3]);
    });
}

#[test]
fn with_a_newer_snapshot_and_no_log_nothing_counts_as_saved() {
    on_both(|world, host| {
        world.start(Interval::Budgeted, false).take(host.round(1), world.now);
        let mut newer = world.snapshot();
        newer.header.format_version = 999;
        world.disk.put_snapshot(serde_json::to_vec(&newer).unwrap());
        let mut process = world.start(Interval::Budgeted, false);
        process.take(host.round(2), world.now);
        assert!(!process.recording.is_saved() && process.recording.is_held_up());
    });
}
