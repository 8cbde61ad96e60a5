//! A request that a host is about to send.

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
