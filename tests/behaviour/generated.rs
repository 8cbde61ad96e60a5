//! What holds of any session, tried on generated ones. Seeded and quick; `PROPTEST_CASES` and `PROPTEST_RNG_SEED`
//! turn these into a fuzzer.

use metrics_core::command::build;
use metrics_core::command::droid2hmos;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::source::opencode::Event;
use metrics_core::tree::{self, Line, Tree};
use metrics_store::snapshot_file;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::story::{ROOT, Story, fold};

fn config() -> ProptestConfig {
    let given = ProptestConfig::default();
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { given.rng_seed };
    ProptestConfig { rng_seed, failure_persistence: None, ..given }
}

#[derive(Default)]
struct Worker {
    id: String,
    is_busy: bool,
    in_step: bool,
    text: String,
    /// Each with whether it awaits a permission.
    calls: Vec<(String, bool)>,
}

/// Sessions of one tree take turns, each doing something that it could do next. Returns the input tokens billed.
fn tell(story: &mut Story, moves: &[(Index, u8, i64)]) -> u64 {
    let (mut workers, mut billed) = (vec![Worker { id: ROOT.into(), ..Worker::default() }], 0);
    for (turn, (who, what, pause)) in moves.iter().enumerate() {
        let (worker, id) = (who.get_mut(&mut workers), format!("n{turn}"));
        story.wait(*pause).on(&worker.id);
        match (worker.is_busy, worker.in_step, what, worker.calls.pop()) {
            (false, ..) => {
                story.prompt("go");
                worker.is_busy = true;
            }
            (_, false, 0..=2, _) => {
                story.idle();
                worker.is_busy = false;
            }
            (_, false, ..) => {
                story.step();
                (worker.in_step, worker.text) = (true, String::new());
            }
            (.., Some((call, true))) => {
                story.reply(&call, if what % 2 == 0 { "once" } else { "reject" });
                worker.calls.push((call, false));
            }
            (_, _, 0 | 1, running) => {
                story.call(&id, "bash", &json!({ "command": "make" }));
                if *what == 1 {
                    story.ask(&id);
                }
                worker.calls.extend(running.into_iter().chain([(id, *what == 1)]));
            }
            (_, _, 2, running) => {
                story.delegate(&id);
                worker.calls.extend(running.into_iter().chain([(id.clone(), false)]));
                workers.push(Worker { id, is_busy: true, ..Worker::default() });
            }
            (_, _, 3, Some((call, _))) => _ = story.error(&call, "broken"),
            (.., Some((call, _))) => _ = story.result(&call, "out", Some(i64::from(what % 2))),
            (_, _, 3, None) if worker.text.is_empty() => _ = story.retry(pause + 1),
            (_, _, 4 | 5, None) => {
                story.say("字");
                worker.text.push('字');
            }
            (.., None) => {
                story.said(&worker.text).finish(turn as u64);
                (worker.in_step, billed) = (false, billed + turn as u64);
            }
        }
    }
    billed
}

fn sessions() -> impl Strategy<Value = (Vec<(i64, Value)>, u64)> {
    let pause = prop_oneof![5 => 1..2000_i64, 1 => Just(700_000)];
    (any::<bool>(), prop::collection::vec((any::<Index>(), 0..10_u8, pause), 1..60)).prop_map(|(is_v2, moves)| {
        let mut story = Story::new(is_v2);
        let billed = tell(&mut story, &moves);
        (story.events, billed)
    })
}

fn folded(events: &[(i64, Value)]) -> Tree {
    let mut tree = Tree::new(ROOT);
    fold(&mut tree, events);
    tree
}

fn public(tree: Tree) -> Value {
    json!(MetricsOutput { state: None, ..tree.into_snapshot(0) })
}

fn through_a_checkpoint(tree: Tree) -> Tree {
    let mut file = Vec::new();
    snapshot_file::serialise(&tree.into_snapshot(0), &mut file).unwrap();
    Tree::restore(serde_json::from_slice(&file).unwrap()).unwrap().0
}

fn assert_time_adds_up(snapshot: &MetricsOutput) {
    let breakdown = snapshot.wait_breakdown.as_ref().unwrap();
    assert!(breakdown.total.idle_ms >= 0);
    assert_eq!(breakdown.total.waits.sum() + breakdown.total.idle_ms, snapshot.header.duration());
    for (round, waits) in snapshot.rounds.iter().zip(&breakdown.rounds) {
        assert_eq!(waits.sum(), round.duration);
    }
    assert!((0.0..=1.0).contains(&snapshot.task_ratio.unwrap()));
}

/// Every value inside `value`, by its JSON pointer.
fn pointers(value: &Value, prefix: &str) -> Vec<String> {
    let members = value.as_object().into_iter().flatten();
    members.flat_map(|(key, member)| pointers(member, &format!("{prefix}/{key}"))).chain([prefix.into()]).collect()
}

