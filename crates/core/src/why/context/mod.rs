//! Works out what each step's prompt was made of, without a tokenizer.
//!
//! The provider counts each prompt's tokens. Take the growth from one prompt to the next and subtract what the model
//! wrote in between: the rest is what the new tool results and messages weighed. Their sizes in bytes decide how that
//! is split among them. If the prompt shrank there is no growth to split, and their tokens are guessed from the bytes.
//! `docs/why.md` works an example through.
//!
//! The "prefix" is what comes before the messages in every prompt: the system prompt and the tool definitions.

mod window;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

pub use window::{Content, Stay};

use self::window::{Piece, Window};
use super::run::{BYTES_PER_TOKEN, Priced, PricedRun, Session, sent_at};
use crate::command::effect::{self, Effect};
use crate::snapshot::{Millis, Rewrite, Setup, Tokens};

/// The assumed size of the markup around each message. Because of it, even an empty result takes some tokens.
const FRAME_BYTES: f64 = 40.0;
/// A prompt that shrinks by less than this share is taken to have lost earlier reasoning. One that shrinks by more is
/// taken to have lost its oldest messages.
const SLIGHT_SHRINK: f64 = 0.2;
/// Two models count the same text differently. A difference below this share of the prompt is ignored.
const SAME_COUNT: f64 = 0.02;
/// A rewrite of the history that removes no more characters than this is taken to have left the results in place.
const NOTABLE_REMOVAL: u64 = 2000;
/// Results and messages may weigh this much more than their bytes allow, for the reminders that hosts add to them.
const UNSEEN_TOKENS: f64 = 1000.0;

/// Lists each piece of context with the steps whose prompts held it. The pieces that a step held add up to its prompt.
pub fn trace<'a>(run: &PricedRun<'a>) -> Vec<Stay<'a>> {
    run.sessions.iter().flat_map(|session| Tracer::follow(run, session)).collect()
}

/// Follows one session's prompt from step to step.
struct Tracer<'r, 'a> {
    run: &'r PricedRun<'a>,
    window: Window<'a>,
    prefix: BTreeMap<Content<'a>, Piece>,
    /// The last recorded size of each part of the prefix, which shows whether a later request changed it.
    prefix_bytes: BTreeMap<Content<'a>, f64>,
    bytes_per_token: f64,
    /// Results that the host later prunes from the prompt, with the time of the pruning, earliest first.
    to_prune: BinaryHeap<Reverse<(Millis, Piece)>>,
}

/// A result or message that is new in this prompt, with the step that it comes from and a guess of its tokens.
struct Arrival<'a> {
    content: Content<'a>,
    step: usize,
    tokens: f64,
}

/// Why a prompt is not simply the one before it plus the step's output and the arrivals.
enum Upheaval {
    /// A summary replaced the older messages.
    Compacted,
    /// The model changed, and the new one counts the same text differently.
    Recounted,
    /// A recorded rewrite of the history removed text.
    Cut,
    /// The prompt has no room even for the model's output, and nothing recorded says why.
    Shrunk,
}

