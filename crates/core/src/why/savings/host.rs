//! All that savings know of the programs that run sessions: what each offers, and how it spells a setting.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Change, Model, Saving};
use crate::hosts::App;
use crate::snapshot::Header;

/// opencode 1.x compacts this far below `limit.input`, or by the output limit if that is less.
const RESERVED_BY_1X: u64 = 20_000;
/// Claude Code compacts about this far below the window that it is given.
const RESERVED_BY_CLAUDE_CODE: u64 = 33_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Host {
    Opencode1,
    Opencode2,
    /// A fork of 1.x.
    Fork(App),
    ClaudeCode,
    Codex,
    Pi,
    Other,
}

/// A setting that is named in words, where there is no JSON to merge.
pub enum Knob {
    /// Set this key to this value.
    Set(&'static str, String),
    /// Set this key to the model's window less this many tokens.
    WindowLess(&'static str, u64),
    /// Set the model's `limit.input`, which the host takes only with the two limits that weren't recorded.
    InputLimit(u64),
    /// Start the program with this command.
    Command(&'static str),
    /// Take this key out.
    Remove(&'static str),
}

impl Host {
    pub fn of(header: &Header) -> Self {
        let major = header.host_version.as_deref().and_then(|version| version.split('.').next());
        match header.source.as_str() {
            "claude" => Self::ClaudeCode,
            "codex" => Self::Codex,
            "pi" => Self::Pi,
            source => match App::named(source) {
                Some(app) if app.is_fork() => Self::Fork(app),
                Some(_) if major == Some("2") => Self::Opencode2,
                Some(_) => Self::Opencode1,
                None => Self::Other,
            },
        }
    }

    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Opencode1 => Some("opencode 1.x"),
            Self::Opencode2 => Some("opencode 2.x"),
            Self::Fork(app) => Some(app.title),
            Self::ClaudeCode => Some("Claude Code"),
            Self::Codex => Some("Codex"),
            Self::Pi => Some("pi"),
            Self::Other => None,
        }
    }

    pub fn config_file(self) -> Option<&'static str> {
        match self {
            Self::Opencode1 | Self::Opencode2 | Self::Fork(_) => Some(self.app()?.config_file),
            Self::ClaudeCode => Some("~/.claude/settings.json"),
            Self::Codex => Some("~/.codex/config.toml"),
            Self::Pi => Some("~/.pi/agent/settings.json"),
            Self::Other => None,
        }
    }

    /// The words before a session's id, and after it, that make the host go on with that session unattended.
    pub fn resume_words(self) -> Option<(String, &'static str)> {
        match self {
            Self::Opencode1 | Self::Opencode2 | Self::Fork(_) => Some((self.app()?.resume_command(), "'Go on'")),
            Self::ClaudeCode => Some(("claude --resume".into(), "-p 'Go on'")),
            Self::Codex => Some(("codex exec resume".into(), "'Go on'")),
            Self::Pi => Some(("pi --session".into(), "-p 'Go on'")),
            Self::Other => None,
        }
    }

    /// `None` outside the opencode family.
    pub fn app(self) -> Option<App> {
        match self {
            Self::Opencode1 | Self::Opencode2 => Some(App::OPENCODE),
            Self::Fork(app) => Some(app),
            _ => None,
        }
    }

    /// A fork of opencode counts too.
    pub fn is_opencode(self) -> bool {
        self.app().is_some()
    }

    pub(super) fn is_first_generation(self) -> bool {
        matches!(self, Self::Opencode1 | Self::Fork(_))
    }

    pub(super) fn offers_warming(self) -> bool {
        self == Self::Opencode2
    }

    pub(super) fn offers_hour_cache(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Pi)
    }

    /// It asks for a summary at the end of the conversation as it stands, so that the request reads the cache.
    pub(super) fn summarises_from_cache(self) -> bool {
        matches!(self, Self::Opencode2 | Self::ClaudeCode | Self::Codex)
    }
}

impl Saving {
    /// The JSON to merge into the host's config file. `None` for other agents, and where a model's limits are unknown.
    pub fn setting(&self) -> Option<Value> {
        match (&self.change, self.host) {
            (&Change::CompactAt { tokens }, host) if host.is_first_generation() => limits(&self.models, tokens),
            (&Change::CompactAt { tokens }, Host::Opencode2) => {
                // One buffer serves all models, so it gives one size only if they have one window.
                let window = self.models.first()?.window()?;
                let buffer = window.checked_sub(tokens)?;
                (self.models.iter().all(|model| model.window() == Some(window)))
                    .then(|| json!({ "compaction": { "buffer": buffer } }))
            }
            (&Change::Warming { interval, duration }, _) => {
                Some(json!({ "warming": { "interval": span(interval), "duration": span(duration) } }))
            }
            (Change::StandardTier, host) if host.is_opencode() => match &self.models[..] {
                [only] => Some(json!({ "model": only.name.strip_suffix("-fast")? })),
                _ => None,
            },
            (Change::DropTools { pattern }, host) if host.is_opencode() => {
                Some(json!({ "permission": { pattern: "deny" } }))
            }
            _ => None,
        }
    }

    /// The host's own setting, for a change that has no `setting`.
    pub fn knob(&self) -> Option<Knob> {
        Some(match (&self.change, self.host) {
            (&Change::CompactAt { tokens }, host) => match host {
                Host::Opencode1 | Host::Fork(_) => Knob::InputLimit(tokens + RESERVED_BY_1X),
                Host::Opencode2 => Knob::WindowLess("compaction.buffer", tokens),
                Host::ClaudeCode => Knob::Set("autoCompactWindow", (tokens + RESERVED_BY_CLAUDE_CODE).to_string()),
                Host::Codex => Knob::Set("model_auto_compact_token_limit", tokens.to_string()),
                Host::Pi => Knob::WindowLess("compaction.reserveTokens", tokens),
                Host::Other => return None,
            },
            (Change::HourCache, Host::ClaudeCode) => Knob::Set("promptCacheTtl", r#""1h""#.into()),
            (Change::HourCache, Host::Pi) => Knob::Command("PI_CACHE_RETENTION=long pi"),
            (Change::StandardTier, Host::ClaudeCode) => Knob::Set("fastMode", "false".into()),
            (Change::StandardTier, Host::Codex) => Knob::Set("service_tier", r#""default""#.into()),
            (Change::StandardTier, host) if host.is_opencode() => Knob::Remove("serviceTier"),
            _ => return None,
        })
    }
}

/// 1.x ignores `compaction.reserved` for most models, and takes a model's `limit` only whole.
fn limits(models: &[Model], tokens: u64) -> Option<Value> {
    let mut setting = None;
    for model in models.iter().filter(|model| model.peak > tokens) {
        let ((provider, id), context, output) = (model.name.split_once('/')?, model.context?, model.output?);
        let input = model.window()?.min(tokens + output.min(RESERVED_BY_1X));
        setting.get_or_insert(Value::Null)["provider"][provider]["models"][id]["limit"] =
            json!({ "context": context, "input": input, "output": output });
    }
    setting
}

fn span(millis: i64) -> String {
    if millis % 60_000 == 0 { format!("{} minutes", millis / 60_000) } else { format!("{millis} millis") }
}
