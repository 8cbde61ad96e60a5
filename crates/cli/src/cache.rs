//! Keeps what was worked out from whole snapshots beside them, so that a command over a year of runs reads only those
//! that are new. The cache may be deleted at any time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::clock;
use crate::context::Context;
use metrics_core::snapshot::Header;
use metrics_core::{analysis, hash};
use metrics_store::files::Stamp;
use metrics_store::runs::Files;

/// Reading less than this again is too quick to be worth writing into someone's folder.
const WORTHWHILE_BYTES: u64 = 20_000_000;
/// Opening a file takes about as long as reading this many bytes.
const BYTES_PER_FILE: u64 = 50_000;

pub struct Cache {
    name: &'static str,
    /// A hash of the program and the prices. What others have cached is not used.
    maker: String,
    /// Each is read when it is first needed.
    folders: Mutex<HashMap<PathBuf, Folder>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Folder {
    maker: String,
    /// By id: the version of the run, and what was worked out from it.
    runs: HashMap<String, (String, Box<RawValue>)>,
    #[serde(skip)]
    added_bytes: u64,
}

impl Cache {
    pub fn open(context: &Context, name: &'static str) -> Self {
        let program = Stamp::at(Path::new(context.launcher.addon));
        let maker = hash::of_text(&format!("{program:?} {}", analysis::basis(context.prices())));
        Self { name, maker, folders: Mutex::default() }
    }

    /// Only for a run whose snapshot says all that there is to say, since nothing else is watched for changes.
    pub fn find_or_make<T: Serialize + DeserializeOwned, E>(
        &self,
        files: &Files,
        header: &Header,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let stamp = Stamp::at(&files.snapshot);
        // Which day a step belongs to depends on the time zone.
        let offsets = [header.start_time, header.end_time].map(|at| clock::local(at).map(|time| *time.offset()));
        let version = hash::of_text(&format!("{stamp:?} {offsets:?}"));
        let found = self
            .in_folder(files, |folder| folder.runs.get(&files.id).filter(|(stored, _)| *stored == version).cloned());
        if let Some(value) = found.and_then(|(_, json)| serde_json::from_str(json.get()).ok()) {
            return Ok(value);
        }
        let value = make()?;
        if let Ok(json) = to_raw_value(&value) {
            self.in_folder(files, |folder| {
                folder.runs.insert(files.id.clone(), (version, json));
                folder.added_bytes += stamp.map_or(0, |stamp| stamp.length) + BYTES_PER_FILE;
            });
        }
        Ok(value)
    }

    /// A folder that can't be written to is only slower.
    pub fn save(self) {
        let folders = self.folders.into_inner().unwrap_or_else(PoisonError::into_inner);
        for (metrics, mut folder) in folders.into_iter().filter(|(_, folder)| folder.added_bytes >= WORTHWHILE_BYTES) {
            folder.runs.retain(|id, _| metrics_store::Folders::around(&metrics).snapshot(id).is_file());
            if let Ok(content) = serde_json::to_vec(&folder) {
                let _ = metrics_store::cache::write(&metrics, self.name, &content);
            }
        }
    }

    fn in_folder<T>(&self, files: &Files, work: impl FnOnce(&mut Folder) -> T) -> T {
        let metrics = files.snapshot.parent().unwrap_or(Path::new("."));
        let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        work(folders.entry(metrics.into()).or_insert_with(|| {
            let stored =
                metrics_store::cache::read(metrics, self.name).and_then(|text| serde_json::from_str(&text).ok());
            let own = stored.filter(|folder: &Folder| folder.maker == self.maker);
            own.unwrap_or_else(|| Folder { maker: self.maker.clone(), ..Folder::default() })
        }))
    }
}
