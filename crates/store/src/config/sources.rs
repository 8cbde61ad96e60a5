//! Picks the one source of options that applies, and parses it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Environment, worktree_of};

const FILE_NAMES: [&str; 2] = ["opencode-metrics.json", "opencode-metrics.jsonc"];
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Bounds the parser's recursion, whose overflow would take the host down.
const MAX_BRACKETS: usize = 200;

pub struct Found {
    pub name: String,
    /// Where relative paths start.
    pub project: PathBuf,
    pub options: Result<Value, String>,
}

pub fn find(directory: &Path, worktree: Option<&Path>, inline: &Value, environment: &Environment) -> Found {
    // Outside git, opencode 1.x names the file system's root as the worktree.
    let worktree = worktree.filter(|root| root.parent().is_some() && directory.starts_with(root));
    let top = worktree.or_else(|| worktree_of(directory)).unwrap_or(directory);
    let file_in = |folder: PathBuf| FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file());
    let from_file = |path: PathBuf, project: &Path| Found {
        options: read_options(&path),
        name: path.display().to_string(),
        project: project.into(),
    };
    for project in directory.ancestors().take_while(|folder| folder.starts_with(top)) {
        if let Some(path) = file_in(project.join(".opencode")) {
            return from_file(path, project);
        }
    }
    if !inline.is_null() && inline.as_object().is_none_or(|options| !options.is_empty()) {
        return Found { name: "inline options".into(), project: directory.into(), options: Ok(inline.clone()) };
    }
    let custom = environment.text("OPENCODE_CONFIG_DIR").map(|folder| directory.join(folder));
    match custom.and_then(file_in).or_else(|| file_in(environment.config_folder())) {
        Some(path) => from_file(path, directory),
        None => Found { name: "defaults".into(), project: directory.into(), options: Ok(Value::Null) },
    }
}

fn read_options(path: &Path) -> Result<Value, String> {
    let bytes = read(path)?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if is_garbled || text.contains('\0') {
        let line = text.lines().position(|line| line.contains([char::REPLACEMENT_CHARACTER, '\0'])).unwrap_or(0) + 1;
        return Err(format!("line {line} is neither UTF-8 nor UTF-16 with a byte order mark: save the file as UTF-8"));
    }
    parse(&text, MAX_BRACKETS)
}

pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err("larger than 1 MiB".into()) } else { Ok(bytes) }
}

pub fn parse(text: &str, max_brackets: usize) -> Result<Value, String> {
    if text.matches(['{', '[']).count() > max_brackets {
        return Err(format!("more than {max_brackets} opening brackets"));
    }
    match json5::from_str::<Value>(text) {
        Ok(options) if options.is_object() => Ok(options),
        Ok(_) => Err("line 1: expected an object of options".into()),
        // Nothing but comments and space is an empty file.
        Err(_) if json5::from_str::<[u8; 0]>(&format!("[{text}\n]")).is_ok() => Ok(Value::Null),
        Err(error) if error.position().is_none() => Err(format!("{error} at line {}", text.lines().count())),
        Err(error) => Err(error.to_string()),
    }
}
