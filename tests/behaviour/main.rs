//! Events or files in, snapshot out, and the commands that read snapshots, all without Node.

mod accounting;
mod builds;
mod commands;
mod config;
mod copies;
mod droid2hmos;
mod forks;
mod generated;
mod interrupts;
mod limits;
mod masking;
mod next_vocabulary;
mod night;
mod quota;
mod recordings;
mod redaction;
mod registration;
mod requests;
mod standing;
mod stored_state;
mod story;
mod time;
mod transcripts;
mod upgrade;
mod verdicts;
mod why;
mod workspace;

use std::fs;
use std::path::Path;

/// Asserts that `actual` holds all that the expected JSON does: objects may have more keys, lists not more items.
#[macro_export]
macro_rules! assert_holds {
    ($actual:expr, $($expected:tt)+) => {{
        let expected = serde_json::json!($($expected)+);
        assert_eq!($crate::project(&serde_json::json!($actual), &expected), expected);
    }};
}

fn project(actual: &serde_json::Value, shape: &serde_json::Value) -> serde_json::Value {
    use serde_json::Value::{Array, Null, Object};
    match (actual, shape) {
        (Object(actual), Object(shape)) if !shape.is_empty() => {
            shape.iter().filter_map(|(key, shape)| Some((key.clone(), project(actual.get(key)?, shape)))).collect()
        }
        (Array(actual), Array(shape)) => {
            actual.iter().enumerate().map(|(index, item)| project(item, shape.get(index).unwrap_or(&Null))).collect()
        }
        _ => actual.clone(),
    }
}

fn write_files<C: AsRef<[u8]>>(folder: &Path, files: &[(&str, C)]) {
    for (name, content) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
