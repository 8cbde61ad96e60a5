//! When to send a request again that a provider has refused for a spent quota.

use super::Upcoming;
use crate::ledger::Ledger;
use crate::snapshot::Millis;

/// A provider's clock is not quite ours.
const AFTER_RESET: Millis = 2000;
/// The least pause when a reset has passed and the provider still refuses.
const AFTER_FALSE_RESET: Millis = 30_000;

impl Upcoming {
    /// When the request should leave, if the option `quotaWait` is `longest`. `None` leaves that to the host.
    pub fn after_quota(&self, ledger: &Ledger, longest: Millis, now: Millis) -> Option<Millis> {
        // Where a hook tells of the refusal, the ledger has yet to hear of it.
        let (since, refused, resets_at, retries_made) = if let Some(refusal) = &self.refusal {
            let since = ledger.standing_quota(&self.session).map_or(now, |hit| hit.at);
            (since, now, refusal.quota?.resets_at(now), refusal.retries_made)
        } else {
            let hit = ledger.awaited_quota(&self.session).filter(|_| self.kind.is_some() && !self.may_overtake)?;
            let announced = ledger.sessions.get(&self.session)?.open_steps().last()?.step.retries?;
            (hit.at, hit.last_refused_at, hit.resets_at, announced.saturating_sub(1))
        };
        let deadline = Some(since.saturating_add(longest)).filter(|deadline| *deadline > refused)?;
        // The host retries only so often, so its retries are spread over the whole wait.
        let share = (deadline - refused) / self.most_retries.saturating_sub(retries_made).max(1) as Millis;
        match resets_at {
            Some(reset) if reset > deadline => None,
            Some(reset) if reset > refused => Some(reset + AFTER_RESET),
            Some(reset) => Some(refused + share.min((refused - reset).saturating_mul(4).max(AFTER_FALSE_RESET))),
            None => Some(refused + share),
        }
    }
}
