//! Works out what each prompt held, with no tokenizer.
//!
//! A prompt's growth over the one before, less that step's own output, is what the results and messages between them
//! really weighed. Sizes in bytes only split that, and stand in for it where a prompt shrank.

mod window;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

pub use window::{Content, Stay};

use self::window::{Piece, Window};
use super::run::{BYTES_PER_TOKEN, Priced, PricedRun, Session, sent_at};
use crate::snapshot::{Millis, Setup, Tokens};

/// What wraps each message in a request, so that an empty result weighs something.
const FRAME_BYTES: f64 = 40.0;
/// A prompt that shrinks by less than this has lost earlier reasoning; by more, its oldest messages.
const SLIGHT_SHRINK: f64 = 0.2;
/// Another model counts the same text differently; within this share that is not worth following.
const SAME_COUNT: f64 = 0.02;
/// A rewrite that removes fewer characters than this hides no result.
const NOTABLE_REMOVAL: u64 = 2000;

/// For each step that sent the conversation, the stays that include it add up to its prompt.
pub fn trace<'a>(run: &PricedRun<'a>) -> Vec<Stay<'a>> {
    run.sessions.iter().flat_map(|session| Tracer::follow(run, session)).collect()
}

struct Tracer<'r, 'a> {
    run: &'r PricedRun<'a>,
    window: Window<'a>,
    prefix: BTreeMap<Content<'a>, Piece>,
    /// The bytes that `prefix` was last sized by.
    prefix_bytes: BTreeMap<Content<'a>, f64>,
    bytes_per_token: f64,
    /// Results that the host will clear, by when.
    doomed: BinaryHeap<Reverse<(Millis, Piece)>>,
}

/// A message that is about to enter, with the step that it comes from and a guess of its tokens.
struct Arrival<'a> {
    content: Content<'a>,
    step: usize,
    tokens: f64,
}

impl<'r, 'a> Tracer<'r, 'a> {
    fn follow(run: &'r PricedRun<'a>, session: &Session) -> impl Iterator<Item = Stay<'a>> + use<'a> {
        let (window, prefix, prefix_bytes, doomed) = Default::default();
        let mut tracer = Self { run, window, prefix, prefix_bytes, bytes_per_token: BYTES_PER_TOKEN, doomed };
        let mut earlier = None;
        for (step, tokens) in run.turns(session) {
            tracer.window.step = step;
            match earlier.replace((step, tokens)) {
                None => tracer.begin(session, tokens.prompt() as f64),
                Some(earlier) => tracer.advance(earlier, tokens.prompt() as f64),
            }
        }
        tracer.window.close(session.steps.end)
    }

    /// Splits the first prompt into the prefix and what was said.
    fn begin(&mut self, session: &Session, prompt: f64) {
        let (run, step) = (self.run, self.window.step);
        let (priced, snapshot) = (&run.steps[step], run.snapshot);
        let told: f64 = run.steps[session.steps.start..=step].iter().filter_map(|s| s.told).map(|b| b as f64).sum();
        let length = priced.step.request.as_ref().and_then(|request| request.length);
        let messages = length.map_or(told, |length| told.max(length as f64));
        let is_inherited = priced.session == 0 && (snapshot.header.forked || !snapshot.totals.unrecorded.is_nothing());
        let parts = prefix_parts(run, priced.setup);
        self.bytes_per_token = ((parts.values().sum::<f64>() + messages) / prompt).max(BYTES_PER_TOKEN);
        self.resize_prefix(parts);
        let said = if is_inherited { told } else { messages };
        self.window.add_message(Content::Inherited, (messages - said) / self.bytes_per_token, step);
        self.window.add_message(speaker(priced), said / self.bytes_per_token, step);
        let rest = (prompt - self.window.tokens).max(0.0);
        if is_inherited && length.is_none() {
            self.window.add_message(Content::Inherited, rest, step);
        } else {
            // Hosts don't tell all of their tools, but they tell all of the system prompt.
            let content =
                if self.prefix.contains_key(&Content::SystemPrompt) { Content::Tools(None) } else { Content::Prefix };
            self.prefix.insert(content, self.window.add(content, rest));
        }
    }

