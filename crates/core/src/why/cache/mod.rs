//! Finds the steps that paid again for what a cache should have held.

mod cause;
mod idle;
mod lifetime;
mod reasoning;

use std::collections::{BTreeMap, HashSet};

use super::finding::{BreakReason, Cause};
use super::run::{BYTES_PER_TOKEN, Priced, PricedRun, Session};
use crate::price::bare_name;
use crate::snapshot::{Step, Tokens};

/// A break misses more than this share, and this many tokens, of what was readable.
const LEAST_SHARE: f64 = 0.05;
const LEAST_TOKENS: u64 = 2000;
const GEMINI_BLOCK: u64 = 4096;
/// A session is long when it sends its history again this often, and that comes to this many tokens.
const LONG_STEPS: usize = 7;
const LONG_TOKENS: u64 = 50_000;

#[derive(Default)]
pub struct Caching {
    /// In order of step.
    pub breaks: Vec<Break>,
    pub uncached: Vec<Uncached>,
}

pub struct Break {
    pub step: usize,
    pub missed: u64,
    pub change: BreakReason,
}

/// One model's steps in a long session, none of which read a cache.
pub struct Uncached {
    /// Each step, with the tokens that it sent again.
    pub steps: Vec<(usize, u64)>,
    pub cause: Option<Cause>,
}

/// A step, and the last one before it that sent the conversation.
#[derive(Clone, Copy)]
struct Pair {
    before: usize,
    step: usize,
    readable: u64,
    read: u64,
}

pub fn examine(run: &PricedRun) -> Caching {
    let in_tree = caching_models(&run.steps);
    let mut caching = Caching::default();
    for session in &run.sessions {
        let in_session = caching_models(&run.steps[session.steps.clone()]);
        for (model, pairs) in pairs_by_model(run, session) {
            let resent = pairs.iter().map(|pair| pair.readable).fold(0, u64::saturating_add);
            if !in_session.contains(&model) && pairs.len() >= LONG_STEPS && resent >= LONG_TOKENS {
                caching.uncached.push(uncached(run, &pairs));
                continue;
            }
            // A model that took only one step has had no chance to show that it caches, but its rates tell.
            let is_newcomer = |pair: &Pair| {
                let has_discount = run.steps[pair.step].premium() > Some(0.0);
                pairs.len() == 1 && has_discount && in_session.contains(&run.steps[pair.before].step.model.as_deref())
            };
            for pair in pairs.iter().filter(|pair| in_tree.contains(&model) || is_newcomer(pair)) {
                let missed = pair.readable.saturating_sub(pair.read);
                if missed >= LEAST_TOKENS && missed as f64 > pair.readable as f64 * LEAST_SHARE && !is_lag(run, pair) {
                    caching.breaks.push(Break { step: pair.step, missed, change: cause::of(run, *pair) });
                }
            }
        }
    }
    caching.breaks.sort_by_key(|lost| lost.step);
    caching
}

/// Gemini stores whole blocks, so its reads trail the prompt even while nothing is lost.
fn is_lag(run: &PricedRun, pair: &Pair) -> bool {
    let read_before = run.steps[pair.before].turn().and_then(|tokens| tokens.cache_read).unwrap_or(0);
    let is_gemini = run.steps[pair.step].step.model.as_ref().is_some_and(|model| bare_name(model).contains("gemini"));
    is_gemini && pair.read >= read_before && pair.readable - pair.read < GEMINI_BLOCK + LEAST_TOKENS
}

fn caching_models<'a>(steps: &[Priced<'a>]) -> HashSet<Option<&'a str>> {
    let uses_cache = |tokens: Tokens| tokens.prompt() > tokens.input;
    let cached = steps.iter().filter(|priced| priced.step.usage.tokens.is_some_and(uses_cache));
    cached.map(|priced| priced.step.model.as_deref()).collect()
}

/// Steps that don't report their cache reads say nothing about a cache, and are left out.
fn pairs_by_model<'a>(run: &PricedRun<'a>, session: &Session) -> BTreeMap<Option<&'a str>, Vec<Pair>> {
    let mut pairs: BTreeMap<_, Vec<Pair>> = BTreeMap::new();
    for (earlier, (step, tokens)) in run.turns(session).zip(run.turns(session).skip(1)) {
        if let Some(read) = tokens.cache_read {
            let pair = Pair { before: earlier.0, step, readable: readable(run, earlier, (step, tokens)), read };
            pairs.entry(run.steps[step].step.model.as_deref()).or_default().push(pair);
        }
    }
    pairs
}

/// How much of a step's prompt the step before left in the cache.
fn readable(run: &PricedRun, (before, earlier): (usize, Tokens), (step, tokens): (usize, Tokens)) -> u64 {
    let (first, last) = (run.steps[before].step, run.steps[step].step);
    // A provider that bills writes keeps only what was written; the others keep every prompt.
    let writes = earlier.cache_write > Some(0) || tokens.cache_write > Some(0) && first.model == last.model;
    let left = if writes { earlier.prompt() - earlier.input } else { earlier.prompt() };
    // A step's tokens are those of all its attempts, and a later attempt sent the same prompt.
    let billed_attempts =
        |step: &Step| step.attempts.iter().filter(|attempt| attempt.first_output_at.is_some()).count().max(1) as u64;
    if tokens.prompt() >= earlier.prompt() {
        return left;
    }
    let left = left / billed_attempts(first);
    if run.steps[before..step].iter().any(Priced::is_compaction) {
        return left.min(tokens.prompt());
    }
    // The prompt shrank, so some of what it still holds is new, and was in no cache.
    let results = run.calls(before..step).filter_map(|((at, _), call)| run.steps[at].step.shown_bytes(call));
    let told = run.steps[before + 1..=step].iter().filter_map(|priced| priced.told);
    let is_undone = first.reverted && !last.reverted;
    let bytes = results.filter(|_| !is_undone).chain(told).fold(0, u64::saturating_add);
    let new = ((bytes as f64 / BYTES_PER_TOKEN) as u64).saturating_add(if is_undone { 0 } else { earlier.output });
    left.min(tokens.prompt().saturating_sub(new))
}

fn uncached(run: &PricedRun, pairs: &[Pair]) -> Uncached {
    let causes: Vec<Cause> = pairs.iter().map(|pair| cause::of(run, *pair).cause()).collect();
    let is_usual = |cause: &Cause| causes.iter().filter(|other| *other == cause).count() * 2 > causes.len();
    let cause = [Cause::SystemPrompt, Cause::Tools, Cause::History, Cause::Idle].into_iter().find(is_usual);
    Uncached { steps: pairs.iter().map(|pair| (pair.step, pair.readable)).collect(), cause }
}
