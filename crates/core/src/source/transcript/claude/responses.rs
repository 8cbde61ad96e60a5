//! Groups Claude Code's lines into responses. One response is written as a line per content block, all under its id,
//! but a relay may give every response the same id.

use std::collections::HashMap;

use super::counts::Counts;
use crate::source::fields::Fields;
use crate::source::transcript::narrator::hash_of;

#[derive(Default)]
pub struct Responses {
    /// The latest response under each id.
    latest: HashMap<String, Response>,
    /// How many prompts, and how many lines of results, have been read.
    prompts: u64,
    results: u64,
}

struct Response {
    /// How many had this id before it.
    ordinal: u64,
    request: Option<u64>,
    counts: Counts,
    stop_reason: Option<u64>,
    prompts: u64,
    results: u64,
}

impl Responses {
    pub fn note_prompt(&mut self) {
        self.prompts += 1;
    }

    pub fn note_result(&mut self) {
        self.results += 1;
    }

    /// Returns the step that a line belongs to, and whether the line has that step's highest counts so far. The first
    /// lines of a response have only partial counts.
    pub fn place(&mut self, id: &str, record: Fields, counts: Counts) -> (String, bool) {
        let mut line = Response {
            ordinal: 0,
            request: record.get("requestRef").or(record.get("requestId")).str().map(hash_of),
            counts,
            stop_reason: record.get("message").get("stop_reason").str().map(hash_of),
            prompts: self.prompts,
            results: self.results,
        };
        let mut is_fullest = true;
        if let Some(earlier) = self.latest.get(id) {
            let is_new = line.is_other_than(earlier);
            line.ordinal = earlier.ordinal + u64::from(is_new);
            is_fullest = is_new || counts.output >= earlier.counts.output;
            line.counts = if is_fullest { counts } else { earlier.counts };
        }
        let step = if line.ordinal == 0 { id.into() } else { format!("{id}/{}", line.ordinal + 1) };
        self.latest.insert(id.into(), line);
        (step, is_fullest)
    }
}

impl Response {
    fn is_other_than(&self, earlier: &Self) -> bool {
        if self.request.zip(earlier.request).is_some_and(|(own, other)| own != other) {
            return true;
        }
        // Tools run while the model still writes, so a result between two lines proves nothing by itself.
        let was_answered = (self.prompts, self.results) != (earlier.prompts, earlier.results);
        let (sent, sent_earlier) = (self.counts.sent(), earlier.counts.sent());
        let is_other_request = sent != sent_earlier && sent != [0; 3] && sent_earlier != [0; 3];
        let had_ended = earlier.stop_reason.is_some()
            && (self.stop_reason, self.counts.output) != (earlier.stop_reason, earlier.counts.output);
        // Where requests have ids, equal ones mean one response, unless the relay repeats those too.
        was_answered && (is_other_request || self.request.is_none() && (had_ended || self.prompts != earlier.prompts))
    }
}

/// The requests in `iterations` that a response's own counts leave out, which are calls to an advisor, compactions, and
/// attempts that a model declined before a fallback answered.
pub fn extra_requests(usage: Fields<'_>) -> impl Iterator<Item = (usize, Fields<'_>)> {
    let iterations = move || usage.get("iterations").items().enumerate();
    let is_attempt = |item: Fields| item.get("type").is("message") || item.get("type").is("fallback_message");
    let attempts = move || iterations().map(|(_, item)| item).filter(move |item| is_attempt(*item));
    let all = attempts().fold(Counts::default(), |sum, item| sum.plus(Counts::of_response(item)));
    let served = attempts()
        .filter(|item| item.get("type").is("fallback_message"))
        .last()
        .filter(|_| !Counts::of_response(usage).covers(all));
    iterations().filter(move |(_, item)| {
        let was_declined = |served: Fields| {
            is_attempt(*item)
                && (item.get("type").is("message") || item.get("model").value != served.get("model").value)
        };
        item.get("type").is("advisor_message") || item.get("type").is("compaction") || served.is_some_and(was_declined)
    })
}
