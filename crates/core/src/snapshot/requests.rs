//! What the requests to the model held. Only a plugin sees that, and it explains what a cache did.

use std::collections::HashMap;
use std::sync::Arc;

string_enum! {
    /// Why earlier messages changed. `edit` is what remains: a plugin's or the host's own doing.
    RewriteKind { Compaction = "compaction", Pruning = "pruning", Revert = "revert", Edit = "edit" }
}

records! {
    /// What the tree's requests had in common, each distinct thing once. Numbers that point into a list are from 0.
    pub struct Requests {
        pub setups: Vec<Setup>,
        pub system_prompts: Vec<SystemPrompt>,
        /// The lines that the system prompts are made of, each with its line break.
        pub lines: Vec<String>,
        /// Each a list of places in `tools`.
        pub toolsets: Vec<Vec<u32>>,
        pub tools: Vec<OfferedTool>,
    }

    /// Everything in a request but its messages.
    pub struct Setup {
        /// As "provider/model".
        pub model: Option<String>,
        /// The model's variant, else its reasoning effort.
        pub variant: Option<String>,
        /// The host's rates at the time; null when it had none above 0.
        pub rates: Option<Rates>,
        /// Set when the model itself is free and `rates` are those of the same model at this "provider/model".
        pub rates_from: Option<String>,
        /// In tokens.
        pub context_limit: Option<u64>,
        /// The most that a prompt may hold, where the host has a limit for that apart from the context's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub input_limit: Option<u64>,
        /// The most that the model may write in one step.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub output_limit: Option<u64>,
        /// A place in `systemPrompts`.
        pub system_prompt: Option<u32>,
        /// A place in `toolsets`.
        pub toolset: Option<u32>,
    }

    /// USD per million tokens.
    #[derive(PartialEq)]
    pub struct Rates {
        pub input: f64,
        pub output: f64,
        pub cache_read: Option<f64>,
        pub cache_write: Option<f64>,
        /// Lowest first. The last one that a prompt exceeds prices the whole request.
        pub tiers: Vec<RateTier>,
    }

    #[derive(Copy, PartialEq)]
    pub struct RateTier {
        /// In prompt tokens.
        pub above: u64,
        pub input: f64,
        pub output: f64,
        pub cache_read: Option<f64>,
        pub cache_write: Option<f64>,
    }

    pub struct SystemPrompt {
        pub digest: String,
        pub bytes: u64,
        /// Its text, as stretches of `lines`: the first line and how many. Empty when text is not kept.
        pub stretches: Vec<[u32; 2]>,
    }

    pub struct OfferedTool {
        pub name: String,
        /// Of its description and the schema of its input; null where the host tells only the name.
        pub digest: Option<String>,
        pub bytes: Option<u64>,
    }

    /// One step's request.
    #[derive(Copy)]
    pub struct Request {
        /// A place in `requests.setups`.
        pub setup: u32,
        /// How many messages it held, as the host counts them.
        pub messages: Option<u64>,
        /// Their length in characters.
        pub length: Option<u64>,
        /// Set when the messages of the session's previous request were not the start of this one's.
        pub rewrite: Option<Rewrite>,
    }

    /// Lengths are in characters.
    #[derive(Copy)]
    pub struct Rewrite {
        pub kind: RewriteKind,
        /// The messages before the first one that changed.
        pub kept_messages: u64,
        pub kept_length: u64,
        /// By how much the earlier messages shrank; 0 when they did not.
        pub removed_length: u64,
    }
}

/// Where each line worth finding again is in `Requests::lines`.
#[derive(Clone, Debug, Default)]
pub struct LineIndex(HashMap<Arc<str>, u32>);

/// Pointing at a shorter line would cost more than storing it again.
const MIN_SHARED_LINE: usize = 24;

impl Requests {
    pub fn setup(&self, request: &Request) -> Option<&Setup> {
        self.setups.get(request.setup as usize)
    }

    pub fn system_prompt(&self, setup: &Setup) -> Option<&SystemPrompt> {
        self.system_prompts.get(setup.system_prompt? as usize)
    }

    /// The lines of `prompt`, each with its line break; none when text is not kept.
    pub fn lines_of<'a>(&'a self, prompt: &'a SystemPrompt) -> impl Iterator<Item = &'a str> {
        let stretch = |&[first, count]: &[u32; 2]| self.lines.iter().skip(first as usize).take(count as usize);
        prompt.stretches.iter().flat_map(stretch).map(String::as_str)
    }

    /// `None` when the host did not tell.
    pub fn tools_of(&self, setup: &Setup) -> Option<impl Iterator<Item = &OfferedTool>> {
        Some(self.toolsets.get(setup.toolset? as usize)?.iter().filter_map(|&place| self.tools.get(place as usize)))
    }

    /// Passes each system prompt through `change` whole, since a secret may span lines. Digests and sizes stay.
    pub fn change_text(&mut self, change: impl Fn(&str) -> String) {
        let (mut lines, mut index) = (Vec::new(), LineIndex::default());
        for place in 0..self.system_prompts.len() {
            let text: String = self.lines_of(&self.system_prompts[place]).collect();
            self.system_prompts[place].stretches = index.store(&mut lines, &change(&text));
        }
        self.lines = lines;
    }

    pub fn remove_text(&mut self) {
        self.lines.clear();
        self.system_prompts.iter_mut().for_each(|prompt| prompt.stretches.clear());
    }
}

impl LineIndex {
    pub fn of(lines: &[String]) -> Self {
        let mut index = Self::default();
        (0..).zip(lines).for_each(|(place, line)| index.note(line, place));
        index
    }

    /// Adds what `lines` lacks of `text`, and returns the stretches that spell it.
    pub fn store(&mut self, lines: &mut Vec<String>, text: &str) -> Vec<[u32; 2]> {
        let mut stretches: Vec<[u32; 2]> = Vec::new();
        for line in text.split_inclusive('\n') {
            let next = stretches.last().map_or(0, |[first, count]| first + count);
            let goes_on = lines.get(next as usize).is_some_and(|known| known == line);
            let place = if goes_on { Some(next) } else { self.0.get(line).copied() }.unwrap_or_else(|| {
                lines.push(line.into());
                self.note(line, lines.len() as u32 - 1);
                lines.len() as u32 - 1
            });
            match stretches.last_mut() {
                Some([_, count]) if place == next => *count += 1,
                _ => stretches.push([place, 1]),
            }
        }
        stretches
    }

    fn note(&mut self, line: &str, place: u32) {
        if line.len() >= MIN_SHARED_LINE {
            self.0.entry(line.into()).or_insert(place);
        }
    }
}
