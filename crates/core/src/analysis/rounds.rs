//! Each round's figures, from the steps and the time that fall to it.

use super::timeline::{self, Segment};
use crate::ledger::Ledger;
use crate::snapshot::{Millis, Round, Status, Step, Usage, Waits};
use crate::span::Span;

pub fn rounds(ledger: &Ledger, segments: &[Segment], now: Millis) -> (Vec<Round>, Vec<Waits>) {
    let mut steps_by_round: Vec<Vec<(bool, &Step)>> = vec![Vec::new(); ledger.rounds.len()];
    for (position, session) in ledger.sessions.values().enumerate() {
        for step in session.steps.values().map(|record| &*record.step) {
            if let Some(steps) = step.round.and_then(|index| steps_by_round.get_mut((index as usize).checked_sub(1)?)) {
                steps.push((position == 0, step));
            }
        }
    }
    let staged_revert = ledger.staged_revert.as_deref().and_then(|id| ledger.start_of(id));
    let rounds = ledger.rounds.iter().zip(steps_by_round).enumerate().map(|(index, ((id, record), steps))| {
        let next = ledger.rounds.get_index(index + 1).map(|(_, next)| next.start);
        let bounds = Span(record.start, next.unwrap_or(now));
        let waits = timeline::waits(segments, bounds);
        let last_work = timeline::slice(segments, bounds).filter(|segment| segment.kind().is_some()).last();
        let own = || steps.iter().filter(|(is_own, _)| *is_own).map(|(_, step)| step);
        let first_output = own().flat_map(|step| &step.attempts).find_map(|attempt| attempt.first_output_at);
        let usage: Usage = steps.iter().map(|(_, step)| step.usage).sum();
        let is_running = next.is_none() && ledger.is_working();
        let round = Round {
            id: id.clone(),
            index: index as u64 + 1,
            user_message: record.message.to_string(),
            agent: record.agent.clone().or_else(|| own().find_map(|step| step.agent.clone())),
            model: record.model.clone().or_else(|| own().find_map(|step| step.model.clone())),
            start_time: record.start,
            end_time: last_work.map_or(record.start, |segment| segment.span.1),
            duration: waits.sum(),
            queued_ms: Span(record.received, record.start).length(),
            first_token_latency: first_output.map(|at| Span(record.start, at).length()),
            resumed: record.resumed,
            usage,
            steps: steps.len() as u64,
            tool_calls: steps.iter().map(|(_, step)| step.tools.len() as u64).sum(),
            cache_hit_ratio: usage.cache_hit_ratio(),
            status: if is_running { Status::Running } else { record.outcome.unwrap_or(Status::Completed) },
            reverted: record.reverted || staged_revert.is_some_and(|from| record.start >= from),
            prompt_digest: record.digest.clone(),
            prompt_bytes: record.bytes,
        };
        (round, waits)
    });
    rounds.unzip()
}
