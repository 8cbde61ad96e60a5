//! Finds the plugin's entry in a host's own configuration. Only the command line needs to: a host hands the
//! entry's options to the plugin itself.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Config, Environment, sources, worktree_of};
use metrics_core::hosts::App;

pub const PACKAGE: &str = "opencode-metrics-plugin-lite";
const CONTENT_VARIABLE: &str = "CONFIG_CONTENT";
/// These files are larger than ours, and the command line has a main thread's stack.
const MAX_BRACKETS: usize = 2000;

#[derive(Clone)]
pub struct Registration {
    pub app: App,
    /// A file's path, or the name of the variable that holds the configuration.
    pub source: String,
    pub options: Value,
}

impl Registration {
    /// The entry of each host that has one in `directory`. The one whose folder was last written to comes first, and
    /// else opencode's.
    pub fn all(directory: &Path, environment: &Environment) -> Vec<Self> {
        let mut entries: Vec<_> = App::all().filter_map(|app| Self::of(app, directory, environment)).collect();
        entries.sort_by_cached_key(|entry| Reverse(entry.last_write(directory, environment)));
        entries
    }

    /// The entry that `app` would use. Between those of 1.x and 2.x, it is the one whose folder was last
    /// written to.
    pub fn of(app: App, directory: &Path, environment: &Environment) -> Option<Self> {
        let entry = |source: String, text: &str, base: &Path| {
            Some(Self { app, source, options: options_in(text, base, environment)? })
        };
        let in_file = |file: &PathBuf| entry(file.display().to_string(), &read(file)?, file.parent()?);
        let variable = app.variable(CONTENT_VARIABLE);
        environment.text(&variable).and_then(|text| entry(variable, &text, directory)).or_else(|| {
            let lists = files_of(app, directory, environment);
            let entries = lists.iter().filter_map(|files| files.iter().find_map(in_file));
            entries.max_by_key(|entry| entry.last_write(directory, environment))
        })
    }

    fn last_write(&self, directory: &Path, environment: &Environment) -> Option<SystemTime> {
        self.config(directory, environment).folders.metrics.metadata().and_then(|folder| folder.modified()).ok()
    }

    pub fn config(&self, directory: &Path, environment: &Environment) -> Config {
        Config::find(self.app, directory, None, &self.options, environment)
    }
}

/// The models that a host's configuration chooses in `directory`, and gives no `cost` above 0.
pub fn models_without_cost(app: App, directory: &Path, environment: &Environment) -> BTreeSet<String> {
    let files = files_of(app, directory, environment).concat();
    let in_variable = environment.text(&app.variable(CONTENT_VARIABLE));
    let texts = in_variable.into_iter().chain(files.iter().filter_map(|file| read(file)));
    let configs: Vec<Value> = texts.filter_map(|text| parse(&text, environment)).collect();
    let agents = configs.iter().flat_map(|config| [&config["agent"], &config["agents"]]).filter_map(Value::as_object);
    let of_agents = agents.flat_map(|agents| agents.values()).filter_map(|agent| agent["model"].as_str());
    let chosen = configs.iter().find_map(|config| config["model"].as_str()).into_iter().chain(of_agents);
    let has_cost = |name: &str| {
        let (provider, model) = name.split_once('/').unwrap_or(("", name));
        let groups = configs.iter().flat_map(|config| [&config["provider"], &config["providers"]]);
        let mut costs =
            groups.map(|group| &group[provider]["models"][model]["cost"]).map(|cost| cost.get(0).unwrap_or(cost));
        costs.any(|cost| ["input", "output"].iter().any(|rate| cost[rate].as_f64() > Some(0.0)))
    };
    // What follows a `#` is a variant.
    chosen.filter_map(|name| name.split('#').next()).filter(|name| !has_cost(name)).map(Into::into).collect()
}

/// The files that each of a host's generations reads.
fn files_of(app: App, directory: &Path, environment: &Environment) -> Vec<Vec<PathBuf>> {
    let second = (!app.is_fork()).then(|| files_of_2x(app, directory, environment));
    second.into_iter().chain([files_of_1x(app, directory, environment)]).collect()
}

