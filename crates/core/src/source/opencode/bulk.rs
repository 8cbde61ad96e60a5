//! The bulk of an event that says nothing new: diffs, attachments, and copies of a tool's output.
//!
//! A table of *shapes* says what to take out. A shape mirrors part of an event, and applies to each item of a
//! list. In it `false` drops a member, and `*` stands for all other members.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::Event;
use crate::fact::{Change, Fact, StepChange, ToolChange};

/// An event larger than this has its long strings cut.
pub const MAX_EVENT_BYTES: usize = 16 << 20;
const KEPT_AT_EACH_END: usize = 64 << 10;
/// The member of a cut event that says how many bytes each mark stands for.
const CUTS: &str = "cuts";
/// What the accounting reads of a tool's metadata.
const METADATA: [&str; 11] = [
    "exit",
    "truncated",
    "outputPath",
    "interrupted",
    "sessionId",
    "sessionID",
    "actorId",
    "shellID",
    "status",
    "error",
    "toolCalls",
];

/// By type of event.
static SHAPES: LazyLock<Value> = LazyLock::new(|| {
    let mut metadata: Map<_, _> = METADATA.iter().map(|&key| (key.into(), json!({}))).collect();
    metadata.insert("*".into(), false.into());
    let block = json!({ "url": false, "uri": false, "data": false, "source": false });
    let state = json!({ "metadata": metadata, "attachments": false, "raw": false });
    let diffs = json!({ "diff": false, "diffs": false, "files": false });
    let info = json!({ "properties": { "info": { "summary": diffs, "revert": diffs } } });
    let result = json!({ "data": { "content": block, "metadata": metadata } });
    let next_result = json!({ "properties": { "content": block, "structured": metadata, "result": false } });
    json!({
        "message.part.updated": { "properties": { "part": { "state": state, "url": false, "source": false } } },
        "message.updated": info,
        "session.created": info,
        "session.updated": info,
        "session.deleted": info,
        "session.diff": { "properties": diffs },
        "session.next.tool.progress": { "properties": { "content": false, "structured": metadata } },
        "session.next.tool.success": next_result,
        "session.next.tool.failed": next_result,
        "session.next.prompt.admitted": { "properties": { "prompt": { "files": block } } },
        "session.next.prompted": { "properties": { "prompt": { "files": block } } },
        "session.next.revert.staged": { "properties": { "revert": diffs } },
        "permission.asked": { "data": { "metadata": metadata } },
        "session.inbox.enqueued": { "data": { "item": { "payload": { "files": block } } } },
        "session.revert.staged": { "data": { "revert": diffs } },
        "session.tool.progress": result,
        "session.tool.success": result,
        "session.tool.failed": result,
        "session.synthetic": result,
        "session.message.content.updated": result,
        "metrics.hook.call": result,
    })
});

/// The event without its bulk, and cut if it is still too large.
pub fn slim(mut event: Event) -> Event {
    if let Some(shape) = SHAPES.get(event.kind()) {
        drop_members(&mut event.value, shape);
        event = Event::new(event.value);
    }
    if event.text.len() > MAX_EVENT_BYTES && event.value.is_object() {
        let mut cuts = Map::new();
        cut(&mut event.value, &mut cuts);
        event.value[CUTS] = cuts.into();
        event = Event::new(event.value);
    }
    event
}

/// Tells each tool result among the Facts of `event` how much was cut out of it.
pub(super) fn account_for_cuts(event: &Value, facts: &mut [Fact]) {
    let Some(cuts) = event[CUTS].as_object() else { return };
    for fact in facts {
        let Change::Step(_, change) = &mut fact.change else { continue };
        let change = if let StepChange::UnlessAbandoned(change) = change { change.as_mut() } else { change };
        if let StepChange::Tool(_, ToolChange::Ended(result) | ToolChange::Backgrounded(result)) = change {
            let hidden = |(mark, bytes): (&String, &Value)| {
                let bytes = bytes.as_u64().unwrap_or(0).min(u32::MAX.into());
                bytes.saturating_sub(mark.len() as u64) * result.text.matches(mark).count() as u64
            };
            result.cut_bytes = cuts.iter().map(hidden).sum();
        }
    }
}

fn drop_members(value: &mut Value, shape: &Value) {
    match value {
        _ if !shape.is_object() => {}
        Value::Array(items) => items.iter_mut().for_each(|item| drop_members(item, shape)),
        Value::Object(members) => members.retain(|key, member| {
            let shape = shape.get(key).unwrap_or(&shape["*"]);
            drop_members(member, shape);
            *shape != false
        }),
        _ => {}
    }
}

fn cut(value: &mut Value, cuts: &mut Map<String, Value>) {
    match value {
        Value::Object(members) => members.values_mut().for_each(|member| cut(member, cuts)),
        Value::Array(items) => items.iter_mut().for_each(|item| cut(item, cuts)),
        Value::String(text) if text.len() > 4 * KEPT_AT_EACH_END => {
            let boundary = |from: usize| (from..text.len()).find(|&at| text.is_char_boundary(at)).unwrap_or(from);
            let middle = boundary(KEPT_AT_EACH_END)..boundary(text.len() - KEPT_AT_EACH_END);
            let mark = format!("\n[… {} characters cut …]\n", text[middle.clone()].chars().count());
            cuts.insert(mark.clone(), middle.len().into());
            text.replace_range(middle, &mark);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn the_metadata_that_is_kept_is_what_the_sources_read() {
        let sources = [include_str!("v1.rs"), include_str!("v2/tools.rs")].concat();
        let read = regex::Regex::new(r#"metadata\s*\.(?:get\(|value\[)"(\w+)""#).unwrap();
        let keys: BTreeSet<_> = read.captures_iter(&sources).map(|found| found.extract::<1>().1[0]).collect();
        assert_eq!(keys, super::METADATA.into());
    }
}