    fn advance(&mut self, (before, earlier): (usize, Tokens), prompt: f64) {
        let (run, step) = (self.run, self.window.step);
        let (first, last, since) = (&run.steps[before], &run.steps[step], &run.steps[before + 1..=step]);
        let shape = |priced: &Priced| priced.setup.map(|setup| (setup.system_prompt, setup.toolset));
        let held = self.window.tokens;
        if shape(first) != shape(last) && !self.prefix.contains_key(&Content::Prefix) {
            self.resize_prefix(prefix_parts(run, last.setup));
        }
        let prefix_change = (self.window.tokens - held).abs();
        let is_undone = |place: usize| run.steps[place].step.reverted && !last.step.reverted;
        self.window.undo(is_undone);
        while let Some(&Reverse((_, piece))) = self.doomed.peek().filter(|next| next.0.0 <= sent_at(last.step)) {
            self.window.resize(piece, 0.0);
            self.doomed.pop();
        }

        let mut arrivals = self.arrivals(before, is_undone);
        let guessed: f64 = arrivals.iter().map(|arrival| arrival.tokens).sum();
        let room = prompt - self.window.tokens - guessed;
        let output = if is_undone(before) { 0.0 } else { carried_output(earlier, room) };
        let is_compacted = since.iter().any(Priced::is_compaction);
        let rewrite = since.iter().find_map(|priced| priced.step.request.as_ref()?.rewrite);
        // Of two guesses, the larger one is the further off.
        if prefix_change > guessed && rewrite.is_none() && !is_compacted && first.step.model == last.step.model {
            self.correct_prefix(room - output);
        }
        let growth = prompt - self.window.tokens;
        let is_recounted =
            first.step.model != last.step.model && (growth - output - guessed).abs() > prompt * SAME_COUNT;
        let mut rewrites = since.iter().filter_map(|priced| priced.step.request.as_ref()?.rewrite);
        let is_cut = rewrites.any(|rewrite| rewrite.removed_length > NOTABLE_REMOVAL) && growth < output + guessed;
        let is_measured = growth >= output && !is_compacted && !is_recounted && !is_cut;
        if is_measured && arrivals.is_empty() {
            arrivals.push(Arrival { content: Content::Other, step, tokens: growth - output });
        } else if is_measured {
            for arrival in &mut arrivals {
                arrival.tokens *= (growth - output) / guessed;
            }
        }
        self.window.add_message(Content::Output, output, before);
        for arrival in &arrivals {
            self.admit(arrival);
        }

        if is_compacted {
            self.compact(since, prompt);
        } else if !is_measured && !is_recounted {
            if -growth < prompt * SLIGHT_SHRINK && !is_cut {
                self.window.trim_outputs(prompt);
            }
            let changed = rewrite.and_then(|rewrite| self.last_intact(before, rewrite.kept_messages));
            self.window.trim_from(changed.unwrap_or(0), prompt);
            self.window.trim_from(0, prompt);
        }
        if (self.window.tokens - prompt).abs() > prompt * 1e-9 {
            self.window.scale_to(prompt, self.prefix.values().copied());
        }
    }

