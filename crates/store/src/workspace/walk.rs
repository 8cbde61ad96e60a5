//! Walks folders once, noting source files and the folders that look like project roots.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::layout::{self, Language};
use super::markers;
use crate::config::worktree_of;

#[derive(Default)]
pub struct Survey {
    /// A map, since walks may overlap and no file counts twice.
    pub sources: HashMap<PathBuf, Language>,
    pub harmonyos: BTreeSet<PathBuf>,
    pub gradle: BTreeSet<PathBuf>,
    pub manifests: Vec<PathBuf>,
    pub gradle_scripts: Vec<PathBuf>,
    /// How many more entries may be visited; `None` once the walk was cut off.
    allowance: Option<usize>,
}

impl Survey {
    pub fn new(max_entries: usize) -> Self {
        Self { allowance: Some(max_entries), ..Self::default() }
    }

    pub fn is_complete(&self) -> bool {
        self.allowance.is_some()
    }

    /// Follows no link and skips what is hidden or ignored.
    pub fn walk(&mut self, top: &Path) {
        // A project's own `.gitignore` holds even without git, but those of folders above it then don't.
        let is_in_git = worktree_of(top).is_some();
        let mut builder = WalkBuilder::new(top);
        builder.require_git(is_in_git).parents(is_in_git).git_global(false).filter_entry(is_worth_entering);
        for entry in builder.build().flatten() {
            self.allowance = self.allowance.and_then(|left| left.checked_sub(1));
            if self.allowance.is_none() {
                return;
            }
            self.note(entry);
        }
    }

    fn note(&mut self, entry: DirEntry) {
        let (Some(name), Some(folder)) =
            (entry.file_name().to_str(), entry.path().parent().filter(|_| entry.depth() > 0))
        else {
            return;
        };
        if matches!(name, "AppScope" | "hvigor") && markers::is_harmonyos(folder) {
            self.harmonyos.insert(folder.into());
        } else if markers::GRADLE_MARKERS.contains(&name) {
            self.gradle.insert(folder.into());
        } else if matches!(name, "build.gradle" | "build.gradle.kts") {
            self.gradle_scripts.push(entry.path().into());
        } else if let Some(language) =
            Language::of(name).filter(|_| entry.file_type().is_some_and(|kind| kind.is_file()))
        {
            if name == layout::MANIFEST {
                self.manifests.push(entry.path().into());
            }
            self.sources.insert(entry.into_path(), language);
        }
    }
}

fn is_worth_entering(entry: &DirEntry) -> bool {
    match entry.file_name().to_str() {
        _ if entry.depth() == 0 => true,
        Some("node_modules" | "oh_modules" | "buildSrc" | "build-logic") => false,
        // Inside sources, `build` is a package like any other.
        Some("build") => entry.path().ancestors().take(entry.depth()).any(|folder| folder.ends_with("src")),
        _ => true,
    }
}
