//! Reads the small members at the start of a snapshot and the log offset at its end, and nothing between.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;

use metrics_core::snapshot::{Activity, Digest, Header, MetricsOutput, SCHEMA_VERSION, Status, Totals};

/// Far more than any header needs; a file laid out differently is given up on here.
const MAX_HEAD_BYTES: u64 = 1 << 20;

/// What a listing needs of a snapshot.
#[derive(Clone, Deserialize)]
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

    /// The head and the log offset. `None` unless the file is whole and laid out as we write it.
    pub fn read(path: &Path) -> Option<(Self, u64)> {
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
        let mut tail = [0; 48];
        file.seek(SeekFrom::End(-48)).and_then(|_| file.read_exact(&mut tail)).ok()?;
        let offset =
            String::from_utf8_lossy(&tail).strip_suffix("}\n}\n")?.rsplit_once("\"logOffset\":")?.1.parse().ok()?;
        (head.schema_version == SCHEMA_VERSION).then_some((head, offset))
    }
}
