//! Brings a checkpoint up to the last logged event, as a reader or a prune needs it.

use std::io::{self, Read, Seek, SeekFrom};

use metrics_core::source::opencode::recorder_event;

use crate::checkpoint::Checkpoint;
use crate::disk::Disk;
use crate::journal;
use crate::snapshot_file::{ReadError, Written};

/// Takes in the rest of the log, and ends the work that dead recorders left open. Returns whether there was any.
pub fn recover(disk: &dyn Disk, Checkpoint { tree, position, .. }: &mut Checkpoint) -> io::Result<bool> {
    let mut abandoned = None;
    // A recorder lets go of its lock once its work is over, so a free lock counts only if nothing came since.
    while journal::catch_up(disk, tree, position)? || abandoned.is_none() {
        abandoned = tree.ledger.abandoned_work(|recorder| !disk.is_alive(recorder));
        if abandoned.is_none() {
            break;
        }
    }
    for change in abandoned.as_ref().and_then(|_| disk.last_alive()).iter().chain(&abandoned) {
        tree.apply(&recorder_event(&tree.ledger.root, change), tree.ledger.last_work.unwrap_or(0), "");
    }
    Ok(abandoned.is_some())
}

/// Deletes a session's log once its snapshot holds all of it. Returns false, and keeps it, if the session works.
pub fn prune_log(disk: &dyn Disk, session: &str) -> io::Result<bool> {
    let Some(mut log) = disk.open_log()? else { return Ok(true) };
    let (loaded, is_damaged) = match Checkpoint::load(disk, session) {
        Err(ReadError::Damaged(_)) => (None, true),
        loaded => (loaded.map_err(|error| io::Error::other(format!("its snapshot can't be read: {error}")))?, false),
    };
    let mut checkpoint = loaded.unwrap_or_else(|| Checkpoint::empty(session));
    let before = checkpoint.position;
    let was_abandoned = recover(disk, &mut checkpoint)?;
    let Checkpoint { tree, position, stamp } = checkpoint;
    if tree.ledger.is_working() {
        return Ok(false);
    }
    if was_abandoned || position != before {
        let snapshot = tree.into_snapshot(position);
        if is_damaged {
            // One that lacks only its state may hold more than a log that was pruned before.
            if disk.read_snapshot().is_ok_and(|(stored, _)| stored.totals.steps > snapshot.totals.steps) {
                return Err(io::Error::other("its snapshot has no usable state, and more steps than the log"));
            }
            disk.set_snapshot_aside()?;
        }
        if let Written::MovedOn = disk.write_snapshot(&snapshot, stamp)? {
            return Ok(false);
        }
    }
    disk.remove_log()?;
    disk.remove_live();
    // Recorders append without a lock. One that does so from here on finds its lines gone, and writes them again.
    let mut late = Vec::new();
    log.seek(SeekFrom::Start(position.offset))?;
    log.read_to_end(&mut late)?;
    if late.trim_ascii_start().contains(&b'\n') {
        journal::append(disk, late.trim_ascii_start())?.result?;
        return Ok(false);
    }
    Ok(true)
}
