use metrics_core::snapshot::{Subagent, Tokens, Usage};
use metrics_core::why::{Explanation, Source, SourceKind};
use serde_json::json;

use super::script::{INPUT_RATE, OUTPUT, OUTPUT_RATE, PREFIX, READ_RATE, Script, assert_near};
use crate::assert_holds;

#[track_caller]
fn file<'a>(explanation: &'a Explanation, name: &str) -> &'a Source {
    explanation.sources.iter().find(|source| source.target.as_deref() == Some(name)).unwrap()
}

fn of_kind(explanation: &Explanation, kind: SourceKind) -> f64 {
    explanation.sources.iter().filter(|source| source.kind == kind).map(|source| source.list_cost.known).sum()
}

#[test]
fn each_piece_pays_for_its_entry_and_for_every_later_prompt() {
    let why = Script::new().read("a", 4000).read("b", 1000).step().step().explain();
    assert_near(file(&why, "a").list_cost.known, 4000.0 * (INPUT_RATE + 2.0 * READ_RATE));
    assert_near(file(&why, "b").list_cost.known, 1000.0 * (INPUT_RATE + READ_RATE));
    assert_near(of_kind(&why, SourceKind::Prefix), PREFIX as f64 * (INPUT_RATE + 3.0 * READ_RATE));
    assert_near(of_kind(&why, SourceKind::Prompt), 100.0 * (INPUT_RATE + 3.0 * READ_RATE));
    assert_near(
        of_kind(&why, SourceKind::Output),
        OUTPUT as f64 * (4.0 * OUTPUT_RATE + 3.0 * INPUT_RATE + 3.0 * READ_RATE),
    );
    assert_holds!(file(&why, "a"), { "kind": "tool", "name": "read", "calls": 1, "tokens": 4000, "totalTokens": 12_000 });
    assert!(!why.list_cost.is_estimate && why.findings.is_empty());
}

#[test]
fn growth_decides_what_results_weigh_and_size_only_splits_it() {
    let mut script = Script::new();
    script.read("a", 3000).call("read", json!({ "filePath": "b" }), "b", 1000);
    script.context += 2000;
    let why = script.step().explain();
    assert_eq!([file(&why, "a").tokens, file(&why, "b").tokens], [4500, 1500]);
}

/// "An example in numbers" in `docs/why.md` has these figures.
#[test]
fn the_worked_example_in_the_manual_holds() {
    let mut script = Script::new();
    script.read("a.ets", 3000).call("read", json!({ "filePath": "b.ets" }), "b", 1000).context += 800;
    let why = script.step().step().explain();

    let contexts: Vec<_> = why.steps.iter().map(|step| step.context).collect();
    assert_eq!(contexts, [5100, 9950, 10_000].map(Some));
    for (step, usd) in why.steps.iter().zip([0.016_050, 0.016_830, 0.003_885]) {
        assert_near(step.list_cost.known, usd);
    }
    let expected = [
        (SourceKind::Prefix, None, 5000, 0.018_000),
        (SourceKind::Tool, Some("a.ets"), 3600, 0.011_880),
        (SourceKind::Tool, Some("b.ets"), 1200, 0.003_960),
        (SourceKind::Output, None, 150, 0.002_250),
        (SourceKind::Prompt, None, 100, 0.000_360),
        (SourceKind::Output, None, 0, 0.000_315),
    ];
    assert_eq!(why.sources.len(), expected.len());
    for (source, (kind, target, tokens, usd)) in why.sources.iter().zip(expected) {
        assert_eq!((source.kind, source.target.as_deref(), source.tokens), (kind, target, tokens));
        assert_near(source.list_cost.known, usd);
    }
    assert_near(why.list_cost.known, 0.036_765);
}

#[test]
fn reasoning_is_carried_only_where_the_next_prompt_shows_it() {
    for carried in [0, 800] {
        let mut script = Script::new();
        let usage = &mut script.read("a", 1000).last().usage;
        usage.tokens = usage.tokens.map(|tokens| Tokens::new(tokens.input, OUTPUT, Some(800), Some(0), Some(0)));
        script.context += carried;
        assert_eq!(file(&script.step().explain(), "a").tokens, 1000);
    }
}

#[test]
fn a_compaction_takes_out_all_but_the_newest() {
    let why = Script::new().read("old", 8000).read("new", 900).step().compact(1000).step().step().explain();
    assert_eq!([file(&why, "old").total_tokens, file(&why, "new").total_tokens], [2 * 8000, 3 * 900]);
    assert!(of_kind(&why, SourceKind::Compaction) > 14_000.0 * INPUT_RATE);
}

