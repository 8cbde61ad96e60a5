//! A Markdown note with YAML properties, as Obsidian keeps them.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::clock;
use crate::share::Shared;
use crate::view::{details, markdown, summary, text, units, why};
use metrics_core::snapshot::MetricsOutput;
use metrics_store::runs::Run;

pub fn render(Shared { run, explanation }: &Shared) -> String {
    let session = &Run { snapshot: run.snapshot.clone(), state: run.state }.up_to(clock::now());
    let (snapshot, header) = (&session.snapshot, &session.snapshot.header);
    let properties = json!({
        "session_id": header.session_id, "title": header.title, "status": snapshot.status,
        "batch": header.batch, "job": header.job, "directory": header.directory,
        "source": header.source, "agent": header.agent, "model": header.model,
        "started": units::iso_time(header.start_time), "duration_seconds": header.duration() as f64 / 1000.0,
        "tokens": snapshot.totals.usage.total_tokens(), "cost_usd": snapshot.totals.usage.cost,
        "steps": snapshot.totals.steps, "failures": snapshot.failures.len(),
        "last_build": snapshot.builds.last().map(|build| build.result), "tags": ["opencode-metrics"],
        "outcome": session.outcome(),
        "list_cost_usd": explanation.list_cost, "list_cost_is_estimate": explanation.list_cost.is_estimate,
        "unpriced_steps": explanation.list_cost.unpriced_steps, "findings_cost_usd": explanation.findings_cost(),
    });
    let mut note = String::from("---\n");
    // A JSON value is valid YAML. Keeping it on one line means that no text can close the block of properties.
    let yaml = |value: &Value| {
        let value = value.as_str().map_or_else(|| value.clone(), |content| text::one_line(content).into());
        value.to_string().replace('<', "\\u003c")
    };
    for (name, value) in properties.as_object().into_iter().flatten() {
        let _ = writeln!(note, "{name}: {}", yaml(value));
    }
    // Obsidian's tags can't have values, so each of ours becomes a property.
    for (key, value) in &header.tags {
        let _ = writeln!(note, "{}: {}", yaml(&format!("tag_{key}").into()), yaml(&json!(value)));
    }
    let title = text::one_line(header.title.as_ref().unwrap_or(&header.session_id));
    let _ = writeln!(note, "---\n\n# {}", markdown::escape(&title));

    let mut sections = vec![summary::overview(session), summary::cost(snapshot, explanation)];
    sections.extend(why::sections(snapshot, explanation));
    sections.extend([summary::time(snapshot), summary::code(snapshot)]);
    sections.extend(details::all(snapshot, explanation));
    sections.extend([summary::failures(snapshot, usize::MAX), summary::caveats(session)]);
    note + &markdown::render(&sections) + &conversation(snapshot) + "\n"
}

/// The prompts and steps in order of time. It is empty for an export without text.
fn conversation(snapshot: &MetricsOutput) -> String {
    let prompts = snapshot
        .rounds
        .iter()
        .map(|round| (round.start_time, format!("Prompt {}", round.index), round.user_message.clone()));
    let steps = snapshot.all_steps().map(|(_, step)| {
        let mut content = step.text.clone();
        for call in step.tools.iter().filter(|call| !call.input.is_null()) {
            let _ = write!(
                content,
                "\n\n> {} {}\n{}",
                call.tool,
                call.input,
                call.error.as_ref().unwrap_or(&call.output_preview)
            );
        }
        (step.start_time, format!("Step of {}", step.agent.as_deref().unwrap_or("an agent")), content)
    });
    let mut turns: Vec<_> = prompts.chain(steps).filter(|(.., content)| !content.is_empty()).collect();
    turns.sort_by_key(|(at, ..)| *at);
    let mut out = String::from(if turns.is_empty() { "" } else { "\n## Conversation\n" });
    for (_, heading, content) in turns {
        let _ = write!(
            out,
            "\n### {}\n{}",
            markdown::escape(&text::one_line(&heading)),
            markdown::fenced(content.trim_start())
        );
    }
    out
}
