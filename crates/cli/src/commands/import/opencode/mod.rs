//! The stores of opencode and its forks: finding them, and reading one tree at a time as the records of an export.

mod copies;
mod database;
mod json_files;
mod layout;
mod places;
mod rows;
mod store;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use self::database::Database;
use self::json_files::JsonFiles;
use self::store::{Copied, Listed, Store};
use crate::console::Console;
use metrics_core::fact::Settings;
use metrics_core::hosts::App;
use metrics_core::ledger::Ledger;
use metrics_core::source::transcript::{Identity, Inheritance, Setting, opencode_export};
use metrics_store::external;

pub use self::database::is_database;
pub use self::json_files::storage_around;
pub use self::places::{has_database_name, owner_of_folder, owner_of_store, stores_in, stores_of_user};

/// A root session and its subagents, every parent before its children.
pub struct StoredTree(Vec<Located>);

struct Located {
    app: App,
    store: Arc<dyn Store>,
    session: Listed,
    /// The session with the same id in another host's store, of which one is a copy of the other.
    original: Option<Box<Self>>,
}

/// The trees in `stores`, and a message for each store that can't be read.
pub fn trees(stores: &[(App, PathBuf)], console: &Console) -> (Vec<StoredTree>, Vec<String>) {
    let (mut sessions, mut problems) = (BTreeMap::<String, Located>::new(), Vec::new());
    for (app, path) in stores {
        match open(path, console).and_then(|store| Ok((store.list()?, store))) {
            Err(error) => problems.push(format!("{}: {error}", path.display())),
            Ok((mut listed, store)) => {
                drop_retold(&mut listed, path, console);
                for session in listed {
                    let app = match session.copied {
                        Some(Copied::Twin { app, is_continued: false }) => app,
                        _ => *app,
                    };
                    let found = Located { app, store: store.clone(), session, original: None };
                    let best = match sessions.remove(&found.session.id) {
                        Some(known) => known.or_better(found),
                        None => found,
                    };
                    sessions.insert(best.session.id.clone(), best);
                }
            }
        }
    }
    (group(sessions), problems)
}

/// Takes out the sessions that hold nothing but a copy of a transcript, and says so where work may be missed.
fn drop_retold(listed: &mut Vec<Listed>, store: &Path, console: &Console) {
    let is_lost = |session: &&Listed| matches!(&session.copied, Some(Copied::Retold { file, .. }) if !file.exists());
    let (lost, before) = (listed.iter().filter(is_lost).count(), listed.len());
    listed.retain(|session| !matches!(session.copied, Some(Copied::Retold { is_continued: false, .. })));
    let store = store.display();
    if lost > 0 {
        console.warn(&format_args!(
            "{store}: copies of other agents' sessions are not counted, since they lack most of the tokens. \
             For {lost} of them the original is not on this machine: import it from where it is, unless you have"
        ));
    } else if listed.is_empty() && before > 0 {
        console.warn(&format_args!("{store} has only copies of other agents' sessions: import the originals"));
    }
}

impl Located {
    /// A host leaves its old stores behind when it moves on, so of a session that is in several, the latest copy counts.
    /// But where another host has gone on from a copy, each of the two may have work that the other lacks.
    fn or_better(self, other: Self) -> Self {
        let rank = |located: &Self| {
            let is_continued = matches!(located.session.copied, Some(Copied::Twin { is_continued: true, .. }));
            (is_continued, located.session.updated, located.session.copied.is_none())
        };
        let (mut best, mut rest) = if rank(&other) > rank(&self) { (other, self) } else { (self, other) };
        let others = [best.original.take(), rest.original.take(), Some(Box::new(rest))].into_iter().flatten();
        best.original = others.filter(|other| other.app != best.app).max_by_key(|other| rank(other));
        best
    }
}

fn open(path: &Path, console: &Console) -> io::Result<Arc<dyn Store>> {
    Ok(if path.is_dir() { Arc::new(JsonFiles::at(path, console.clone())) } else { Arc::new(Database::open(path)?) })
}