#[test]
fn pruning_takes_out_its_result() {
    let mut script = Script::new();
    script.read("kept", 3000).read("pruned", 8000).last_call().pruned_at = Some(2900);
    script.step().context -= 8000;
    let why = script.step().step().explain();
    assert_eq!([file(&why, "kept").total_tokens, file(&why, "pruned").total_tokens], [4 * 3000, 8000]);
}

#[test]
fn a_revert_takes_out_what_it_undid_and_breaks_nothing() {
    let mut script = Script::new();
    let before = script.read("kept", 3000).step().context;
    script.prompt(50).read("undone", 8000).last().reverted = true;
    script.step().last().reverted = true;
    script.context = before;
    let why = script.keep(before).prompt(4000).step().explain();
    assert_eq!([file(&why, "kept").total_tokens, file(&why, "undone").total_tokens], [4 * 3000, 8000]);
    assert!(why.findings.is_empty());
}

#[test]
fn a_recorded_prefix_is_split_into_its_parts() {
    let why = Script::recorded(&[("read", 700)]).step().explain();
    let prefix: Vec<_> = why.sources.iter().filter(|source| source.kind == SourceKind::Prefix).collect();
    assert_holds!(prefix, [{ "name": "tools", "tokens": 4700 }, { "name": "system-prompt", "tokens": 1000 }]);
}

#[test]
fn calls_inside_a_script_weigh_nothing() {
    let mut script = Script::new();
    script.step().call("execute", json!({}), "done", 200).call("read", json!({ "filePath": "a" }), "a", 20_000);
    script.last_call().call_id = "s1-0/1".into();
    script.context -= 20_000;
    let why = script.step().explain();
    let tools: Vec<_> = why.sources.iter().filter(|source| source.kind == SourceKind::Tool).collect();
    assert_holds!(tools, [{ "name": "execute", "tokens": 200 }]);
}

#[test]
fn sources_cover_subagents_and_overhead() {
    let (mut root, mut child) = (Script::new(), Script::new());
    child.read("a", 2000).step();
    root.step().call("task", json!({ "prompt": "look" }), "found", 300).step();
    root.snapshot.subagents.push(Subagent {
        session_id: "ses_child".into(),
        steps: child.snapshot.steps,
        ..Subagent::default()
    });
    root.snapshot.totals.overhead = Usage { cost: Some(0.5), ..Usage::ZERO };
    let why = root.explain();
    assert_near(file(&why, "a").list_cost.known, 2000.0 * INPUT_RATE);
    assert_near(of_kind(&why, SourceKind::Overhead), 0.5);
    assert_near(why.sessions.iter().map(|session| session.list_cost.known).sum(), why.list_cost.known - 0.5);
}

#[test]
fn a_run_without_a_price_is_explained_in_tokens() {
    let mut script = Script::new();
    let why = script.read("a", 20_000).step().keep(0).step().change_steps(|step| step.usage.cost = Some(0.0)).explain();
    assert_holds!(why.sources[0], { "target": "a", "tokens": 20_000, "totalTokens": 40_000, "listCost": null });
    assert_holds!(why.unpriced_models, { "mock/alpha": 3 });
    assert_eq!(why.findings.iter().map(|finding| finding.list_cost.usd()).collect::<Vec<_>>(), [None, None]);
    assert_eq!((why.list_cost.usd(), why.findings_cost().usd()), (None, None));
}

#[test]
fn growth_that_a_result_is_too_small_for_is_not_its_own_unless_it_is_a_picture() {
    for (name, own, unattributed) in [("a.txt", 200, 60_000), ("a.png", 60_200, 0)] {
        let mut script = Script::new();
        script.read(name, 200).context += 60_000;
        let why = script.step().explain();
        let rest = why.sources.iter().filter(|source| source.kind == SourceKind::Unattributed);
        assert_eq!((file(&why, name).tokens, rest.map(|source| source.tokens).sum::<u64>()), (own, unattributed));
    }
}

#[test]
fn the_growth_of_the_context_is_told_in_stretches_that_add_up() {
    let mut script = Script::new();
    (0..8).for_each(|step| _ = script.read(&step.to_string(), 950));
    let why = script.compact(0).step().step().explain();
    let told =
        why.context_growth.iter().map(|part| (part.first_step, part.last_step, part.peak_context, part.compactions));
    let expected = [(1, 2, 6100, 0), (3, 4, 8100, 0), (5, 6, 10_100, 0), (7, 8, 12_100, 0), (9, 11, 13_100, 1)];
    assert!(told.eq(expected.map(|(first, last, peak, compactions)| (first, last, Some(peak), compactions))));
    assert_near(why.context_growth.iter().map(|part| part.list_cost.known).sum(), why.list_cost.known);
}
