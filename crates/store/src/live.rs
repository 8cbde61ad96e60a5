//! The small file that says how a working session stands, while its snapshot waits for its turn.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use metrics_core::analysis;
use metrics_core::ledger::Ledger;
use serde::{Deserialize, Serialize};

use crate::files;
use crate::head::Head;
use crate::writer::Writer;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Live {
    #[serde(flatten)]
    pub head: Head,
    /// Those that hear its open work. The file holds only while all of them live.
    pub recorders: BTreeSet<String>,
    /// How many bytes of the event log it covers.
    pub log_offset: u64,
}

impl Live {
    pub fn of(ledger: Ledger, log_offset: u64) -> Self {
        Self { recorders: ledger.working_recorders(), head: Head::of(&analysis::assemble(ledger)), log_offset }
    }

    pub fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok().filter(|live: &Self| live.head.is_current())
    }

    /// It is not synced: after a power cut its recorder is dead, and nobody believes it.
    pub(crate) fn write(&self, path: &Path, writer: &Writer) -> io::Result<()> {
        files::create_folder(path.parent().unwrap_or(path))?;
        writer.with_temporary(|mut file| {
            file.write_all(&serde_json::to_vec(self)?)?;
            files::move_into_place(file.into_temp_path(), path)
        })
    }
}
