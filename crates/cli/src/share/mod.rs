//! Makes a snapshot fit to be passed around. `report` and `export` write nothing that has not come through here.

mod homes;
mod secrets;

use std::sync::Arc;

use serde_json::Value;

use self::homes::Homes;
use super::view::text;
use super::{Context, Error, Result};
use metrics_core::snapshot::MetricsOutput;
use metrics_store::runs::Run;

#[derive(clap::Args)]
pub struct Sharing {
    /// Include prompts, step text, commands, tool input and output, and errors, with common secrets masked
    #[arg(long)]
    pub with_text: bool,
}

impl Sharing {
    /// The function that prepares each session.
    pub fn preparer(&self, context: &Context) -> impl Fn(Run) -> Result<Run> {
        let homes = Homes::new(&context.environment.home);
        move |Run { mut snapshot, state }| {
            snapshot.state = None;
            if !self.with_text {
                remove_text(&mut snapshot);
            }
            Arc::make_mut(&mut snapshot.requests).change_text(|prompt| secrets::mask(&text::inert(prompt)));
            // Every string is cleaned, so that a field added later can't be forgotten. Colours could hide a secret's start.
            let cleaned = serde_json::to_value(snapshot).and_then(|mut value| {
                clean(&mut value, &|text| secrets::mask(&homes.shorten(&text::inert(text))));
                serde_json::from_value(value)
            });
            Ok(Run { snapshot: cleaned.map_err(|error| Error(format!("cannot prepare the session: {error}")))?, state })
        }
    }
}

fn remove_text(snapshot: &mut MetricsOutput) {
    // No `..`: a new member must be judged here before it compiles.
    let MetricsOutput {
        header,
        activity,
        digest,
        system_prompts,
        rounds,
        steps,
        subagents,
        permissions,
        questions,
        droid2hmos_calls,
        failures,
        builds,
        planning,
        harness,
        requests,
        schema_version: _,
        status: _,
        totals: _,
        task_duration: _,
        task_ratio: _,
        hang_ms: _,
        wait_breakdown: _,
        fix_cycles: _,
        code_stats: _,
        external_runs: _,
        diagnostics: _,
        state: _,
    } = snapshot;
    header.text_recorded = false;
    system_prompts.clear();
    Arc::make_mut(requests).remove_text();
    for step in steps.iter_mut().chain(subagents.iter_mut().flat_map(|subagent| &mut subagent.steps)).map(Arc::make_mut)
    {
        (step.text, step.reasoning) = Default::default();
        for call in &mut step.tools {
            (call.input, call.output_preview, call.error) = Default::default();
        }
    }
    for call in droid2hmos_calls {
        (call.summary, call.evidence) = Default::default();
    }
    for activity in activity {
        activity.remove_text();
    }
    digest.remove_text();
    let lists = permissions
        .iter_mut()
        .map(|asked| &mut asked.targets)
        .chain(questions.iter_mut().map(|asked| &mut asked.questions));
    lists.for_each(Vec::clear);
    (rounds.iter_mut().map(|round| &mut round.user_message))
        .chain(failures.iter_mut().map(|failure| &mut failure.message))
        .chain(builds.iter_mut().map(|build| &mut build.command))
        .chain(planning.todos.iter_mut().map(|todo| &mut todo.content))
        .chain(harness.iter_mut().flat_map(|run| &mut run.events).map(|event| &mut event.message))
        .for_each(String::clear);
}

fn clean(value: &mut Value, clean_text: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) if !text.is_empty() => *text = clean_text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| clean(item, clean_text)),
        Value::Object(members) => {
            let cleaned = std::mem::take(members).into_iter().map(|(key, mut member)| {
                // Only a tool's input has such keys with text; a count under a tool's name must stay a number.
                if member.is_string() && secrets::is_secret_name(&key) {
                    member = secrets::MASK.into();
                }
                clean(&mut member, clean_text);
                (
                    if key.bytes().all(|byte| byte.is_ascii_alphabetic()) && key.len() < 20 {
                        key
                    } else {
                        clean_text(&key)
                    },
                    member,
                )
            });
            *members = cleaned.collect();
        }
        _ => {}
    }
}
