//! Everything on disk: configuration, snapshots, event logs, locks, other agents' files and the code being counted.

pub mod batch;
pub mod cache;
pub mod checkpoint;
pub mod config;
pub mod disk;
pub mod external;
pub mod files;
mod folders;
pub mod head;
pub mod journal;
pub mod labels;
mod layout;
pub mod live;
pub mod lock;
pub mod plugin_log;
pub mod programs;
pub mod pruned;
pub mod pulse;
pub mod runs;
pub mod snapshot_file;
pub mod workspace;
pub mod writer;

use folders::work_folder;
pub use folders::{Folders, is_safe_name};
use metrics_core::snapshot::Millis;

pub fn now() -> Millis {
    chrono::Utc::now().timestamp_millis()
}

/// Sixteen hex digits that no other process will choose.
pub fn unique_id() -> String {
    use std::hash::BuildHasher;
    format!("{:016x}", std::hash::RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now())))
}

/// This machine's host name, unless it has none.
pub fn machine() -> Option<String> {
    Some(gethostname::gethostname().to_string_lossy().into_owned()).filter(|name| !name.is_empty())
}
