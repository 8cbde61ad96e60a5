//! The snapshot's header.

use crate::fact::Detail;
use crate::ledger::Ledger;
use crate::snapshot::{BatchStart, Counts, FORMAT_VERSION, Header, Step, StepKind, Switch, SwitchKind, Tags};
use crate::span::Span;

/// In characters, for a title that is taken from a prompt.
const LONGEST_TITLE: usize = 80;

pub fn header(ledger: &Ledger, extent: Span) -> Header {
    let (root, settings) = (ledger.root_session(), &ledger.settings);
    let steps = || root.steps.values().map(|record| &*record.step);
    let count_by = |name: fn(&Step) -> Option<&String>| {
        let mut counts = Counts::new();
        steps().filter_map(name).for_each(|name| *counts.entry(name.clone()).or_default() += 1);
        counts
    };
    let mut prompts = ledger.rounds.values().filter(|_| settings.imported && root.title.is_none());
    let borrowed_title = prompts.find_map(|round| title_of(&round.message));
    let mut header = Header {
        session_id: ledger.root.clone(),
        title_from_prompt: borrowed_title.is_some(),
        title: root.title.clone().or(borrowed_title),
        directory: ledger.directory().map(str::to_owned),
        agent: root.agent.clone(),
        model: root.model.clone(),
        agents: count_by(|step| step.agent.as_ref()),
        models: count_by(|step| step.model.as_ref()),
        switches: switches(steps().filter(|step| step.kind == StepKind::Agent)),
        batch: settings.batch.clone(),
        batches: Vec::new(),
        // An import stores the directory's name as its setting.
        job_is_given: settings
            .job
            .as_deref()
            .is_some_and(|job| !settings.imported || Some(job) != ledger.folder_name()),
        job: settings.job.clone().or(ledger.folder_name().map(str::to_owned)),
        tags: Tags::new(),
        start_time: extent.0,
        end_time: extent.1,
        source: settings.source.clone(),
        host_version: settings.host_version.clone().or_else(|| ledger.host_version.clone()),
        plugin_version: settings.plugin_version.clone(),
        machine: settings.machine.clone(),
        format_version: FORMAT_VERSION,
        imported: settings.imported,
        forked: ledger.forked,
        forked_from: ledger.forked_from.clone(),
        deleted: ledger.deleted,
        text_recorded: settings.detail == Detail::Full,
        hang_threshold_ms: settings.hang_threshold_ms,
    };
    ledger.own_labels().lay_over(&mut header);
    let starts = ledger.rounds.values().map(|round| BatchStart {
        batch: round.batch.clone().or_else(|| header.batch.clone()).filter(|batch| !batch.is_empty()),
        since: round.start,
    });
    header.set_batches(starts.collect());
    header
}

/// A prompt's first line. A long one is cut between words, since half of a secret would get past masking.
fn title_of(prompt: &str) -> Option<String> {
    let line = prompt.lines().map(str::trim).find(|line| !line.is_empty())?;
    let Some((end, _)) = line.char_indices().nth(LONGEST_TITLE) else { return Some(line.into()) };
    let start = line[..end].trim_end_matches(|character: char| character.is_ascii_graphic()).trim_end();
    (!start.is_empty()).then(|| format!("{start}…"))
}

fn switches<'a>(steps: impl Iterator<Item = &'a Step>) -> Vec<Switch> {
    let mut switches = Vec::new();
    let (mut agent, mut model) = (None, None);
    for step in steps {
        for (kind, previous, next) in
            [(SwitchKind::Agent, &mut agent, &step.agent), (SwitchKind::Model, &mut model, &step.model)]
        {
            if let Some(to) = next
                && let Some(from) = previous.replace(to).filter(|from| *from != to)
            {
                switches.push(Switch { at: step.start_time, kind, from: from.clone(), to: to.clone() });
            }
        }
    }
    switches
}
