//! A root session's file with those of its subagents, and the ledger that they fold into.

use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use metrics_core::fact::{Change, Detail, Fact, RecorderChange, Settings, StepChange, TextEdit, ToolChange};
use metrics_core::ledger::Ledger;
use metrics_core::source::transcript::{self, Progress, Transcript};

/// Once this much text has been kept, the rest of a transcript gives figures only, which bounds memory.
const TEXT_BUDGET: usize = 48 << 20;
/// The most that the ledger keeps of a call's input or output.
const KEPT_PER_CALL: usize = 2048;

/// The root first, and every parent before its children.
pub struct Family(pub Vec<Transcript>);

/// Groups files into trees, adding the subagents' files that they lead to. Of two files for one session the first wins.
pub fn families(transcripts: Vec<Transcript>) -> Vec<Family> {
    let mut members: IndexMap<String, Transcript> = IndexMap::new();
    for transcript in transcripts {
        members.entry(transcript.identity.id.clone()).or_insert(transcript);
    }
    let mut next = 0;
    while let Some((parent, transcript)) =
        members.get_index(next).map(|(id, transcript)| (id.clone(), transcript.clone()))
    {
        for found in transcript
            .companions()
            .iter()
            .filter_map(|path| Transcript::recognise(path, Some(transcript.format.name)).ok()?)
        {
            let child = members.entry(found.identity.id.clone()).or_insert(found);
            if child.identity.id != parent {
                child.identity.parent.get_or_insert_with(|| parent.clone());
            }
        }
        next += 1;
    }
    let mut trees: IndexMap<usize, Vec<(usize, &Transcript)>> = IndexMap::new();
    for (index, transcript) in members.values().enumerate() {
        let mut line = vec![index];
        while let Some(parent) =
            members[line[line.len() - 1]].identity.parent.as_ref().and_then(|parent| members.get_index_of(parent))
        {
            if let Some(position) = line.iter().position(|&visited| visited == parent) {
                // Sessions that name each other get the first of them as their root.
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
        self.0.iter().map(|transcript| &transcript.path)
    }

    /// Folds the first `limit(file)` bytes of each file.
    pub fn fold(&self, settings: Settings, limit: &dyn Fn(&Path) -> u64, progress: Progress) -> io::Result<Ledger> {
        let root = self.root();
        let mut ledger = Ledger::new(&root.identity.id);
        ledger.settings =
            Settings { source: root.format.name.into(), imported: true, external_tools: None, ..settings };
        let mut kept = 0;
        transcript::read_tree(&self.0, limit, progress, &mut |fact| {
            kept += text_size(&fact);
            if kept > TEXT_BUDGET && ledger.settings.detail != Detail::Figures {
                ledger.settings.detail = Detail::Figures;
                warn(
                    &mut ledger,
                    "Only the first 48 MiB of this transcript's text are kept; its figures are whole".into(),
                );
            }
            ledger.apply(fact, "");
            ledger.disk_reads.clear();
        })?;
        let has_file = |id: &&String| self.0.iter().any(|file| file.identity.id == **id);
        let missing: Vec<String> = ledger.sessions.keys().filter(|id| !has_file(id)).cloned().collect();
        for id in missing {
            warn(&mut ledger, format!("The file of subagent {id} was not found, so the totals lack its spend"));
        }
        Ok(ledger)
    }
}

fn text_size(fact: &Fact) -> usize {
    match &fact.change {
        Change::Prompt(prompt) => prompt.part.as_ref().map_or(0, |(_, text)| text.len()),
        Change::Step(_, StepChange::Text { edit: TextEdit::Final(text), .. }) => text.len(),
        Change::Step(_, StepChange::Tool(_, ToolChange::Ended(result))) => result.text.len().min(KEPT_PER_CALL),
        Change::Step(_, StepChange::Tool(_, ToolChange::Started { input, .. })) => {
            input.to_string().len().min(2 * KEPT_PER_CALL)
        }
        _ => 0,
    }
}

fn warn(ledger: &mut Ledger, warning: String) {
    let change = Change::Recorder(RecorderChange::Warning(warning));
    ledger.apply(Fact { session: ledger.root.clone(), at: 0, change }, "");
}
