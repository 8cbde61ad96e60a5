//! `check`: a gate for CI.

mod all;
mod budget;
mod limits;

use serde_json::json;

use self::all::{Judgement, TotalLimits};
use self::limits::Limits;
use crate::context::Context;
use crate::ending::Ending;
use crate::error::Result;
use crate::language::word;
use crate::selection::{Filter, LATEST};

const EXAMPLES: &str = "\
A figure that is unknown, or known to lack something, doesn't pass.

Examples:
  opencode-metrics check --job notes-app --max-cost 5 --max-duration 2h --require-green-build
  opencode-metrics check --all --batch tonight --require-green-build --max-total-cost 60 --min-jobs 12";

/// Exit 1 unless a run, or every job, completed within its limits
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// An id, a unique prefix, `latest` or a snapshot's path
    #[arg(default_value = LATEST, conflicts_with = "all")]
    id: String,
    /// Judge the latest run of every job that passes the filters; fail if there is none
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    limits: Limits,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    totals: TotalLimits,
    #[command(flatten)]
    filter: Filter,
}

impl Check {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let language = context.console.language_unless(self.json);
        let has_passed = language.speak(|| if self.all { self.every_job(context) } else { self.one_run(context) })?;
        Ok(Ending::Exit(i32::from(!has_passed)))
    }

    fn one_run(&self, context: &Context) -> Result<bool> {
        let budget = self.limits.budget(context)?;
        let run = context.run(&self.id, &self.filter)?;
        let id = &run.snapshot.header.session_id;
        let breaches = self.limits.breaches(&run, budget, context.prices());
        if self.json {
            context
                .console
                .print_json(&json!({ "sessionId": id, "passed": breaches.is_empty(), "breaches": breaches }))?;
        } else {
            let verdict =
                if breaches.is_empty() { word("passed", "通过") } else { word("did not pass", "未通过") };
            context.console.say(format_args!("{id} {verdict}"))?;
            for breach in &breaches {
                context.console.say(format_args!("  {}: {}", breach.check, breach.message))?;
            }
        }
        Ok(breaches.is_empty())
    }

    fn every_job(&self, context: &Context) -> Result<bool> {
        let judgement = Judgement::of(context, &self.filter, &self.limits, &self.totals)?;
        if self.json {
            context.console.print_json(&judgement)?;
        } else {
            context.console.present(|| judgement.sections())?;
        }
        Ok(judgement.passed)
    }
}
