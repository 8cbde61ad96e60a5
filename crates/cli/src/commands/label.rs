//! `label`: gives runs a batch, a job or tags after the fact.

use clap::ArgGroup;

use crate::clock;
use crate::context::Context;
use crate::ending::{Ending, SUCCESS};
use crate::error::{Error, Result};
use crate::language::words;
use crate::selection::Filter;
use crate::view::units;
use metrics_core::labels::Labels;
use metrics_store::labels;
use metrics_store::runs::Files;

const EXAMPLES: &str = "\
An empty value takes a label away. Labels outlast a resume, a prune and another import.

Examples:
  opencode-metrics label ses_4f2a --tag score=0.8 --tag variant=short-prompt
  opencode-metrics label --all --since 12h --set-batch tuesday";

/// Give runs a batch, a job or tags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("tags", |filter| filter.long("with-tag")))]
#[command(group(ArgGroup::new("labels").required(true).multiple(true).args(["set_batch", "set_job", "set_tags"])))]
pub struct Label {
    /// Ids, unique prefixes, `latest` or snapshots' paths
    #[arg(value_name = "ID", conflicts_with = "all", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every session that passes the filters
    #[arg(long)]
    all: bool,
    /// Put them in this batch
    #[arg(long, value_name = "BATCH")]
    set_batch: Option<String>,
    /// Give them this job
    #[arg(long, value_name = "JOB")]
    set_job: Option<String>,
    /// Set a tag; may be repeated
    #[arg(long = "tag", value_name = "KEY=VALUE", value_parser = tag)]
    set_tags: Vec<(String, String)>,
    #[command(flatten)]
    filter: Filter,
}

impl Label {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let trimmed = |label: &Option<String>| label.as_ref().map(|text| text.trim().to_owned());
        let labels = Labels {
            batch: trimmed(&self.set_batch),
            job: trimmed(&self.set_job),
            tags: self.set_tags.iter().cloned().collect(),
            ..Labels::default()
        };
        let mut chosen: Vec<Files> = if self.all {
            context.some_entries(&self.filter)?.into_iter().map(|entry| entry.files).collect()
        } else {
            self.ids.iter().map(|name| context.find(name, &self.filter)).collect::<Result<_>>()?
        };
        chosen.sort_by(|left, right| left.snapshot.cmp(&right.snapshot));
        chosen.dedup_by(|left, right| left.snapshot == right.snapshot);
        let progress = context.console.progress("labelling", chosen.len() as u64);
        for files in &chosen {
            progress.advance(1);
            // Each folder that holds the run learns of it, since any of them may be read alone later.
            let labels = within_scope(labels.clone(), files, context);
            for copy in files.witnesses() {
                let path = labels::path(&copy.snapshot);
                labels::add(&labels, &copy.snapshot)
                    .map_err(|error| Error(format!("cannot write {}: {error}", path.display())))?;
            }
        }
        progress.clear();
        let done = || words!("Labelled {}", "已标记 {}", units::counted(chosen.len() as u64, "run", "次运行"));
        context.console.say(context.console.phrase(done)).map(|()| SUCCESS)
    }
}

/// Only the work that is chosen moves to the batch: not what the filters leave out, nor a later batch's.
fn within_scope(mut labels: Labels, files: &Files, context: &Context) -> Labels {
    let Some(batch) = labels.batch.clone() else { return labels };
    // A run that can't be read can still be labelled.
    let Ok(Some(whole)) = files.entry(context.prices(), clock::now()) else { return labels };
    let header = &whole.head.header;
    if files.scope.takes_all(header) {
        labels.batch_until = Some(header.end_time);
    } else {
        labels.batch = None;
        labels.batch_spans = files.scope.spans(header).into_iter().map(|span| (batch.clone(), span)).collect();
    }
    labels
}

fn tag(text: &str) -> std::result::Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    pair.map(|(key, value)| (key.trim().into(), value.trim().into())).ok_or("expected KEY=VALUE, such as score=0.8")
}
