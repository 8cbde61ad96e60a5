//! Reads the options one by one, so that a bad value or an unknown key costs only itself.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::{Map, Value};

use super::sources::Source;
use super::{
    Config, ConfigWarning, Environment, ExternalAgents, Given, Program, folders, limits, paths, prices, privacy, values,
};
use metrics_core::fact::Detail;
use metrics_core::limits::Limits;

type Problem = Cow<'static, str>;

const UNKNOWN: &str = "unknown option";

/// Each source replaces the values that those before it gave, and leaves the others.
pub fn apply(config: &mut Config, sources: &[Source], project: &Path, environment: &Environment) {
    let mut reader = Reader { config, source: "", project, environment, may_want_privacy: false };
    for source in sources {
        reader.read_source(source);
    }
    if reader.may_want_privacy {
        config.detail = Detail::Figures;
    }
    config.limits.is_mistyped = config.warnings.iter().any(|warning| warning.loses_limits);
}

struct Reader<'a> {
    config: &'a mut Config,
    source: &'a str,
    project: &'a Path,
    environment: &'a Environment,
    may_want_privacy: bool,
}

impl<'a> Reader<'a> {
    fn read_source(&mut self, source: &'a Source) {
        self.source = &source.name;
        for line in &source.mended_lines {
            self.warn(&format!("line {line}"), "a comma or a colon is missing or full-width; read as if it were right");
        }
        match &source.options {
            Ok(Value::Object(members)) => {
                // Amounts may be written in it, wherever it stands among them.
                if let Some(Ok(currency)) = members.get("currency").map(values::currency) {
                    self.config.currency = currency;
                }
                self.read_members("", members);
            }
            Ok(Value::Null) => {}
            Ok(_) => self.lose_source(source, Some("options"), "expected an object"),
            Err(cause) => self.lose_source(source, None, cause),
        }
    }

    /// What can't be read may have asked for privacy, and may have held prices and limits.
    fn lose_source(&mut self, source: &Source, key: Option<&str>, cause: &str) {
        self.may_want_privacy = true;
        self.add_warning(key, &format!("{cause}; {}", privacy::FIGURES_ONLY), true);
        if source.names_limits {
            self.lose_limit();
        }
    }

    /// Marks the latest warning as one that keeps all requests back.
    fn lose_limit(&mut self) {
        if let Some(warning) = self.config.warnings.last_mut() {
            warning.loses_limits = true;
        }
    }

    fn read_members(&mut self, prefix: &str, members: &Map<String, Value>) {
        for (key, value) in members {
            let key = format!("{prefix}{key}");
            let Err(problem) = self.read_option(&key, value) else { continue };
            if let Some(meant) = privacy::plainly_meant(&key, value)
                && self.read_option(&key, &meant).is_ok()
            {
                self.warn(&key, &format!("{problem}; {value} is taken for {meant}"));
            } else if privacy::is_option(&key) {
                self.fail_closed(&key, &problem);
            } else if let Some(option) = privacy::misspelt(&key, value).filter(|_| problem == UNKNOWN) {
                self.fail_closed(&key, &format!("{problem}, perhaps meant for {option}"));
            } else {
                self.add_warning(Some(&key), &problem, prices::may_be_meant(&key, value));
                if limits::may_be_meant(&key, value) {
                    self.lose_limit();
                }
            }
        }
    }

    fn fail_closed(&mut self, key: &str, problem: &str) {
        self.may_want_privacy = true;
        self.warn(key, &format!("{problem}; {}", privacy::FIGURES_ONLY));
    }

    fn warn(&mut self, key: &str, problem: &str) {
        self.add_warning(Some(key), problem, false);
    }

    fn add_warning(&mut self, key: Option<&str>, problem: &str, loses_prices: bool) {
        let (source, option) = (self.source.into(), key.map(Into::into));
        self.config.warnings.push(ConfigWarning {
            source,
            option,
            problem: problem.into(),
            loses_prices,
            loses_limits: false,
        });
    }

