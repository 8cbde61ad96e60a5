//! Holds a new session's events in memory until an allowed agent works in it. Only then is it admitted to the disk.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::instance::Instance;
use metrics_core::fact::{BillChange, Change, Fact, RecorderChange, StepChange};
use metrics_core::snapshot::{Millis, StepKind};
use metrics_core::source::opencode::{Event, Translator, recorder_event};

/// Per session; beyond it the oldest events go.
const MAX_BYTES: usize = 4 << 20;
/// A resumed session says whether it is a subagent just after its prompt.
const INTRODUCTION_WAIT: Duration = Duration::from_millis(150);

pub struct Candidate {
    pub instance: Arc<Instance>,
    /// When to admit it, once it has qualified.
    pub due: Option<Instant>,
    root: String,
    translator: Translator,
    held: Vec<Held>,
    bytes: usize,
    dropped: u64,
    is_introduced: bool,
    /// For each prompt not yet taken up: its agent, and whether a person wrote it.
    prompts: HashMap<String, (Option<String>, bool)>,
    /// The work under way is by an agent outside the allow-list.
    is_refused: bool,
    /// The latest request named an allowed agent; such news can overtake its prompt.
    expects_allowed: bool,
}

/// What describes a session that has been idle too long to stay a candidate. The host won't say it again.
pub struct Shelved {
    /// The latest event of each type, as text, which takes far less memory.
    events: Vec<(Box<str>, Millis)>,
    is_refused: bool,
}

struct Held {
    event: Event,
    at: Millis,
    role: Role,
}

#[derive(PartialEq)]
enum Role {
    /// Describes the session, so the latest of its type is worth keeping whoever works.
    Standing,
    /// Belongs to the request that follows it, whose agent is not known yet.
    Request,
    Prompt(String),
    Work,
}

impl Candidate {
    pub fn new(root: &str, instance: Arc<Instance>) -> Self {
        Self {
            instance,
            due: None,
            root: root.into(),
            translator: Translator::default(),
            held: Vec::new(),
            bytes: 0,
            dropped: 0,
            is_introduced: false,
            prompts: HashMap::new(),
            is_refused: false,
            expects_allowed: false,
        }
    }

    pub fn shelve(self) -> Shelved {
        let mut kinds = HashSet::new();
        let standing =
            self.held.iter().rev().filter(|held| held.role == Role::Standing && kinds.insert(held.event.kind()));
        let mut events: Vec<_> = standing.map(|held| (Box::from(&*held.event.text), held.at)).collect();
        events.reverse();
        Shelved { events, is_refused: self.is_refused }
    }

