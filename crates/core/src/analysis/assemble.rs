//! Turns a ledger into a snapshot. "Now" is the tree's last sign of work, so the same events give the same snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use super::timeline::{self, Layer, Segment, Timeline};
use super::{activity, audit, digest::digest, failures, fix_cycles, header, rounds, totals};
use crate::command::build::HVIGOR;
use crate::ledger::Ledger;
use crate::price::Prices;
use crate::snapshot::{
    Build, CodeStats, Diagnostics, Digest, Droid2HmosCall, MetricsOutput, Millis, Notice, SCHEMA_VERSION, Status,
    ToolCall, ToolStatus, TotalWaits, Usage, WaitBreakdown,
};
use crate::span::{self, Span};

/// Takes the ledger, a cheap copy, in order to finish the records that are still open.
pub fn assemble(mut ledger: Ledger) -> MetricsOutput {
    let now = ledger.last_work.unwrap_or(0);
    finish_steps(&mut ledger, now);
    let steps = || ledger.sessions.values().flat_map(totals::steps);
    let starts = steps().map(|step| step.start_time).chain(ledger.rounds.first().map(|(_, round)| round.start));
    let extent = Span(starts.min().unwrap_or(now).min(now), now);
    let segments = segments(&ledger, now);
    let (rounds, round_waits) = rounds::rounds(&ledger, &segments, now);
    let waits = timeline::waits(&segments, extent);
    let hang = timeline::hang(&segments, &ledger.silences, ledger.settings.hang_threshold_ms);
    let in_steps = timeline::slice(&segments, extent).filter(|segment| segment.has(Layer::StepWindow));
    let task_duration = (in_steps.map(|segment| segment.span.length()).sum::<Millis>() - hang).max(0);

    let records = || ledger.sessions.values().flat_map(|session| session.steps.values());
    let calls = || records().flat_map(|record| record.step.tools.iter().zip(&record.trace.calls));
    let mut builds: Vec<(Build, Millis)> = calls()
        .filter_map(|(call, trace)| {
            Some((worked(*trace.build.clone()?, call), trace.finished.unwrap_or(call.end_time())))
        })
        .collect();
    builds.sort_by_key(|(_, ended)| *ended);
    let fix_cycles = fix_cycles::fix_cycles(&builds, steps().collect(), now);
    let builds: Vec<Build> = builds.into_iter().map(|(build, _)| build).collect();
    let mut droid2hmos_calls: Vec<_> = calls()
        .filter_map(|(call, trace)| {
            let found = *trace.droid2hmos.clone()?;
            Some(Droid2HmosCall { duration: (found.duration - call.wait_ms).max(0), ..found })
        })
        .collect();
    droid2hmos_calls.sort_by_key(|call| call.at);

    let sees_asks = !ledger.settings.imported;
    let resting_status = rounds.last().map_or_else(|| totals::status(ledger.root_session()), |round| round.status);
    let mut snapshot = MetricsOutput {
        schema_version: SCHEMA_VERSION,
        header: header::header(&ledger, extent),
        status: if ledger.is_working() { Status::Running } else { resting_status },
        activity: activity::activities(&ledger),
        totals: totals::totals(&ledger),
        digest: Digest { stopped: ledger.stop().cloned(), ..Digest::default() },
        task_duration: Some(task_duration),
        task_ratio: Some(task_duration as f64 / extent.length().max(1) as f64),
        hang_ms: Some(hang),
        wait_breakdown: Some(WaitBreakdown {
            total: TotalWaits { waits, idle_ms: extent.length() - waits.sum() },
            rounds: round_waits,
        }),
        system_prompts: ledger.system_prompts.clone(),
        rounds,
        steps: ledger.root_session().steps.values().map(|record| record.step.clone()).collect(),
        subagents: totals::subagents(&ledger, now),
        permissions: sees_asks.then(|| audit::permissions(&ledger, now)),
        questions: sees_asks.then(|| audit::questions(&ledger, now)),
        droid2hmos_calls,
        failures: failures::failures(&ledger),
        quota_hits: ledger.quota_hits.clone(),
        code_stats: CodeStats {
            lines: ledger.notes.lines.clone(),
            hvigor: fix_cycles::summarise_hvigor(&builds, &fix_cycles),
        },
        builds,
        fix_cycles,
        planning: audit::planning(&ledger),
        external_runs: ledger.notes.external_runs.values().cloned().collect(),
        harness: ledger.notes.harness.clone(),
        diagnostics: diagnostics(&ledger),
        requests: ledger.requests.store.requests.clone(),
        state: None,
    };
    if ledger.notes.is_unmetered {
        forget_usage_and_time(&mut snapshot);
    }
    snapshot.digest = digest(&snapshot, Prices { own: &ledger.settings.prices, ..Prices::default() });
    snapshot
}

