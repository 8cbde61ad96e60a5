use serde_json::{Value, json};

use super::{import, lines};
use crate::assert_holds;

fn claude(session: &str, id: &str, output: u64, block: &Value) -> Value {
    let usage = json!({ "input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 100, "output_tokens": output });
    json!({ "type": "assistant", "sessionId": session, "message": { "id": id, "model": "m", "content": [block], "usage": usage } })
}

#[test]
fn claude_counts_a_message_once_at_its_largest_and_finds_subagents() {
    let text = json!({ "type": "text", "text": "hi" });
    let parent = lines(
        "timestamp",
        &[
            json!({ "type": "user", "sessionId": "s", "message": { "content": "go" } }),
            claude("s", "m1", 2, &text),
            claude("s", "m1", 40, &json!({ "type": "tool_use", "id": "t", "name": "Agent", "input": {} })),
            json!({ "type": "user", "sessionId": "s", "toolUseResult": { "agentId": "x", "totalTokens": 5 }, "message": { "content": [{ "type": "tool_result", "tool_use_id": "t" }] } }),
        ],
    );
    let child = [claude("s", "m1", 40, &text), claude("s", "m2", 7, &text)].map(|mut line| {
        (line["isSidechain"], line["agentId"]) = (true.into(), "x".into());
        line
    });
    let files = [
        ("s.jsonl", parent),
        ("s/subagents/agent-x.jsonl", lines("timestamp", &child)),
        ("s/subagents/agent-x.meta.json", r#"{"agentType":"Explore"}"#.into()),
    ];
    assert_holds!(import(&files), [{
        "totals": { "tokens": { "input": 6, "output": 47, "reasoning": null, "cacheRead": 1800, "cacheWrite": 200 }, "steps": 2 },
        "steps": [{ "tools": [{ "subagentId": "agent-x" }] }], "subagents": [{ "agent": "Explore", "tokens": { "output": 7 } }],
    }]);
}

#[test]
fn a_resumed_claude_session_pays_for_copied_lines_only_when_their_origin_is_missing() {
    let [old, new] = ["aaaaaaaa-0000-4000-8000-000000000000", "bbbbbbbb-0000-4000-8000-000000000000"];
    let (first, second) = (claude(old, "m1", 1, &json!({})), claude(new, "m2", 2, &json!({})));
    let (old_name, new_name) = (format!("{old}.jsonl"), format!("{new}.jsonl"));
    let files = [
        (&*old_name, lines("timestamp", std::slice::from_ref(&first))),
        (&new_name, lines("timestamp", &[first, second])),
    ];
    assert_holds!(import(&files), [{ "totals": { "steps": 1 } }, { "header": { "sessionId": new, "forkedFrom": old }, "totals": { "steps": 1 } }]);
    assert_holds!(import(&files[1..]), [{ "totals": { "steps": 2 } }]);
}

const ORIGIN: &str = "bbbbbbbb-0000-4000-8000-000000000000";
const FORK: &str = "aaaaaaaa-0000-4000-8000-000000000000";

fn user(content: impl Into<Value>) -> Value {
    json!({ "type": "user", "sessionId": "s", "message": { "content": content.into() } })
}

fn reply(id: &str, output: u64) -> Value {
    let mut line = claude("s", id, output, &json!({ "type": "text", "text": id }));
    line["message"]["stop_reason"] = "end_turn".into();
    line
}

fn bash(id: &str, call: &str, command: &str) -> Value {
    claude("s", id, 10, &json!({ "type": "tool_use", "id": call, "name": "Bash", "input": { "command": command } }))
}

fn result(call: &str, text: &str) -> Value {
    user(
        json!([{ "type": "tool_result", "tool_use_id": call, "content": text, "is_error": text.starts_with("Exit code") }]),
    )
}

/// The bill for `responses` made by `claude`, which wrote `output` tokens in all.
fn bill(responses: u64, output: u64, cost: f64) -> Value {
    let counts = json!({
        "inputTokens": 3 * responses, "cacheReadInputTokens": 900 * responses, "cacheCreationInputTokens": 100 * responses,
        "outputTokens": output, "costUSD": cost,
    });
    json!({ "type": "cost-state", "startTime": 0, "modelUsage": { "m[1m]": counts } })
}

fn session(records: &[Value]) -> Vec<metrics_core::snapshot::MetricsOutput> {
    import(&[("s.jsonl", lines("timestamp", records))])
}

/// A file of session `id`, in which each line's uuid follows from its content.
fn file(id: &str, records: &[Value]) -> (String, String) {
    let own = |record: &Value| {
        let mut line = record.clone();
        (line["sessionId"], line["uuid"]) = (id.into(), record["message"].to_string().into());
        line
    };
    (format!("{id}.jsonl"), lines("timestamp", &records.iter().map(own).collect::<Vec<_>>()))
}

fn import_files(files: &[(String, String)]) -> Vec<metrics_core::snapshot::MetricsOutput> {
    import(&files.iter().map(|(name, text)| (name.as_str(), text)).collect::<Vec<_>>())
}

#[test]
fn copies_are_the_origins_whether_or_not_they_name_it() {
    let (shared, own) = ([user("one"), reply("m1", 1)], [user("two"), reply("m2", 2)]);
    let signs =
        [("forkedFrom", json!({ "sessionId": ORIGIN })), ("requestSessionId", ORIGIN.into()), ("nothing", Value::Null)];
    for (key, sign) in signs {
        let mut copies = shared.clone();
        copies[1][key] = sign;
        let files = [file(FORK, &[&copies[..], &own].concat()), file(ORIGIN, &shared)];
        let fork = json!({ "header": { "forkedFrom": ORIGIN, "title": "two" }, "totals": { "rounds": 1, "tokens": { "output": 2 } } });
        assert_holds!(import_files(&files), [fork, { "header": { "forked": false }, "totals": { "steps": 1 } }]);
        if key != "nothing" {
            assert_holds!(import_files(&files[..1]), [fork]);
        }
    }
}

#[test]
fn forks_of_forks_and_of_a_missing_origin_count_each_response_once() {
    let history = |ids: &[&str]| ids.iter().flat_map(|id| [user(*id), reply(id, 1)]).collect::<Vec<_>>();
    let files = [("x", &["a", "b", "c"][..]), ("y", &["a", "b", "d", "e"]), ("z", &["a", "f"])];
    let runs = import_files(&files.map(|(id, ids)| file(id, &history(ids))));
    let mut steps: Vec<&str> = runs.iter().flat_map(|run| &run.steps).map(|step| &*step.id).collect();
    steps.sort_unstable();
    assert_eq!(steps, ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn a_session_in_two_projects_folders_is_one() {
    let (name, first) = file(ORIGIN, &[user("one"), reply("m1", 1)]);
    let (_, second) = file(ORIGIN, &[user("one"), reply("m1", 1), user("two"), reply("m2", 2)]);
    let files =
        [(format!("a/{name}"), first), (format!("b/{name}"), second.replace("\"type\"", "\"cwd\":\"/b\",\"type\""))];
    assert_holds!(import_files(&files), [{ "totals": { "rounds": 2, "steps": 2, "tokens": { "output": 3 } } }]);
}

#[test]
fn one_id_for_all_responses_is_told_from_one_response_in_several_lines() {
    let mut grown = bash("relay", "c", "ls -l");
    grown["message"]["usage"]["input_tokens"] = 50.into();
    let records = [
        user("go"),
        bash("relay", "a", "ls"),
        result("a", ""),
        bash("relay", "b", "pwd"),
        result("b", ""),
        grown,
        result("c", ""),
        user("more"),
        reply("relay", 5),
    ];
    assert_holds!(session(&records), [{ "steps": [{ "tools": [{ "callId": "a" }, { "callId": "b" }] }, { "tools": [{ "callId": "c" }] }, { "tools": [] }], "totals": { "tokens": { "input": 56, "output": 25 } } }]);
}

#[test]
fn iterations_add_only_what_the_responses_counts_leave_out() {
    let iteration = |kind: &str, output: u64| json!({ "type": kind, "output_tokens": output });
    let kinds = [
        ("message", "message", 10),
        ("message", "fallback_message", 17),
        ("compaction", "message", 17),
        ("advisor_message", "message", 17),
    ];
    for (first, last, output) in kinds {
        let mut line = reply("m1", 10);
        line["message"]["usage"]["iterations"] = json!([iteration(first, 7), iteration(last, 10)]);
        line["message"]["usage"]["cache_creation"] = json!({ "ephemeral_1h_input_tokens": 60 });
        assert_holds!(session(&[line]), [{ "steps": [{ "tokens": { "output": output }, "cacheWrite1h": 60 }] }]);
    }
}

#[test]
fn results_find_their_calls_though_ids_repeat_or_a_result_comes_first() {
    let records = [
        user("go"),
        bash("m1", "0", "go build"),
        result("0", ""),
        result("0", "Exit code 1\nbad"),
        bash("m2", "0", "go build ./x"),
        reply("m3", 1),
    ];
    assert_holds!(session(&records), [{
        "status": "completed", "builds": [{ "result": "success" }, { "result": "failed" }],
        "steps": [{ "tools": [{ "status": "completed" }] }, { "tools": [{ "status": "error", "exitCode": 1 }] }, { "tools": [] }],
    }]);
}

#[test]
fn a_call_that_was_not_allowed_is_a_refusal_and_one_that_failed_is_none() {
    let of_command = |command: &str, text: &str, decision: &str| {
        let mut line = result("a", text);
        line["message"]["content"][0]["is_error"] = true.into();
        line["permissionDecision"] = json!({ "decision": decision });
        session(&[user("go"), bash("m1", "a", command), line, reply("m2", 1)])
    };
    let ending = |text: &str, decision: &str| of_command("rm -r build", text, decision);
    let look = json!(of_command("cat .env", "Not here.", "reject"));
    assert_eq!((look[0]["digest"].get("refusal"), &look[0]["steps"][0]["tools"][0]["refused"]), (None, &json!(true)));
    let refusal = json!({ "permission": "Bash", "target": "rm -r build" });
    assert_holds!(ending("Permission to use Bash has been denied.", ""), [{ "digest": { "refusal": refusal } }]);
    assert_holds!(ending("Not here.", "reject"), [{ "digest": { "refusal": refusal } }]);
    assert_eq!(json!(ending("Exit code 1\nrm: Permission denied", "accept"))[0]["digest"].get("refusal"), None);
}

#[test]
fn a_background_build_is_unknown_until_a_notice_or_a_poll_ends_it() {
    let start = [
        user("go"),
        bash("m1", "a", "cargo build"),
        result("a", "Command running in background with ID: t1."),
        reply("m2", 1),
    ];
    let notice = "<task-notification><task-id>t1</task-id><status>completed</status><summary>\"x\" completed (exit code 0)</summary>";
    let poll = claude(
        "s",
        "m3",
        1,
        &json!({ "type": "tool_use", "id": "b", "name": "TaskOutput", "input": { "task_id": "t1" } }),
    );
    let endings = [
        (vec![], "unknown"),
        (vec![user(notice)], "success"),
        (vec![poll, result("b", "<status>failed</status><exit_code>101</exit_code>")], "failed"),
    ];
    for (ending, verdict) in endings {
        assert_holds!(session(&[&start[..], &ending].concat()), [{ "totals": { "rounds": 1 }, "builds": [{ "result": verdict }] }]);
    }
}

#[test]
fn a_queued_prompt_is_a_round_and_a_local_command_is_none() {
    let queued = json!({ "type": "attachment", "attachment": { "type": "queued_command", "prompt": [{ "text": "also this" }] } });
    let command = |name: &str| user(format!("<command-name>{name}</command-name><command-args>now</command-args>"));
    let local = user("<local-command-stdout></local-command-stdout>");
    let records =
        [command("/model"), local, command("/review"), bash("m1", "a", "ls"), result("a", ""), queued, reply("m2", 1)];
    assert_holds!(session(&records), [{ "status": "completed", "rounds": [{ "userMessage": "/review now", "duration": 2000 }, { "userMessage": "also this" }] }]);
}

#[test]
fn a_transcript_that_stops_anywhere_in_a_turn_is_aborted() {
    let thinking = claude("s", "m2", 1, &json!({ "type": "thinking", "thinking": "" }));
    let records = [user("go"), bash("m1", "a", "ls"), result("a", ""), thinking, reply("m2", 5)];
    for length in 1..=records.len() {
        let (status, gaps) = if length < records.len() { ("aborted", 1) } else { ("completed", 0) };
        let runs = session(&records[..length]);
        assert_eq!((runs[0].status.as_str(), runs[0].digest.gaps.len()), (status, gaps));
    }
}

#[test]
fn what_a_bill_holds_beyond_the_steps_is_a_compactions_or_else_overhead() {
    let boundary = json!({ "type": "system", "subtype": "compact_boundary" });
    let start = [user("go"), reply("m1", 10)];
    assert_holds!(session(&[&start[..], &[boundary.clone(), bill(2, 20, 3.0)]].concat()), [{
        "steps": [{ "cost": 1.5 }, { "kind": "compaction", "tokens": { "total": 1013 }, "cost": 1.5 }], "totals": { "cost": 3.0, "overhead": { "cost": 0.0 } },
    }]);
    assert_holds!(session(&[&start[..], &[bill(2, 20, 3.0)]].concat()), [{ "totals": { "cost": 3.0, "overhead": { "tokens": { "total": 1013 }, "cost": 1.5 } } }]);
    assert_holds!(session(&[&start[..], &[boundary]].concat()), [{ "totals": { "cost": null, "unreportedSteps": 1 } }]);
}

#[test]
fn work_that_no_bill_covers_has_no_cost_and_a_fork_is_not_charged_its_origins() {
    let unbilled_between = [
        user("a"),
        reply("m1", 10),
        bill(1, 10, 1.0),
        user("b"),
        reply("m2", 10),
        user("c"),
        reply("m3", 10),
        bill(2, 20, 2.0),
        user("d"),
        reply("m4", 10),
    ];
    assert_holds!(session(&unbilled_between), [{ "steps": [{ "cost": 1.0 }, { "cost": null }, { "cost": 1.0 }, { "cost": null }] }]);
    let mut copy = reply("m1", 10);
    copy["requestSessionId"] = ORIGIN.into();
    let fork = file(FORK, &[user("a"), copy, user("b"), reply("m2", 10), bill(4, 40, 4.0)]);
    assert_holds!(import_files(&[fork]), [{ "totals": { "tokens": { "total": 1013 }, "cost": 1.0 } }]);
}

#[test]
fn cleared_results_and_the_providers_reason_for_a_miss_are_kept() {
    let cleared = json!({ "type": "system", "subtype": "microcompact_boundary", "microcompactMetadata": { "compactedToolIds": ["a", "gone"] } });
    let mut missed = reply("m3", 5);
    missed["message"]["diagnostics"] = json!({ "cache_miss_reason": { "type": "system_changed" } });
    let records = [
        user("go"),
        bash("m1", "a", "ls"),
        result("a", "x"),
        bash("m2", "b", "pwd"),
        result("b", "y"),
        cleared,
        missed,
    ];
    let runs = session(&records);
    assert_holds!(runs, [{ "steps": [{ "cacheMiss": null }, { "tools": [{ "prunedAt": null }] }, { "cacheMiss": "system-prompt" }] }]);
    assert!(runs[0].steps[0].tools[0].pruned_at.is_some_and(|at| at <= runs[0].steps[2].start_time));
}
