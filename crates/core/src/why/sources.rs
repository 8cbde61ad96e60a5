//! Sums the account by what caused each part.

use indexmap::IndexMap;
use serde::Serialize;

use super::account::{Account, Share};
use super::cache::Break;
use super::context::Content;
use super::run::PricedRun;
use crate::command::effect;
use crate::price::Cost;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub kind: SourceKind,
    /// The tool; or the part of the prefix, the speaker, the cause of a rebuild, or the part of a compaction or of
    /// the output's cost.
    pub name: Option<String>,
    /// A tool's file or command. It is text.
    pub target: Option<String>,
    /// How many results, prompts, steps or breaks it stands for; for the prefix, how many sessions or definitions.
    pub calls: u64,
    /// Its size on entry.
    pub tokens: u64,
    /// Its part of the run's tokens, in which it counts once for each request that held it.
    pub total_tokens: u64,
    pub list_cost: Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    Prefix,
    Prompt,
    Tool,
    Output,
    CacheRebuild,
    Compaction,
    Overhead,
    Unattributed,
}

type Key<'a> = (SourceKind, Option<&'a str>, Option<&'a str>);

#[derive(Default)]
struct Sum {
    calls: u64,
    tokens: f64,
    share: Share,
}

pub fn list(run: &PricedRun, account: &Account, breaks: &[Break]) -> Vec<Source> {
    let mut sums: IndexMap<Key, Sum> = IndexMap::new();
    let mut add = |key, entry: Option<f64>, share| {
        let sum = sums.entry(key).or_default();
        sum.calls += u64::from(entry.is_some());
        sum.tokens += entry.unwrap_or(0.0);
        sum.share += share;
    };
    for stay in &account.stays {
        // Output has entered when it was written.
        let entry = (stay.is_new && stay.content != Content::Output).then_some(stay.tokens);
        add(key(run, stay.content), entry, account.of_stay(stay));
    }
    for priced in run.steps.iter().filter(|priced| !priced.step.usage.is_nothing()) {
        if let Some(written) = priced.turn().map(|tokens| tokens.completion() as f64) {
            add(
                (SourceKind::Output, Some("written"), None),
                Some(written),
                Share::at(priced.rates.map(|rates| rates.output)) * written,
            );
        } else {
            let whole = Share::of_step(priced);
            let key = if priced.is_compaction() {
                (SourceKind::Compaction, Some("request"), None)
            } else {
                key(run, Content::Other)
            };
            add(key, Some(whole.tokens), whole);
        }
    }
    for Break { step, missed, change } in breaks {
        let key = (SourceKind::CacheRebuild, Some(change.cause().into_str()), None);
        add(key, Some(*missed as f64), Share::beyond_a_read(&run.steps[*step], *missed as f64));
    }
    let overhead = run.snapshot.totals.overhead;
    if !overhead.is_nothing() {
        let whole = Share::of(run.prices.of_overhead(&run.snapshot.header, overhead), overhead.total_tokens());
        add((SourceKind::Overhead, None, None), Some(whole.tokens), whole);
    }
    let source = |((kind, name, target), sum): (Key, Sum)| Source {
        kind,
        name: name.map(Into::into),
        target: target.map(Into::into),
        calls: sum.calls,
        tokens: sum.tokens.round() as u64,
        total_tokens: sum.share.tokens.round() as u64,
        list_cost: sum.share.cost(run),
    };
    dearest_first(sums.into_iter().map(source).collect())
}

/// One source for each kind and name.
pub fn without_targets(sources: &[Source]) -> Vec<Source> {
    let mut merged: IndexMap<_, Source> = IndexMap::new();
    for source in sources {
        let entry = merged.entry((source.kind, &source.name));
        entry.and_modify(|sum| sum.absorb(source)).or_insert_with(|| Source { target: None, ..source.clone() });
    }
    dearest_first(merged.into_values().collect())
}

impl Source {
    /// Adds the figures of `other`.
    pub fn absorb(&mut self, other: &Self) {
        self.calls += other.calls;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.total_tokens = self.total_tokens.saturating_add(other.total_tokens);
        self.list_cost += other.list_cost;
    }
}

fn dearest_first(mut sources: Vec<Source>) -> Vec<Source> {
    sources.sort_by(|a, b| b.list_cost.known.total_cmp(&a.list_cost.known).then(b.total_tokens.cmp(&a.total_tokens)));
    sources
}

fn key<'a>(run: &PricedRun<'a>, content: Content) -> Key<'a> {
    let (kind, name) = match content {
        Content::Result(place) => {
            let call = run.call(place);
            return (SourceKind::Tool, Some(&call.tool), effect::target(call));
        }
        Content::Prefix => (SourceKind::Prefix, None),
        Content::SystemPrompt => (SourceKind::Prefix, Some("system-prompt")),
        Content::Tools(_) => (SourceKind::Prefix, Some("tools")),
        Content::FromPerson => (SourceKind::Prompt, Some("person")),
        Content::FromParent => (SourceKind::Prompt, Some("parent")),
        Content::Output => (SourceKind::Output, Some("carried")),
        Content::Summary => (SourceKind::Compaction, Some("summary")),
        Content::Inherited => (SourceKind::Prefix, Some("inherited")),
        Content::Other => (SourceKind::Unattributed, None),
    };
    (kind, name, None)
}
