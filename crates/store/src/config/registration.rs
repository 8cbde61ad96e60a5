//! Finds the plugin's entry in opencode's own configuration. Only the command line needs to: a host hands the
//! entry's options to the plugin itself.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Environment, sources, worktree_of};

pub const PACKAGE: &str = "opencode-metrics-plugin-lite";
/// These files are larger than ours, and the command line has a main thread's stack.
const MAX_BRACKETS: usize = 2000;

pub struct Registration {
    pub file: PathBuf,
    pub options: Value,
}

impl Registration {
    /// The entry nearest to `directory`.
    pub fn find(directory: &Path, environment: &Environment) -> Option<Self> {
        let top = worktree_of(directory).unwrap_or(directory);
        let projects = directory.ancestors().take_while(|folder| folder.starts_with(top));
        let in_folder = |folder: PathBuf| ["opencode.jsonc", "opencode.json"].map(|name| folder.join(name));
        projects
            .flat_map(|folder| [folder.join(".opencode"), folder.into()])
            .flat_map(in_folder)
            .chain(environment.text("OPENCODE_CONFIG").map(PathBuf::from))
            .chain(in_folder(environment.folder("XDG_CONFIG_HOME", ".config").join("opencode")))
            .find_map(Self::read)
    }

    fn read(file: PathBuf) -> Option<Self> {
        let config = sources::parse(&file, MAX_BRACKETS).ok()?;
        let mut entries = ["plugin", "plugins"].into_iter().filter_map(|key| config[key].as_array()).flatten();
        let options = entries.find_map(|entry| {
            let (name, options) = match entry {
                Value::Array(_) => (&entry[0], &entry[1]),
                Value::Object(_) => (&entry["package"], &entry["options"]),
                _ => (entry, &Value::Null),
            };
            names_us(name.as_str()?, file.parent()?).then(|| options.clone())
        })?;
        Some(Self { file, options })
    }
}

/// By the package's name, or by the path of a folder that holds it.
fn names_us(entry: &str, base: &Path) -> bool {
    let manifest =
        base.join(entry.trim_start_matches(if cfg!(windows) { "file:///" } else { "file://" })).join("package.json");
    entry.contains(PACKAGE) || sources::parse(&manifest, MAX_BRACKETS).is_ok_and(|package| package["name"] == PACKAGE)
}
