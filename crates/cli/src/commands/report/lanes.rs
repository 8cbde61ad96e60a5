//! The lanes of a run's timeline: one for each session, with what it waited for.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::view::{details, text};
use metrics_core::analysis::timeline::{Layer, Segment, Timeline};
use metrics_core::snapshot::{MetricsOutput, Millis, WaitKind};
use metrics_core::span::Span;

/// Stands where an index into `WaitKind::ALL` would, for time in which the session did nothing.
const GAP: usize = WaitKind::ALL.len();

/// The root, then each subagent after its parent. `first` is the number of its first step.
pub fn all(snapshot: &MetricsOutput) -> Value {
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
        json!({
            "name": names.get(id), "title": title.map(text::one_line), "depth": depth,
            "first": firsts.get(id), "count": steps.len(), "kinds": kinds, "lengths": lengths,
        })
    });
    lanes.collect()
}

/// By session id. Subagents of one agent are numbered, as in "general 2".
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

/// What fills the root's lane between its steps: subagents at work in the background, else the host.
fn around_the_root(snapshot: &MetricsOutput) -> Timeline {
    let mut timeline = Timeline::default();
    for step in snapshot.subagents.iter().flat_map(|child| &child.steps) {
        timeline.add(Layer::DescendantWork, Span(step.start_time, step.end_time()));
    }
    // Of a round with idle gaps, the snapshot doesn't say where they lie.
    for round in snapshot.rounds.iter().filter(|round| round.duration == round.end_time - round.start_time) {
        timeline.add(Layer::Round, Span(round.start_time, round.end_time));
    }
    timeline
}

/// From `origin` on and without holes: a digit for each stretch, which is an index into `WaitKind::ALL`, and its length.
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
