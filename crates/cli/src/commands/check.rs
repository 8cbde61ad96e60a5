//! `check`: a gate for CI.

use serde::Serialize;
use serde_json::json;

use crate::selection::{Filter, LATEST};
use crate::values::{amount, time};
use crate::view::{summary, units};
use crate::{Context, Ending, Result, console};
use metrics_core::analysis::gaps;
use metrics_core::snapshot::{BuildResult, MetricsOutput, Millis};
use metrics_store::runs::{Run, State};

/// Exit 1 unless a run completed within its limits
#[derive(clap::Args)]
#[command(
    after_help = "A figure that is unknown, or known to lack something, doesn't pass.\n\nExample:\n  opencode-metrics check --job notes-app --max-cost 5 --max-duration 2h --require-green-build"
)]
pub struct Check {
    /// An id, a unique prefix, `latest` or a snapshot's path
    #[arg(default_value = LATEST)]
    id: String,
    /// The most that it may cost, in USD
    #[arg(long, value_name = "USD", value_parser = amount)]
    max_cost: Option<f64>,
    /// The most tokens of all kinds, such as 500k or 2M
    #[arg(long, value_name = "N", value_parser = amount)]
    max_tokens: Option<f64>,
    /// The longest from start to end: seconds, or with a unit such as 90m
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_duration: Option<Millis>,
    /// The most time lost to hangs
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_hang: Option<Millis>,
    /// The most entries in `failures`
    #[arg(long, value_name = "N")]
    max_failures: Option<u64>,
    /// The last build, and the last hvigor build if any, must have succeeded
    #[arg(long)]
    require_green_build: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Serialize)]
struct Breach {
    check: &'static str,
    limit: Option<f64>,
    actual: Option<f64>,
    message: String,
}

impl Check {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let session = context.run(&self.id, &self.filter)?;
        let (id, breaches) = (&session.snapshot.header.session_id, self.breaches(&session));
        if self.json {
            console::print_json(&json!({ "sessionId": id, "passed": breaches.is_empty(), "breaches": breaches }))?;
        } else {
            console::say(format_args!("{id} {}", if breaches.is_empty() { "passed" } else { "did not pass" }))?;
            for breach in &breaches {
                console::say(format_args!("  {}: {}", breach.check, breach.message))?;
            }
        }
        Ok(Ending::Exit(i32::from(!breaches.is_empty())))
    }

    fn breaches(&self, Run { snapshot, state }: &Run) -> Vec<Breach> {
        let totals = &snapshot.totals;
        let plain = |check, message| Breach { check, limit: None, actual: None, message };
        let mut breaches = Vec::new();
        if *state != State::Completed {
            breaches.push(plain("status", format!("the run is {}, not completed", state.as_str())));
        }
        // A figure with gaps is a lower bound: it can break a limit, but never keep one.
        let mut compare = |check, limit: Option<f64>, actual: Option<f64>, gaps: &[String], show: fn(f64) -> String| {
            let (actual, message) = match (limit, actual) {
                (None, _) => return,
                (Some(limit), Some(figure)) if figure > limit => {
                    (actual, format!("{} is over the limit of {}", show(figure), show(limit)))
                }
                _ if !gaps.is_empty() => (None, format!("the figure is unknown: {}", gaps.join(", "))),
                (_, None) => (None, "the figure is unknown".into()),
                _ => return,
            };
            breaches.push(Breach { check, limit, actual, message });
        };
        let (millis, number) = (|time: Millis| time as f64, |count: u64| count as f64);
        let (show_time, show_count) = (|time| units::duration(time as Millis), |count| units::count(count as u64));
        let (tokens, duration) = (totals.usage.total_tokens().map(number), millis(snapshot.header.duration()));
        compare("max-cost", self.max_cost, totals.usage.cost, &gaps::cost_gaps(snapshot), units::cost);
        compare("max-tokens", self.max_tokens, tokens, &gaps::token_gaps(snapshot), show_count);
        compare("max-duration", self.max_duration.map(millis), Some(duration), &[], show_time);
        compare("max-hang", self.max_hang.map(millis), snapshot.hang_ms.map(millis), &[], show_time);
        compare("max-failures", self.max_failures.map(number), Some(snapshot.failures.len() as f64), &[], show_count);
        breaches.extend(
            red_build(snapshot)
                .filter(|_| self.require_green_build)
                .map(|message| plain("require-green-build", message)),
        );
        breaches
    }
}

fn red_build(snapshot: &MetricsOutput) -> Option<String> {
    let Some(last) = snapshot.builds.last() else { return Some("no build was run".into()) };
    let verdicts = [(last.tool.as_str(), Some(last.result)), ("hvigor", summary::last_hvigor(snapshot))];
    verdicts.into_iter().find_map(|(tool, result)| {
        let result = result.filter(|result| *result != BuildResult::Success)?;
        Some(format!("the last {tool} build's result is {}", result.as_str()))
    })
}
