//! One side of a comparison: a run, or a job's runs in one batch.

use serde::Serialize;

use super::figures::{self, Figure};
use super::verdict::{Attempt, Spread};
use crate::view::{reason, summary};
use metrics_core::night::conditions::Conditions;
use metrics_core::night::split::{Profile, Split};
use metrics_core::snapshot::{BuildResult, Counts, Millis, add_counts};
use metrics_core::why::Explanation;
use metrics_store::head::Head;
use metrics_store::runs::{Outcome, Run, State};

/// Figures are summed over the runs; the rest is the last run's.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Side {
    pub sessions: Vec<String>,
    pub state: State,
    pub last_build: Option<BuildResult>,
    pub last_hvigor_build: Option<BuildResult>,
    pub error_codes: Counts,
    pub droid2hmos: Counts,
    pub outcome: Outcome,
    /// It quotes text, and is in the language spoken while the side is made.
    pub reason: String,
    /// Of the list cost of doing the job once; `None` unless every run has a whole price.
    pub spread: Option<Spread>,
    #[serde(skip)]
    pub needs_look: bool,
    #[serde(skip)]
    pub job: Option<String>,
    #[serde(skip)]
    pub figures: Vec<Figure>,
    #[serde(skip)]
    pub(super) attempts: Vec<Attempt>,
    #[serde(skip)]
    pub profile: Profile,
    #[serde(skip)]
    pub conditions: Conditions,
}

impl Side {
    pub fn of(Run { snapshot, state }: &Run, explanation: &Explanation, now: Millis) -> Self {
        let (outcome, list_cost) = (Outcome::of(*state, &snapshot.digest), explanation.list_cost);
        // A run that was cut off nearly always lacks its last step. In one that finished, a gap may be of any size.
        let is_known = !list_cost.has_gap || *state != State::Completed;
        let tokens = snapshot.totals.usage.total_tokens().filter(|_| is_known);
        let attempts = vec![Attempt { outcome, list_cost: list_cost.whole().filter(|_| is_known), tokens }];
        Self {
            sessions: vec![snapshot.header.session_id.clone()],
            state: *state,
            last_build: snapshot.builds.last().map(|build| build.result),
            last_hvigor_build: summary::last_hvigor(snapshot),
            error_codes: snapshot.code_stats.hvigor.error_codes.clone(),
            droid2hmos: summary::droid2hmos_results(snapshot),
            outcome,
            reason: reason::reason(&Head::of(snapshot), *state, now),
            spread: Spread::of_list_cost(&attempts),
            needs_look: outcome.needs_look(&snapshot.digest),
            job: snapshot.header.job.clone(),
            figures: figures::of(snapshot, list_cost),
            attempts,
            profile: Profile::of(snapshot, explanation),
            conditions: Conditions::of(snapshot),
        }
    }

    pub(super) fn then(mut self, rerun: Self) -> Self {
        figures::add(&mut self.figures, &rerun.figures);
        add_counts(&mut self.error_codes, &rerun.error_codes);
        add_counts(&mut self.droid2hmos, &rerun.droid2hmos);
        self.sessions.extend(rerun.sessions);
        self.attempts.extend(rerun.attempts);
        Self {
            state: rerun.state,
            last_build: rerun.last_build.or(self.last_build),
            last_hvigor_build: rerun.last_hvigor_build.or(self.last_hvigor_build),
            outcome: rerun.outcome,
            reason: rerun.reason,
            needs_look: rerun.needs_look,
            spread: Spread::of_list_cost(&self.attempts),
            profile: [self.profile, rerun.profile].into_iter().sum(),
            conditions: rerun.conditions,
            ..self
        }
    }

    /// Whether the last run got to the end of its work, whatever came of that.
    pub fn has_ended(&self) -> bool {
        self.state == State::Completed
    }

    /// Why `later` cost another amount. `None` unless both have a whole price and ended: what a run did not get to
    /// spend is no saving.
    pub fn split(&self, later: &Self) -> Option<Split> {
        Split::between(&self.profile, &later.profile).filter(|_| self.has_ended() && later.has_ended())
    }

    pub fn build(&self) -> Option<BuildResult> {
        self.last_hvigor_build.or(self.last_build)
    }
}
