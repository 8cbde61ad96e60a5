//! Did a job get better? Its outcome decides, and only then its cost.

use std::cmp::Ordering;

use serde::Serialize;

use metrics_store::runs::Outcome;

/// A change below this is noise between runs of a model, even where no rerun shows it.
pub const TOLERANCE: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Worse,
    Same,
    Better,
}

/// What decided a verdict.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Basis {
    Outcome,
    ListCost,
    /// A side lacks a price.
    Tokens,
    /// Nothing can: a side still runs, or lacks the build or the figures that would tell.
    Undecided,
}

#[derive(Clone, Copy)]
pub struct Attempt {
    pub outcome: Outcome,
    pub list_cost: Option<f64>,
    pub tokens: Option<u64>,
}

/// What it took to do a job once, over all the times that it was done. A run that fell short of the job's last
/// outcome is no such time: it is part of what the next one took.
#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub samples: usize,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

/// Each side's attempts come oldest first.
pub fn judge(a: &[Attempt], b: &[Attempt]) -> (Verdict, Basis) {
    let undecided = (Verdict::Same, Basis::Undecided);
    let (Some(before), Some(after)) = (a.last(), b.last()) else { return undecided };
    let Some(merits) = before.outcome.merit().zip(after.outcome.merit()) else { return undecided };
    match merits.1.cmp(&merits.0) {
        // Not building at all shows no fix.
        Ordering::Greater if (before.outcome, after.outcome) == (Outcome::Red, Outcome::Done) => undecided,
        Ordering::Greater => (Verdict::Better, Basis::Outcome),
        Ordering::Less => (Verdict::Worse, Basis::Outcome),
        // Dying sooner is no saving.
        Ordering::Equal if before.outcome.is_unfinished() => (Verdict::Same, Basis::Outcome),
        Ordering::Equal => {
            let by = |basis, of: fn(&[Attempt]) -> Option<Spread>| Some((of(a)?.against(of(b)?), basis));
            by(Basis::ListCost, Spread::of_list_cost)
                .or_else(|| by(Basis::Tokens, Spread::of_tokens))
                .unwrap_or(undecided)
        }
    }
}

impl Spread {
    pub fn of_list_cost(attempts: &[Attempt]) -> Option<Self> {
        Self::of(attempts, |attempt| attempt.list_cost)
    }

    fn of_tokens(attempts: &[Attempt]) -> Option<Self> {
        Self::of(attempts, |attempt| attempt.tokens.map(|count| count as f64))
    }

    fn of(attempts: &[Attempt], figure: fn(&Attempt) -> Option<f64>) -> Option<Self> {
        let goal = attempts.last()?.outcome.merit();
        let tries = attempts.split_inclusive(|attempt| attempt.outcome.merit() >= goal);
        let samples: Vec<f64> = tries.map(|runs| runs.iter().map(figure).sum()).collect::<Option<_>>()?;
        Some(Self {
            samples: samples.len(),
            min: samples.iter().copied().fold(f64::INFINITY, f64::min),
            mean: samples.iter().sum::<f64>() / samples.len() as f64,
            max: samples.iter().copied().fold(0.0, f64::max),
        })
    }

    fn against(self, later: Self) -> Verdict {
        if later.min > self.max && later.mean > self.mean * (1.0 + TOLERANCE) {
            Verdict::Worse
        } else if later.max < self.min && later.mean < self.mean * (1.0 - TOLERANCE) {
            Verdict::Better
        } else {
            Verdict::Same
        }
    }
}
