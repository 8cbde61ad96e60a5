//! Loads the tree that a snapshot is the checkpoint of.

use std::path::Path;

use serde::Deserialize;

use super::files::Stamp;
use super::snapshot_file::{self, ReadError};
use metrics_core::tree::{STATE_VERSION, Tree};

pub struct Checkpoint {
    pub tree: Tree,
    /// How many bytes of the event log the tree holds.
    pub log_offset: u64,
    pub stamp: Stamp,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// `None` when there is no snapshot at `path`.
pub fn load(path: &Path, session: &str) -> Result<Option<Checkpoint>, ReadError> {
    if Stamp::at(path).is_none() {
        return Ok(None);
    }
    let (snapshot, stamp) = snapshot_file::read(path)?;
    let version = snapshot.state.as_ref().and_then(|state| serde_json::from_str::<Versioned>(state.get()).ok());
    if version.is_some_and(|state| state.version > STATE_VERSION) {
        return Err(ReadError::Newer);
    }
    match Tree::restore(snapshot) {
        Some((tree, log_offset)) if tree.ledger.root == session => Ok(Some(Checkpoint { tree, log_offset, stamp })),
        _ => Err(ReadError::Damaged("its state is missing or doesn't match the rest".into())),
    }
}
