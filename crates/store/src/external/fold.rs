//! Builds the ledger of one tree from its records, with a limit on how much text it keeps.

use std::collections::HashSet;
use std::io;

use serde_json::Value;

use metrics_core::fact::{Change, Detail, Fact, RecorderChange, Settings, StepChange, TextEdit, ToolChange};
use metrics_core::ledger::Ledger;
use metrics_core::mask::FactRedactor;
use metrics_core::snapshot::Notice;
use metrics_core::source::opencode::guests;
use metrics_core::source::transcript::{Format, Retelling};

/// Once this much text has been kept, the rest of a transcript gives figures only, which bounds memory.
const TEXT_BUDGET: usize = 48 << 20;
/// The most that the ledger keeps of a call's input or output.
const KEPT_PER_CALL: usize = 2048;
/// About what a parsed JSON value takes, whatever it holds.
const BYTES_PER_VALUE: usize = 64;

/// `retell` gives the records of the sessions in `ids`, whose first is the root.
pub fn fold(
    format: &Format,
    ids: &[&str],
    settings: Settings,
    retell: impl FnOnce(&mut Retelling) -> io::Result<()>,
) -> io::Result<Ledger> {
    let mut ledger = Ledger::new(ids[0]);
    ledger.settings = Settings { source: format.name.into(), imported: true, external_tools: None, ..settings };
    let (mut kept, mut redactor) = (0, ledger.settings.redact.then(FactRedactor::default));
    let mut apply = |fact: Fact| {
        if ledger.settings.detail != Detail::Figures {
            kept += text_size(&fact);
            if kept > TEXT_BUDGET {
                ledger.settings.detail = Detail::Figures;
                note(&mut ledger, Notice::TextLeftOut { kept_mebibytes: TEXT_BUDGET as u64 >> 20 });
            }
        }
        match &mut redactor {
            Some(redactor) => redactor.apply(fact, &mut ledger),
            None => ledger.apply(fact, ""),
        }
        ledger.disk_reads.clear();
    };
    let mut retelling = Retelling::new(format, &mut apply);
    retell(&mut retelling)?;
    retelling.end_tree();
    let ids: HashSet<&str> = ids.iter().copied().collect();
    let missing: Vec<String> =
        ledger.sessions.keys().filter(|id| !ids.contains(id.as_str()) && !guests::is_guest(id)).cloned().collect();
    for id in missing {
        let notice = if ledger.sessions[&id].steps.is_empty() {
            Notice::SubagentMissing { session_id: id }
        } else {
            Notice::SubagentsInPart
        };
        note(&mut ledger, notice);
    }
    Ok(ledger)
}

fn text_size(fact: &Fact) -> usize {
    match &fact.change {
        Change::Prompt(prompt) => prompt.part.as_ref().map_or(0, |(_, text)| text.len()),
        Change::Step(_, StepChange::Text { edit: TextEdit::Final(text), .. }) => text.len(),
        Change::Step(_, StepChange::Tool(_, ToolChange::Ended(result))) => result.text.len().min(KEPT_PER_CALL),
        Change::Step(_, StepChange::Tool(_, ToolChange::Started { input, .. })) => input_size(input),
        _ => 0,
    }
}

fn input_size(input: &Value) -> usize {
    BYTES_PER_VALUE
        + match input {
            Value::String(text) => text.len().min(KEPT_PER_CALL),
            Value::Array(items) => items.iter().map(input_size).sum(),
            Value::Object(members) => members.iter().map(|(key, member)| key.len() + input_size(member)).sum(),
            _ => 0,
        }
}

fn note(ledger: &mut Ledger, notice: Notice) {
    let change = Change::Recorder(RecorderChange::Noticed(notice));
    ledger.apply(Fact { session: ledger.root.clone(), at: 0, change }, "");
}
