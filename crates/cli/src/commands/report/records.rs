//! A run's lists of failures, builds and so on, in which each row links to its step.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::lanes;
use super::places::Places;
use super::table::Table;
use crate::language::word;
use crate::view::{Cell, Section, costs, details, reason, summary};
use metrics_core::command::effect;
use metrics_core::snapshot::{BuildResult, FixCycle, MetricsOutput, Millis, Step};
use metrics_core::why::Explanation;

/// A table without rows is null.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordTables {
    builds: Option<Table>,
    /// Each error's code, message and place.
    build_errors: Option<Table>,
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

struct Numbered<'a> {
    number: usize,
    step: &'a Step,
}

pub fn all(snapshot: &MetricsOutput, explanation: &Explanation, places: &Places) -> RecordTables {
    let mut steps: Vec<_> =
        snapshot.all_steps().zip(1..).map(|((_, step), number)| Numbered { number, step }).collect();
    steps.sort_by_key(|one| one.step.start_time);
    let mut round_starts = HashMap::new();
    for (step, number) in snapshot.steps.iter().zip(1..) {
        round_starts.entry(step.round).or_insert(number);
    }
    let failures = snapshot.failures.iter().map(|failure| places.failure(failure));
    let permissions = snapshot.permissions().iter().map(|asked| places.permission(asked));
    let questions = snapshot.questions().iter().map(|asked| places.moment(&asked.session_id, asked.asked_at));
    let conversions =
        snapshot.droid2hmos_calls.iter().map(|call| places.call(&call.session_id, &call.call_id, call.at));
    let rounds = snapshot.rounds.iter().map(|round| round_starts.get(&Some(round.index)).copied());
    RecordTables {
        builds: builds(snapshot, places),
        build_errors: build_errors(snapshot, places),
        failures: Table::linking_steps(&summary::failures(snapshot, usize::MAX), failures),
        permissions: Table::linking_steps(&details::permissions(snapshot), permissions),
        questions: Table::linking_steps(&details::questions(snapshot), questions),
        fix_cycles: fix_cycles(snapshot, explanation, &steps, places),
        droid2hmos: Table::linking_steps(&details::droid2hmos(snapshot), conversions),
        subagents: subagents(snapshot, explanation, places),
        rounds: Table::linking_steps(&details::rounds(snapshot, explanation), rounds),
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

fn build_errors(snapshot: &MetricsOutput, places: &Places) -> Option<Table> {
    let (mut rows, mut steps) = (Vec::new(), Vec::new());
    for build in snapshot.builds.iter().filter(|build| build.result == BuildResult::Failed) {
        for error in build.all_errors() {
            let place = error.file.map(|file| error.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")));
            let message = Some(error.message).filter(|message| !message.is_empty()).or(error.rule);
            rows.push(Vec::from([error.code, message, place].map(|text| Cell::text(text.unwrap_or_default()))));
            steps.push(places.build(build));
        }
    }
    let headers = word(["code", "message", "place"], ["错误码", "信息", "位置"]);
    Table::linking_steps(&Section::table(word("Build errors", "构建错误"), &headers, rows), steps.into_iter())
}

/// A resolved cycle links to the last edit before its passing build, or else to that build. An open one links to its
/// first failure.
fn fix_cycles(
    snapshot: &MetricsOutput,
    explanation: &Explanation,
    steps: &[Numbered],
    places: &Places,
) -> Option<Table> {
    let between = |from: Millis, to: Millis| {
        let begun_by = |time| steps.partition_point(|one| one.step.start_time <= time);
        &steps[begun_by(from)..begun_by(to.max(from))]
    };
    let link = |cycle: &FixCycle| {
        let later = &snapshot.builds[snapshot.builds.partition_point(|build| build.at < cycle.start_time)..];
        let mut own = later.iter().filter(|build| build.tool == cycle.tool);
        let first = own.next()?;
        let passed = cycle.resolved.then(|| own.find(|build| build.result != BuildResult::Failed)).flatten();
        let Some(passed) = passed else { return places.build(first) };
        let edits = |one: &&Numbered| one.step.tools.iter().any(|call| effect::edited_files(call).is_some());
        between(first.at, passed.at).iter().rfind(edits).map(|one| one.number).or_else(|| places.build(passed))
    };
    let section = details::fix_cycles(snapshot, explanation);
    Table::linking_steps(&section, snapshot.fix_cycles.iter().map(link))
}

fn subagents(snapshot: &MetricsOutput, explanation: &Explanation, places: &Places) -> Option<Table> {
    let (mut section, tree, names) =
        (details::subagents(snapshot, explanation), details::subagent_tree(snapshot), lanes::subagent_names(snapshot));
    for (row, (depth, child)) in section.rows.iter_mut().zip(&tree) {
        row.cells[0] = Cell::text("· ".repeat(*depth) + &names[child.session_id.as_str()]);
    }
    let values =
        tree.iter().zip(costs::of_subagents(snapshot, explanation, &tree)).map(|((_, child), [own, whole])| {
            let tokens = child.usage.total_tokens().map(|tokens| tokens as f64);
            vec![
                None,
                None,
                Some(child.duration as f64),
                Some(child.steps.len() as f64),
                tokens,
                own.usd(),
                whole.usd(),
            ]
        });
    let firsts = tree.iter().map(|(_, child)| places.moment(&child.session_id, Millis::MIN));
    Some(Table::linking_steps(&section, firsts)?.sorting_by(values))
}
