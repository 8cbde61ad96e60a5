//! Labels given to a run afterwards. They have a file of their own, which no recorder, import or prune touches.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::{files, lock, snapshot_file, work_folder};
use metrics_core::labels::Labels;

const FOLDER: &str = ".labels";

/// The labels of the run whose snapshot is, or will be, at `snapshot`.
pub fn read(snapshot: &Path) -> io::Result<Labels> {
    match snapshot_file::read_text(&path(snapshot)) {
        Ok((text, _)) => Ok(serde_json::from_str(&text)?),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Labels::default()),
        Err(error) => Err(error),
    }
}

/// Adds `labels` to the run's. A file that can't be understood is set aside first.
pub fn add(labels: &Labels, snapshot: &Path) -> io::Result<()> {
    let (metrics, destination) = (snapshot.parent().unwrap_or(Path::new(".")), path(snapshot));
    let folder = metrics.join(FOLDER);
    files::create_folder(&folder)?;
    let file = files::temporary(&folder, ".")?;
    // Two scorers may label one run at once.
    let _turn = lock::take_turn(&work_folder(metrics))?;
    let earlier = read(snapshot).or_else(|_| files::set_aside(&destination).map(|_| Labels::default()))?;
    let all = earlier.clone().then(labels.clone());
    // The file's time tells a nightly load that the run has changed.
    if all == earlier {
        return Ok(());
    }
    serde_json::to_writer(file.as_file(), &all)?;
    file.as_file().sync_data()?;
    files::move_into_place(file.into_temp_path(), &destination)
}

/// No `.json`, so that nobody who collects snapshots takes it for one.
pub fn path(snapshot: &Path) -> PathBuf {
    snapshot.with_file_name(FOLDER).join(snapshot.file_name().unwrap_or_default()).with_extension("labels")
}
