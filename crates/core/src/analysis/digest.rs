//! Works out the digest from a snapshot's other public members. Listings and the sidebar read only the digest, so this
//! is the one place where a run is priced and judged for them.

use std::panic::{self, AssertUnwindSafe};

use super::{gaps, spend, standing};
use crate::command::effect::{self, Effect};
use crate::price::{Cost, Prices};
use crate::snapshot::{
    ContextUse, Decision, Digest, FORMAT_VERSION, Failure, FailureKind, LastBuild, MetricsOutput, Notice, QuotaHit,
    Refusal, Status, StepKind,
};
use crate::{hash, loops, why};

/// Raise this when the same snapshot would get another digest, so that readers stop believing the stored ones.
const RULES: u32 = 10;

/// Names the rules and prices that a digest is worked out with.
pub fn basis(prices: Prices) -> String {
    hash::of_text(&format!("{RULES} {FORMAT_VERSION} {}", prices.fingerprint()))
}

/// What a dead run was doing, and a stop by a limit, are facts that only the recorder knows. They stay as they are in
/// `snapshot`.
pub fn digest(snapshot: &MetricsOutput, prices: Prices) -> Digest {
    let last = snapshot.builds.last();
    let running = snapshot.all_steps().filter(|(_, step)| step.status == Status::Running);
    let last_error = last_error(snapshot);
    let notices = snapshot.diagnostics.notices.iter();
    let at_death = Some(&snapshot.digest).filter(|stored| !stored.died_doing.is_empty());
    let gaps = gaps::gaps(snapshot);
    let has_gap = !gaps.is_empty();
    Digest {
        failures: snapshot.failures.len() as u64,
        last_build: last.map(|build| LastBuild { tool: build.tool.clone(), result: build.result }),
        failed_builds_in_a_row: last.map_or(0, |last| standing::latest_streak(snapshot.builds.iter(), &last.tool)),
        retries_in_a_row: running
            .filter_map(|(_, step)| step.retries)
            .max()
            .or(at_death.map(|stored| stored.retries_in_a_row))
            .unwrap_or(0),
        config_warnings: notices.filter(|notice| matches!(notice, Notice::Configuration { .. })).count() as u64,
        died_doing: snapshot.digest.died_doing.clone(),
        stopped: snapshot.digest.stopped.clone(),
        deciding_build: standing::deciding_build(snapshot),
        last_error: last_error.map(|failure| failure.message.clone()).filter(|message| !message.is_empty()),
        stop_cause: last_error.and_then(|failure| failure.cause),
        refusal: standing_refusal(snapshot),
        quota: standing_quota(snapshot, last_error).cloned(),
        r#loop: loops::current(snapshot).or_else(|| at_death?.r#loop.clone()),
        spend: Some(spend::groups(snapshot)),
        billed: Cost { has_gap, ..Cost::billed_run(snapshot) }.into(),
        list_cost: Cost { has_gap, ..prices.of_run(snapshot) }.into(),
        gaps,
        basis: basis(prices),
        context: context(snapshot),
        // A bug in the search for findings must not keep the snapshot from being written.
        latest_finding: panic::catch_unwind(AssertUnwindSafe(|| why::latest_finding(snapshot, prices))).unwrap_or(None),
    }
}

fn context(snapshot: &MetricsOutput) -> Option<ContextUse> {
    let step = snapshot.steps.iter().rfind(|step| !step.reverted && step.usage.total_tokens() > Some(0))?;
    let tokens = step.usage.total_tokens().filter(|_| step.kind != StepKind::Compaction)?;
    let setup = step.request.as_ref().and_then(|request| snapshot.requests.setup(request));
    Some(ContextUse { tokens, limit: setup.and_then(|setup| setup.context_limit).filter(|limit| *limit > 0) })
}

/// The root's own error in the last round, else a subagent's.
fn last_error(snapshot: &MetricsOutput) -> Option<&Failure> {
    if !matches!(snapshot.status, Status::Failed | Status::Aborted) {
        return None;
    }
    let since = snapshot.rounds.last().map_or(0, |round| round.start_time);
    (snapshot.failures.iter())
        .filter(|failure| matches!(failure.kind, FailureKind::StepError | FailureKind::StepAborted))
        .filter(|failure| failure.at >= since)
        .max_by_key(|failure| failure.session_id == snapshot.header.session_id)
}

/// With nobody to ask, a host refuses by itself. The agent, or its parent, may then finish as if nothing had happened.
fn standing_refusal(snapshot: &MetricsOutput) -> Option<Refusal> {
    let round = snapshot.rounds.last().filter(|_| snapshot.status == Status::Completed)?;
    let since = snapshot.builds.last().map_or(round.start_time, |build| build.at.max(round.start_time));
    let asked =
        snapshot.permissions().iter().rfind(|asked| asked.decision == Decision::Reject && asked.asked_at >= since);
    if let Some(asked) = asked {
        return Some(Refusal { permission: asked.r#type.clone(), target: asked.targets.first().cloned() });
    }
    // A rule asks nobody, and a transcript keeps no requests, so there only the call tells. An agent goes on after such a
    // refusal, and can do without a look at one file.
    let refused = snapshot.all_calls().map(|(_, call)| call).filter(|call| call.refused && call.start_time >= since);
    let hindering = refused.filter(|call| !matches!(effect::of(call), Effect::Reads(_) | Effect::Looks));
    let call = hindering.max_by_key(|call| call.start_time)?;
    Some(Refusal { permission: call.tool.clone(), target: call.target() })
}

/// A quota that a session waits for, else one that still stood when the session with the `last_error` ended.
fn standing_quota<'a>(snapshot: &'a MetricsOutput, last_error: Option<&Failure>) -> Option<&'a QuotaHit> {
    let since = snapshot.rounds.last().map_or(0, |round| round.start_time);
    let has_ended_run = |hit: &QuotaHit| {
        hit.last_refused_at >= since
            && last_error
                .is_some_and(|error| error.session_id == hit.session_id || error.kind == FailureKind::StepAborted)
    };
    snapshot.quota_hits.iter().rfind(|hit| !hit.is_lifted && (hit.waited_until.is_none() || has_ended_run(hit)))
}
