//! What was said and run in each step, for a page with text.

use std::collections::HashMap;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use metrics_core::snapshot::{MetricsOutput, Millis, Step, ToolCall};

/// The keys under which a call that starts a subagent may hold the subagent's task.
const TASK_KEYS: [&str; 3] = ["prompt", "message", "task"];

/// The content of the element `#texts-N`.
#[derive(Serialize, JsonSchema)]
pub struct Texts<'a> {
    /// Each distinct prompt or task once, since many steps follow from the same one.
    prompts: Vec<&'a str>,
    steps: Vec<StepText<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct StepText<'a> {
    /// An index into `prompts`.
    prompt: Option<usize>,
    reasoning: &'a str,
    text: &'a str,
    /// What the host said. A cause that the plugin concluded is in `stops`, in both languages.
    error: Option<&'a str>,
    retry_reasons: &'a [String],
    calls: Vec<CallText<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct CallText<'a> {
    target: Option<String>,
    #[schemars(extend("tsType" = "unknown"))]
    input: &'a Value,
    output: &'a str,
    error: Option<&'a str>,
}

pub fn data(snapshot: &MetricsOutput) -> Texts<'_> {
    let rounds: HashMap<_, _> =
        snapshot.rounds.iter().map(|round| (round.index, round.user_message.as_str())).collect();
    let tasks = tasks(snapshot);
    let prompt_of = |session: &str, step: &Step| {
        if session == snapshot.header.session_id {
            return rounds.get(&step.round?).copied();
        }
        let given = tasks.get(session)?;
        given.iter().rfind(|(at, _)| *at <= step.start_time).or(given.first()).map(|(_, task)| *task)
    };
    let errors: HashMap<_, _> =
        (snapshot.failures.iter().filter(|failure| failure.tool.is_none() && failure.cause.is_none()))
            .map(|failure| ((failure.session_id.as_str(), failure.step_id.as_deref()), failure.message.as_str()))
            .collect();
    let mut prompts = IndexSet::new();
    let steps = snapshot.all_steps().map(|(session, step)| StepText {
        prompt: prompt_of(session, step).map(|prompt| prompts.insert_full(prompt).0),
        reasoning: &step.reasoning,
        text: &step.text,
        error: errors.get(&(session, Some(step.id.as_str()))).copied(),
        retry_reasons: &step.retry_reasons,
        calls: step.tools.iter().map(of_call).collect(),
    });
    let steps = steps.collect();
    Texts { prompts: Vec::from_iter(prompts), steps }
}

/// Maps each subagent's id to the tasks that it was given, with their times. A resumed subagent has several.
fn tasks(snapshot: &MetricsOutput) -> HashMap<&str, Vec<(Millis, &str)>> {
    let mut tasks: HashMap<&str, Vec<_>> = HashMap::new();
    for call in snapshot.all_steps().flat_map(|(_, step)| &step.tools) {
        let task = TASK_KEYS.into_iter().find_map(|key| call.input.get(key)?.as_str());
        if let Some((child, task)) = call.subagent_id.as_deref().zip(task) {
            tasks.entry(child).or_default().push((call.start_time, task));
        }
    }
    tasks
}

fn of_call(call: &ToolCall) -> CallText<'_> {
    CallText { target: call.target(), input: &call.input, output: &call.output_preview, error: call.error.as_deref() }
}
