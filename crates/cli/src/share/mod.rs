//! Makes a snapshot fit to be passed around. `report` and `export` write nothing that has not come through here.

mod digests;
mod figures;
mod homes;
mod uncut;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

pub use self::uncut::Uncut;

use self::homes::Homes;
use super::view::text;
use super::{Context, Error, Result};
use crate::clock;
use metrics_core::mask::{self, Ids};
use metrics_core::price::Prices;
use metrics_core::why::{Explanation, explain};
use metrics_store::runs::{Files, Run};

#[derive(clap::Args)]
pub struct Sharing {
    /// Include prompts, step text, commands, tool input and output, and errors, with common secrets masked
    #[arg(long)]
    pub with_text: bool,
}

/// A run and why it cost what it did, both fit to be passed around.
pub struct Shared {
    pub run: Run,
    pub explanation: Explanation,
}

impl Sharing {
    /// The function that prepares each session.
    pub fn preparer(&self, context: &Context) -> impl Fn(Run) -> Result<Shared> {
        let (homes, prices) = (Homes::new(&context.environment.home), context.prices());
        move |run| self.prepare(run, &homes, prices, &HashSet::new())
    }

    /// The function that loads and prepares each session, and with text also what its snapshot cuts.
    pub fn uncut_preparer(&self, context: &Context) -> impl Fn(&Files) -> Result<(Shared, Option<Uncut>)> {
        let (homes, prices) = (Homes::new(&context.environment.home), context.prices());
        move |files| {
            let run = files.load(prices, clock::now())?;
            let uncut = self
                .with_text
                .then(|| Uncut::read(files, &run.snapshot, &|value| clean(value, &homes), &context.console));
            let telling = uncut.as_ref().map(|uncut| uncut.telling_digests.clone()).unwrap_or_default();
            Ok((self.prepare(run, &homes, prices, &telling)?, uncut))
        }
    }

    fn prepare(&self, run: Run, homes: &Homes, prices: Prices, telling_digests: &HashSet<String>) -> Result<Shared> {
        let Run { mut snapshot, state } = run;
        // A host name often holds the name of its owner.
        (snapshot.state, snapshot.header.machine) = (None, None);
        // Findings rest on text, such as a command that shows a repeat to be polling, so they are drawn first.
        let mut of_figures = (!self.with_text).then(|| explain(&snapshot, prices));
        if let Some(explanation) = &mut of_figures {
            explanation.remove_text(&|name| mask::text(&homes.shorten(&text::inert(name))).into());
            figures::remove_text(&mut snapshot);
        }
        Arc::make_mut(&mut snapshot.requests).change_text(|prompt| mask::text(&text::inert(prompt)).into());
        let cleaned = serde_json::to_value(snapshot).and_then(|mut value| {
            clean(&mut value, homes);
            digests::conceal(&mut value, self.with_text, telling_digests);
            serde_json::from_value(value)
        });
        let snapshot = cleaned.map_err(|error| Error(format!("cannot prepare the session: {error}")))?;
        let explanation = of_figures.unwrap_or_else(|| explain(&snapshot, prices));
        Ok(Shared { run: Run { snapshot, state }, explanation })
    }
}

/// The function that makes names fit to be passed around, for what is drawn from a run that was not prepared.
pub fn cleaner(home: &Path) -> impl Fn(Value) -> Value + use<> {
    let homes = Homes::new(home);
    move |mut value| {
        clean(&mut value, &homes);
        value
    }
}

/// Takes out secrets, home folders and whatever would act on a terminal.
fn clean(value: &mut Value, homes: &Homes) {
    change_strings(value, &|text| homes.shorten(&text::inert(text)).into());
    mask::json(value, Ids::Mask);
}

/// Changes every string, keys included, so that a member added later can't be forgotten.
fn change_strings(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) if !text.is_empty() => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| change_strings(item, change)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| change_strings(member, change));
            if !members.keys().all(|key| key.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
                *members = std::mem::take(members).into_iter().map(|(key, member)| (change(&key), member)).collect();
            }
        }
        _ => {}
    }
}
