//! The lines that a call of an editing tool took out and put in.

use serde_json::Value;

use super::effect;
use crate::snapshot::ToolCall;

const OLD_KEYS: [&str; 4] = ["oldString", "old_string", "oldText", "TargetContent"];
const NEW_KEYS: [&str; 7] =
    ["newString", "new_string", "newText", "new_source", "content", "ReplacementContent", "CodeContent"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line<'a> {
    Removed(&'a str),
    Added(&'a str),
}

/// In the order of the call's input. Empty if the input was not recorded.
pub fn changed_lines(call: &ToolCall) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    match effect::patch(call) {
        Some(patch) => lines.extend(patch.lines().filter_map(of_patch)),
        None => add_replacements(&call.input, &mut lines),
    }
    lines
}

fn of_patch(line: &str) -> Option<Line<'_>> {
    line.strip_prefix('+').map(Line::Added).or_else(|| line.strip_prefix('-').map(Line::Removed))
}

/// Some tools take a list of replacements. Lines that only say where a replacement goes are left out.
fn add_replacements<'a>(input: &'a Value, lines: &mut Vec<Line<'a>>) {
    let [old, new] = [&OLD_KEYS[..], &NEW_KEYS[..]]
        .map(|keys| keys.iter().find_map(|key| input.get(key)?.as_str()).unwrap_or("").lines().collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    lines.extend(old[..old.len() - end].iter().copied().map(Line::Removed));
    lines.extend(new[..new.len() - end].iter().copied().map(Line::Added));
    let lists = input.as_object().into_iter().flat_map(|members| members.values()).filter_map(Value::as_array);
    for item in lists.flatten() {
        add_replacements(item, lines);
    }
}
