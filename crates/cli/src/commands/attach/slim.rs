//! Takes out of an event the bulk that says nothing new, as the plugin's bridge does before it serialises one.

use serde_json::Value;

use metrics_core::source::opencode::Event;

const MAX_EVENT_BYTES: usize = 16 << 20;
const KEPT_AT_EACH_END: usize = 64 << 10;
/// What the accounting reads of a tool's metadata. The rest repeats its output, or holds diffs.
const METADATA: [&str; 10] = [
    "exit",
    "truncated",
    "outputPath",
    "interrupted",
    "sessionId",
    "sessionID",
    "shellID",
    "status",
    "error",
    "toolCalls",
];
/// Objects, and their members that are diffs, file contents or copies.
const BULK: [(&str, &[&str]); 4] = [
    ("/properties", &["diff"]),
    ("/properties/part/state", &["attachments", "raw"]),
    ("/properties/info/revert", &["diff"]),
    ("/data/revert", &["files", "diff"]),
];
const ATTACHMENT_BYTES: [&str; 4] = ["url", "uri", "data", "source"];

pub fn slim(mut event: Value) -> Event {
    for (path, keys) in BULK {
        retain(event.pointer_mut(path), |key, _| !keys.contains(&key));
    }
    // A `summary` that is `true` marks a compaction, and stays.
    retain(event.pointer_mut("/properties/info"), |key, value| key != "summary" || !value.is_object());
    for path in ["/properties/part/state/metadata", "/data/metadata"] {
        retain(event.pointer_mut(path), |key, _| METADATA.contains(&key));
    }
    let empty = |attachment: &mut Value| retain(Some(attachment), |key, _| !ATTACHMENT_BYTES.contains(&key));
    if let Some(part) = event.pointer_mut("/properties/part").filter(|part| part["type"] == "file") {
        empty(part);
    }
    for path in ["/data/content", "/data/item/payload/files"] {
        let attachments = event.pointer_mut(path).and_then(Value::as_array_mut).into_iter().flatten();
        attachments.filter(|attachment| attachment["type"] != "text").for_each(empty);
    }
    let mut event = Event::new(event);
    if event.text.len() > MAX_EVENT_BYTES {
        cut(&mut event.value);
        event = Event::new(event.value);
    }
    event
}

fn retain(object: Option<&mut Value>, is_kept: impl Fn(&str, &Value) -> bool) {
    if let Some(Value::Object(members)) = object {
        members.retain(|key, value| is_kept(key, value));
    }
}

fn cut(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(cut),
        Value::Array(items) => items.iter_mut().for_each(cut),
        Value::String(text) if text.len() > 4 * KEPT_AT_EACH_END => {
            let boundary = |from: usize| (from..text.len()).find(|&at| text.is_char_boundary(at)).unwrap_or(from);
            let middle = boundary(KEPT_AT_EACH_END)..boundary(text.len() - KEPT_AT_EACH_END);
            let mark = format!("\n[… {} characters cut …]\n", text[middle.clone()].chars().count());
            text.replace_range(middle, &mark);
        }
        _ => {}
    }
}
