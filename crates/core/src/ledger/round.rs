//! The root's prompts: waiting in the inbox, taken up as rounds, and reverted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::disk_read::CodeChange;
use super::{Context, Ledger, is_default};
use crate::fact::{Detail, Prompt, Revert};
use crate::hash;
use crate::snapshot::{LimitStop, Millis, Round, Status, Usage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RoundRecord {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub received: Millis,
    pub start: Millis,
    /// The ids of the parts in its message. A prompt without any is the host's own.
    pub(super) parts: Vec<String>,
    /// The message, while it waits in the inbox and no round of the snapshot holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) draft: String,
    #[serde(skip)]
    pub message: Arc<String>,
    /// `None` while it runs, and when a newer prompt took over.
    pub outcome: Option<Status>,
    #[serde(skip_serializing_if = "is_default")]
    pub resumed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub reverted: bool,
    /// Of its parts with text. The digest of each further part is digested together with the digest so far.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: Option<u64>,
    /// The batch in which it ran, empty for none. It is `None` until the tree goes on in another.
    #[serde(skip_serializing_if = "is_default")]
    pub batch: Option<String>,
    /// The tree's spend outside steps when it began, where that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) overhead_before: Option<Usage>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) stop: Option<LimitStop>,
}

impl RoundRecord {
    pub(super) fn sketch(round: &Round) -> Self {
        Self {
            received: round.start_time.saturating_sub(round.queued_ms),
            start: round.start_time,
            message: Arc::new(round.user_message.clone()),
            outcome: Some(round.status),
            resumed: round.resumed,
            reverted: round.reverted,
            digest: round.prompt_digest.clone(),
            bytes: round.prompt_bytes,
            ..Self::default()
        }
    }
}

impl Ledger {
    /// The 1-based index of the round that is current at `at`.
    pub fn round_at(&self, at: Millis) -> Option<u64> {
        Some(self.rounds.partition_point(|_, round| round.start <= at) as u64).filter(|&index| index > 0)
    }

    /// The stop by a limit that stands in the last round.
    pub fn stop(&self) -> Option<&LimitStop> {
        self.rounds.last()?.1.stop.as_ref()
    }

    /// When the prompt or step `id` began.
    pub fn start_of(&self, id: &str) -> Option<Millis> {
        let step = || self.root_session().steps.get(id).map(|record| record.step.start_time);
        self.rounds.get(id).map(|round| round.start).or_else(step)
    }

    /// What the tree has spent outside steps.
    pub fn overhead(&self) -> Usage {
        Usage::ZERO.plus(self.sessions.values().map(|session| session.bill.overhead).sum())
    }

    /// The batch of the next round.
    pub fn batch(&self) -> Option<String> {
        self.own_labels().batch.or_else(|| self.settings.batch.clone())
    }

    /// If the tree is no longer in the batch `earlier`, its first `rounds` rounds stay there.
    pub(super) fn leave_batch(&mut self, earlier: Option<String>, rounds: usize) {
        if self.batch() != earlier {
            let earlier = earlier.unwrap_or_default();
            for round in self.rounds.values_mut().take(rounds) {
                round.batch.get_or_insert_with(|| earlier.clone());
            }
        }
    }

    pub(super) fn receive_prompt(&mut self, context: Context, prompt: Prompt) {
        let keeps_text = self.settings.detail > Detail::Figures;
        let is_taken = self.rounds.contains_key(&prompt.id);
        let records = if is_taken { &mut self.rounds } else { &mut self.inbox };
        let record =
            records.entry(prompt.id).or_insert_with(|| RoundRecord { received: context.at, ..RoundRecord::default() });
        record.agent = record.agent.take().or(prompt.agent);
        record.model = record.model.take().or(prompt.model);
        let Some((part, text)) = prompt.part.filter(|(part, _)| !record.parts.contains(part)) else { return };
        record.parts.push(part);
        if !text.is_empty() {
            let (own, bytes) = self.originals.measure_text(&text);
            record.digest = Some(record.digest.take().map_or(own.clone(), |so_far| hash::of_text(&(so_far + &own))));
            record.bytes = Some(record.bytes.map_or(0, |so_far| so_far + 1) + bytes);
        }
        let message = if is_taken { Arc::make_mut(&mut record.message) } else { &mut record.draft };
        if keeps_text && !text.is_empty() {
            if !message.is_empty() {
                message.push('\n');
            }
            message.push_str(&text);
        }
    }

    pub(super) fn take_prompt(&mut self, context: Context, id: &str) {
        if context.session != self.root {
            // A subagent's prompt is no round, but its work begins here.
            let session = self.session(context.session);
            if session.worked.last().is_none_or(|span| context.at >= span.1) {
                session.begin_work(context.at, context.by);
                self.mark_work(context);
            }
            return;
        }
        if self.inbox.get(id).is_none_or(|record| record.parts.is_empty()) {
            return;
        }
        let Some(mut record) = self.inbox.swap_remove(id) else { return };
        record.message = Arc::new(std::mem::take(&mut record.draft));
        record.start = self.rounds.last().map_or(context.at, |(_, previous)| context.at.max(previous.start));
        // A transcript tells its bill only at the end.
        let is_billed = !self.settings.imported && !self.rounds.is_empty() && self.root_session().bill.is_kept();
        record.overhead_before = is_billed.then(|| self.overhead());
        record.resumed = std::mem::take(&mut self.restarted);
        if self.rounds.is_empty() || record.resumed {
            self.code_change = CodeChange::Written;
            self.count_lines_if_changed();
        }
        let root = &mut self.sessions[0];
        root.agent = record.agent.clone().or(root.agent.take());
        root.model = record.model.clone().or(root.model.take());
        root.begin_work(record.start, context.by);
        self.mark_work(Context { at: record.start, ..context });
        self.rounds.insert(id.into(), record);
    }

    pub(super) fn revert(&mut self, revert: Revert) {
        // The host puts the files back too.
        if !matches!(&revert, Revert::Staged(id) if *id == self.staged_revert) {
            self.code_change = CodeChange::Written;
        }
        match revert {
            Revert::Staged(id) => self.staged_revert = id,
            Revert::Removed(id) => {
                if let Some(round) = self.rounds.get_mut(&id) {
                    round.reverted = true;
                } else if let Some(record) = self.sessions[0].steps.get_mut(&id) {
                    record.mark_reverted();
                }
            }
            Revert::CommittedFrom(id) => {
                self.staged_revert = None;
                let is_repeat = self.rounds.get(&id).is_some_and(|round| round.reverted)
                    || self.root_session().steps.get(&id).is_some_and(super::StepRecord::is_reverted);
                let Some(from) = self.start_of(&id).filter(|_| !is_repeat) else { return };
                for round in self.rounds.values_mut().rev().take_while(|round| round.start >= from) {
                    round.reverted = true;
                }
                for record in
                    self.sessions[0].steps.values_mut().rev().take_while(|record| record.step.start_time >= from)
                {
                    record.mark_reverted();
                }
            }
        }
    }
}
