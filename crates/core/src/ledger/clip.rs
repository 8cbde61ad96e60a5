//! Shortens long strings to their head and tail.

use serde_json::Value;

const LIMIT: usize = 2048;
/// Leaves room for the mark, so that clipping twice changes nothing.
const KEPT_AT_EACH_END: usize = 1000;
/// Far below the parser's limit, so that a snapshot holding the value can be read back.
const MAX_DEPTH: usize = 32;

pub fn text(text: &str) -> String {
    if text.len() <= LIMIT {
        return text.into();
    }
    let boundary = |from: usize| (from..text.len()).find(|&index| text.is_char_boundary(index)).unwrap_or(from);
    let (head, tail) = (boundary(KEPT_AT_EACH_END), boundary(text.len() - KEPT_AT_EACH_END));
    format!("{}\n[… {} bytes cut …]\n{}", &text[..head], tail - head, &text[tail..])
}

pub fn value(value: &mut Value) {
    nested(value, 0);
}

fn nested(value: &mut Value, depth: usize) {
    match value {
        Value::String(string) if string.len() > LIMIT => *string = text(string),
        Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => *value = "[… nested too deep …]".into(),
        Value::Array(items) => items.iter_mut().for_each(|item| nested(item, depth + 1)),
        Value::Object(members) => members.values_mut().for_each(|member| nested(member, depth + 1)),
        _ => {}
    }
}
