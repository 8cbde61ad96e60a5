//! How well and how fast a group of runs did.

use serde::Serialize;

use super::studied::Slice;
use metrics_core::price::Cost;
use metrics_core::snapshot::{GapKind, Millis};
use metrics_store::runs::{Entry, Outcome};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Merit {
    /// The runs that built, no longer run, and are judged in this group.
    pub built_runs: u32,
    #[serde(skip)]
    pub green_runs: u32,
    /// Of those runs.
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

/// A run's part in a group.
pub struct Member<'a> {
    pub run: &'a Entry,
    pub slices: Vec<&'a Slice>,
    /// The cost that its outcome is weighed against; `None` if the outcome is another group's doing.
    pub judged: Option<Cost>,
}

impl Merit {
    pub fn of(members: &[Member]) -> Self {
        let (mut built, mut greens, mut cost) = (0_u32, 0_u32, Cost::ZERO);
        let has_built = |run: &Entry| run.head.digest.last_build.is_some() && run.outcome() != Outcome::Running;
        for Member { run, judged, .. } in members.iter().filter(|member| has_built(member.run)) {
            let Some(spent) = judged else { continue };
            built += 1;
            greens += u32::from(run.outcome() == Outcome::Green);
            cost += *spent;
            cost.has_gap |= !run.head.digest.gaps.is_empty();
        }
        let paces = members.iter().flat_map(|member| &member.slices).map(|slice| &slice.pace);
        // Where some steps have only the count from the start of their output, the others can't be believed.
        let is_counted = |run: &Entry| run.head.digest.gaps.iter().all(|gap| gap.kind != GapKind::UncountedOutput);
        let counted = || members.iter().filter(|member| is_counted(member.run)).flat_map(|member| &member.slices);
        let mut waits: Vec<Millis> = paces.flat_map(|pace| &pace.first_tokens).copied().collect();
        waits.sort_unstable();
        let rank = |percent: usize| waits[(waits.len() * percent).div_ceil(100) - 1];
        let written: f64 = counted().map(|slice| slice.pace.written as f64).sum();
        let millis: f64 = counted().map(|slice| slice.pace.writing_ms as f64).sum();
        Self {
            built_runs: built,
            green_runs: greens,
            green_rate: (built > 0).then(|| f64::from(greens) / f64::from(built)),
            list_cost_per_green: (greens > 0).then(|| Cost { known: cost.known / f64::from(greens), ..cost }),
            first_token_ms: (!waits.is_empty()).then(|| Latency { median: rank(50), p95: rank(95) }),
            output_per_second: (millis > 0.0).then(|| written * 1000.0 / millis),
        }
    }
}
