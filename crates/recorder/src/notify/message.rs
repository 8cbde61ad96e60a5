//! What the `notify` program is given.

use std::fmt::Write;

use metrics_core::limits::Reading;
use metrics_core::snapshot::{LimitStop, Millis, QuotaHit};
use metrics_core::words::{limits, money, units, word, words};
use metrics_store::head::Head;
use metrics_store::runs::{Outcome, State};
use metrics_wording::{names, reason, text};
use serde_json::{Value, json};

pub enum News {
    Warning(Reading),
    Stopped(LimitStop),
    Stuck,
    Quota(QuotaHit),
    Ended,
}

/// Its words are in the language that is being spoken.
pub fn compose(news: &News, head: &Head, now: Millis) -> Value {
    let (header, cost, state) = (&head.header, head.digest.list_cost, State::of(head, now));
    // A stop is told at once, while the host still winds the work up.
    let outcome = if matches!(news, News::Stopped(_)) { Outcome::Stopped } else { Outcome::of(state, &head.digest) };
    let (event, standing, reason) = match news {
        News::Warning(reading) => ("warning", word("near a limit", "接近限额"), limits::reason(&reading.stop(now))),
        News::Stopped(stop) => ("stopped", names::outcome(outcome), limits::reason(stop)),
        News::Stuck => ("stuck", names::outcome(outcome), reason::reason(head, state, now)),
        News::Quota(hit) => ("quota", word("out of quota", "额度不足"), reason::quota(hit, now)),
        News::Ended => ("finished", names::outcome(outcome), reason::reason(head, state, now)),
    };
    let [job, batch] = [&header.job, &header.batch].map(|label| label.as_deref().map(text::one_line));
    let (name, reason) = (job.as_ref().unwrap_or(&header.session_id), text::one_line(&reason));
    let name = batch.as_ref().map_or(name.clone(), |batch| words!("{name} ({batch})", "{name}（{batch}）"));
    let spent = match money::text(cost.into()) {
        amount if amount == units::UNKNOWN => String::new(),
        amount if cost.is_estimate => {
            words!(" Cost: {amount}, estimated from list prices.", "费用：{amount}（按标价估算）。")
        }
        amount => words!(" Cost: {amount}.", "费用：{amount}。"),
    };
    let sentence = reason.trim_end_matches(['.', '。']);
    let text = words!("{name} [{standing}]: {sentence}.", "{name}【{standing}】：{sentence}。") + &spent;
    json!({
        "event": event, "sessionId": header.session_id, "job": job, "batch": batch, "outcome": outcome,
        "reason": reason, "listCost": cost.usd, "text": text,
    })
}

/// JSON with an escape for each character outside ASCII.
pub fn in_ascii(message: &Value) -> String {
    let mut json = String::new();
    for unit in message.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => json.push(byte.into()),
            _ => write!(json, "\\u{unit:04x}").unwrap_or_default(),
        }
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_in_ascii_says_the_same() {
        let message = json!({ "text": "移植\\【卡住】¥ 🚧\n" });
        let written = in_ascii(&message);
        assert!(written.is_ascii(), "{written}");
        assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), message);
    }
}
