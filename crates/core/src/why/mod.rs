//! Why a run cost what it did: every dollar goes to a source, findings name what went wrong, and
//! `savings` what a change would save.
//!
//! `run` prices the steps, `cache` finds the lost caches, `context` works out what each prompt held, and `account`
//! turns that into money. Findings carry facts and no words, so that each reader can put them in its own.

mod account;
mod cache;
mod context;
mod finding;
mod findings;
mod growth;
mod latest;
mod run;
pub mod savings;
mod sources;
mod split;

use serde::Serialize;

pub use finding::{BreakReason, CallName, Cause, Filler, Finding, FindingKind, Subject};
pub use growth::Stretch;
pub use latest::latest_finding;
pub use sources::{Source, SourceKind};

use self::account::Account;
use self::run::PricedRun;
use crate::price::{Cost, Prices, UnitRates};
use crate::snapshot::{Counts, MetricsOutput, Millis, StepKind, Usage};

pub struct Explanation {
    pub list_cost: Cost,
    /// How many steps of each model have no price.
    pub unpriced_models: Counts,
    /// The largest prompt of the tree, in tokens.
    pub peak_context: Option<u64>,
    /// The dearest session's steps, in a few stretches.
    pub context_growth: Vec<Stretch>,
    /// Dearest first. They add up to `list_cost`.
    pub sources: Vec<Source>,
    /// Dearest first. No dollar is in two of them.
    pub findings: Vec<Finding>,
    /// What other settings would have cost. `savings::best` chooses among them.
    pub replay: savings::Replay,
    /// The root, then each subagent, with their own steps alone.
    pub sessions: Vec<SessionCost>,
    /// Every step, in the order of `MetricsOutput::all_steps`.
    pub steps: Vec<StepCost>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionCost {
    pub session_id: String,
    pub agent: Option<String>,
    pub steps: u64,
    pub total_tokens: u64,
    pub list_cost: Cost,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepCost {
    pub at: Millis,
    /// The prompt, in tokens; `None` when it was not reported.
    pub context: Option<u64>,
    pub list_cost: Cost,
    /// At these its tokens come to `list_cost`.
    #[serde(skip)]
    pub rates: Option<UnitRates>,
    pub is_compaction: bool,
    /// Set when the step lost its cache.
    pub cache_break: Option<Cause>,
}

pub fn explain(snapshot: &MetricsOutput, prices: Prices) -> Explanation {
    let run = PricedRun::whole(snapshot, prices);
    let caching = cache::examine(&run);
    let account = Account::new(&run, context::trace(&run), &caching.breaks);
    let mut steps: Vec<StepCost> = (run.steps.iter())
        .map(|priced| StepCost {
            at: priced.step.start_time,
            context: priced.step.usage.tokens.map(|tokens| tokens.prompt()),
            list_cost: if priced.step.usage == Usage::UNKNOWN { Cost::UNKNOWN } else { priced.cost },
            rates: priced.rates,
            is_compaction: priced.step.kind == StepKind::Compaction,
            cache_break: None,
        })
        .collect();
    for lost in &caching.breaks {
        steps[lost.step].cache_break = Some(lost.change.cause());
    }
    let mut unpriced_models = Counts::new();
    for priced in run.steps.iter().filter(|priced| priced.cost.unpriced_steps > 0) {
        *unpriced_models.entry(priced.step.model.clone().unwrap_or_default()).or_default() += 1;
    }
    let sources = sources::list(&run, &account, &caching.breaks);
    let replay = savings::Replay::of(&run, &account, &caching.breaks);
    let findings = findings::find(&run, &account, caching);
    Explanation {
        list_cost: Cost { has_gap: !snapshot.digest.gaps.is_empty(), ..prices.of_run(snapshot) },
        unpriced_models,
        peak_context: steps.iter().filter_map(|step| step.context).max(),
        context_growth: growth::stretches(&run),
        sources,
        replay: replay.with_findings(&findings),
        findings,
        sessions: run.sessions.iter().map(|session| session_cost(&run, session)).collect(),
        steps,
    }
}

impl Explanation {
    /// Best first.
    pub fn savings(&self) -> Vec<savings::Saving> {
        savings::best([&self.replay])
    }

    /// What all findings claim together.
    pub fn findings_cost(&self) -> Cost {
        self.findings.iter().map(|finding| finding.list_cost).sum()
    }

    /// Leaves out files, commands, error messages and the lines of prompts, and passes the names and ids that stay
    /// through `clean`.
    pub fn remove_text(&mut self, clean: &dyn Fn(&str) -> String) {
        self.replay.remove_text(clean);
        self.sources = sources::without_targets(&self.sources);
        self.unpriced_models = self.unpriced_models.iter().map(|(model, &steps)| (clean(model), steps)).collect();
        let mut names: Vec<&mut String> = self.sources.iter_mut().filter_map(|source| source.name.as_mut()).collect();
        names.extend(self.context_growth.iter_mut().map(|stretch| &mut stretch.session_id));
        for session in &mut self.sessions {
            names.extend(session.agent.iter_mut().chain([&mut session.session_id]));
        }
        for finding in &mut self.findings {
            names
                .extend(finding.steps.iter_mut().chain([&mut finding.session_id]).chain(finding.subject.remove_text()));
        }
        for name in names {
            *name = clean(name);
        }
    }
}

fn session_cost(run: &PricedRun, session: &run::Session) -> SessionCost {
    let steps = &run.steps[session.steps.clone()];
    SessionCost {
        session_id: session.id.into(),
        agent: session.agent.map(Into::into),
        steps: steps.len() as u64,
        total_tokens: steps.iter().filter_map(|priced| priced.step.usage.total_tokens()).fold(0, u64::saturating_add),
        list_cost: steps.iter().map(|priced| priced.cost).sum(),
    }
}
