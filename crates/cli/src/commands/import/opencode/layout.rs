//! Which of the known tables a database has, and whether they are as expected.

use std::collections::{HashMap, HashSet};

use rusqlite::Connection;

use super::copies;

/// The columns that each table must have, if it is there at all.
const COLUMNS: [(&str, &[&str]); 6] = [
    ("session", &["id", "parent_id", "directory", "time_created", "time_updated"]),
    ("message", &["id", "session_id", "time_created", "time_updated", "data"]),
    ("part", &["id", "message_id", "time_updated", "data"]),
    ("session_v2", &["id", "parent_id", "directory", "time_created", "time_updated", "tokens_input"]),
    ("session_message", &["id", "session_id", "type", "seq", "time_created", "time_updated", "data"]),
    ("session_part", &["message_id", "session_id", "ordinal", "time_updated", "data"]),
];

/// Which kinds of row a database can hold. One that both generations have used has all.
#[derive(Clone, Copy)]
pub struct Tables {
    pub sessions: bool,
    pub v1_messages: bool,
    pub v2_sessions: bool,
    pub v2_messages: bool,
    /// 2.x keeps a message's content there until the message is complete.
    pub open_parts: bool,
    /// Messages say in a column which agent of their session they belong to.
    pub agent_ids: bool,
    pub copies: Option<copies::Table>,
}

impl Tables {
    /// The error says what is not as expected.
    pub fn among(columns: &HashMap<String, HashSet<String>>) -> Result<Self, String> {
        let has = |table: &str| columns.contains_key(table);
        // Some 1.x releases have an early, unused form of 2.x's messages.
        let is_used = |table: &str| table != "session_message" || has("session_v2") || !has("message");
        let lack = |(table, needed): &(&str, &[&str])| {
            let present = columns.get(*table)?;
            needed.iter().find(|name| !present.contains(**name)).map(|name| format!("`{table}` has no column `{name}`"))
        };
        let later = |table: &&String| table.strip_prefix("session_v").and_then(|n| n.parse::<u32>().ok()) > Some(2);
        if let Some(cause) = COLUMNS.iter().filter(|(table, _)| is_used(table)).find_map(lack) {
            return Err(cause);
        } else if let Some(table) = columns.keys().find(later) {
            return Err(format!("it has a table `{table}`"));
        }
        let tables = Self {
            sessions: has("session"),
            v1_messages: has("message") && has("part"),
            v2_sessions: has("session_v2"),
            v2_messages: has("session_message") && lack(&COLUMNS[4]).is_none(),
            open_parts: has("session_part"),
            agent_ids: columns.get("message").is_some_and(|names| names.contains("agent_id")),
            copies: copies::TABLES.into_iter().find(|(table, _)| has(table)),
        };
        match tables {
            Self { sessions: false, v2_sessions: false, .. } => Err("it has no table of sessions".into()),
            Self { v2_sessions: true, v2_messages: false, .. }
            | Self { v1_messages: false, v2_messages: false, .. } => Err("it has no table of messages".into()),
            _ => Ok(tables),
        }
    }
}

/// The names of the columns of each table.
pub fn columns(connection: &Connection) -> rusqlite::Result<HashMap<String, HashSet<String>>> {
    let mut statement = connection.prepare(
        "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
         WHERE t.type = 'table' AND (t.name IN ('message', 'part') OR t.name LIKE 'session%' OR t.name LIKE '%import')",
    )?;
    let (mut columns, mut rows) = (HashMap::<String, HashSet<String>>::new(), statement.query([])?);
    while let Some(row) = rows.next()? {
        columns.entry(row.get(0)?).or_default().insert(row.get(1)?);
    }
    Ok(columns)
}
