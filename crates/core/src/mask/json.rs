//! Masks every string in a JSON value, and the members whose names say that they are secrets.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{MASK, command, find, replace, rules, text, within};

/// What becomes of an id that looks like a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Ids {
    /// Records are keyed by them.
    Keep,
    Mask,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Record(Ids),
    /// A tool's input is the model's writing, so nothing in it is an id or a figure.
    Input,
}

/// Returns whether anything was masked.
pub fn json(value: &mut Value, ids: Ids) -> bool {
    walk(value, Place::Record(ids))
}

pub fn input(value: &mut Value) -> bool {
    walk(value, Place::Input)
}

/// Replaces `string` with what `mask` makes of it. Returns whether that differs.
pub fn string(string: &mut String, mask: fn(&str) -> Cow<str>) -> bool {
    let Cow::Owned(masked) = mask(string) else { return false };
    std::mem::replace(string, masked) != *string
}

fn walk(value: &mut Value, place: Place) -> bool {
    match value {
        Value::String(words) => string(words, text),
        Value::Array(items) if place == Place::Input && items.iter().all(Value::is_string) => arguments(items),
        Value::Array(items) => items.iter_mut().fold(false, |is_masked, item| walk(item, place) | is_masked),
        Value::Object(members) => object(members, place) | keys(members),
        _ => false,
    }
}

fn object(members: &mut Map<String, Value>, place: Place) -> bool {
    let text_of = |key: &str| members.get(key).and_then(Value::as_str);
    let names_a_secret = text_of("name").or(text_of("key")).is_some_and(rules::is_secret_name);
    let is_login = matches!(text_of("type"), Some("api" | "oauth" | "wellknown"));
    let mut is_masked = false;
    for (key, member) in members {
        // Outside an input, a number under such a name is a count for a tool or a module of that name.
        let may_be_secret = member.as_str().is_some_and(|words| !words.is_empty() && words != MASK)
            || member.is_number() && place == Place::Input;
        is_masked |= match member {
            Value::String(id) if place == Place::Record(Ids::Keep) && is_id(key, id) => false,
            Value::Array(_) if place == Place::Record(Ids::Keep) && matches!(key.as_str(), "steps" | "sessions") => {
                false
            }
            _ if may_be_secret
                && (rules::is_secret_name(key)
                    || key == "value" && names_a_secret
                    || rules::is_vague_name(key) && (is_login || member.as_str().is_some_and(rules::is_key))) =>
            {
                *member = MASK.into();
                true
            }
            Value::String(line) if key == "command" => string(line, command::mask),
            _ => walk(member, if key == "input" { Place::Input } else { place }),
        };
    }
    is_masked
}

/// The paths of the host's own files count too, since the recorder reads them.
fn is_id(key: &str, value: &str) -> bool {
    let is_named_so = key.ends_with("ID")
        || key.ends_with("Id")
        || matches!(key, "id" | "type" | "step" | "call" | "to" | "recorder" | "outputPath" | "file");
    is_named_so && !value.contains([' ', '\n'])
}

fn keys(members: &mut Map<String, Value>) -> bool {
    let is_word = |key: &str| key.len() < 20 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_masked = members.keys().any(|key| !is_word(key) && text(key) != *key);
    if is_masked {
        *members = std::mem::take(members).into_iter().map(|(key, member)| (text(&key).into(), member)).collect();
    }
    is_masked
}

/// A list of strings may be a command line, in which one word says that the next is a secret.
fn arguments(words: &mut [Value]) -> bool {
    let line = words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
    let (secrets, mut start, mut is_masked) = (find(&line), 0, false);
    for word in words {
        let Value::String(word) = word else { continue };
        let window = start..start + word.len();
        start = window.end + 1;
        let mut inside = within(&secrets, &window);
        // A word is one value, even with a space in it.
        if let Some(first) = inside.first_mut().filter(|secret| secret.start == 0 && !word.contains('\n')) {
            first.end = word.len();
            inside.truncate(1);
        }
        let masked = replace(word, &inside).into_owned();
        is_masked |= std::mem::replace(word, masked) != *word;
    }
    is_masked
}
