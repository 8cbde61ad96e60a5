//! How long a provider keeps a prompt that nothing reads.

use super::Pair;
use crate::price::bare_name;
use crate::snapshot::Millis;
use crate::why::run::PricedRun;

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
/// No provider documents a shorter one.
const SHORTEST: Millis = 5 * MINUTE;

/// `None` when the provider names no lifetime and the miss doesn't look like the end of one.
pub fn of(run: &PricedRun, pair: Pair) -> Option<Millis> {
    let model = run.steps[pair.step].step.model.as_deref().unwrap_or("");
    if let Some(own) = run.prices.own_price(model, |price| price.cache_lifetime_ms.is_some()) {
        return own.cache_lifetime_ms;
    }
    let steps = [pair.before, pair.step].map(|place| run.steps[place].step);
    let name = bare_name(model);
    let lifetime = match gpt_version(&name) {
        _ if steps.iter().any(|step| step.cache_write_1h > Some(0)) => HOUR,
        _ if name.contains("claude") => SHORTEST,
        Some(version) if version >= (5, 6) => 30 * MINUTE,
        // These keep a prompt for up to a day, unless the account forbids it, which no record shows.
        Some(version) if version >= (4, 1) => 24 * HOUR,
        Some(_) => 10 * MINUTE,
        None if pair.read > pair.readable / 2 => return None,
        None if name.contains("deepseek") => HOUR,
        None => SHORTEST,
    };
    Some(lifetime)
}

fn gpt_version(name: &str) -> Option<(u32, u32)> {
    let mut numbers = name.strip_prefix("gpt-")?.split('-').map(|word| word.trim_end_matches('o').parse().ok());
    Some((numbers.next()??, numbers.next().flatten().filter(|minor| *minor < 100).unwrap_or(0)))
}
