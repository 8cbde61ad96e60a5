//! Where each agent keeps its sessions, and which files there are sessions.

use std::path::{Path, PathBuf};

use crate::config::Environment;
use metrics_core::command::agents::programs;
use metrics_core::source::transcript::{FORMATS, Folder, Program};

/// Bounds the walk of a folder that turns out to be something else.
const MAX_ENTRIES: usize = 200_000;

/// The session folders of `provider`, or of all agents when it is none that we know.
pub fn roots(provider: &str, environment: &Environment) -> Vec<PathBuf> {
    let is_known = programs().any(|program| program.name == provider);
    let wanted = programs().filter(|program| !is_known || program.name == provider);
    wanted.flat_map(|program| resolve(program.folders, environment)).collect()
}

/// Every folder in which `program` keeps sessions, its archives included.
pub fn history_folders(program: &Program, environment: &Environment) -> Vec<PathBuf> {
    resolve(program.folders, environment).chain(resolve(program.archives, environment)).collect()
}

fn resolve(folders: &[Folder], environment: &Environment) -> impl Iterator<Item = PathBuf> {
    folders.iter().filter_map(|folder| match folder {
        Folder::InHome(path) => Some(environment.in_home(path)),
        Folder::InVariable(variable) => environment.text(variable).map(PathBuf::from),
        Folder::Under { variable, default, name } => Some(environment.folder(variable, default).join(name)),
    })
}

/// The files under `root` that could be sessions, in order of name. It gives up on a folder of implausibly many.
pub fn files_under(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walk(root).flatten().take(MAX_ENTRIES)
}

/// Like `files_under`, but with no limit, and with an error for each folder that can't be read. It follows links.
pub fn walk(root: &Path) -> impl Iterator<Item = Result<PathBuf, String>> + use<> {
    let mut builder = ignore::WalkBuilder::new(root);
    builder
        .standard_filters(false)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != "node_modules" && entry.file_name() != ".git");
    let root = root.to_owned();
    builder.build().filter_map(move |entry| match entry {
        Ok(entry) => {
            (entry.file_type()?.is_file() && !is_side_file(entry.path(), &root)).then(|| Ok(entry.into_path()))
        }
        Err(error) => Some(Err(error.to_string())),
    })
}

/// The names of the folders above `root` say nothing about what is in it.
fn is_side_file(path: &Path, root: &Path) -> bool {
    let within = path.strip_prefix(root).unwrap_or(path);
    FORMATS.iter().any(|format| (format.is_side_file)(within, &|other| path.with_file_name(other).is_file()))
}

/// The chat that one of cursor-agent's files belongs to. Its database and its transcript change together.
pub fn cursor_chat(path: &Path) -> Option<&str> {
    if path.file_name()?.to_str()?.starts_with("store.db") {
        path.parent()?.file_name()?.to_str()
    } else {
        path.iter()
            .skip_while(|folder| *folder != "agent-transcripts")
            .nth(1)?
            .to_str()
            .map(|name| name.trim_end_matches(".jsonl"))
    }
}
