//! The data that the page's charts are drawn from. Times are milliseconds since the session began.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::view::{details, text};
use metrics_core::analysis::timeline::{Layer, Segment, Timeline};
use metrics_core::snapshot::{MetricsOutput, Millis, Step, WaitKind};
use metrics_core::span::Span;

pub fn data(snapshot: &MetricsOutput) -> Value {
    let (header, origin) = (&snapshot.header, snapshot.header.start_time);
    let mut asks: HashMap<&str, Vec<(Layer, Span)>> = HashMap::new();
    let permissions =
        snapshot.permissions.iter().map(|ask| (&ask.session_id, Layer::Permission, ask.asked_at, ask.wait_ms));
    let questions = snapshot.questions.iter().map(|ask| (&ask.session_id, Layer::Question, ask.asked_at, ask.wait_ms));
    for (session, layer, at, wait) in permissions.chain(questions) {
        asks.entry(session).or_default().push((layer, Span(at, at.saturating_add(wait))));
    }

    let children = details::subagent_tree(snapshot)
        .into_iter()
        .map(|(depth, child)| (depth + 1, &child.session_id, &child.agent, &child.title, &child.steps));
    let sessions: Vec<_> = std::iter::once((0, &header.session_id, &header.agent, &header.title, &snapshot.steps))
        .chain(children)
        .collect();
    let lanes = sessions.iter().map(|&(depth, id, agent, title, steps)| {
        let mut timeline = if depth == 0 { around_the_root(snapshot) } else { Timeline::default() };
        for step in steps {
            timeline.add_own_step(step);
        }
        for &(layer, span) in asks.get(id.as_str()).into_iter().flatten() {
            timeline.add(layer, span);
        }
        let segments = segments(timeline, origin);
        json!({ "name": agent.as_ref().unwrap_or(id), "title": title, "depth": depth, "segments": segments })
    });
    let mut steps: Vec<(usize, &Step)> = sessions
        .iter()
        .enumerate()
        .flat_map(|(lane, session)| session.4.iter().map(move |step| (lane, &**step)))
        .collect();
    steps.sort_by_key(|(_, step)| step.start_time);
    json!({
        "duration": header.duration(),
        "kinds": WaitKind::ALL,
        "lanes": lanes.collect::<Value>(),
        "steps": steps.into_iter().map(|(lane, step)| of_step(lane, step, origin)).collect::<Value>(),
        "prompts": snapshot.rounds.iter().map(|round| text::inert(&round.user_message)).collect::<Vec<_>>(),
    })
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

/// Start, end and index into `WaitKind::ALL`.
fn segments(timeline: Timeline, origin: Millis) -> Vec<(Millis, Millis, u8)> {
    let kind_of = |segment: Segment| segment.kind().or(segment.has(Layer::Round).then_some(WaitKind::Host));
    let mut merged: Vec<(Millis, Millis, u8)> = Vec::new();
    for (span, kind) in
        timeline.segments().into_iter().filter_map(|segment| Some((segment.span, kind_of(segment)? as u8)))
    {
        match merged.last_mut() {
            Some((_, end, last)) if *end == span.0 - origin && *last == kind => *end = span.1 - origin,
            _ => merged.push((span.0 - origin, span.1 - origin, kind)),
        }
    }
    merged
}

fn of_step(lane: usize, step: &Step, origin: Millis) -> Value {
    let tools = step.tools.iter().map(|call| {
        let output = text::inert(call.error.as_ref().unwrap_or(&call.output_preview));
        json!({ "name": call.tool, "status": call.status, "duration": call.duration, "input": call.input, "output": output })
    });
    json!({
        "lane": lane, "round": step.round, "start": step.start_time - origin, "duration": step.duration,
        "status": step.status, "model": step.model, "retries": step.retries, "firstToken": step.first_token_latency,
        "tokens": step.usage.tokens, "cost": step.usage.cost, "cacheHit": step.usage.cache_hit_ratio(),
        "text": text::inert(&step.text), "reasoning": text::inert(&step.reasoning), "tools": tools.collect::<Value>(),
    })
}
