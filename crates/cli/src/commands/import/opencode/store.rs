//! What each kind of store provides.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use metrics_core::hosts::App;
use metrics_core::snapshot::Millis;

/// What a store tells of a session without reading its messages.
pub struct Listed {
    pub id: String,
    pub parent: Option<String>,
    pub directory: Option<String>,
    pub updated: Millis,
    /// Changes whenever the session does.
    pub version: String,
    pub copied: Option<Copied>,
}

/// A session that began as a copy of another agent's. It is continued if this host has added work of its own.
pub enum Copied {
    /// The original is of this host of the family, and has the same ids.
    Twin { app: App, is_continued: bool },
    /// The original is this transcript. Reading the session leaves the copied part out.
    Retold { file: PathBuf, is_continued: bool },
}

/// Takes a session's own record and then its messages. `None` stands for one that can't be read.
pub type Take<'a> = &'a mut dyn FnMut(Option<&Value>);

pub trait Store: Send + Sync {
    fn path(&self) -> &Path;

    fn list(&self) -> io::Result<Vec<Listed>>;

    fn read(&self, id: &str, take: Take) -> io::Result<()>;
}

/// A 1.x message as an export has it.
pub fn message_with_parts(info: Value, parts: Vec<Value>) -> Value {
    Value::from_iter([("info", info), ("parts", Value::Array(parts))])
}
