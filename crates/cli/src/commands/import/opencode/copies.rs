//! The sessions that a host has copied from other agents into its own database, by the table in which it notes them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, Row};

use super::store::Copied;
use metrics_core::hosts::App;
use metrics_core::snapshot::Millis;

/// The table, and its older form, each with the columns for the agent that was copied from and for its session.
pub const TABLES: [Table; 2] = [("external_import", "source, source_key"), ("claude_import", "'', source_uuid")];

pub type Table = (&'static str, &'static str);

/// What the table says of one session.
pub struct Note {
    /// The host of the family that has the original. Then the copy is exact, and has the original's ids.
    twin_of: Option<App>,
    /// The original's id, or the name of its file.
    pub origin: String,
    file: PathBuf,
    made: Millis,
    /// Early notes don't list them.
    messages: Option<HashSet<String>>,
}

impl Note {
    pub fn of(connection: &Connection, table: Table, session: &str) -> rusqlite::Result<Option<Self>> {
        let sql = format!("{} WHERE session_id = ?1", selection(table));
        connection.prepare_cached(&sql)?.query_row([session], Self::read).optional()
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let listed: Option<String> = row.get("message_ids").ok();
        Ok(Self {
            twin_of: App::named(&row.get::<_, String>(0)?),
            origin: row.get(1)?,
            file: row.get::<_, String>("source_path")?.into(),
            made: row.get("time_imported")?,
            messages: listed.and_then(|ids| serde_json::from_str(&ids).ok()),
        })
    }

    /// A copy of a transcript has ids of its own, and only the last request's tokens of each turn. So it can neither be
    /// matched with the original nor stand in for it.
    pub fn is_retold(&self) -> bool {
        self.twin_of.is_none()
    }

    pub fn covers(&self, message: &str, created: Millis) -> bool {
        self.messages.as_ref().map_or(created <= self.made, |messages| messages.contains(message))
    }
}

/// By session.
pub fn all(connection: &Connection, table: Table) -> rusqlite::Result<HashMap<String, Copied>> {
    let mut notes = connection.prepare(&selection(table))?;
    let mut messages = connection.prepare("SELECT id, time_created FROM message WHERE session_id = ?1")?;
    let (mut rows, mut copies) = (notes.query([])?, HashMap::new());
    while let Some(row) = rows.next()? {
        let (note, session) = (Note::read(row)?, row.get::<_, String>("session_id")?);
        let mut covered =
            messages.query_map([&session], |row| Ok(note.covers(&row.get::<_, String>(0)?, row.get(1)?)))?;
        let is_continued = covered.any(|is_covered| is_covered != Ok(true));
        drop(covered);
        let kind = match note.twin_of {
            Some(app) => Copied::Twin { app, is_continued },
            None => Copied::Retold { file: note.file, is_continued },
        };
        copies.insert(session, kind);
    }
    Ok(copies)
}

fn selection((name, origin): Table) -> String {
    format!("SELECT {origin}, * FROM {name}")
}
