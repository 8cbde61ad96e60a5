//! Claude Code transcripts: one line per content block, with subagents in files of their own.

mod bill;
mod calls;
pub mod copies;
pub(crate) mod counts;
mod reader;
mod responses;

use std::path::Path;

use self::calls::subagent_id;
use super::format::{Folder, Format, Identity, IsBeside, Program, Shape, is_within};
use crate::source::fields::Fields;

pub const NAME: &str = "claude";
pub static FORMAT: Format = Format {
    name: NAME,
    title: "Claude Code",
    program: Some(Program {
        name: "claude",
        aliases: &["claude-code"],
        folders: &[
            Folder::Under { variable: "CLAUDE_CONFIG_DIR", default: ".claude", name: "projects" },
            Folder::InHome(".config/claude/projects"),
        ],
        archives: &[],
        is_imported_unasked: true,
    }),
    is_side_file,
    shape: Shape::Lines,
    identify,
    reader: || Box::<reader::Claude>::default(),
};

/// The session id that a file is named after.
pub fn uuid_in_name(path: &Path) -> Option<&str> {
    path.file_stem()?
        .to_str()
        .filter(|stem| stem.len() == 36 && stem.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))
}

fn is_side_file(path: &Path, _: IsBeside) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
    ["journal.jsonl", "sessions-index.json"].contains(&name)
        || name.ends_with(".meta.json")
        || is_within(path, "tool-results")
}

fn identify(path: &Path, record: Fields) -> Option<Identity> {
    record.get("message").present().filter(|_| matches!(record.get("type").str(), Some("user" | "assistant")))?;
    let session = record.get("sessionId").string()?;
    let (id, parent) = match record.get("agentId").str().filter(|_| record.get("isSidechain").is_true()) {
        Some(agent) => (subagent_id(agent), Some(session)),
        // A resumed session's file may open with copies of lines under its origin's id.
        None => (uuid_in_name(path).map_or(session, str::to_owned), None),
    };
    Some(Identity { id, parent, directory: record.get("cwd").string(), began: record.get("timestamp").date() })
}
