//! CSV, with one row per session, step or tool call. An empty cell is "not reported".

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::share::Shared;
use crate::view::{summary, text, units};
use metrics_core::price::Prices;
use metrics_core::snapshot::{MetricsOutput, Step, ToolCall, Usage, WaitKind};
use metrics_core::why::{Explanation, Finding, StepCost, explain};
use metrics_store::runs::{Run, State};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Table {
    Sessions,
    /// Subagents' steps included
    Steps,
    /// One row per call
    Tools,
}

type Record = Vec<(String, Value)>;

pub fn write(
    table: Table,
    sessions: impl Iterator<Item = Shared>,
    with_text: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    // The header comes from a blank session's row, so that each column's name is written only next to its value.
    let blank = MetricsOutput {
        steps: vec![Step { tools: vec![ToolCall::default()], ..Step::default() }.into()],
        ..MetricsOutput::default()
    };
    let explanation = explain(&blank, Prices::default());
    let blank = Shared { run: Run { snapshot: blank, state: State::Completed }, explanation };
    let header = records(table, &blank, with_text).swap_remove(0);
    writer.write_record(header.iter().map(|(name, _)| name))?;
    for session in sessions {
        for record in records(table, &session, with_text) {
            writer.write_record(record.iter().map(|(_, value)| cell(value)))?;
        }
    }
    writer.flush()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(content) => {
            let content = text::inert(content);
            // A spreadsheet would run these as formulas.
            let is_formula = content.starts_with('\t') || content.trim_start().starts_with(['=', '+', '-', '@']);
            format!("{}{content}", if is_formula { "'" } else { "" })
        }
        other => other.to_string(),
    }
}

fn columns(object: Value) -> Record {
    if let Value::Object(members) = object { members.into_iter().collect() } else { Record::new() }
}

fn records(table: Table, Shared { run: session, explanation }: &Shared, with_text: bool) -> Vec<Record> {
    let (snapshot, header) = (&session.snapshot, &session.snapshot.header);
    let labels = columns(json!({ "session_id": header.session_id, "batch": header.batch, "job": header.job }));
    let place = |owner: &str, step: &Step| {
        columns(
            json!({ "subagent_id": Some(owner).filter(|id| *id != header.session_id), "round": step.round, "step_id": step.id }),
        )
    };
    let optional = |texts: Value| if with_text { columns(texts) } else { Record::new() };
    let mut records = match table {
        Table::Sessions => {
            let outcome = columns(json!({ "outcome": session.outcome() }));
            vec![
                [labels, of_session(session), usage(snapshot.totals.usage), time(snapshot), code(snapshot), outcome]
                    .concat(),
            ]
        }
        Table::Steps => (snapshot.all_steps())
            .map(|(owner, step)| {
                let texts = optional(json!({ "text": step.text, "reasoning": step.reasoning }));
                [labels.clone(), place(owner, step), of_step(step), usage(step.usage), texts].concat()
            })
            .collect(),
        Table::Tools => {
            (snapshot.all_steps().flat_map(|(owner, step)| step.tools.iter().map(move |call| (owner, step, call))))
                .map(|(owner, step, call)| {
                    let texts = optional(
                        json!({ "input": call.input.to_string(), "output": call.output_preview, "error": call.error }),
                    );
                    [labels.clone(), place(owner, step), of_call(call), texts].concat()
                })
                .collect()
        }
    };
    let tags = json!((!header.tags.is_empty()).then_some(&header.tags));
    for record in &mut records {
        record.push(("tags".into(), tags.clone()));
    }
    match table {
        Table::Sessions => records[0].extend(of_explanation(explanation)),
        Table::Steps => {
            for (record, step) in records.iter_mut().zip(&explanation.steps) {
                record.extend(of_step_cost(step));
            }
        }
        Table::Tools => {}
    }
    records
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

fn usage(usage: Usage) -> Record {
    let tokens = json!(usage.tokens);
    columns(json!({
        "cost_usd": usage.cost, "total_tokens": tokens["total"], "input_tokens": tokens["input"],
        "output_tokens": tokens["output"], "reasoning_tokens": tokens["reasoning"],
        "cache_read_tokens": tokens["cacheRead"], "cache_write_tokens": tokens["cacheWrite"],
        "cache_hit_ratio": usage.cache_hit_ratio(),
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
