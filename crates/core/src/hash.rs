//! Hashes of content. They tell whether two texts were equal after the texts themselves have been cut or dropped.
//!
//! Snapshots store them, so the recipe is fixed: the first 64 bits of SHA-256, as 16 hex digits.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::snapshot::OfferedTool;

pub fn of_text(text: &str) -> String {
    let hash = Sha256::digest(text);
    format!("{:016x}", hash[..8].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// The digest and the size in bytes of `value` as compact JSON with sorted keys.
pub fn of_json(value: &Value) -> (String, u64) {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    let json = sorted.to_string();
    (of_text(&json), json.len() as u64)
}

pub fn of_tools(tools: &[OfferedTool]) -> String {
    let words = tools.iter().flat_map(|tool| [tool.name.as_str(), tool.digest.as_deref().unwrap_or("")]);
    of_text(&words.collect::<Vec<_>>().join("\n"))
}
