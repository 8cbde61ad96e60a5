//! The units that are ranked: a title, a prompt, or a step with its errors and those of its builds.
//! Only these parts of a snapshot are parsed.

use metrics_core::price::Prices;
use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::clock;
use crate::error::{Error, Result};
use metrics_core::snapshot::{Build, BuildResult};
use metrics_store::runs::Entry;
use metrics_store::snapshot_file;

pub struct Passage<'a> {
    pub kind: &'static str,
    pub round: Option<u64>,
    pub step: Option<&'a str>,
    pub subagent: Option<&'a str>,
    pub text: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Snapshot<'a> {
    rounds: Vec<Round>,
    #[serde(borrow)]
    steps: Vec<Step<'a>>,
    subagents: Vec<Subagent<'a>>,
    failures: Vec<Failure>,
    builds: Vec<Build>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Round {
    index: u64,
    user_message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subagent<'a> {
    session_id: String,
    title: Option<String>,
    #[serde(borrow)]
    steps: Vec<Step<'a>>,
}

#[derive(Deserialize)]
struct Step<'a> {
    id: String,
    round: Option<u64>,
    #[serde(borrow)]
    text: Cow<'a, str>,
    tools: Vec<Call<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call<'a> {
    #[serde(borrow)]
    call_id: Cow<'a, str>,
    exit_code: Option<i64>,
    #[serde(borrow)]
    output_preview: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    step_id: Option<String>,
    message: String,
}

/// Hands a session's passages to `look`, always in the same order.
pub fn read<T>(entry: &Entry, prices: Prices, look: impl FnOnce(&[Passage]) -> T) -> Result<T> {
    let problem = |cause: &dyn std::fmt::Display| Error(format!("{}: {cause}", entry.files.snapshot.display()));
    let json = if entry.is_settled {
        snapshot_file::read_text(&entry.files.snapshot).map_err(|error| problem(&error))?.0
    } else {
        serde_json::to_string(&entry.files.load(prices, clock::now())?.snapshot).map_err(|error| problem(&error))?
    };
    let snapshot: Snapshot = serde_json::from_str(&json).map_err(|_| problem(&"broken JSON"))?;
    Ok(look(&passages(&snapshot, &entry.head.header.session_id, entry.head.header.title.as_deref())))
}

fn passages<'a>(snapshot: &'a Snapshot, root: &str, title: Option<&'a str>) -> Vec<Passage<'a>> {
    let plain = |kind, text: &'a str| Passage { kind, round: None, step: None, subagent: None, text: text.into() };
    let mut errors: HashMap<Option<&str>, Vec<&str>> = HashMap::new();
    for failure in &snapshot.failures {
        errors.entry(failure.step_id.as_deref()).or_default().push(&failure.message);
    }
    let failed = snapshot.builds.iter().filter(|build| build.result == BuildResult::Failed);
    let failed: HashMap<_, _> =
        failed.map(|build| ((build.session_id.as_str(), build.call_id.as_str()), build)).collect();
    let of_step = |step: &'a Step, subagent: Option<&'a str>| {
        let mut text = Cow::Borrowed(&*step.text);
        for error in errors.get(&Some(step.id.as_str())).into_iter().flatten() {
            text.to_mut().extend(["\n", error]);
        }
        for call in &step.tools {
            let build = failed.get(&(subagent.unwrap_or(root), &*call.call_id));
            // The host doesn't count a failing command as an error, but people search for what it printed.
            if build.is_some() || call.exit_code.is_some_and(|code| code != 0) {
                let printed = serde_json::from_str::<String>(call.output_preview.get()).unwrap_or_default();
                let unprinted = build.map(|build| errors_beyond(build, &printed)).unwrap_or_default();
                text.to_mut().extend(["\n", &unprinted, &printed]);
            }
        }
        Passage { kind: "step", round: step.round, step: Some(&step.id), subagent, text }
    };

    let mut passages: Vec<Passage> = title.map(|title| plain("title", title)).into_iter().collect();
    passages.extend(
        snapshot
            .rounds
            .iter()
            .map(|round| Passage { round: Some(round.index), ..plain("prompt", &round.user_message) }),
    );
    passages.extend(snapshot.steps.iter().map(|step| of_step(step, None)));
    for child in &snapshot.subagents {
        let subagent = Some(child.session_id.as_str());
        passages.extend(child.title.as_deref().map(|title| Passage { subagent, ..plain("title", title) }));
        passages.extend(child.steps.iter().map(|step| of_step(step, subagent)));
    }
    passages.extend(errors.get(&None).into_iter().flatten().map(|message| plain("error", message)));
    passages.retain(|passage| !passage.text.is_empty());
    passages
}

/// A line for each build error that is not in `preview`, which has only the start and end of a long output.
fn errors_beyond(build: &Build, preview: &str) -> String {
    let mut lines = String::new();
    for error in &build.errors {
        let parts = [error.code.as_deref(), Some(&error.message), error.rule.as_deref(), error.file.as_deref()];
        let parts: Vec<&str> = parts.into_iter().flatten().collect();
        if !parts.iter().all(|part| preview.contains(part)) {
            lines.extend([&parts.join(" "), "\n"]);
        }
    }
    for code in build.error_codes.keys() {
        if !preview.contains(code) && !lines.contains(code) {
            lines.extend([code, "\n"]);
        }
    }
    lines
}
