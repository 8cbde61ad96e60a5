//! A snapshot's steps in one list, each with its price and with what was said to it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::split;
pub use crate::loops::CallPlace;
use crate::price::{Cost, Prices, UnitRates};
use crate::snapshot::{MetricsOutput, Millis, Setup, Step, StepKind, Tokens, ToolCall};

/// Only for what no count reveals, such as the share of the first prompt that a person wrote.
pub const BYTES_PER_TOKEN: f64 = 4.0;

pub struct PricedRun<'a> {
    pub snapshot: &'a MetricsOutput,
    pub prices: Prices<'a>,
    /// Session by session. A step is named by its place here.
    pub steps: Vec<Priced<'a>>,
    pub sessions: Vec<Session<'a>>,
    /// Parts of the cost rest on list prices, or on usual proportions between rates.
    pub is_estimate: bool,
}

pub struct Session<'a> {
    pub id: &'a str,
    pub agent: Option<&'a str>,
    pub steps: Range<usize>,
    /// How many earlier steps are left out.
    pub skipped: usize,
}

pub struct Priced<'a> {
    pub step: &'a Step,
    /// A place in `PricedRun::sessions`.
    pub session: usize,
    pub setup: Option<&'a Setup>,
    pub cost: Cost,
    /// At these its tokens come to `cost`.
    pub rates: Option<UnitRates>,
    /// The rate of a read is known, rather than assumed.
    pub has_read_rate: bool,
    /// The bytes that a person or the parent agent said since the step before.
    pub told: Option<u64>,
    /// The host cleared results since the step before.
    pub follows_pruning: bool,
}

impl<'a> PricedRun<'a> {
    pub fn whole(snapshot: &'a MetricsOutput, prices: Prices<'a>) -> Self {
        Self::tail(snapshot, prices, |_| 0)
    }

    /// Without as many of each session's first steps as `skipped` says.
    pub fn tail(snapshot: &'a MetricsOutput, prices: Prices<'a>, skipped: impl Fn(&[Arc<Step>]) -> usize) -> Self {
        let mut run = Self::of_root(snapshot, prices, skipped(&snapshot.steps));
        let mut tasks: HashMap<&str, Vec<(Millis, u64)>> = HashMap::new();
        for call in snapshot.all_steps().flat_map(|(_, step)| &step.tools) {
            if let Some(child) = &call.subagent_id {
                let bytes = call.input_bytes.unwrap_or(0);
                tasks.entry(child).or_default().push((call.start_time, bytes));
            }
        }
        for child in &snapshot.subagents {
            let steps = run.add(&child.session_id, child.agent.as_deref(), &child.steps, skipped(&child.steps));
            for &(at, bytes) in tasks.get(child.session_id.as_str()).into_iter().flatten() {
                if let Some(priced) = first_from(steps, at) {
                    priced.told = Some(priced.told.unwrap_or(0).saturating_add(bytes));
                }
            }
        }
        run.split_costs();
        run
    }

    fn of_root(snapshot: &'a MetricsOutput, prices: Prices<'a>, skipped: usize) -> Self {
        let mut run = Self { snapshot, prices, steps: Vec::new(), sessions: Vec::new(), is_estimate: false };
        let header = &snapshot.header;
        let mut heard = 0;
        for priced in run.add(&header.session_id, header.agent.as_deref(), &snapshot.steps, skipped) {
            let round = priced.step.round.unwrap_or(0) as usize;
            if let Some(rounds) = snapshot.rounds.get(heard..round).filter(|rounds| !rounds.is_empty()) {
                let sizes = rounds.iter().map(|round| round.prompt_bytes.unwrap_or(0));
                (priced.told, heard) = (Some(sizes.fold(0, u64::saturating_add)), round);
            }
        }
        run
    }

    pub fn call(&self, (step, call): CallPlace) -> &'a ToolCall {
        &self.steps[step].step.tools[call]
    }

    pub fn calls(&self, steps: Range<usize>) -> impl Iterator<Item = (CallPlace, &'a ToolCall)> {
        steps.flat_map(|step| self.steps[step].step.tools.iter().enumerate().map(move |(at, call)| ((step, at), call)))
    }

    /// The steps of `session` that sent the conversation and reported its size.
    pub fn turns(&self, session: &Session) -> impl Iterator<Item = (usize, Tokens)> {
        session.steps.clone().filter_map(|place| Some((place, self.steps[place].turn()?)))
    }

    /// Sets each step's `rates`.
    fn split_costs(&mut self) {
        let mut tariff_of = self.prices.tariffs(self.snapshot);
        let steps: Vec<_> = self.steps.iter().map(|priced| (priced.step, tariff_of(priced.step))).collect();
        for (priced, split) in self.steps.iter_mut().zip(split::rates(&steps)) {
            priced.has_read_rate = split.is_some_and(|split| split.has_read_rate);
            priced.rates = split.map(|split| split.rates);
            self.is_estimate |= priced.cost.is_estimate || split.is_some_and(|split| split.is_guess);
        }
    }

    fn add(&mut self, id: &'a str, agent: Option<&'a str>, all: &'a [Arc<Step>], skipped: usize) -> &mut [Priced<'a>] {
        let (start, session, snapshot) = (self.steps.len(), self.sessions.len(), self.snapshot);
        let mut tariff_of = self.prices.tariffs(snapshot);
        self.steps.extend(all[skipped..].iter().map(|step| Priced {
            step,
            session,
            setup: step.request.as_ref().and_then(|request| snapshot.requests.setup(request)),
            cost: tariff_of(step).of_step(step),
            rates: None,
            has_read_rate: false,
            told: None,
            follows_pruning: false,
        }));
        self.sessions.push(Session { id, agent, steps: start..self.steps.len(), skipped });
        let steps = &mut self.steps[start..];
        for at in all[skipped..].iter().flat_map(|step| &step.tools).filter_map(|call| call.pruned_at) {
            if let Some(priced) = first_from(steps, at) {
                priced.follows_pruning = true;
            }
        }
        steps
    }
}

impl Priced<'_> {
    /// Its tokens, if it sent the conversation and reported its size.
    pub fn turn(&self) -> Option<Tokens> {
        self.step.usage.tokens.filter(|tokens| tokens.prompt() > 0 && !self.is_compaction())
    }

    pub fn is_compaction(&self) -> bool {
        self.step.kind == StepKind::Compaction
    }

    /// USD per token of the prompt that no cache served.
    pub fn uncached_rate(&self) -> Option<f64> {
        let (rates, tokens) = self.rates.zip(self.step.usage.tokens)?;
        let uncached = tokens.prompt() - tokens.cache_read.unwrap_or(0);
        Some(if uncached == 0 { rates.input } else { rates.uncached_price(&tokens) / uncached as f64 })
    }

    /// What such a token cost beyond a read.
    pub fn premium(&self) -> Option<f64> {
        Some((self.uncached_rate()? - self.rates?.read).max(0.0))
    }
}

/// When the step's last request left.
pub fn sent_at(step: &Step) -> Millis {
    step.attempts.last().map_or(step.start_time, |attempt| attempt.sent_at)
}

fn first_from<'s, 'a>(steps: &'s mut [Priced<'a>], at: Millis) -> Option<&'s mut Priced<'a>> {
    steps.get_mut(steps.partition_point(|priced| sent_at(priced.step) < at))
}