fn group(mut sessions: BTreeMap<String, Located>) -> Vec<StoredTree> {
    let (mut roots, mut children) = (Vec::new(), HashMap::<String, Vec<String>>::new());
    for (id, located) in &sessions {
        match located.session.parent.clone().filter(|parent| sessions.contains_key(parent)) {
            Some(parent) => children.entry(parent).or_default().push(id.clone()),
            None => roots.push(id.clone()),
        }
    }
    // Sessions that name each other as parents are left over at the end, and the first stands in as their root.
    roots.extend(sessions.keys().cloned());
    let tree = |root: String| {
        let (mut members, mut next) = (vec![sessions.remove(&root)?], 0);
        while let Some(parent) = members.get(next) {
            let ids = children.remove(&parent.session.id).unwrap_or_default();
            members.extend(ids.iter().filter_map(|id| sessions.remove(id)));
            next += 1;
        }
        Some(StoredTree(members))
    };
    roots.into_iter().filter_map(tree).collect()
}

impl StoredTree {
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|member| member.session.id.as_str())
    }

    /// The session that the root is a subagent of, which is in no store any more.
    pub fn lost_parent(&self) -> Option<&str> {
        self.0[0].session.parent.as_deref()
    }

    pub fn directory(&self) -> Option<&str> {
        self.0[0].session.directory.as_deref()
    }

    pub fn app(&self) -> App {
        self.0[0].app
    }

    pub fn store(&self) -> &Path {
        self.0[0].store.path()
    }

    pub fn version(&self) -> String {
        let members = self.0.iter().flat_map(|member| std::iter::once(member).chain(member.original.as_deref()));
        members.flat_map(|member| [&member.session.id, " ", &member.session.version, " "]).collect()
    }

    /// The other hosts whose copies of these sessions are read too.
    pub fn other_apps(&self) -> impl Iterator<Item = App> {
        self.0.iter().filter_map(|member| Some(member.original.as_ref()?.app))
    }

    pub fn leave_out_copies_of(&mut self, app: App) {
        for member in &mut self.0 {
            member.original.take_if(|original| original.app == app);
        }
    }

    /// Leaves out the subagents for which `counts_elsewhere` holds, and their descendants.
    pub fn leave_out(&mut self, counts_elsewhere: impl Fn(&str) -> bool) {
        let (root, mut gone) = (self.0[0].session.id.clone(), HashSet::new());
        self.0.retain(|Located { session, .. }| {
            let is_orphan = session.parent.as_ref().is_some_and(|parent| gone.contains(parent));
            let stays = session.id == root || !is_orphan && !counts_elsewhere(&session.id);
            gone.extend((!stays).then(|| session.id.clone()));
            stays
        });
    }

    pub fn fold(&self, settings: Settings) -> io::Result<Ledger> {
        let mut ledger = self.fold_members(self.0.iter(), settings.clone())?;
        if self.0.iter().any(|member| member.original.is_some()) {
            let originals = self.0.iter().map(|member| member.original.as_deref().unwrap_or(member));
            ledger.absorb(self.fold_members(originals, settings)?);
        }
        Ok(ledger)
    }

    fn fold_members<'a>(&self, members: impl Iterator<Item = &'a Located>, settings: Settings) -> io::Result<Ledger> {
        external::fold(opencode_export::format_of(self.app()), &self.ids().collect::<Vec<_>>(), settings, |retelling| {
            for Located { store, session, .. } in members {
                retelling.begin_session(Setting {
                    path: store.path(),
                    identity: &Identity {
                        id: session.id.clone(),
                        parent: session.parent.clone(),
                        ..Identity::default()
                    },
                    notes: &Value::Null,
                    inheritance: &Inheritance::default(),
                });
                store.read(&session.id, &mut |record| retelling.record(record))?;
                retelling.end_session();
            }
            Ok(())
        })
    }
}
