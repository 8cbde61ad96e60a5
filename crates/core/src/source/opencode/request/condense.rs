//! Keeps the log small: what a request repeats of an earlier one is logged as a reference to it.
//!
//! Nothing here is saved. After a restart each thing is logged whole once more.

use std::cell::Cell;
use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Value, json};

use super::super::Event;
use super::{lengths, tools, whole_prompt};
use crate::fact::PromptEdit;
use crate::hash;
use crate::originals::Originals;
use crate::snapshot::LineIndex;
use crate::source::fields::Fields;

/// How many system prompts a new one is compared with: about one for each kind of agent at work.
const RECENT_PROMPTS: usize = 8;

#[derive(Default)]
pub struct Condenser {
    /// The digests of the system prompts and the sets of tools that the log holds.
    logged: HashSet<String>,
    recent_prompts: VecDeque<(String, String)>,
    /// By session, the lengths of its latest request's messages.
    lengths: HashMap<String, Vec<u64>>,
    /// By session, the permission rules that 1.x holds for it alone.
    rules: HashMap<String, Vec<Value>>,
}

impl Condenser {
    /// `None` for an event that is logged as it is.
    pub fn condense(&mut self, event: &Event) -> Option<Event> {
        let flawed = Cell::default();
        let data = Fields::new(&event.value["data"], &flawed);
        let changes = match (event.kind(), event.session()) {
            ("metrics.system", _) => self.system_prompt(data, &Originals::of_event(&event.value)),
            ("metrics.tools", Some(session)) => self.tools(session, data),
            ("metrics.params" | "metrics.request", Some(session)) => self.messages(session, data),
            ("session.created" | "session.updated", Some(session)) => {
                match event.value["properties"]["info"]["permission"].as_array() {
                    Some(rules) => self.rules.insert(session.into(), rules.clone()),
                    None => self.rules.remove(session),
                };
                None
            }
            ("message.part.updated", _) => return without_pruned_content(event),
            _ => None,
        };
        let Value::Object(changes) = changes? else { return None };
        let kept = data.value.as_object()?.iter().filter(|(key, _)| !changes.contains_key(*key));
        let members = kept.chain(changes.iter().filter(|(_, value)| !value.is_null()));
        let data: Value = members.map(|(key, value)| (key.clone(), value.clone())).collect();
        let mut condensed = json!({ "type": event.kind(), "data": data });
        if let Some(originals) = event.value.get(Originals::KEY) {
            condensed[Originals::KEY] = originals.clone();
        }
        Some(Event::new(condensed))
    }

    // Each of these returns the members to replace, with null for those to drop.

    fn system_prompt(&mut self, data: Fields, originals: &Originals) -> Option<Value> {
        let text = whole_prompt(data)?;
        let (digest, bytes) = originals.measure_text(&text);
        let edit = if self.logged.insert(digest.clone()) {
            let edits = self.recent_prompts.iter().map(|(base, base_text)| {
                let mut lines: Vec<String> = base_text.split_inclusive('\n').map(str::to_owned).collect();
                let base_lines = lines.len();
                let stretches = LineIndex::of(&lines).store(&mut lines, &text);
                let added = lines[base_lines..].concat();
                PromptEdit { digest: digest.clone(), bytes, base: Some(base.clone()), added, stretches }
            });
            let smallest = edits.min_by_key(|edit| edit.added.len());
            self.recent_prompts.push_front((digest, text.clone()));
            self.recent_prompts.truncate(RECENT_PROMPTS);
            smallest.filter(|edit| edit.added.len() < text.len() / 2)
        } else {
            Some(PromptEdit { digest, bytes, ..PromptEdit::default() })
        };
        Some(json!({ "candidates": null, "system": edit.is_none().then_some([text]), "edit": edit }))
    }

    fn tools(&mut self, session: &str, data: Fields) -> Option<Value> {
        let tools = tools::offered(data, self.rules.get(session).map_or(&[], Vec::as_slice))?;
        let digest = hash::of_tools(&tools);
        let offered = self.logged.insert(digest.clone()).then_some(tools);
        Some(
            json!({ "tools": null, "rules": null, "switches": null, "apiModel": null, "digest": digest, "offered": offered }),
        )
    }

    fn messages(&mut self, session: &str, data: Fields) -> Option<Value> {
        if data.get("asBefore").present().is_some() {
            // An old log is being fed in, and what follows it must not lean on anything from before.
            self.lengths.remove(session);
            return None;
        }
        let now = lengths(data)?;
        let before = self.lengths.entry(session.into()).or_default();
        let as_before = before.iter().zip(&now).take_while(|(before, now)| before == now).count();
        *before = now;
        Some(json!({ "asBefore": as_before, "lengths": before[as_before..] }))
    }
}

/// 1.x sends a call whole once more when it prunes the result.
fn without_pruned_content(event: &Event) -> Option<Event> {
    let time = &event.value["properties"]["part"]["state"]["time"];
    time["compacted"].as_f64()?;
    let mut value = event.value.clone();
    value["properties"]["part"]["state"] = json!({ "time": time });
    Some(Event::new(value))
}
