//! Counts the lines of code on disk around a session. It only reads.

mod layout;
mod markers;
mod projects;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use self::layout::Language;
use self::walk::Survey;
use crate::config::{Environment, worktree_of};
use crate::files::Stamp;
use metrics_core::ledger::Touched;
use metrics_core::snapshot::{CodeRoot, LineCounts, Millis, RootKind};

pub const MAX_ENTRIES: usize = 200_000;

/// Remembers each file's count, so that the next scan rereads only what changed.
#[derive(Default)]
pub struct Scanner {
    known: HashMap<PathBuf, (Stamp, u64)>,
    /// The projects that the last scan came across.
    projects: BTreeSet<PathBuf>,
}

pub struct Scope<'a> {
    pub directory: &'a Path,
    pub touched: &'a Touched,
    pub environment: &'a Environment,
    pub max_entries: usize,
}

impl Scanner {
    /// Whether the files that tools touched lead to a project that the last scan didn't see. It walks nothing.
    pub fn has_new_projects(&self, scope: &Scope) -> bool {
        fs::canonicalize(scope.directory)
            .is_ok_and(|directory| !projects::touched(&directory, scope).is_subset(&self.projects))
    }

    pub fn scan(&mut self, scope: &Scope, now: Millis) -> LineCounts {
        let Ok(directory) = fs::canonicalize(scope.directory) else { return LineCounts::default() };
        let mut survey = Survey::new(scope.max_entries);
        // Searching a home folder is slow, and on macOS it sets off privacy prompts.
        let holds_home = fs::canonicalize(&scope.environment.home).is_ok_and(|home| home.starts_with(&directory));
        let is_searched = !holds_home || markers::is_harmonyos(&directory) || markers::is_gradle(&directory);
        if is_searched {
            survey.walk(&directory);
        }
        for root in projects::touched(&directory, scope) {
            if !survey.harmonyos.contains(&root) && !survey.gradle.contains(&root) {
                survey.walk(&root);
            }
        }
        self.projects = &survey.harmonyos | &survey.gradle;
        let mut roots: BTreeMap<PathBuf, Vec<(RootKind, u64)>> = BTreeMap::new();
        let mut add_root = |path: &Path, kind| roots.entry(path.into()).or_default().push((kind, 0));
        survey.harmonyos.iter().for_each(|root| add_root(root, RootKind::HarmonyOs));
        survey
            .gradle
            .iter()
            .filter(|root| projects::is_android(root, &survey))
            .for_each(|root| add_root(root, RootKind::Android));
        if survey.harmonyos.is_empty() && is_searched && worktree_of(&directory).is_some() {
            add_root(&directory, RootKind::Other);
        }
        let mut counts = LineCounts {
            scanned_at: Some(now),
            complete: is_searched && survey.is_complete(),
            ..LineCounts::default()
        };
        let mut known = HashMap::with_capacity(self.known.len());
        for (path, language) in survey.sources {
            let owner = path.ancestors().skip(1).find_map(|root| {
                Some((root, roots.get(root)?.iter().position(|(kind, _)| language.belongs_in(*kind))?))
            });
            let Some((root, index)) = owner else { continue };
            let Some((kind, total)) = roots.get_mut(root).map(|kinds| &mut kinds[index]) else { continue };
            if layout::is_business_code(*kind, root, &path, language)
                && let Some((stamp, lines)) = self.count(&path)
            {
                *total += lines;
                *language.total(&mut counts) += lines;
                known.insert(path, (stamp, lines));
            }
        }
        self.known = known;
        counts.business_code_lines =
            counts.ets_lines + counts.ts_lines + counts.js_lines + counts.c_lines + counts.cpp_lines;
        for (path, kinds) in roots {
            let kinds = kinds.into_iter().filter(|&(kind, lines)| kind != RootKind::Other || lines > 0);
            counts.roots.extend(kinds.map(|(kind, lines)| CodeRoot { path: plain(&path), kind, lines }));
        }
        counts
    }

    /// `None` for a file that can't be read.
    fn count(&self, path: &Path) -> Option<(Stamp, u64)> {
        let stamp = Stamp::at(path)?;
        self.known
            .get(path)
            .copied()
            .filter(|(known, _)| *known == stamp)
            .or_else(|| Some((stamp, count_lines(path).ok()?)))
    }
}

impl Language {
    fn total(self, counts: &mut LineCounts) -> &mut u64 {
        match self {
            Self::Ets => &mut counts.ets_lines,
            Self::Ts => &mut counts.ts_lines,
            Self::Js => &mut counts.js_lines,
            Self::C => &mut counts.c_lines,
            Self::Cpp => &mut counts.cpp_lines,
            Self::Kotlin => &mut counts.android.kotlin_lines,
            Self::Java => &mut counts.android.java_lines,
            Self::Xml => &mut counts.android.xml_lines,
        }
    }
}

/// Physical lines, an unterminated last one included.
fn count_lines(path: &Path) -> io::Result<u64> {
    let mut reader = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?);
    let (mut buffer, mut lines, mut last) = ([0; 16 * 1024], 0, b'\n');
    loop {
        let length = reader.read(&mut buffer)?;
        let Some(&end) = buffer[..length].last() else { return Ok(lines + u64::from(last != b'\n')) };
        lines += memchr::memchr_iter(b'\n', &buffer[..length]).count() as u64;
        last = end;
    }
}

/// A canonical path without the prefix that Windows puts on those.
pub fn plain(path: &Path) -> String {
    let text = path.to_string_lossy();
    text.strip_prefix(r"\\?\UNC\")
        .map_or_else(|| text.trim_start_matches(r"\\?\").into(), |share| format!(r"\\{share}"))
}
