//! Recognises a database's format, and brings an older one up to date.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::derivations::mark_all_current;
use crate::error::hinted;

/// "TFHS".
const APPLICATION_ID: i32 = 0x5446_4853;
/// The file at index N takes `user_version` from N to N + 1. Released files are never edited.
pub const MIGRATIONS: [&str; 3] = [
    include_str!("../../schema/0001_initial.sql"),
    include_str!("../../schema/0002_timelines.sql"),
    include_str!("../../schema/0003_answers.sql"),
];

/// `None` for a file with nothing in it.
pub fn format_of(connection: &Connection, path: &Path) -> Result<Option<usize>> {
    let number = |sql: &str| connection.query_row(sql, [], |row| row.get::<_, i64>(0));
    let format = number("PRAGMA user_version")?;
    if format == 0 && number("SELECT count(*) FROM sqlite_schema")? == 0 {
        return Ok(None);
    }
    if format < 1 || number("PRAGMA application_id")? != i64::from(APPLICATION_ID) {
        return Err(not_ours(path));
    }
    let newest = MIGRATIONS.len();
    if format as usize > newest {
        let cause =
            format!("{} has database format {format}, which is newer than this tfhist's {newest}", path.display());
        return Err(hinted(cause, "upgrade tfhist"));
    }
    Ok(Some(format as usize))
}

/// Applies every migration that the file lacks, in one transaction.
pub fn migrate(connection: &Connection, path: &Path) -> Result<()> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // `ack` takes no turn with other writers, so one of them may have migrated the file since it was opened.
    let format = format_of(connection, path)?.unwrap_or(0);
    for migration in &MIGRATIONS[format..] {
        connection.execute_batch(migration)?;
    }
    if format == 0 {
        mark_all_current(connection)?;
    }
    connection.execute_batch(&format!(
        "INSERT OR IGNORE INTO settings VALUES ('fingerprint_key', randomblob(32));
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}",
        MIGRATIONS.len()
    ))?;
    Ok(transaction.commit()?)
}

pub fn not_ours(path: &Path) -> anyhow::Error {
    hinted(format!("{} is not a tfhist database", path.display()), "pass another --db; the file was left as it is")
}
