//! What a change would save. A run's own requests are replayed under each change, at its own rates.
//!
//! A run keeps all its trials, those that lose money too, so that `best` can choose for one run or for many alike.

mod compaction;
mod host;
mod lifetime;
mod prefix;
mod remedy;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use host::{Host, Knob};
pub use remedy::Remedy;

use super::account::Account;
use super::cache::Break;
use super::finding::{Cause, Finding, FindingKind};
use super::run::PricedRun;
use crate::snapshot::{Millis, Speed};

/// What is below this share of the cost is not worth a reader's first look.
const NOTABLE_SHARE: f64 = 0.02;
/// Nor is what is below this many USD.
const NOTABLE_USD: f64 = 0.01;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Change {
    CompactAt {
        tokens: u64,
    },
    Warming {
        interval: Millis,
        duration: Millis,
    },
    HourCache,
    StandardTier,
    DropTools {
        pattern: String,
    },
    /// Cut a file of instructions to half. Its name is text.
    Halve {
        file: Option<String>,
    },
    Remove {
        kind: FindingKind,
        cause: Option<Cause>,
        remedy: Remedy,
    },
}

/// One change tried on one run. The amounts are USD, and negative where it costs more.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Trial {
    change: Change,
    low: f64,
    high: f64,
    /// The change would leave this run unable to work.
    is_unfit: bool,
}

/// A model as a setting needs to know it. Its limits are in tokens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Model {
    name: String,
    context: Option<u64>,
    input: Option<u64>,
    output: Option<u64>,
    /// Its largest prompt.
    peak: u64,
    is_fast: bool,
}

/// All changes tried on one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replay {
    host: Option<Host>,
    trials: Vec<Trial>,
    models: Vec<Model>,
    /// The tools that it called, which no setting for many runs may deny.
    tools: BTreeSet<String>,
}

/// A change that pays, in USD. Savings overlap, so they must never be added up.
#[derive(Clone, Debug)]
pub struct Saving {
    pub host: Host,
    pub change: Change,
    pub low: f64,
    pub high: f64,
    /// How many runs it makes cheaper.
    pub runs: u64,
    models: Vec<Model>,
}

impl Replay {
    pub(super) fn of(run: &PricedRun, account: &Account, breaks: &[Break]) -> Self {
        let host = Host::of(&run.snapshot.header);
        let mut trials = compaction::trials(run, host);
        trials.extend(lifetime::trials(run, host, breaks));
        trials.extend(prefix::long_instructions(run, account));
        let (mut models, mut surcharge) = (Vec::new(), 0.0);
        let mut tariff_of = run.prices.tariffs(run.snapshot);
        for priced in &run.steps {
            let (step, tariff) = (priced.step, tariff_of(priced.step));
            let is_fast = matches!(tariff.speed(step), Some(Speed::Fast | Speed::Ultrafast));
            if is_fast && let Some(standard) = tariff.at_standard_speed(step).usd() {
                surcharge += priced.cost.known - standard;
            }
            if let Some((name, tokens)) = step.model.clone().zip(priced.turn()) {
                let (context, input, output) = (priced.setup)
                    .map(|setup| (setup.context_limit, setup.input_limit, setup.output_limit))
                    .unwrap_or_default();
                note(&mut models, Model { name, context, input, output, peak: tokens.prompt(), is_fast });
            }
        }
        trials.extend((surcharge > 0.0).then(|| Trial::new(Change::StandardTier, surcharge, surcharge)));
        let tools: BTreeSet<&str> = run.calls(0..run.steps.len()).map(|(_, call)| call.tool.as_str()).collect();
        Self { host: Some(host), trials, models, tools: tools.into_iter().map(Into::into).collect() }
    }

    /// Adds the removal of each cause that a user can remove.
    pub(super) fn with_findings(mut self, findings: &[Finding]) -> Self {
        let mut sums: BTreeMap<Change, (f64, f64)> = BTreeMap::new();
        for finding in findings {
            let Some(remedy) = self.host.and_then(|host| Remedy::of(finding, host)) else { continue };
            let Some(share) = remedy.sure_share() else { continue };
            let sum = sums.entry(Change::Remove { kind: finding.kind(), cause: finding.cause(), remedy }).or_default();
            *sum = (sum.0 + finding.list_cost.known * share, sum.1 + finding.list_cost.known);
        }
        self.trials.extend(sums.into_iter().map(|(change, (low, high))| Trial::new(change, low, high)));
        self.trials.extend(prefix::unused_tools(findings));
        self
    }

    /// Leaves out the names of files, and passes the other names through `clean`.
    pub(super) fn remove_text(&mut self, clean: &dyn Fn(&str) -> String) {
        self.models.iter_mut().for_each(|model| model.name = clean(&model.name));
        self.tools = self.tools.iter().map(|tool| clean(tool)).collect();
        for trial in &mut self.trials {
            match &mut trial.change {
                Change::DropTools { pattern } => *pattern = clean(pattern),
                Change::Halve { file } => *file = None,
                _ => {}
            }
        }
    }
}

