//! Surveys Claude Code's sessions and the files beside them, to learn which lines are copies.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::transcript::Transcript;
use metrics_core::snapshot::Millis;
use metrics_core::source::transcript::claude::{self, copies};

/// File times and records' times may come from different clocks.
const CLOCK_SLACK: Millis = 60_000;

/// Sets the inheritance of each fork among `roots`.
pub fn trace(mut roots: Vec<&mut Transcript>) {
    roots.retain(|root| root.format.name == claude::NAME && root.identity.parent.is_none());
    let known: Vec<&Transcript> = roots.iter().map(|root| &**root).collect();
    let neighbours = possible_origins(&known);
    let all = || known.iter().copied().chain(&neighbours);
    let paths: HashMap<&str, &Path> = all().map(|session| (&*session.identity.id, &*session.path)).collect();
    let has_file = |session: &str, origin: &str| {
        paths.contains_key(origin) || paths[session].with_file_name(format!("{origin}.jsonl")).is_file()
    };
    let mut found = copies::inheritances(all().map(survey).collect(), has_file);
    for root in &mut roots {
        root.inheritance = found.remove(&root.identity.id).unwrap_or_default();
    }
}

/// The other sessions in the same folders that one of `known` could be a fork of. Copied lines keep their times, so an
/// origin began no later than its fork seems to, and was still written to then.
fn possible_origins(known: &[&Transcript]) -> Vec<Transcript> {
    let starts = || known.iter().filter_map(|session| session.identity.began);
    let Some((first, last)) = starts().min().zip(starts().max()) else { return Vec::new() };
    let paths: HashSet<&PathBuf> = known.iter().flat_map(|session| session.paths()).collect();
    let folders: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let mut ids: HashSet<String> = known.iter().map(|session| session.identity.id.clone()).collect();
    let was_written_since = |path: &PathBuf| {
        let written = fs::metadata(path).ok().filter(fs::Metadata::is_file).and_then(|file| file.modified().ok());
        let written = written.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        written.is_some_and(|written| written.as_millis() as Millis >= first - CLOCK_SLACK)
    };
    (folders.into_iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten())
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl") && !paths.contains(path))
        .filter(was_written_since)
        .filter_map(|path| Transcript::recognise(&path, Some(claude::NAME)).ok()?)
        .filter(|other| other.identity.parent.is_none() && other.identity.began <= Some(last))
        .filter(|other| ids.insert(other.identity.id.clone()))
        .collect()
}

fn survey(session: &Transcript) -> copies::Survey {
    let mut survey = copies::Survey::new(&session.identity.id, claude::uuid_in_name(&session.path).is_some());
    // A file that can't be read is reported when it is imported.
    let _ = session.each_line(&|_| u64::MAX, &|_| {}, &mut |line| survey.note(line));
    survey
}
