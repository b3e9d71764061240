//! Connects to the SQLite file. A reader does so even where nothing can be written.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::terraform::{Address, Mode};

/// Checking references would scan the unindexed ones on every delete, so `verify` checks them instead.
const WRITING: &str =
    "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -16000";
/// The query starts the transaction, and shows whether the file can be read in this way.
const READING: &str = "PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; BEGIN; SELECT count(*) FROM sqlite_schema";
/// SQLite's name for access to files without locking them.
const UNLOCKED: &str = if cfg!(windows) { "win32-none" } else { "unix-none" };

/// A file of the database's, such as its `-wal`.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub fn to_write(path: &Path) -> rusqlite::Result<Connection> {
    start(shared(path)?, WRITING)
}

/// To a copy in this process's memory.
pub fn to_copy_of(original: &Connection) -> rusqlite::Result<Connection> {
    let mut copy = Connection::open_in_memory()?;
    // All pages go in one step, so there is no pause between steps.
    Backup::new(original, &mut copy)?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
    start(copy, &format!("{WRITING}; PRAGMA temp_store = MEMORY"))
}

/// Readers and writers find each other through the `-shm` file. On a full disk or a read-only mount it cannot be made,
/// and since no writer can work without it, the database is then read without it.
pub fn to_read(path: &Path) -> rusqlite::Result<Connection> {
    let is_read_only = path.metadata().is_ok_and(|file| file.permissions().readonly());
    if is_read_only && !beside(path, "-wal").exists() {
        return alone(path);
    }
    match shared(path).and_then(|connection| start(connection, READING)) {
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) => alone(path),
        outcome => outcome,
    }
}

/// A reader that may write can remove the `-wal` and `-shm` files as it leaves.
fn shared(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

fn alone(path: &Path) -> rusqlite::Result<Connection> {
    let file = utf8_percent_encode(&path.to_string_lossy(), NON_ALPHANUMERIC).to_string();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let has_commits_in_wal = beside(path, "-wal").metadata().is_ok_and(|wal| wal.len() > 0);
    if !has_commits_in_wal {
        return start(Connection::open_with_flags(format!("file:{file}?immutable=1"), flags)?, READING);
    }
    // In exclusive mode SQLite indexes the `-wal` file in its own memory.
    let connection = Connection::open_with_flags(format!("file:{file}?vfs={UNLOCKED}"), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    start(connection, READING)
}

fn start(connection: Connection, settings: &str) -> rusqlite::Result<Connection> {
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.set_prepared_statement_cache_capacity(96);
    // SQLite would otherwise parse a statement again for each value that is bound to its `LIMIT`.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.execute_batch(settings)?;
    // No pattern can tell `module.data.aws_vpc.main`, or a key with `.data.` in it, from a data source.
    connection.create_scalar_function("is_data_source", 1, FunctionFlags::SQLITE_DETERMINISTIC, |call| {
        let text = call.get_raw(0).as_str().unwrap_or_default();
        Ok(text.contains("data.") && Address::parse(text).is_some_and(|address| address.mode() == Mode::Data))
    })?;
    Ok(connection)
}
