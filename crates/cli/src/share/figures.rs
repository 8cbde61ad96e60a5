//! Takes out of a snapshot all that people, models and tools wrote, and leaves figures, names and ids.
//!
//! `__test__/sharing.test.mjs` lists every string of the schema that may stay, so a new one has to be judged.

use std::sync::Arc;

use metrics_core::snapshot::MetricsOutput;

/// What is left of a label that says more than a label should.
const OTHER: &str = "other";
const MAX_NAME: usize = 48;
/// What statuses and kinds of retry are made of.
const KNOWN_WORDS: &str = "\
    ok success succeeded passed completed complete done finished fail failed failure error errored fatal timeout timed \
    out pending in progress running started cancelled canceled aborted interrupted killed skipped blocked partial warning \
    unknown not no none needs retry retryable again transient permanent manual auto fix source build input network";

pub fn remove_text(snapshot: &mut MetricsOutput) {
    // No `..`: a new member must be judged here before it compiles.
    let MetricsOutput {
        header,
        activity,
        digest,
        system_prompts,
        rounds,
        steps,
        subagents,
        permissions,
        questions,
        droid2hmos_calls,
        failures,
        quota_hits: _,
        builds,
        planning,
        harness,
        requests,
        schema_version: _,
        status: _,
        totals: _,
        task_duration: _,
        task_ratio: _,
        hang_ms: _,
        wait_breakdown: _,
        fix_cycles: _,
        code_stats: _,
        external_runs: _,
        diagnostics: _,
        state: _,
    } = snapshot;
    header.text_recorded = false;
    if std::mem::take(&mut header.title_from_prompt) {
        header.title = None;
    }
    system_prompts.clear();
    Arc::make_mut(requests).remove_text();
    for step in steps.iter_mut().chain(subagents.iter_mut().flat_map(|subagent| &mut subagent.steps)).map(Arc::make_mut)
    {
        (step.text, step.reasoning, step.retry_reasons) = Default::default();
        for call in &mut step.tools {
            (call.input, call.output_preview, call.error) = Default::default();
        }
    }
    for call in droid2hmos_calls {
        (call.summary, call.evidence) = Default::default();
        let kind = call.retry.as_mut().and_then(|retry| retry.kind.as_mut());
        call.status.iter_mut().chain(kind).for_each(keep_known_words);
    }
    planning.todos.iter_mut().for_each(|todo| keep_known_words(&mut todo.status));
    for event in harness.iter_mut().flat_map(|run| &mut run.events) {
        event.status.iter_mut().for_each(keep_known_words);
        event.actor.iter_mut().chain(&mut event.stage).for_each(keep_if_name);
    }
    for build in builds.iter_mut() {
        build.remove_error_text();
    }
    for activity in activity {
        activity.remove_text();
    }
    digest.remove_text();
    let lists = permissions
        .iter_mut()
        .flatten()
        .map(|asked| &mut asked.targets)
        .chain(questions.iter_mut().flatten().map(|asked| &mut asked.questions));
    lists.for_each(Vec::clear);
    (rounds.iter_mut().map(|round| &mut round.user_message))
        .chain(failures.iter_mut().map(|failure| &mut failure.message))
        .chain(builds.iter_mut().map(|build| &mut build.command))
        .chain(planning.todos.iter_mut().map(|todo| &mut todo.content))
        .chain(harness.iter_mut().flat_map(|run| &mut run.events).map(|event| &mut event.message))
        .for_each(String::clear);
}

/// A model or a tool may put a whole sentence where a status belongs. The known words that it starts with stay.
fn keep_known_words(label: &mut String) {
    let is_break = |character: char| !character.is_alphanumeric();
    let is_known =
        |word: &&str| KNOWN_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word.trim_end_matches(is_break)));
    let end: usize = label.split_inclusive(is_break).take_while(is_known).map(str::len).sum();
    if end < label.len() {
        *label =
            Some(label[..end].trim_end_matches(is_break)).filter(|known| !known.is_empty()).unwrap_or(OTHER).into();
    }
}

fn keep_if_name(label: &mut String) {
    let is_name = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if !is_name || label.len() > MAX_NAME {
        *label = OTHER.into();
    }
}
