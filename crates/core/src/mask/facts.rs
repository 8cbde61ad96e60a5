//! The `redact` option for transcripts, which have no log and whose texts come whole: it masks Facts.

use super::stand_ins::StandIns;
use super::{Ids, command, json, text};
use crate::fact::{Change, Description, Fact, Purpose, RecorderChange, StepChange, TextEdit, ToolChange};
use crate::labels::Labels;
use crate::ledger::Ledger;
use crate::originals::Originals;
use crate::snapshot::Todo;

#[derive(Default)]
pub struct FactRedactor {
    stand_ins: StandIns,
    /// Those of the Fact in hand.
    originals: Originals,
}

// No `_` arms: whoever adds a Fact must say here whether it holds text.
impl FactRedactor {
    pub fn apply(&mut self, mut fact: Fact, ledger: &mut Ledger) {
        self.change(&mut fact.change);
        ledger.originals = std::mem::take(&mut self.originals);
        ledger.apply(fact, "");
    }

    fn change(&mut self, change: &mut Change) {
        match change {
            Change::Described(Description {
                title,
                directory,
                labels,
                parent: _,
                agent: _,
                model: _,
                host_version: _,
            }) => {
                title.iter_mut().chain(directory).for_each(mask);
                *labels = labels.as_ref().and_then(masked_labels);
            }
            Change::SystemPrompt { text, .. } => self.measured(text),
            Change::SystemPromptEdited { edit, .. } => mask(&mut edit.added),
            Change::Prompt(prompt) => prompt.part.iter_mut().for_each(|(_, text)| self.measured(text)),
            Change::Retry { reason, .. } => mask(reason),
            Change::Step(_, change) => self.step(change),
            Change::Idle(outcome) => mask(&mut outcome.message),
            Change::Asked(ask) => ask.subjects.iter_mut().for_each(mask),
            Change::Planned(todos) => mask_todos(todos),
            Change::Recorder(RecorderChange::HarnessEvent(event)) => {
                let labels = [&mut event.actor, &mut event.stage, &mut event.status].into_iter().flatten();
                labels.chain([&mut event.message]).for_each(mask);
            }
            Change::Recorder(RecorderChange::Unknown(text)) => mask(text),
            Change::Recorder(RecorderChange::Noticed(notice)) => notice.texts_mut().into_iter().for_each(mask),
            Change::Forked(_)
            | Change::Deleted
            | Change::PromptTaken(_)
            | Change::RequestSent
            | Change::AwaitingModel { .. }
            | Change::Answered { .. }
            | Change::Revert(_)
            | Change::Bill(_)
            | Change::ToolsOffered { .. }
            | Change::Requested(_)
            | Change::Recorder(_) => {}
        }
    }

    fn step(&mut self, change: &mut StepChange) {
        match change {
            StepChange::Text {
                edit: TextEdit::Append(text) | TextEdit::SoFar(text) | TextEdit::Final(text), ..
            } => mask(text),
            StepChange::Ended { outcome, .. } => mask(&mut outcome.message),
            StepChange::Tool(_, change) => self.tool(change),
            StepChange::UnlessAbandoned(change) => self.step(change),
            StepChange::Opened { .. }
            | StepChange::RequestSent
            | StepChange::Output
            | StepChange::Heard
            | StepChange::PrintsInto { .. }
            | StepChange::Used { .. }
            | StepChange::CachedForAnHour(_)
            | StepChange::MissedCache(_)
            | StepChange::ServedAt(_) => {}
        }
    }

    fn tool(&mut self, change: &mut ToolChange) {
        match change {
            ToolChange::Started { input, purpose, directory } => {
                directory.iter_mut().for_each(mask);
                let original = input.clone();
                json::input(input);
                self.stand_ins.note_json(&original, input, &mut self.originals);
                match purpose {
                    Purpose::Shell(line) => drop(json::string(line, command::mask)),
                    Purpose::Read(path) => mask(path),
                    Purpose::Write(paths) => paths.iter_mut().for_each(mask),
                    Purpose::Plan(todos) => mask_todos(todos),
                    Purpose::Look | Purpose::Other => {}
                }
            }
            ToolChange::Ended(result) | ToolChange::Backgrounded(result) | ToolChange::BackgroundEnded(result) => {
                self.measured(&mut result.text);
            }
            ToolChange::Named(_) | ToolChange::Delegated(_) | ToolChange::BuildLogRead(_) | ToolChange::Pruned => {}
        }
    }

    fn measured(&mut self, original: &mut String) {
        if let std::borrow::Cow::Owned(masked) = text(original) {
            self.stand_ins.note_text(original, &masked, &mut self.originals);
            *original = masked;
        }
    }
}

fn mask(words: &mut String) {
    json::string(words, text);
}

fn mask_todos(todos: &mut [Todo]) {
    todos.iter_mut().flat_map(|todo| [&mut todo.content, &mut todo.status]).for_each(mask);
}

/// As JSON, since a tag's name may say that its value is a secret.
fn masked_labels(labels: &Labels) -> Option<Labels> {
    let mut value = serde_json::json!(labels);
    json::json(&mut value, Ids::Keep);
    serde_json::from_value(value).ok()
}
