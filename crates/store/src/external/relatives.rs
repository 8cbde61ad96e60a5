//! The other files that belong with a session's: its subagents', and those in which it goes on.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::folders::files_under;
use super::transcript::Transcript;
use metrics_core::fact::Fact;
use metrics_core::source::transcript::antigravity::{self, FULL, SHORT};
use metrics_core::source::transcript::{Retelling, claude, codex};

/// The files of a session's subagents that can be found from its path or its content.
pub fn subagent_files(transcript: &Transcript) -> Vec<PathBuf> {
    match transcript.format.name {
        claude::NAME => (transcript.paths().map(|path| path.with_extension("").join("subagents")))
            .filter(|folder| folder.is_dir())
            .flat_map(|folder| files_under(&folder))
            .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
            .collect(),
        antigravity::NAME => antigravity_children(transcript),
        _ => Vec::new(),
    }
}

/// The further files and the descendants of the Codex threads in `known`. Codex files them by day, so finding them
/// takes a look at the header of every rollout in the same `sessions` folder.
pub fn codex_relatives(known: &[Transcript]) -> Vec<Transcript> {
    let threads = || known.iter().filter(|transcript| transcript.format.name == codex::NAME);
    let folders: BTreeSet<&Path> = threads()
        .filter_map(|thread| thread.path.ancestors().nth(4).filter(|folder| folder.ends_with("sessions")))
        .collect();
    let paths: HashSet<&PathBuf> = threads().map(|thread| &thread.path).collect();
    let mut others: Vec<Transcript> = (folders.into_iter().flat_map(files_under))
        .filter(|path| !paths.contains(path))
        .filter_map(|path| Transcript::recognise(&path, Some(codex::NAME)).ok()?)
        .collect();
    let mut ids: HashSet<String> = threads().map(|thread| thread.identity.id.clone()).collect();
    let mut found = Vec::new();
    loop {
        let is_related = |other: &mut Transcript| {
            ids.contains(&other.identity.id)
                || other.identity.parent.as_ref().is_some_and(|parent| ids.contains(parent))
        };
        let related: Vec<Transcript> = others.extract_if(.., is_related).collect();
        if related.is_empty() {
            return found;
        }
        ids.extend(related.iter().map(|thread| thread.identity.id.clone()));
        found.extend(related);
    }
}

/// Children don't name their parent, so only reading the parent finds them.
fn antigravity_children(transcript: &Transcript) -> Vec<PathBuf> {
    let mut children = Vec::new();
    let mut note = |fact: Fact| {
        if fact.session != transcript.identity.id {
            children.push(fact.session);
        }
    };
    let _ = transcript.retell(&|_| u64::MAX, &|_| {}, &mut Retelling::new(transcript.format, &mut note));
    let Some(brain) = antigravity::conversation_folder(&transcript.path).and_then(Path::parent) else {
        return Vec::new();
    };
    let file_of = |child: &String| {
        let (folder, logs) = (brain.join(child), brain.join(child).join(".system_generated").join("logs"));
        [logs.join(FULL), logs.join(SHORT), folder.join(SHORT)].into_iter().find(|path| path.is_file())
    };
    children.iter().filter_map(file_of).collect()
}
