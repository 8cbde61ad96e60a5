//! The lanes of a run's timeline: one for each session, with what it waited for.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::view::{details, text};
use metrics_core::analysis::timeline::{Layer, Segment, Timeline};
use metrics_core::snapshot::{MetricsOutput, Millis, WaitKind};
use metrics_core::span::Span;

/// The kind of a stretch in which the session did nothing. The other kinds are indexes into `WaitKind::ALL`.
const GAP: usize = WaitKind::ALL.len();

/// One session's time from the start of the run, cut into stretches by what it was waiting for.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackedLane {
    /// Null for the main session.
    name: Option<String>,
    title: Option<String>,
    /// 0 for the main session, 1 for its subagents, and so on.
    depth: usize,
    /// The number of the session's first step, or null if it has none.
    first: Option<usize>,
    /// How many steps the session has.
    count: usize,
    /// One digit for each stretch: an index into `names.waits`, or one past its end for idle time.
    kinds: String,
    /// Each stretch's length in milliseconds.
    lengths: Vec<Millis>,
}

/// Returns the root's lane first, and each subagent's after its parent's.
pub fn all(snapshot: &MetricsOutput) -> Vec<PackedLane> {
    let mut asks: HashMap<&str, Vec<(Layer, Span)>> = HashMap::new();
    let permissions =
        snapshot.permissions().iter().map(|ask| (&ask.session_id, Layer::Permission, ask.asked_at, ask.wait_ms));
    let questions =
        snapshot.questions().iter().map(|ask| (&ask.session_id, Layer::Question, ask.asked_at, ask.wait_ms));
    for (session, layer, at, wait) in permissions.chain(questions) {
        asks.entry(session).or_default().push((layer, Span(at, at.saturating_add(wait))));
    }
    let (mut firsts, names) = (HashMap::new(), subagent_names(snapshot));
    for ((session, _), number) in snapshot.all_steps().zip(1..) {
        firsts.entry(session).or_insert(number);
    }

    let children = details::subagent_tree(snapshot)
        .into_iter()
        .map(|(depth, child)| (depth + 1, child.session_id.as_str(), child.title.as_deref(), &child.steps));
    let sessions = std::iter::once((0, snapshot.header.session_id.as_str(), None, &snapshot.steps)).chain(children);
    let lanes = sessions.map(|(depth, id, title, steps)| {
        let mut timeline = if depth == 0 { around_the_root(snapshot) } else { Timeline::default() };
        for step in steps {
            timeline.add_own_step(step);
        }
        for &(layer, span) in asks.get(id).into_iter().flatten() {
            timeline.add(layer, span);
        }
        let (kinds, lengths) = stretches(timeline, snapshot.header.start_time);
        let (name, title, first) = (names.get(id).cloned(), title.map(text::one_line), firsts.get(id).copied());
        PackedLane { name, title, depth, first, count: steps.len(), kinds, lengths }
    });
    lanes.collect()
}

/// Maps each subagent's session id to its name. Subagents that share an agent are numbered, as in "general 2".
pub fn subagent_names(snapshot: &MetricsOutput) -> HashMap<&str, String> {
    let mut by_agent: HashMap<&str, Vec<&str>> = HashMap::new();
    for child in &snapshot.subagents {
        by_agent.entry(child.agent.as_ref().unwrap_or(&child.session_id)).or_default().push(&child.session_id);
    }
    let mut names = HashMap::new();
    for (agent, sessions) in by_agent {
        let name = |number| if sessions.len() > 1 { format!("{agent} {number}") } else { agent.to_owned() };
        names.extend(sessions.iter().zip(1..).map(|(&id, number)| (id, text::one_line(&name(number)))));
    }
    names
}

/// Explains the time between the root's steps. It belongs to subagents while one is working, and otherwise to the
/// host while a round is open.
fn around_the_root(snapshot: &MetricsOutput) -> Timeline {
    let mut timeline = Timeline::default();
    for step in snapshot.subagents.iter().flat_map(|child| &child.steps) {
        timeline.add(Layer::DescendantWork, Span(step.start_time, step.end_time()));
    }
    // A round with idle gaps is left out, because the snapshot doesn't say when they were.
    for round in snapshot.rounds.iter().filter(|round| round.duration == round.end_time - round.start_time) {
        timeline.add(Layer::Round, Span(round.start_time, round.end_time));
    }
    timeline
}

/// Cuts the time from `origin` on into consecutive stretches, and returns a lane's `kinds` and `lengths`.
fn stretches(timeline: Timeline, origin: Millis) -> (String, Vec<Millis>) {
    let kind_of = |segment: Segment| segment.kind().or(segment.has(Layer::Round).then_some(WaitKind::Host));
    let (mut merged, mut reached) = (Vec::<(usize, Millis)>::new(), origin);
    for segment in timeline.segments() {
        let kind = kind_of(segment).map_or(GAP, |kind| kind as usize);
        for (kind, end) in [(GAP, segment.span.0), (kind, segment.span.1)] {
            let length = end.saturating_sub(reached);
            match merged.last_mut() {
                _ if length <= 0 => continue,
                Some((last, sum)) if *last == kind => *sum = sum.saturating_add(length),
                _ => merged.push((kind, length)),
            }
            reached = end;
        }
    }
    merged.into_iter().map(|(kind, length)| (kind.to_string(), length)).unzip()
}
