//! The part of a run that falls in a batch or a window of time.

use super::Tree;
use crate::analysis;
use crate::ledger::Ledger;
use crate::price::Prices;
use crate::snapshot::{BatchStart, Digest, Header, MetricsOutput, Millis, Status};
use crate::span::Span;

/// A snapshot of the steps that began in `spans`, which are in order. Its outcome is the run's as it stood when the last
/// of those rounds was over. `None` when the run did no work then.
pub fn part_of(mut whole: MetricsOutput, spans: &[Span], prices: Prices) -> Option<MetricsOutput> {
    let restored = Tree::restore(whole.clone()).map(|(tree, _)| tree);
    let is_sketch = restored.is_none();
    let tree = restored.unwrap_or_else(|| Tree::of(Ledger::sketch(&whole)));
    whole.state = None;
    let cut = |spans: &[Span]| {
        let mut ledger = tree.ledger.clone();
        ledger.keep_within(spans, whole.header.start_time);
        let mut part = ledger.has_work().then(|| analysis::assemble(ledger))?;
        if is_sketch {
            copy_lists(&whole, spans, &mut part);
        }
        part.diagnostics = whole.diagnostics.clone();
        part.header = header(&whole.header, &part.header, spans);
        part.digest = analysis::digest(&part, prices);
        Some(part)
    };
    let mut part = cut(spans)?;

    let last = part.rounds.last().and_then(|last| whole.rounds.iter().position(|round| round.id == last.id));
    let next = last.and_then(|last| whole.rounds.get(last + 1)).map(|round| round.start_time);
    let earlier = next.and_then(|next| {
        let mut stood = cut(&[Span(Millis::MIN, next)])?;
        let round = stood.rounds.last()?;
        let from = if round.status == Status::Aborted { round.start_time } else { stood.header.end_time };
        let mut deaths = tree.earlier_deaths.iter().chain(&tree.death);
        if let Some(death) = deaths.rfind(|death| death.last_work.is_some_and(|at| Span(from, next).contains(at))) {
            death.clone().tell(&mut stood.digest);
        }
        Some(stood)
    });
    let stood = earlier.unwrap_or(whole);
    let Digest { failures, spend, billed, list_cost, gaps, latest_finding, .. } = part.digest;
    part.digest = Digest { failures, spend, billed, list_cost, gaps, latest_finding, ..stood.digest };
    (part.status, part.activity) = (stood.status, stood.activity);
    Some(part)
}

/// The labels are the whole run's, since some were given afterwards.
fn header(whole: &Header, part: &Header, spans: &[Span]) -> Header {
    let mut header = Header {
        start_time: part.start_time,
        end_time: part.end_time,
        agents: part.agents.clone(),
        models: part.models.clone(),
        switches: part.switches.clone(),
        ..whole.clone()
    };
    let extent = Span(part.start_time, part.end_time.saturating_add(1));
    let batches = whole.batch_spans().into_iter();
    let batches = batches.filter(|(_, own)| spans.iter().any(|span| own.within(*span).within(extent).length() > 0));
    let starts = batches.map(|(batch, own)| BatchStart { batch: batch.map(Into::into), since: own.0.max(extent.0) });
    header.set_batches(starts.collect());
    header
}

/// What a sketched ledger can't work out again.
fn copy_lists(whole: &MetricsOutput, spans: &[Span], part: &mut MetricsOutput) {
    let contains = |at: Millis| spans.iter().any(|span| span.contains(at));
    part.builds = whole.builds.iter().filter(|build| contains(build.at)).cloned().collect();
    part.failures = whole.failures.iter().filter(|failure| contains(failure.at)).cloned().collect();
    (part.permissions, part.questions, part.hang_ms, part.wait_breakdown) = (None, None, None, None);
}
