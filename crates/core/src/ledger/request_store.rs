//! Stores what requests have in common, each distinct thing once.

use std::collections::HashMap;
use std::sync::Arc;

use crate::fact::PromptEdit;
use crate::hash;
use crate::originals::Originals;
use crate::snapshot::{LineIndex, OfferedTool, Requests, Setup, SystemPrompt};

/// Both halves are shared with any snapshot being written, and copied only if something new comes meanwhile.
#[derive(Clone, Debug, Default)]
pub struct RequestStore {
    pub requests: Arc<Requests>,
    places: Arc<Places>,
}

/// Where each thing is in its list: by its digest, or else by its JSON.
#[derive(Clone, Debug, Default)]
struct Places {
    lines: LineIndex,
    system_prompts: HashMap<String, u32>,
    tools: HashMap<String, u32>,
    toolsets: HashMap<String, u32>,
    setups: HashMap<String, u32>,
}

impl RequestStore {
    pub(super) fn restore(requests: Arc<Requests>) -> Self {
        let tools_at = |places: &Vec<u32>| -> Vec<OfferedTool> {
            places.iter().filter_map(|&place| requests.tools.get(place as usize).cloned()).collect()
        };
        let places = Places {
            lines: LineIndex::of(&requests.lines),
            system_prompts: requests.system_prompts.iter().map(|prompt| prompt.digest.clone()).zip(0..).collect(),
            tools: requests.tools.iter().map(json).zip(0..).collect(),
            toolsets: requests.toolsets.iter().map(|set| hash::of_tools(&tools_at(set))).zip(0..).collect(),
            setups: requests.setups.iter().map(json).zip(0..).collect(),
        };
        Self { requests, places: Arc::new(places) }
    }

    pub(super) fn add_system_prompt(&mut self, text: &str, originals: &Originals, keeps_text: bool) -> u32 {
        let (digest, bytes) = originals.measure_text(text);
        let place = self.add_textless_prompt(&digest, bytes);
        if keeps_text {
            self.spell_out(place, text);
        }
        place
    }

    pub(super) fn add_textless_prompt(&mut self, digest: &str, bytes: u64) -> u32 {
        if let Some(&place) = self.places.system_prompts.get(digest) {
            return place;
        }
        let (requests, places) = self.parts();
        let prompt = SystemPrompt { digest: digest.into(), bytes, stretches: Vec::new() };
        find_or_add(&mut requests.system_prompts, &mut places.system_prompts, digest.into(), prompt)
    }

    /// The text that `edit` stands for; `None` when what it refers to is not here as it was logged.
    pub(super) fn spell(&self, edit: &PromptEdit, originals: &Originals) -> Option<String> {
        let base = *self.places.system_prompts.get(edit.base.as_ref().unwrap_or(&edit.digest))?;
        let mut lines: Vec<&str> = self.requests.lines_of(&self.requests.system_prompts[base as usize]).collect();
        let mut text = if edit.base.is_none() { lines.concat() } else { String::new() };
        lines.extend(edit.added.split_inclusive('\n'));
        for &[first, count] in &edit.stretches {
            text.extend(lines.get(first as usize..)?.get(..count as usize)?.iter().copied());
            // A mask may be longer than its secret.
            if text.len() as u64 / 4 > edit.bytes {
                return None;
            }
        }
        (originals.measure_text(&text).0 == edit.digest).then_some(text)
    }

    /// `None` when only the digest is given, and is new.
    pub(super) fn add_toolset(&mut self, digest: &str, tools: Option<Vec<OfferedTool>>) -> Option<u32> {
        if let Some(&place) = self.places.toolsets.get(digest) {
            return Some(place);
        }
        let tools = tools?.into_iter();
        let (requests, places) = self.parts();
        let set = tools.map(|tool| find_or_add(&mut requests.tools, &mut places.tools, json(&tool), tool)).collect();
        Some(find_or_add(&mut requests.toolsets, &mut places.toolsets, digest.into(), set))
    }

    pub(super) fn add_setup(&mut self, setup: Setup) -> u32 {
        let key = json(&setup);
        if let Some(&place) = self.places.setups.get(&key) {
            return place;
        }
        let (requests, places) = self.parts();
        find_or_add(&mut requests.setups, &mut places.setups, key, setup)
    }

    /// Adds the setup at `place` in another tree's `requests`, with what it refers to, and returns its place here.
    pub(super) fn copy_setup(&mut self, theirs: &Requests, place: u32) -> u32 {
        let setup = theirs.setups.get(place as usize).cloned().unwrap_or_default();
        let system_prompt = theirs.system_prompt(&setup).map(|prompt| {
            let place = self.add_textless_prompt(&prompt.digest, prompt.bytes);
            self.spell_out(place, &theirs.lines_of(prompt).collect::<String>());
            place
        });
        let tools: Option<Vec<OfferedTool>> = theirs.tools_of(&setup).map(|tools| tools.cloned().collect());
        let toolset = tools.and_then(|tools| self.add_toolset(&hash::of_tools(&tools), Some(tools)));
        self.add_setup(Setup { system_prompt, toolset, ..setup })
    }

    fn spell_out(&mut self, place: u32, text: &str) {
        if self.requests.system_prompts[place as usize].stretches.is_empty() {
            let (requests, places) = self.parts();
            requests.system_prompts[place as usize].stretches = places.lines.store(&mut requests.lines, text);
        }
    }

    fn parts(&mut self) -> (&mut Requests, &mut Places) {
        (Arc::make_mut(&mut self.requests), Arc::make_mut(&mut self.places))
    }
}

fn find_or_add<T>(list: &mut Vec<T>, places: &mut HashMap<String, u32>, key: String, item: T) -> u32 {
    *places.entry(key).or_insert_with(|| {
        list.push(item);
        list.len() as u32 - 1
    })
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
