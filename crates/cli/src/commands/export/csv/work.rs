//! The rows of sessions, steps and tool calls. Programs read these columns by their places, so a new one goes last.

use serde_json::json;

use super::row::{Record, Row, columns, labels, tags, usage};
use crate::share::Shared;
use crate::view::{summary, units};
use metrics_core::snapshot::{MetricsOutput, Step, ToolCall, WaitKind};
use metrics_core::why::{Explanation, Finding, StepCost};
use metrics_store::runs::Run;

pub fn session(Shared { run, explanation }: &Shared, build_errors: usize) -> Row {
    let (snapshot, header) = (&run.snapshot, &run.snapshot.header);
    let subagents = snapshot.subagents.iter().filter(|subagent| !subagent.steps.is_empty());
    let subagent_ids: Vec<_> = subagents.map(|subagent| &subagent.session_id).collect();
    let record = [
        columns(labels(header, header.batch.as_deref())),
        of_session(run),
        usage(snapshot.totals.usage),
        time(snapshot),
        code(snapshot),
        columns(json!({ "outcome": run.outcome() })),
        columns(tags(header)),
        of_explanation(explanation),
        columns(json!({
            "list_cost_is_partial": explanation.list_cost.is_partial, "has_gap": !snapshot.digest.gaps.is_empty(),
            "build_errors": build_errors, "subagent_ids": subagent_ids,
        })),
    ];
    (Vec::new(), record.concat())
}

pub fn steps(Shared { run, explanation }: &Shared, with_text: bool) -> Vec<Row> {
    let snapshot = &run.snapshot;
    let rows = snapshot.all_steps().zip(&explanation.steps).map(|((owner, step), cost)| {
        let (identity, place) = place(snapshot, owner, step);
        let texts = with_text.then(|| json!({ "text": step.text, "reasoning": step.reasoning }));
        let (texts, tags) = (columns(texts.unwrap_or_default()), columns(tags(&snapshot.header)));
        (identity, [place, of_step(step), usage(step.usage), texts, tags, of_step_cost(cost)].concat())
    });
    rows.collect()
}

pub fn calls(snapshot: &MetricsOutput, with_text: bool) -> Vec<Row> {
    let calls = snapshot.all_steps().flat_map(|(owner, step)| step.tools.iter().map(move |call| (owner, step, call)));
    let rows = calls.map(|(owner, step, call)| {
        let (mut identity, place) = place(snapshot, owner, step);
        identity.push(json!(call.call_id));
        let texts = with_text
            .then(|| json!({ "input": call.input.to_string(), "output": call.output_preview, "error": call.error }));
        let (texts, tags) = (columns(texts.unwrap_or_default()), columns(tags(&snapshot.header)));
        (identity, [place, of_call(call), texts, tags].concat())
    });
    rows.collect()
}

/// A step's id is unique only within its own session.
fn place(snapshot: &MetricsOutput, owner: &str, step: &Step) -> Row {
    let subagent = Some(owner).filter(|id| *id != snapshot.header.session_id);
    let place = json!({ "subagent_id": subagent, "round": step.round, "step_id": step.id });
    let labels = labels(&snapshot.header, snapshot.batch_of(step));
    (vec![json!(subagent), json!(step.id)], [columns(labels), columns(place)].concat())
}

fn of_explanation(explanation: &Explanation) -> Record {
    let (list_cost, top) = (explanation.list_cost, explanation.findings.first());
    columns(json!({
        "list_cost_usd": list_cost, "list_cost_is_estimate": list_cost.is_estimate,
        "unpriced_steps": list_cost.unpriced_steps, "peak_context": explanation.peak_context,
        "findings": explanation.findings.len(), "findings_cost_usd": explanation.findings_cost(),
        "top_finding": top.map(Finding::kind), "top_finding_cause": top.and_then(Finding::cause),
    }))
}

fn of_step_cost(step: &StepCost) -> Record {
    columns(json!({
        "list_cost_usd": step.list_cost, "list_cost_is_estimate": step.list_cost.is_estimate,
        "cache_break": step.cache_break,
    }))
}

fn of_session(Run { snapshot, state }: &Run) -> Record {
    let (header, totals) = (&snapshot.header, &snapshot.totals);
    columns(json!({
        "title": header.title, "status": snapshot.status, "state": state, "directory": header.directory,
        "source": header.source, "host_version": header.host_version, "agent": header.agent, "model": header.model,
        "start_time": units::iso_time(header.start_time), "end_time": units::iso_time(header.end_time),
        "duration_ms": header.duration(), "rounds": totals.rounds, "steps": totals.steps,
        "subagents": snapshot.subagents.len(), "tool_calls": totals.tool_calls, "tool_errors": totals.tool_errors,
        "failures": snapshot.failures.len(),
    }))
}

fn of_step(step: &Step) -> Record {
    columns(json!({
        "kind": step.kind, "agent": step.agent, "model": step.model, "status": step.status, "finish": step.finish,
        "reverted": step.reverted, "start_time": units::iso_time(step.start_time), "duration_ms": step.duration,
        "first_token_ms": step.first_token_latency, "retries": step.retries, "tool_calls": step.tools.len(),
    }))
}

fn of_call(call: &ToolCall) -> Record {
    columns(json!({
        "call_id": call.call_id, "tool": call.tool, "status": call.status,
        "start_time": units::iso_time(call.start_time), "duration_ms": call.duration, "wait_ms": call.wait_ms,
        "exit_code": call.exit_code, "output_bytes": call.output_bytes, "started_subagent_id": call.subagent_id,
    }))
}

fn time(snapshot: &MetricsOutput) -> Record {
    let total = snapshot.wait_breakdown.as_ref().map(|breakdown| &breakdown.total);
    let waits = WaitKind::ALL.map(|kind| {
        (format!("{}_ms", kind.as_str().replace("Wait", "_wait")), json!(total.map(|total| total.waits.of(kind))))
    });
    let rest = json!({ "idle_ms": total.map(|total| total.idle_ms), "hang_ms": snapshot.hang_ms, "task_ms": snapshot.task_duration });
    [waits.into(), columns(rest)].concat()
}

fn code(snapshot: &MetricsOutput) -> Record {
    let (lines, hvigor) = (&snapshot.code_stats.lines, &snapshot.code_stats.hvigor);
    let counted = |count: u64| lines.scanned_at.map(|_| count);
    columns(json!({
        "business_code_lines": counted(lines.business_code_lines), "ets_lines": counted(lines.ets_lines),
        "android_kotlin_lines": counted(lines.android.kotlin_lines), "android_java_lines": counted(lines.android.java_lines),
        "android_xml_lines": counted(lines.android.xml_lines),
        "builds": snapshot.builds.len(), "last_build": snapshot.builds.last().map(|build| build.result),
        "fix_cycles": snapshot.fix_cycles.len(), "hvigor_builds": hvigor.builds, "hvigor_failed": hvigor.failed,
        "last_hvigor_build": summary::last_hvigor(snapshot), "top_error_codes": units::top(&hvigor.error_codes),
        "droid2hmos_calls": snapshot.droid2hmos_calls.len(),
        "droid2hmos_results": units::top(&summary::droid2hmos_results(snapshot)),
    }))
}
