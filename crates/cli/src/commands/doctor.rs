//! `doctor`: why is nothing recorded?

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::Serialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::ending::Ending;
use crate::error::Result;
use crate::view::{Cell, Section, Tone, units};
use metrics_core::hosts::App;
use metrics_store::config::{Config, Environment, PACKAGE, Registration, log_folder, models_without_cost};
use metrics_store::{files, plugin_log};

const MAX_LOG_WARNINGS: usize = 10;

/// Find out why nothing is recorded; run it in the project's directory
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  opencode-metrics doctor\n  opencode-metrics doctor --strict && ./start-the-night.sh"
)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit 1 when there is a problem
    #[arg(long)]
    strict: bool,
}

/// An installation in a host's plugin cache, which never updates itself.
#[derive(Serialize)]
struct CachedCopy {
    folder: String,
    version: Option<String>,
    stale: bool,
    #[serde(skip)]
    is_of_2x: bool,
    #[serde(skip)]
    app: App,
}

impl Doctor {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        let config = &context.config;
        let folders =
            [("metrics", &config.folders.metrics), ("events", &config.folders.events), ("log", &config.log_folder)];
        let registered = context.registration.as_ref().map(|entry| entry.source.clone());
        let desktop_logs = context.environment.desktop_base_folders().into_iter().map(|base| log_folder(&base));
        let logs = desktop_logs.chain([config.log_folder.clone()]).map(|folder| read_log(&folder));
        // A line begins with its time.
        let (last_start, log_warnings) = logs.max_by_key(|(start, _)| start.clone()).unwrap_or_default();
        let copies: Vec<_> = App::all().flat_map(|app| cached_copies(app, &context.environment)).collect();
        let hosts = hosts_in_use(context);
        let also_read: Vec<_> = context.more_folders.iter().map(|more| more.metrics.display().to_string()).collect();
        let sessions = context.ids().len() as u64;

        let warnings: Vec<_> = config.warnings.iter().map(ToString::to_string).collect();
        let mut problems = warnings.clone();
        problems.extend(limit_problems(context, &hosts));
        if !config.enabled {
            problems.push(format!("Recording is off: {} sets enabled to false", config.source_of("enabled")));
        }
        if registered.is_none() && last_start.is_none() {
            problems.extend(hosts.iter().map(|(app, _)| {
                format!(
                    "No {} here or in {}'s config folder names the plugin: add \"{PACKAGE}\" or its path to \"plugin\"",
                    app.config_file, app.title
                )
            }));
        } else if last_start.is_none() {
            problems.extend(hosts.iter().map(|(app, entry)| match entry {
                Some(_) => format!(
                    "The plugin has not started in the last 30 days: restart {}, and look in its log",
                    app.title
                ),
                None => format!("{} doesn't read that registration: add the plugin to {}", app.title, app.config_file),
            }));
        }
        problems.extend(folders.iter().filter_map(|(_, folder)| obstacle(folder)));
        problems
            .extend(log_warnings.into_iter().filter(|line| !warnings.iter().any(|warning| line.ends_with(warning))));
        problems.extend(copies.iter().filter(|copy| copy.stale).map(|copy| {
            let update = if copy.is_of_2x { "run `opencode plugin update`, or " } else { "" };
            format!(
                "{}'s cache holds a stale copy ({}): {update}delete {}",
                copy.app.title,
                copy.version.as_deref().unwrap_or("incomplete"),
                copy.folder
            )
        }));

        let folders = folders.map(|(name, folder)| (name, folder.display().to_string()));
        let ending = Ending::Exit(i32::from(self.strict && !problems.is_empty()));
        if self.json {
            let report = json!({
                "ok": problems.is_empty(), "problems": problems,
                "addon": { "version": metrics_core::VERSION, "path": context.launcher.addon }, "registeredIn": registered,
                "hosts": hosts.iter().map(|(app, entry)| (app.name, json!(entry))).collect::<Value>(),
                "config": { "source": config.source, "enabled": config.enabled, "agents": config.agent_patterns, "warnings": warnings, "options": config.given },
                "folders": folders.into_iter().collect::<Value>(), "sessions": sessions,
                "lastStart": last_start, "cachedCopies": copies, "alsoRead": also_read,
                "catalogue": super::prices::about_catalogue(),
            });
            return context.console.print_json(&report).map(|()| ending);
        }
        let mut facts = vec![
            ("addon", format!("{} at {}", metrics_core::VERSION, context.launcher.addon)),
            ("registered in", registered.unwrap_or_else(|| "not found from here".into())),
            ("config", config.source.clone()),
            ("only agents", config.agent_patterns.join(", ")),
        ];
        if hosts.iter().any(|(app, _)| app.is_fork()) {
            let told = |(app, entry): (App, Option<String>)| {
                (
                    app.title,
                    entry.map_or("doesn't load the plugin here".into(), |source| format!("loads it through {source}")),
                )
            };
            facts.extend(hosts.into_iter().map(told));
        }
        facts.extend(folders);
        facts.extend(also_read.into_iter().map(|folder| ("also read", folder)));
        facts.extend([
            ("sessions", units::count(sessions)),
            ("list prices", super::prices::catalogue_age()),
            ("last start", last_start.unwrap_or_else(|| "none in the log".into())),
        ]);
        facts.extend(copies.iter().map(|copy| {
            ("cached copy", format!("{} in {}", copy.version.as_deref().unwrap_or("incomplete"), copy.folder))
        }));
        let verdicts = problems.iter().map(|problem| ("!", Cell::text(problem).toned(Tone::Warning)));
        let all_well = problems.is_empty().then(|| ("", Cell::text("none found").toned(Tone::Good)));
        let sections = [
            Section::facts("Set-up", facts.into_iter().map(|(label, value)| (label, Cell::text(value)))),
            options(config),
            Section::facts("Problems", verdicts.chain(all_well)),
        ];
        context.console.show(&sections).map(|()| ending)
    }
}

