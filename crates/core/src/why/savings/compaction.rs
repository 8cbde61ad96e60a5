//! Replays a run's requests as if the host had compacted at a smaller size.

use super::{Change, Host, Trial};
use crate::price::{Basis, Metered, Tariff};
use crate::snapshot::{Tokens, Usage};
use crate::why::run::{Priced, PricedRun, Session};

/// The same for every run, so that runs can be added up size by size.
const SIZES: [u64; 7] = [80_000, 100_000, 120_000, 160_000, 200_000, 300_000, 400_000];
/// A size must leave this much for new work after a compaction and the reading that follows it.
const LEAST_ROOM: f64 = 30_000.0;
/// Where no prefix was recorded, what the smallest prompt holds beyond this is taken for inherited history.
const LARGEST_PREFIX: u64 = 60_000;

/// What a compaction is taken to involve, in tokens.
struct Terms {
    summary: f64,
    /// The newest messages, which stay.
    kept: f64,
    /// What the agent reads again afterwards, and in how many steps.
    reread: f64,
    extra_steps: f64,
    /// The summary request pays in full, unless the host is known to send it through the cache.
    may_miss_cache: bool,
}

const SAME_WORK: Terms = Terms { summary: 500.0, kept: 2000.0, reread: 0.0, extra_steps: 0.0, may_miss_cache: false };
const REWORK: Terms =
    Terms { summary: 3000.0, kept: 15_000.0, reread: 20_000.0, extra_steps: 5.0, may_miss_cache: true };

pub fn trials(run: &PricedRun, host: Host) -> Vec<Trial> {
    let mut trials: Vec<Trial> = Vec::new();
    for session in &run.sessions {
        let prompts = || run.turns(session).map(|(_, tokens)| tokens.prompt());
        let (Some(least), Some(peak)) = (prompts().min(), prompts().max()) else { continue };
        let is_recorded = run.steps[session.steps.start].setup.is_some() && !run.snapshot.header.forked;
        let prefix = if is_recorded { least } else { least.min(LARGEST_PREFIX) } as f64;
        for (place, tokens) in SIZES.into_iter().take_while(|&size| size < peak).enumerate() {
            if place == trials.len() {
                trials.push(Trial::new(Change::CompactAt { tokens }, 0.0, 0.0));
            }
            let size = tokens as f64;
            let [one, other] = [REWORK, SAME_WORK].map(|terms| replay(run, session, host, (prefix, size), &terms));
            let trial = &mut trials[place];
            trial.low += one.min(other);
            trial.high += one.max(other);
            trial.is_unfit |= size - prefix - REWORK.summary - REWORK.kept - REWORK.reread < LEAST_ROOM;
        }
    }
    trials
}

/// The USD that one session saves. Its real compactions stay, and its caches are lost where they really were.
fn replay(run: &PricedRun, session: &Session, host: Host, (prefix, size): (f64, f64), terms: &Terms) -> f64 {
    let mut tariff_of = run.prices.tariffs(run.snapshot);
    let caches = run.turns(session).any(|(_, tokens)| tokens.cache_read > Some(0));
    let (mut saved, mut context, mut before) = (0.0, 0.0_f64, 0.0);
    for (place, tokens) in run.turns(session) {
        let (priced, prompt) = (&run.steps[place], tokens.prompt() as f64);
        let growth = (prompt - before).max(0.0);
        context = if prompt < before { context.min(prompt) } else { context + growth };
        let is_first = std::mem::replace(&mut before, prompt) == 0.0;
        let (Some(rates), Some(fresh)) = (priced.rates, priced.uncached_rate()) else { continue };
        let (read, old) = (tokens.cache_read.unwrap_or(0) as f64, if caches { rates.read } else { fresh });
        // What a compaction removes is the oldest of the conversation, which is what a cache serves first.
        let mut hit = (read - (prompt - context)).max(read.min(prefix));
        let mut extra = 0.0;
        if context > size && !is_first {
            let is_missed = terms.may_miss_cache && !host.summarises_from_cache();
            extra = context * if is_missed { rates.input } else { old } + terms.summary * rates.output;
            context = prefix + terms.summary + terms.kept + terms.reread;
            extra += terms.extra_steps * context * old;
            hit = read.min(prefix);
        } else if (context - prompt).abs() < 1.0 {
            continue;
        }
        let hit = hit.min(context);
        let written = tokens.completion() as f64 * rates.output;
        let replayed = hit * rates.read + (context - hit) * fresh + written;
        saved +=
            rates.price(&tokens) - (replayed + extra) * tier_factor(tariff_of(priced.step), priced, tokens, context);
    }
    saved
}

/// How the step's rates change when its prompt is `context` tokens, since long prompts may be in a dearer tier.
fn tier_factor(tariff: Tariff, priced: &Priced, tokens: Tokens, context: f64) -> f64 {
    let price_at = |prompt| {
        let usage = Usage { cost: None, ..priced.step.usage };
        match tariff.basis(Metered { usage, prompt, ..Metered::of(priced.step) })? {
            Basis::Rated(applied) => Some(applied.rates.price(&tokens)).filter(|usd| *usd > 0.0),
            Basis::Billed(_) => None,
        }
    };
    price_at(context as u64).zip(price_at(tokens.prompt())).map_or(1.0, |(replayed, real)| replayed / real)
}
