//! Disk work that the ledger asks for. The results come back as Facts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::command::agents::Launch;
use crate::snapshot::Millis;

/// Bounds the state of a session that wanders over a whole disk.
const MAX_TOUCHED: usize = 1000;

#[derive(Clone, Debug)]
pub enum DiskRead {
    /// Count the lines of code.
    Scan,
    /// Count them if the files that tools have read lead to a project that was not counted.
    ScanNewProjects,
    ReadBuildLog {
        session: String,
        step: String,
        call: String,
        path: String,
    },
    /// Note how another agent's session folders look before it runs.
    WatchAgent(ExternalCall),
    AttributeAgent {
        call: ExternalCall,
        ended: Millis,
        output: String,
    },
}

/// A tool call that runs another agent.
#[derive(Clone, Debug)]
pub struct ExternalCall {
    pub run_id: String,
    pub call_id: String,
    pub started: Millis,
    pub launch: Launch,
    pub workdir: Option<String>,
}

/// Folders in which tools read or wrote files, as the tools spelled them. They lead to projects elsewhere on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Touched {
    pub read: BTreeSet<String>,
    pub written: BTreeSet<String>,
}

/// How the code on disk may differ from what was last counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum CodeChange {
    None,
    ReadElsewhere,
    #[default]
    Written,
}

impl Ledger {
    pub(super) fn count_lines_if_changed(&mut self) {
        match std::mem::replace(&mut self.code_change, CodeChange::None) {
            CodeChange::None => {}
            CodeChange::ReadElsewhere => self.disk_reads.push(DiskRead::ScanNewProjects),
            CodeChange::Written => self.disk_reads.push(DiskRead::Scan),
        }
    }

    pub(super) fn note_read(&mut self, path: &str) {
        if insert(&mut self.touched.read, path) {
            self.code_change = self.code_change.max(CodeChange::ReadElsewhere);
        }
    }
}

impl Touched {
    pub(super) fn note_written(&mut self, path: &str) {
        insert(&mut self.written, path);
    }
}

/// Returns whether the folder is new.
fn insert(folders: &mut BTreeSet<String>, path: &str) -> bool {
    // Everything under a module's `src` leads to the same project, so one entry does for all of it.
    let module_end = ["/src/", "\\src\\"].iter().filter_map(|marker| path.rfind(marker)).max();
    let folder = &path[..module_end.or_else(|| path.rfind(['/', '\\'])).unwrap_or(0)];
    folders.len() < MAX_TOUCHED && folder.len() < 4096 && folders.insert(folder.into())
}
