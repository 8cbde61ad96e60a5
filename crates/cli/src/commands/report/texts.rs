//! What was said and run in each step, for a page with text.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::{Value, json};

use metrics_core::snapshot::{MetricsOutput, Millis, Step, ToolCall};

/// Where a call that starts a subagent holds its task.
const TASK_KEYS: [&str; 3] = ["prompt", "message", "task"];

pub fn data(snapshot: &MetricsOutput) -> Value {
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
    let errors: HashMap<_, _> = (snapshot.failures.iter().filter(|failure| failure.tool.is_none()))
        .map(|failure| ((failure.session_id.as_str(), failure.step_id.as_deref()), &failure.message))
        .collect();
    let mut prompts = IndexSet::new();
    let steps = snapshot.all_steps().map(|(session, step)| {
        json!({
            "prompt": prompt_of(session, step).map(|prompt| prompts.insert_full(prompt).0),
            "reasoning": step.reasoning, "text": step.text, "error": errors.get(&(session, Some(step.id.as_str()))),
            "retryReasons": step.retry_reasons, "calls": step.tools.iter().map(of_call).collect::<Value>(),
        })
    });
    let steps: Value = steps.collect();
    json!({ "prompts": Vec::from_iter(prompts), "steps": steps })
}

/// What each subagent was asked to do, and when. It can be asked again.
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

fn of_call(call: &ToolCall) -> Value {
    json!({ "target": call.target(), "input": call.input, "output": call.output_preview, "error": call.error })
}
