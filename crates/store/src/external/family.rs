//! A root session's file with those of its subagents, and the ledger that they fold into.

use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::fold::fold;
use super::records::Progress;
use super::transcript::Transcript;
use super::{forks, relatives};
use crate::files::Stamp;
use metrics_core::fact::Settings;
use metrics_core::ledger::Ledger;
use metrics_core::source::transcript::{Shape, antigravity};

/// The root first, and every parent before its children.
pub struct Family(pub Vec<Transcript>);

/// Sessions by format and id.
type Members = IndexMap<(&'static str, String), Transcript>;

/// Groups files into sessions and those into trees, adding the subagents' files that they lead to.
pub fn families(transcripts: Vec<Transcript>) -> Vec<Family> {
    let mut members = Members::new();
    for transcript in transcripts {
        add(&mut members, transcript);
    }
    let mut next = 0;
    while let Some((_, parent)) = members.get_index(next) {
        let (format, id) = (parent.format.name, parent.identity.id.clone());
        for path in relatives::subagent_files(parent) {
            let Ok(Some(found)) = Transcript::recognise(&path, Some(format)) else { continue };
            let child = add(&mut members, found);
            if child.identity.id != id {
                child.identity.parent.get_or_insert_with(|| id.clone());
            }
        }
        next += 1;
    }
    forks::trace(members.values_mut().collect());
    trees(&members)
}

/// Adds a file to its session. Several JSONL files of one session are read one after another, earliest first. Documents
/// and Antigravity's transcripts each hold the whole session, so only the longest is kept.
fn add(members: &mut Members, mut file: Transcript) -> &mut Transcript {
    let known = members.entry((file.format.name, file.identity.id.clone())).or_insert_with(|| file.clone());
    if known.paths().any(|path| *path == file.path) {
        return known;
    }
    let length = |file: &Transcript| Stamp::at(&file.path).map(|stamp| stamp.length);
    if file.format.shape == Shape::Document || file.format.name == antigravity::NAME {
        if length(&file) > length(known) {
            file.identity.parent = file.identity.parent.or(known.identity.parent.take());
            *known = file;
        }
    } else {
        known.join(file);
    }
    known
}

fn trees(members: &Members) -> Vec<Family> {
    let parent_of = |index: usize| {
        let child = &members[index];
        members.get_index_of(&(child.format.name, child.identity.parent.clone()?))
    };
    let mut trees: IndexMap<usize, Vec<(usize, &Transcript)>> = IndexMap::new();
    for (index, transcript) in members.values().enumerate() {
        let mut line = vec![index];
        while let Some(parent) = parent_of(line[line.len() - 1]) {
            if let Some(position) = line.iter().position(|&visited| visited == parent) {
                // If sessions name each other as parents, the one that was found first becomes the root.
                let first = (position..line.len()).min_by_key(|&position| line[position]).unwrap_or(position);
                line.truncate(first + 1);
                break;
            }
            line.push(parent);
        }
        trees.entry(line[line.len() - 1]).or_default().push((line.len(), transcript));
    }
    let family = |mut tree: Vec<(usize, &Transcript)>| {
        tree.sort_by(|(left_depth, left), (right_depth, right)| {
            (left_depth, &left.identity.id).cmp(&(right_depth, &right.identity.id))
        });
        Family(tree.into_iter().map(|(_, transcript)| transcript.clone()).collect())
    };
    trees.into_values().map(family).collect()
}

impl Family {
    pub fn root(&self) -> &Transcript {
        &self.0[0]
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().flat_map(Transcript::paths)
    }

    /// Folds the first `limit(file)` bytes of each file.
    pub fn fold(&self, settings: Settings, limit: &dyn Fn(&Path) -> u64, progress: Progress) -> io::Result<Ledger> {
        let ids: Vec<&str> = self.0.iter().map(|session| session.identity.id.as_str()).collect();
        fold(self.root().format, &ids, settings, |retelling| {
            self.0.iter().try_for_each(|session| session.retell(limit, progress, retelling))
        })
    }
}
