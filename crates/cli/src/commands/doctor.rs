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
use crate::language::{word, words};
use crate::view::{Cell, Section, Tone, units};
use metrics_core::hosts::App;
use metrics_store::config::{Config, DEFAULTS, Environment, PACKAGE, Registration, log_folder, models_without_cost};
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

impl CachedCopy {
    fn complaint(&self) -> String {
        let (host, version, folder) = (self.app.title, self.shown_version(), &self.folder);
        let update = if self.is_of_2x {
            word("run `opencode plugin update`, or ", "运行 `opencode plugin update`，或")
        } else {
            ""
        };
        words!(
            "{host}'s cache holds a stale copy ({version}): {update}delete {folder}",
            "{host} 的缓存中有过时的副本（{version}）：请{update}删除 {folder}"
        )
    }

    fn shown_version(&self) -> &str {
        self.version.as_deref().unwrap_or(word("incomplete", "不完整"))
    }
}

impl Doctor {
    pub fn run(&self, context: &Context) -> Result<Ending> {
        context.console.language.speak(|| self.examine(context))
    }

    fn examine(&self, context: &Context) -> Result<Ending> {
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
            problems.push(words!(
                "Recording is off: {} sets enabled to false",
                "记录已关闭：{} 将 enabled 设为 false",
                config.source_of("enabled")
            ));
        }
        if last_start.is_none() {
            problems.extend(
                hosts.iter().map(|(app, entry)| why_never_started(*app, entry.is_some(), registered.is_some())),
            );
        }
        problems.extend(folders.iter().filter_map(|(_, folder)| obstacle(folder)));
        problems
            .extend(log_warnings.into_iter().filter(|line| !warnings.iter().any(|warning| line.ends_with(warning))));
        problems.extend(copies.iter().filter(|copy| copy.stale).map(CachedCopy::complaint));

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
            (
                word("addon", "原生模块"),
                words!("{} at {}", "{}，位于 {}", metrics_core::VERSION, context.launcher.addon),
            ),
            (
                word("registered in", "注册于"),
                registered.unwrap_or_else(|| word("not found from here", "从此处找不到").into()),
            ),
            (
                word("config", "配置"),
                if config.source == DEFAULTS { word(DEFAULTS, "默认值").into() } else { config.source.clone() },
            ),
            (word("only agents", "仅记录的代理"), config.agent_patterns.join(", ")),
        ];
        if hosts.iter().any(|(app, _)| app.is_fork()) {
            let told = |(app, entry): (App, Option<String>)| {
                (
                    app.title,
                    entry.map_or(word("doesn't load the plugin here", "在此处不加载本插件").into(), |source| {
                        words!("loads it through {source}", "通过 {source} 加载")
                    }),
                )
            };
            facts.extend(hosts.into_iter().map(told));
        }
        let labels = [word("snapshots", "快照"), word("event logs", "事件日志"), word("plugin's log", "插件日志")];
        facts.extend(labels.into_iter().zip(folders.map(|(_, folder)| folder)));
        facts.extend(also_read.into_iter().map(|folder| (word("also read", "同时读取"), folder)));
        facts.extend([
            (word("sessions", "会话"), units::count(sessions)),
            (word("list prices", "标价日期"), super::prices::catalogue_age()),
            (
                word("last start", "上次启动"),
                last_start.unwrap_or_else(|| word("none in the log", "日志中没有记录").into()),
            ),
        ]);
        facts.extend(copies.iter().map(|copy| {
            (word("cached copy", "缓存的副本"), words!("{} in {}", "{}，位于 {}", copy.shown_version(), copy.folder))
        }));
        let verdicts = problems.iter().map(|problem| ("!", Cell::text(problem).toned(Tone::Warning)));
        let all_well = problems.is_empty().then(|| ("", Cell::text(word("none found", "未发现")).toned(Tone::Good)));
        let sections = [
            Section::facts(
                word("Set-up", "安装情况"),
                facts.into_iter().map(|(label, value)| (label, Cell::text(value))),
            ),
            options(config),
            Section::facts(word("Problems", "问题"), verdicts.chain(all_well)),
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

fn why_never_started(app: App, loads_plugin: bool, is_registered_anywhere: bool) -> String {
    let (host, file) = (app.title, app.config_file);
    if loads_plugin {
        words!(
            "The plugin has not started in the last 30 days: restart {host}, and look in its log",
            "插件在最近 30 天内没有启动过：请重启 {host}，并查看它的日志"
        )
    } else if is_registered_anywhere {
        words!(
            "{host} doesn't read that registration: add the plugin to {file}",
            "{host} 不会读取该注册项：请把插件加入 {file}"
        )
    } else {
        words!(
            "No {file} here or in {host}'s config folder names the plugin: add \"{PACKAGE}\" or its path to \"plugin\"",
            "此处和 {host} 配置目录中的 {file} 都没有注册本插件：请把 \"{PACKAGE}\" 或其路径加入 \"plugin\""
        )
    }
}

/// Why the first request would be refused.
fn limit_problems(context: &Context, hosts: &[(App, Option<String>)]) -> Vec<String> {
    let limits = &context.config.limits;
    let mistyped = limits.is_mistyped.then(|| {
        word("Every request is refused until the limits can be read", "限额无法读取，在改正之前所有请求都会被拒绝")
            .to_owned()
    });
    let unpriced = limits.on_cost().into_iter().flat_map(|limit| {
        let loaders = hosts.iter().filter(|(_, entry)| entry.is_some()).map(|(app, _)| *app);
        let apps = loaders.chain([context.registration.as_ref().map_or(App::OPENCODE, |entry| entry.app)]);
        let models: BTreeSet<_> =
            apps.flat_map(|app| models_without_cost(app, &context.directory, &context.environment)).collect();
        models.into_iter().filter(|model| !context.prices().knows(model, None)).map(move |model| {
            words!(
                "{} can't be judged, because no price is known for {model}: add it to prices",
                "{model} 没有价格，无法判断 {}：请把它加入 prices",
                limit.as_str()
            )
        })
    });
    mistyped.into_iter().chain(unpriced).collect()
}

/// Each option that is set, with its value and where that came from.
fn options(config: &Config) -> Section {
    let given = config.given.iter().map(|(option, given)| {
        (option.as_str(), Cell::text(words!("{}, from {}", "{}，来自 {}", given.value, given.source)))
    });
    let rest = if config.given.is_empty() { word("all", "全部") } else { word("all others", "其余") };
    Section::facts(word("Options", "选项"), given.chain([(rest, Cell::text(word(DEFAULTS, "均为默认值")))]))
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
    let cause =
        if nearest.is_dir() { refusal? } else { words!("{} is a file", "{} 是一个文件", nearest.display()) };
    Some(words!("Cannot write in {}: {cause}", "无法写入 {}：{cause}", folder.display()))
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
