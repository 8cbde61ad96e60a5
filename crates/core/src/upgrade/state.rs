//! Carries what the public members have gained over into the private `state`, from which a recorder goes on.

use std::collections::HashMap;

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::sentences;
use crate::snapshot::{FORMAT_VERSION, MetricsOutput, Notice};

/// `None` when there is no state, or it is not laid out as any release wrote it.
pub fn upgraded(snapshot: &MetricsOutput) -> Option<Box<RawValue>> {
    let mut state: Value = serde_json::from_str(snapshot.state.as_ref()?.get()).ok()?;
    state.get("version")?.as_u64().filter(|version| (1..=2).contains(version))?;
    let ledger = state.get_mut("ledger")?;
    upgrade_notes(ledger.get_mut("notes")?, snapshot)?;
    upgrade_steps(ledger.get_mut("sessions")?, snapshot)?;
    for round in &snapshot.rounds {
        let record = ledger.get_mut("rounds")?.get_mut(&round.id)?.as_object_mut()?;
        record.extend([("digest".into(), json!(round.prompt_digest)), ("bytes".into(), json!(round.prompt_bytes))]);
    }
    let died_doing = &snapshot.digest.died_doing;
    let death = (!died_doing.is_empty()).then(|| json!({ "lastWork": ledger["lastWork"], "activity": died_doing }));
    let members = state.as_object_mut()?;
    for (name, missing) in [("lines", json!({})), ("repeats", json!({})), ("death", json!(death))] {
        members.entry(name).or_insert(missing);
    }
    members.insert("version".into(), FORMAT_VERSION.into());
    to_raw_value(&state).ok()
}

fn upgrade_notes(notes: &mut Value, snapshot: &MetricsOutput) -> Option<()> {
    let kept = snapshot.diagnostics.notices.iter().filter(|notice| !matches!(notice, Notice::Configuration { .. }));
    notes.get_mut("diagnostics")?.as_object_mut()?.insert("notices".into(), json!(kept.collect::<Vec<_>>()));
    notes["isUnmetered"] = snapshot.wait_breakdown.is_none().into();
    Some(())
}

fn upgrade_steps(sessions: &mut Value, snapshot: &MetricsOutput) -> Option<()> {
    let errors: HashMap<_, _> =
        snapshot.builds.iter().map(|build| ((json!(build.call_id), json!(build.at)), &build.errors)).collect();
    for session in sessions.as_object_mut()?.values_mut() {
        for step in session.get_mut("steps")?.as_object_mut()?.values_mut() {
            if let Some(cause) = step["error"].as_str().and_then(sentences::stop_cause) {
                step["cause"] = json!(cause);
            }
            for build in step.get_mut("calls")?.as_array_mut()?.iter_mut().filter_map(|call| call.get_mut("build")) {
                if let Some(errors) = errors.get(&(build["callId"].clone(), build["at"].clone())) {
                    build["errors"] = json!(errors);
                }
            }
        }
    }
    Some(())
}
