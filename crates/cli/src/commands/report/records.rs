//! A run's lists of failures, builds and so on, in which each row leads to its step.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::places::Places;
use super::{lanes, words};
use crate::view::{Cell, Section, details, reason, summary};
use metrics_core::snapshot::{MetricsOutput, Millis};

/// A list without rows is null.
pub fn all(snapshot: &MetricsOutput, places: &Places) -> Value {
    let mut round_starts = HashMap::new();
    for (step, number) in snapshot.steps.iter().zip(1..) {
        round_starts.entry(step.round).or_insert(number);
    }
    let first_failed_build = |tool: &str, since: Millis| {
        let later = &snapshot.builds[snapshot.builds.partition_point(|build| build.at < since)..];
        places.build(later.iter().find(|build| build.tool == tool)?)
    };
    let failures = snapshot.failures.iter().map(|failure| places.failure(failure));
    let permissions = snapshot.permissions().iter().map(|asked| places.permission(asked));
    let questions = snapshot.questions().iter().map(|asked| places.moment(&asked.session_id, asked.asked_at));
    let cycles = snapshot.fix_cycles.iter().map(|cycle| first_failed_build(&cycle.tool, cycle.start_time));
    let conversions =
        snapshot.droid2hmos_calls.iter().map(|call| places.call(&call.session_id, &call.call_id, call.at));
    let rounds = snapshot.rounds.iter().map(|round| round_starts.get(&Some(round.index)).copied());
    json!({
        "builds": builds(snapshot, places),
        "failures": linked(&summary::failures(snapshot, usize::MAX), failures),
        "permissions": linked(&details::permissions(snapshot), permissions),
        "questions": linked(&details::questions(snapshot), questions),
        "fixCycles": linked(&details::fix_cycles(snapshot), cycles),
        "droid2hmos": linked(&details::droid2hmos(snapshot), conversions),
        "subagents": subagents(snapshot, places),
        "rounds": linked(&details::rounds(snapshot), rounds),
        "tools": words::table(&details::tools(snapshot)),
        "otherAgents": words::table(&details::external_runs(snapshot)),
        "harness": words::table(&details::harness_events(snapshot)),
    })
}

fn linked(section: &Section, steps: impl Iterator<Item = Option<usize>>) -> Value {
    words::linked_table(section, "step", steps)
}

fn builds(snapshot: &MetricsOutput, places: &Places) -> Value {
    let mut section = details::builds(snapshot);
    for (row, build) in section.rows.iter_mut().zip(&snapshot.builds) {
        let telling = build.errors.first().filter(|error| !error.message.is_empty() || error.rule.is_some());
        row.note = telling.map(|error| Cell::text(reason::build_error(error)));
    }
    linked(&section, snapshot.builds.iter().map(|build| places.build(build)))
}

fn subagents(snapshot: &MetricsOutput, places: &Places) -> Value {
    let (mut section, tree, names) =
        (details::subagents(snapshot), details::subagent_tree(snapshot), lanes::subagent_names(snapshot));
    for (row, (depth, child)) in section.rows.iter_mut().zip(&tree) {
        row.cells[0] = Cell::text("· ".repeat(*depth) + &names[child.session_id.as_str()]);
    }
    linked(&section, tree.iter().map(|(_, child)| places.moment(&child.session_id, Millis::MIN)))
}