/// The changes that pay for all of `replays` together, best first. Of a setting's values, only the best is listed.
pub fn best<'a>(replays: impl IntoIterator<Item = &'a Replay>) -> Vec<Saving> {
    let mut by_host: BTreeMap<Host, Vec<&Replay>> = BTreeMap::new();
    for replay in replays {
        if let Some(host) = replay.host {
            by_host.entry(host).or_default().push(replay);
        }
    }
    let mut savings: Vec<Saving> = Vec::new();
    for saving in by_host.into_iter().flat_map(|(host, replays)| add_up(host, &replays)) {
        // Advice that names no setting is the same for every host, and their runs are different runs.
        let is_general = |it: &Saving| matches!(it.change, Change::Remove { .. }) && it.setting().is_none();
        match savings.iter_mut().find(|known| known.change == saving.change && is_general(known) && is_general(&saving))
        {
            Some(known) => {
                (known.low, known.high, known.runs) =
                    (known.low + saving.low, known.high + saving.high, known.runs + saving.runs);
            }
            None => savings.push(saving),
        }
    }
    savings.sort_by(|a, b| b.expected().total_cmp(&a.expected()));
    let mut seen = BTreeSet::new();
    savings.retain(|saving| match saving.change {
        Change::CompactAt { .. } | Change::Warming { .. } => seen.insert((saving.host, saving.kind())),
        _ => true,
    });
    savings
}

/// Whether `usd` is worth a first look, in work that cost `whole`.
pub fn is_notable(usd: f64, whole: f64) -> bool {
    usd >= (whole * NOTABLE_SHARE).max(NOTABLE_USD)
}

fn add_up(host: Host, replays: &[&Replay]) -> Vec<Saving> {
    let (mut models, mut sums) = (Vec::new(), BTreeMap::<&Change, (f64, f64, u64, bool)>::new());
    for replay in replays {
        replay.models.iter().for_each(|model| note(&mut models, model.clone()));
        for trial in &replay.trials {
            let sum = sums.entry(&trial.change).or_default();
            *sum = (sum.0 + trial.low, sum.1 + trial.high, sum.2 + u64::from(trial.high > 0.0), sum.3 | trial.is_unfit);
        }
    }
    let called: BTreeSet<&String> = replays.iter().flat_map(|replay| &replay.tools).collect();
    let is_needed = |change: &Change| {
        let Change::DropTools { pattern } = change else { return false };
        called.iter().any(|tool| pattern.strip_suffix('*').map_or(*tool == pattern, |start| tool.starts_with(start)))
    };
    let paying = sums
        .into_iter()
        .filter(|&(change, (low, high, _, is_unfit))| low >= 0.0 && high > 0.0 && !is_unfit && !is_needed(change));
    let saving = |(change, (low, high, runs, _)): (&Change, (f64, f64, u64, bool))| {
        let models = models.iter().filter(|model| model.is_fast || *change != Change::StandardTier).cloned().collect();
        let [low, high] = [low, high].map(|usd| (usd * 1e9).round() / 1e9);
        Saving { host, change: change.clone(), low, high, runs, models }
    };
    paying.map(saving).collect()
}

fn note(models: &mut Vec<Model>, new: Model) {
    let Some(known) = models.iter_mut().find(|known| known.name == new.name) else { return models.push(new) };
    (known.peak, known.is_fast) = (known.peak.max(new.peak), known.is_fast || new.is_fast);
    if known.context.is_none() {
        (known.context, known.input, known.output) = (new.context, new.input, new.output);
    }
}

impl Trial {
    fn new(change: Change, low: f64, high: f64) -> Self {
        Self { change, low, high, is_unfit: false }
    }
}

impl Model {
    fn window(&self) -> Option<u64> {
        self.input.or(self.context)
    }
}

impl Saving {
    pub fn kind(&self) -> &'static str {
        match self.change {
            Change::CompactAt { .. } => "compact-earlier",
            Change::Warming { .. } | Change::HourCache => "cache-lifetime",
            Change::StandardTier => "standard-tier",
            Change::DropTools { .. } | Change::Halve { .. } => "smaller-prefix",
            Change::Remove { kind, .. } => kind.into_str(),
        }
    }

    /// Whether it is worth a first look, for work that cost `whole` USD.
    pub fn is_notable(&self, whole: f64) -> bool {
        is_notable(self.expected(), whole)
    }

    /// What savings are ranked by. It leans to `low`, so that a sure saving beats a hope of the same size.
    fn expected(&self) -> f64 {
        (2.0 * self.low + self.high) / 3.0
    }
}
