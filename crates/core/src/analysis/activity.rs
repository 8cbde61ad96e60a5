//! What each busy session is doing right now.

use crate::ledger::{Ledger, Session, StepRecord};
use crate::snapshot::{Activity, Millis, ToolStatus, WaitKind};

pub fn activities(ledger: &Ledger) -> Vec<Activity> {
    let busy = ledger.sessions.iter().filter(|(_, session)| session.is_working());
    busy.map(|(id, session)| {
        let activity = foremost(ledger, id, session);
        let quota = ledger.awaited_quota(id).filter(|_| activity.state as u8 >= WaitKind::Retry as u8);
        // A request that is held back is past the time at which the host said it was due.
        let activity =
            quota.map_or(activity, |hit| Activity { awaits_quota: true, ..doing(WaitKind::Retry, None, hit.at) });
        Activity { session_id: id.clone(), agent: session.agent.clone(), ..activity }
    })
    .collect()
}

fn doing(state: WaitKind, detail: Option<String>, since: Millis) -> Activity {
    Activity { state, detail, since, ..Activity::default() }
}

/// Of all that a session does at once, the first in order of precedence, and of those the oldest.
fn foremost(ledger: &Ledger, id: &str, session: &Session) -> Activity {
    let asks = ledger.pending_asks().filter(|record| record.session == id).map(|record| {
        let subjects = record.ask.subjects.join(", ");
        match &record.ask.permission {
            Some(kind) => doing(WaitKind::Permission, Some(format!("{kind}: {subjects}")), record.asked),
            None => doing(WaitKind::Question, Some(subjects), record.asked),
        }
    });
    let steps = session.open_steps().flat_map(|record| step_doings(record, session));
    let request = session.awaiting_model.map(|sent| doing(WaitKind::ModelWait, session.model.clone(), sent));
    let first = asks.chain(steps).chain(request).min_by_key(|activity| (activity.state as u8, activity.since));
    first.unwrap_or_else(|| doing(WaitKind::Host, None, session.last_work))
}

fn step_doings(record: &StepRecord, session: &Session) -> Vec<Activity> {
    let step = &record.step;
    let calls = || step.tools.iter().zip(&record.trace.calls);
    let mut doings: Vec<Activity> = calls()
        .filter(|(call, trace)| call.status == ToolStatus::Running && trace.is_started())
        .map(|(call, _)| match &call.subagent_id {
            Some(child) => doing(WaitKind::Subagent, Some(child.clone()), call.start_time),
            None => Activity {
                target: call.target(),
                output_file: record.trace.output_files.get(&call.call_id).cloned(),
                heard_at: Some(record.trace.heard).filter(|heard| *heard > call.start_time),
                ..doing(WaitKind::Tool, Some(call.tool.clone()), call.start_time)
            },
        })
        .collect();
    let Some(attempt) = step.attempts.last() else { return doings };
    let failed = step.attempts.iter().rev().find_map(|attempt| attempt.failed_at);
    match (attempt.first_output_at, failed) {
        (None, Some(failed)) if attempt.sent_at > session.last_work && session.awaiting_model.is_none() => {
            doings.push(Activity {
                retry_at: Some(attempt.sent_at).filter(|due| *due > failed),
                ..doing(WaitKind::Retry, Some(record.trace.error.clone()), failed)
            });
        }
        (None, _) => {
            doings.push(doing(WaitKind::ModelWait, step.model.clone(), attempt.sent_at.min(session.last_work)));
        }
        (Some(first), _) if step.tools.is_empty() || calls().any(|(_, trace)| !trace.is_started()) => {
            doings.push(Activity {
                heard_at: attempt.last_output_at,
                ..doing(WaitKind::Generation, step.model.clone(), first)
            });
        }
        (Some(_), _) => {}
    }
    doings
}
