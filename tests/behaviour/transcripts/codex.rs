use serde_json::{Value, json};

use super::{import, lines};
use crate::{assert_holds, utf16};

fn codex(payload: &Value) -> Value {
    json!({ "type": "event_msg", "payload": payload })
}

fn token_count(total: u64, last: u64) -> Value {
    let counts = |input: u64| json!({ "input_tokens": input, "cached_input_tokens": input / 10, "output_tokens": 30, "reasoning_output_tokens": 10 });
    codex(
        &json!({ "type": "token_count", "info": { "total_token_usage": counts(total), "last_token_usage": counts(last) } }),
    )
}

pub fn codex_session() -> String {
    lines(
        "timestamp",
        &[
            json!({ "type": "session_meta", "payload": { "id": "thread", "cwd": "/w/app" } }),
            json!({ "type": "turn_context", "payload": { "model": "m" } }),
            codex(&json!({ "type": "user_message", "message": "修复 it" })),
            json!({ "type": "response_item", "payload": { "type": "function_call", "name": "exec_command", "call_id": "c", "arguments": "{\"cmd\":\"cargo test\"}" } }),
            json!({ "type": "response_item", "payload": { "type": "function_call_output", "call_id": "c", "output": "Process exited with code 101\n" } }),
            token_count(100, 100),
            token_count(100, 100),
            json!({ "type": "novelty" }),
            token_count(300, 200),
        ],
    )
}

#[test]
fn codex_counts_a_repeated_total_once_however_the_file_was_saved() {
    let cut = codex_session() + r#"{"type":"event_m"#;
    for content in
        [cut.clone().into_bytes(), format!("\u{feff}{}", cut.replace('\n', "\r\n\r\n")).into_bytes(), utf16(&cut)]
    {
        assert_holds!(import(&[("any.jsonl", content)]), [{
            "header": { "sessionId": "thread", "source": "codex", "model": "openai/m", "job": "app" },
            "totals": { "tokens": { "input": 270, "output": 40, "reasoning": 20, "cacheRead": 30, "total": 360 }, "cost": null, "steps": 2 },
            "rounds": [{ "userMessage": "修复 it" }], "builds": [{ "tool": "cargo", "result": "failed" }],
            "diagnostics": { "malformedEvents": 1, "unknownEvents": { "novelty": 1 } },
        }]);
    }
}

