//! A run's lists of failures, builds and so on, in which each row links to its step.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::lanes;
use super::places::Places;
use super::table::Table;
use crate::view::{Cell, details, reason, summary};
use metrics_core::snapshot::{MetricsOutput, Millis};

/// A table without rows is null.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordTables {
    builds: Option<Table>,
    failures: Option<Table>,
    permissions: Option<Table>,
    questions: Option<Table>,
    fix_cycles: Option<Table>,
    droid2hmos: Option<Table>,
    subagents: Option<Table>,
    rounds: Option<Table>,
    tools: Option<Table>,
    other_agents: Option<Table>,
    harness: Option<Table>,
}

pub fn all(snapshot: &MetricsOutput, places: &Places) -> RecordTables {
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
    RecordTables {
        builds: builds(snapshot, places),
        failures: Table::linking_steps(&summary::failures(snapshot, usize::MAX), failures),
        permissions: Table::linking_steps(&details::permissions(snapshot), permissions),
        questions: Table::linking_steps(&details::questions(snapshot), questions),
        fix_cycles: Table::linking_steps(&details::fix_cycles(snapshot), cycles),
        droid2hmos: Table::linking_steps(&details::droid2hmos(snapshot), conversions),
        subagents: subagents(snapshot, places),
        rounds: Table::linking_steps(&details::rounds(snapshot), rounds),
        tools: Table::of(&details::tools(snapshot)),
        other_agents: Table::of(&details::external_runs(snapshot)),
        harness: Table::of(&details::harness_events(snapshot)),
    }
}

fn builds(snapshot: &MetricsOutput, places: &Places) -> Option<Table> {
    let mut section = details::builds(snapshot);
    for (row, build) in section.rows.iter_mut().zip(&snapshot.builds) {
        let telling = build.errors.first().filter(|error| !error.message.is_empty() || error.rule.is_some());
        row.note = telling.map(|error| Cell::text(reason::build_error(error)));
    }
    Table::linking_steps(&section, snapshot.builds.iter().map(|build| places.build(build)))
}

fn subagents(snapshot: &MetricsOutput, places: &Places) -> Option<Table> {
    let (mut section, tree, names) =
        (details::subagents(snapshot), details::subagent_tree(snapshot), lanes::subagent_names(snapshot));
    for (row, (depth, child)) in section.rows.iter_mut().zip(&tree) {
        row.cells[0] = Cell::text("· ".repeat(*depth) + &names[child.session_id.as_str()]);
    }
    Table::linking_steps(&section, tree.iter().map(|(_, child)| places.moment(&child.session_id, Millis::MIN)))
}
