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
    pub shape: Shape,
    pub(super) identify: fn(&Path, Fields) -> Option<Identity>,
    pub(super) reader: fn() -> Box<dyn Reader>,
}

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
    /// The file that describes a subagent, or null.
    pub notes: &'a Value,
    pub inheritance: &'a Inheritance,
}

/// Turns the records of one tree into Facts, a session at a time and parents first.
pub(super) trait Reader {
    /// Forgets the session before.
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
