//! The slow things that a recording has done for it, on any thread.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use metrics_core::ledger::Ledger;
use metrics_core::snapshot::{MetricsOutput, Notice};
use metrics_core::tree::Line;
use metrics_store::checkpoint::Checkpoint;
use metrics_store::disk::Disk;
use metrics_store::files::Stamp;
use metrics_store::journal;
use metrics_store::live::Live;
use metrics_store::snapshot_file::{ReadError, Written};

use crate::panics;

pub enum Job {
    Load(Load),
    WriteSnapshot(Box<Checkpoint>),
    WriteLive(Box<Ledger>, u64),
}

pub struct Load {
    pub root: String,
    pub recorder: String,
    /// It stops at this line of ours. Those from there on are applied from memory, and may ask for disk reads.
    pub first_unseen: u64,
}

pub enum Done {
    Loaded(io::Result<Box<Loaded>>),
    /// `None` when another writer's snapshot was in the way.
    WroteSnapshot(io::Result<Option<(Stamp, Box<MetricsOutput>)>>),
    WroteLive,
}

pub struct Loaded {
    pub checkpoint: Checkpoint,
    /// The log had lines that the snapshot lacks.
    pub is_ahead: bool,
    pub is_from_newer_release: bool,
    pub warning: Option<Notice>,
}

impl Job {
    pub fn run(self, disk: &dyn Disk) -> Done {
        match self {
            Self::Load(load) => Done::Loaded(contain(|| load.run(disk).map(Box::new))),
            Self::WriteSnapshot(checkpoint) => Done::WroteSnapshot(contain(|| write_snapshot(*checkpoint, disk))),
            Self::WriteLive(ledger, log_offset) => {
                // Readers do without it, and the snapshot's write reports what is wrong with the folder.
                let _ = contain(|| disk.write_live(&Live::of(*ledger, log_offset)));
                Done::WroteLive
            }
        }
    }
}

impl Load {
    fn run(&self, disk: &dyn Disk) -> io::Result<Loaded> {
        let (mut is_from_newer_release, mut warning) = (false, None);
        let stored = match Checkpoint::load(disk, &self.root) {
            Ok(stored) => stored,
            Err(ReadError::Io(error)) => return Err(error),
            Err(ReadError::Damaged(problem)) => {
                warning =
                    Some(Notice::FileSetAside { path: disk.set_snapshot_aside()?.display().to_string(), problem });
                None
            }
            Err(ReadError::Newer) => {
                is_from_newer_release = true;
                None
            }
        };
        let mut checkpoint = stored.unwrap_or_else(|| Checkpoint::empty(&self.root));
        let is_unseen = |line: &Line| line.by == self.recorder && line.number >= Some(self.first_unseen);
        let is_ahead = journal::catch_up_until(disk, &mut checkpoint.tree, &mut checkpoint.position, &is_unseen)?;
        Ok(Loaded { checkpoint, is_ahead, is_from_newer_release, warning })
    }
}

fn write_snapshot(checkpoint: Checkpoint, disk: &dyn Disk) -> io::Result<Option<(Stamp, Box<MetricsOutput>)>> {
    let is_resting = !checkpoint.tree.ledger.is_working();
    let snapshot = checkpoint.tree.into_snapshot(checkpoint.position);
    let Written::Done(stamp) = disk.write_snapshot(&snapshot, checkpoint.stamp)? else { return Ok(None) };
    if is_resting {
        disk.remove_live();
    }
    Ok(Some((stamp, Box::new(snapshot))))
}

fn contain<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(io::Error::other(panics::last())))
}
