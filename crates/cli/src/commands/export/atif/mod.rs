//! Harbor's Agent Trajectory Interchange Format: one trajectory per session, each subagent's inside its parent's.
//!
//! ATIF rejects keys that it doesn't know, so all of ours are under `extra`.

mod figures;
mod outline;
mod steps;

use std::io::{self, Write};

use serde_json::{Value, json};

use self::figures::known;
use self::outline::Outline;
use self::steps::Steps;
use super::stream::{write_list, write_members, write_value};
use crate::share::{Shared, Uncut};
use metrics_store::config::PACKAGE;

const VERSION: &str = "ATIF-v1.8";

/// `uncut` is `None` when the export has no text.
pub fn write(shared: &Shared, uncut: Option<&Uncut>, out: &mut dyn Write) -> io::Result<()> {
    let export = Export { shared, uncut, steps: Steps::new(shared, uncut) };
    export.write(&Outline::of(&shared.run.snapshot), out)?;
    out.write_all(b"\n")
}

struct Export<'a> {
    shared: &'a Shared,
    uncut: Option<&'a Uncut>,
    steps: Steps<'a>,
}

impl Export<'_> {
    fn write(&self, outline: &Outline, out: &mut dyn Write) -> io::Result<()> {
        write_members(&self.head(outline), out)?;
        let children = outline.children.iter().map(|child| child.id).collect();
        write_list("steps", (1..).zip(&outline.turns), out, |(number, turn), out| {
            write_value(&self.steps.tell(number, *turn, &children)?, out)
        })?;
        if !outline.children.is_empty() {
            write_list("subagent_trajectories", &outline.children, out, |child, out| self.write(child, out))?;
        }
        out.write_all(b"}")
    }

    /// All but the steps and the subagents.
    fn head(&self, outline: &Outline) -> Value {
        let header = &self.shared.run.snapshot.header;
        let (agent, model) =
            outline.subagent.map_or((&header.agent, &header.model), |subagent| (&subagent.agent, &subagent.model));
        let extra = outline.subagent.map_or_else(
            || self.about_the_run(),
            |subagent| json!({ "title": subagent.title, "status": subagent.status, "duration_ms": subagent.duration }),
        );
        known(json!({
            "schema_version": VERSION, "session_id": outline.id, "trajectory_id": outline.id,
            "agent": known(json!({
                "name": header.source, "version": header.host_version.as_deref().unwrap_or("unknown"),
                "model_name": model, "extra": known(json!({ "agent": agent })),
            })),
            "notes": outline.subagent.is_none().then(|| self.notes()),
            "final_metrics": figures::of_trajectory(self.shared, outline),
            "extra": known(extra),
        }))
    }

    fn about_the_run(&self) -> Value {
        let (run, header) = (&self.shared.run, &self.shared.run.snapshot.header);
        let warnings = &run.snapshot.diagnostics.warnings;
        json!({
            "title": header.title, "directory": header.directory, "batch": header.batch, "job": header.job,
            "tags": header.tags, "status": run.snapshot.status, "outcome": run.outcome(),
            "duration_ms": header.duration(), "forked_from": header.forked_from, "imported": header.imported,
            "with_text": self.uncut.is_some(), "still_cut": self.uncut.map(Uncut::still_cut),
            "cut_cause": self.uncut.and_then(Uncut::cause), "warnings": (!warnings.is_empty()).then_some(warnings),
            "exported_by": format!("{PACKAGE} {}", metrics_core::VERSION),
        })
    }

    fn notes(&self) -> String {
        let snapshot = &self.shared.run.snapshot;
        let notes = [
            (true, "Token and cost totals include subagents and spend outside steps, such as titles."),
            (self.uncut.is_none(), "Exported without text: messages, arguments and results are left empty."),
            (self.uncut.is_some(), "Secrets are masked, and home folders are written as ~."),
            (self.uncut.is_some() && !snapshot.header.text_recorded, "The model's own text was not recorded."),
            (snapshot.header.forked, "The session is a fork, and the history that it copied is left out."),
            (!snapshot.external_runs.is_empty(), "Other agents that tools started are in no total."),
        ];
        let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned());
        notes.chain(self.uncut.and_then(Uncut::note)).collect::<Vec<_>>().join(" ")
    }
}
