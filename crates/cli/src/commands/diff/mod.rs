//! `diff`: what differs between two runs, or between two batches?

pub(super) mod batches;
mod runs;
mod tables;

use self::runs::TwoRuns;
use crate::clock;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::{Error, Result};
use crate::language::words;
use crate::night::compare::Comparison;
use crate::selection::{Filter, LATEST};

const EXAMPLES: &str =
    "Examples:\n  opencode-metrics diff ses_4f2a latest\n  opencode-metrics diff --batch monday tuesday";

/// Compare two runs, or two batches job by job: what changed, and did it help?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "opencode-metrics diff [OPTIONS] A [B]\n       opencode-metrics diff [OPTIONS] --batch A B")]
#[command(mut_arg("batch", |batch| batch.num_args(0..=1).default_missing_value("").help("Compare the batches A and B; with two runs, a filter")))]
pub struct Diff {
    /// The earlier and the later one; B is `latest` by default
    #[arg(value_name = "A B", required = true, num_args = 1..=2)]
    names: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Diff {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        // In `--batch A B`, the filter has taken A.
        let compare = || match (self.filter.batch.as_deref(), &self.names[..]) {
            (Some(""), [a, b]) => self.batches(context, [a, b]),
            (Some(""), _) => Err(Error(context.console.phrase(|| {
                words!(
                    "name two batches: `opencode-metrics diff --batch A B`",
                    "请指定两个批次：`opencode-metrics diff --batch A B`"
                )
            }))),
            (Some(a), [b]) => self.batches(context, [a, b]),
            (_, [a]) => self.runs(context, [a, LATEST]),
            (_, [a, b]) => self.runs(context, [a, b]),
            _ => Err(Error(context.console.phrase(|| {
                words!("name two runs: `opencode-metrics diff A B`", "请指定两次运行：`opencode-metrics diff A B`")
            }))),
        };
        context.console.language_unless(self.json).speak(compare).map(|()| SUCCESS)
    }

    fn runs(&self, context: &Context, names: [&str; 2]) -> Result<()> {
        let [a, b] = names.map(|name| context.run(name, &self.filter).map(|run| run.up_to(clock::now())));
        let runs = TwoRuns::of(&[a?, b?], context.prices());
        if self.json {
            context.console.print_json(&runs.as_json())
        } else {
            context.console.present(|| runs.sections())
        }
    }

    fn batches(&self, context: &Context, names: [&str; 2]) -> Result<()> {
        let all = context.all_entries();
        let [a, b] = names.map(|batch| context.narrow(&all, &self.filter.in_batch(batch)));
        let comparison = Comparison::read(context, names, [&a?, &b?]);
        if self.json {
            context.console.print_json(&comparison)
        } else {
            context.console.present(|| batches::sections(&comparison, context.console.width()))
        }
    }
}
