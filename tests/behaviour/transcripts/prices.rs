//! What a transcript tells of a step's price.

use metrics_core::price::Prices;
use serde_json::{Value, json};

use super::{import, lines};
use crate::assert_holds;

fn prompt() -> Value {
    json!({ "type": "user", "sessionId": "s", "message": { "content": "go" } })
}

fn reply(id: &str, model: &str, usage: &Value) -> Value {
    let message = json!({ "id": id, "model": model, "content": [], "stop_reason": "end_turn", "usage": usage });
    json!({ "type": "assistant", "sessionId": "s", "message": message })
}

#[test]
fn claudes_bill_is_shared_by_each_models_rates_and_each_steps_speed() {
    let records = [
        prompt(),
        reply("a", "claude-fable-5-1", &json!({ "output_tokens": 0, "cache_read_input_tokens": 100_000 })),
        reply("b", "claude-fable-5-1", &json!({ "output_tokens": 0, "cache_creation_input_tokens": 100_000 })),
        reply("c", "claude-opus-4-8", &json!({ "output_tokens": 1000, "speed": "standard" })),
        reply("d", "claude-opus-4-8", &json!({ "output_tokens": 1000, "speed": "fast" })),
        json!({ "type": "cost-state", "sessionId": "s", "modelUsage": {
            "claude-fable-5-1": { "cacheReadInputTokens": 100_000, "cacheCreationInputTokens": 100_000, "costUSD": 1.275 },
            "claude-opus-4-8": { "outputTokens": 2000, "costUSD": 0.075 },
        } }),
    ];
    assert_holds!(import(&[("s.jsonl", lines("timestamp", &records))]), [{
        "steps": [{ "cost": 0.025, "speed": null }, { "cost": 1.25 }, { "cost": 0.025, "speed": "standard" }, { "cost": 0.05, "speed": "fast" }],
        "digest": { "listCost": { "usd": 1.35, "isEstimate": false } },
    }]);
}

#[test]
fn a_codex_turn_keeps_the_tier_that_it_began_with() {
    let event = |payload: Value| json!({ "type": "event_msg", "payload": payload });
    let tier =
        |tier: Value| event(json!({ "type": "thread_settings_applied", "thread_settings": { "service_tier": tier } }));
    let used = |total: u64| {
        let counts = |input: u64| json!({ "input_tokens": input, "output_tokens": 0 });
        event(
            json!({ "type": "token_count", "info": { "total_token_usage": counts(total), "last_token_usage": counts(100_000) } }),
        )
    };
    let turn = json!({ "type": "turn_context", "payload": { "model": "gpt-5.5" } });
    let header = json!({ "type": "session_meta", "payload": { "id": "thread" } });
    let records =
        [header, tier("priority".into()), turn.clone(), tier(Value::Null), used(100_000), turn, used(200_000)];
    assert_holds!(import(&[("t.jsonl", lines("timestamp", &records))]), [{
        "steps": [{ "speed": "fast" }, { "speed": null }], "digest": { "listCost": { "usd": 1.75 } },
    }]);
}

#[test]
fn an_opening_output_count_is_a_gap_and_the_growth_is_the_models_own() {
    let usage = |written: u64| json!({ "output_tokens": 2, "cache_creation_input_tokens": written });
    let mut writing = reply("a", "claude-opus-4-6", &usage(10_000));
    writing["message"]["stop_reason"] = Value::Null;
    writing["message"]["content"] =
        json!([{ "type": "tool_use", "id": "t", "name": "Write", "input": { "content": "word ".repeat(1600) } }]);
    let mut result = prompt();
    result["message"]["content"] = json!([{ "type": "tool_result", "tool_use_id": "t", "content": "ok" }]);
    let records = [prompt(), writing, result, reply("b", "claude-opus-4-6", &usage(12_000))];
    let runs = import(&[("s.jsonl", lines("timestamp", &records))]);
    assert_holds!(&runs, [{ "digest": { "gaps": [{ "kind": "uncounted-output", "count": 1 }], "listCost": { "hasGap": true } } }]);
    let sources = metrics_core::why::explain(&runs[0], Prices::default()).sources;
    let result = sources.iter().find(|source| source.name.as_deref() == Some("Write")).unwrap();
    assert!(result.tokens < 50, "{}", result.tokens);
}

#[test]
fn a_subagent_is_counted_once_from_its_own_file_or_else_from_its_parents() {
    let mut line = reply("b", "claude-opus-4-6", &json!({ "input_tokens": 100, "output_tokens": 0 }));
    line["timestamp"] = "2026-05-01T10:00:02.000Z".into();
    let progress = json!({ "type": "progress", "data": { "type": "agent_progress", "agentId": "x", "message": line } });
    let own = reply("a", "claude-opus-4-6", &json!({ "input_tokens": 1, "output_tokens": 0 }));
    let parent = ("s.jsonl", lines("timestamp", &[prompt(), own, progress.clone(), progress]));
    assert_holds!(import(std::slice::from_ref(&parent)), [{
        "totals": { "tokens": { "input": 101 } }, "subagents": [{ "sessionId": "agent-x", "parentId": "s" }],
        "digest": { "gaps": [{ "kind": "subagents-in-part" }] },
    }]);
    (line["isSidechain"], line["agentId"]) = (true.into(), "x".into());
    let child = ("s/subagents/agent-x.jsonl", lines("timestamp", &[line]));
    assert_holds!(import(&[parent, child]), [{ "totals": { "tokens": { "input": 101 } }, "digest": { "gaps": [] } }]);
}
