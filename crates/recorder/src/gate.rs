//! Answers a host's question "may this session send a request?", once all that came before it is taken in.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use metrics_core::fact::RecorderChange;
use metrics_core::ledger::{Ledger, Session};
use metrics_core::limits::{Spending, Standing, Upcoming};
use metrics_core::snapshot::Millis;
use metrics_core::source::opencode::recorder_event;

use crate::clock::Now;
use crate::guard::{self, Guard};
use crate::instance::Instance;
use crate::recorded::Recorded;
use crate::router::Router;

/// How long events that a hook has overtaken are waited for. They take about 2 ms, and far longer on a busy machine.
const EVENT_PATIENCE: Duration = Duration::from_secs(2);
/// How long the disk is waited for, to load a session or survey a batch. After that the request leaves unjudged.
const DISK_PATIENCE: Duration = Duration::from_secs(30);
/// A request that is held asks again this often, so that it notices when its work is aborted or stopped.
const HOLD: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub enum Answer {
    Go,
    /// Go, but a command that the model asks for may run only until this time.
    GoUntil(Millis),
    /// The host shows this in place of the model's answer.
    Refuse(String),
    /// Ask again after this long. For a request that has just been refused, it is the pause before its retry.
    Hold(Duration),
}

/// The worker's side of a question.
pub struct Question {
    instance: Arc<Instance>,
    request: Upcoming,
    asked: Instant,
    answer: mpsc::Sender<Answer>,
}

/// The side of whoever waits for the answer.
pub struct Pending(Arc<Instance>, mpsc::Receiver<Answer>);

impl Pending {
    /// Blocks, so it is not for the host's thread. A fault of ours lets the request go.
    pub fn wait(&self) -> Answer {
        self.1.recv_timeout(DISK_PATIENCE).unwrap_or_else(|_| {
            let message = "the limits could not be judged, so a request has left without that";
            self.0.alert(message, message);
            Answer::Go
        })
    }
}

impl Question {
    pub fn new(instance: &Arc<Instance>, request: Upcoming) -> (Self, Pending) {
        let (answer, answered) = mpsc::channel();
        let question = Self { instance: instance.clone(), request, asked: Instant::now(), answer };
        (question, Pending(instance.clone(), answered))
    }

    /// Answers, or returns when to try again at the latest. Any message may bring what it waits for.
    pub fn try_to_answer(&self, router: &mut Router) -> Option<Instant> {
        let now = Now::read();
        let is_patient = now.instant < self.asked + EVENT_PATIENCE;
        let Some(answer) = self.judge(router, is_patient, now) else {
            let due = self.asked + if is_patient { EVENT_PATIENCE } else { DISK_PATIENCE };
            return (due > now.instant).then_some(due);
        };
        // The host may exit as soon as it is refused.
        router.write_logs(now);
        let _ = self.answer.send(answer);
        None
    }

    /// `None` while something that the answer depends on is on its way.
    fn judge(&self, router: &mut Router, is_patient: bool, now: Now) -> Option<Answer> {
        let Self { instance, request, .. } = self;
        let root = router.root_of(&request.session).to_owned();
        let is_root = root == request.session;
        if let Some(agent) = request.agent.as_deref().filter(|_| is_root && request.kind.is_some()) {
            router.expect(&root, agent);
        }
        let Some(Recorded { recording, guard, .. }) = router.sessions.get_mut(&root) else {
            return self.judge_unrecorded(is_root, is_patient, now);
        };
        let ledger = recording.ledger()?;
        let due = instance.config.quota_wait.and_then(|longest| request.after_quota(ledger, longest, now.wall));
        let pause = due.filter(|due| *due > now.wall).map(|due| Duration::from_millis(due.abs_diff(now.wall)));
        if request.refusal.is_some() {
            return Some(pause.map_or(Answer::Go, Answer::Hold));
        }
        let deadline = instance.config.limits.time_left(ledger, now.wall).map(|left| now.wall + left);
        let passage = pause.map_or(deadline.map_or(Answer::Go, Answer::GoUntil), |pause| Answer::Hold(pause.min(HOLD)));
        if is_patient && request.is_ahead_of(ledger) {
            return None;
        }
        let stop = Guard::of(guard, instance).judge(ledger, request, now)?.err();
        // The prompt that begins a new round may be on its way, too.
        let is_before_prompt = !ledger.sessions.get(&request.session).is_some_and(Session::is_working);
        if is_patient && request.may_overtake && is_before_prompt && (stop.is_some() || ledger.stop().is_some()) {
            return None;
        }
        let answer = stop.as_ref().map_or(passage, |stop| Answer::Refuse(guard::refusal(instance, stop, &root)));
        let is_news = stop.as_ref().map(guard::cause) != ledger.stop().map(guard::cause);
        if stop.is_some() && request.kind.is_some() {
            router.record(&root, &recorder_event(&request.session, &RecorderChange::Refused), now.wall);
        }
        // Refusing a title or a keep-alive stops no work.
        if is_news && request.kind.is_some() {
            router.record(&root, &recorder_event(&root, &RecorderChange::Stopped(stop)), now.wall);
            router.sessions.get_mut(&root).and_then(Recorded::notify);
        }
        Some(answer)
    }

    /// Work by an agent outside `agents` has no limits. Other work is about to be recorded.
    fn judge_unrecorded(&self, is_root: bool, is_patient: bool, now: Now) -> Option<Answer> {
        let Self { instance, request, .. } = self;
        let config = &instance.config;
        let agent = request.agent.as_ref().filter(|_| is_root);
        if config.agents.as_ref().is_some_and(|agents| !agent.is_some_and(|agent| agents.is_match(agent))) {
            return Some(Answer::Go);
        }
        if is_patient {
            return None;
        }
        let (ledger, spending) = (&Ledger::new(&request.session), &Spending::default());
        let stop = config.limits.judge(
            Standing { ledger, spending, rest_of_batch: 0.0, now: now.wall },
            request,
            config.prices(),
        );
        Some(stop.map_or(Answer::Go, |stop| Answer::Refuse(guard::refusal(instance, &stop, &request.session))))
    }
}
