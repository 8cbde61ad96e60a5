//! Follows each session's requests, and gives every step the one that it answered.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::request_store::RequestStore;
use super::{Context, Ledger, is_default};
use crate::fact::{Detail, Lengths, PromptEdit, SentRequest};
use crate::snapshot::{Millis, OfferedTool, Request, Rewrite, RewriteKind, Setup, Speed, Status, StepKind};

/// The bridge and the host each stamp a request, and their clocks may round differently.
const CLOCK_SLACK: Millis = 5;
/// A hook runs at most a step or two ahead of the events.
const MAX_WAITING: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RequestBook {
    #[serde(skip)]
    pub store: RequestStore,
    sessions: IndexMap<String, Conversation>,
}

/// What a session last sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Conversation {
    system_prompt: Option<u32>,
    toolset: Option<u32>,
    lengths: Vec<u64>,
    /// The host has cleared a result since the messages last changed.
    #[serde(skip_serializing_if = "is_default")]
    pruned: bool,
    /// Requests whose steps the host has yet to name, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting: Vec<Waiting>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Waiting {
    at: Millis,
    kind: StepKind,
    request: Request,
    #[serde(default, skip_serializing_if = "is_default")]
    speed: Option<Speed>,
}

impl Ledger {
    pub(super) fn note_system_prompt(&mut self, context: Context, model: String, text: String) {
        let keeps_text = self.settings.detail > Detail::Figures;
        let place = self.requests.store.add_system_prompt(&text, &self.originals, keeps_text);
        self.conversation(context.session).system_prompt = Some(place);
        if keeps_text && context.session == self.root {
            self.system_prompts.insert(model, Arc::new(text));
        }
    }

    pub(super) fn note_prompt_edit(&mut self, context: Context, model: String, edit: &PromptEdit) {
        if let Some(text) = self.requests.store.spell(edit, &self.originals) {
            return self.note_system_prompt(context, model, text);
        }
        let place = self.requests.store.add_textless_prompt(&edit.digest, edit.bytes);
        self.conversation(context.session).system_prompt = Some(place);
    }

    pub(super) fn note_tools(&mut self, context: Context, digest: &str, tools: Option<Vec<OfferedTool>>) {
        self.conversation(context.session).toolset = self.requests.store.add_toolset(digest, tools);
    }

    pub(super) fn note_pruning(&mut self, context: Context) {
        self.conversation(context.session).pruned = true;
    }

    pub(super) fn note_request(&mut self, context: Context, sent: SentRequest) {
        let SentRequest { kind, is_step_open, mut setup, messages, speed } = sent;
        let conversation = self.conversation(context.session);
        // A compaction has a system prompt and tools of its own.
        if kind == StepKind::Agent {
            setup = Setup { system_prompt: conversation.system_prompt, toolset: conversation.toolset, ..setup };
        }
        let measured = messages.and_then(|lengths| conversation.measure(lengths)).unwrap_or_default();
        let request = Request { setup: self.requests.store.add_setup(setup), ..measured };
        let open = self.own_open_steps(context).last().filter(|&index| {
            is_step_open
                || kind == StepKind::Compaction && self.sessions[context.session].steps[index].step.kind == kind
        });
        if let Some(index) = open {
            self.give_request(context, index, request, speed);
        } else if !is_step_open {
            let waiting = &mut self.conversation(context.session).waiting;
            waiting.drain(..waiting.len().saturating_sub(MAX_WAITING));
            waiting.push(Waiting { at: context.at, kind, request, speed });
        }
    }

    /// Gives a step that the host has just named, or sent again, the latest request that left by then.
    pub(super) fn claim_request(&mut self, context: Context, index: usize) {
        let kind = self.session(context.session).steps[index].step.kind;
        let Some(conversation) = self.requests.sessions.get_mut(context.session) else { return };
        // A compaction is named before its request leaves.
        let is_due = |waiting: &Waiting| {
            waiting.kind == kind && (kind == StepKind::Compaction || waiting.at <= context.at + CLOCK_SLACK)
        };
        let due = conversation
            .waiting
            .extract_if(.., |waiting| is_due(waiting))
            .map(|waiting| (waiting.request, waiting.speed));
        if let Some((request, speed)) = due.reduce(|(earlier, _), (later, speed)| (supersede(earlier, later), speed)) {
            self.give_request(context, index, request, speed);
        }
    }

    fn give_request(&mut self, context: Context, index: usize, mut request: Request, speed: Option<Speed>) {
        if let Some(rewrite) = &mut request.rewrite {
            rewrite.kind = self.explain_rewrite(context, index);
        }
        let (step, _) = self.session(context.session).steps[index].parts();
        step.speed = speed.or(step.speed);
        step.request = step.request.take().into_iter().chain([request]).reduce(supersede);
    }

    fn explain_rewrite(&mut self, context: Context, index: usize) -> RewriteKind {
        let was_pruned = std::mem::take(&mut self.conversation(context.session).pruned);
        for record in self.session(context.session).steps.values().take(index).rev() {
            let step = &record.step;
            if record.is_reverted() {
                return RewriteKind::Revert;
            } else if step.kind == StepKind::Compaction && step.status == Status::Completed {
                return RewriteKind::Compaction;
            } else if step.request.as_ref().is_some_and(|request| request.messages.is_some()) {
                break;
            }
        }
        if was_pruned { RewriteKind::Pruning } else { RewriteKind::Edit }
    }

    fn conversation(&mut self, session: &str) -> &mut Conversation {
        self.requests.sessions.entry(session.into()).or_default()
    }
}

impl Conversation {
    /// Compares a request's messages with those before. `None` when a cut log lacks the ones that it refers to.
    fn measure(&mut self, Lengths { as_before, rest }: Lengths) -> Option<Request> {
        let before = std::mem::take(&mut self.lengths);
        self.lengths = [before.get(..as_before as usize)?, &rest].concat();
        let now = &self.lengths;
        let sum = |lengths: &[u64]| lengths.iter().copied().fold(0, u64::saturating_add);
        let kept = before.iter().zip(now).take_while(|(before, now)| before == now).count();
        let rewrite = (kept < before.len()).then(|| Rewrite {
            kind: RewriteKind::Edit,
            kept_messages: kept as u64,
            kept_length: sum(&now[..kept]),
            removed_length: sum(&before).saturating_sub(sum(&now[..before.len().min(now.len())])),
        });
        Some(Request { setup: 0, messages: Some(now.len() as u64), length: Some(sum(now)), rewrite })
    }
}

/// A step has one request, however often it was sent: the last, with what had changed before the first.
fn supersede(earlier: Request, later: Request) -> Request {
    Request {
        setup: later.setup,
        messages: later.messages.or(earlier.messages),
        length: later.length.or(earlier.length),
        rewrite: earlier.rewrite.or(later.rewrite),
    }
}
