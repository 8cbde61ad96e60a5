//! Digests for texts that held secrets.
//!
//! A true digest beside the masked text would let anyone try passwords until one fits. So texts that differ only in
//! their secrets are numbered as they first appear, and the digest is of the masked text and that number.

use std::collections::HashMap;

use serde_json::Value;

use crate::hash;
use crate::originals::Originals;

#[derive(Default)]
pub struct StandIns {
    /// By a text's true digest.
    digests: HashMap<String, String>,
    /// How many texts each masked text has stood for, by its digest and their size.
    counts: HashMap<(String, u64), u64>,
}

impl StandIns {
    pub fn note_text(&mut self, original: &str, masked: &str, originals: &mut Originals) {
        if original != masked {
            self.note((hash::of_text(original), original.len() as u64), hash::of_text(masked), originals);
        }
    }

    pub fn note_json(&mut self, original: &Value, masked: &Value, originals: &mut Originals) {
        if original != masked {
            self.note(hash::of_json(original), hash::of_json(masked).0, originals);
        }
    }

    /// Notes all in an event that the accounting may measure: strings, lists of them as lines, and tools' inputs.
    pub fn note_all(&mut self, original: &Value, masked: &Value, originals: &mut Originals) {
        match (original, masked) {
            (Value::String(original), Value::String(masked)) => self.note_text(original, masked, originals),
            (Value::Array(original), Value::Array(masked)) if original != masked => {
                self.note_text(&lines(original), &lines(masked), originals);
                original.iter().zip(masked).for_each(|(original, masked)| self.note_all(original, masked, originals));
            }
            (Value::Object(original), Value::Object(masked)) => {
                for ((key, original), masked) in original.iter().zip(masked.values()) {
                    if key == "input" {
                        self.note_json(original, masked, originals);
                    } else {
                        self.note_all(original, masked, originals);
                    }
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, (digest, bytes): (String, u64), masked: String, originals: &mut Originals) {
        let stand_in = self.digests.entry(digest).or_insert_with(|| {
            let count = self.counts.entry((masked.clone(), bytes)).or_default();
            *count += 1;
            hash::of_text(&format!("{masked} {bytes} {count}"))
        });
        originals.0.entry(masked).or_insert((stand_in.clone(), bytes));
    }
}

fn lines(items: &[Value]) -> String {
    items.iter().filter_map(|item| item.as_str().or(item["text"].as_str())).collect::<Vec<_>>().join("\n")
}
