//! What every format provides, and what its reader is given.

use std::cell::Cell;
use std::path::Path;

use serde_json::Value;

use super::inheritance::Inheritance;
use super::narrator::Narrator;
use crate::snapshot::Millis;
use crate::source::fields::Fields;

pub struct Format {
    /// The name in `--format`, and the snapshot's `source`.
    pub name: &'static str,
    /// The name that people know it by, such as "Claude Code".
    pub title: &'static str,
    /// The agent that writes it, if the plugin and `run` follow that agent's runs.
    pub program: Option<Program>,
    /// Whether a file among its sessions is to be passed over, because it repeats another file, is read together with
    /// another, or is no session.
    pub is_side_file: fn(&Path, IsBeside) -> bool,
    pub shape: Shape,
    pub(super) identify: fn(&Path, Fields) -> Option<Identity>,
    pub(super) reader: fn() -> Box<dyn Reader>,
}

/// Another agent's command, and where it keeps its sessions.
pub struct Program {
    /// The command's name, which is also the `provider` of its runs.
    pub name: &'static str,
    /// Its other names on command lines and in the names of tools.
    pub aliases: &'static [&'static str],
    /// Where a run writes its session.
    pub folders: &'static [Folder],
    /// Where old sessions are moved to. Only `import` looks there.
    pub archives: &'static [Folder],
    /// Whether `import` reads these folders when it is given no path.
    pub is_imported_unasked: bool,
}

/// How to find a folder. The store resolves it, because the core reads no environment.
pub enum Folder {
    /// This path in the home folder.
    InHome(&'static str),
    /// The path in this variable, if it is set.
    InVariable(&'static str),
    /// The folder `name` in the one that `variable` names, or else in `default` in the home folder.
    Under { variable: &'static str, default: &'static str, name: &'static str },
}

/// Tells whether there is a file at a path that is relative to the folder of the file in question.
pub type IsBeside<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// One record per line. A session may go on in further files, which may repeat lines.
    Lines,
    /// One JSON object. Its first record is the object without `messages`, and each message is one more.
    Document,
}

#[derive(Clone, Default)]
pub struct Identity {
    pub id: String,
    /// The session that it is a subagent of, where the file says.
    pub parent: Option<String>,
    pub directory: Option<String>,
    /// The time of the record that identified it, which puts the files of one session in order.
    pub began: Option<Millis>,
}

/// What is known of a session apart from its records.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Its first file.
    pub path: &'a Path,
    pub identity: &'a Identity,
    /// The content of the file that describes a subagent, or null if there is none.
    pub notes: &'a Value,
    pub inheritance: &'a Inheritance,
}

/// Turns the records of one tree into Facts, a session at a time and parents first.
pub(super) trait Reader {
    /// Starts the next session, and drops the state of the previous one.
    fn begin_session(&mut self, setting: Setting, narrator: &mut Narrator);

    /// `None` means that the record was unusable.
    fn record(&mut self, record: Fields, narrator: &mut Narrator) -> Option<()>;

    fn end_session(&mut self, narrator: &mut Narrator);

    fn end_tree(&mut self, _narrator: &mut Narrator) {}
}

impl Format {
    /// Recognises a file by one of its first records.
    pub fn identify(&self, path: &Path, record: &Value) -> Option<Identity> {
        (self.identify)(path, Fields::new(record, &Cell::default()))
    }
}

/// Whether `path` lies in a folder called `folder`, at any depth.
pub(super) fn is_within(path: &Path, folder: &str) -> bool {
    path.ancestors().any(|ancestor| ancestor.ends_with(folder))
}
