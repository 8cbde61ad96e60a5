//! `summary`: a whole night on one screen.

pub(super) mod details;
mod fixes;
mod post;
mod screen;

use serde::Serialize;

use super::diff::batches;
use crate::clock;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::{Error, Result};
use crate::language::words;
use crate::night::compare::Comparison;
use crate::night::summary::By;
use crate::night::{studied, summary};
use crate::selection::Filter;
use metrics_store::runs::Entry;

const EXAMPLES: &str = "\
Examples:
  opencode-metrics summary --since 12h
  opencode-metrics summary --batch tuesday --baseline monday
  opencode-metrics summary --since 30d --by day";

/// Sum up many runs: how they came out, what they cost, why, and which build errors recur
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Summary {
    /// What a row is; by model, provider, agent, day or week, each step's spend goes to its own row
    #[arg(long, default_value = "job", ignore_case = true)]
    by: By,
    /// Compare the runs with this earlier batch, job by job
    #[arg(long, value_name = "BATCH")]
    baseline: Option<String>,
    /// Show every row, and also the time, the providers, what fixed each error and how to restart
    #[arg(long, short)]
    detailed: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print a short summary to post in a chat or a CI job
    #[arg(long, ignore_case = true, conflicts_with_all = ["json", "detailed"])]
    format: Option<Format>,
    /// With --format, add commands and error messages, which quote the runs
    #[arg(long, requires = "format")]
    with_text: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Markdown,
}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    summary: summary::Summary,
    baseline: Option<Comparison>,
}

impl Summary {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let answer = context.console.language_unless(self.json).speak(|| self.answer(context))?;
        if self.json {
            return context.console.print_json(&answer).map(|()| SUCCESS);
        }
        let language = context.console.language_unless(false);
        if self.format.is_some() && answer.summary.total.runs > 0 {
            let post = language.speak(|| {
                let verdicts = answer.baseline.as_ref().map(batches::headline);
                post::render(&answer.summary, &verdicts.unwrap_or_default(), self.with_text)
            });
            return context.console.write_to(None, |out| out.write_all(post.as_bytes())).map(|()| SUCCESS);
        }
        let width = context.console.width();
        context.console.present(|| {
            if answer.summary.total.runs == 0 {
                return context.nothing_found();
            }
            let mut sections = screen::sections(&answer.summary, self.detailed, width);
            sections.extend(answer.baseline.iter().flat_map(|comparison| batches::in_brief(comparison, width)));
            sections.push(screen::legend(&answer.summary));
            sections
        })?;
        if self.detailed {
            for line in language.speak(|| details::restarts(&answer.summary)) {
                context.console.say(line)?;
            }
        }
        Ok(SUCCESS)
    }

    fn answer(&self, context: &Context) -> Result<Answer> {
        let all = context.all_entries();
        let entries = context.narrow_or_warn(&all, &self.filter);
        let baseline = self.baseline.as_ref().filter(|_| !entries.is_empty());
        let baseline = baseline.map(|batch| self.compare(context, batch, &all, &entries)).transpose()?;
        let sum_up = |entries: &[Entry]| summary::Summary::of(&studied::study(context, entries), self.by, clock::now());
        let mut summary = sum_up(&entries);
        if self.by == By::Batch && entries.iter().any(|entry| !entry.head.header.batches.is_empty()) {
            summary.groups = sum_up(&context.by_batch(&entries)).groups;
        }
        Ok(Answer { summary, baseline })
    }

    fn compare(&self, context: &Context, batch: &str, all: &[Entry], chosen: &[Entry]) -> Result<Comparison> {
        let earlier = context.narrow(all, &self.filter.for_baseline(batch))?;
        let mut later = context.by_batch(chosen);
        later.retain(|entry| entry.head.header.batch.as_deref() != Some(batch));
        let Some(latest) = later.first() else {
            return Err(Error(context.console.phrase(|| {
                words!(
                    "every run that matches is in the baseline `{batch}`: choose later ones",
                    "符合条件的运行都属于基准批次 `{batch}`：请选择之后的运行"
                )
            })));
        };
        let shared = latest.head.header.batch.as_ref();
        let shared = shared.filter(|_| later.iter().all(|entry| entry.head.header.batch.as_ref() == shared));
        let name = shared.cloned().unwrap_or_else(|| words!("the other runs", "其余运行"));
        Ok(Comparison::read(context, [batch, &name], [&earlier, &later]))
    }
}
