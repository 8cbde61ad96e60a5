//! What the bridges see of a request: its system prompt, its tools, its model and the lengths of its messages.
//!
//! Each event has a plain form, which a bridge sends, and a condensed one, which is logged.

mod condense;
mod rates;
mod tools;

use std::cell::Cell;

use serde::Deserialize;

pub use condense::Condenser;

use super::common;
use super::common::spent_quota;
use crate::fact::{Change, Lengths, PromptEdit, SentRequest};
use crate::hash;
use crate::snapshot::{OfferedTool, Setup, Speed, StepKind};
use crate::source::fields::Fields;
use crate::upcoming::{Refusal, Upcoming};

const SIDE_OPENINGS: [&str; 2] = ["You are a title generator", "You are a context summarization agent"];

pub(super) fn system_prompt(data: Fields) -> Option<Change> {
    let model = common::model(data.get("model"))?;
    Some(match data.get("edit").present() {
        Some(edit) => Change::SystemPromptEdited { model, edit: PromptEdit::deserialize(edit.value).ok()? },
        None => Change::SystemPrompt { model, text: whole_prompt(data)? },
    })
}

pub(super) fn tools(data: Fields) -> Option<Change> {
    let Some(digest) = data.get("digest").string() else {
        let tools = tools::offered(data, &[])?;
        return Some(Change::ToolsOffered { digest: hash::of_tools(&tools), tools: Some(tools) });
    };
    let tools = Option::<Vec<OfferedTool>>::deserialize(data.get("offered").value).ok()?;
    Some(Change::ToolsOffered { digest, tools })
}

/// `None` for an event that tells only when the request left.
pub(super) fn sent(data: Fields, is_step_open: bool) -> Option<Change> {
    let entries = data.get("catalogue").present()?;
    let model = common::model(data.get("model"))?;
    let own = entries.items().find(|entry| common::model(*entry).as_ref() == Some(&model));
    let priced =
        own.into_iter().chain(entries.items()).find_map(|entry| Some((entry, rates::read(entry.get("cost"))?)));
    let (rates_from, rates) = priced.map(|(entry, rates)| (common::model(entry), rates)).unzip();
    let limit = |name| own.and_then(|entry| entry.get(name).count()).filter(|&limit| limit > 0);
    let setup = Setup {
        variant: data.value["variant"].as_str().filter(|&variant| variant != "default").map(str::to_owned),
        rates,
        rates_from: rates_from.flatten().filter(|other| *other != model),
        context_limit: limit("contextLimit"),
        input_limit: limit("inputLimit"),
        output_limit: limit("outputLimit"),
        model: Some(model),
        ..Setup::default()
    };
    let messages = lengths(data).map(|rest| Lengths { as_before: data.get("asBefore").count().unwrap_or(0), rest });
    let kind = if is_compaction(data) { StepKind::Compaction } else { StepKind::Agent };
    let speed = data.value["speed"].as_str().and_then(Speed::named);
    Some(Change::Requested(Box::new(SentRequest { kind, is_step_open, setup, messages, speed })))
}

/// Reads a bridge's question to the gate, which describes the request as its event will.
pub fn upcoming(json: &str) -> Option<Upcoming> {
    let (value, flawed) = (serde_json::from_str(json).ok()?, Cell::default());
    let data = Fields::new(&value, &flawed);
    let mut request = Upcoming {
        session: data.get("sessionID").string()?,
        agent: data.get("agent").string(),
        may_overtake: data.get("mayOvertake").is_true(),
        most_retries: data.get("mostRetries").count().unwrap_or(0),
        refusal: data.get("error").present().map(|error| Refusal {
            quota: spent_quota(error.value),
            // The host counts the attempt that it is about to make.
            retries_made: data.get("attempt").count().unwrap_or(0).saturating_sub(2),
        }),
        ..Upcoming::default()
    };
    if let Some(Change::Requested(sent)) = sent(data, false) {
        (request.kind, request.model, request.rates) = (Some(sent.kind), sent.setup.model, sent.setup.rates);
    }
    Some(request)
}

pub(super) fn is_compaction(data: Fields) -> bool {
    data.get("kind").is("compaction")
}

/// 1.x gives the session's latest prompts, of which one may be for a request that the host makes for itself.
fn whole_prompt(data: Fields) -> Option<String> {
    let text = |holder: Fields| Some(holder.get("system").present()?.strings().join("\n"));
    let for_model =
        data.get("candidates").items().filter(|held| *held.get("modelID").value == data.value["model"]["id"]);
    let is_own = |text: &String| !SIDE_OPENINGS.iter().any(|opening| text.trim_start().starts_with(opening));
    text(data).or_else(|| for_model.filter_map(text).filter(is_own).last())
}

fn lengths(data: Fields) -> Option<Vec<u64>> {
    data.get("lengths").present()?.items().map(Fields::count).collect()
}
