//! Some models are sent their reasoning only within a turn. The next prompt takes it out of the history, and the cache
//! is lost from the first step that reasoned.

use super::Pair;
use crate::price::bare_name;
use crate::why::run::{Priced, PricedRun};

/// Caches store whole blocks, so a read ends up to this many tokens from the change.
const BLOCK_TOKENS: u64 = 1024;

/// Whether the read ends where the last turn's reasoning began. Codex is known to drop it. Elsewhere the prompt must
/// also have lost most of its weight, since a reminder that moves to the newest message cuts the read at the same place.
pub fn stops_the_read(run: &PricedRun, pair: Pair) -> bool {
    let turn = ended_turn(run, pair);
    let prompt = |priced: &Priced| Some(priced.turn()?.prompt());
    let start = turn.iter().find_map(prompt);
    let first_reasoning = turn.iter().filter(|priced| has_reasoned(priced)).find_map(prompt);
    let is_dropped = run.snapshot.header.source == "codex" || {
        let reasoning = turn.iter().filter_map(|priced| priced.turn()?.reasoning).fold(0, u64::saturating_add);
        let lost = (run.steps[pair.before].turn().zip(run.steps[pair.step].turn())).map(|(earlier, later)| {
            earlier.prompt().saturating_add(earlier.completion()).saturating_sub(later.prompt())
        });
        lost.is_some_and(|lost| reasoning > 0 && lost > reasoning / 2 && lost <= reasoning)
    };
    start.zip(first_reasoning).is_some_and(|(start, first_reasoning)| {
        let stretch = start.saturating_sub(BLOCK_TOKENS)..=first_reasoning.saturating_add(BLOCK_TOKENS);
        is_dropped && pair.read > 0 && stretch.contains(&pair.read)
    })
}

/// Claude reads only up to a marked point, which may lie far before the change. There the evidence is a prompt that
/// has no room for what the model last wrote.
pub fn left_the_prompt(run: &PricedRun, pair: Pair) -> bool {
    let (before, after) = (&run.steps[pair.before], &run.steps[pair.step]);
    let is_claude = after.step.model.as_deref().is_some_and(|model| bare_name(model).contains("claude"));
    let lacks_room = (before.turn().zip(after.turn()))
        .is_some_and(|(earlier, later)| later.prompt() < earlier.prompt().saturating_add(earlier.output));
    is_claude && pair.read > 0 && lacks_room && ended_turn(run, pair).iter().any(has_reasoned)
}

/// The steps of the turn that a new prompt has just ended, as far as no compaction replaced them. Empty within a turn.
fn ended_turn<'r, 'a>(run: &'r PricedRun<'a>, pair: Pair) -> &'r [Priced<'a>] {
    if run.steps[pair.before + 1..=pair.step].iter().all(|priced| priced.told.is_none()) {
        return &[];
    }
    let earlier = &run.steps[run.sessions[run.steps[pair.step].session].steps.start..=pair.before];
    let start = earlier.iter().rposition(|priced| priced.told.is_some() || priced.is_compaction());
    &earlier[start.unwrap_or(0)..]
}

fn has_reasoned(priced: &Priced) -> bool {
    !priced.step.reasoning.is_empty() || priced.turn().is_some_and(|tokens| tokens.reasoning > Some(0))
}
