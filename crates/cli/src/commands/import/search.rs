//! Finds the runs to import: in the paths that were named, or wherever agents keep them on this machine.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::opencode;
use super::source::Source;
use crate::console::Console;
use crate::error::{Error, Result};
use metrics_core::hosts::App;
use metrics_core::source::transcript::{FORMATS, Format, Program, opencode_export};
use metrics_store::config::Environment;
use metrics_store::external::{Family, Transcript, codex_relatives, families, history_folders, walk};

pub struct Search<'a> {
    console: &'a Console,
    /// The only format to read.
    format: Option<&'a str>,
    transcripts: Vec<Transcript>,
    stores: Vec<(App, PathBuf)>,
    problems: u64,
}

pub struct Found {
    pub files: Vec<Source>,
    pub stored: Vec<Source>,
    /// How many stores, and files named on the command line, could not be read.
    pub problems: u64,
}

impl<'a> Search<'a> {
    pub fn new(format: Option<&'a str>, console: &'a Console) -> Self {
        Self { console, format, transcripts: Vec::new(), stores: Vec::new(), problems: 0 }
    }

    /// Adds the sessions in the agents' usual folders. Other files there are skipped without a warning.
    pub fn add_machine(&mut self, environment: &Environment) {
        for app in App::all() {
            for store in opencode::stores_of_user(app, environment) {
                self.add_store_of(app, &store);
            }
        }
        for (format, program) in unasked().filter(|(format, _)| self.format.is_none_or(|only| only == format.name)) {
            let folders = history_folders(program, environment);
            for file in folders.iter().filter(|folder| folder.is_dir()).flat_map(|folder| walk(folder)) {
                let found = file.and_then(|file| {
                    let found = may_be_transcript(&file).then(|| Transcript::recognise(&file, Some(format.name)));
                    found.unwrap_or(Ok(None)).map_err(|error| format!("{}: {error}", file.display()))
                });
                self.transcripts.extend(self.console.or_skip(found.map_err(Error)).flatten());
            }
        }
    }

    pub fn add_path(&mut self, path: &Path) {
        let stores = opencode::stores_in(path);
        if opencode::owner_of_folder(path).is_some() && !stores.is_empty() {
            // The rest of a host's data folder is credentials, logs and copies of projects.
            for store in stores {
                self.add_store(&store);
            }
        } else if path.is_dir() {
            self.add_folder(path);
        } else if opencode::is_database(path) || opencode::has_database_name(path) && path.exists() {
            // A database doesn't say which host wrote it, so `--format` decides, unless it is in a host's own folder.
            let is_placed = path.parent().and_then(opencode::owner_of_folder).is_some();
            match self.format.and_then(App::named) {
                Some(app) if app.is_fork() && !is_placed => self.add_store_of(app, path),
                Some(App::OPENCODE) => {
                    self.stores.push((opencode::owner_of_store(path).unwrap_or_default(), path.into()));
                }
                _ => self.add_store(path),
            }
        } else {
            let is_read = self.add_file(path);
            self.problems += u64::from(!is_read);
        }
    }

    fn add_folder(&mut self, folder: &Path) {
        if let Some(storage) = opencode::storage_around(folder).filter(|storage| *storage == folder) {
            return self.add_store(storage);
        }
        let mut storage: Option<PathBuf> = None;
        for file in walk(folder).filter_map(|file| self.console.or_skip(file.map_err(Error))) {
            if opencode::has_database_name(&file) {
                self.add_store(&file);
            } else if may_be_transcript(&file) && !storage.as_ref().is_some_and(|storage| file.starts_with(storage)) {
                storage = opencode::storage_around(&file).map(Path::to_owned);
                match &storage {
                    Some(storage) => self.add_store(storage),
                    None => _ = self.add_file(&file),
                }
            }
        }
    }

    fn add_store(&mut self, path: &Path) {
        self.add_store_of(opencode::owner_of_store(path).unwrap_or_default(), path);
    }

    fn add_store_of(&mut self, app: App, path: &Path) {
        if self.format.is_none_or(|only| only == app.name) && !self.stores.iter().any(|(_, known)| known == path) {
            self.stores.push((app, path.into()));
        }
    }

    /// Returns whether it is of a known format.
    fn add_file(&mut self, file: &Path) -> bool {
        let found = self.recognise(file).map_err(|error| Error(format!("{}: {error}", file.display())));
        self.console.or_skip(found).map(|transcript| self.transcripts.push(transcript)).is_some()
    }

    fn recognise(&self, file: &Path) -> Result<Transcript> {
        let found = Transcript::recognise(file, self.format).map_err(|error| Error(error.to_string()))?;
        found.ok_or_else(|| {
            if let Some(storage) = opencode::storage_around(file) {
                return Error(format!("it is only a piece of a session: import {}", storage.display()));
            }
            let expected = self.format.map_or("no known format".into(), |format| format!("not in the {format} format"));
            Error(format!("{expected}; the formats known are {}", format_names()))
        })
    }

    /// Groups what was added into trees, together with the files of subagents and continuations that it leads to.
    pub fn finish(self) -> Found {
        let Self { console, mut transcripts, stores, problems, .. } = self;
        let found: Vec<_> = transcripts.iter().map(|file| (file.path.clone(), file.identity.id.clone())).collect();
        transcripts.extend(codex_relatives(&transcripts));
        let families = families(transcripts);
        let read: HashSet<&PathBuf> = families.iter().flat_map(Family::paths).collect();
        for (path, id) in found.iter().filter(|(path, _)| !read.contains(path)) {
            console.warn(&format_args!("skipped {}: another file has as much or more of {id}", path.display()));
        }
        let (trees, unreadable) = opencode::trees(&stores, console);
        for problem in &unreadable {
            console.warn(&format_args!("skipped {problem}"));
        }
        Found {
            files: families.into_iter().map(Source::Files).collect(),
            stored: trees.into_iter().map(Source::Stored).collect(),
            problems: problems + unreadable.len() as u64,
        }
    }
}

pub fn format_names() -> String {
    FORMATS.iter().map(|format| format.name).collect::<Vec<_>>().join(", ")
}

/// The agents that `add_machine` looks for, as in "opencode, Codex, pi".
pub fn agents_of_machine() -> String {
    let formats = opencode_export::FORMATS.iter().chain(unasked().map(|(format, _)| format));
    formats.map(|format| format.title).collect::<Vec<_>>().join(", ")
}

/// The other agents whose sessions are imported when no path is given, in order of name.
fn unasked() -> impl Iterator<Item = (&'static Format, &'static Program)> {
    let mut formats = FORMATS.clone();
    formats.sort_by_key(|format| format.name);
    formats
        .into_iter()
        .filter_map(|format| Some((format, format.program.as_ref().filter(|program| program.is_imported_unasked)?)))
}

/// Agents' folders also hold databases, pictures and notes.
fn may_be_transcript(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["json", "jsonl", "ndjson", "zst"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}
