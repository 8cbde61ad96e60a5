//! Finds the plugin's entry in opencode's own configuration. Only the command line needs to: a host hands the
//! entry's options to the plugin itself.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Environment, sources, worktree_of};

pub const PACKAGE: &str = "opencode-metrics-plugin-lite";
const CONTENT_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// These files are larger than ours, and the command line has a main thread's stack.
const MAX_BRACKETS: usize = 2000;

pub struct Registration {
    /// A file's path, or the name of the variable that holds the configuration.
    pub source: String,
    pub options: Value,
}

impl Registration {
    /// The entry that a host started in `directory` would use.
    pub fn find(directory: &Path, environment: &Environment) -> Option<Self> {
        let in_variable =
            environment.text(CONTENT_VARIABLE).map(|text| (CONTENT_VARIABLE.into(), text, directory.into()));
        let in_files = files(directory, environment)
            .into_iter()
            .filter_map(|file| Some((file.display().to_string(), read(&file)?, file.parent()?.to_owned())));
        in_variable
            .into_iter()
            .chain(in_files)
            .find_map(|(source, text, base)| Some(Self { source, options: options_in(&text, &base, environment)? }))
    }
}

/// The files that a host reads, the one that prevails first.
fn files(directory: &Path, environment: &Environment) -> Vec<PathBuf> {
    let in_folder = |folder: PathBuf| ["opencode.jsonc", "opencode.json"].map(|name| folder.join(name));
    let named = |variable: &str| environment.text(variable).map(|path| directory.join(path));
    let skips_project = environment
        .text("OPENCODE_DISABLE_PROJECT_CONFIG")
        .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
    // Outside git, the search goes up to the file system's root.
    let top = worktree_of(directory);
    let projects =
        || directory.ancestors().take_while(|folder| !skips_project && top.is_none_or(|top| folder.starts_with(top)));
    (named("OPENCODE_CONFIG_DIR").into_iter())
        .chain([environment.in_home(".opencode")])
        .chain(projects().map(|folder| folder.join(".opencode")))
        .chain(projects().map(Path::to_owned))
        .flat_map(in_folder)
        .chain(named("OPENCODE_CONFIG"))
        .chain(in_folder(environment.config_folder()))
        .chain([environment.config_folder().join("config.json")])
        .collect()
}

fn options_in(text: &str, base: &Path, environment: &Environment) -> Option<Value> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{env:([^}]+)\}").expect("a valid pattern"));
    // Hosts replace these in the text, so one may also stand for a number or a flag.
    let text = VARIABLE.replace_all(text, |found: &Captures| {
        let quoted = Value::from(environment.text(&found[1]).unwrap_or_default()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    });
    let config = sources::parse(&text, MAX_BRACKETS).ok()?;
    let entries = ["plugin", "plugins"].into_iter().filter_map(|key| config[key].as_array()).flatten();
    let mut options = entries.rev().find_map(|entry| {
        let (name, options) = match entry {
            Value::Array(_) => (&entry[0], &entry[1]),
            Value::Object(_) => (&entry["package"], &entry["options"]),
            _ => (entry, &Value::Null),
        };
        names_us(name.as_str()?, base, environment).then(|| options.clone())
    })?;
    include_files(&mut options, base, environment);
    Some(options)
}

/// Replaces `{file:PATH}` as hosts do, but only in our options: the rest of a configuration names files of keys.
fn include_files(options: &mut Value, base: &Path, environment: &Environment) {
    static FILE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{file:([^}]+)\}").expect("a valid pattern"));
    let content = |found: &Captures| read(&environment.resolve(&found[1], base)).unwrap_or_default().trim().to_owned();
    match options {
        Value::String(text) => *text = FILE.replace_all(text, content).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| include_files(item, base, environment)),
        Value::Object(members) => members.values_mut().for_each(|member| include_files(member, base, environment)),
        _ => {}
    }
}

/// By the package's name, or by the path or URL of the package or of something in it.
fn names_us(entry: &str, base: &Path, environment: &Environment) -> bool {
    let path = match entry.strip_prefix(if cfg!(windows) { "file:///" } else { "file://" }) {
        Some(encoded) => percent_encoding::percent_decode_str(encoded).decode_utf8_lossy(),
        None => entry.strip_prefix("file:").unwrap_or(entry).into(),
    };
    let package_name = || {
        let path = environment.resolve(&path, base).canonicalize().ok()?;
        let manifest = path.ancestors().find_map(|folder| read(&folder.join("package.json")))?;
        Some(sources::parse(&manifest, MAX_BRACKETS).ok()?["name"].take())
    };
    entry.contains(PACKAGE) || package_name().is_some_and(|name| name == PACKAGE)
}

/// Bytes that are no text become U+FFFD, as they do for a host.
fn read(file: &Path) -> Option<String> {
    let bytes = sources::read(file).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
