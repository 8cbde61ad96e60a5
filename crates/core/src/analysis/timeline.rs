//! Lays everything that took time on one axis, so that each millisecond can be given to exactly one cause.

use crate::snapshot::{Millis, Step, WaitKind, Waits};
use crate::span::Span;

/// Something that holds during a span. Any number of layers overlap.
#[derive(Clone, Copy)]
pub enum Layer {
    Permission,
    Question,
    Retry,
    AwaitsChild,
    Tool,
    Generation,
    ModelWait,
    OwnWork,
    DescendantWork,
    StepWindow,
    Round,
    /// An ordinary tool runs, in any session.
    AnyTool,
}

const LAYERS: usize = Layer::AnyTool as usize + 1;

/// Spans on layers, in any order.
#[derive(Default)]
pub struct Timeline {
    edges: Vec<(Millis, u8, i8)>,
}

/// A stretch in which the same layers hold.
#[derive(Clone, Copy)]
pub struct Segment {
    pub span: Span,
    layers: u16,
}

impl Timeline {
    pub fn add(&mut self, layer: Layer, span: Span) {
        if span.length() > 0 {
            self.edges.extend([(span.0, layer as u8, 1), (span.1, layer as u8, -1)]);
        }
    }

    /// Adds a step of the session from whose point of view time is split.
    pub fn add_own_step(&mut self, step: &Step) {
        self.add_step(step, Layer::OwnWork);
        let window = Span(step.start_time, step.end_time());
        for attempt in &step.attempts {
            let answered = attempt.first_output_at.or(attempt.failed_at).unwrap_or(window.1);
            self.add(Layer::ModelWait, Span(attempt.sent_at, answered).within(window));
            if let (Some(first), Some(last)) = (attempt.first_output_at, attempt.failed_at.or(attempt.last_output_at)) {
                self.add(Layer::Generation, Span(first, last).within(window));
            }
        }
        for call in &step.tools {
            let layer = if call.subagent_id.is_some() { Layer::AwaitsChild } else { Layer::Tool };
            self.add(layer, Span(call.start_time, call.end_time()));
        }
    }

    pub fn add_descendant_step(&mut self, step: &Step) {
        self.add_step(step, Layer::DescendantWork);
    }

    fn add_step(&mut self, step: &Step, work: Layer) {
        let window = Span(step.start_time, step.end_time());
        self.add(work, window);
        self.add(Layer::StepWindow, window);
        for pair in step.attempts.windows(2) {
            self.add(Layer::Retry, Span(pair[0].failed_at.unwrap_or(pair[1].sent_at), pair[1].sent_at).within(window));
        }
        for call in step.tools.iter().filter(|call| call.subagent_id.is_none()) {
            self.add(Layer::AnyTool, Span(call.start_time, call.end_time()));
        }
    }

    /// The segments in order of time, from the first edge to the last.
    pub fn segments(mut self) -> Vec<Segment> {
        self.edges.sort_unstable();
        let mut depths = [0_i32; LAYERS];
        let mut segments = Vec::new();
        for pair in self.edges.windows(2) {
            let ((from, layer, step), (to, ..)) = (pair[0], pair[1]);
            depths[layer as usize] += i32::from(step);
            if to > from {
                let layers =
                    depths.iter().enumerate().fold(0, |bits, (layer, &depth)| bits | u16::from(depth > 0) << layer);
                segments.push(Segment { span: Span(from, to), layers });
            }
        }
        segments
    }
}

impl Segment {
    pub fn has(self, layer: Layer) -> bool {
        self.layers & 1 << layer as u16 != 0
    }

    /// What the time was spent on; `None` when nothing worked.
    pub fn kind(self) -> Option<WaitKind> {
        if !self.has(Layer::OwnWork) && !self.has(Layer::DescendantWork) {
            return None;
        }
        let applies = |kind: &WaitKind| match kind {
            WaitKind::Permission => self.has(Layer::Permission),
            WaitKind::Question => self.has(Layer::Question),
            WaitKind::Retry => self.has(Layer::Retry),
            WaitKind::Subagent => self.has(Layer::AwaitsChild) || !self.has(Layer::OwnWork),
            WaitKind::Tool => self.has(Layer::Tool),
            WaitKind::Generation => self.has(Layer::Generation),
            WaitKind::ModelWait => self.has(Layer::ModelWait),
            WaitKind::Host | WaitKind::Unrecognized => true,
        };
        WaitKind::ALL.into_iter().find(applies)
    }
}

/// The parts of `segments` that lie within `bounds`.
pub fn slice(segments: &[Segment], bounds: Span) -> impl Iterator<Item = Segment> {
    let first = segments.partition_point(|segment| segment.span.1 <= bounds.0);
    let overlapping = segments[first..].iter().take_while(move |segment| segment.span.0 < bounds.1);
    overlapping.map(move |segment| Segment { span: segment.span.within(bounds), ..*segment })
}

pub fn waits(segments: &[Segment], bounds: Span) -> Waits {
    let mut waits = Waits::default();
    for segment in slice(segments, bounds) {
        if let Some(kind) = segment.kind() {
            *waits.slot(kind) += segment.span.length();
        }
    }
    waits
}

/// What each silence lasted beyond `threshold`, counting only time inside steps in which no tool was simply at work.
pub fn hang(segments: &[Segment], silences: &[Span], threshold: Millis) -> Millis {
    let is_stalled = |segment: &Segment| {
        let awaits_person = segment.has(Layer::Permission) || segment.has(Layer::Question);
        segment.has(Layer::StepWindow) && (awaits_person || !segment.has(Layer::AnyTool))
    };
    let stalled = |silence: &Span| {
        slice(segments, *silence).filter(is_stalled).map(|segment| segment.span.length()).sum::<Millis>()
    };
    silences.iter().map(|silence| (stalled(silence) - threshold).max(0)).sum()
}