    fn read_option(&mut self, key: &str, value: &Value) -> Result<(), Problem> {
        self.set(key, value)?;
        let is_group = value.is_object() && key != "currency";
        if !is_group && !value.is_null() && key != "$schema" {
            // A group and its members replace each other, as `"externalAgents": false` and its `tools` do.
            let is_within = |inner: &str, outer: &str| inner.split_once('.').is_some_and(|(group, _)| group == outer);
            self.config.given.retain(|other, _| !is_within(other, key) && !is_within(key, other));
            self.config.given.insert(key.into(), Given { value: value.clone(), source: self.source.into() });
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<(), Problem> {
        match key {
            "$schema" => {}
            "enabled" => self.config.enabled = flag(value)?,
            "agents" => {
                self.config.agent_patterns = self.texts(key, value)?;
                self.config.agents = allow_list(&self.config.agent_patterns);
                if self.config.agents.is_none() && value.get(0).is_some() {
                    return Err("names no agent".into());
                }
            }
            "eventLogging" => self.config.detail = if flag(value)? { Detail::Full } else { Detail::NoStepText },
            "redact" => self.config.redact = flag(value)?,
            "checkpointFlushIntervalMs" => self.config.checkpoint_interval_ms = Some(milliseconds(value)?),
            "syncSnapshotToWorkspace" => self.config.sync_to_workspace = flag(value)?,
            "countLines" => self.config.counts_lines = flag(value)?,
            "sidebar" => self.config.shows_sidebar = flag(value)?,
            "hangThresholdMs" => self.config.hang_threshold_ms = milliseconds(value)? as i64,
            "currency" => self.config.currency = values::currency(value)?,
            "quotaWait" => self.config.quota_wait = limits::quota_wait(value)?,
            "notify" => self.config.notify = Program::read(value, self.project)?,
            "batch" | "job" if value.is_null() => {}
            "batch" => self.config.batch = Some(text(value)?.into()),
            "job" => self.config.job = Some(text(value)?.into()),
            "dirs" => self.read_members("dirs.", value.as_object().ok_or("expected an object")?),
            "dirs.metricsDir" => self.config.folders.metrics = self.path(text(value)?)?,
            "dirs.eventsDir" => self.config.folders.events = self.path(text(value)?)?,
            "dirs.logFile" => {
                self.config.log_folder =
                    folders::log_folder(self.path(text(value)?)?.parent().ok_or("expected a file's path")?);
            }
            "externalAgents" => match value {
                Value::Bool(is_on) => self.config.external_agents = is_on.then(ExternalAgents::default),
                Value::Object(members) => self.read_members("externalAgents.", members),
                _ => return Err("expected false, or an object with tools and roots".into()),
            },
            "externalAgents.tools" => {
                self.config.external_agents.get_or_insert_default().tools = self.texts(key, value)?;
            }
            "externalAgents.roots" => {
                let mut roots = Vec::new();
                for root in self.texts(key, value)? {
                    match self.path(&root) {
                        Ok(root) => roots.push(root),
                        Err(problem) => self.warn(key, &problem),
                    }
                }
                self.config.external_agents.get_or_insert_default().roots = roots;
            }
            "prices" => self.read_prices(value.as_object().ok_or("expected an object of rates by model")?),
            "limits" if matches!(value, Value::Null | Value::Bool(false)) => {
                self.config.limits = Limits::default();
                self.config.warnings.iter_mut().for_each(|warning| warning.loses_limits = false);
            }
            "limits" => self.read_members(limits::PREFIX, value.as_object().ok_or("expected an object of limits")?),
            _ => {
                let (limit, max) =
                    limits::read(key.strip_prefix(limits::PREFIX).ok_or(UNKNOWN)?, value, self.config.currency)?;
                self.config.limits.set(limit, max);
                for warning in self.config.warnings.iter_mut().filter(|warning| warning.option.as_deref() == Some(key))
                {
                    warning.loses_limits = false;
                }
            }
        }
        Ok(())
    }

    /// Lays a source's prices over those of earlier ones, which still apply to the models that it leaves out.
    fn read_prices(&mut self, entries: &Map<String, Value>) {
        let mut own = Vec::new();
        for (model, entry) in entries {
            let option = format!("{}{model}", prices::PREFIX);
            match prices::read(model, entry, self.config.currency) {
                Ok(price) => own.push((option, entry, price)),
                Err(problem) => self.add_warning(Some(&option), problem, true),
            }
        }
        let Config { prices, price_sources, warnings, given, .. } = &mut *self.config;
        let is_covered = |model: &str| own.iter().any(|(.., price)| price.rates.is_some() && price.covers(model));
        for earlier in prices.iter_mut() {
            earlier.depth = earlier.depth.saturating_add(1);
            earlier.rates.take_if(|_| is_covered(&earlier.pattern));
        }
        price_sources.extend(own.iter().any(|(.., price)| price.rates.is_some()).then(|| self.source.into()));
        for warning in warnings.iter_mut().filter(|warning| warning.source != self.source) {
            let model = warning.option.as_deref().and_then(|option| option.strip_prefix(prices::PREFIX));
            // Where a mistake names no model, only a price for all models makes up for it.
            warning.loses_prices &= !is_covered(model.unwrap_or("*"));
        }
        prices.splice(..0, own.iter().map(|(.., price)| price.clone()));
        for (option, value, _) in own {
            given.insert(option, Given { value: value.clone(), source: self.source.into() });
        }
    }

    fn texts(&mut self, key: &str, value: &Value) -> Result<Vec<String>, Problem> {
        let mut texts = Vec::new();
        for (index, item) in value.as_array().ok_or("expected a list of strings")?.iter().enumerate() {
            match text(item) {
                Ok(text) => texts.push(text.into()),
                Err(problem) => self.warn(&format!("{key}[{index}]"), &problem),
            }
        }
        Ok(texts)
    }

    fn path(&self, text: &str) -> Result<PathBuf, Problem> {
        Ok(paths::read(text, self.project, self.environment)?)
    }
}

fn flag(value: &Value) -> Result<bool, Problem> {
    value.as_bool().ok_or("expected true or false".into())
}

fn milliseconds(value: &Value) -> Result<u64, Problem> {
    value
        .as_f64()
        .filter(|number| (0.0..1e12).contains(number))
        .map(|number| number as u64)
        .ok_or("expected milliseconds, 0 or more".into())
}

fn text(value: &Value) -> Result<&str, Problem> {
    match value.as_str() {
        // In "C:\temp\new", JSON reads \t and \n as a tab and a line break.
        Some(text) if text.contains(char::is_control) => {
            Err("contains a control character; write each backslash twice, or use /".into())
        }
        Some(text) if !text.is_empty() => Ok(text),
        _ => Err("expected a string that is not empty".into()),
    }
}

/// Only `*` is special, and it matches any characters.
fn allow_list(patterns: &[String]) -> Option<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let mut glob = pattern.split('*').map(globset::escape).collect::<Vec<_>>().join("*");
        while glob.contains("**") {
            glob = glob.replace("**", "*");
        }
        set.add(GlobBuilder::new(&glob).literal_separator(false).backslash_escape(false).build().ok()?);
    }
    set.build().ok().filter(|set| !set.is_empty())
}