/// The hosts that have run on this machine, or else the one that the registration is for, each with the place that
/// makes it load the plugin.
fn hosts_in_use(context: &Context) -> Vec<(App, Option<String>)> {
    let Context { directory, environment, registration, .. } = context;
    let mut apps: Vec<_> = App::all().filter(|app| environment.data_folder(*app).is_dir()).collect();
    if apps.is_empty() {
        apps.push(registration.as_ref().map_or(App::OPENCODE, |entry| entry.app));
    }
    apps.into_iter().map(|app| (app, Registration::of(app, directory, environment).map(|entry| entry.source))).collect()
}

/// Why the first request would be refused.
fn limit_problems(context: &Context, hosts: &[(App, Option<String>)]) -> Vec<String> {
    let limits = &context.config.limits;
    let mistyped = limits.is_mistyped.then(|| "Every request is refused until the limits can be read".to_owned());
    let unpriced = limits.on_cost().into_iter().flat_map(|limit| {
        let loaders = hosts.iter().filter(|(_, entry)| entry.is_some()).map(|(app, _)| *app);
        let apps = loaders.chain([context.registration.as_ref().map_or(App::OPENCODE, |entry| entry.app)]);
        let models: BTreeSet<_> =
            apps.flat_map(|app| models_without_cost(app, &context.directory, &context.environment)).collect();
        models.into_iter().filter(|model| !context.prices().knows(model, None)).map(move |model| {
            format!("{} can't be judged, because no price is known for {model}: add it to prices", limit.as_str())
        })
    });
    mistyped.into_iter().chain(unpriced).collect()
}

/// Each option that is set, with its value and where that came from.
fn options(config: &Config) -> Section {
    let given = config.given.iter().map(|(option, given)| {
        let value = match &given.value {
            Value::Object(prices) => prices.keys().map(String::as_str).collect::<Vec<_>>().join(", "),
            value => value.to_string(),
        };
        (option.as_str(), Cell::text(format!("{value}, from {}", given.source)))
    });
    let rest = if config.given.is_empty() { "all" } else { "all others" };
    Section::facts("Options", given.chain([(rest, Cell::text("defaults"))]))
}

/// The last start line, and the warnings since.
fn read_log(folder: &Path) -> (Option<String>, Vec<String>) {
    let mut days: Vec<_> = plugin_log::dated_files(folder).collect();
    days.sort();
    let mut warnings = Vec::new();
    for (_, path) in days.iter().rev() {
        for line in String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).lines().rev() {
            if line.contains(plugin_log::STARTED) {
                return (Some(line.into()), warnings);
            } else if line.contains(" WARN ") && warnings.len() < MAX_LOG_WARNINGS {
                warnings.push(line.into());
            }
        }
    }
    (None, warnings)
}

/// Why files can't be made in `folder`, found without making one.
fn obstacle(folder: &Path) -> Option<String> {
    let nearest = folder.ancestors().find(|path| path.exists())?;
    #[cfg(unix)]
    let refusal = rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).err().map(|error| error.to_string());
    #[cfg(not(unix))]
    let refusal = None;
    let cause = if nearest.is_dir() { refusal? } else { format!("{} is a file", nearest.display()) };
    Some(format!("Cannot write in {}: {cause}", folder.display()))
}

fn cached_copies(app: App, environment: &Environment) -> Vec<CachedCopy> {
    let caches = environment.cache_folders(app);
    let stores = caches.iter().flat_map(|cache| ["packages", "npm"].map(|store| cache.join(store)));
    let mut folders: Vec<PathBuf> = stores
        .flat_map(|store| files::entries(&store))
        .filter(|(name, _)| name.starts_with("opencode-metrics-plugin"))
        .map(|(_, path)| path)
        .collect();
    folders.sort();
    let copy = |folder: PathBuf| {
        // 2.x installs into a subfolder named after the time.
        let installations = files::entries(&folder).map(|(_, path)| path).chain([folder.clone()]);
        let version = installations.filter_map(|path| installed_version(&path)).max();
        let stale = version < Version::parse(metrics_core::VERSION).ok();
        let is_of_2x = !app.is_fork() && folder.parent().is_some_and(|store| store.ends_with("npm"));
        CachedCopy {
            folder: folder.display().to_string(),
            version: version.map(|version| version.to_string()),
            stale,
            is_of_2x,
            app,
        }
    };
    folders.into_iter().map(copy).collect()
}

fn installed_version(installation: &Path) -> Option<Version> {
    let manifest = fs::read(installation.join("node_modules").join(PACKAGE).join("package.json")).ok()?;
    Version::parse(serde_json::from_slice::<Value>(&manifest).ok()?["version"].as_str()?).ok()
}
