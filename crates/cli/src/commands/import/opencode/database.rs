//! The database of either generation of opencode, or of a fork, opened for reading only.
//!
//! Each session is read in one short transaction: it is seen whole while opencode writes, and opencode never waits.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde_json::Value;

use super::copies;
use super::layout::{Tables, columns};
use super::rows::{SessionRows, cell};
use super::store::{Listed, Store, Take};

/// How long to wait while opencode migrates or recovers its database.
const PATIENCE: Duration = Duration::from_secs(10);

/// A query for values that change whenever session `s` does, without reading all of it. Only its last few messages are
/// ever rewritten.
const V1_VERSION: &str = "(SELECT count(*) FROM message WHERE session_id = s.id),
    (SELECT max(time_updated) FROM
        (SELECT time_updated FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 3)),
    (SELECT max(time_updated) FROM part WHERE message_id =
        (SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1))";
const V2_VERSION: &str = "(SELECT count(*) FROM session_message WHERE session_id = s.id),
    (SELECT max(time_updated) FROM
        (SELECT time_updated FROM session_message WHERE session_id = s.id ORDER BY seq DESC LIMIT 3))";
const OPEN_PARTS_VERSION: &str = "(SELECT max(time_updated) FROM session_part WHERE session_id = s.id)";

pub struct Database {
    path: PathBuf,
    access: Access,
    tables: Tables,
    /// One for each thread that has read.
    idle: Mutex<Vec<Connection>>,
}

/// SQLite shares a database through files beside it. Where it can't make them, nobody else has the database open.
#[derive(Clone, Copy)]
enum Access {
    Shared,
    /// There is no write-ahead log.
    Frozen,
    /// The write-ahead log is read with an index in memory.
    Alone,
}

pub fn is_database(path: &Path) -> bool {
    let mut start = [0; 16];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"SQLite format 3\0"
}

impl Database {
    pub fn open(path: &Path) -> io::Result<Self> {
        let look = |access| {
            let connection = connect(path, access)?;
            Ok::<_, rusqlite::Error>((columns(&connection)?, connection, access))
        };
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        let (columns, connection, access) = look(Access::Shared)
            .or_else(|error| match error.sqlite_error_code() {
                Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) if !Path::new(&log).exists() => look(Access::Frozen),
                Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => look(Access::Alone),
                _ => Err(error),
            })
            .map_err(io::Error::other)?;
        let tables = Tables::among(&columns).map_err(|cause| unknown_layout(&cause))?;
        Ok(Self { path: path.into(), access, tables, idle: Mutex::new(vec![connection]) })
    }

    fn in_transaction<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> io::Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let free = idle().pop();
        let mut connection = free.map_or_else(|| connect(&self.path, self.access), Ok).map_err(io::Error::other)?;
        let result = connection.transaction().and_then(|transaction| read(&transaction));
        idle().push(connection);
        result.map_err(io::Error::other)
    }
}

impl Store for Database {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<Listed>> {
        let Tables { sessions, v1_messages, v2_sessions, v2_messages, open_parts, .. } = self.tables;
        let versions = [(v1_messages, V1_VERSION), (v2_messages, V2_VERSION), (open_parts, OPEN_PARTS_VERSION)];
        let versions: Vec<_> = versions.iter().filter_map(|&(is_there, sql)| is_there.then_some(sql)).collect();
        let mut listed = BTreeMap::<String, Listed>::new();
        self.in_transaction(|connection| {
            let copies = self.tables.copies.map(|table| copies::all(connection, table));
            let mut copies = copies.transpose()?.unwrap_or_default();
            for (_, table) in [(sessions, "session"), (v2_sessions, "session_v2")].iter().filter(|table| table.0) {
                // A title's tokens reach 2.x's bill whenever they come.
                let bill = if *table == "session_v2" { "tokens_input" } else { "0" };
                let sql = format!(
                    "SELECT id, parent_id, directory, time_updated, {bill}, {} FROM {table} s",
                    versions.join(", ")
                );
                let mut statement = connection.prepare(&sql)?;
                let (width, mut rows) = (statement.column_count(), statement.query([])?);
                while let Some(row) = rows.next()? {
                    let figures: Vec<Value> = (3..width).map(|column| cell(row, column)).collect();
                    let (id, updated) = (row.get::<_, String>(0)?, figures[0].as_i64().unwrap_or(0));
                    let fresh = Listed {
                        id: id.clone(),
                        parent: row.get(1)?,
                        directory: row.get(2).ok(),
                        updated,
                        version: String::new(),
                        copied: copies.remove(&id),
                    };
                    let session = listed.entry(id).or_insert(fresh);
                    session.updated = session.updated.max(updated);
                    session.version += &Value::from(figures).to_string();
                }
            }
            Ok(())
        })?;
        Ok(listed.into_values().collect())
    }

    fn read(&self, id: &str, take: Take) -> io::Result<()> {
        let session = |connection: &Connection| SessionRows { connection, tables: self.tables, id }.read(take);
        self.in_transaction(session)?
    }
}

fn connect(path: &Path, access: Access) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let with = |parameter: &str| {
        let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        Connection::open_with_flags(format!("file:{name}?{parameter}"), flags | OpenFlags::SQLITE_OPEN_URI)
    };
    let connection = match access {
        Access::Shared => Connection::open_with_flags(path, flags)?,
        Access::Frozen => with("immutable=1")?,
        Access::Alone => {
            let connection = with(if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" })?;
            connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection
        }
    };
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

fn unknown_layout(cause: &str) -> io::Error {
    io::Error::other(format!(
        "not a layout of opencode 1.x or 2.x that this release knows ({cause}); update the plugin, or import the output of `opencode export`"
    ))
}
