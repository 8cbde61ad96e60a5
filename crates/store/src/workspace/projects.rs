//! Picks the projects whose code counts.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Scope;
use super::markers::{is_gradle, is_harmonyos};
use super::walk::Survey;

/// Gradle builds other things too: it takes a manifest or an Android plugin.
pub fn is_android(root: &Path, survey: &Survey) -> bool {
    let is_own = |file: &&PathBuf| file.ancestors().find(|folder| survey.gradle.contains(*folder)) == Some(root);
    let applies_plugin = |script: &PathBuf| {
        let text = script.is_file().then(|| fs::read(script).ok()).flatten().unwrap_or_default();
        ["com.android.", "plugins.android."].iter().any(|mark| memchr::memmem::find(&text, mark.as_bytes()).is_some())
    };
    survey.manifests.iter().any(|file| is_own(&file)) || survey.gradle_scripts.iter().filter(is_own).any(applies_plugin)
}

/// Gradle projects in which tools read, and HarmonyOS projects in which they wrote.
pub fn touched(directory: &Path, scope: &Scope) -> BTreeSet<PathBuf> {
    let root_of = |folder: &String, is_root: fn(&Path) -> bool| {
        let folder = fs::canonicalize(scope.environment.resolve(folder, Path::new(&super::plain(directory)))).ok()?;
        folder.ancestors().find(|folder| is_root(folder)).map(Path::to_owned)
    };
    let read = scope.touched.read.iter().filter_map(|folder| root_of(folder, is_gradle));
    read.chain(scope.touched.written.iter().filter_map(|folder| root_of(folder, is_harmonyos))).collect()
}
