//! Sums over the tree, and over each subagent's part of it.

use crate::ledger::{Ledger, Session};
use crate::snapshot::{Millis, Status, Step, Subagent, ToolStatus, ToolTable, Totals, Usage};
use crate::span::{self, Span};

pub fn totals(ledger: &Ledger) -> Totals {
    let all = || ledger.sessions.values().flat_map(steps);
    let bills = || ledger.sessions.values().map(|session| &session.bill);
    let has_bill = ledger.sessions.values().any(|session| session.bill.is_kept());
    let billed = |sum: Usage| if has_bill { Usage::ZERO.plus(sum) } else { Usage::UNKNOWN };
    let overhead = billed(bills().map(|bill| bill.overhead).sum());
    // No overhead must not turn steps of unknown cost into a known zero.
    let usage: Usage = all().map(|step| step.usage).chain((!overhead.is_nothing()).then_some(overhead)).sum();
    // The host's sum for a fork includes the steps that were copied into it.
    let lacking = bills().skip(usize::from(ledger.forked)).map(|bill| bill.lacking);
    let tools = tool_table(all());
    Totals {
        usage,
        own: steps(ledger.root_session()).map(|step| step.usage).sum(),
        subagents: ledger.sessions.values().skip(1).flat_map(steps).map(|step| step.usage).sum(),
        overhead,
        unrecorded: lacking.fold(billed(bills().map(|bill| bill.unrecorded).sum()), Usage::plus),
        rounds: ledger.rounds.len() as u64,
        steps: all().count() as u64,
        tool_calls: tools.values().map(|stats| stats.calls).sum(),
        tool_errors: tools.values().map(|stats| stats.errors).sum(),
        tools,
        cache_hit_ratio: usage.cache_hit_ratio(),
        unreported_steps: all().filter(|step| step.status != Status::Running && step.usage.tokens.is_none()).count()
            as u64,
        unpriced_steps: all().filter(|step| step.usage.total_tokens() > Some(0) && step.usage.cost == Some(0.0)).count()
            as u64,
    }
}

pub fn subagents(ledger: &Ledger, now: Millis) -> Vec<Subagent> {
    let children = || ledger.sessions.iter().skip(1);
    let mut subagents: Vec<Subagent> = children().map(|(id, session)| subagent(id, session, now)).collect();
    // An imported subagent without steps is one whose file is missing.
    for subagent in subagents.iter_mut().filter(|subagent| ledger.settings.imported && subagent.steps.is_empty()) {
        subagent.usage = Usage::UNKNOWN;
    }
    let mut terms: Vec<Vec<Usage>> = vec![Vec::new(); subagents.len()];
    for (index, (_, session)) in children().enumerate() {
        let (usage, tools) = (subagents[index].usage, subagents[index].tools.clone());
        let parent_of =
            |index: &usize| ledger.sessions.get_index_of(ledger.sessions[index + 1].parent.as_ref()?)?.checked_sub(1);
        let mut visited = Vec::new();
        // Parents are the host's word, so a loop among them must end.
        for ancestor in std::iter::successors(Some(index), parent_of) {
            if visited.contains(&ancestor) {
                break;
            }
            visited.push(ancestor);
            terms[ancestor].extend((!session.steps.is_empty() || usage == Usage::UNKNOWN).then_some(usage));
            for (name, stats) in &tools {
                let total = subagents[ancestor].tree_tools.entry(name.clone()).or_default();
                (total.calls, total.errors) = (total.calls + stats.calls, total.errors + stats.errors);
                total.duration_ms = total.duration_ms.saturating_add(stats.duration_ms);
            }
        }
    }
    for (subagent, terms) in subagents.iter_mut().zip(terms) {
        subagent.tree_usage = terms.into_iter().sum();
    }
    subagents
}

/// When a session worked, apart from its steps' windows.
pub fn work_spans(session: &Session, now: Millis) -> impl Iterator<Item = Span> {
    session.worked.iter().copied().chain(session.busy.as_ref().map(|busy| Span(busy.since, now)))
}

/// A session's status where no round says it.
pub fn status(session: &Session) -> Status {
    if session.is_working() { Status::Running } else { session.outcome.unwrap_or(Status::Completed) }
}

pub fn steps(session: &Session) -> impl Iterator<Item = &Step> {
    session.steps.values().map(|record| &*record.step)
}

fn subagent(id: &str, session: &Session, now: Millis) -> Subagent {
    let windows = steps(session).map(|step| Span(step.start_time, step.end_time()));
    Subagent {
        session_id: id.into(),
        parent_id: session.parent.clone().unwrap_or_default(),
        agent: session.agent.clone(),
        model: session.model.clone(),
        title: session.title.clone(),
        status: status(session),
        duration: span::covered(work_spans(session, now).chain(windows)),
        usage: steps(session).map(|step| step.usage).sum(),
        tools: tool_table(steps(session)),
        steps: session.steps.values().map(|record| record.step.clone()).collect(),
        ..Subagent::default()
    }
}

fn tool_table<'a>(steps: impl Iterator<Item = &'a Step>) -> ToolTable {
    let mut table = ToolTable::new();
    for call in steps.flat_map(|step| &step.tools) {
        let stats = table.entry(call.tool.clone()).or_default();
        stats.calls += 1;
        stats.errors += u64::from(call.status == ToolStatus::Error);
        stats.duration_ms = stats.duration_ms.saturating_add(call.duration);
    }
    table
}
