//! Folds Facts into the records of one session tree. No I/O, no clock.
//!
//! Records are keyed by the host's ids, so a repeated Fact changes nothing. Serialised, a ledger is the snapshot's
//! private state: it leaves out the bulk that the public members hold, and `restore` takes that back from them.

mod ask;
mod bill;
mod call;
mod clip;
mod disk_read;
mod notes;
mod part;
mod plan;
mod quota;
mod recorders;
mod recovery;
mod request_store;
mod requests;
mod round;
mod session;
mod step;
mod step_record;
mod text;
mod union;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use ask::AskRecord;
pub use call::CallTrace;
pub use disk_read::{DiskRead, ExternalCall, Touched};
pub use round::RoundRecord;
pub use session::Session;
pub use step_record::StepRecord;

use crate::fact::{BillChange, Change, Description, Detail, Fact, Settings};
use crate::labels::Labels;
use crate::originals::Originals;
use crate::snapshot::{MetricsOutput, Millis, QuotaHit};
use crate::span::Span;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ledger {
    pub root: String,
    pub settings: Settings,
    pub directory: Option<String>,
    pub host_version: Option<String>,
    pub forked: bool,
    pub forked_from: Option<String>,
    pub deleted: bool,
    /// What the root's title and its metadata say. Metadata wins, and both win over the settings.
    #[serde(skip_serializing_if = "is_default")]
    pub title_labels: Labels,
    #[serde(skip_serializing_if = "is_default")]
    pub metadata_labels: Labels,
    /// The root comes first.
    pub sessions: IndexMap<String, Session>,
    pub rounds: IndexMap<String, RoundRecord>,
    /// Prompts that the host has not taken up.
    inbox: IndexMap<String, RoundRecord>,
    /// The next round is the first since a restart.
    restarted: bool,
    pub staged_revert: Option<String>,
    pub asks: IndexMap<String, AskRecord>,
    /// Indexes into `asks` of those still waiting.
    waiting: Vec<usize>,
    pub plan: plan::Plan,
    pub touched: Touched,
    code_change: disk_read::CodeChange,
    pub notes: notes::Notes,
    listeners: recorders::Listeners,
    /// The latest sign of work anywhere in the tree.
    pub last_work: Option<Millis>,
    /// A recorder that had open work, and when it was last known to live.
    #[serde(skip_serializing_if = "is_default")]
    last_alive: Option<(String, Millis)>,
    /// Silences of the whole tree that outlasted the hang threshold.
    pub silences: Vec<Span>,
    #[serde(skip)]
    pub quota_hits: Vec<QuotaHit>,
    #[serde(skip)]
    pub system_prompts: BTreeMap<String, Arc<String>>,
    pub requests: requests::RequestBook,
    /// How the texts of the Facts in hand measured before they were masked. Whoever applies the Facts sets these.
    #[serde(skip)]
    pub originals: Originals,
    /// Disk work that the Facts so far call for. Whoever owns the ledger takes these.
    #[serde(skip)]
    pub disk_reads: Vec<DiskRead>,
}

/// Where and when a Fact happened, and which recorder heard of it.
#[derive(Clone, Copy)]
struct Context<'a> {
    session: &'a str,
    at: Millis,
    by: &'a str,
}

impl Ledger {
    pub fn new(root: &str) -> Self {
        Self { root: root.into(), sessions: IndexMap::from([(root.into(), Session::default())]), ..Self::default() }
    }

    /// Puts back what the state leaves to the public members. `None` when the two don't belong together.
    pub fn restore(mut self, snapshot: MetricsOutput) -> Option<Self> {
        let steps = std::iter::once(snapshot.steps).chain(snapshot.subagents.into_iter().map(|child| child.steps));
        let steps: Vec<_> = steps.collect();
        if steps.len() != self.sessions.len() || !self.rounds.keys().eq(snapshot.rounds.iter().map(|round| &round.id)) {
            return None;
        }
        for (session, steps) in self.sessions.values_mut().zip(steps) {
            if !session.steps.keys().eq(steps.iter().map(|step| &step.id)) {
                return None;
            }
            for (record, step) in session.steps.values_mut().zip(steps) {
                record.restore(step)?;
            }
        }
        for (record, round) in self.rounds.values_mut().zip(snapshot.rounds) {
            record.message = Arc::new(round.user_message);
        }
        self.system_prompts = snapshot.system_prompts;
        self.quota_hits = snapshot.quota_hits;

        self.requests.store = request_store::RequestStore::restore(snapshot.requests);
        Some(self)
    }

