//! Finds the sources of options that apply, and parses them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Environment, limits, privacy, punctuation, worktree_of};
use metrics_core::hosts::App;

const FILE_NAMES: [&str; 2] = ["opencode-metrics.json", "opencode-metrics.jsonc"];
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Bounds the parser's recursion, whose overflow would take the host down.
const MAX_BRACKETS: usize = 200;

pub struct Found {
    /// Each prevails over those before it.
    pub sources: Vec<Source>,
    /// Where relative paths start.
    pub project: PathBuf,
}

pub struct Source {
    pub name: String,
    pub options: Result<Value, String>,
    /// The lines on which a comma or a colon had to be put right.
    pub mended_lines: Vec<usize>,
    /// Known even where `options` can't be read.
    pub names_limits: bool,
}

impl Source {
    pub fn given(name: String, options: &Value) -> Self {
        let names_limits = limits::is_named_in(&options.to_string());
        Self { name, options: Ok(options.clone()), mended_lines: Vec::new(), names_limits }
    }

    fn of_file(path: &Path) -> Self {
        let mut mended_lines = Vec::new();
        let options = read_text(path).and_then(|text| {
            parse(&text, MAX_BRACKETS).or_else(|cause| {
                let (mended, lines) =
                    is_shallow(&text, MAX_BRACKETS).then(|| punctuation::mend(&text)).flatten().ok_or(cause)?;
                mended_lines = lines;
                parse(&mended, MAX_BRACKETS)
            })
        });
        let names_in = |bytes: Vec<u8>| limits::is_named_in(&String::from_utf8_lossy(&bytes).replace('\0', ""));
        let names_limits = options.is_err() && read(path).is_ok_and(names_in);
        Self { name: path.display().to_string(), options, mended_lines, names_limits }
    }
}

/// The user's own files, and over them the project's, where the inline options stand in for the file in `.opencode`.
///
/// The folders of all hosts count, whichever is running. Among the files of one rank `app`'s prevails, and then
/// opencode's, but none turns back on what another has turned off for privacy.
pub fn find(app: App, directory: &Path, worktree: Option<&Path>, inline: &Value, environment: &Environment) -> Found {
    // Outside git, opencode 1.x names the file system's root as the worktree.
    let worktree = worktree.filter(|root| root.parent().is_some() && directory.starts_with(root));
    let top = worktree.or_else(|| worktree_of(directory)).unwrap_or(directory);
    let apps = || App::all().rev().filter(|other| *other != app).chain([app]);
    let file_in = |folder: PathBuf| FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file());
    let in_project = |app: App| {
        let mut projects = directory.ancestors().take_while(|folder| folder.starts_with(top));
        projects
            .find_map(|folder| Some((app, folder, app.dot_folders.iter().find_map(|name| file_in(folder.join(name)))?)))
    };
    let custom = |app: App| file_in(directory.join(environment.text(&app.variable("CONFIG_DIR"))?));
    let of_project: Vec<_> = apps().filter_map(in_project).collect();
    let has_inline = !inline.is_null() && inline.as_object().is_none_or(|options| !options.is_empty());
    let inline = (has_inline && of_project.iter().all(|(app, ..)| app.is_fork()))
        .then(|| Source::given("inline options".into(), inline));
    let ranks: [(Vec<PathBuf>, Option<Source>); 3] = [
        (apps().filter_map(|app| file_in(environment.config_folder(app))).collect(), None),
        (apps().filter_map(custom).collect(), None),
        (of_project.iter().map(|(.., file)| file.clone()).collect(), inline),
    ];
    let mut sources: Vec<Source> = Vec::new();
    for (files, inline) in ranks {
        let mut peers: Vec<_> = files.iter().map(|path| Source::of_file(path)).chain(inline).collect();
        privacy::keep_strictest(peers.iter_mut().filter_map(|source| source.options.as_mut().ok()));
        sources.append(&mut peers);
    }
    sources.dedup_by(|later, earlier| later.name == earlier.name);
    Found { sources, project: of_project.last().map_or(directory, |(_, folder, _)| folder).into() }
}

fn read_text(path: &Path) -> Result<String, String> {
    let bytes = read(path)?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if is_garbled || text.contains('\0') {
        let line = text.lines().position(|line| line.contains([char::REPLACEMENT_CHARACTER, '\0'])).unwrap_or(0) + 1;
        return Err(format!("line {line} is neither UTF-8 nor UTF-16 with a byte order mark: save the file as UTF-8"));
    }
    Ok(text.into())
}

fn is_shallow(text: &str, max_brackets: usize) -> bool {
    text.matches(['{', '[']).count() <= max_brackets
}

pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err("larger than 1 MiB".into()) } else { Ok(bytes) }
}

pub fn parse(text: &str, max_brackets: usize) -> Result<Value, String> {
    if !is_shallow(text, max_brackets) {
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