impl<'r, 'a> Tracer<'r, 'a> {
    fn follow(run: &'r PricedRun<'a>, session: &Session) -> impl Iterator<Item = Stay<'a>> + use<'a> {
        let (window, prefix, prefix_bytes, to_prune) = Default::default();
        let mut tracer = Self { run, window, prefix, prefix_bytes, bytes_per_token: BYTES_PER_TOKEN, to_prune };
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

    /// Splits a session's first prompt into the prefix, any history that it inherited, and its first message.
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
            // A host that reports its system prompt reports all of it, so the rest must be tools that it didn't list.
            let content =
                if self.prefix.contains_key(&Content::SystemPrompt) { Content::Tools(None) } else { Content::Prefix };
            self.prefix.insert(content, self.window.add(content, rest));
        }
    }

    /// Turns the window from the prompt of the step `before`, which used the tokens `earlier`, into the prompt of the
    /// current step, which has `prompt` tokens.
    ///
    /// Say that a prompt of 5,100 tokens is followed by one of 9,950. The model wrote 50 in between, so the two results
    /// that arrived weigh 4,800 together. Their bytes suggest 3,000 and 1,000, so they are given 3,600 and 1,200.
    fn advance(&mut self, (before, earlier): (usize, Tokens), prompt: f64) {
        let (run, step) = (self.run, self.window.step);
        let (previous, current, since) = (&run.steps[before], &run.steps[step], &run.steps[before + 1..=step]);
        let is_undone = |place: usize| run.steps[place].step.reverted && !current.step.reverted;
        let is_same_model = previous.step.model == current.step.model;
        let is_compacted = since.iter().any(Priced::is_compaction);

        // First apply the changes that were recorded, so that they aren't mistaken for growth.
        let prefix_change = self.update_prefix(previous, current);
        self.window.undo(is_undone);
        self.prune_until(sent_at(current.step));

        // Then guess what is new: the results and messages from their bytes, and the output from its count.
        let mut arrivals = self.arrivals(before, is_undone);
        let guessed: f64 = arrivals.iter().map(|arrival| arrival.tokens).sum();
        let room = prompt - self.window.tokens - guessed;
        let output = match previous.step.uncounted_output_bytes() {
            _ if is_undone(before) => 0.0,
            // Neither the output nor the arrivals were counted, so they share the growth by their sizes.
            Some(bytes) => {
                let written = bytes as f64 / BYTES_PER_TOKEN;
                ((room + guessed) * written / (written + guessed)).max(earlier.output as f64)
            }
            None => carried_output(earlier, room),
        };
        // A change of the prefix is guessed from bytes too. The larger of the two guesses probably has the larger
        // error, so if that is the prefix, it takes the correction instead of the arrivals.
        if prefix_change > guessed && is_same_model && !is_compacted && rewrites(since).next().is_none() {
            self.correct_prefix(room - output);
        }

        // Normally the growth measures the arrivals. After an upheaval it doesn't, and they keep their guesses.
        let (growth, expected) = (prompt - self.window.tokens, output + guessed);
        let upheaval = if is_compacted {
            Some(Upheaval::Compacted)
        } else if !is_same_model && (growth - expected).abs() > prompt * SAME_COUNT {
            Some(Upheaval::Recounted)
        } else if growth < expected && rewrites(since).any(|rewrite| rewrite.removed_length > NOTABLE_REMOVAL) {
            Some(Upheaval::Cut)
        } else {
            (growth < output).then_some(Upheaval::Shrunk)
        };
        if upheaval.is_none() {
            share_out(run, &mut arrivals, growth - output, step);
        }
        self.window.add_message(Content::Output, output, before);
        for arrival in &arrivals {
            self.admit(arrival);
        }

        // Last, take out what must have left, so that the pieces add up to the prompt again.
        match upheaval {
            Some(Upheaval::Compacted) => self.compact(since, prompt),
            Some(Upheaval::Cut) => self.trim_messages(before, since, prompt),
            Some(Upheaval::Shrunk) => {
                if -growth < prompt * SLIGHT_SHRINK {
                    self.window.trim_outputs(prompt);
                }
                self.trim_messages(before, since, prompt);
            }
            Some(Upheaval::Recounted) | None => {}
        }
        // Any difference that remains, such as a recount, is spread over all pieces.
        if (self.window.tokens - prompt).abs() > prompt * 1e-9 {
            self.window.scale_to(prompt, self.prefix.values().copied());
        }
    }

    /// Resizes the prefix if the system prompt or the tools changed, and returns by how many tokens it grew or shrank.
    /// A prefix whose parts were not recorded at the start of the session stays one piece.
    fn update_prefix(&mut self, previous: &Priced, current: &Priced) -> f64 {
        let shape = |priced: &Priced| priced.setup.map(|setup| (setup.system_prompt, setup.toolset));
        let held = self.window.tokens;
        if shape(previous) != shape(current) && !self.prefix.contains_key(&Content::Prefix) {
            self.resize_prefix(prefix_parts(self.run, current.setup));
        }
        (self.window.tokens - held).abs()
    }

    /// Removes the results that the host had pruned by the time `at`.
    fn prune_until(&mut self, at: Millis) {
        while let Some(&Reverse((pruned_at, piece))) = self.to_prune.peek()
            && pruned_at <= at
        {
            self.window.resize(piece, 0.0);
            self.to_prune.pop();
        }
    }

    /// Cuts messages until the window fits `prompt`. It starts where a recorded rewrite began, if there was one, and
    /// takes the rest from the oldest messages.
    fn trim_messages(&mut self, before: usize, since: &[Priced], prompt: f64) {
        if let Some(step) = rewrites(since).next().and_then(|rewrite| self.last_intact(before, rewrite.kept_messages)) {
            self.window.trim_from(step, prompt);
        }
        self.window.trim_from(0, prompt);
    }

    /// Lists the tool results and the messages that came after the request of the step `before`.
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
            self.to_prune.extend(self.run.call(place).pruned_at.map(|at| Reverse((at, piece))));
        }
    }

    /// Finds where a rewrite began. It left the first `kept` messages alone, so this returns the latest step, up to
    /// `before`, whose request had no more messages than that.
    fn last_intact(&self, before: usize, kept: u64) -> Option<usize> {
        let session = self.run.steps[before].session;
        let steps = self.run.steps[..=before].iter().enumerate().rev();
        let mut in_context = steps.take_while(|(_, priced)| priced.session == session && !priced.is_compaction());
        in_context.find_map(|(place, priced)| (priced.step.request.as_ref()?.messages? <= kept).then_some(place))
    }

    /// Adds `tokens`, the error in the guessed size of a changed prefix, to the tools that the host didn't list.
    fn correct_prefix(&mut self, tokens: f64) {
        if let Some(&untold) = self.prefix.get(&Content::Tools(None)) {
            self.window.resize(untold, (self.window.size(untold) + tokens).max(0.0));
        }
    }

    /// Replaces the oldest messages with a summary, since hosts keep the newest ones. If the summary's size is unknown,
    /// it is taken to be everything after the prefix.
    fn compact(&mut self, since: &[Priced], prompt: f64) {
        let compaction = since.iter().rfind(|priced| priced.is_compaction());
        let summary =
            compaction.and_then(|priced| priced.step.usage.tokens).map_or(prompt, |tokens| tokens.output as f64);
        self.window.drop_oldest(prompt - summary);
        self.window.add_message(Content::Summary, (prompt - self.window.tokens).max(0.0), self.window.step);
    }

    /// Sets the parts of the prefix to the sizes in `parts`, which are in bytes. A part that isn't mentioned keeps its
    /// size, except that a request that lists tools lists them all, so the others are removed.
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

