//! Makes one tree of several witnesses of the same session, such as a recording and an import.

use std::collections::HashMap;

use super::Tree;
use crate::hosts::{self, App};
use crate::ledger::Ledger;
use crate::snapshot::{Millis, Step, StepKind};
use crate::source::transcript::is_made_up;
use crate::span::Span;

impl Tree {
    /// Where both know a step, a recording counts before an import, and then the one that heard of later work. Of two
    /// that are equal in that, `other` counts.
    pub fn unite(self, other: Self) -> Self {
        let rank = |tree: &Self| {
            let ledger = &tree.ledger;
            (!ledger.settings.imported, ledger.is_working(), ledger.last_work, tree.final_death().is_none())
        };
        let (mut best, mut rest) = if rank(&other) >= rank(&self) { (other, self) } else { (self, other) };
        best.translator.learn_continuations(rest.translator);
        let continuations = best.translator.continuations();
        if !continuations.is_empty() {
            for ledger in [&mut best.ledger, &mut rest.ledger] {
                ledger.rename(|_, id, _| continuations.get(id).cloned());
            }
        }
        let exact_source = Some(rest.ledger.settings.source.clone())
            .filter(|source| hosts::is_more_exact(source, &best.ledger.settings.source));
        let deaths = rest.earlier_deaths.into_iter().chain(rest.death);
        best.earlier_deaths.extend(deaths.filter(|death| death.last_work < best.ledger.last_work));
        best.earlier_deaths.sort_by_key(|death| death.last_work);
        best.earlier_deaths.dedup_by_key(|death| death.last_work);
        if best.ledger.settings.imported {
            best.ledger = unite_imports(best.ledger, rest.ledger);
        } else {
            match_compactions(&best.ledger, &mut rest.ledger);
            if best.ledger.absorb(rest.ledger) && !best.ledger.has_abandoned_work() {
                // Only the recorder died, and the other witness saw the work end.
                best.death = None;
            }
        }
        if let Some(source) = exact_source {
            best.ledger.settings.source = source;
        }
        best
    }
}

/// The later import says how the run stands now. The earlier one keeps what its source has lost since.
fn unite_imports(mut later: Ledger, mut earlier: Ledger) -> Ledger {
    // What was taken for a fork's own work has turned out to be copied.
    if later.forked && (later.forked, &later.forked_from) != (earlier.forked, &earlier.forked_from) {
        earlier.forget_before(extents(&later).get(later.root.as_str()).map_or(Millis::MAX, |extent| extent.0));
    }
    // opencode deletes messages only when they are reverted. Another host's store may never have had them.
    if later.settings.source == earlier.settings.source && App::named(&later.settings.source).is_some() {
        earlier.mark_reverted(|id| later.start_of(id).is_none());
    }
    later.keep_batches_of(&mut earlier);
    let is_lost = |id: &String| later.sessions.get(id).is_none_or(|session| session.steps.is_empty());
    let has_lost_subagents = earlier.sessions.iter().any(|(id, session)| !session.steps.is_empty() && is_lost(id));
    let (settings, diagnostics) = (later.settings.clone(), later.notes.diagnostics.clone());
    // An agent's bill is shared out among the steps that are found, which went better while all were there.
    if has_lost_subagents {
        std::mem::swap(&mut later, &mut earlier);
    }
    let (mut base, mut other) = (later, earlier);
    match_made_up_ids(&base, &mut other);
    (base.settings, base.notes.diagnostics, other.notes.diagnostics) = (settings, diagnostics.clone(), diagnostics);
    base.absorb(other);
    base
}

/// A compaction may be named after the time when it was first heard of, which differs for a witness that missed its
/// start. Two that used exactly the same tokens are one.
fn match_compactions(base: &Ledger, other: &mut Ledger) {
    let mut own = unshared_compactions(base, other);
    let names: HashMap<_, _> = (unshared_compactions(other, base).into_iter())
        .filter_map(|(session, step)| {
            let twin = own.iter().position(|own| own.0 == session && own.1.usage.tokens == step.usage.tokens)?;
            Some(((session.to_owned(), step.id.clone()), own.remove(twin).1.id.clone()))
        })
        .collect();
    if !names.is_empty() {
        other.rename(|session, id, _| names.get(&(session.into(), id.into())).cloned());
    }
}

/// With their sessions, the compactions of `ledger` that used tokens and for whose ids `other` knows none.
fn unshared_compactions<'a>(ledger: &'a Ledger, other: &Ledger) -> Vec<(&'a str, &'a Step)> {
    let known_tokens = |session: &str, id| other.sessions.get(session)?.steps.get(id)?.step.usage.tokens;
    (ledger.sessions.iter())
        .flat_map(|(id, session)| session.steps.values().map(move |record| (id.as_str(), &*record.step)))
        .filter(|(_, step)| step.kind == StepKind::Compaction && step.usage.total_tokens() > Some(0))
        .filter(|(session, step)| known_tokens(session, &step.id).is_none())
        .collect()
}

/// A made-up id names the same thing in two readings only if the times agree too. Otherwise, what lies in the time that
/// `base` covers is in there under another id, and what lies outside must not be taken for what has its id.
fn match_made_up_ids(base: &Ledger, other: &mut Ledger) {
    let extents = extents(base);
    let start_in_base = |session: &str, id: &str| match base.sessions.get(session)?.steps.get(id) {
        Some(record) => Some(record.step.start_time),
        None => Some(base.rounds.get(id)?.start),
    };
    let is_unmatched =
        |session: &str, id: &str, start| is_made_up(session, id) && start_in_base(session, id) != Some(start);
    let is_covered =
        |session: &str, start| extents.get(session).is_some_and(|extent| (extent.0..extent.1).contains(&start));
    other.retain(|session, id, start| !(is_unmatched(session, id, start) && is_covered(session, start)));
    other.rename(|session, id, start| {
        (is_unmatched(session, id, start) && start_in_base(session, id).is_some()).then(|| format!("{id}@{start}"))
    });
}

/// By session, the time from its first prompt or step to the end of its last.
fn extents(ledger: &Ledger) -> HashMap<&str, Span> {
    let prompts = ledger.rounds.values().map(|round| (ledger.root.as_str(), Span(round.start, round.start + 1)));
    let steps = ledger.sessions.iter().flat_map(|(id, session)| {
        session.steps.values().map(move |record| (id.as_str(), Span(record.step.start_time, record.step.end_time())))
    });
    let mut extents: HashMap<&str, Span> = HashMap::new();
    for (session, span) in prompts.chain(steps) {
        let extent = extents.entry(session).or_insert(span);
        *extent = Span(extent.0.min(span.0), extent.1.max(span.1));
    }
    extents
}
