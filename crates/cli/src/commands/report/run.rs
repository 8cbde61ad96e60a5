//! A run's summary: its outcome and its cost, and its findings.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::allowance::{Allowance, Part};
use super::bilingual::Bilingual;
use super::places::Places;
use super::table::{Table, TableCell};
use super::wording::date;
use super::{steps, texts};
use crate::Result;
use crate::clock;
use crate::share::Shared;
use crate::view::why::{self, advice, savings, spending, wording};
use crate::view::{Cell, Section, money, reason, summary, units};
use metrics_core::price::{Cost, Prices};
use metrics_core::snapshot::{BuildResult, Millis};
use metrics_core::why::savings::Host;
use metrics_core::why::{Cause, Explanation, Finding, FindingKind};
use metrics_store::head::Head;
use metrics_store::runs::{Outcome, Run};

/// How many findings of one kind and cause are listed.
const MOST_FINDINGS: usize = 10;
/// How many of a finding's steps are listed.
const MOST_STEPS: usize = 40;

/// The settings that all runs of a page have in common. Several threads use them at once.
pub struct Terms<'a> {
    pub share: &'a (dyn Fn(Run) -> Result<Shared> + Sync),
    pub prices: Prices<'a>,
    pub allowance: &'a Allowance,
    pub with_text: bool,
    pub now: Millis,
}

/// A run that is ready to be shared: its secrets are masked, and its text is removed unless the user asked for it.
pub struct ReportedRun {
    pub run: Run,
    pub explanation: Explanation,
    outcome: Outcome,
    with_text: bool,
    /// Whether the stored run had an error message. `run` can't tell once its text is removed.
    had_error: bool,
    now: Millis,
}

/// What the page opens on.
pub struct Overview {
    pub title: String,
    /// Each with its position on the page.
    pub runs: Vec<(usize, Bilingual<RunEntry>)>,
    /// The summary for a viewer that runs no scripts, such as a mail client's preview.
    pub plain: Vec<Section>,
}

/// A run as the page lists it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunEntry {
    /// False for a run that is on the page only as part of the baseline, and so is in no total.
    is_counted: bool,
    /// The run's position on the page, which names the elements that hold its steps and its text.
    place: usize,
    id: String,
    title: Option<String>,
    job: Option<String>,
    batch: Option<String>,
    model: Option<String>,
    #[schemars(with = "String")]
    outcome: Outcome,
    /// Sorts the outcomes. The lowest needs a person most.
    urgency: u8,
    reason: String,
    last_build: Option<LastBuild>,
    start: Figure<Millis>,
    /// The offset from UTC, in milliseconds, of the machine that wrote the page, at the start of the run.
    utc_offset: Millis,
    duration: Figure<Millis>,
    list_cost: Figure<Option<f64>>,
    billed: Figure<Option<f64>>,
    bill_differs: bool,
    /// The range of the best saving. Its value is the low end.
    saving: Figure<Option<f64>>,
    tokens: Figure<Option<u64>>,
    peak_context: Figure<Option<u64>>,
    cache_hit: String,
    steps: Figure<usize>,
    builds: Figure<usize>,
    failed_builds: Figure<usize>,
    failures: Figure<usize>,
}

/// The content of the element `#details-N`.
#[derive(Serialize, JsonSchema)]
pub struct RunDetails {
    savings: Option<Table>,
    findings: Vec<FindingGroup>,
    sources: Option<Table>,
    agents: Option<Table>,
    time: Option<Table>,
    cost: Option<Table>,
    code: Option<Table>,
    facts: Option<Table>,
    caveats: Option<Table>,
    prices: Option<Table>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Figure<T> {
    text: String,
    value: T,
}

#[derive(Serialize, JsonSchema)]
struct LastBuild {
    tool: String,
    result: TableCell,
    step: Option<usize>,
}

/// A run's findings of one kind and cause.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FindingGroup {
    #[schemars(with = "String")]
    kind: FindingKind,
    #[schemars(with = "Option<String>")]
    cause: Option<Cause>,
    title: String,
    count: usize,
    list_cost: String,
    advice: String,
    /// The dearest few of the `count` findings.
    cases: Vec<FindingCase>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FindingCase {
    detail: String,
    list_cost: String,
    /// The numbers of the first few of its `stepCount` steps.
    steps: Vec<usize>,
    step_count: usize,
}

impl ReportedRun {
    pub fn prepare(run: Run, &Terms { share, with_text, now, .. }: &Terms) -> Result<Self> {
        let had_error = run.snapshot.digest.last_error.is_some();
        let Shared { run, explanation } = share(run.up_to(now))?;
        let outcome = run.outcome();
        Ok(Self { run, explanation, outcome, with_text, had_error, now })
    }

    pub fn offer_parts(&self, place: usize, allowance: &Allowance) {
        let snapshot = &self.run.snapshot;
        if !allowance.offer(Part::Details, place, || Bilingual::new(|| self.details())) {
            return;
        }
        if allowance.offer(Part::Steps, place, || steps::data(snapshot, &self.explanation)) && self.with_text {
            allowance.offer(Part::Texts, place, || texts::data(snapshot));
        }
    }

