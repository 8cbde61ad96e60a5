//! Codex CLI rollouts: `{ timestamp, type, payload }` per line, or in the earliest versions a header and bare items.

mod calls;
pub(crate) mod counts;
mod output;
mod reader;
mod replay;

use std::path::Path;

use super::format::{Folder, Format, Identity, Program, Shape};
use crate::source::fields::Fields;

pub const NAME: &str = "codex";
pub static FORMAT: Format = Format {
    name: NAME,
    title: "Codex",
    program: Some(Program {
        name: "codex",
        aliases: &[],
        folders: &[Folder::Under { variable: "CODEX_HOME", default: ".codex", name: "sessions" }],
        archives: &[Folder::Under { variable: "CODEX_HOME", default: ".codex", name: "archived_sessions" }],
        is_imported_unasked: true,
    }),
    is_side_file: |_, _| false,
    shape: Shape::Lines,
    identify,
    reader: || Box::<reader::Codex>::default(),
};

fn identify(_: &Path, record: Fields) -> Option<Identity> {
    let header = reader::header_in(record)?;
    let spawn = header.get("source").get("subagent").get("thread_spawn");
    Some(Identity {
        id: header.get("id").string()?,
        parent: spawn.get("parent_thread_id").or(header.get("parent_thread_id")).string(),
        directory: header.get("cwd").string(),
        began: record.get("timestamp").date(),
    })
}
