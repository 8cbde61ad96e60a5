use metrics_core::analysis::digest;
use metrics_core::price::Prices;
use metrics_core::snapshot::{LatestFinding, Subagent};

use super::script::{OUTPUT, Script, assert_near};

fn latest(script: &Script) -> Option<LatestFinding> {
    digest(&script.snapshot, Prices::default()).latest_finding
}

fn steps(script: &mut Script, count: usize) -> &mut Script {
    (0..count).for_each(|_| _ = script.step());
    script
}

#[test]
fn the_latest_finding_is_the_newest_one_at_the_price_that_why_gives_it() {
    let mut script = Script::recorded(&[("idle_tool", 9000)]);
    assert!(latest(steps(&mut script, 300)).is_none());
    script.offer("Be long.\n", &[("idle_tool", 9000)]).keep(0).step();
    let lost = latest(&script).unwrap();
    assert_eq!((&*lost.kind, lost.cause.as_deref(), lost.is_partial), ("cache-break", Some("system-prompt"), false));

    let large = latest(script.read("big.log", 11_000).step().step()).unwrap();
    assert_eq!(large.kind, "large-output");
    for shown in [lost, large] {
        let whole = script.explain().findings.into_iter().find(|found| found.kind().into_str() == shown.kind).unwrap();
        assert_near(shown.list_cost.unwrap(), whole.list_cost.known);
        assert_eq!(shown.tokens, whole.tokens);
    }
}

#[test]
fn a_finding_lasts_for_a_hundred_steps() {
    let mut script = Script::new();
    steps(&mut script, 5).keep(0).step();
    assert!(latest(steps(&mut script, 99)).is_some());
    assert!(latest(script.step()).is_none());
}

#[test]
fn a_finding_that_may_have_begun_earlier_says_so() {
    let mut script = Script::new();
    (0..5).for_each(|_| _ = script.read("a", 300));
    assert_eq!(latest(&script).map(|found| (found.kind, found.is_partial)), Some(("repeat".into(), false)));
    (0..200).for_each(|_| _ = script.read("a", 300));
    assert!(latest(&script).unwrap().is_partial);
}

#[test]
fn a_subagent_has_findings_too_and_its_steps_do_not_hide_the_expiry_that_they_caused() {
    let (mut root, mut child) = (Script::new(), Script::new());
    steps(&mut root, 3);
    steps(child.wait(1), 150).keep(0).step();
    let steps = child.snapshot.steps;
    root.snapshot.subagents.push(Subagent { session_id: "ses_child".into(), steps, ..Subagent::default() });
    assert_eq!(latest(&root).unwrap().cause.unwrap(), "unknown");
    assert_eq!(latest(root.wait(10).keep(0).step()).unwrap().cause.unwrap(), "idle");
}

#[test]
fn the_context_is_the_last_step_that_stands_and_unknown_after_a_compaction() {
    let used = |script: &Script| digest(&script.snapshot, Prices::default()).context.map(|context| context.tokens);
    let mut script = Script::new();
    assert_eq!(used(&script), None);
    let first = script.context + OUTPUT;
    assert_eq!(used(script.read("a", 700)), Some(first));
    assert_eq!(used(script.step()), Some(first + 700 + OUTPUT));
    script.last().reverted = true;
    assert_eq!(used(&script), Some(first));
    assert_eq!(used(script.compact(0)), None);
}
