//! The filters that all commands share.

use std::path::{Path, PathBuf};

use chrono::NaiveTime;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::context::Context;
use crate::values::instant;
use metrics_core::snapshot::{Millis, Tags};
use metrics_core::span::Span;
use metrics_store::runs::{Entry, Scope, State};

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Sessions in this directory or under it
    #[arg(long)]
    dir: Option<String>,
    /// Sessions in which this agent was the root's
    #[arg(long)]
    agent: Option<String>,
    /// Sessions of this batch, with the rounds that ran in it
    #[arg(long)]
    pub batch: Option<String>,
    /// Sessions of this job
    #[arg(long)]
    pub job: Option<String>,
    /// Sessions with this tag, of any value if none is given; may be repeated
    #[arg(long = "tag", value_name = "KEY[=VALUE]")]
    pub tags: Vec<String>,
    /// Sessions with one of these; running includes stuck, and aborted dead
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = state_parser())]
    status: Vec<State>,
    /// Work after this: an age such as 12h, or a local date or time
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| instant(text, NaiveTime::MIN))]
    since: Option<Millis>,
    /// Work before this; a date includes its whole day
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| instant(text, END_OF_DAY))]
    until: Option<Millis>,
}

const END_OF_DAY: NaiveTime = NaiveTime::from_hms_milli_opt(23, 59, 59, 999).expect("a valid time");

impl Filter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn in_batch(&self, batch: &str) -> Self {
        Self { batch: Some(batch.into()), ..self.clone() }
    }

    /// The same jobs in an earlier batch, whenever that ran and however it went.
    pub fn for_baseline(&self, batch: &str) -> Self {
        let (dir, agent, job) = (self.dir.clone(), self.agent.clone(), self.job.clone());
        Self { dir, agent, job, ..Self::default().in_batch(batch) }
    }

    /// The same without `--since`, and what that was.
    pub(super) fn split_off_since(&self) -> (Self, Option<Millis>) {
        (Self { since: None, ..self.clone() }, self.since)
    }

    /// How much of each chosen run counts.
    pub fn scope(&self) -> Scope {
        let window =
            Span(self.since.unwrap_or(Millis::MIN), self.until.map_or(Millis::MAX, |until| until.saturating_add(1)));
        Scope { window, batch: self.batch.clone(), job: None }
    }

    /// It is asked of a run that is cut to its scope, since a run may have been dead in one batch only.
    pub(super) fn accepts_state(&self, state: State) -> bool {
        self.status.is_empty() || self.status.iter().any(|wanted| state.is_a(*wanted))
    }

    /// All but the status.
    pub(super) fn matcher(&self, context: &Context) -> impl Fn(&Entry) -> bool {
        // As typed, for sessions from another machine, and as this machine resolves it.
        let directories = self.dir.as_ref().map(|typed| {
            let resolved = context.environment.resolve(typed, &context.directory);
            let real =
                resolved.canonicalize().map_or(resolved.clone(), |real| metrics_store::workspace::plain(&real).into());
            [typed.into(), resolved, real].map(|path: PathBuf| comparable(&path.to_string_lossy()))
        });
        move |entry| {
            let header = &entry.head.header;
            let is_under = |directories: &[PathBuf; 3]| {
                let own = header.directory.as_deref().map(comparable);
                own.is_some_and(|own| directories.iter().any(|directory| own.starts_with(directory)))
            };
            directories.as_ref().is_none_or(is_under)
                && self
                    .agent
                    .as_ref()
                    .is_none_or(|agent| header.agent == self.agent || header.agents.contains_key(agent))
                && (self.batch.is_none()
                    || header.batch_spans().iter().any(|(batch, _)| *batch == self.batch.as_deref()))
                && (self.job.is_none() || header.job == self.job || entry.files.scope.job == self.job)
                && self.tags.iter().all(|wanted| has_tag(&header.tags, wanted))
                && self.since.is_none_or(|since| header.end_time >= since || entry.state.is_live())
                && self.until.is_none_or(|until| header.start_time <= until)
        }
    }
}

fn has_tag(tags: &Tags, wanted: &str) -> bool {
    match wanted.split_once('=') {
        Some((key, value)) => tags.get(key.trim()).is_some_and(|own| own == value.trim()),
        None => tags.contains_key(wanted.trim()),
    }
}

fn state_parser() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new(State::VARIANTS).try_map(|name| name.parse::<State>())
}

/// A Windows path, whichever slashes and case it was written with.
fn comparable(path: &str) -> PathBuf {
    if crate::paths::is_of_windows(path) {
        path.to_lowercase().replace('\\', "/").into()
    } else {
        Path::new(path).into()
    }
}