/// The files that 1.x and its forks read, the one that prevails first. They stop at the root of a git worktree.
fn files_of_1x(app: App, directory: &Path, environment: &Environment) -> Vec<PathBuf> {
    let mut projects = project_folders(app, directory, environment);
    projects.retain(|folder| worktree_of(directory).is_none_or(|top| folder.starts_with(top)));
    let own = environment.config_folder(app);
    (named(app, "CONFIG_DIR", directory, environment).into_iter())
        .chain(dot_folders(app, &environment.home))
        .chain(projects.iter().rev().flat_map(|folder| dot_folders(app, folder)))
        .flat_map(|folder| files_in(app, &[folder]))
        .chain(files_in(app, &projects))
        .chain(named(app, "CONFIG", directory, environment))
        .chain(files_in(app, std::slice::from_ref(&own)))
        .chain([own.join("config.json")])
        .collect()
}

/// The same for 2.x, where a custom folder takes the place of the user's own.
fn files_of_2x(app: App, directory: &Path, environment: &Environment) -> Vec<PathBuf> {
    let projects = project_folders(app, directory, environment);
    let own = named(app, "CONFIG_DIR", directory, environment).unwrap_or_else(|| environment.config_folder(app));
    (projects.iter().flat_map(|folder| dot_folders(app, folder)))
        .flat_map(|folder| files_in(app, &[folder]))
        .chain(files_in(app, &projects))
        .chain(named(app, "CONFIG", directory, environment))
        .chain(files_in(app, &[own]))
        .collect()
}

/// From `directory` upwards.
fn project_folders(app: App, directory: &Path, environment: &Environment) -> Vec<PathBuf> {
    let is_disabled = environment
        .text(&app.variable("DISABLE_PROJECT_CONFIG"))
        .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
    directory.ancestors().filter(|_| !is_disabled).map(Path::to_owned).collect()
}

fn dot_folders(app: App, parent: &Path) -> impl Iterator<Item = PathBuf> {
    app.dot_folders.iter().map(|name| parent.join(name))
}

fn named(app: App, variable: &str, directory: &Path, environment: &Environment) -> Option<PathBuf> {
    environment.text(&app.variable(variable)).map(|path| directory.join(path))
}

/// A host with two names for its file reads all files of one name before those of the other.
fn files_in(app: App, folders: &[PathBuf]) -> Vec<PathBuf> {
    let places = app.config_stems.iter().flat_map(|stem| folders.iter().map(move |folder| folder.join(stem)));
    places.flat_map(|place| ["jsonc", "json"].map(|extension| place.with_extension(extension))).collect()
}

fn parse(text: &str, environment: &Environment) -> Option<Value> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{env:([^}]+)\}").expect("a valid pattern"));
    // Hosts replace these in the text, so one may also stand for a number or a flag.
    let text = VARIABLE.replace_all(text, |found: &Captures| {
        let quoted = Value::from(environment.text(&found[1]).unwrap_or_default()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    });
    sources::parse(&text, MAX_BRACKETS).ok()
}

fn options_in(text: &str, base: &Path, environment: &Environment) -> Option<Value> {
    let config = parse(text, environment)?;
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

impl Config {
    /// The configuration that `app`, started in `directory`, would give the plugin. If it doesn't load the plugin there,
    /// another host's inline options are all that the user has said, opencode's first.
    pub fn as_registered(app: App, directory: &Path, environment: &Environment) -> Self {
        let mut apps = std::iter::once(app).chain(App::all().filter(|other| *other != app));
        let entry = apps.find_map(|app| Registration::of(app, directory, environment));
        let inline = entry.map_or(Value::Null, |Registration { app: owner, mut options, .. }| {
            // Which of a fork's sessions are wanted says nothing of any other program's.
            if let Some(options) = options.as_object_mut().filter(|_| owner != app && owner.is_fork()) {
                options.retain(|key, _| !matches!(key.as_str(), "enabled" | "agents"));
            }
            options
        });
        Self::find(app, directory, None, &inline, environment)
    }
}
