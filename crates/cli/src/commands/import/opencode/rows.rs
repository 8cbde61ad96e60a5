//! One session's rows in a database, as the records of an export.

use std::collections::HashMap;
use std::io;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Row};
use serde_json::{Value, json};

use super::copies::Note;
use super::layout::Tables;
use super::store::{Take, message_with_parts};
use metrics_core::snapshot::Millis;
use metrics_core::source::transcript::record;

/// When 2.x copies a 1.x message, it keeps the id but drops a compaction's tokens. So if a message is in both tables,
/// the 1.x row is used.
const NOT_COPIED: &str = "id NOT IN (SELECT id FROM message WHERE session_id = ?1)";

/// One session's rows, within one transaction.
pub struct SessionRows<'a> {
    pub connection: &'a Connection,
    pub tables: Tables,
    pub id: &'a str,
}

impl SessionRows<'_> {
    /// The inner error is about the session rather than the database.
    pub fn read(&self, take: Take) -> rusqlite::Result<io::Result<()>> {
        let Tables { sessions, v1_messages, v2_sessions, v2_messages, .. } = self.tables;
        let v1_row = if sessions { self.info("session")? } else { None };
        let v2_row = if v2_sessions { self.info("session_v2")? } else { None };
        let has_v1 = v1_messages && v1_row.is_some() && self.any("message", "1")?;
        let own = if has_v1 { NOT_COPIED } else { "1" };
        // 1.x may write its messages in both forms. Its `/api/session`, like previews of 2.x, has only the second.
        let has_v2 = v2_messages
            && (v2_row.is_some() || !has_v1)
            && self.any("session_message", &format!("type IN ('user', 'assistant', 'compaction') AND {own}"))?;
        let is_draft = v2_row.is_none();
        let Some(mut info) = (if has_v2 { v2_row.or(v1_row) } else { v1_row.or(v2_row) }) else {
            return Ok(Err(io::Error::other("it has just been deleted")));
        };
        if !has_v1 && !has_v2 && info["tokens"]["output"].as_u64() > Some(0) {
            let cause =
                "it has spent tokens but has no messages: all were reverted, or a later opencode keeps them elsewhere";
            return Ok(Err(io::Error::other(cause)));
        }
        if has_v2 {
            info["location"] = json!({ "directory": info["directory"] });
            if is_draft {
                // It keeps no bill.
                info["tokens"] = Value::Null;
            }
        }
        let note = self.tables.copies.map(|table| Note::of(self.connection, table, self.id)).transpose()?.flatten();
        let retold = note.filter(Note::is_retold);
        if let Some(note) = &retold {
            // The version is the other agent's.
            (info["fork"], info["version"]) = (json!({ "sessionID": note.origin }), Value::Null);
        }
        take(Some(&Value::from_iter([("info", info)])));

        let mut later = if has_v2 && has_v1 { self.all_v2_messages(own)? } else { Vec::new() }.into_iter().peekable();
        if has_v1 {
            // Either generation may have been the last to go on with it.
            self.each_v1_message(retold.as_ref(), &mut |created, message| {
                while let Some((_, earlier)) = later.next_if(|(at, _)| *at < created) {
                    take(earlier.as_ref());
                }
                take(message.as_ref());
            })?;
            later.for_each(|(_, message)| take(message.as_ref()));
        } else if has_v2 {
            self.each_v2_message(own, &mut |_, message| {
                take(if is_draft { message.map(from_draft) } else { message }.as_ref());
            })?;
        }
        Ok(Ok(()))
    }

    fn any(&self, table: &str, condition: &str) -> rusqlite::Result<bool> {
        let sql = format!("SELECT 1 FROM {table} WHERE session_id = ?1 AND {condition} LIMIT 1");
        self.connection.prepare_cached(&sql)?.exists([self.id])
    }

    /// The session's own record. Columns that older releases lack are null.
    fn info(&self, table: &str) -> rusqlite::Result<Option<Value>> {
        let mut statement = self.connection.prepare_cached(&format!("SELECT * FROM {table} WHERE id = ?1"))?;
        let info = statement.query_row([self.id], |row| {
            let get = |name: &str| cell(row, name);
            let object = |name: &str| data(row, name);
            let mut info = json!({
                "id": self.id, "parentID": get("parent_id"), "directory": get("directory"), "title": get("title"),
                "version": get("version"), "agent": get("agent"), "model": object("model"),
                "metadata": object("metadata"), "revert": object("revert"), "time": { "created": get("time_created") },
                "cost": get("cost"),
                "tokens": {
                    "input": get("tokens_input"), "output": get("tokens_output"), "reasoning": get("tokens_reasoning"),
                    "cache": { "read": get("tokens_cache_read"), "write": get("tokens_cache_write") },
                },
            });
            if let origin @ Value::String(_) = get("fork_session_id") {
                info["fork"] = json!({ "sessionID": origin });
            }
            Ok(info)
        });
        info.optional()
    }

    fn each_v1_message(
        &self,
        retold: Option<&Note>,
        take: &mut dyn FnMut(Millis, Option<Value>),
    ) -> rusqlite::Result<()> {
        let agent = if self.tables.agent_ids { "agent_id" } else { "NULL" };
        let sql = format!(
            "SELECT id, data, time_created, {agent} FROM message WHERE session_id = ?1 ORDER BY time_created, id"
        );
        let mut messages = self.connection.prepare_cached(&sql)?;
        let mut parts =
            self.connection.prepare_cached("SELECT id, data FROM part WHERE message_id = ?1 ORDER BY id")?;
        let mut messages = messages.query([self.id])?;
        while let Some(message) = messages.next()? {
            let (id, created) = (message.get::<_, String>(0)?, cell(message, 2).as_i64().unwrap_or(0));
            if retold.is_some_and(|note| note.covers(&id, created)) {
                continue;
            }
            let (mut rows, mut found) = (parts.query([&id])?, Vec::new());
            while let Some(row) = rows.next()? {
                match with_id(row) {
                    Some(mut part) => {
                        part["messageID"] = id.as_str().into();
                        found.push(part);
                    }
                    None => take(created, None),
                }
            }
            let mut info = with_id(message);
            if let (Some(info), agent @ Value::String(_)) = (&mut info, cell(message, 3)) {
                info["agentID"] = agent;
            }
            take(created, info.map(|info| message_with_parts(info, found)));
        }
        Ok(())
    }

    fn all_v2_messages(&self, condition: &str) -> rusqlite::Result<Vec<(Millis, Option<Value>)>> {
        let mut messages = Vec::new();
        self.each_v2_message(condition, &mut |created, message| messages.push((created, message)))?;
        Ok(messages)
    }

    fn each_v2_message(&self, condition: &str, take: &mut dyn FnMut(Millis, Option<Value>)) -> rusqlite::Result<()> {
        let mut open_content = self.open_content()?;
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT id, data, type, time_created, time_updated FROM session_message
             WHERE session_id = ?1 AND {condition} ORDER BY seq"
        ))?;
        let mut rows = statement.query([self.id])?;
        while let Some(row) = rows.next()? {
            let message = with_id(row).map(|mut message| {
                message["type"] = cell(row, 2);
                if let Some(content) = message["id"].as_str().and_then(|id| open_content.remove(id)) {
                    message["content"] = content.into();
                }
                // A compaction has no end time, so the time of its row's last update stands in.
                if message["type"] == "compaction"
                    && let Some(time) = message["time"].as_object_mut()
                {
                    time.entry("completed").or_insert(cell(row, 4));
                }
                message
            });
            take(cell(row, 3).as_i64().unwrap_or(0), message);
        }
        Ok(())
    }

    /// The session's 1.x parts, by the id of their message.
    fn open_content(&self) -> rusqlite::Result<HashMap<String, Vec<Value>>> {
        let mut content = HashMap::<_, Vec<_>>::new();
        if self.tables.open_parts {
            let sql = "SELECT message_id, data FROM session_part WHERE session_id = ?1 ORDER BY message_id, ordinal";
            let mut statement = self.connection.prepare_cached(sql)?;
            let mut rows = statement.query([self.id])?;
            while let Some(row) = rows.next()? {
                content.entry(row.get(0)?).or_default().extend(data(row, 1));
            }
        }
        Ok(content)
    }
}

