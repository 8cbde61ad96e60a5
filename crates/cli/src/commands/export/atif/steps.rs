//! One turn as one of ATIF's steps.

use std::collections::{HashMap, HashSet};
use std::io;

use serde_json::{Value, json};

use super::figures::{self, known};
use super::outline::{CallAt, Turn};
use crate::share::{Shared, Uncut};
use crate::view::units;
use metrics_core::snapshot::{Millis, Status, Step, ToolStatus};
use metrics_core::tree::{Side, TextPlace};

/// The start of the year 10000, where Python's dates end.
const END_OF_TIME: Millis = 253_402_300_800_000;
/// Where the agents' tools for starting a subagent have its prompt.
const PROMPT_KEYS: [&str; 2] = ["prompt", "message"];

pub struct Steps<'a> {
    shared: &'a Shared,
    uncut: Option<&'a Uncut>,
    /// What failed in a step outside its tools, by the step's id.
    errors: HashMap<&'a str, &'a str>,
}

impl<'a> Steps<'a> {
    pub fn new(shared: &'a Shared, uncut: Option<&'a Uncut>) -> Self {
        let failures = shared.run.snapshot.failures.iter().filter(|failure| failure.tool.is_none());
        let errors = failures.filter_map(|failure| Some((failure.step_id.as_deref()?, filled(&failure.message)?)));
        Self { shared, uncut, errors: errors.collect() }
    }

    /// Makes ATIF's step `number`. `children` are the ids of the subagent trajectories nested directly in this one.
    pub fn tell(&self, number: u64, turn: Turn, children: &HashSet<&str>) -> io::Result<Value> {
        Ok(known(match turn {
            Turn::System(prompt) => json!({
                "step_id": number, "source": "system",
                "message": self.shared.run.snapshot.requests.lines_of(prompt).collect::<String>(),
                "extra": { "bytes": prompt.bytes },
            }),
            Turn::Prompt(round) => json!({
                "step_id": number, "timestamp": timestamp(round.start_time), "source": "user",
                "message": round.user_message,
                "extra": known(json!({ "id": round.id, "round": round.index, "reverted": flag(round.reverted) })),
            }),
            Turn::Delegation(at) => {
                let (input, is_cut) = self.text(at, Side::Input)?;
                json!({
                    "step_id": number, "timestamp": timestamp(at.call.start_time), "source": "user",
                    "message": PROMPT_KEYS.iter().find_map(|key| input[key].as_str()).unwrap_or(""),
                    "extra": known(json!({ "parent_call_id": at.call.call_id, "is_cut": flag(is_cut) })),
                })
            }
            Turn::Step(position, step) => self.agent_step(number, position, step, children)?,
            Turn::Nothing => {
                json!({ "step_id": number, "source": "system", "message": "", "extra": { "is_placeholder": true } })
            }
        }))
    }

    fn agent_step(&self, number: u64, position: usize, step: &Step, children: &HashSet<&str>) -> io::Result<Value> {
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for (index, call) in step.tools.iter().enumerate() {
            let at = CallAt { step: position, index, call };
            calls.push(self.call(at)?);
            results.push(self.result(at, children)?);
        }
        let cost = self.shared.explanation.steps[position];
        let setup = step.request.as_ref().and_then(|request| self.shared.run.snapshot.requests.setup(request));
        let error = self.errors.get(step.id.as_str()).filter(|_| step.status != Status::Completed);
        Ok(json!({
            "step_id": number, "timestamp": timestamp(step.start_time), "source": "agent", "model_name": step.model,
            "reasoning_effort": setup.and_then(|setup| setup.variant.as_ref()),
            "message": step.text, "reasoning_content": filled(&step.reasoning),
            "tool_calls": (!calls.is_empty()).then_some(calls),
            "observation": (!results.is_empty()).then(|| json!({ "results": results })),
            "metrics": figures::of_step(step.usage, cost.list_cost),
            "llm_call_count": 1,
            "extra": known(json!({
                "id": step.id, "round": step.round, "kind": step.kind, "agent": step.agent, "status": step.status,
                "finish": step.finish.as_deref().and_then(filled), "error": error, "duration_ms": step.duration,
                "first_token_ms": step.first_token_latency, "retries": (step.retries > Some(0)).then_some(step.retries),
                "reverted": flag(step.reverted), "cache_break": cost.cache_break,
            })),
        }))
    }

    fn call(&self, at: CallAt) -> io::Result<Value> {
        let (input, is_cut) = self.text(at, Side::Input)?;
        let arguments = match input {
            Value::Object(_) => input,
            Value::Null => json!({}),
            // Some tools take free text, and ATIF takes only an object.
            _ => json!({ "input": input }),
        };
        Ok(json!({
            "tool_call_id": at.call.call_id, "function_name": at.call.tool, "arguments": arguments,
            "extra": known(json!({ "bytes": at.call.input_bytes, "is_cut": flag(is_cut) })),
        }))
    }

    fn result(&self, at: CallAt, children: &HashSet<&str>) -> io::Result<Value> {
        let (call, (output, is_cut)) = (at.call, self.text(at, Side::Output)?);
        let has_returned = matches!(call.status, ToolStatus::Completed | ToolStatus::Error) || output != "";
        // A reference can reach only the trajectories that this one holds.
        let child = call.subagent_id.as_deref().filter(|id| children.contains(id));
        Ok(known(json!({
            "source_call_id": call.call_id,
            "content": (self.uncut.is_some() && has_returned).then_some(output),
            "subagent_trajectory_ref": child.map(|id| [json!({ "trajectory_id": id, "session_id": id })]),
            "extra": known(json!({
                "status": call.status, "exit_code": call.exit_code, "duration_ms": call.duration,
                "wait_ms": (call.wait_ms > 0).then_some(call.wait_ms), "bytes": call.result_bytes,
                "subagent_id": call.subagent_id.as_ref().filter(|_| child.is_none()), "is_cut": flag(is_cut),
            })),
        })))
    }

    /// A call's input or output, in full if the event log has it, and whether it is still cut.
    fn text(&self, at: CallAt, side: Side) -> io::Result<(Value, bool)> {
        let place = TextPlace { step: at.step, call: at.index, side };
        let whole = self.uncut.map(|uncut| uncut.text(place)).transpose()?.flatten();
        Ok((whole.unwrap_or_else(|| side.kept_in(at.call)), self.uncut.is_some_and(|uncut| uncut.is_still_cut(place))))
    }
}

fn timestamp(at: Millis) -> Option<String> {
    (1..END_OF_TIME).contains(&at).then(|| units::iso_time(at))
}

fn filled(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// A flag is written only where it is set.
fn flag(is_set: bool) -> Option<bool> {
    is_set.then_some(true)
}
