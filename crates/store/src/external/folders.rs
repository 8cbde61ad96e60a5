//! Where each agent keeps its sessions, and which files there are sessions.

use std::path::{Path, PathBuf};

use crate::config::Environment;
use metrics_core::command::agents::PROVIDERS;
use metrics_core::source::transcript::antigravity::{FULL, SHORT};

/// Bounds the walk of a folder that turns out to be something else.
const MAX_ENTRIES: usize = 200_000;

/// The session folders of `provider`, or of all agents when it is none that we know.
pub fn roots(provider: &str, environment: &Environment) -> Vec<PathBuf> {
    let homes = |folders: &[&str]| folders.iter().map(|folder| environment.in_home(folder)).collect();
    match provider {
        "codex" => vec![environment.folder("CODEX_HOME", ".codex").join("sessions")],
        "claude" => vec![
            environment.folder("CLAUDE_CONFIG_DIR", ".claude").join("projects"),
            environment.in_home(".config/claude/projects"),
        ],
        "cursor-agent" => homes(&[".cursor/chats", ".cursor/projects"]),
        "agy" => homes(&[".gemini/antigravity-cli/brain"]),
        "pi" => {
            let chosen = environment.text("PI_CODING_AGENT_SESSION_DIR").map(PathBuf::from);
            chosen
                .into_iter()
                .chain([environment.folder("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions")])
                .collect()
        }
        _ => PROVIDERS.iter().flat_map(|provider| roots(provider, environment)).collect(),
    }
}

/// The files under `root` that could be sessions, in order of name. It gives up on a folder of implausibly many.
pub fn files_under(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walk(root).flatten().take(MAX_ENTRIES)
}

/// All such files, through links too, and a message for each place that can't be entered.
pub fn walk(root: &Path) -> impl Iterator<Item = Result<PathBuf, String>> + use<> {
    let mut builder = ignore::WalkBuilder::new(root);
    builder
        .standard_filters(false)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != "node_modules" && entry.file_name() != ".git");
    builder.build().filter_map(|entry| match entry {
        Ok(entry) => (entry.file_type()?.is_file() && !is_redundant(entry.path())).then(|| Ok(entry.into_path())),
        Err(error) => Some(Err(error.to_string())),
    })
}

/// Whether a file in an agent's folders repeats another, is read with another, or is none of its sessions.
fn is_redundant(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
    let is_in = |folder: &str| path.ancestors().any(|ancestor| ancestor.ends_with(folder));
    let beside = |other: &str| path.with_file_name(other).is_file();
    let of_antigravity = || is_in("logs/chunks") || name == SHORT && beside(FULL);
    let of_claude = || {
        ["journal.jsonl", "sessions-index.json"].contains(&name)
            || name.ends_with(".meta.json")
            || is_in("tool-results")
    };
    // The harness's newer layout wins over its older.
    let of_harness = || {
        name.ends_with(".manifest.json")
            || path.extension().is_some_and(|extension| extension == "tmp")
            || name == "events.jsonl" && beside("session.json")
            || name.strip_suffix(".events.jsonl").is_some_and(|id| beside(&format!("{id}.json")))
            || name.strip_suffix(".json").is_some_and(|id| beside(&format!("{id}/session.json")))
    };
    is_in("subagent-artifacts") || of_antigravity() || of_claude() || of_harness()
}

/// The chat that one of cursor-agent's files belongs to. Its database and its transcript change together.
pub fn cursor_chat(path: &Path) -> Option<&str> {
    if path.file_name()?.to_str()?.starts_with("store.db") {
        path.parent()?.file_name()?.to_str()
    } else {
        path.iter()
            .skip_while(|folder| *folder != "agent-transcripts")
            .nth(1)?
            .to_str()
            .map(|name| name.trim_end_matches(".jsonl"))
    }
}
