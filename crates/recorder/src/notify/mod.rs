//! Tells the `notify` program what happens to one tree, once for each cause.

mod message;
mod program;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use metrics_core::analysis;
use metrics_core::ledger::Ledger;
use metrics_core::limits::Reading;
use metrics_core::snapshot::{LimitName, Millis, QuotaHit, Status};
use metrics_store::head::Head;
use metrics_store::runs::{self, State};

use self::message::News;
use crate::instance::Instance;
use crate::panics::lock;
use crate::pool::Pool;

/// The bounds of the pause between two looks at a working tree, which otherwise follows the shortest time to be kept.
const SHORTEST_PAUSE: Millis = 250;
const LONGEST_PAUSE: Millis = 10_000;
const WARNING_SHARE: f64 = 0.8;
/// Resets this close to each other are those of one quota.
const SAME_QUOTA: Millis = 300_000;

pub struct Notifier {
    /// What happened before this was another process's to tell.
    since: Millis,
    /// This recorder has heard work whose end is not yet told.
    is_at_work: bool,
    quota_hits_seen: usize,
    /// What the tree had used when the limits were last read.
    tokens_seen: u64,
    next_look: Option<Instant>,
    /// A look assembles the whole snapshot, which must not hold up the worker.
    looks: Pool<1>,
    told: Arc<Mutex<HashSet<Cause>>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Cause {
    /// Each wait is a cause of its own, and is known by the last work before it.
    NearLimit {
        name: &'static str,
        wait: Option<Millis>,
    },
    Stop {
        at: Millis,
    },
    Silence {
        session: String,
        since: Millis,
    },
    /// A loop or a streak of failed builds.
    NoProgress {
        round: usize,
    },
}

impl Notifier {
    pub fn new(since: Millis) -> Self {
        let (next_look, looks, told) = Default::default();
        Self { since, is_at_work: false, quota_hits_seen: 0, tokens_seen: 0, next_look, looks, told }
    }

    /// Call it after each event, since work may begin and end within one batch of them.
    pub fn observe(&mut self, ledger: &Ledger, recorder: &str) {
        self.is_at_work |= ledger.root_session().busy.as_ref().is_some_and(|busy| busy.by == recorder);
    }

    /// Starts the program for what has happened, and returns when to call again. The host may exit right after this.
    pub fn tend(
        &mut self,
        ledger: &Ledger,
        instance: &Arc<Instance>,
        read_limits: impl FnOnce() -> Vec<Reading>,
    ) -> Option<Instant> {
        if !self.is_at_work {
            return None;
        }
        let head = || Head::of(&analysis::assemble(ledger.clone()));
        for (index, hit) in ledger.quota_hits.iter().enumerate().skip(self.quota_hits_seen) {
            if hit.at >= self.since && !ledger.quota_hits[..index].iter().any(|earlier| is_same_quota(earlier, hit)) {
                tell(&News::Quota(hit.clone()), &head(), instance);
            }
        }
        self.quota_hits_seen = ledger.quota_hits.len();
        if let Some(stop) = ledger.stop().filter(|stop| stop.at >= self.since)
            && lock(&self.told).insert(Cause::Stop { at: stop.at })
        {
            tell(&News::Stopped(stop.clone()), &head(), instance);
        }
        if !ledger.is_working() {
            let root = ledger.root_session();
            // A background subagent that ends wakes its root, which has the last word.
            if root.outcome != Some(Status::Completed) || Some(root.last_work) >= ledger.last_work {
                self.is_at_work = false;
                if ledger.stop().is_none() {
                    tell(&News::Ended, &head(), instance);
                }
            }
            self.next_look = None;
            return None;
        }
        let now = Instant::now();
        let is_due = self.next_look.take_if(|due| *due <= now).is_some();
        let tokens =
            ledger.sessions.values().filter_map(|session| session.spent.total_tokens()).fold(0, u64::saturating_add);
        if std::mem::replace(&mut self.tokens_seen, tokens) != tokens || is_due {
            for reading in read_limits().into_iter().filter(|reading| ledger.stop().is_none() && is_near(*reading)) {
                let wait = ledger.last_work.filter(|_| reading.limit == LimitName::Wait);
                if lock(&self.told).insert(Cause::NearLimit { name: reading.limit.as_str(), wait }) {
                    tell(&News::Warning(reading), &head(), instance);
                }
            }
        }
        if is_due {
            let (ledger, told, instance) = (ledger.clone(), self.told.clone(), instance.clone());
            self.looks.run("metrics-notify", move || look(ledger, &told, &instance), drop);
        }
        let times =
            [LimitName::Duration, LimitName::Wait].into_iter().filter_map(|limit| instance.config.limits.get(limit));
        let shortest = times.map(|time| time as Millis).fold(ledger.settings.hang_threshold_ms, Millis::min);
        let pause = (shortest / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        Some(*self.next_look.get_or_insert(now + Duration::from_millis(pause as u64)))
    }
}

/// A streak or a loop that grows long is told as `stuck`, and a limit that is reached as `stopped`.
fn is_near(reading: Reading) -> bool {
    !matches!(reading.limit, LimitName::FailedBuilds | LimitName::Repeats)
        && (WARNING_SHARE..1.0).contains(&reading.share())
}

/// Parallel subagents each meet the same spent quota.
fn is_same_quota(earlier: &QuotaHit, later: &QuotaHit) -> bool {
    earlier.provider == later.provider
        && match (earlier.resets_at, later.resets_at) {
            (Some(one), Some(other)) => (one - other).abs() < SAME_QUOTA,
            _ => earlier.waited_until.is_none_or(|until| later.at - until < SAME_QUOTA),
        }
}

fn look(ledger: Ledger, told: &Mutex<HashSet<Cause>>, instance: &Arc<Instance>) {
    let (round, now) = (ledger.rounds.len(), metrics_store::now());
    let mut head = Head::of(&analysis::assemble(ledger));
    runs::hear_printing(&mut head.activity);
    let cause = State::overdue(&head, now).map_or(Cause::NoProgress { round }, |activity| Cause::Silence {
        session: activity.session_id.clone(),
        since: activity.since,
    });
    if State::of(&head, now) == State::Stuck && lock(told).insert(cause) {
        tell(&News::Stuck, &head, instance);
    }
}

fn tell(news: &News, head: &Head, instance: &Arc<Instance>) {
    let Some(program) = &instance.notify else { return };
    let compose = || message::compose(news, head, metrics_store::now());
    let message = instance.config.currency.apply(|| instance.environment.language().speak(compose));
    let subject = format!("the notice {} for {}", message["event"], head.header.session_id);
    // PowerShell and Python on Windows decode their input in the system's code page, and all code pages agree on ASCII.
    let input = if cfg!(windows) { message::in_ascii(&message) } else { message.to_string() };
    program::run(program, &input, subject, instance);
}
