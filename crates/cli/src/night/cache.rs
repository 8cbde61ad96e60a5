//! Keeps studies beside the snapshots, so that a summary of a year reads only the runs that are new.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::clock;
use crate::context::Context;
use metrics_core::digest;
use metrics_store::files::Stamp;
use metrics_store::runs::Entry;

const NAME: &str = "summaries";
/// Reading less than this again is too quick to be worth writing into someone's folder.
const WORTHWHILE_BYTES: u64 = 20_000_000;
/// What opening a file takes, as the bytes that could be read in that time.
const BYTES_PER_FILE: u64 = 50_000;

pub struct Cache {
    folders: HashMap<PathBuf, Folder>,
}

#[derive(Default, Serialize, Deserialize)]
struct Folder {
    /// Of the program and the prices that the studies were made with.
    maker: String,
    /// By id: the version of the run, and its study.
    runs: HashMap<String, (String, Box<RawValue>)>,
    #[serde(skip)]
    added_bytes: u64,
}

impl Cache {
    pub fn open(context: &Context, entries: &[Entry]) -> Self {
        let program = (metrics_core::VERSION, Stamp::at(Path::new(context.launcher.addon)));
        let maker = digest::of_text(&format!("{program:?} {:?}", context.prices().own));
        let mut folders = HashMap::new();
        for metrics in entries.iter().map(folder_of) {
            if !folders.contains_key(metrics) {
                let stored =
                    metrics_store::cache::read(metrics, NAME).and_then(|text| serde_json::from_str(&text).ok());
                let folder = stored.filter(|folder: &Folder| folder.maker == maker);
                folders.insert(metrics.into(), folder.unwrap_or(Folder { maker: maker.clone(), ..Folder::default() }));
            }
        }
        Self { folders }
    }

    /// Changes with the snapshot and with the time zone. `None` for a run whose snapshot doesn't say all.
    pub fn version(entry: &Entry) -> Option<String> {
        let stamp = Stamp::at(&entry.files.snapshot).filter(|_| entry.is_settled)?;
        let offsets = [entry.head.header.start_time, entry.head.header.end_time]
            .map(|at| clock::local(at).map(|time| *time.offset()));
        Some(digest::of_text(&format!("{stamp:?} {offsets:?}")))
    }

    pub fn find<T: DeserializeOwned>(&self, entry: &Entry, version: &str) -> Option<T> {
        let (stored, study) = self.folders.get(folder_of(entry))?.runs.get(&entry.files.id)?;
        (stored == version).then(|| serde_json::from_str(study.get()).ok())?
    }

    pub fn add(&mut self, entry: &Entry, version: String, study: &impl Serialize) {
        if let (Some(folder), Ok(study)) = (self.folders.get_mut(folder_of(entry)), to_raw_value(study)) {
            folder.runs.insert(entry.files.id.clone(), (version, study));
            folder.added_bytes += Stamp::at(&entry.files.snapshot).map_or(0, |stamp| stamp.length) + BYTES_PER_FILE;
        }
    }

    /// A folder that can't be written to is only slower.
    pub fn save(self) {
        for (metrics, mut folder) in
            self.folders.into_iter().filter(|(_, folder)| folder.added_bytes >= WORTHWHILE_BYTES)
        {
            folder.runs.retain(|id, _| metrics_store::Folders::around(&metrics).snapshot(id).is_file());
            if let Ok(content) = serde_json::to_vec(&folder) {
                let _ = metrics_store::cache::write(&metrics, NAME, &content);
            }
        }
    }
}

fn folder_of(entry: &Entry) -> &Path {
    entry.files.snapshot.parent().unwrap_or(Path::new("."))
}
