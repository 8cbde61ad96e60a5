//! Claude Code deletes old sessions. After that, only earlier imports know which part of a fork was copied.

use std::collections::HashSet;
use std::sync::OnceLock;

use metrics_core::ledger::Ledger;
use metrics_core::snapshot::{Header, Millis};
use metrics_core::source::transcript::claude;
use metrics_store::external::Transcript;
use metrics_store::head::Head;
use metrics_store::{self as store, Folders, files, snapshot_file};

pub struct LostOrigins<'a> {
    folders: &'a Folders,
    /// The sessions whose files this import has found.
    pub present: HashSet<String>,
    /// The headers of the earlier imports of other sessions.
    absent: OnceLock<Vec<Header>>,
}

impl<'a> LostOrigins<'a> {
    pub fn new(folders: &'a Folders) -> Self {
        Self { folders, present: HashSet::new(), absent: OnceLock::new() }
    }

    /// Gives a fork the origin that its own earlier import found.
    pub fn remember(&self, root: &mut Transcript) {
        let is_open = root.inheritance.copies.is_empty() && store::is_safe_name(&root.identity.id);
        let earlier = is_open.then(|| Head::read(&self.folders.snapshot(&root.identity.id))).flatten();
        let Some(header) = earlier.map(|(head, _)| head.header) else { return };
        let was_imported = |origin: &String| store::is_safe_name(origin) && self.folders.snapshot(origin).exists();
        if let Some(origin) = header.forked_from.filter(|origin| was_imported(origin) && !has_sibling(root, origin)) {
            (root.inheritance.origin, root.inheritance.own_since) = (Some(origin), Some(header.start_time));
        }
    }

    /// The imported session whose file is gone and that has steps of `ledger`, and when the last of those ended. A
    /// fork's copies keep their ids and times.
    pub fn find(&self, root: &Transcript, ledger: &Ledger) -> Option<(String, Millis)> {
        let steps = &ledger.root_session().steps;
        let extent = [steps.first()?, steps.last()?].map(|(_, record)| record.step.end_time());
        let absent = (root.format.name == claude::NAME).then(|| self.absent.get_or_init(|| self.read_absent()))?;
        let may_be_origin = |header: &&Header| {
            header.start_time <= extent[1]
                && header.end_time >= extent[0]
                && header.directory.as_deref() == ledger.directory()
                && header.forked_from.as_ref() != Some(&ledger.root)
                && !has_sibling(root, &header.session_id)
        };
        let shared_until = |header: &Header| {
            let (origin, _) = snapshot_file::read(&self.folders.snapshot(&header.session_id)).ok()?;
            // A relay may give every response the same few ids, so the counts must agree too.
            let shared = origin.steps.iter().filter_map(|theirs| {
                let own = &steps.get(&theirs.id)?.step;
                (own.usage.tokens == theirs.usage.tokens && own.start_time <= theirs.end_time()).then(|| own.end_time())
            });
            Some((header.session_id.clone(), shared.max()?))
        };
        absent.iter().filter(may_be_origin).filter_map(shared_until).max_by_key(|(_, until)| *until)
    }

    fn read_absent(&self) -> Vec<Header> {
        let is_absent = |name: &str| name.strip_suffix(".json").is_some_and(|id| !self.present.contains(id));
        let heads = files::entries(&self.folders.metrics)
            .filter(|(name, _)| is_absent(name))
            .filter_map(|(_, path)| Head::read(&path));
        heads
            .map(|(head, _)| head.header)
            .filter(|header| header.source == claude::NAME && store::is_safe_name(&header.session_id))
            .collect()
    }
}

fn has_sibling(root: &Transcript, id: &str) -> bool {
    root.path.with_file_name(format!("{id}.jsonl")).exists()
}
