//! Intervals of time.

use serde::{Deserialize, Serialize};

/// As in the snapshot's types, which themselves use this module.
type Millis = i64;

/// From one instant up to another. It is empty when the second is not later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(pub Millis, pub Millis);

impl Span {
    pub const ALWAYS: Self = Self(Millis::MIN, Millis::MAX);

    pub fn contains(self, at: Millis) -> bool {
        (self.0..self.1).contains(&at)
    }

    pub fn length(self) -> Millis {
        self.1.saturating_sub(self.0).max(0)
    }

    pub fn within(self, bounds: Self) -> Self {
        Self(self.0.max(bounds.0), self.1.min(bounds.1))
    }
}

/// The time that any of `spans` covers, overlaps once.
pub fn covered(spans: impl Iterator<Item = Span>) -> Millis {
    let mut spans: Vec<Span> = spans.collect();
    spans.sort_unstable();
    let (mut total, mut reached) = (0, Millis::MIN);
    for span in spans {
        total += Span(span.0.max(reached), span.1).length();
        reached = reached.max(span.1);
    }
    total
}
