use std::fmt::Write;

use metrics_core::fact::Settings;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::tree::Tree;
use metrics_store::external::{Transcript, families, files_under};
use serde_json::{Value, json};

use crate::{assert_holds, utf16, write_files};

fn import<C: AsRef<[u8]>>(files: &[(&str, C)]) -> Vec<MetricsOutput> {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path(), files);
    let found = files_under(folder.path()).filter_map(|path| Transcript::recognise(&path, None).unwrap()).collect();
    let fold =
        |family: metrics_store::external::Family| family.fold(Settings::default(), &|_| u64::MAX, &|_| {}).unwrap();
    families(found).into_iter().map(|family| Tree::of(fold(family)).into_snapshot(0)).collect()
}

/// One record per line and per second, with its time under `key`.
fn lines(key: &str, records: &[Value]) -> String {
    records.iter().enumerate().fold(String::new(), |mut text, (second, record)| {
        let mut record = record.clone();
        if record[key].is_null() {
            record[key] = format!("2026-05-01T10:00:{second:02}.000Z").into();
        }
        writeln!(text, "{record}").unwrap();
        text
    })
}

fn codex(payload: &Value) -> Value {
    json!({ "type": "event_msg", "payload": payload })
}

fn token_count(total: u64, last: u64) -> Value {
    let counts = |input: u64| json!({ "input_tokens": input, "cached_input_tokens": input / 10, "output_tokens": 30, "reasoning_output_tokens": 10 });
    codex(
        &json!({ "type": "token_count", "info": { "total_token_usage": counts(total), "last_token_usage": counts(last) } }),
    )
}

fn codex_session() -> String {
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

#[test]
fn pi_counts_every_branch_and_compaction_but_not_a_forks_copies() {
    let usage = json!({ "input": 10, "output": 5, "cacheRead": 90, "cacheWrite": 0, "cost": { "total": 0.5 } });
    let reply = json!({ "type": "message", "parentId": "a", "message": { "role": "assistant", "usage": usage } });
    let mut copy = reply.clone();
    copy["timestamp"] = "2026-04-01T00:00:00Z".into();
    let header = json!({ "type": "session", "id": "p", "parentSession": "/s/1_origin.jsonl" });
    let file = lines(
        "timestamp",
        &[header, copy, reply.clone(), reply, json!({ "type": "compaction", "tokensBefore": 999, "usage": usage })],
    );
    assert_holds!(import(&[("p.jsonl", file)]), [{ "header": { "source": "pi", "forkedFrom": "origin" }, "totals": { "tokens": { "total": 315 }, "cost": 1.5 } }]);
}

#[test]
fn antigravity_rolls_up_a_tree_with_a_cycle_and_estimates_nothing() {
    let transcript = |input: Option<u64>, children: &[&str]| {
        let call = json!({ "name": "invoke_subagent", "args": { "Subagents": r#"[{"Role":"Reader","TypeName":"research"}]"# } });
        let created: Vec<_> = children.iter().map(|id| json!({ "conversationId": id }).to_string()).collect();
        lines(
            "created_at",
            &[
                json!({ "step_index": 1, "source": "MODEL", "type": "GENERIC", "content": format!("Created the following subagents:\n{}", created.join("\n")) }),
                json!({ "step_index": 0, "source": "MODEL", "type": "PLANNER_RESPONSE", "input_tokens": input, "tool_calls": [call] }),
            ],
        )
    };
    let [a, b, c, old] = ["a", "b", "c", "old"].map(|id| format!("brain/{id}/.system_generated/logs/transcript.jsonl"));
    let files = [
        (&*a, transcript(Some(1), &["b"])),
        (&b, transcript(Some(20), &["c"])),
        (&c, transcript(Some(300), &["a"])),
        (&old, transcript(None, &["lost"])),
    ];
    assert_holds!(import(&files), [
        {
            "totals": { "tokens": { "input": 321, "cacheWrite": null } },
            "subagents": [{ "sessionId": "b", "title": "Reader", "treeUsage": { "tokens": { "input": 320 } } }, { "sessionId": "c", "parentId": "b" }],
        },
        {
            "totals": { "tokens": null, "steps": 1 }, "subagents": [{ "tokens": null }],
            "diagnostics": { "warnings": ["The file of subagent lost was not found, so the totals lack its spend"] },
        },
    ]);
}

#[test]
fn both_harness_layouts_give_time_exit_code_and_events() {
    let metadata = |id: &str, status: &str, code: i64| {
        let session = json!({ "id": id, "provider": "agy", "status": status, "exit_code": code, "started_at": "2026-10-01T18:00:00+08:00", "finished_at": "2026-10-01T10:03:02.4Z" });
        serde_json::to_string_pretty(&session).unwrap()
    };
    let events = lines("timestamp", &[json!({ "action": "start", "stage": "PENDING", "status": null })]);
    let files = [
        ("aa.json", metadata("aa", "completed", 0)),
        ("aa.events.jsonl", events.clone()),
        ("bb/session.json", metadata("bb", "failed", 3)),
        ("bb/events.jsonl", events),
    ];
    let imported = import(&files);
    assert_eq!(imported[0].header.duration(), 182_400);
    assert_holds!(imported, [
        { "status": "completed", "totals": { "tokens": null }, "waitBreakdown": null, "harness": { "exitCode": 0, "events": [{ "stage": "PENDING" }] } },
        { "status": "failed", "harness": { "exitCode": 3, "events": [{ "message": "start" }] } },
    ]);
}
