//! What agents print, for runs that leave no file.

use metrics_core::source::printed;
use serde_json::json;

use crate::assert_holds;

#[test]
fn a_running_total_is_a_runs_spend_only_when_the_session_is_new() {
    let codex = json!({ "type": "turn.completed", "usage": { "input_tokens": 90, "cached_input_tokens": 70, "output_tokens": 5 } });
    assert_holds!(printed::usage(&format!("noise\n{codex}\n"), false), { "tokens": { "input": 20, "total": 95 }, "cost": null });
    assert_eq!(printed::usage(&codex.to_string(), true), None);

    let models = json!({ "a": { "inputTokens": 30, "outputTokens": 3 }, "b": { "inputTokens": 7 } });
    let claude =
        json!({ "type": "result", "total_cost_usd": 0.5, "usage": { "input_tokens": 10 }, "modelUsage": models });
    assert_holds!(printed::usage(&claude.to_string(), false), { "tokens": { "total": 40 }, "cost": 0.5 });
    assert_holds!(printed::usage(&claude.to_string(), true), { "tokens": { "total": 10 }, "cost": null });
}

#[test]
fn pis_output_counts_each_message_once_and_tells_of_a_last_error() {
    let message =
        |reason: &str| json!({ "role": "assistant", "stopReason": reason, "usage": { "input": 8, "output": 2 } });
    for (reasons, has_failed) in [(["error", "stop"], false), (["toolUse", "error"], true)] {
        let [first, last] = reasons.map(|reason| json!({ "type": "message_end", "message": message(reason) }));
        let output = format!("{first}\n{last}\n{}", json!({ "type": "agent_end", "messages": reasons.map(message) }));
        assert_holds!(printed::usage(&output, false), { "tokens": { "total": 20 } });
        assert_eq!(printed::reports_failure(&output), has_failed);
        assert_eq!(printed::usage(&first.to_string(), false), None);
    }
}