/// The draft of 2.x's form gives every step a cost of 0, and has another name for a call's metadata.
fn from_draft(mut message: Value) -> Value {
    if message["cost"].as_f64() == Some(0.0) {
        message["cost"] = Value::Null;
    }
    let blocks = message["content"].as_array_mut().into_iter().flatten();
    for state in blocks.filter_map(|block| block.get_mut("state")?.as_object_mut()) {
        if let Some(structured) = state.remove("structured") {
            state.entry("metadata").or_insert(structured);
        }
    }
    message
}

/// Null for a column that isn't there.
pub fn cell(row: &Row, column: impl rusqlite::RowIndex) -> Value {
    match row.get_ref(column) {
        Ok(ValueRef::Integer(number)) => number.into(),
        Ok(ValueRef::Real(number)) => number.into(),
        Ok(ValueRef::Text(text)) => String::from_utf8_lossy(text).into(),
        _ => Value::Null,
    }
}

/// A column that holds a JSON object.
fn data(row: &Row, column: impl rusqlite::RowIndex) -> Option<Value> {
    record::parse(row.get_ref(column).ok()?.as_bytes().ok()?)
}

/// The object in a row that begins with `id, data`.
fn with_id(row: &Row) -> Option<Value> {
    let mut object = data(row, 1)?;
    object["id"] = cell(row, 0);
    Some(object)
}