    pub fn take_back(&mut self, shelved: Shelved) {
        for (text, at) in shelved.events {
            if let Ok(event) = Event::parse(text.into()) {
                self.hold(event, at);
            }
        }
        self.is_refused = shelved.is_refused;
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn hold(&mut self, event: Event, at: Millis) {
        let Some(facts) = self.translator.translate(&event, at) else { return };
        let mut role = Role::Work;
        for fact in &facts {
            if let Some(found) = self.consider(fact) {
                role = found;
            }
        }
        if self.is_refused && role == Role::Work {
            return;
        }
        if self.is_refused && matches!(role, Role::Standing | Role::Request) {
            self.retain(|held| held.role != role || held.event.kind() != event.kind());
        }
        self.bytes += event.text.len();
        self.held.push(Held { event, at, role });
        if self.bytes > MAX_BYTES && self.due.is_none() {
            let mut excess = self.bytes - MAX_BYTES / 2;
            let (before, newest) = (self.held.len(), self.held.last().map_or(0, |held| held.event.text.len()));
            excess = excess.min(self.bytes - newest);
            self.retain(|held| {
                let goes = excess > 0 && held.role != Role::Standing;
                excess = excess.saturating_sub(held.event.text.len());
                !goes
            });
            self.dropped += (before - self.held.len()) as u64;
        }
    }

    pub fn expect(&mut self, agent: &str) {
        let change = Change::AwaitingModel { agent: Some(agent.into()), model: None };
        self.consider(&Fact { session: self.root.clone(), at: 0, change });
    }

    pub fn into_events(self) -> impl Iterator<Item = (Event, Millis)> {
        let at = self.held.last().map_or(0, |held| held.at);
        let dropped =
            (self.dropped > 0).then(|| (recorder_event(&self.root, &RecorderChange::Dropped(self.dropped)), at));
        self.held.into_iter().map(|held| (held.event, held.at)).chain(dropped)
    }

    /// Acts on a Fact, and returns the role that it gives its event.
    fn consider(&mut self, fact: &Fact) -> Option<Role> {
        let is_root = fact.session == self.root;
        let is_open_to_all = self.instance.config.agents.is_none();
        match &fact.change {
            Change::Step(..) if is_open_to_all => self.qualify(Duration::ZERO),
            _ if !is_root => {}
            Change::Described(_) => {
                self.is_introduced = true;
                self.due = self.due.map(|_| Instant::now());
                return Some(Role::Standing);
            }
            // The host may exit now, so there is no time left to wait for an introduction.
            Change::Idle(_) => self.due = self.due.map(|_| Instant::now()),
            Change::SystemPrompt { .. } | Change::ToolsOffered { .. } | Change::Requested(_) => {
                return Some(Role::Request);
            }
            Change::Forked(_) | Change::Bill(BillChange::Grew(_)) => return Some(Role::Standing),
            Change::Prompt(prompt) => {
                let (agent, is_written) = self.prompts.entry(prompt.id.clone()).or_default();
                *agent = agent.take().or_else(|| prompt.agent.clone());
                *is_written |= prompt.part.is_some();
                return Some(Role::Prompt(prompt.id.clone()));
            }
            Change::PromptTaken(id) => match self.prompts.remove(id) {
                Some((Some(agent), true)) if !self.allows(&agent) => self.refuse(),
                Some((agent, true)) => {
                    self.end_refusal(fact.at);
                    if is_open_to_all || agent.is_some() || self.expects_allowed {
                        self.qualify(INTRODUCTION_WAIT);
                    }
                }
                _ => {}
            },
            Change::AwaitingModel { agent: Some(agent), .. } => self.expects_allowed = self.allows(agent),
            Change::Step(_, StepChange::Opened { kind: StepKind::Agent, agent: Some(agent), .. })
                if self.allows(agent) =>
            {
                self.end_refusal(fact.at);
                self.qualify(Duration::ZERO);
            }
            Change::Step(_, StepChange::Opened { kind: StepKind::Agent, agent: Some(_), .. }) => self.refuse(),
            _ => {}
        }
        let has_taken_prompt =
            || self.held.iter().any(|held| matches!(&held.role, Role::Prompt(id) if !self.prompts.contains_key(id)));
        if self.expects_allowed && !self.is_refused && has_taken_prompt() {
            self.qualify(INTRODUCTION_WAIT);
        }
        None
    }

    fn allows(&self, agent: &str) -> bool {
        self.instance.config.agents.as_ref().is_none_or(|allowed| allowed.is_match(agent))
    }

    fn qualify(&mut self, wait: Duration) {
        let due = Instant::now() + if self.is_introduced { Duration::ZERO } else { wait };
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }

    /// Forgets the work so far, unless the session has qualified already: from then on all of it is recorded.
    fn refuse(&mut self) {
        if self.due.is_some() {
            return;
        }
        let mut prompts = std::mem::take(&mut self.prompts);
        prompts.retain(|_, (agent, _)| agent.as_ref().is_none_or(|agent| self.allows(agent)));
        let root = self.root.clone();
        self.retain(|held| match &held.role {
            Role::Standing => held.event.session() == Some(&root),
            Role::Prompt(id) => prompts.contains_key(id),
            Role::Request | Role::Work => false,
        });
        (self.prompts, self.is_refused, self.expects_allowed) = (prompts, true, false);
    }

    fn end_refusal(&mut self, at: Millis) {
        if std::mem::take(&mut self.is_refused) {
            if !self.expects_allowed {
                self.retain(|held| held.role != Role::Request);
            }
            let event = recorder_event(&self.root, &RecorderChange::Joined);
            self.bytes += event.text.len();
            self.held.push(Held { event, at, role: Role::Work });
        }
    }

    fn retain(&mut self, keep: impl FnMut(&Held) -> bool) {
        self.held.retain(keep);
        self.bytes = self.held.iter().map(|held| held.event.text.len()).sum();
    }
}
