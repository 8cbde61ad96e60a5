//! What a study keeps of how long a run's steps and commands took.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::view::text;
use metrics_core::command::effect;
use metrics_core::snapshot::{MetricsOutput, Millis, Step};

pub const MOST_COMMANDS: usize = 5;

/// The timing of some steps.
#[derive(Default, Serialize, Deserialize)]
pub struct Pace {
    /// When each began, and its tokens.
    pub requests: Vec<(Millis, u64)>,
    pub first_tokens: Vec<Millis>,
    pub written: u64,
    pub writing_ms: Millis,
}

impl Pace {
    pub fn add(&mut self, step: &Step) {
        self.requests.push((step.start_time, step.usage.total_tokens().unwrap_or(0)));
        // The wait between tries says nothing of the model's speed.
        if step.retries > Some(0) {
            return;
        }
        self.first_tokens.extend(step.first_token_latency);
        // With several calls, nothing tells the writing of one from the running of another.
        let millis = match &step.tools[..] {
            [] => step.duration,
            [only] => only.start_time.saturating_sub(step.start_time),
            _ => 0,
        };
        // A transcript that doesn't say how a reply ended may have only the count from its start.
        let is_unended = step.is_imported() && step.finish.as_deref() == Some("unknown");
        let is_counted = !is_unended && step.uncounted_output_bytes().is_none();
        if let Some(tokens) = step.usage.tokens.filter(|_| millis > 0 && is_counted) {
            self.written = self.written.saturating_add(tokens.completion());
            self.writing_ms = self.writing_ms.saturating_add(millis);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SlowCommand {
    pub job: Option<String>,
    /// That of the subagent, if one ran it.
    pub session_id: String,
    pub call_id: String,
    /// It is text.
    pub command: String,
    /// Less any wait for permission.
    pub duration_ms: Millis,
    /// Then `duration_ms` includes any wait for permission.
    pub is_imported: bool,
    pub is_of_subagent: bool,
}

/// Their `job` is left out, since a label may change it.
pub fn slowest_commands(snapshot: &MetricsOutput) -> Vec<SlowCommand> {
    let calls = snapshot.all_calls();
    let mut commands: Vec<_> = calls
        .filter_map(|(session, call)| {
            Some((call.duration.saturating_sub(call.wait_ms), session, call, effect::command_line(call)?))
        })
        .filter(|(millis, ..)| *millis > 0)
        .collect();
    commands.sort_by_key(|(millis, ..)| Reverse(*millis));
    let slowest = commands.into_iter().take(MOST_COMMANDS).map(|(duration_ms, session, call, line)| SlowCommand {
        job: None,
        session_id: session.to_owned(),
        call_id: call.call_id.clone(),
        command: text::shorten(&text::one_line(line), 200).into_owned(),
        duration_ms,
        is_imported: snapshot.header.imported,
        is_of_subagent: session != snapshot.header.session_id,
    });
    slowest.collect()
}
