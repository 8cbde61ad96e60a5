//! Where the hosts keep their stores, and whose a store is.

use std::path::{Path, PathBuf};

use super::json_files;
use metrics_core::hosts::App;
use metrics_store::config::Environment;
use metrics_store::files;

/// The stores that `app` would use in this environment, whichever its release channel.
pub fn stores_of_user(app: App, environment: &Environment) -> Vec<PathBuf> {
    let data = environment.data_folder(app);
    let chosen = environment.text(&app.variable("DB")).map(|name| data.join(name)).filter(|path| path.is_file());
    chosen.into_iter().chain(stores_in(&data)).collect()
}

/// The databases in a host's data folder, and then its older files.
pub fn stores_in(data: &Path) -> Vec<PathBuf> {
    let mut stores: Vec<_> =
        files::entries(data).map(|(_, path)| path).filter(|path| has_database_name(path)).collect();
    stores.sort();
    stores.extend(Some(data.join("storage")).filter(|storage| json_files::is_storage(storage)));
    stores
}

pub fn has_database_name(path: &Path) -> bool {
    named_after(path).is_some()
}

/// The host whose data folder has this name.
pub fn owner_of_folder(folder: &Path) -> Option<App> {
    App::named(folder.file_name()?.to_str()?)
}

/// The host that a store's path points to. In a fork's folder, a store may still have the name that opencode gave it.
pub fn owner_of_store(path: &Path) -> Option<App> {
    let by_name = named_after(path);
    by_name.filter(|app| app.is_fork()).or_else(|| owner_of_folder(path.parent()?)).or(by_name)
}

fn named_after(database: &Path) -> Option<App> {
    let stem = database.file_name()?.to_string_lossy().strip_suffix(".db")?.to_owned();
    // A fork's name may be the start of an ordinary word.
    App::all().find(|app| {
        stem.strip_prefix(app.name).is_some_and(|rest| !app.is_fork() || !rest.starts_with(char::is_alphabetic))
    })
}
