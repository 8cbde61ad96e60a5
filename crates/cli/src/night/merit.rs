//! How well and how fast a group of runs did.

use serde::Serialize;

use super::studied::Slice;
use metrics_core::price::Cost;
use metrics_core::snapshot::Millis;
use metrics_store::runs::{Entry, Outcome};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Merit {
    /// Of the runs that built.
    pub green_rate: Option<f64>,
    /// What the runs that built cost, over the number of green ones.
    pub list_cost_per_green: Option<Cost>,
    pub first_token_ms: Option<Latency>,
    pub output_per_second: Option<f64>,
}

#[derive(Serialize)]
pub struct Latency {
    pub median: Millis,
    pub p95: Millis,
}

impl Merit {
    /// Each run comes with those of its slices that are in the group.
    pub fn of(runs: &[(&Entry, Vec<&Slice>)]) -> Self {
        let (mut built, mut greens, mut cost) = (0_u32, 0_u32, Cost::ZERO);
        for (run, slices) in
            runs.iter().filter(|(run, _)| run.head.digest.last_build.is_some() && run.outcome() != Outcome::Running)
        {
            built += 1;
            greens += u32::from(run.outcome() == Outcome::Green);
            cost += slices.iter().map(|slice| slice.list_cost).sum::<Cost>();
            cost.has_gap |= !run.head.digest.gaps.is_empty();
        }
        let paces = || runs.iter().flat_map(|(_, slices)| slices).map(|slice| &slice.pace);
        let mut waits: Vec<Millis> = paces().flat_map(|pace| &pace.first_tokens).copied().collect();
        waits.sort_unstable();
        let rank = |percent: usize| waits[(waits.len() * percent).div_ceil(100) - 1];
        let written: f64 = paces().map(|pace| pace.written as f64).sum();
        let millis: f64 = paces().map(|pace| pace.writing_ms as f64).sum();
        Self {
            green_rate: (built > 0).then(|| f64::from(greens) / f64::from(built)),
            list_cost_per_green: (greens > 0).then(|| Cost { known: cost.known / f64::from(greens), ..cost }),
            first_token_ms: (!waits.is_empty()).then(|| Latency { median: rank(50), p95: rank(95) }),
            output_per_second: (millis > 0.0).then(|| written * 1000.0 / millis),
        }
    }
}
