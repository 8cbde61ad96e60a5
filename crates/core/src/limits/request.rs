//! A request that a host is about to send.

use crate::ledger::{Ledger, StepRecord};
use crate::quota::Spent;
use crate::snapshot::{Rates, StepKind};

#[derive(Debug, Default)]
pub struct Upcoming {
    pub session: String,
    pub agent: Option<String>,
    /// `None` for a request that makes no step, such as a title's.
    pub kind: Option<StepKind>,
    /// `None` where `kind` is.
    pub model: Option<String>,
    pub rates: Option<Rates>,
    /// The host's hook can run before the events of what it did last have arrived.
    pub may_overtake: bool,
    /// How often the host tries a request again.
    pub most_retries: u64,
    /// Set when the host only asks when to try again.
    pub refusal: Option<Refusal>,
}

/// The provider has just refused the request.
#[derive(Debug)]
pub struct Refusal {
    pub quota: Option<Spent>,
    pub retries_made: u64,
}

impl Upcoming {
    /// Whether the session's previous request has yet to report what it used.
    pub fn is_ahead_of(&self, ledger: &Ledger) -> bool {
        let is_this_one = |record: &StepRecord| {
            let step = &record.step;
            let is_retry = step.retries > Some(0) && step.first_token_latency.is_none();
            is_retry || step.kind == StepKind::Compaction && self.kind == Some(StepKind::Compaction)
        };
        let session = ledger.sessions.get(&self.session).filter(|_| self.may_overtake && self.kind.is_some());
        session.is_some_and(|session| match session.open_steps().last() {
            Some(record) => !is_this_one(record),
            None => session.awaiting_model.is_some(),
        })
    }
}
