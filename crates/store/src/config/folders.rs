//! The environment, and the folders that follow from it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::files;
use metrics_core::hosts::App;
use metrics_core::words::Language;

const FOLDER_NAME: &str = "opencode-metrics-plugin";
/// Its beta and development builds add a suffix.
const DESKTOP_APP: &str = "ai.opencode.desktop";

/// The process's variables and home folder, as a value that tests can replace.
#[derive(Clone, Default)]
pub struct Environment {
    pub home: PathBuf,
    pub variables: HashMap<String, OsString>,
}

impl Environment {
    /// The language of the user's locale.
    pub fn language(&self) -> Language {
        let locale = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(|name| self.text(name));
        #[cfg(windows)]
        let locale = locale.or_else(sys_locale::get_locale);
        if locale.is_some_and(|locale| locale.starts_with("zh")) { Language::Chinese } else { Language::English }
    }

    pub fn of_process() -> Self {
        // Windows ignores the case of names.
        let name =
            |name: OsString| name.into_string().ok().map(|name| if cfg!(windows) { name.to_uppercase() } else { name });
        let variables = std::env::vars_os().filter_map(|(key, value)| Some((name(key)?, value))).collect();
        Self { home: std::env::home_dir().unwrap_or_else(std::env::temp_dir), variables }
    }

    /// A variable that is set and not empty.
    pub fn text(&self, name: &str) -> Option<String> {
        let name = if cfg!(windows) { &name.to_uppercase() } else { name };
        self.variables.get(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
    }

    /// The absolute path in a variable, else `fallback` under the home folder.
    pub fn folder(&self, name: &str, fallback: &str) -> PathBuf {
        self.absolute(name).unwrap_or_else(|| self.in_home(fallback))
    }

    pub fn in_home(&self, relative: &str) -> PathBuf {
        relative
            .split(['/', '\\'])
            .filter(|name| !name.is_empty())
            .fold(self.home.clone(), |path, name| path.join(name))
    }

    pub fn base_folder(&self) -> PathBuf {
        if cfg!(windows) {
            let known = || directories::BaseDirs::new().map(|folders| folders.data_local_dir().to_owned());
            let local = self.absolute("LOCALAPPDATA").or_else(known).unwrap_or_else(|| self.in_home("AppData/Local"));
            local.join(FOLDER_NAME).join("Log")
        } else if cfg!(target_os = "macos") {
            self.in_home("Library/Logs").join(FOLDER_NAME)
        } else {
            self.folder("XDG_STATE_HOME", ".local/state").join(FOLDER_NAME)
        }
    }

    /// The base folders that opencode's desktop app has had written: on Linux it points an unset `XDG_STATE_HOME` at
    /// its own data.
    pub fn desktop_base_folders(&self) -> Vec<PathBuf> {
        let parents = [self.folder("XDG_CONFIG_HOME", ".config"), self.folder("XDG_DATA_HOME", ".local/share")];
        let apps = parents.iter().flat_map(|parent| files::entries(parent));
        let bases = apps.filter(|(name, _)| name.starts_with(DESKTOP_APP)).map(|(_, app)| app.join(FOLDER_NAME));
        let mut bases: Vec<_> = bases.filter(|base| base.is_dir() && *base != self.base_folder()).collect();
        bases.sort();
        bases
    }

    /// A host's folder of the user's own configuration, on every platform.
    pub fn config_folder(&self, app: App) -> PathBuf {
        self.of_host(app, "config", &self.folder("XDG_CONFIG_HOME", ".config"))
    }

    /// Where a host keeps its sessions.
    pub fn data_folder(&self, app: App) -> PathBuf {
        self.of_host(app, "data", &self.folder("XDG_DATA_HOME", ".local/share"))
    }

    /// Where a host may have installed plugins.
    pub fn cache_folders(&self, app: App) -> [PathBuf; 2] {
        let usual = self.of_host(app, "cache", &self.folder("XDG_CACHE_HOME", ".cache"));
        [usual, self.in_home("Library/Caches").join(app.name)]
    }

    fn of_host(&self, app: App, kind: &str, shared: &Path) -> PathBuf {
        let root = app.root_variable.and_then(|variable| self.absolute(variable));
        root.map_or_else(|| shared.join(app.name), |root| root.join(kind))
    }

    /// A path as a person wrote it: `~` is the home folder, and a relative one starts at `base`.
    pub fn resolve(&self, path: &str, base: &Path) -> PathBuf {
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => self.in_home(rest),
            _ => base.join(path),
        }
    }

    fn absolute(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }
}

pub fn log_folder(base: &Path) -> PathBuf {
    base.join("log").join("plugin")
}

/// The root of the git worktree that holds `directory`.
pub fn worktree_of(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|folder| folder.join(".git").exists())
}