/// The size in bytes of each part of the prefix that was recorded for a request.
fn prefix_parts<'a>(run: &PricedRun<'a>, setup: Option<&Setup>) -> BTreeMap<Content<'a>, f64> {
    let requests = &*run.snapshot.requests;
    let system =
        setup.and_then(|setup| requests.system_prompt(setup)).map(|prompt| (Content::SystemPrompt, prompt.bytes));
    let tools = setup.and_then(|setup| requests.tools_of(setup)).into_iter().flatten();
    let tools = tools.filter_map(|tool| Some((Content::Tools(Some(&tool.name)), tool.bytes?)));
    tools.chain(system).map(|(content, bytes)| (content, bytes as f64)).collect()
}

/// Scales the arrivals' guesses so that they add up to `tokens`. No text has more tokens than bytes, so beyond that
/// they keep their guesses. The rest then goes to results whose size says nothing, or else stays unexplained.
fn share_out(run: &PricedRun, arrivals: &mut Vec<Arrival>, tokens: f64, step: usize) {
    let guessed: f64 = arrivals.iter().map(|arrival| arrival.tokens).sum();
    if !arrivals.is_empty() && tokens <= guessed * BYTES_PER_TOKEN + UNSEEN_TOKENS {
        for arrival in arrivals {
            arrival.tokens *= tokens / guessed;
        }
        return;
    }
    let is_unmeasured = |arrival: &&mut Arrival| {
        let Content::Result(place) = arrival.content else { return false };
        effect::has_unrecorded_result(run.call(place)) || effect::of(run.call(place)) == Effect::Interacts
    };
    let unmeasured: Vec<_> = arrivals.iter_mut().filter(is_unmeasured).collect();
    let (rest, count) = (tokens - guessed, unmeasured.len());
    for arrival in unmeasured {
        arrival.tokens += rest / count as f64;
    }
    if count == 0 {
        arrivals.push(Arrival { content: Content::Other, step, tokens: rest });
    }
}

fn rewrites(steps: &[Priced]) -> impl Iterator<Item = Rewrite> {
    steps.iter().filter_map(|priced| priced.step.request.as_ref()?.rewrite)
}

fn speaker(priced: &Priced) -> Content<'static> {
    if priced.session == 0 { Content::FromPerson } else { Content::FromParent }
}

/// How many of a step's output tokens are in the next prompt. Some providers send reasoning back and some drop it, so
/// it counts only if `room`, the growth that the arrivals don't explain, has space for three quarters of it.
fn carried_output(tokens: Tokens, room: f64) -> f64 {
    let (without, with) = (tokens.output as f64, tokens.completion() as f64);
    if room >= with - (with - without) / 4.0 { with } else { without }
}
