//! The limits that a user can set, and a stop by one of them.

use super::Millis;

string_enum! {
    /// A member of the option `limits`.
    LimitName {
        ListCost = "maxListCost", Tokens = "maxTokens", BatchListCost = "maxBatchListCost", Duration = "maxDuration",
        FailedBuilds = "maxFailedBuilds", Repeats = "maxRepeats", Wait = "maxWait",
    }
}

string_enum! {
    /// All but `reached` say why a limit could not be judged.
    StopReason { Reached = "reached", NoPrice = "noPrice", UnreadablePrices = "unreadablePrices", Mistyped = "mistyped" }
}

records! {
    /// The plugin refused a request, or interrupted work, for a limit.
    #[derive(PartialEq)]
    pub struct LimitStop {
        /// Null when the option could not be read.
        pub limit: Option<LimitName>,
        pub reason: StopReason,
        /// In USD, tokens, milliseconds or times, as the limit counts.
        pub max: Option<f64>,
        pub used: Option<f64>,
        /// The model that has no price.
        pub model: Option<String>,
        pub at: Millis,
    }
}

impl LimitStop {
    /// The limit's name, or that of the whole option.
    pub fn name(&self) -> &'static str {
        self.limit.map_or("limits", LimitName::as_str)
    }
}
