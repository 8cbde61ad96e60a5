//! The `storage` folder of early 1.x releases, which has a file for each session, message and part.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use serde_json::Value;

use super::store::{Listed, Store, Take, message_with_parts};
use crate::console::Console;
use metrics_core::source::transcript::record;
use metrics_store::files::{self, Stamp};
use metrics_store::{is_safe_name, snapshot_file};

pub struct JsonFiles {
    storage: PathBuf,
    console: Console,
    /// Each session's own file, by its id.
    sessions: OnceLock<HashMap<String, PathBuf>>,
}

pub fn is_storage(folder: &Path) -> bool {
    folder.join("session").is_dir() && folder.join("message").is_dir() && folder.join("part").is_dir()
}

/// The storage folder that `path` is or lies in.
pub fn storage_around(path: &Path) -> Option<&Path> {
    path.ancestors().take(4).find(|folder| is_storage(folder))
}

impl JsonFiles {
    pub fn at(storage: &Path, console: Console) -> Self {
        Self { storage: storage.into(), console, sessions: OnceLock::new() }
    }

    fn sessions(&self) -> &HashMap<String, PathBuf> {
        let projects = || files::entries(&self.storage.join("session"));
        self.sessions.get_or_init(|| projects().flat_map(|(_, project)| records_in(&project)).collect())
    }

    /// The files of a session's messages or a message's parts. Ids sort by age.
    fn members(&self, kind: &str, owner: &str) -> Vec<(String, PathBuf)> {
        let folder = is_safe_name(owner).then(|| self.storage.join(kind).join(owner));
        let mut members: Vec<_> = folder.iter().flat_map(|folder| records_in(folder)).collect();
        members.sort();
        members
    }
}

impl Store for JsonFiles {
    fn path(&self) -> &Path {
        &self.storage
    }

    fn list(&self) -> io::Result<Vec<Listed>> {
        let listed = self.sessions().iter().filter_map(|(id, path)| {
            let Some(info) = parse(path).filter(|info| info["time"]["created"].is_number()) else {
                self.console.warn(&format_args!("skipped {}: it is no session of opencode", path.display()));
                return None;
            };
            let messages = fs::metadata(self.storage.join("message").join(id)).ok();
            Some(Listed {
                copied: None,
                id: id.clone(),
                parent: info["parentID"].as_str().map(str::to_owned),
                directory: info["directory"].as_str().map(str::to_owned),
                updated: info["time"]["updated"].as_i64().unwrap_or(0),
                version: format!("{:?} {:?}", Stamp::at(path), messages.as_ref().map(Stamp::of)),
            })
        });
        Ok(listed.collect())
    }

    fn read(&self, id: &str, take: Take) -> io::Result<()> {
        let info = self.sessions().get(id).and_then(|path| parse(path)).ok_or(io::ErrorKind::NotFound)?;
        take(Some(&Value::from_iter([("info", info)])));
        let mut messages: Vec<_> =
            self.members("message", id).into_iter().map(|(id, path)| (parse(&path), id)).collect();
        // Messages are sorted by their time of creation, because the time within an id wraps round every two years.
        messages.sort_by_key(|(info, _)| info.as_ref().and_then(|info| info["time"]["created"].as_i64()));
        for (info, message) in messages {
            let parts = self.members("part", &message).into_iter().map(|(_, path)| parse(&path));
            let parts = parts
                .inspect(|part| {
                    if part.is_none() {
                        take(None);
                    }
                })
                .flatten()
                .collect();
            take(info.map(|info| message_with_parts(info, parts)).as_ref());
        }
        Ok(())
    }
}

/// The JSON files in a folder, by id.
fn records_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let visible = files::entries(folder).filter(|(name, _)| !name.starts_with('.'));
    visible.filter_map(|(name, path)| Some((name.strip_suffix(".json")?.to_owned(), path)))
}

fn parse(path: &Path) -> Option<Value> {
    record::parse(snapshot_file::read_text(path).ok()?.0.as_bytes())
}
