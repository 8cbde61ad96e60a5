//! OTLP/JSON traces by OpenTelemetry's conventions for generative AI: one trace per session tree.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::share::Shared;
use crate::view::text;
use metrics_core::snapshot::{MetricsOutput, Status, Step, ToolCall, ToolStatus};
use metrics_core::span::Span;
use metrics_core::why::{Explanation, Finding, StepCost};
use metrics_store::config::PACKAGE;

/// A Collector's file receiver cuts lines at 1 MiB, so a long trace is sent as several requests.
const MAX_REQUEST_BYTES: usize = 512 << 10;
/// The longest text in a span, in display columns. It keeps one span smaller than a request.
const MAX_TEXT: usize = 32 << 10;
const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const ERROR: u8 = 2;

struct Operation {
    /// Names the span within its trace, so that exporting twice gives the same ids.
    key: String,
    parent: Option<String>,
    name: String,
    kind: u8,
    time: Span,
    error: Option<&'static str>,
    attributes: Value,
}

pub fn write(Shared { run, explanation }: &Shared, out: &mut dyn Write) -> io::Result<()> {
    let (snapshot, header) = (&run.snapshot, &run.snapshot.header);
    let resource = json!({ "attributes": attributes(&json!({ "service.name": header.source, "service.version": header.host_version })) });
    let scope = json!({ "name": PACKAGE, "version": metrics_core::VERSION });
    let mut spans = operations(snapshot, explanation)
        .into_iter()
        .map(|operation| span(&header.session_id, operation).to_string())
        .peekable();
    while let Some(mut batch) = spans.next() {
        while let Some(next) = spans.next_if(|next| batch.len() + next.len() < MAX_REQUEST_BYTES) {
            batch.extend([",", &next]);
        }
        let request = format!(
            r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":[{batch}]}}]}}]}}"#
        );
        writeln!(out, "{}", text::inert_json(&request))?;
    }
    Ok(())
}

fn operations(snapshot: &MetricsOutput, explanation: &Explanation) -> Vec<Operation> {
    let header = &snapshot.header;
    let mut root = agent(&header.session_id, header.agent.as_deref(), header.model.as_deref(), snapshot.status);
    root.time = Span(header.start_time, header.end_time);
    // Sums have names of their own: a backend adds up `gen_ai.usage.*` over all spans.
    let sums = json!({
        "opencode.title": header.title, "opencode.batch": header.batch, "opencode.job": header.job,
        "opencode.directory": header.directory, "opencode.total.tokens": snapshot.totals.usage.total_tokens(),
        "opencode.total.cost": snapshot.totals.usage.cost, "opencode.total.failures": snapshot.failures.len(),
        "opencode.total.list_cost": explanation.list_cost, "opencode.total.unpriced_steps": explanation.list_cost.unpriced_steps,
        "opencode.list_cost_is_estimate": explanation.list_cost.is_estimate,
        "opencode.total.findings": explanation.findings.len(), "opencode.total.findings_cost": explanation.findings_cost(),
        "opencode.top_finding": explanation.findings.first().map(Finding::kind),
    });
    for (name, value) in sums.as_object().into_iter().flatten() {
        root.attributes[name] = value.clone();
    }
    for (key, value) in &header.tags {
        root.attributes[format!("opencode.tag.{key}")] = json!(value);
    }

    let (mut operations, mut callers) = (vec![root], HashMap::new());
    let mut prompts: HashMap<u64, &str> =
        snapshot.rounds.iter().map(|round| (round.index, round.user_message.as_str())).collect();
    for ((session, step), cost) in snapshot.all_steps().zip(&explanation.steps) {
        operations.push(chat(session, step, cost, step.round.and_then(|round| prompts.remove(&round))));
        for call in &step.tools {
            let operation = tool(session, step, call);
            if let Some(child) = &call.subagent_id {
                callers.entry(child).or_insert_with(|| operation.key.clone());
            }
            operations.push(operation);
        }
    }
    for child in &snapshot.subagents {
        let start = child.steps.iter().map(|step| step.start_time).min().unwrap_or(header.start_time);
        let end = child.steps.iter().map(|step| step.end_time()).max().unwrap_or(start);
        let parent = Some(callers.remove(&child.session_id).unwrap_or_else(|| child.parent_id.clone()));
        operations.push(Operation {
            parent,
            time: Span(start, end),
            ..agent(&child.session_id, child.agent.as_deref(), child.model.as_deref(), child.status)
        });
    }
    operations
}

fn agent(session: &str, name: Option<&str>, model: Option<&str>, status: Status) -> Operation {
    let (provider, model) = split_model(model);
    Operation {
        key: session.into(),
        parent: None,
        name: span_name("invoke_agent", name),
        kind: INTERNAL,
        time: Span(0, 0),
        error: failure(status),
        attributes: json!({
            "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, "gen_ai.conversation.id": session,
            "gen_ai.provider.name": provider.map(well_known), "opencode.provider": provider, "gen_ai.request.model": model,
            "opencode.status": status,
        }),
    }
}

