//! opencode's own stores of sessions: finding them, and reading one tree at a time as the records of an export.

mod database;
mod json_files;
mod layout;
mod rows;
mod store;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use self::database::Database;
use self::json_files::JsonFiles;
use self::store::{Listed, Store};
use crate::console::Console;
use metrics_core::fact::Settings;
use metrics_core::ledger::Ledger;
use metrics_core::source::transcript::{Identity, Inheritance, Setting, opencode_export};
use metrics_store::config::Environment;
use metrics_store::{external, files};

pub use self::database::is_database;
pub use self::json_files::storage_around;

/// A root session and its subagents, every parent before its children.
pub struct StoredTree(Vec<Located>);

struct Located {
    store: Arc<dyn Store>,
    session: Listed,
}

/// The stores that opencode would use in this environment, whichever its release channel.
pub fn stores_of_user(environment: &Environment) -> Vec<PathBuf> {
    let data = environment.folder("XDG_DATA_HOME", ".local/share").join("opencode");
    let chosen = environment.text("OPENCODE_DB").map(|name| data.join(name)).filter(|path| path.is_file());
    chosen.into_iter().chain(stores_in(&data)).collect()
}

/// The databases in one of opencode's data folders, and then its older files.
pub fn stores_in(data: &Path) -> Vec<PathBuf> {
    let mut stores: Vec<_> =
        files::entries(data).map(|(_, path)| path).filter(|path| has_database_name(path)).collect();
    stores.sort();
    stores.extend(Some(data.join("storage")).filter(|storage| json_files::is_storage(storage)));
    stores
}

pub fn has_database_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "db")
        && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("opencode"))
}

/// The trees in the stores at `paths`, and a message for each store that can't be read.
///
/// opencode leaves its old stores behind when it moves on. Of a session that is in several, the latest copy counts.
pub fn trees(paths: &[PathBuf], console: &Console) -> (Vec<StoredTree>, Vec<String>) {
    let (mut sessions, mut problems) = (BTreeMap::<String, Located>::new(), Vec::new());
    for path in paths {
        match open(path, console).and_then(|store| Ok((store.list()?, store))) {
            Err(error) => problems.push(format!("{}: {error}", path.display())),
            Ok((listed, store)) => {
                for session in listed {
                    if sessions.get(&session.id).is_none_or(|known| known.session.updated < session.updated) {
                        sessions.insert(session.id.clone(), Located { store: store.clone(), session });
                    }
                }
            }
        }
    }
    (group(sessions), problems)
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

    pub fn store(&self) -> &Path {
        self.0[0].store.path()
    }

    pub fn version(&self) -> String {
        self.0.iter().flat_map(|member| [&member.session.id, " ", &member.session.version, " "]).collect()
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
        external::fold(&opencode_export::FORMAT, &self.ids().collect::<Vec<_>>(), settings, |retelling| {
            for Located { store, session } in &self.0 {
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
