//! Where each agent keeps its sessions, and which files there are sessions.

use std::path::{Path, PathBuf};

use crate::config::Environment;
use metrics_core::command::agents::PROVIDERS;
use metrics_core::source::transcript::Transcript;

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

/// The files under `root` that could be sessions, in order of name.
pub fn files_under(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut builder = ignore::WalkBuilder::new(root);
    builder
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != "node_modules" && entry.file_name() != ".git");
    let files = builder
        .build()
        .flatten()
        .take(MAX_ENTRIES)
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.map(ignore::DirEntry::into_path).filter(|path| !Transcript::is_redundant(path))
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