fn chat(session: &str, step: &Step, cost: &StepCost, prompt: Option<&str>) -> Operation {
    let ((provider, model), tokens) = (split_model(step.model.as_deref()), step.usage.tokens);
    let message = |role: &str, content: &str| {
        let mut message =
            json!({ "role": role, "parts": [{ "type": "text", "content": text::shorten(content, MAX_TEXT) }] });
        if role == "assistant" {
            message["finish_reason"] = step.finish.as_deref().unwrap_or("").into();
        }
        (!content.is_empty()).then(|| json!([message]).to_string())
    };
    // The request ends with the model's output; its tools are spans of their own.
    let answered = step.attempts.last().and_then(|attempt| attempt.last_output_at).filter(|_| !step.tools.is_empty());
    Operation {
        key: format!("{session}/{}", step.id),
        parent: Some(session.into()),
        name: span_name("chat", model),
        kind: CLIENT,
        time: Span(step.start_time, answered.unwrap_or(step.end_time())),
        error: failure(step.status),
        attributes: json!({
            "gen_ai.operation.name": "chat", "gen_ai.conversation.id": session,
            "gen_ai.provider.name": provider.map(well_known), "opencode.provider": provider, "gen_ai.request.model": model,
            "gen_ai.response.finish_reasons": step.finish.as_ref().filter(|finish| !finish.is_empty()).map(|finish| [finish]),
            "gen_ai.response.time_to_first_chunk": step.first_token_latency.map(|millis| millis as f64 / 1000.0),
            // By the conventions, input includes both cache counts, and output includes reasoning.
            "gen_ai.usage.input_tokens": tokens.map(|tokens| tokens.prompt()),
            "gen_ai.usage.output_tokens": tokens.map(|tokens| tokens.completion()),
            "gen_ai.usage.cache_read.input_tokens": tokens.and_then(|tokens| tokens.cache_read),
            "gen_ai.usage.cache_write.input_tokens": tokens.and_then(|tokens| tokens.cache_write),
            "gen_ai.usage.reasoning.output_tokens": tokens.and_then(|tokens| tokens.reasoning),
            "gen_ai.input.messages": prompt.and_then(|prompt| message("user", prompt)),
            "gen_ai.output.messages": message("assistant", &step.text),
            "opencode.cost": step.usage.cost, "opencode.round": step.round, "opencode.retries": step.retries,
            "opencode.first_token_ms": step.first_token_latency,
            "opencode.list_cost": cost.list_cost, "opencode.cache_break": cost.cache_break,
        }),
    }
}

fn tool(session: &str, step: &Step, call: &ToolCall) -> Operation {
    let arguments = (!call.input.is_null()).then(|| text::shorten(&call.input.to_string(), MAX_TEXT).into_owned());
    Operation {
        key: format!("{session}/{}/{}", step.id, call.call_id),
        parent: Some(session.into()),
        name: span_name("execute_tool", Some(&call.tool)),
        kind: INTERNAL,
        time: Span(call.start_time, call.end_time()),
        error: matches!(call.status, ToolStatus::Error | ToolStatus::Aborted).then_some(call.status.as_str()),
        attributes: json!({
            "gen_ai.operation.name": "execute_tool", "gen_ai.conversation.id": session,
            "gen_ai.tool.name": call.tool, "gen_ai.tool.call.id": call.call_id,
            "gen_ai.tool.call.arguments": arguments,
            "gen_ai.tool.call.result": Some(call.error.as_ref().unwrap_or(&call.output_preview)).filter(|result| !result.is_empty()),
            "process.exit.code": call.exit_code, "opencode.wait_ms": call.wait_ms,
        }),
    }
}

fn failure(status: Status) -> Option<&'static str> {
    matches!(status, Status::Failed | Status::Aborted).then_some(status.as_str())
}

fn split_model(model: Option<&str>) -> (Option<&str>, Option<&str>) {
    model.and_then(|model| model.split_once('/')).map_or((None, model), |(provider, name)| (Some(provider), Some(name)))
}

/// The conventions' name for a host's provider. One that they don't list keeps its own.
fn well_known(provider: &str) -> &str {
    match provider {
        "amazon-bedrock" | "bedrock" => "aws.bedrock",
        "azure" | "azure-openai" | "azure-openai-responses" => "azure.ai.openai",
        "azure-cognitive-services" => "azure.ai.inference",
        "google" | "gemini" => "gcp.gemini",
        "google-vertex" | "google-vertex-anthropic" | "vertex" => "gcp.vertex_ai",
        "antigravity" | "google-antigravity" | "google-gemini-cli" => "gcp.gen_ai",
        "mistral" => "mistral_ai",
        "moonshotai" | "moonshotai-cn" | "kimi-for-coding" => "moonshot_ai",
        "openai-codex" => "openai",
        "watsonx" => "ibm.watsonx.ai",
        "xai" => "x_ai",
        other => other,
    }
}

fn span_name(operation: &str, subject: Option<&str>) -> String {
    subject.map_or_else(|| operation.into(), |subject| format!("{operation} {subject}"))
}

fn span(trace: &str, mut operation: Operation) -> Value {
    let id = |key: &str, bytes: usize| {
        Sha256::digest(format!("{trace}\n{key}"))[..bytes].iter().fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        })
    };
    let nanos = |millis: i64| (i128::from(millis.max(0)) * 1_000_000).to_string();
    operation.attributes["error.type"] = operation.error.into();
    let mut span = json!({
        "traceId": id("", 16), "spanId": id(&operation.key, 8), "name": operation.name, "kind": operation.kind,
        "startTimeUnixNano": nanos(operation.time.0), "endTimeUnixNano": nanos(operation.time.1.max(operation.time.0)),
        "attributes": attributes(&operation.attributes),
    });
    if let Some(parent) = &operation.parent {
        span["parentSpanId"] = id(parent, 8).into();
    }
    if operation.error.is_some() {
        span["status"] = json!({ "code": ERROR });
    }
    span
}

/// What is unknown is left out.
fn attributes(members: &Value) -> Value {
    let known = members.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    known.map(|(key, value)| json!({ "key": key, "value": any_value(value) })).collect()
}

fn any_value(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => json!({ "doubleValue": number }),
        Value::Number(number) => json!({ "intValue": number.to_string() }),
        Value::Array(items) => json!({ "arrayValue": { "values": items.iter().map(any_value).collect::<Value>() } }),
        text => json!({ "stringValue": text }),
    }
}