    /// The overview of a page that shows only this run.
    pub fn overview(&self) -> Overview {
        let (snapshot, header) = (&self.run.snapshot, &self.run.snapshot.header);
        let mut plain = vec![summary::overview(&self.run), summary::cost(snapshot, &self.explanation)];
        plain.extend(why::sections(snapshot, &self.explanation));
        let title = Cell::text(header.title.as_ref().unwrap_or(&header.session_id)).text;
        Overview { title, runs: vec![(0, self.entry(0, true))], plain }
    }

    pub fn reason(&self) -> String {
        reason::of_shared(&Head::of(&self.run.snapshot), self.run.state, self.had_error && !self.with_text, self.now)
    }

    pub fn entry(&self, place: usize, is_counted: bool) -> Bilingual<RunEntry> {
        let places = Places::of(&self.run.snapshot);
        Bilingual::new(|| self.in_words(place, is_counted, &places))
    }

    fn in_words(&self, place: usize, is_counted: bool, places: &Places) -> RunEntry {
        let (snapshot, explanation) = (&self.run.snapshot, &self.explanation);
        let (header, totals) = (&snapshot.header, &snapshot.totals);
        let line = |text: &Option<String>| text.as_ref().map(|text| Cell::excerpt(text).text);
        let (listed, billed) = (explanation.list_cost, Cost::from(snapshot.digest.billed));
        let amount = |cost: Cost| Figure { text: money::text(cost), value: cost.usd() };
        let count = |value: usize| Figure { text: units::count(value as u64), value };
        let brief = |value: Option<u64>| Figure { text: units::brief_count(value), value };
        let failed_builds = snapshot.builds.iter().filter(|build| build.result == BuildResult::Failed).count();
        let last_build = snapshot.builds.last().map(|build| LastBuild {
            tool: build.tool.clone(),
            result: TableCell::of(&Cell::verdict(build.result)),
            step: places.build(build),
        });
        let saved = explanation.savings();
        RunEntry {
            is_counted,
            place,
            id: header.session_id.clone(),
            title: line(&header.title),
            job: line(&header.job),
            batch: line(&header.batch),
            model: line(&header.model),
            outcome: self.outcome,
            urgency: self.outcome as u8,
            reason: self.reason(),
            last_build,
            start: Figure { text: date(header.start_time), value: header.start_time },
            utc_offset: utc_offset(header.start_time),
            duration: Figure { text: units::duration(header.duration()), value: header.duration() },
            list_cost: amount(listed),
            billed: amount(billed),
            bill_differs: money::bill_differs(listed, billed),
            saving: Figure {
                text: savings::best_range(&saved, listed),
                value: savings::leading(&saved, listed).first().map(|best| best.low),
            },
            tokens: brief(totals.usage.total_tokens()),
            peak_context: brief(explanation.peak_context),
            cache_hit: units::percent(totals.cache_hit_ratio),
            steps: count(explanation.steps.len()),
            builds: count(snapshot.builds.len()),
            failed_builds: count(failed_builds),
            failures: count(snapshot.failures.len()),
        }
    }

    fn details(&self) -> RunDetails {
        let (snapshot, explanation) = (&self.run.snapshot, &self.explanation);
        let facts = summary::overview_without_outcome(&self.run);
        RunDetails {
            savings: Table::of(&savings::section(&explanation.savings(), explanation.list_cost, true)),
            findings: self.findings(&Places::of(snapshot)),
            sources: Table::of(&spending::by_source(explanation, true)),
            agents: Table::of(&spending::by_agent(explanation, true)),
            time: Table::of(&summary::time(snapshot)),
            cost: Table::of(&summary::cost(snapshot, explanation)),
            code: Table::of(&summary::code(snapshot)),
            facts: Table::of(&facts),
            caveats: Table::of(&summary::caveats(&self.run)),
            prices: Table::of(&why::price_notes(explanation)),
        }
    }

    /// Groups the findings by kind and cause, with the dearest group first.
    fn findings(&self, places: &Places) -> Vec<FindingGroup> {
        let mut groups: IndexMap<_, Vec<&Finding>> = IndexMap::new();
        for finding in &self.explanation.findings {
            groups.entry((finding.kind(), finding.cause())).or_default().push(finding);
        }
        let cost = |findings: &[&Finding]| findings.iter().map(|finding| finding.list_cost).sum::<Cost>();
        groups.sort_by(|_, left, _, right| cost(right).known.total_cmp(&cost(left).known));
        let case = |finding: &&Finding| {
            let steps = finding.steps.iter().take(MOST_STEPS).filter_map(|id| places.step(&finding.session_id, id));
            FindingCase {
                detail: wording::detail(finding),
                list_cost: money::text(finding.list_cost),
                steps: steps.collect(),
                step_count: finding.steps.len(),
            }
        };
        let groups = groups.into_iter().map(|((kind, cause), findings)| FindingGroup {
            kind,
            cause,
            title: wording::title(kind, cause),
            count: findings.len(),
            list_cost: money::text(cost(&findings)),
            advice: advice::of_finding(findings[0], Host::of(&self.run.snapshot.header)).into(),
            cases: findings.iter().take(MOST_FINDINGS).map(case).collect(),
        });
        groups.collect()
    }
}

/// The page formats the times of steps itself. It adds this offset so that they are in the same time zone as the times
/// formatted here, wherever the page is read.
fn utc_offset(at: Millis) -> Millis {
    let time = clock::local(at).unwrap_or_default();
    Millis::from(time.offset().local_minus_utc()) * 1000
}
