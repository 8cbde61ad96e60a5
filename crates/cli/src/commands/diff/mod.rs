//! `diff`: what differs between two runs, or between two batches?

mod batches;
mod figures;
mod runs;

use crate::selection::{Filter, LATEST};
use crate::{Context, Ending, Error, Result, SUCCESS};

const EXAMPLES: &str =
    "Examples:\n  opencode-metrics diff ses_4f2a latest\n  opencode-metrics diff --batch monday tuesday";

/// Compare two runs, or two batches job by job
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
        match (self.filter.batch.as_deref(), &self.names[..]) {
            (Some(""), [a, b]) => batches::compare(context, [a, b], self),
            (Some(""), _) => Err(Error("name two batches: `opencode-metrics diff --batch A B`".into())),
            (Some(a), [b]) => batches::compare(context, [a, b], self),
            (_, [a]) => runs::compare(context, [a, LATEST], self),
            (_, [a, b]) => runs::compare(context, [a, b], self),
            _ => Err(Error("name two runs: `opencode-metrics diff A B`".into())),
        }
        .map(|()| SUCCESS)
    }
}
