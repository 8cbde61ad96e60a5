//! Loads the tree that a snapshot is the checkpoint of.

use metrics_core::snapshot::{FORMAT_VERSION, MetricsOutput};
use metrics_core::tree::{LogPosition, Tree};

use crate::disk::Disk;
use crate::files::Stamp;
use crate::snapshot_file::ReadError;

/// A tree, and the versions of the two files that it goes on from.
#[derive(Clone)]
pub struct Checkpoint {
    pub tree: Tree,
    pub position: LogPosition,
    /// `None` when there was no snapshot.
    pub stamp: Option<Stamp>,
}

impl Checkpoint {
    pub fn empty(session: &str) -> Self {
        Self { tree: Tree::new(session), position: LogPosition::default(), stamp: None }
    }

    /// `None` when there is no snapshot.
    pub fn load(disk: &dyn Disk, session: &str) -> Result<Option<Self>, ReadError> {
        if disk.snapshot_stamp().is_none() {
            return Ok(None);
        }
        let (snapshot, stamp) = disk.read_snapshot()?;
        let checkpoint = Self::of(snapshot, stamp)?;
        if checkpoint.tree.ledger.root == session { Ok(Some(checkpoint)) } else { Err(mismatch()) }
    }

    pub fn of(snapshot: MetricsOutput, stamp: Stamp) -> Result<Self, ReadError> {
        if snapshot.header.format_version > FORMAT_VERSION {
            return Err(ReadError::Newer);
        }
        let (tree, position) = Tree::restore(snapshot).ok_or_else(mismatch)?;
        Ok(Self { tree, position, stamp: Some(stamp) })
    }
}

fn mismatch() -> ReadError {
    ReadError::Damaged("its state is missing or doesn't match the rest".into())
}
