//! Permissions, questions and the to-do list, in their public form.

use crate::ledger::{AskRecord, Ledger};
use crate::snapshot::{Decision, Millis, Permission, Planning, Question, QuestionOutcome};
use crate::span::Span;

pub fn wait(record: &AskRecord, now: Millis) -> Span {
    Span(record.asked, record.closed.unwrap_or(now))
}

pub fn permissions(ledger: &Ledger, now: Millis) -> Vec<Permission> {
    let permission = |record: &AskRecord| {
        let ask = &record.ask;
        let step = ask.step.as_ref().and_then(|step| ledger.sessions.get(&record.session)?.steps.get(step));
        let call = step.and_then(|step| step.step.tools.iter().find(|call| Some(&call.call_id) == ask.call.as_ref()));
        Some(Permission {
            id: ask.id.clone(),
            session_id: record.session.clone(),
            r#type: ask.permission.clone()?,
            targets: ask.subjects.clone(),
            tool: call.map(|call| call.tool.clone()),
            call_id: ask.call.clone(),
            decision: record.decision,
            asked_at: record.asked,
            wait_ms: wait(record, now).length(),
        })
    };
    ledger.asks.values().filter_map(permission).collect()
}

pub fn questions(ledger: &Ledger, now: Millis) -> Vec<Question> {
    let question = |record: &AskRecord| Question {
        id: record.ask.id.clone(),
        session_id: record.session.clone(),
        questions: record.ask.subjects.clone(),
        outcome: match record.decision {
            Decision::Once | Decision::Always => QuestionOutcome::Replied,
            Decision::Reject => QuestionOutcome::Rejected,
            Decision::Pending => QuestionOutcome::Pending,
            Decision::Unanswered | Decision::Unrecognized => QuestionOutcome::Unanswered,
        },
        asked_at: record.asked,
        wait_ms: wait(record, now).length(),
    };
    ledger.asks.values().filter(|record| record.ask.permission.is_none()).map(question).collect()
}

pub fn planning(ledger: &Ledger) -> Planning {
    let todos = ledger.plan.todos.clone();
    let count = |status: &str| todos.iter().filter(|todo| todo.status == status).count() as u64;
    let (total, completed) = (todos.len() as u64, count("completed"));
    Planning {
        writes: ledger.plan.writes(),
        total,
        completed,
        in_progress: count("in_progress"),
        pending: count("pending"),
        cancelled: count("cancelled"),
        completion_ratio: (total > 0).then(|| completed as f64 / total as f64),
        todos,
    }
}