    /// The results and prompts since the step `before`.
    fn arrivals(&self, before: usize, is_undone: impl Fn(usize) -> bool) -> Vec<Arrival<'a>> {
        let (run, step) = (self.run, self.window.step);
        let arrival = |content, step, bytes: u64| Arrival {
            content,
            step,
            tokens: (bytes as f64 + FRAME_BYTES) / BYTES_PER_TOKEN,
        };
        let results = run.calls(before..step).filter_map(|(place, call)| {
            Some(arrival(Content::Result(place), place.0, run.steps[place.0].step.shown_bytes(call)?))
        });
        let told = (before + 1..=step).filter_map(|at| Some(arrival(speaker(&run.steps[at]), at, run.steps[at].told?)));
        results.chain(told).filter(|arrival| !is_undone(arrival.step)).collect()
    }

    fn admit(&mut self, arrival: &Arrival<'a>) {
        let piece = self.window.add_message(arrival.content, arrival.tokens, arrival.step);
        if let Content::Result(place) = arrival.content {
            self.doomed.extend(self.run.call(place).pruned_at.map(|at| Reverse((at, piece))));
        }
    }

    /// The latest step, up to `before`, whose request held no more than the messages that a rewrite `kept`.
    fn last_intact(&self, before: usize, kept: u64) -> Option<usize> {
        let session = self.run.steps[before].session;
        let steps = self.run.steps[..=before].iter().enumerate().rev();
        let mut in_context = steps.take_while(|(_, priced)| priced.session == session && !priced.is_compaction());
        in_context.find_map(|(place, priced)| (priced.step.request.as_ref()?.messages? <= kept).then_some(place))
    }

    /// A changed prefix is sized by its bytes. What that misses goes to the part of it that the host doesn't tell.
    fn correct_prefix(&mut self, tokens: f64) {
        if let Some(&untold) = self.prefix.get(&Content::Tools(None)) {
            self.window.resize(untold, (self.window.size(untold) + tokens).max(0.0));
        }
    }

    /// Hosts keep the newest messages beside a summary. Where its size is unknown, all that is left is taken for it.
    fn compact(&mut self, since: &[Priced], prompt: f64) {
        let compaction = since.iter().rfind(|priced| priced.is_compaction());
        let summary =
            compaction.and_then(|priced| priced.step.usage.tokens).map_or(prompt, |tokens| tokens.output as f64);
        self.window.drop_oldest(prompt - summary);
        self.window.add_message(Content::Summary, (prompt - self.window.tokens).max(0.0), self.window.step);
    }

    /// What a request doesn't tell has not changed.
    fn resize_prefix(&mut self, mut parts: BTreeMap<Content<'a>, f64>) {
        let is_tool = |content: &Content| matches!(content, Content::Tools(_));
        if parts.keys().any(is_tool) {
            for &gone in self.prefix_bytes.keys().filter(|content| is_tool(content)) {
                parts.entry(gone).or_insert(0.0);
            }
        }
        for (content, bytes) in parts {
            let tokens = bytes / self.bytes_per_token;
            match (self.prefix_bytes.insert(content, bytes), self.prefix.get(&content)) {
                (Some(old), _) if (old - bytes).abs() < 1.0 => {}
                (_, Some(&piece)) if self.window.size(piece) > 0.0 => self.window.resize(piece, tokens),
                _ => drop(self.prefix.insert(content, self.window.add(content, tokens))),
            }
        }
    }
}

/// The bytes of each part of the prefix that the request tells.
fn prefix_parts<'a>(run: &PricedRun<'a>, setup: Option<&Setup>) -> BTreeMap<Content<'a>, f64> {
    let requests = &*run.snapshot.requests;
    let system =
        setup.and_then(|setup| requests.system_prompt(setup)).map(|prompt| (Content::SystemPrompt, prompt.bytes));
    let tools = setup.and_then(|setup| requests.tools_of(setup)).into_iter().flatten();
    let tools = tools.filter_map(|tool| Some((Content::Tools(Some(&tool.name)), tool.bytes?)));
    tools.chain(system).map(|(content, bytes)| (content, bytes as f64)).collect()
}

fn speaker(priced: &Priced) -> Content<'static> {
    if priced.session == 0 { Content::FromPerson } else { Content::FromParent }
}

/// Some providers send reasoning back and some drop it. Whichever comes closer to the `room` that there is counts.
fn carried_output(tokens: Tokens, room: f64) -> f64 {
    let (without, with) = (tokens.output as f64, tokens.completion() as f64);
    if room >= with - (with - without) / 4.0 { with } else { without }
}
