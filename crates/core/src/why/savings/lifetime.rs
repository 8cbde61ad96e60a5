//! Replays a run's waits with a cache that lasts longer, or is kept alive.

use std::collections::HashMap;

use super::{Change, Host, Trial};
use crate::price::bare_name;
use crate::snapshot::Millis;
use crate::why::cache::Break;
use crate::why::finding::BreakReason;
use crate::why::run::{PricedRun, sent_at};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
/// A keep-alive's question and answer, in tokens each. A model that reasons may write the larger number.
const KEEP_ALIVE_TOKENS: [f64; 2] = [300.0, 5.0];

/// An expired cache: its gap, its lifetime, and the tokens that were paid for again.
type Lapse = (Millis, Millis, f64);

pub fn trials(run: &PricedRun, host: Host, breaks: &[Break]) -> Vec<Trial> {
    let lapse = |lost: &Break| match lost.change {
        BreakReason::Idle { gap, lifetime, .. } => Some((lost.step, (gap, lifetime, lost.missed as f64))),
        _ => None,
    };
    let lapses: HashMap<usize, Lapse> = breaks.iter().filter_map(lapse).collect();
    let mut trials = Vec::new();
    if host.offers_warming() {
        let model = run.snapshot.header.model.as_deref().unwrap_or("");
        let own = run.prices.own_price(model, |price| price.cache_lifetime_ms.is_some());
        let lifetime = own.and_then(|own| own.cache_lifetime_ms).unwrap_or(5 * MINUTE).clamp(5, 24 * HOUR);
        // For a cache of five minutes these are the host's defaults, 4 and 30 minutes, and then an hour.
        trials.extend([6, 12].map(|lifetimes| warming(run, &lapses, lifetime * 4 / 5, lifetime * lifetimes)));
    }
    if host.offers_hour_cache() {
        trials.push(hour_cache(run, &lapses));
    }
    trials
}

/// The host keeps only the root's cache alive. `low` has it go on after the last step, as a server that stays up does.
fn warming(run: &PricedRun, lapses: &HashMap<usize, Lapse>, interval: Millis, duration: Millis) -> Trial {
    let turns: Vec<_> = run.turns(&run.sessions[0]).collect();
    let (mut low, mut high) = (0.0, 0.0);
    for (index, &(place, tokens)) in turns.iter().enumerate() {
        let Some(rates) = run.steps[place].rates else { continue };
        let [dear, cheap] =
            KEEP_ALIVE_TOKENS.map(|own| tokens.prompt() as f64 * rates.read + own * (rates.input + rates.output));
        let Some(&(next, _)) = turns.get(index + 1) else {
            low -= (duration / interval) as f64 * dear;
            break;
        };
        let gap = sent_at(run.steps[next].step).saturating_sub(sent_at(run.steps[place].step));
        let keep_alives = (gap.clamp(0, duration) / interval) as f64;
        let kept = lapses.get(&next).filter(|&&(gap, lifetime, _)| gap <= duration && interval < lifetime);
        let saved = kept.map_or(0.0, |(.., missed)| missed * run.steps[next].premium().unwrap_or(0.0));
        low += saved - keep_alives * dear;
        high += saved - keep_alives * cheap;
    }
    Trial::new(Change::Warming { interval, duration }, low, high)
}

/// Anthropic's one-hour cache outlasts most waits, and charges twice the input rate for every write.
fn hour_cache(run: &PricedRun, lapses: &HashMap<usize, Lapse>) -> Trial {
    let (mut low, mut high) = (0.0, 0.0);
    for (place, priced) in run.steps.iter().enumerate() {
        let (Some(rates), Some(tokens)) = (priced.rates, priced.step.usage.tokens) else { continue };
        if !priced.step.model.as_deref().is_some_and(|model| bare_name(model).contains("claude")) {
            continue;
        }
        let (written, surcharge) = (tokens.cache_write.unwrap_or(0) as f64, (2.0 * rates.input - rates.write).max(0.0));
        let kept = lapses.get(&place).filter(|&&(gap, lifetime, _)| gap <= HOUR && lifetime < HOUR);
        let kept = kept.map_or(0.0, |&(.., missed)| missed);
        let saved = kept * priced.premium().unwrap_or(0.0) - (written - kept).max(0.0) * surcharge;
        high += saved;
        // The setting may not reach subagents, so `low` counts only what they would lose by it.
        low += if priced.session == 0 { saved } else { -written * surcharge };
    }
    Trial::new(Change::HourCache, low, high)
}
