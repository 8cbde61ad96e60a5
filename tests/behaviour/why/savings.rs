//! What a change would save.

use metrics_core::snapshot::Speed;
use metrics_core::why::savings::{Change, Host, Remedy, Saving, best};
use serde_json::json;

use super::script::{Script, assert_near};

fn on(source: &str, version: &str) -> Script {
    let mut script = Script::recorded(&[]);
    script.snapshot.header.source = source.into();
    script.snapshot.header.host_version = Some(version.into());
    let setup = &mut std::sync::Arc::make_mut(&mut script.snapshot.requests).setups[0];
    (setup.context_limit, setup.output_limit) = (Some(1_000_000), Some(64_000));
    script
}

fn grown(mut script: Script, steps: usize) -> Script {
    for step in 0..steps {
        script.read(&format!("file{step}"), 2000);
    }
    script
}

fn of_kind(script: &mut Script, kind: &str) -> Option<Saving> {
    script.explain().savings().into_iter().find(|saving| saving.kind() == kind)
}

#[test]
fn a_context_that_only_grows_is_best_compacted_in_each_hosts_own_way() {
    let why = grown(on("opencode", "1.19.5"), 200).explain();
    let [saving] = &why.savings()[..] else { panic!("{:?}", why.savings()) };
    let Change::CompactAt { tokens } = saving.change else { panic!("{saving:?}") };
    assert!(why.list_cost.known * 0.25 < saving.low && saving.low < saving.high && saving.high < why.list_cost.known);
    let limit = json!({ "context": 1_000_000, "input": tokens + 20_000, "output": 64_000 });
    assert_eq!(saving.setting().unwrap()["provider"]["mock"]["models"]["alpha"]["limit"], limit);

    let fork = of_kind(&mut grown(on("deveco", "2.0.0"), 200), "compact-earlier").unwrap();
    assert_eq!((fork.setting(), fork.host.config_file()), (saving.setting(), Some("deveco.jsonc")));

    let second = of_kind(&mut grown(on("opencode", "2.2.5"), 200), "compact-earlier").unwrap();
    let Change::CompactAt { tokens } = second.change else { panic!("{second:?}") };
    assert_eq!(second.setting(), Some(json!({ "compaction": { "buffer": 1_000_000 - tokens } })));
    let other = of_kind(&mut grown(on("codex", "0.177.3"), 200), "compact-earlier").unwrap();
    assert!(other.setting().is_none() && other.knob().is_some());
}

#[test]
fn no_size_is_advised_that_comes_too_late_or_leaves_little_room() {
    assert!(grown(on("opencode", "1.19.5"), 42).explain().savings().is_empty());
    let mut heavy = on("opencode", "1.19.5");
    heavy.context += 100_000;
    let saving = of_kind(&mut grown(heavy, 200), "compact-earlier").unwrap();
    assert!(saving.change >= Change::CompactAt { tokens: 200_000 }, "{saving:?}");
}

fn waiting(mut script: Script, minutes: i64, times: usize) -> Script {
    script.read("large", 9000).step();
    for _ in 0..times {
        script.wait(minutes).keep(0).step();
    }
    script
}

#[test]
fn warming_is_advised_only_where_it_exists_and_pays() {
    let advised = |version, minutes| of_kind(&mut waiting(on("opencode", version), minutes, 4), "cache-lifetime");
    let setting = json!({ "warming": { "interval": "4 minutes", "duration": "30 minutes" } });
    assert_eq!(advised("2.2.5", 7).unwrap().setting(), Some(setting));
    assert!(advised("1.19.5", 7).is_none());
    assert!(advised("2.2.5", 45).is_none());
}

#[test]
fn a_setting_for_many_runs_counts_those_that_it_makes_dearer() {
    let helped = waiting(on("opencode", "2.2.5"), 7, 4).explain().replay;
    let harmed = waiting(on("opencode", "2.2.5"), 90, 4).explain().replay;
    let is_warming = |saving: &Saving| saving.kind() == "cache-lifetime";
    assert!(best([&helped]).iter().any(is_warming));
    assert!(!best([&helped, &harmed]).iter().any(is_warming));
    assert_near(best([&helped, &helped])[0].low, 2.0 * best([&helped])[0].low);
}

#[test]
fn the_standard_tier_saves_the_surcharge() {
    let mut script = on("codex", "0.177.3");
    script.model = "openai/gpt-5.5";
    let why = script.step().change_steps(|step| (step.speed, step.usage.cost) = (Some(Speed::Fast), None)).explain();
    let saving = &why.savings()[0];
    assert_eq!(saving.kind(), "standard-tier");
    assert_near(saving.low, why.list_cost.known * 0.6);
}

#[test]
fn large_output_promises_no_saving_and_the_cap_is_advised_only_where_it_applies() {
    for (tool, remedy) in [("grep", Remedy::SearchNarrowly), ("bash", Remedy::CapOutput)] {
        let why = on("opencode", "1.19.5").step().call(tool, json!({}), "found", 20_000).step().step().explain();
        assert_eq!(Remedy::of(&why.findings[0], Host::Opencode1), Some(remedy));
        assert!(why.savings().is_empty());
    }
}

#[test]
fn a_tool_that_another_run_calls_is_not_denied_for_all() {
    let run = || Script::recorded(&[("atlas", 3000)]);
    let idle = run().step().step().step().explain().replay;
    let using = run().step().call("atlas", json!({}), "", 50).step().step().explain().replay;
    assert_eq!(best([&idle])[0].change, Change::DropTools { pattern: "atlas".into() });
    assert!(best([&idle, &using]).is_empty());
}

#[test]
fn long_instructions_are_named() {
    let mut script = Script::new();
    script.offer(&format!("Instructions from: /app/AGENTS.md\n{}", "Keep the pages small.\n".repeat(800)), &[]);
    let saving = of_kind(script.step().step(), "smaller-prefix").unwrap();
    assert_eq!(saving.change, Change::Halve { file: Some("AGENTS.md".into()) });
}
