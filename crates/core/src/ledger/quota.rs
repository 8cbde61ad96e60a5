//! When a provider refused a session for a spent quota, and how long the session waited for it.

use super::{Context, Ledger};
use crate::fact::{Change, End, StepChange, ToolChange};
use crate::quota::Spent;
use crate::snapshot::{Millis, QuotaHit, Status};
use crate::span::{self, Span};

/// What a Fact says of its session's quota.
#[derive(Clone, Copy)]
pub(super) enum QuotaNews {
    Refused {
        spent: Spent,
        will_retry: bool,
    },
    /// A request left, or the work ended.
    WaitEnded,
    /// The provider answered, or failed in another way.
    Lifted,
}

impl QuotaNews {
    pub fn of(change: &Change) -> Option<Self> {
        match change {
            Change::Retry { quota, .. } => {
                Some(quota.map_or(Self::Lifted, |spent| Self::Refused { spent, will_retry: true }))
            }
            Change::Idle(End { quota: Some(spent), .. })
            | Change::Step(_, StepChange::Ended { outcome: End { quota: Some(spent), .. }, .. }) => {
                Some(Self::Refused { spent: *spent, will_retry: false })
            }
            Change::Step(
                _,
                StepChange::Text { .. }
                | StepChange::Tool(_, ToolChange::Named(_) | ToolChange::Started { .. })
                | StepChange::Ended { outcome: End { status: Status::Failed, .. }, .. },
            )
            | Change::Idle(End { status: Status::Failed, .. }) => Some(Self::Lifted),
            Change::Idle(_)
            | Change::RequestSent
            | Change::AwaitingModel { .. }
            | Change::Step(_, StepChange::RequestSent) => Some(Self::WaitEnded),
            _ => None,
        }
    }
}

impl Ledger {
    /// The spent quota for which `session` is waiting right now.
    pub fn awaited_quota(&self, session: &str) -> Option<&QuotaHit> {
        self.quota_hits.iter().rfind(|hit| hit.session_id == session).filter(|hit| hit.waited_until.is_none())
    }

    /// The spent quota that has refused every request of `session` since some time in its current work.
    pub fn standing_quota(&self, session: &str) -> Option<&QuotaHit> {
        let began = self.sessions.get(session)?.busy.as_ref()?.since;
        self.quota_hits.iter().rfind(|hit| hit.session_id == session).filter(|hit| !hit.is_lifted && hit.at >= began)
    }

    /// How long any session of the tree has waited for a quota, overlaps once.
    pub fn quota_wait(&self, now: Millis) -> Millis {
        span::covered(self.quota_waits(now))
    }

    pub fn quota_waits(&self, now: Millis) -> impl Iterator<Item = Span> {
        self.quota_hits.iter().map(move |hit| Span(hit.at, hit.waited_until.unwrap_or(now)))
    }

    /// Call it after the Fact has been applied.
    pub(super) fn note_quota(&mut self, context: Context, news: QuotaNews) {
        if let QuotaNews::Refused { spent, will_retry } = news {
            return self.note_refusal(context, spent, will_retry);
        }
        let latest = self.quota_hits.iter_mut().rfind(|hit| hit.session_id == context.session);
        if let Some(hit) = latest.filter(|hit| context.at > hit.last_refused_at) {
            hit.waited_until.get_or_insert(context.at);
            hit.is_lifted |= matches!(news, QuotaNews::Lifted);
        }
    }

    /// The refusals of one stretch of work are one hit, until the provider answers again.
    fn note_refusal(&mut self, Context { session: id, at, .. }: Context, spent: Spent, will_retry: bool) {
        let Some(session) = self.sessions.get(id) else { return };
        let began = session.busy.as_ref().map(|busy| busy.since).or(session.worked.last().map(|span| span.0));
        let (resets_at, waited_until) = (spent.resets_at(at), (!will_retry || !session.is_working()).then_some(at));
        match self.quota_hits.iter_mut().rfind(|hit| hit.session_id == id) {
            Some(hit) if at < hit.last_refused_at || at == hit.last_refused_at && will_retry => {}
            Some(hit) if !hit.is_lifted && Some(hit.at) >= began => {
                (hit.last_refused_at, hit.waited_until) = (at, waited_until);
                hit.resets_at = resets_at.or(hit.resets_at);
            }
            _ if Some(at) < began => {}
            _ => {
                let provider = session.model.as_deref().and_then(|model| model.split_once('/'));
                self.quota_hits.push(QuotaHit {
                    session_id: id.into(),
                    provider: provider.map(|(provider, _)| provider.into()),
                    at,
                    last_refused_at: at,
                    resets_at,
                    waited_until,
                    is_lifted: false,
                });
            }
        }
    }

    /// A session whose recorder went away waited until `end`.
    pub(super) fn end_quota_wait(&mut self, session: &str, end: Millis) {
        for hit in self.quota_hits.iter_mut().filter(|hit| hit.session_id == session) {
            hit.waited_until.get_or_insert(end.max(hit.last_refused_at));
        }
    }

    /// Adds the hits that only another witness saw. Their clocks differ a little, and an import sees only the last refusal.
    pub(super) fn absorb_quota_hits(&mut self, theirs: &[QuotaHit]) {
        const LEEWAY: Millis = 5000;
        for hit in theirs {
            let is_same = |own: &QuotaHit| {
                own.session_id == hit.session_id
                    && own.at - LEEWAY <= hit.waited_until.unwrap_or(Millis::MAX)
                    && hit.at - LEEWAY <= own.waited_until.unwrap_or(Millis::MAX)
            };
            if !self.quota_hits.iter().any(is_same) {
                self.quota_hits.push(hit.clone());
            }
        }
        self.quota_hits.sort_by_key(|hit| hit.at);
    }
}
