//! The options that keep things off the disk. A mistake in one must not lead to more being recorded than was meant.

use serde_json::{Value, json};

const OPTIONS: [&str; 4] = ["enabled", "eventLogging", "agents", "redact"];
/// The Jaro-Winkler similarity above which an unknown key is taken for a slip.
const ALIKE: f64 = 0.88;

/// Ends a warning about options that may have asked for privacy.
pub const FIGURES_ONLY: &str = "recording figures only, with no event log or text";

pub fn is_option(key: &str) -> bool {
    OPTIONS.contains(&key)
}

/// The value of the right type that a mistyped one plainly stands for.
pub fn plainly_meant(key: &str, value: &Value) -> Option<Value> {
    match (key, value) {
        ("agents", Value::String(names)) => {
            let names: Vec<_> = names.split([',', '，']).map(str::trim).filter(|name| !name.is_empty()).collect();
            (!names.is_empty() && !names[0].starts_with('[')).then(|| json!(names))
        }
        ("agents", _) => None,
        (_, Value::String(_) | Value::Number(_)) if is_option(key) => {
            match value.to_string().trim_matches(['"', ' ']).to_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(json!(true)),
                "false" | "no" | "off" | "0" => Some(json!(false)),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The option that an unknown key may stand for, unless its value asks for nothing to be kept back.
pub fn misspelt(key: &str, value: &Value) -> Option<&'static str> {
    let letters = |name: &str| name.replace(|letter: char| !letter.is_alphanumeric(), "").to_lowercase();
    let spellings = [
        ("enabled", "enabled", json!(true)),
        ("disabled", "enabled", json!(false)),
        ("eventLogging", "eventLogging", json!(true)),
        ("agents", "agents", json!([])),
        ("redact", "redact", json!(false)),
    ];
    let (_, option, asks_nothing) =
        spellings.into_iter().find(|(name, ..)| strsim::jaro_winkler(&letters(key), &letters(name)) > ALIKE)?;
    (*value != asks_nothing).then_some(option)
}

/// Takes out of each set of options what would undo the privacy that an earlier one asks for.
pub fn keep_strictest<'a>(peers: impl Iterator<Item = &'a mut Value>) {
    let keeps_back = |key: &str, value: &Value| {
        let value = plainly_meant(key, value).unwrap_or_else(|| value.clone());
        match key {
            "agents" => value.get(0).is_some(),
            "redact" => value != false,
            _ => value != true,
        }
    };
    let mut is_asked = [false; OPTIONS.len()];
    for options in peers.filter_map(Value::as_object_mut) {
        for (key, is_asked) in OPTIONS.into_iter().zip(&mut is_asked) {
            if options.get(key).is_some_and(|value| keeps_back(key, value)) {
                *is_asked = true;
            } else if *is_asked {
                options.retain(|name, _| name != key);
            }
        }
    }
}
