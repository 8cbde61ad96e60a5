//! The digest of a text that is withheld, wholly or in part, would let anyone try guesses until one fits. Such digests
//! become numbers in order of appearance, which still tell equal from different.

use std::collections::{HashMap, HashSet};

use metrics_core::mask::MASK;
use serde_json::Value;

/// `snapshot` has had its secrets and home folders taken out. `telling` are digests of texts that have lost some
/// in a part that the snapshot cuts.
pub fn conceal(snapshot: &mut Value, has_text: bool, telling: &HashSet<String>) {
    let hides_prompts = hides_something(&snapshot["requests"]["lines"]);
    let mut numbers = HashMap::new();
    each_record(snapshot, &mut |record| {
        // A system prompt's text is kept apart from its record.
        let is_withheld = !has_text || hides_something(record) || hides_prompts && record.get("stretches").is_some();
        for digest in digests(record).filter(|digest| is_withheld || telling.contains(*digest)) {
            let next = format!("{:016x}", numbers.len() + 1);
            numbers.entry(digest.clone()).or_insert(next);
        }
    });
    each_record(snapshot, &mut |record| {
        for digest in digests(record) {
            if let Some(number) = numbers.get(digest) {
                digest.clone_from(number);
            }
        }
    });
}

/// Visits each object that has a digest. None of those holds another.
fn each_record(value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    if digests(value).next().is_some() {
        return visit(value);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_record(item, visit)),
        Value::Object(members) => members.values_mut().for_each(|member| each_record(member, visit)),
        _ => {}
    }
}

fn digests(record: &mut Value) -> impl Iterator<Item = &mut String> {
    record.as_object_mut().into_iter().flatten().filter_map(|(key, member)| match member {
        Value::String(digest) if key == "digest" || key.ends_with("Digest") => Some(digest),
        _ => None,
    })
}

pub fn hides_something(value: &Value) -> bool {
    match value {
        Value::String(text) => [MASK, "~/", "~\\"].iter().any(|mark| text.contains(mark)),
        Value::Array(items) => items.iter().any(hides_something),
        Value::Object(members) => members.values().any(hides_something),
        _ => false,
    }
}