fn diagnostics(ledger: &Ledger) -> Diagnostics {
    let noted = &ledger.notes.diagnostics;
    let of_options = ledger.settings.config_warnings.iter().map(|text| Notice::Configuration { text: text.clone() });
    let notices: Vec<Notice> = of_options.chain(noted.notices.iter().cloned()).collect();
    Diagnostics { warnings: notices.iter().map(Notice::to_string).collect(), notices, ..noted.clone() }
}

/// Takes the wait for approval out of a build's time. hvigor's is the one that it printed, and never held it.
fn worked(build: Build, call: &ToolCall) -> Build {
    let waited = if build.tool == HVIGOR { 0 } else { call.wait_ms };
    Build { duration_ms: build.duration_ms.map(|duration| (duration - waited).max(0)), ..build }
}

/// Sets what depends on the whole tree: running tools' durations, waits for people, and a staged revert.
fn finish_steps(ledger: &mut Ledger, now: Millis) {
    let mut waits: HashMap<(&str, &str), Vec<(&str, Span)>> = HashMap::new();
    for record in ledger.asks.values() {
        if let (Some(step), Some(call)) = (&record.ask.step, &record.ask.call) {
            waits.entry((&record.session, step)).or_default().push((call, audit::wait(record, now)));
        }
    }
    let staged_revert = ledger.staged_revert.as_deref().and_then(|id| ledger.start_of(id));
    for (position, (session_id, session)) in ledger.sessions.iter_mut().enumerate() {
        for (id, record) in &mut session.steps {
            let is_staged = position == 0 && staged_revert.is_some_and(|from| record.step.start_time >= from);
            let reverted = is_staged || record.is_reverted();
            let waits = waits.get(&(session_id.as_str(), id.as_str())).map_or(&[][..], Vec::as_slice);
            if !record.is_running() && waits.is_empty() && reverted == record.step.reverted {
                continue;
            }
            let step = Arc::make_mut(&mut record.step);
            step.reverted = reverted;
            if step.status == Status::Running {
                step.duration = Span(step.start_time, now).length();
            }
            for (call, trace) in step.tools.iter_mut().zip(&record.trace.calls) {
                if call.status == ToolStatus::Running && trace.is_started() {
                    call.duration = Span(call.start_time, now).length();
                }
                let own = waits.iter().filter(|(id, _)| *id == call.call_id);
                call.wait_ms = span::covered(own.map(|(_, wait)| wait.within(Span(call.start_time, call.end_time()))));
            }
        }
    }
}

fn segments(ledger: &Ledger, now: Millis) -> Vec<Segment> {
    let mut timeline = Timeline::default();
    for (position, session) in ledger.sessions.values().enumerate() {
        let is_root = position == 0;
        let layer = if is_root { Layer::OwnWork } else { Layer::DescendantWork };
        totals::work_spans(session, now).for_each(|span| timeline.add(layer, span));
        let add_step = if is_root { Timeline::add_own_step } else { Timeline::add_descendant_step };
        totals::steps(session).for_each(|step| add_step(&mut timeline, step));
    }
    if let Some(sent) = ledger.root_session().awaiting_model {
        timeline.add(Layer::ModelWait, Span(sent, now));
    }
    for record in ledger.asks.values() {
        let layer = if record.ask.permission.is_some() { Layer::Permission } else { Layer::Question };
        timeline.add(layer, audit::wait(record, now));
    }
    timeline.segments()
}

fn forget_usage_and_time(snapshot: &mut MetricsOutput) {
    (snapshot.totals.usage, snapshot.totals.own) = (Usage::UNKNOWN, Usage::UNKNOWN);
    snapshot.rounds.iter_mut().for_each(|round| round.usage = Usage::UNKNOWN);
    (snapshot.task_duration, snapshot.task_ratio, snapshot.hang_ms, snapshot.wait_breakdown) = (None, None, None, None);
}
