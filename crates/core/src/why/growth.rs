//! How the context of a run's dearest session grew, and what its steps cost on the way.

use serde::Serialize;

use super::run::{Priced, PricedRun, Session};
use crate::price::Cost;

const STRETCHES: usize = 5;

/// Some consecutive steps of one session.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stretch {
    pub session_id: String,
    /// Numbers in the session, from 1.
    pub first_step: u64,
    pub last_step: u64,
    /// The largest prompt, in tokens; `None` when no step reported one.
    pub peak_context: Option<u64>,
    pub compactions: u64,
    pub list_cost: Cost,
}

/// The stretches differ in length by one step at most, so that their costs compare.
pub fn stretches(run: &PricedRun) -> Vec<Stretch> {
    let cost = |steps: &[Priced]| steps.iter().map(|priced| priced.cost).sum::<Cost>();
    let weight = |session: &Session| {
        let sent: f64 = run.turns(session).map(|(_, tokens)| tokens.prompt() as f64).sum();
        (cost(&run.steps[session.steps.clone()]).known, sent)
    };
    let weighed = run.sessions.iter().rev().map(|session| (weight(session), session));
    let dearest = weighed.max_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let Some((_, session)) = dearest else { return Vec::new() };
    let all = &run.steps[session.steps.clone()];
    let count = STRETCHES.min(all.len());
    let stretch = |place: usize| {
        let (start, end) = (place * all.len() / count, (place + 1) * all.len() / count);
        let steps = &all[start..end];
        Stretch {
            session_id: session.id.into(),
            first_step: start as u64 + 1,
            last_step: end as u64,
            peak_context: steps.iter().filter_map(|priced| Some(priced.step.usage.tokens?.prompt())).max(),
            compactions: steps.iter().filter(|priced| priced.is_compaction()).count() as u64,
            list_cost: cost(steps),
        }
    };
    (0..count).map(stretch).collect()
}
