//! How much of a run a selection takes.

use metrics_core::price::Prices;
use metrics_core::snapshot::{Header, MetricsOutput};
use metrics_core::span::Span;
use metrics_core::tree::part_of;

/// The default takes the whole run, as it is stored.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    /// Only the steps that began in it.
    pub window: Span,
    /// Only the rounds of this batch. An empty name stands for those without one.
    pub batch: Option<String>,
    /// The name that tells the job from others in folders of the same name.
    pub job: Option<String>,
}

impl Default for Scope {
    fn default() -> Self {
        Self { window: Span::ALWAYS, batch: None, job: None }
    }
}

impl Scope {
    /// The stretches of time that count, in order.
    pub fn spans(&self, header: &Header) -> Vec<Span> {
        let Some(wanted) = &self.batch else { return vec![self.window] };
        let own = header.batch_spans().into_iter().filter(|(batch, _)| batch.unwrap_or("") == wanted);
        own.map(|(_, span)| span.within(self.window)).filter(|span| span.length() > 0).collect()
    }

    pub fn takes_all(&self, header: &Header) -> bool {
        self.spans(header).iter().any(|span| span.contains(header.start_time) && span.contains(header.end_time))
    }

    /// `None` when the run did no work in this scope.
    pub(super) fn apply(&self, mut snapshot: MetricsOutput, prices: Prices) -> Option<MetricsOutput> {
        snapshot.header.job = self.job.clone().or(snapshot.header.job);
        if self.takes_all(&snapshot.header) {
            return Some(snapshot);
        }
        let spans = self.spans(&snapshot.header);
        part_of(snapshot, &spans, prices)
    }
}
