//! One run to import, wherever it is kept.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::opencode::StoredTree;
use metrics_core::fact::Settings;
use metrics_core::hosts::App;
use metrics_core::ledger::Ledger;
use metrics_core::source::transcript::{Format, opencode_export};
use metrics_store::external::{Family, Progress};
use metrics_store::files::Stamp;

pub enum Source {
    Files(Family),
    Stored(StoredTree),
}

impl Source {
    /// The root's comes first.
    pub fn ids(&self) -> Vec<&str> {
        match self {
            Self::Files(family) => family.0.iter().map(|session| session.identity.id.as_str()).collect(),
            Self::Stored(tree) => tree.ids().collect(),
        }
    }

    pub fn id(&self) -> &str {
        self.ids()[0]
    }

    pub fn directory(&self) -> Option<&str> {
        match self {
            Self::Files(family) => family.root().identity.directory.as_deref(),
            Self::Stored(tree) => tree.directory(),
        }
    }

    /// The session that the root is a subagent of, which was not found.
    pub fn lost_parent(&self) -> Option<&str> {
        match self {
            Self::Files(family) => family.root().identity.parent.as_deref(),
            Self::Stored(tree) => tree.lost_parent(),
        }
    }

    pub fn format(&self) -> &'static Format {
        match self {
            Self::Files(family) => family.root().format,
            Self::Stored(tree) => opencode_export::format_of(tree.app()),
        }
    }

    /// `None` outside the opencode family.
    pub fn app(&self) -> Option<App> {
        App::named(self.format().name)
    }

    /// The other hosts whose copies of the run are read too.
    pub fn other_apps(&self) -> BTreeSet<App> {
        match self {
            Self::Files(_) => BTreeSet::new(),
            Self::Stored(tree) => tree.other_apps().collect(),
        }
    }

    /// The root's file or store.
    pub fn path(&self) -> &Path {
        match self {
            Self::Files(family) => &family.root().path,
            Self::Stored(tree) => tree.store(),
        }
    }

    /// Its files, unless it is in a store.
    pub fn files(&self) -> Vec<&PathBuf> {
        match self {
            Self::Files(family) => family.paths().collect(),
            Self::Stored(_) => Vec::new(),
        }
    }

    /// A text that changes whenever importing the run could give a different snapshot.
    pub fn version(&self) -> String {
        match self {
            Self::Files(family) => {
                let stamps: Vec<_> = family.paths().map(|path| Stamp::at(path)).collect();
                let fork = &family.root().inheritance;
                format!("{stamps:?} {:?} {} {:?} {}", fork.origin, fork.copies.len(), fork.own_since, fork.bills.len())
            }
            Self::Stored(tree) => tree.version(),
        }
    }

    /// Reads the run into a ledger. `progress` is told how many bytes of `files` have been read.
    pub fn fold(&self, settings: Settings, progress: Progress) -> io::Result<Ledger> {
        match self {
            Self::Files(family) => family.fold(settings, &|_| u64::MAX, progress),
            Self::Stored(tree) => tree.fold(settings),
        }
    }
}
