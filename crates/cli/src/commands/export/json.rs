//! The snapshot as JSON, plus the output of `why --json`. With text, it adds the tool inputs and outputs in full.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::stream::{write_list, write_members, write_value};
use crate::share::{Shared, Uncut};
use crate::view::{text, why};
use metrics_core::snapshot::MetricsOutput;
use metrics_core::tree::{Side, TextPlace};
use metrics_store::snapshot_file;

pub fn write(Shared { run, explanation }: &Shared, uncut: Option<&Uncut>, out: &mut dyn Write) -> io::Result<()> {
    let mut bytes = Vec::new();
    snapshot_file::serialise(&run.snapshot, &mut bytes)?;
    let snapshot = String::from_utf8_lossy(&bytes);
    let members = snapshot.trim_end().strip_suffix('}').unwrap_or(&snapshot).trim_end();
    let members = format!("{members},\n\"why\":{}", why::as_json(&run.snapshot, explanation));
    out.write_all(text::inert_json(&members).as_bytes())?;
    if let Some(uncut) = uncut {
        out.write_all(b",\n\"uncut\":")?;
        write_uncut(&run.snapshot, uncut, out)?;
    }
    out.write_all(b"\n}\n")
}

fn write_uncut(snapshot: &MetricsOutput, uncut: &Uncut, out: &mut dyn Write) -> io::Result<()> {
    write_members(&json!({ "stillCut": uncut.still_cut(), "cause": uncut.cause(), "note": uncut.note() }), out)?;
    let calls = snapshot.all_steps().enumerate().flat_map(|(position, (session, step))| {
        step.tools.iter().enumerate().filter_map(move |(index, call)| {
            let ids = json!({ "sessionId": session, "stepId": step.id, "callId": call.call_id });
            texts(uncut, position, index).transpose().map(|texts| (ids, texts))
        })
    });
    write_list("calls", calls, out, |(mut entry, texts), out| {
        texts?.into_iter().for_each(|(key, value)| entry[key] = value);
        write_value(&entry, out)
    })?;
    out.write_all(b"}")
}

/// `None` for a call that the snapshot holds whole.
fn texts(uncut: &Uncut, step: usize, call: usize) -> io::Result<Option<Map<String, Value>>> {
    let (mut members, mut still_cut) = (Map::new(), Vec::new());
    for (name, side) in [("input", Side::Input), ("output", Side::Output)] {
        let place = TextPlace { step, call, side };
        members.extend(uncut.text(place)?.map(|text| (name.into(), text)));
        still_cut.extend(uncut.is_still_cut(place).then_some(name));
    }
    if members.is_empty() && still_cut.is_empty() {
        return Ok(None);
    }
    members.insert("stillCut".into(), still_cut.into());
    Ok(Some(members))
}
