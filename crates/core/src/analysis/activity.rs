//! What each busy session is doing right now.

use crate::ledger::{Ledger, Session, StepRecord};
use crate::snapshot::{Activity, Millis, ToolStatus, WaitKind};

type Doing = (WaitKind, Option<String>, Millis);

pub fn activities(ledger: &Ledger) -> Vec<Activity> {
    let busy = ledger.sessions.iter().filter(|(_, session)| session.is_working());
    busy.map(|(id, session)| {
        let (state, detail, since) = doing(ledger, id, session);
        Activity { session_id: id.clone(), agent: session.agent.clone(), state, detail, since }
    })
    .collect()
}

/// Of all that a session does at once, the first in order of precedence, and of those the oldest.
fn doing(ledger: &Ledger, id: &str, session: &Session) -> Doing {
    let asks = ledger.pending_asks().filter(|record| record.session == id).map(|record| {
        let subjects = record.ask.subjects.join(", ");
        match &record.ask.permission {
            Some(kind) => (WaitKind::Permission, Some(format!("{kind}: {subjects}")), record.asked),
            None => (WaitKind::Question, Some(subjects), record.asked),
        }
    });
    let steps = session.open_steps().flat_map(|record| step_doings(record, session));
    let request = session.awaiting_model.map(|sent| (WaitKind::ModelWait, session.model.clone(), sent));
    let first = asks.chain(steps).chain(request).min_by_key(|&(kind, _, since)| (kind as u8, since));
    first.unwrap_or((WaitKind::Host, None, session.last_work))
}

fn step_doings(record: &StepRecord, session: &Session) -> Vec<Doing> {
    let step = &record.step;
    let calls = || step.tools.iter().zip(&record.trace.calls);
    let mut doings: Vec<Doing> = calls()
        .filter(|(call, trace)| call.status == ToolStatus::Running && trace.is_started())
        .map(|(call, _)| match &call.subagent_id {
            Some(child) => (WaitKind::Subagent, Some(child.clone()), call.start_time),
            None => (WaitKind::Tool, Some(call.tool.clone()), call.start_time),
        })
        .collect();
    let Some(attempt) = step.attempts.last() else { return doings };
    let failed = step.attempts.iter().rev().find_map(|attempt| attempt.failed_at);
    match (attempt.first_output_at, failed) {
        (None, Some(failed)) if attempt.sent_at > session.last_work && session.awaiting_model.is_none() => {
            doings.push((WaitKind::Retry, Some(record.trace.error.clone()), failed));
        }
        (None, _) => doings.push((WaitKind::ModelWait, step.model.clone(), attempt.sent_at.min(session.last_work))),
        (Some(first), _) if step.tools.is_empty() || calls().any(|(_, trace)| !trace.is_started()) => {
            doings.push((WaitKind::Generation, step.model.clone(), first));
        }
        (Some(_), _) => {}
    }
    doings
}
