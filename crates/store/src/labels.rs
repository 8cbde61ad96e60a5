//! Labels given to a run afterwards. They have a file of their own, which no recorder, import or prune touches.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{files, lock, snapshot_file, work_folder};
use metrics_core::snapshot::Header;

/// What to lay over a header. An empty text takes a label away.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub tags: BTreeMap<String, String>,
}

impl Labels {
    /// The labels of the run whose snapshot is, or will be, at `snapshot`.
    pub fn read(snapshot: &Path) -> io::Result<Self> {
        match snapshot_file::read_text(&path(snapshot)) {
            Ok((text, _)) => Ok(serde_json::from_str(&text)?),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Self::default()),
            Err(error) => Err(error),
        }
    }

    /// Adds these to the run's labels. A file that can't be understood is set aside first.
    pub fn add_to(&self, snapshot: &Path) -> io::Result<()> {
        let (metrics, destination) = (snapshot.parent().unwrap_or(Path::new(".")), path(snapshot));
        // Two scorers may label one run at once.
        let _turn = lock::take_turn(&work_folder(metrics))?;
        let mut all = Self::read(snapshot).or_else(|_| files::set_aside(&destination).map(|_| Self::default()))?;
        all.batch = self.batch.clone().or(all.batch);
        all.job = self.job.clone().or(all.job);
        all.tags.extend(self.tags.clone());
        let folder = metrics.join(FOLDER);
        files::create_folder(&folder)?;
        let file = files::temporary(&folder, ".")?;
        serde_json::to_writer(file.as_file(), &all)?;
        file.as_file().sync_data()?;
        files::move_into_place(file.into_temp_path(), &destination)
    }

    pub fn lay_over(self, header: &mut Header) {
        for (own, given) in [(&mut header.batch, self.batch), (&mut header.job, self.job)] {
            if let Some(given) = given {
                *own = Some(given).filter(|text| !text.is_empty());
            }
        }
        header.tags.extend(self.tags);
        header.tags.retain(|_, value| !value.is_empty());
    }
}

const FOLDER: &str = ".labels";

/// No `.json`, so that nobody who collects snapshots takes it for one.
pub fn path(snapshot: &Path) -> PathBuf {
    snapshot.with_file_name(FOLDER).join(snapshot.file_name().unwrap_or_default()).with_extension("labels")
}
