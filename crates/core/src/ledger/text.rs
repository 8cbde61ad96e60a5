//! Keeps a step's text and reasoning as single strings, while their parts grow and are replaced.

use serde::{Deserialize, Serialize};

use crate::fact::{Channel, TextEdit};
use crate::snapshot::Step;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextParts {
    parts: Vec<Part>,
    /// The text belongs to a failed attempt. It stays until the next attempt has something to show.
    #[serde(default, skip_serializing_if = "super::is_default")]
    superseded: bool,
    /// The recorder whose deltas make up the unfinished part. Another that hears them too joins them differently.
    #[serde(default, skip_serializing_if = "super::is_default")]
    writer: Option<String>,
}

/// Its id, its channel, its length in bytes and whether it is final.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Part(String, Channel, usize, bool);

impl TextParts {
    pub fn supersede(&mut self) {
        self.superseded = true;
    }

    pub fn takes_deltas_from(&self, recorder: &str) -> bool {
        self.writer.as_deref().is_none_or(|writer| writer == recorder)
    }

    pub fn reserve(&mut self, recorder: &str) {
        self.writer.get_or_insert_with(|| recorder.into());
    }

    pub fn release(&mut self) {
        self.writer = None;
    }

    pub fn is_final(&self, id: &str) -> bool {
        self.parts.iter().any(|part| part.0 == id && part.3)
    }

    /// Whether the parts' lengths describe `step`, which someone may have edited on disk.
    pub fn describe(&self, step: &Step) -> bool {
        [(Channel::Text, &step.text), (Channel::Reasoning, &step.reasoning)].into_iter().all(|(channel, text)| {
            let mut end = 0_usize;
            self.parts.iter().filter(|part| part.1 == channel).all(|part| {
                end = end.saturating_add(part.2);
                text.is_char_boundary(end)
            })
        })
    }

    /// Stops further edits from reaching into text that is no longer as it was written.
    pub fn seal(&mut self) {
        for part in &mut self.parts {
            (part.2, part.3) = (0, true);
        }
    }

    /// A part keeps the channel that it was first seen on, since deltas may not say.
    pub fn edit(&mut self, step: &mut Step, id: String, channel: Channel, edit: TextEdit) {
        let index = self.parts.iter().rposition(|part| part.0 == id).unwrap_or_else(|| {
            if std::mem::take(&mut self.superseded) {
                step.text.clear();
                step.reasoning.clear();
                self.seal();
            }
            self.parts.push(Part(id, channel, 0, false));
            self.parts.len() - 1
        });
        let (earlier, rest) = self.parts.split_at_mut(index);
        let Part(_, channel, length, is_final) = &mut rest[0];
        let start: usize = earlier.iter().filter(|part| part.1 == *channel).map(|part| part.2).sum();
        let text = if *channel == Channel::Text { &mut step.text } else { &mut step.reasoning };
        match edit {
            TextEdit::Append(more) => {
                text.insert_str(start + *length, &more);
                *length += more.len();
            }
            TextEdit::SoFar(whole) if whole.len() <= *length => {}
            TextEdit::SoFar(ref whole) | TextEdit::Final(ref whole) => {
                text.replace_range(start..start + *length, whole);
                *length = whole.len();
                *is_final = matches!(edit, TextEdit::Final(_));
                text.shrink_to_fit();
            }
        }
    }
}
