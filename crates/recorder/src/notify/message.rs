//! What the `notify` program is given.

use metrics_core::snapshot::{Millis, QuotaHit};
use metrics_store::head::Head;
use metrics_store::runs::{Outcome, State};
use metrics_core::words::{word, words};
use metrics_wording::{names, reason, text, units};
use serde_json::{Value, json};

pub enum News {
    Stuck,
    Quota(QuotaHit),
    Ended,
}

/// Its words are in the language that is being spoken.
pub fn compose(news: &News, head: &Head, now: Millis) -> Value {
    let (header, cost, state) = (&head.header, head.digest.list_cost, State::of(head, now));
    let outcome = Outcome::of(state, &head.digest);
    let (event, standing, reason) = match news {
        News::Stuck => ("stuck", names::outcome(outcome), reason::reason(head, state, now)),
        News::Quota(hit) => ("quota", word("out of quota", "额度不足"), reason::quota(hit, now)),
        News::Ended => ("finished", names::outcome(outcome), reason::reason(head, state, now)),
    };
    let [job, batch] = [&header.job, &header.batch].map(|label| label.as_deref().map(text::one_line));
    let (name, reason) = (job.as_ref().unwrap_or(&header.session_id), text::one_line(&reason));
    let name = batch.as_ref().map_or(name.clone(), |batch| words!("{name} ({batch})", "{name}（{batch}）"));
    let more = if cost.is_partial || cost.has_gap { "+" } else { "" };
    let spent = cost.usd.map(|usd| words!(" List cost: {}{more}.", "标价费用：{}{more}。", units::cost(usd)));
    let sentence = reason.trim_end_matches(['.', '。']);
    let text =
        words!("{name} [{standing}]: {sentence}.", "{name}【{standing}】：{sentence}。") + &spent.unwrap_or_default();
    json!({
        "event": event, "sessionId": header.session_id, "job": job, "batch": batch, "outcome": outcome,
        "reason": reason, "listCost": cost.usd, "text": text,
    })
}