fn jumble(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => select(pieces.split('¦').collect::<Vec<_>>()).prop_map(str::to_owned), 1 => ".{0,4}"];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn time_and_tokens_add_up((events, billed) in sessions()) {
        let snapshot = folded(&events).into_snapshot(0);
        assert_time_adds_up(&snapshot);
        let busy = snapshot.wait_breakdown.unwrap().total.waits.sum();
        prop_assert_eq!(snapshot.rounds.iter().map(|round| round.duration).sum::<i64>(), busy);
        prop_assert!(snapshot.rounds.windows(2).all(|pair| pair[0].end_time <= pair[1].start_time));
        prop_assert_eq!(snapshot.totals.usage.tokens.map_or(0, |tokens| tokens.input), billed);
        prop_assert_eq!(snapshot.rounds.iter().filter_map(|round| round.usage.tokens).map(|tokens| tokens.input).sum::<u64>(), billed);
    }

    /// A delta has no id of its own in the ledger; the recorder drops its repeats by the event's.
    #[test]
    fn a_repeated_event_changes_nothing((events, _) in sessions()) {
        let copies = |event: &Value| if event["type"].as_str().unwrap().contains("delta") { 1 } else { 2 };
        let twice: Vec<_> = events.iter().flat_map(|event| vec![event.clone(); copies(&event.1)]).collect();
        prop_assert_eq!(public(folded(&twice)), public(folded(&events)));
    }

    #[test]
    fn a_whole_stream_told_again_adds_no_spend((events, _) in sessions()) {
        let (once, twice) = (public(folded(&events)), public(folded(&[&events[..], &events].concat())));
        for key in ["tokens", "cost", "rounds", "steps", "toolCalls"] {
            prop_assert_eq!(&twice["totals"][key], &once["totals"][key]);
        }
    }

    #[test]
    fn a_checkpoint_and_restart_changes_nothing((events, _) in sessions(), cut: Index) {
        let (before, after) = events.split_at(cut.index(events.len() + 1));
        let mut restarted = through_a_checkpoint(folded(before));
        fold(&mut restarted, after);
        prop_assert_eq!(public(restarted), public(folded(&events)));
    }

    #[test]
    fn replaying_the_log_gives_the_live_snapshot((events, _) in sessions()) {
        let (mut live, mut replayed, mut log) = (Tree::new(ROOT), Tree::new(ROOT), Vec::new());
        for (at, value) in events {
            let event = Event::new(value);
            if live.apply(&event, at, "recorder") {
                let number = log.len() as u64;
                tree::write_line(&mut log, &event, at, "recorder", number);
            }
        }
        prop_assert!(log.split_inclusive(|&byte| byte == b'\n').all(|line| Line::parse(line).is_some_and(|line| replayed.replay(&line))));
        prop_assert_eq!(public(replayed), public(live));
    }

    #[test]
    fn damaged_and_shuffled_events_still_give_a_snapshot_to_go_on_from(
        (mut events, _) in sessions(),
        damage in prop::collection::vec(any::<(Index, Index, Index, bool)>(), 1..20),
    ) {
        let junk = [json!(null), json!(-1), json!(0), json!(9e15), json!(1e300), json!(""), json!(ROOT), json!("n1"), json!([{}]), json!({}), json!(true)];
        for (which, place, with, is_moved) in damage {
            let (index, other) = (which.index(events.len()), place.index(events.len()));
            if is_moved {
                events.swap(index, other);
            } else {
                let event = &mut events[index].1;
                let pointer = place.get(&pointers(event, "")).clone();
                *event.pointer_mut(&pointer).unwrap() = with.get(&junk).clone();
            }
        }
        assert_time_adds_up(&through_a_checkpoint(folded(&events)).into_snapshot(0));
    }

    #[test]
    fn any_build_output_has_no_more_codes_than_errors(
        output in jumble("\n¦\n¦\r¦\n> hvigor ¦\n> hvigor ERROR: ¦ERROR: ¦WARN: ¦1 ¦10605008 ¦Error Code: ¦Finished :a:b@c... after ¦Failed :a:b... ¦BUILD FAILED in ¦BUILD SUCCESSFUL¦4294967295 h ¦99999999999999999999 ms¦COMPILE RESULT:FAIL {ERROR:9}¦ld: error: x¦ArkTS:ERROR¦\x1b[31m¦[2026-01-01T00:00:00.000] [ERROR] debug-file - ¦错"),
    ) {
        if let Some(report) = build::read(&output).hvigor {
            prop_assert!(report.error_codes.values().sum::<u64>() <= report.errors && report.duration_ms.is_none_or(|ms| ms >= 0));
        }
    }

    #[test]
    fn a_droid2hmos_result_is_found_after_any_noise(noise in jumble("{¦}¦[¦\"¦:¦,¦\\¦\n¦\"status\"¦\"evidence\"¦\"x\"¦1¦```¦错")) {
        let found = droid2hmos::read(&format!("{noise}\n.\n{{\"status\":\"ok\",\"summary\":\"s\"}}"));
        prop_assert_eq!(found.status.as_deref(), Some("ok"));
    }

    #[test]
    fn any_command_line_is_one_call(command in jumble(" ¦ ¦'¦\"¦\\¦`¦$(¦)¦|¦&&¦&¦;¦\n¦<<E¦E¦>¦2>&1¦bash -c ¦cmd /c ¦npx ¦node ¦env A=1 ¦timeout 5 ¦hvigorw¦make¦codex¦--cd¦#¦错¦(¦{ ¦}¦set -e¦if ¦$?¦x=¦ = ¦echo ¦exit ¦7¦head ¦grep ¦pnpm ¦ssh h ¦-")) {
        prop_assert_eq!(Story::new(false).shell(&command, &command, 0).snapshot().totals.tool_calls, 1);
    }
}
