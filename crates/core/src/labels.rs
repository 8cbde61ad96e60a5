//! A batch, a job and tags, given by a session itself or to a run afterwards.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::originals::MASK;
use crate::snapshot::{BatchStart, Header, Millis, Tags, folder_name};
use crate::span::Span;

/// Of what a session brings, since every listing reads it.
const MOST_TAGS: usize = 50;
/// In characters.
const LONGEST: usize = 200;
/// Stands for a mask while a title is read, since the mask's brackets are no mark's.
const SECRET: &str = "\u{fffc}";

/// What to lay over a header. An empty text takes a label away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub tags: Tags,
    /// The run's last work when `batch` was given. If the run goes on in another batch later, that work stays there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_until: Option<Millis>,
    /// Batches for stretches of the run. They win over `batch`, and a later one over an earlier.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub batch_spans: Vec<(String, Span)>,
}

impl Labels {
    /// From `batch`, `job` and `tags`, inside `metrics` if there is that. Metadata is anyone's to fill, so what has
    /// another shape is passed over.
    pub fn in_metadata(metadata: &Value) -> Option<Self> {
        let holder = if metadata["metrics"].is_object() { &metadata["metrics"] } else { metadata };
        let text = |value: &Value| match value {
            Value::String(text) => Some(clipped(text)).filter(|text| !text.is_empty()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        let tags = holder["tags"].as_object().into_iter().flatten();
        let tags = tags.filter_map(|(key, value)| Some((clipped(key), text(value)?))).take(MOST_TAGS).collect();
        Some(Self { batch: text(&holder["batch"]), job: text(&holder["job"]), tags, ..Self::default() })
            .filter(|own| *own != Self::default())
    }

    /// From a mark such as `[batch=tuesday job=notes variant=b]`. Brackets that name neither batch nor job are no mark.
    pub fn in_title(title: &str) -> Option<Self> {
        title.replace(MASK, SECRET).split('[').skip(1).find_map(|rest| {
            let (inside, is_closed) = rest.split_once(']').map_or((rest, false), |(inside, _)| (inside, true));
            // Masking may take the closing bracket for a part of the secret before it.
            let after_secrets = inside.match_indices(SECRET).take(MOST_TAGS).map(|(at, _)| at + SECRET.len());
            let ends = after_secrets.chain(is_closed.then_some(inside.len()));
            ends.filter_map(|end| Self::in_mark(&inside[..end])).last()
        })
    }

    fn in_mark(mark: &str) -> Option<Self> {
        let text = |word: &str| clipped(&word.replace(SECRET, MASK));
        let words = mark.split([' ', ',']).filter(|word| !word.is_empty());
        let pairs = words.map(|word| word.split_once('=').map(|(key, value)| (text(key), text(value))));
        let mut tags: Tags = pairs.take(MOST_TAGS).collect::<Option<_>>()?;
        tags.retain(|key, value| !key.is_empty() && !value.is_empty());
        let (batch, job) = (tags.remove("batch"), tags.remove("job"));
        (batch.is_some() || job.is_some()).then_some(Self { batch, job, tags, ..Self::default() })
    }

    /// These, with `later` where it says something.
    pub fn then(mut self, later: Self) -> Self {
        self.tags.extend(later.tags);
        if later.batch.is_some() {
            self.batch_until = later.batch_until;
        }
        self.batch_spans.retain(|_| later.batch.is_none());
        self.batch_spans.extend(later.batch_spans);
        Self { batch: later.batch.or(self.batch), job: later.job.or(self.job), ..self }
    }

    pub fn lay_over(self, header: &mut Header) {
        let mut starts = std::mem::take(&mut header.batches);
        if let Some(given) = &self.batch {
            starts.retain(|start| self.batch_until.is_some_and(|until| start.since > until));
            let batch = Some(given.clone()).filter(|given| !given.is_empty());
            starts.insert(0, BatchStart { batch, since: header.start_time });
        }
        header.set_batches(starts);
        if let Some(given) = self.job {
            header.job_is_given = !given.is_empty();
            let of_folder = || header.directory.as_deref().and_then(folder_name).map(Into::into);
            header.job = Some(given).filter(|text| !text.is_empty()).or_else(of_folder);
        }
        self.batch_spans.iter().for_each(|(batch, span)| put_in_batch(header, batch, *span));
        header.tags.extend(self.tags);
        header.tags.retain(|_, value| !value.is_empty());
    }
}

fn put_in_batch(header: &mut Header, batch: &str, span: Span) {
    let (given, extent) =
        (Some(batch).filter(|batch| !batch.is_empty()), Span(header.start_time, header.end_time.saturating_add(1)));
    let pieces = header.batch_spans().into_iter().flat_map(|(own, whole)| {
        [(own, Span(extent.0, span.0)), (given, span), (own, Span(span.1, extent.1))]
            .map(|(batch, piece)| (batch, piece.within(whole).within(extent)))
    });
    let starts = pieces.filter(|(_, piece)| piece.length() > 0);
    let starts = starts.map(|(batch, piece)| BatchStart { batch: batch.map(Into::into), since: piece.0 }).collect();
    header.set_batches(starts);
}

fn clipped(text: &str) -> String {
    text.trim().chars().take(LONGEST).collect()
}
