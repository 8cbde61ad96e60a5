//! Signs that a tree has got nowhere since its last prompt.

use crate::ledger::{Ledger, Session, StepRecord};
use crate::snapshot::Millis;
use crate::{analysis, loops};

pub fn failed_builds(ledger: &Ledger) -> u64 {
    let records = ledger.sessions.values().flat_map(|session| since_prompt(ledger, session));
    let mut builds: Vec<_> = records
        .flat_map(|record| record.step.tools.iter().zip(&record.trace.calls))
        .filter_map(|(call, trace)| Some((trace.build.as_deref()?, trace.finished.unwrap_or(call.end_time()))))
        .collect();
    builds.sort_by_key(|(_, ended)| *ended);
    builds.last().map_or(0, |(last, _)| analysis::latest_streak(builds.iter().map(|(build, _)| *build), &last.tool))
}

pub fn turns_of_loop(ledger: &Ledger) -> u64 {
    let turns = |session| {
        let steps: Vec<_> = since_prompt(ledger, session).map(|record| &*record.step).collect();
        Some(loops::at_end(&steps)?.times)
    };
    ledger.sessions.values().filter(|session| session.is_working()).filter_map(turns).max().unwrap_or(0)
}

fn since_prompt<'a>(ledger: &Ledger, session: &'a Session) -> impl Iterator<Item = &'a StepRecord> + use<'a> {
    let prompted = ledger.rounds.last().map_or(Millis::MIN, |(_, round)| round.start);
    session.steps.values().skip(session.steps.partition_point(|_, record| record.step.start_time < prompted))
}