    /// Applies a Fact that the recorder `by` heard of.
    pub fn apply(&mut self, fact: Fact, by: &str) {
        let context = Context { session: &fact.session, at: fact.at, by };
        let is_root = fact.session == self.root;
        let quota_news = quota::QuotaNews::of(&fact.change);
        match fact.change {
            Change::Described(description) => self.describe(context.session, description),
            Change::Forked(origin) if is_root => {
                self.forked = true;
                self.forked_from = origin.or(self.forked_from.take());
            }
            Change::Deleted if is_root => self.deleted = true,
            Change::SystemPrompt { model, text } => self.note_system_prompt(context, model, text),
            Change::SystemPromptEdited { model, edit } => self.note_prompt_edit(context, model, &edit),
            Change::ToolsOffered { digest, tools } => self.note_tools(context, &digest, tools),
            Change::Requested(request) => self.note_request(context, *request),
            Change::Prompt(prompt) if is_root => self.receive_prompt(context, prompt),
            Change::PromptTaken(id) => self.take_prompt(context, &id),
            Change::RequestSent => self.send_open_request(context),
            Change::AwaitingModel { agent, model } => self.await_model(context, agent, model),
            Change::Retry { step, due, reason, restarts_text, quota: _ } => {
                self.retry(context, step, due, &reason, restarts_text);
            }
            Change::Step(id, change) => self.change_step(context, &id, change),
            Change::Idle(outcome) => self.go_idle(context, &outcome),
            Change::Asked(ask) => self.ask(context, ask),
            Change::Answered { ask, decision } => self.answer(context.at, &ask, decision),
            Change::Planned(todos) if is_root => {
                let todos = self.keep_todos(todos);
                self.plan.announce(context.at, todos);
            }
            Change::Revert(revert) if is_root => self.revert(revert),
            // An import reads the session's sum before its steps, and has all the steps that are in it. A fork's sum includes
            // its copies.
            Change::Bill(BillChange::StepsAddUpTo(_)) if self.settings.imported || is_root && self.forked => {}
            Change::Bill(change) => self.session(context.session).change_bill(change, by),
            Change::Recorder(change) => self.note(context, change),
            Change::Forked(_) | Change::Deleted | Change::Prompt(_) | Change::Planned(_) | Change::Revert(_) => {}
        }
        if let Some(news) = quota_news {
            self.note_quota(context, news);
        }
    }

    pub fn root_session(&self) -> &Session {
        &self.sessions[0]
    }

    /// Whether there is anything to put in a snapshot.
    pub fn has_work(&self) -> bool {
        !self.rounds.is_empty() || self.sessions.values().any(|session| !session.steps.is_empty())
    }

    pub fn is_working(&self) -> bool {
        self.sessions.values().any(Session::is_working)
    }

    /// The session's own directory, else that of the plugin instance.
    pub fn directory(&self) -> Option<&str> {
        self.directory.as_deref().or(self.settings.directory.as_deref())
    }

    /// What the session brings itself, which wins over the settings.
    pub fn own_labels(&self) -> Labels {
        self.title_labels.clone().then(self.metadata_labels.clone())
    }

    /// The directory's name, which is the job's unless a label says otherwise.
    pub fn folder_name(&self) -> Option<&str> {
        crate::snapshot::folder_name(self.directory()?)
    }

    /// A session first heard of is the root's child until its parent is named.
    fn session(&mut self, id: &str) -> &mut Session {
        let index = self
            .sessions
            .get_index_of(id)
            .unwrap_or_else(|| self.sessions.insert_full(id.into(), Session::child_of(&self.root)).0);
        &mut self.sessions[index]
    }

    fn describe(&mut self, id: &str, description: Description) {
        let is_root = id == self.root;
        if is_root {
            self.directory = description.directory.or(self.directory.take());
            self.host_version = description.host_version.or(self.host_version.take());
            let earlier = self.own_labels().batch;
            // A title that the host makes up later takes no label away.
            if let Some(labels) = description.title.as_deref().and_then(Labels::in_title) {
                self.title_labels = labels;
            }
            if let Some(labels) = description.labels {
                self.metadata_labels = labels;
            }
            // A session's first label is for all of it. Another is for the work under way, and what follows.
            if earlier.is_some() && !self.settings.imported {
                self.leave_batch(earlier, self.rounds.len().saturating_sub(self.is_working().into()));
            }
        }
        let title = description.title.and_then(|title| self.keep(&title));
        let session = self.session(id);
        session.title = title.or(session.title.take());
        session.agent = session.agent.take().or(description.agent);
        session.model = session.model.take().or(description.model);
        if !is_root && let Some(parent) = description.parent.filter(|parent| parent != id) {
            session.parent = Some(parent);
        }
    }

    /// Notes a sign of work, and the silence that it ends.
    fn mark_work(&mut self, context: Context) {
        let last = *self.last_work.get_or_insert(context.at);
        if context.at - last > self.settings.hang_threshold_ms {
            self.silences.push(Span(last, context.at));
        }
        self.last_work = Some(last.max(context.at));
        let session = self.session(context.session);
        session.last_work = session.last_work.max(context.at);
    }

    /// `text` as it may be stored: clipped, or nothing when only figures are kept.
    fn keep(&self, text: &str) -> Option<String> {
        (self.settings.detail > Detail::Figures).then(|| clip::text(text))
    }
}

/// For `skip_serializing_if`: the state has a few records per step, so it leaves defaults out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
