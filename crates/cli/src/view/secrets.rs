//! Masks the JSON that a command prints. Lines and tables are masked by [`super::text::one_line`].

use std::borrow::Cow;

use serde_json::Value;

use metrics_core::mask::{self, Ids};

pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = mask::text(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(members) => {
            for (name, member) in members.iter_mut() {
                // Elsewhere the names are our own, and one such as `key` says nothing of a secret.
                if matches!(name.as_str(), "tags" | "input") {
                    mask::json(member, Ids::Mask);
                } else if !is_handle(name, member) {
                    mask_json(member);
                }
            }
            if members.keys().any(|name| !mask::find(name).is_empty()) {
                let masked = |(name, member): (String, Value)| (mask::text(&name).into(), member);
                *members = std::mem::take(members).into_iter().map(masked).collect();
            }
        }
        _ => {}
    }
}

/// An id, or the path of one of our files, which a script passes on to the next command.
fn is_handle(name: &str, value: &Value) -> bool {
    value.is_string() && (name.ends_with("Id") || name.ends_with("_id") || matches!(name, "id" | "path" | "folder"))
}
