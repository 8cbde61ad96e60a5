//! Reads the small members at the start of a snapshot and the log's position at its end, and nothing between.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use metrics_core::tree::LogPosition;
use serde::{Deserialize, Serialize};

use metrics_core::snapshot::{Activity, Digest, Header, MetricsOutput, SCHEMA_VERSION, Status, Totals};

/// Far more than any header needs; a file laid out differently is given up on here.
const MAX_HEAD_BYTES: u64 = 1 << 20;

/// What a listing needs of a snapshot.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    schema_version: u32,
    pub header: Header,
    pub status: Status,
    pub activity: Vec<Activity>,
    pub totals: Totals,
    pub digest: Digest,
}

impl Head {
    pub fn of(snapshot: &MetricsOutput) -> Self {
        Self {
            schema_version: snapshot.schema_version,
            header: snapshot.header.clone(),
            status: snapshot.status,
            activity: snapshot.activity.clone(),
            totals: snapshot.totals.clone(),
            digest: snapshot.digest.clone(),
        }
    }

    /// The head as it is stored, and how far into the log the snapshot reaches. `None` unless the file is whole and laid
    /// out as we write it.
    pub fn read(path: &Path) -> Option<(Self, LogPosition)> {
        let mut file = File::open(path).ok()?;
        let mut reader = BufReader::with_capacity(4096, file.by_ref().take(MAX_HEAD_BYTES));
        let mut text = String::new();
        loop {
            let start = text.len();
            reader.read_line(&mut text).ok().filter(|&length| length > 0)?;
            if text[start..].starts_with("\"digest\":") {
                break;
            }
        }
        let head: Self = serde_json::from_str(&format!("{}}}", text.strip_suffix(",\n")?)).ok()?;
        let mut tail = [0; 96];
        file.seek(SeekFrom::End(-96)).and_then(|_| file.read_exact(&mut tail)).ok()?;
        let tail = String::from_utf8_lossy(&tail);
        let (before, offset) = tail.strip_suffix("}\n}\n")?.rsplit_once(",\"logOffset\":")?;
        let mark = before.rsplit_once("\"logMark\":").and_then(|(_, mark)| serde_json::from_str(mark).ok());
        let position = LogPosition { offset: offset.parse().ok()?, mark };
        head.is_current().then_some((head, position))
    }

    pub(crate) fn is_current(&self) -> bool {
        self.schema_version == SCHEMA_VERSION
    }
}
