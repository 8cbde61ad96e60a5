//! Files that the real agents wrote against a scripted model, with that model's bill. `npm run test:agents` records them.

use std::path::Path;

use metrics_core::snapshot::{MetricsOutput, StepKind, Usage};

use super::import_folder;
use crate::assert_holds;

const AGENTS: [&str; 3] = ["codex", "claude", "pi"];

/// The scene's runs, oldest first, which together must equal its bill.
#[track_caller]
fn scene(agent: &str, name: &str) -> Vec<MetricsOutput> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../__test__/fixtures/agents/{agent}-{name}"));
    let bill: Usage = serde_json::from_slice(&std::fs::read(folder.join("bill.json")).unwrap()).unwrap();
    let mut runs = import_folder(&folder.join("sessions"));
    runs.sort_by_key(|run| run.header.start_time);
    let spent: Usage = runs.iter().map(|run| run.totals.usage).sum();
    let dollars = |usage: Usage| usage.cost.map(|cost| format!("{cost:.9}"));
    assert_eq!((spent.tokens, dollars(spent)), (bill.tokens, dollars(bill)), "{agent}");
    for run in &runs {
        assert_holds!(run.diagnostics, { "malformedEvents": 0, "unknownEvents": {} });
    }
    runs
}

#[test]
fn a_red_build_after_a_green_one_is_kept() {
    for agent in AGENTS {
        assert_holds!(scene(agent, "builds"), [{
            "status": "completed", "header": { "title": "Build it", "titleFromPrompt": true },
            "builds": [{ "result": "success" }, { "result": "failed" }],
            "steps": [{ "tools": [{ "exitCode": 0 }] }, { "tools": [{ "exitCode": 1 }] }, { "tools": [] }],
        }]);
    }
}

#[test]
fn a_build_in_the_background_gets_its_verdict() {
    for agent in ["codex", "claude"] {
        assert_holds!(scene(agent, "background"), [{ "builds": [{ "tool": "gradle", "result": "failed" }] }]);
    }
}

#[test]
fn a_fork_pays_for_its_own_work() {
    for agent in AGENTS {
        let runs = scene(agent, "fork");
        assert_holds!(runs, [
            { "totals": { "rounds": 3, "steps": 4 } },
            { "header": { "forkedFrom": runs[0].header.session_id }, "totals": { "rounds": 1, "steps": 1 } },
        ]);
    }
}

#[test]
fn compactions_are_steps_with_tokens() {
    for run in AGENTS.into_iter().flat_map(|agent| scene(agent, "compaction")) {
        let compactions = run.steps.iter().filter(|step| step.kind == StepKind::Compaction);
        assert_eq!(compactions.map(|step| step.usage.tokens.is_some()).collect::<Vec<_>>(), [true]);
        assert_eq!(run.digest.gaps, []);
    }
}

#[test]
fn a_subagent_is_linked_to_its_call() {
    for agent in ["codex", "claude"] {
        let runs = scene(agent, "subagent");
        let child = &runs[0].steps[0].tools[0].subagent_id;
        assert_holds!(runs, [{ "subagents": [{ "sessionId": child }], "builds": [{ "result": "success" }] }, { "subagents": [] }]);
    }
}

#[test]
fn an_api_error_fails_a_run_and_a_kill_aborts_it_with_a_gap() {
    for agent in AGENTS {
        assert_holds!(scene(agent, "error"), [{ "status": "failed", "failures": [{ "kind": "step-error" }] }]);
        let killed = scene(agent, "kill");
        assert_holds!(killed, [{ "status": "aborted" }]);
        assert_eq!(killed[0].digest.gaps.len(), 1);
    }
}

#[test]
fn the_effort_is_kept_where_an_agent_notes_it() {
    for agent in ["codex", "pi"] {
        assert_holds!(scene(agent, "builds"), [{ "requests": { "setups": [{ "variant": "high" }] } }]);
    }
}
