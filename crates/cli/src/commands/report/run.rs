//! What the page says of a run even without its steps: how it came out, what it cost, and why.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::allowance::{Allowance, Part};
use super::document::Overview;
use super::places::Places;
use super::words::{self, figure, table};
use super::{steps, texts};
use crate::Result;
use crate::clock;
use crate::language::word;
use crate::share::Shared;
use crate::view::money::Money;
use crate::view::why::{self, spending, wording};
use crate::view::{Cell, reason, summary, units};
use metrics_core::price::{Cost, Prices};
use metrics_core::snapshot::{BuildResult, Millis};
use metrics_core::why::{Explanation, Finding};
use metrics_store::runs::{Outcome, Run};

/// Of one kind and cause.
const MOST_FINDINGS: usize = 10;
/// Of one finding.
const MOST_STEPS: usize = 40;

/// What all runs of a page are written with, on any thread.
pub struct Terms<'a> {
    pub share: &'a (dyn Fn(Run) -> Result<Shared> + Sync),
    pub prices: Prices<'a>,
    pub allowance: &'a Allowance,
    pub with_text: bool,
    pub now: Millis,
}

/// A run that is fit to be passed around.
pub struct Subject {
    pub run: Run,
    pub explanation: Explanation,
    outcome: Outcome,
    with_text: bool,
    /// Whether an error was recorded, which the shared run no longer tells.
    had_error: bool,
    now: Millis,
}

impl Subject {
    pub fn prepare(run: Run, &Terms { share, with_text, now, .. }: &Terms) -> Result<Self> {
        let had_error = run.snapshot.digest.last_error.is_some();
        let Shared { run, explanation } = share(run.up_to(now))?;
        let outcome = run.outcome();
        Ok(Self { run, explanation, outcome, with_text, had_error, now })
    }

    pub fn offer_steps(&self, place: usize, allowance: &Allowance) {
        let snapshot = &self.run.snapshot;
        if allowance.offer(Part::Steps, place, || steps::data(snapshot, &self.explanation)) && self.with_text {
            allowance.offer(Part::Texts, place, || texts::data(snapshot));
        }
    }

    /// For a page of this run alone.
    pub fn overview(&self) -> Overview {
        let (snapshot, header) = (&self.run.snapshot, &self.run.snapshot.header);
        let mut plain = vec![summary::overview(&self.run), summary::cost(snapshot, &self.explanation)];
        plain.extend(why::sections(snapshot, &self.explanation));
        let title = Cell::text(header.title.as_ref().unwrap_or(&header.session_id)).text;
        Overview { title, night: Value::Null, runs: vec![self.data(0)], plain }
    }

    pub fn reason(&self) -> String {
        if self.outcome == Outcome::Failed && self.had_error && !self.with_text {
            return word("it ended with an error, whose text is left out", "因错误结束（错误文本未包含）").into();
        }
        reason::of_run(&self.run, self.now)
    }

    /// What its findings claim. Without a price that is unknown, even if there are none.
    pub fn avoidable(&self) -> Cost {
        self.explanation.list_cost.usd().map_or(Cost::UNKNOWN, |_| self.explanation.findings_cost())
    }

    pub fn data(&self, place: usize) -> Value {
        let places = Places::of(&self.run.snapshot);
        words::in_both(|| self.in_words(place, &places))
    }

    fn in_words(&self, place: usize, places: &Places) -> Value {
        let (snapshot, explanation) = (&self.run.snapshot, &self.explanation);
        let (header, totals) = (&snapshot.header, &snapshot.totals);
        let line = |text: &Option<String>| text.as_ref().map(|text| Cell::excerpt(text).text);
        let (listed, billed) = (explanation.list_cost, Cost::from(snapshot.digest.billed));
        let money = Money::fitting([listed, billed]);
        let amount = |cost: Cost| figure(money.text(cost), cost.usd());
        let count = |number: usize| figure(units::count(number as u64), number);
        let brief = |number: Option<u64>| figure(units::brief_count(number), number);
        let failed_builds = snapshot.builds.iter().filter(|build| build.result == BuildResult::Failed).count();
        let last_build = snapshot.builds.last().map(|build| {
            json!({ "tool": build.tool, "result": words::cell(&Cell::verdict(build.result)), "step": places.build(build) })
        });
        let facts = summary::overview_without_outcome(&self.run);
        json!({
            "place": place, "id": header.session_id, "title": line(&header.title), "job": line(&header.job),
            "batch": line(&header.batch), "model": line(&header.model), "outcome": self.outcome,
            "urgency": self.outcome as u8, "reason": self.reason(), "lastBuild": last_build,
            "start": figure(units::brief_time(header.start_time), header.start_time),
            "utcOffset": utc_offset(header.start_time),
            "duration": figure(units::duration(header.duration()), header.duration()),
            "listCost": amount(listed), "billed": amount(billed), "avoidable": amount(self.avoidable()),
            "tokens": brief(totals.usage.total_tokens()), "peakContext": brief(explanation.peak_context),
            "cacheHit": units::percent(totals.cache_hit_ratio), "steps": count(explanation.steps.len()),
            "builds": count(snapshot.builds.len()), "failedBuilds": count(failed_builds),
            "failures": count(snapshot.failures.len()), "findings": self.findings(places, money),
            "sources": table(&spending::by_source(explanation, true)),
            "agents": table(&spending::by_agent(explanation, true)),
            "time": table(&summary::time(snapshot)), "cost": table(&summary::cost(snapshot, explanation)),
            "code": table(&summary::code(snapshot)), "facts": table(&facts),
            "caveats": table(&summary::caveats(&self.run)), "prices": table(&why::price_notes(explanation)),
        })
    }

    /// By kind and cause, the dearest first.
    fn findings(&self, places: &Places, money: Money) -> Value {
        let mut groups: IndexMap<_, Vec<&Finding>> = IndexMap::new();
        for finding in &self.explanation.findings {
            groups.entry((finding.kind(), finding.cause())).or_default().push(finding);
        }
        let cost = |findings: &[&Finding]| findings.iter().map(|finding| finding.list_cost).sum::<Cost>();
        groups.sort_by(|_, left, _, right| cost(right).known.total_cmp(&cost(left).known));
        let case = |finding: &&Finding| {
            let steps = finding.steps.iter().take(MOST_STEPS).filter_map(|id| places.step(&finding.session_id, id));
            json!({
                "detail": wording::detail(finding), "listCost": money.text(finding.list_cost),
                "steps": steps.collect::<Value>(), "stepCount": finding.steps.len(),
            })
        };
        let groups = groups.into_iter().map(|((kind, cause), findings)| {
            json!({
                "kind": kind, "cause": cause, "title": wording::title(kind, cause), "count": findings.len(),
                "listCost": money.text(cost(&findings)),
                "advice": wording::advice(findings[0], &self.run.snapshot.header.source),
                "cases": findings.iter().take(MOST_FINDINGS).map(case).collect::<Value>(),
            })
        });
        groups.collect()
    }
}

/// In milliseconds. With it, the script's times agree with those written here, wherever the page is read.
fn utc_offset(at: Millis) -> Millis {
    let time = clock::local(at).unwrap_or_default();
    Millis::from(time.offset().local_minus_utc()) * 1000
}