#[test]
fn an_offset_without_a_colon_is_read_and_a_count_that_is_no_number_is_told() {
    let imported = import(&[("a.jsonl", codex_session().replace(".000Z", "+0000").replace(":200,", r#":"n/a","#))]);
    assert_eq!((imported[0].header.duration(), imported[0].diagnostics.malformed_events), (6000, 1));
}

#[test]
fn a_codex_subagent_is_not_charged_for_the_history_that_it_replays() {
    let turn = |id: &str| codex(&json!({ "type": "task_started", "turn_id": id }));
    let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": "thread" } } });
    let child = lines(
        "timestamp",
        &[
            json!({ "type": "session_meta", "payload": { "id": "01900000-2000-7000-8000-000000000000", "source": source } }),
            json!({ "type": "session_meta", "payload": { "id": "thread" } }),
            turn("01900000-1000-7000-8000-000000000000"),
            token_count(300, 200),
            turn("01900000-2001-7000-8000-000000000000"),
            token_count(350, 50),
        ],
    );
    assert_holds!(import(&[("a.jsonl", child), ("b.jsonl", codex_session())]), [{ "totals": { "tokens": { "total": 440 } }, "subagents": [{ "tokens": { "total": 80 } }] }]);
}

#[test]
fn codex_usage_records_supersede_token_counts() {
    let record = |id: &str| json!({ "type": "token_usage_record", "payload": { "response_id": id, "usage": { "input_tokens": 7, "output_tokens": 1 } } });
    let header = json!({ "type": "session_meta", "payload": { "id": "t" } });
    let file = lines("timestamp", &[header, record("r1"), record("r1"), token_count(7, 7), record("compaction")]);
    assert_holds!(import(&[("a.jsonl", file)]), [{ "totals": { "tokens": { "total": 16 }, "steps": 2 } }]);
}

fn header(more: &Value) -> Value {
    let mut header = json!({ "type": "session_meta", "payload": { "id": "01900000-2000-7000-8000-000000000000" } });
    header["payload"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    header
}

fn event(kind: &str) -> Value {
    codex(&json!({ "type": kind, "message": "go" }))
}

fn item(payload: &Value) -> Value {
    json!({ "type": "response_item", "payload": payload })
}

fn reply(text: &str) -> Value {
    item(&json!({ "type": "message", "role": "assistant", "content": [{ "text": text }] }))
}

fn call(id: &str, name: &str, input: &Value) -> Value {
    let input = input.as_str().map_or_else(|| input.to_string(), str::to_owned);
    item(&json!({ "type": "function_call", "call_id": id, "name": name, "arguments": input }))
}

fn output(id: &str, output: &Value) -> Value {
    item(&json!({ "type": "function_call_output", "call_id": id, "output": output }))
}

/// A thread of one turn, which holds `records` and ends well.
fn turn(records: &[Value]) -> Vec<metrics_core::snapshot::MetricsOutput> {
    let start = [header(&json!({})), event("task_started"), event("user_message")];
    import(&[("a.jsonl", lines("timestamp", &[&start, records, &[event("task_complete")]].concat()))])
}

#[test]
fn counts_that_come_late_or_again_are_each_one_request() {
    let [first, second, third] = [token_count(100, 100), token_count(300, 200), token_count(700, 400)];
    let orders = [vec![&first, &second, &first, &second, &third], vec![&first, &third, &second, &third]];
    for order in orders {
        let records: Vec<Value> = order.into_iter().cloned().collect();
        assert_holds!(turn(&records), [{ "totals": { "steps": 3, "tokens": { "total": 790 } } }]);
    }
}

#[test]
fn a_count_that_starts_again_after_a_resume_is_new_spend() {
    let one = [
        event("task_started"),
        event("user_message"),
        reply("a"),
        token_count(100, 100),
        reply("b"),
        token_count(300, 200),
        event("task_complete"),
    ];
    let file = lines("timestamp", &[&[header(&json!({}))][..], &one, &one].concat());
    assert_holds!(import(&[("a.jsonl", file)]), [{ "totals": { "steps": 4, "tokens": { "total": 720 } } }]);
}

#[test]
fn a_thread_that_goes_on_in_another_file_is_one_session() {
    let work = |total| {
        [
            event("task_started"),
            event("user_message"),
            token_count(100, 100),
            reply("a"),
            token_count(total, 200),
            event("task_complete"),
        ]
    };
    let first = lines("timestamp", &[&[header(&json!({}))][..], &work(300)].concat());
    let second = lines("timestamp", &[&[header(&json!({ "history_base": {} }))][..], &work(300)].concat());
    assert_holds!(import(&[("a.jsonl", second.replace("T10:", "T11:")), ("b.jsonl", first)]), [{ "totals": { "rounds": 2, "steps": 3, "tokens": { "total": 590 } } }]);
}

#[test]
fn a_forks_own_work_starts_at_a_new_turn_id_or_else_after_a_pause() {
    let context = |id: Option<&str>| json!({ "type": "turn_context", "payload": { "turn_id": id, "model": "m" } });
    let dated = [Some("01900000-1000-7000-8000-000000000000"), Some("01900000-3000-7000-8000-000000000000")];
    for ([old, new], later) in [(dated, "10:00:05"), ([None, None], "10:30:00")] {
        let parent = json!({ "type": "session_meta", "payload": { "id": "origin" } });
        let copied = [
            header(&json!({ "forked_from_id": "origin" })),
            parent,
            context(old),
            event("user_message"),
            token_count(300, 300),
        ];
        let own = [context(new), event("user_message"), reply("a"), token_count(350, 50)];
        let file = lines("timestamp", &[&copied[..], &own].concat()).replace("10:00:05", later);
        assert_holds!(import(&[("a.jsonl", file)]), [{ "header": { "forkedFrom": "origin" }, "totals": { "rounds": 1, "tokens": { "total": 80 } } }]);
    }
}

#[test]
fn an_error_fails_a_turn_unless_the_model_goes_on() {
    assert_holds!(turn(&[event("error")]), [{ "status": "failed", "failures": [{ "kind": "step-error", "message": "go" }] }]);
    assert_holds!(turn(&[event("error"), reply("a"), token_count(1, 1)]), [{ "status": "completed", "failures": [] }]);
}

#[test]
fn a_build_ends_in_a_later_poll_though_call_ids_repeat() {
    let running = json!("Chunk ID: 1\nProcess running with session ID 7\nOutput:\nProcess exited with code 0\n");
    let poll = call("c", "write_stdin", &json!({ "session_id": 7 }));
    let records = [
        call("c", "exec_command", &json!({ "cmd": "cargo build" })),
        output("c", &running),
        token_count(1, 1),
        poll.clone(),
        output("c", &running),
        token_count(2, 1),
        poll,
        output("c", &json!("Process exited with code 101\nOutput:\n")),
        token_count(3, 1),
    ];
    assert_holds!(turn(&records), [{ "totals": { "toolCalls": 3 }, "builds": [{ "tool": "cargo", "result": "failed", "durationMs": 7000 }] }]);
    assert_holds!(turn(&records[..6]), [{ "builds": [{ "result": "unknown" }] }]);
}

#[test]
fn a_scripts_commands_are_builds_whether_or_not_codex_reports_them() {
    let script = |source: &str| call("s", "exec", &json!(source));
    let printed = |text: &str| output("s", &json!([{ "text": "Script completed\nOutput:\n" }, { "text": text }]));
    let ended = |command: &str, code: i64| {
        let item = json!({ "type": "CommandExecution", "id": command, "command": ["bash", "-lc", command], "exit_code": code });
        codex(&json!({ "type": "item_completed", "item": item }))
    };
    let one = script("text(await tools.exec_command({ workdir: '/w', cmd: 'cargo build' }))");
    assert_holds!(turn(&[one.clone(), printed(r#"{"exit_code":101,"output":""}"#)]), [{ "builds": [{ "result": "failed" }] }]);
    assert_holds!(turn(&[one, printed("")]), [{ "builds": [{ "result": "unknown" }] }]);
    let two = script("text(await tools.exec_command({ cmd: 'ls' })); await tools.exec_command({ cmd: 'cargo build' })");
    assert_holds!(turn(&[two, printed(r#"{"exit_code":0,"output":""}"#)]), [{ "builds": [{ "result": "unknown" }] }]);
    let several = [
        script("for (const cmd of all) await tools.exec_command({ cmd })"),
        ended("cargo build", 0),
        ended("cargo test", 101),
        printed(""),
    ];
    assert_holds!(turn(&several), [{ "builds": [{ "result": "success" }, { "command": "cargo test", "result": "failed" }] }]);
}

#[test]
fn a_compaction_is_a_step_even_where_its_request_was_not_counted() {
    let compacted = |summary: &str| json!({ "type": "compacted", "payload": { "message": summary } });
    let records = [
        reply("in short"),
        token_count(1, 1),
        compacted("Summary: in short"),
        reply("b"),
        token_count(2, 1),
        compacted(""),
    ];
    assert_holds!(turn(&records), [{
        "steps": [{ "kind": "compaction", "tokens": { "total": 31 } }, { "kind": "agent" }, { "kind": "compaction", "tokens": null }],
        "totals": { "unreportedSteps": 1 },
    }]);
}

#[test]
fn an_early_rollout_has_steps_and_builds_and_no_tokens() {
    let user = |text: &str| json!({ "type": "message", "role": "user", "content": [{ "text": text }] });
    let result = json!({ "output": "", "metadata": { "exit_code": 2 } }).to_string();
    let records = [
        json!({ "id": "early", "timestamp": "2025-06-01T10:00:00Z", "instructions": null }),
        json!({ "record_type": "state" }),
        user("<environment_context><cwd>/w/app</cwd></environment_context>"),
        user("Build"),
        call("c", "shell", &json!({ "command": ["cargo", "build"] }))["payload"].clone(),
        output("c", &result.into())["payload"].clone(),
        reply("It fails")["payload"].clone(),
    ];
    assert_holds!(import(&[("a.jsonl", records.map(|record| record.to_string()).join("\n"))]), [{
        "status": "completed", "header": { "job": "app", "title": "Build" }, "totals": { "steps": 2, "tokens": null },
        "builds": [{ "result": "failed" }], "diagnostics": { "malformedEvents": 0, "unknownEvents": {} },
    }]);
}
