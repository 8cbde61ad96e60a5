//! Tells a spent quota from a passing rate limit by a provider's error, and reads when it resets.

use std::sync::LazyLock;

use chrono::{NaiveDate, NaiveTime};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::snapshot::Millis;

const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;
const BEIJING: Millis = 8 * HOUR;
/// No plan's period is longer, so a later reset is a misreading.
const LONGEST_PERIOD: Millis = 366 * DAY;
/// An error page can be of any size, and a refusal says what it is at its start.
const MOST_BYTES: usize = 4096;

const SPENT: &[&str] = &[
    // GLM
    r"使用上限|limit exhausted",
    // Alibaba
    r"(?:hour|week|month|free) allocated quota exceeded|free tier .{0,30}exhausted",
    // Kimi, Anthropic, and the words of Codex and Claude Code
    r"(?:reached|hit) your [^.\n]{0,40}usage limit|hit your (?:\w+ )?limit|exceeded_current_quota",
    r"(?:hour|daily|weekly|monthly|session) limit reached|enforced_spend_limit|credit balance is too low",
    // MiniMax, OpenCode Go, and GLM in English
    r"usage limit (?:has been )?(?:reached|exceeded)|(?:Go|Free)UsageLimitError|free usage exceeded|用量上限",
    // OpenAI
    r"usage_limit_reached|insufficient_quota|exceeded your current quota",
    r"insufficient balance|(?:额度|配额)已?经?(?:用完|用尽|耗尽|不足)|余额不足",
];
/// These pass by themselves, though they come with the words or the code of a spent quota. Alibaba's limit on tokens a
/// minute even has the same sentence, and differs only in its link.
const PASSING: &str = r"(?:concurrency|usage) allocated quota|increase your quota limit|#token-limit|per ?minute|并发";

/// A provider's word that a quota is spent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Spent {
    Until(Millis),
    For(Millis),
    Indefinitely,
}

impl Spent {
    pub fn in_message(message: &str) -> Option<Self> {
        Self::in_error(message, "", None)
    }

    /// `body` is the response's, and `retry_after` what its headers asked for.
    pub fn in_error(message: &str, body: &str, retry_after: Option<Millis>) -> Option<Self> {
        static IS_SPENT: LazyLock<Regex> = LazyLock::new(|| pattern(&SPENT.join("|")));
        static IS_PASSING: LazyLock<Regex> = LazyLock::new(|| pattern(PASSING));
        let text = format!("{}\n{}", start(message), start(body));
        if !IS_SPENT.is_match(&text) || IS_PASSING.is_match(&text) {
            return None;
        }
        // A gateway asks for a few seconds with every refusal, which says nothing of the quota.
        let asked = retry_after.filter(|wait| *wait >= MINUTE);
        let until = epoch(&text).or_else(|| date(&text)).map(Self::Until);
        Some(until.or_else(|| asked.or_else(|| length(&text)).map(Self::For)).unwrap_or(Self::Indefinitely))
    }

    /// For a refusal that came `at`.
    pub fn resets_at(self, at: Millis) -> Option<Millis> {
        let reset = match self {
            Self::Until(reset) => reset,
            Self::For(length) => at.saturating_add(length),
            Self::Indefinitely => return None,
        };
        (reset.saturating_sub(at) <= LONGEST_PERIOD).then_some(reset)
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("a valid pattern")
}

fn start(text: &str) -> &str {
    (0..=MOST_BYTES).rev().find_map(|end| text.get(..end.min(text.len()))).unwrap_or("")
}

/// As in `"resets_at":1790943446`, or "usage limit reached|1790943446".
fn epoch(text: &str) -> Option<Millis> {
    static EPOCH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:resets_at\\?"?[:=] ?|reached\|)([0-9]{10})\b"#));
    Some(EPOCH.captures(text)?[1].parse::<Millis>().ok()? * SECOND)
}

/// As in "将在 2027-01-15 03:10:00 重置", or "regain access on 2027-02-01 at 00:00 UTC".
fn date(text: &str) -> Option<Millis> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?<lead>your limit will reset at|(?:resets?|refreshed|again|access) (?:at|on)|将[在于]|时间[为是:：]*) ?",
            r"(?<year>[0-9]{4})[-/年](?<month>[0-9]{1,2})[-/月](?<day>[0-9]{1,2})日?(?: at |[T ])?",
            r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:\.[0-9]+)?)?",
            r" ?\(?(?<utc>Z\b|UTC|GMT)?(?:(?<sign>[+-])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?",
        ))
    });
    let found = DATE.captures(text)?;
    let number = |name: &str| found.name(name).and_then(|digits| digits.as_str().parse::<u32>().ok()).unwrap_or(0);
    let day = NaiveDate::from_ymd_opt(number("year") as i32, number("month"), number("day"))?;
    let time = NaiveTime::from_hms_opt(number("hour"), number("minute"), number("second"))?;
    let offset = Millis::from(number("hours")) * HOUR + Millis::from(number("minutes")) * MINUTE;
    let lead = &found["lead"];
    let zone = match found.name("sign").map(|sign| sign.as_str()) {
        Some("-") => -offset,
        Some(_) => offset,
        None if found.name("utc").is_some() => 0,
        // GLM's English sentence has Beijing's time too.
        None if !lead.is_ascii() || lead.eq_ignore_ascii_case("your limit will reset at") => BEIJING,
        None => return None,
    };
    Some(day.and_time(time).and_utc().timestamp_millis() - zone)
}

/// As in `"resets_in_seconds":7200`, "Resets in 13h 12min" or "2 小时后重置".
fn length(text: &str) -> Option<Millis> {
    const PART: &str = r"([0-9]{1,8}) ?(days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s|天|小时|分钟|秒)";
    static SECONDS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"resets_in_seconds\\?"?: ?([0-9]{1,8})\b"#));
    static PARTS: LazyLock<Regex> = LazyLock::new(|| pattern(PART));
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?:resets?|try again) in (?:{PART}(?:,| and)? ?)+\b|(?:{PART} ?)+后(?:重置|恢复|刷新)"))
    });
    if let Some(found) = SECONDS.captures(text) {
        return Some(found[1].parse::<Millis>().ok()? * SECOND);
    }
    let part = |found: Captures| {
        let unit = match found[2].chars().next()?.to_ascii_lowercase() {
            'd' | '天' => DAY,
            'h' | '小' => HOUR,
            'm' | '分' => MINUTE,
            _ => SECOND,
        };
        Some(found[1].parse::<Millis>().ok()? * unit)
    };
    PARTS.captures_iter(PHRASE.find(text)?.as_str()).map(part).sum()
}
