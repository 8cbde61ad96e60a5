//! However a transcript is stored, and whatever lies beside it.

use serde_json::{Value, json};

use super::codex::codex_session;
use super::import;
use crate::assert_holds;

/// A Zstandard frame of one block that is stored as it is.
fn frame(text: &str) -> Vec<u8> {
    let block_header = ((text.len() as u32) << 3 | 1).to_le_bytes();
    [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x50][..], &block_header[..3], text.as_bytes()].concat()
}

fn export() -> (Value, Value) {
    let info = json!({ "id": "ses_1", "directory": "/w", "title": "Old", "time": { "created": 1000 } });
    let tokens = json!({ "input": 70, "output": 7, "reasoning": 0, "cache": { "read": 0, "write": 0 } });
    let time = json!({ "created": 2000, "completed": 3000 });
    let reply = json!({ "id": "m", "role": "assistant", "sessionID": "ses_1", "finish": "stop", "tokens": tokens, "time": time });
    (info, json!([{ "info": reply, "parts": [] }]))
}

#[test]
fn every_frame_of_a_compressed_rollout_is_read_and_a_cut_one_costs_only_itself() {
    let text = codex_session();
    let skippable = [0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 7, 7];
    let whole = [&frame(&text[..400])[..], &skippable, &frame(&text[400..])].concat();
    let cut = [&whole[..], &frame(&text)[..40]].concat();
    for (bytes, skipped) in [(whole, 0), (cut, 1)] {
        assert_holds!(import(&[("a.jsonl.zst", bytes)]), [{ "totals": { "tokens": { "total": 360 } }, "diagnostics": { "malformedEvents": skipped } }]);
    }
}

#[test]
fn copies_of_a_file_count_once_whichever_is_longer() {
    let (whole, start) = (codex_session(), codex_session().split_inclusive('\n').take(6).collect::<String>());
    for [first, second] in [[&whole, &start], [&start, &whole]] {
        let files = [("a.jsonl", first.replace('\n', "\r\n").into_bytes()), ("b.jsonl.zst", frame(second))];
        assert_holds!(import(&files), [{ "totals": { "tokens": { "total": 360 }, "rounds": 1, "toolCalls": 1 } }]);
    }
}

#[test]
fn a_line_or_a_file_of_countless_values_costs_only_itself() {
    let data = format!(r#"{{"type":"event_msg","payload":{{"rows":[{}0]}}}}"#, "0,".repeat(500_000));
    let words = json!({ "type": "event_msg", "payload": { "text": "\",".repeat(500_000) } });
    let files = [("a.jsonl", format!("{}{data}\n{words}\n", codex_session())), ("data.json", data)];
    assert_holds!(import(&files), [{ "totals": { "tokens": { "total": 360 } }, "diagnostics": { "malformedEvents": 1 } }]);
}

#[test]
fn an_export_is_read_in_any_order_of_keys_and_after_a_status_line() {
    let (info, messages) = export();
    let plain = json!({ "info": info, "messages": messages });
    let reordered = json!({ "messages": messages, "note": 1, "info": info });
    for text in [
        format!("{reordered:#}"),
        format!("Exporting session: ses_1{plain:#}"),
        format!("[log] start\n{reordered}\nDone"),
    ] {
        assert_holds!(import(&[("a.json", text)]), [{
            "header": { "title": "Old", "titleFromPrompt": false }, "totals": { "tokens": { "total": 77 } }, "diagnostics": { "malformedEvents": 0 },
        }]);
    }
}

#[test]
fn a_file_that_was_saved_in_another_shape_is_refused_with_the_cause() {
    let array = format!("[{}]", codex_session().trim().replace('\n', ","));
    for (text, cause) in
        [(" \n".into(), "empty"), (array, "JSON array"), (codex_session().replace('\n', "\r"), "bare CR")]
    {
        let folder = tempfile::tempdir().unwrap();
        crate::write_files(folder.path(), &[("a.jsonl", text)]);
        let error = metrics_store::external::Transcript::recognise(&folder.path().join("a.jsonl"), None).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn of_two_exports_of_a_session_the_fuller_counts() {
    let (info, messages) = export();
    let files = [
        ("a.json", json!({ "info": info, "messages": [] })),
        ("b.json", json!({ "info": info, "messages": messages })),
    ];
    assert_holds!(import(&files.map(|(name, export)| (name, export.to_string()))), [{ "totals": { "steps": 1 } }]);
}

#[test]
fn a_title_from_a_long_prompt_ends_between_words() {
    let prompt = format!("\\n  Use the key {}\\nand go", "k".repeat(90));
    assert_holds!(import(&[("a.jsonl", codex_session().replace("修复 it", &prompt))]), [{ "header": { "title": "Use the key…" } }]);
}

#[cfg(unix)]
#[test]
fn a_linked_folder_is_read_and_a_broken_link_is_named() {
    let [folder, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    crate::write_files(elsewhere.path(), &[("a.jsonl", codex_session())]);
    for (target, name) in [(elsewhere.path(), "link"), (elsewhere.path(), "again"), ("gone".as_ref(), "broken")] {
        std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    }
    assert_holds!(super::import_folder(folder.path()), [{ "totals": { "tokens": { "total": 360 } } }]);
    let problems: Vec<String> = metrics_store::external::walk(folder.path()).filter_map(Result::err).collect();
    assert!(matches!(&problems[..], [only] if only.contains("broken")), "{problems:?}");
}
