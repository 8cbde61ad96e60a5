//! Where sessions are stored, and under which names.

use std::path::{Path, PathBuf};

/// The folders that sessions are stored in.
#[derive(Clone, Debug, PartialEq)]
pub struct Folders {
    pub metrics: PathBuf,
    pub events: PathBuf,
}

impl Folders {
    /// The default layout, given its snapshot folder.
    pub fn around(metrics: &Path) -> Self {
        Self { metrics: metrics.into(), events: metrics.with_file_name("events") }
    }

    pub fn snapshot(&self, session: &str) -> PathBuf {
        self.metrics.join(format!("{session}.json"))
    }

    pub fn live(&self, session: &str) -> PathBuf {
        self.metrics.join(".live").join(format!("{session}.live"))
    }

    pub fn event_log(&self, session: &str) -> PathBuf {
        self.events.join(format!("{session}.log"))
    }
}

/// Holds locks and unfinished files, out of sight of whoever lists the snapshots.
pub(crate) fn work_folder(metrics: &Path) -> PathBuf {
    metrics.join(".work")
}

/// Whether a session id can be a file name on every platform.
pub fn is_safe_name(id: &str) -> bool {
    let stem = id.split('.').next().unwrap_or(id).to_ascii_uppercase();
    let is_numbered_device = stem.len() == 4
        && (stem.starts_with("COM") || stem.starts_with("LPT"))
        && stem.ends_with(|last: char| last.is_ascii_digit());
    let is_device = is_numbered_device || ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str());
    !stem.is_empty()
        && id.len() <= 160
        && !is_device
        && id.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character))
}
