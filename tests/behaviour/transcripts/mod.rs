mod claude;
mod codex;
mod files;
mod opencode;
mod prices;
mod printed;
mod recorded;

use std::fmt::Write;
use std::path::Path;

use metrics_core::fact::Settings;
use metrics_core::snapshot::MetricsOutput;
use metrics_core::tree::Tree;
use metrics_store::external::{Transcript, families, files_under};
use serde_json::{Value, json};

use crate::{assert_holds, write_files};

fn import<C: AsRef<[u8]>>(files: &[(&str, C)]) -> Vec<MetricsOutput> {
    let folder = tempfile::tempdir().unwrap();
    write_files(folder.path(), files);
    import_folder(folder.path())
}

fn import_folder(folder: &Path) -> Vec<MetricsOutput> {
    let found = files_under(folder).filter_map(|path| Transcript::recognise(&path, None).unwrap()).collect();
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
fn a_stored_error_tells_of_a_spent_quota() {
    let error = "429 已达到 5 小时的使用上限。您的限额将在 2026-05-01 20:00:00 重置。";
    let pi = [
        json!({ "type": "session", "id": "p" }),
        json!({ "type": "message", "message": { "role": "user", "content": "port" } }),
        json!({ "type": "message", "message": { "role": "assistant", "stopReason": "error", "errorMessage": error } }),
    ];
    let claude = [
        json!({ "type": "user", "sessionId": "c", "uuid": "1", "message": { "role": "user", "content": "port" } }),
        json!({
            "type": "assistant", "sessionId": "c", "uuid": "2", "parentUuid": "1", "isApiErrorMessage": true,
            "message": { "role": "assistant", "model": "<synthetic>", "content": [{ "type": "text", "text": error }] },
        }),
    ];
    let hit = json!({ "resetsAt": 1_777_636_800_000_i64 });
    for file in [("p.jsonl", lines("timestamp", &pi)), ("c.jsonl", lines("timestamp", &claude))] {
        assert_holds!(import(&[file]), [{ "status": "failed", "quotaHits": [hit], "digest": { "quota": hit } }]);
    }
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
