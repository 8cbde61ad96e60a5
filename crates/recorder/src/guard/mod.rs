//! Keeps one tree within an instance's limits: it has the figures ready for the gate, and watches the time.

mod batch;

use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics_core::analysis;
use metrics_core::ledger::Ledger;
use metrics_core::limits::{Meter, Reading, Spending, Standing, Upcoming};
use metrics_core::snapshot::{LimitName, LimitStop, StopReason, WaitKind};
use metrics_core::source::opencode::guests;
use metrics_core::words;

use self::batch::BatchWatch;
use crate::clock::Now;
use crate::instance::{Instance, Interrupt};

pub use self::batch::Wake;

/// Work that outlives an interruption is interrupted again after this long.
const INSISTENCE: Duration = Duration::from_secs(5);
/// A wait for a quota stops the clock, and must not make the watch spin just short of a limit.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

pub struct Guard {
    instance: Arc<Instance>,
    meter: Meter,
    batch: BatchWatch,
    /// The tokens that the tree had used when the batch was last told.
    tallied: u64,
    /// No limit on time can be reached before this.
    next_look: Option<Instant>,
}

impl Guard {
    /// The guard in `slot`. A new instance brings other limits and prices, and so gets a new one.
    pub fn of<'a>(slot: &'a mut Option<Self>, instance: &Arc<Instance>) -> &'a mut Self {
        slot.take_if(|guard| !Arc::ptr_eq(&guard.instance, instance));
        slot.get_or_insert_with(|| Self {
            instance: instance.clone(),
            meter: Meter::default(),
            batch: BatchWatch::default(),
            tallied: 0,
            next_look: None,
        })
    }

    /// Whether `request` may leave. `None` until the batch has been surveyed.
    pub fn judge(&mut self, ledger: &Ledger, request: &Upcoming, now: Now) -> Option<Result<(), LimitStop>> {
        let (spending, rest_of_batch) = self.spending(ledger, now);
        let standing = Standing { ledger, spending: &spending, rest_of_batch: rest_of_batch?, now: now.wall };
        let config = &self.instance.config;
        Some(config.limits.judge(standing, request, config.prices()).map_or(Ok(()), Err))
    }

    /// How much of each limit is used. It reads every step, so it is not for every event.
    pub fn readings(&mut self, ledger: &Ledger, now: Now) -> Vec<Reading> {
        let (spending, rest) = self.spending(ledger, now);
        let standing = Standing { ledger, spending: &spending, rest_of_batch: rest.unwrap_or(0.0), now: now.wall };
        self.instance.config.limits.readings(standing)
    }

    /// Does what is due between requests. Returns a stop that is new, for the caller to record before `interrupt`.
    pub fn tend(&mut self, ledger: &Ledger, recorder: &str, wake: &Wake, now: Now) -> Option<LimitStop> {
        let tokens =
            ledger.sessions.values().filter_map(|session| session.spent.total_tokens()).fold(0, u64::saturating_add);
        if tokens != self.tallied && self.batch.is_followed() {
            self.tallied = tokens;
            let spending = self.meter.read(ledger, self.instance.config.prices());
            self.batch.tally(&self.instance, ledger, &spending);
        }
        self.batch.survey_if_wanted(&self.instance, &ledger.root, wake);
        if !ledger.is_working() || !self.instance.is_open() {
            self.next_look = None;
            return None;
        }
        if self.next_look > Some(now.instant) {
            return None;
        }
        let nearest = self.instance.config.limits.nearest_in_time(ledger, now.wall)?;
        let is_reached = nearest.share() >= 1.0;
        let pause =
            if is_reached { INSISTENCE } else { Duration::from_millis(nearest.left() as u64).max(SHORTEST_PAUSE) };
        self.next_look = Some(now.instant + pause);
        (is_reached && ledger.working_recorders().contains(recorder)).then(|| nearest.stop(now.wall))
    }

    /// Has the bridge end the work that no request would end.
    pub fn interrupt(&self, ledger: &Ledger, stop: &LimitStop) {
        // A session that awaits a subagent, or is between two steps, is refused in a moment, which says why.
        let activities = analysis::activities(ledger);
        let is_late = stop.at - ledger.stop().map_or(stop.at, |first| first.at) >= INSISTENCE.as_millis() as i64;
        let is_held = |state| is_late || !matches!(state, WaitKind::Subagent | WaitKind::Host);
        for activity in activities.into_iter().filter(|activity| is_held(activity.state)) {
            let message = refusal(&self.instance, stop, &ledger.root);
            let session = guests::as_host_knows(&activity.session_id);
            self.instance.interrupt(Interrupt {
                is_root: session == ledger.root,
                is_in_tool: activity.state == WaitKind::Tool && !is_late,
                session: session.into(),
                message,
            });
        }
    }

    pub fn due(&self) -> Option<Instant> {
        self.next_look
    }

    fn spending(&mut self, ledger: &Ledger, now: Now) -> (Spending, Option<f64>) {
        let spending = self.meter.read(ledger, self.instance.config.prices());
        let batch = ledger.batch().filter(|_| self.instance.config.limits.get(LimitName::BatchListCost).is_some());
        self.batch.follow(batch.as_deref(), &self.instance);
        // Each run writes before it reads, so of two that ask at once, at least one sees what the other has spent.
        self.batch.tally(&self.instance, ledger, &spending);
        (spending, self.batch.spent_beside(&ledger.root, now))
    }
}

/// Two stops with the same cause are one.
pub fn cause(stop: &LimitStop) -> (Option<LimitName>, StopReason, Option<f64>) {
    (stop.limit, stop.reason, stop.max)
}

/// Why the work stopped and how to go on, in the user's language.
pub fn refusal(instance: &Instance, stop: &LimitStop, root: &str) -> String {
    let config = &instance.config;
    let mistake = config.warnings.iter().find(|warning| match stop.reason {
        StopReason::Mistyped => warning.loses_limits,
        StopReason::UnreadablePrices => warning.loses_prices,
        _ => false,
    });
    let place =
        mistake.map_or_else(|| config.source_of(&format!("limits.{}", stop.name())).into(), ToString::to_string);
    config
        .currency
        .apply(|| instance.environment.language().speak(|| words::limits::refusal(stop, instance.app, root, &place)))
}
