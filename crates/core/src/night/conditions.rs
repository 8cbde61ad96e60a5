//! The conditions under which a run worked, and how they differ from another's.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde::Serialize;

use crate::snapshot::{MetricsOutput, Setup, StepKind};

/// How opencode begins the lines of a system prompt that differ between any two nights, or any two checkouts.
const PASSING_LINES: [&str; 3] = ["Today's date", "Working directory:", "Workspace root folder:"];
const DIRECTORY: &str = "<directory>";

/// `None` is unknown.
#[derive(Clone, Default)]
pub struct Conditions {
    source: String,
    host_version: Option<String>,
    model: Option<String>,
    variant: Option<String>,
    agent: Option<String>,
    /// Each tool that the root was offered, with the digest of its definition.
    tools: Option<BTreeMap<String, Option<String>>>,
    /// The first prompt, which sets the task.
    prompt: Text,
    system_prompt: Text,
}

#[derive(Clone, Default)]
struct Text {
    lines: Option<Vec<String>>,
    digest: Option<String>,
}

/// One condition of both runs.
#[derive(Clone, Serialize)]
pub struct Difference {
    pub what: Condition,
    /// A name, or for tools and prompts nothing.
    pub a: Option<String>,
    pub b: Option<String>,
    /// `None` when what is stored can't tell.
    pub changed: Option<bool>,
    /// Tools, or lines of a prompt.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Tools whose definition changed.
    pub edited: Vec<String>,
    /// How many tools or lines each side has.
    #[serde(skip)]
    pub sizes: [Option<usize>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Condition {
    Source,
    HostVersion,
    Model,
    Variant,
    Agent,
    Tools,
    Prompt,
    SystemPrompt,
}

impl Conditions {
    pub fn of(snapshot: &MetricsOutput) -> Self {
        let (header, requests, round) = (&snapshot.header, &snapshot.requests, snapshot.rounds.first());
        let steps = snapshot.steps.iter().filter(|step| step.kind == StepKind::Agent);
        let places: BTreeSet<u32> = steps.filter_map(|step| Some(step.request.as_ref()?.setup)).collect();
        let setups: Vec<&Setup> = places.into_iter().filter_map(|place| requests.setups.get(place as usize)).collect();
        let mut toolsets = setups.iter().filter_map(|setup| requests.tools_of(setup)).peekable();
        let is_told = toolsets.peek().is_some();
        let lines = |text: &str| general_lines(text, header.directory.as_deref());
        let system_prompts: Vec<&str> = snapshot.system_prompts.values().map(|prompt| prompt.as_str()).collect();
        let prompt = round.map(|round| round.user_message.as_str()).filter(|message| !message.is_empty());
        let all_or = |used: Vec<&str>, latest: &Option<String>| {
            if used.len() > 1 { Some(used.join(", ")) } else { latest.clone() }
        };
        Self {
            source: header.source.clone(),
            host_version: header.host_version.clone(),
            model: all_or(header.models.keys().map(String::as_str).collect(), &header.model),
            variant: setups.last().map(|setup| setup.variant.clone().unwrap_or_else(|| "default".into())),
            agent: header.agent.clone(),
            tools: is_told.then(|| toolsets.flatten().map(|tool| (tool.name.clone(), tool.digest.clone())).collect()),
            prompt: Text { lines: prompt.map(lines), digest: round.and_then(|round| round.prompt_digest.clone()) },
            system_prompt: Text {
                lines: (!system_prompts.is_empty()).then(|| lines(&system_prompts.join("\n"))),
                digest: setups.last().and_then(|setup| Some(requests.system_prompt(setup)?.digest.clone())),
            },
        }
    }

    /// Every condition, changed or not.
    pub fn against(&self, later: &Self) -> Vec<Difference> {
        let named = |what, pick: fn(&Self) -> Option<&String>| {
            let (a, b) = (pick(self).cloned(), pick(later).cloned());
            Difference { changed: a.as_ref().zip(b.as_ref()).map(|(a, b)| a != b), a, b, ..Difference::unknown(what) }
        };
        let mut prompt = self.prompt.against(&later.prompt, Condition::Prompt);
        // Unlike a system prompt, a prompt holds no date, so digests that differ are evidence enough.
        prompt.changed =
            prompt.changed.or((self.prompt.digest.as_ref().and(later.prompt.digest.as_ref())).map(|_| true));
        vec![
            named(Condition::Source, |side| Some(&side.source)),
            named(Condition::HostVersion, |side| side.host_version.as_ref()),
            named(Condition::Model, |side| side.model.as_ref()),
            named(Condition::Variant, |side| side.variant.as_ref()),
            named(Condition::Agent, |side| side.agent.as_ref()),
            self.tools_against(later),
            prompt,
            self.system_prompt.against(&later.system_prompt, Condition::SystemPrompt),
        ]
    }

    fn tools_against(&self, later: &Self) -> Difference {
        let sizes = [self, later].map(|side| side.tools.as_ref().map(BTreeMap::len));
        let mut difference = Difference { sizes, ..Difference::unknown(Condition::Tools) };
        let Some((a, b)) = self.tools.as_ref().zip(later.tools.as_ref()) else { return difference };
        (difference.added, difference.removed) = (only_in(b.keys(), a.keys()), only_in(a.keys(), b.keys()));
        let is_edited = |(name, digest): &(&String, &Option<String>)| {
            a.get(*name).and_then(Option::as_ref).zip(digest.as_ref()).is_some_and(|(then, now)| then != now)
        };
        difference.edited = b.iter().filter(is_edited).map(|(name, _)| name.clone()).collect();
        difference.changed = Some(difference.added.len() + difference.removed.len() + difference.edited.len() > 0);
        difference
    }
}

impl Text {
    fn against(&self, later: &Self, what: Condition) -> Difference {
        let sizes = [self, later].map(|side| side.lines.as_ref().map(Vec::len));
        let Some((a, b)) = self.lines.as_ref().zip(later.lines.as_ref()) else {
            let is_same = self.digest.is_some() && self.digest == later.digest;
            return Difference { changed: is_same.then_some(false), sizes, ..Difference::unknown(what) };
        };
        let (added, removed) = (only_in(b.iter(), a.iter()), only_in(a.iter(), b.iter()));
        Difference { changed: Some(a != b), added, removed, sizes, ..Difference::unknown(what) }
    }
}

impl Difference {
    fn unknown(what: Condition) -> Self {
        let (added, removed, edited) = Default::default();
        Self { what, a: None, b: None, changed: None, added, removed, edited, sizes: [None; 2] }
    }

    /// Leaves out the lines of prompts.
    pub fn remove_text(&mut self) {
        if self.what != Condition::Tools {
            (self.added, self.removed) = Default::default();
        }
    }
}

fn general_lines(text: &str, directory: Option<&str>) -> Vec<String> {
    let is_lasting = |line: &&str| !line.is_empty() && !PASSING_LINES.iter().any(|start| line.starts_with(start));
    // A root directory would be found in every path.
    let directory = directory.map(|path| path.trim_end_matches(['/', '\\'])).filter(|path| path.len() > 2);
    let general = |line: &str| directory.map_or_else(|| line.into(), |path| line.replace(path, DIRECTORY));
    text.lines().map(str::trim).filter(is_lasting).map(general).collect()
}

fn only_in<'a>(side: impl Iterator<Item = &'a String>, other: impl Iterator<Item = &'a String>) -> Vec<String> {
    let (side, other): (IndexSet<_>, IndexSet<_>) = (side.collect(), other.collect());
    side.difference(&other).map(|item| (*item).clone()).collect()
}
