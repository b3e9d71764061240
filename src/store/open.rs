//! Opens the database: locks, pragmas and transactions.

use std::cell::{OnceCell, RefCell};
use std::fs::{File, OpenOptions, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::cache::{BodyCache, PackSpan};
use super::migrate::{MIGRATIONS, format_of, migrate, not_ours};
use crate::error::hinted;
use crate::files::private;
use crate::secrets::FingerprintKey;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Sees one consistent moment, and never creates or migrates.
    Read,
    /// Short writes that may interleave with an ingest.
    Annotate,
    /// Holds the writer's lock on a database that must exist.
    Write,
    /// The same, creating the database if need be.
    Create,
}

pub struct Store {
    pub(super) connection: Connection,
    pub(super) cache: RefCell<BodyCache>,
    pub(super) unstored_spans: OnceCell<Vec<PackSpan>>,
    /// Older than the newest only for a reader.
    pub(super) format: usize,
    pub key: FingerprintKey,
    pub path: PathBuf,
    _writer_lock: Option<File>,
}

impl Store {
    /// `on_wait` is called if another writer has to finish first.
    pub fn open(path: &Path, access: Access, on_wait: impl FnOnce()) -> Result<Self> {
        let shown = path.display();
        if access != Access::Create && !path.exists() {
            return Err(no_database(path));
        }
        let cannot_write =
            |error| hinted(format!("cannot write {shown}: {error}"), "check its folder, or pass another --db");
        let writer_lock = matches!(access, Access::Write | Access::Create)
            .then(|| lock(path, on_wait))
            .transpose()
            .map_err(cannot_write)?;
        if access == Access::Create && !path.exists() {
            // SQLite gives its -wal and -shm files the same mode.
            private(OpenOptions::new().append(true).create(true)).open(path).map_err(cannot_write)?;
        }
        let connection = connect(path, access).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => not_ours(path),
            _ => anyhow!(error).context(format!("cannot open {shown}")),
        })?;
        let format = prepare(&connection, path, access)?;
        let key: Vec<u8> = connection
            .query_row("SELECT value FROM settings WHERE name = 'fingerprint_key'", [], |row| row.get(0))
            .with_context(|| format!("cannot open {shown}"))?;
        Ok(Self {
            connection,
            cache: RefCell::default(),
            unstored_spans: OnceCell::new(),
            format,
            key: FingerprintKey::new(&key),
            path: path.to_owned(),
            _writer_lock: writer_lock,
        })
    }

    /// Whether the file is an SQLite database.
    pub fn is_at(path: &Path) -> bool {
        let mut magic = [0; 16];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *b"SQLite format 3\0"
    }

    /// Starts a transaction unless one is open. Dropping the store rolls it back.
    pub fn begin(&self) -> Result<()> {
        if self.connection.is_autocommit() {
            self.connection.execute_batch("BEGIN IMMEDIATE")?;
        }
        Ok(())
    }

    pub fn commit(&self) -> Result<()> {
        if !self.connection.is_autocommit() {
            self.connection.execute_batch("COMMIT")?;
        }
        Ok(())
    }

    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.begin()?;
        let outcome = work().and_then(|value| self.commit().map(|()| value));
        if outcome.is_err() {
            // SQLite has rolled back already after some errors, such as a full disk.
            let _ = self.connection.execute_batch("ROLLBACK");
            self.cache.take();
        }
        outcome
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn lock(path: &Path, on_wait: impl FnOnce()) -> std::io::Result<File> {
    let file = private(OpenOptions::new().append(true).create(true).read(true)).open(beside(path, ".lock"))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            on_wait();
            file.lock()?;
        }
        other => other?,
    }
    Ok(file)
}

fn connect(path: &Path, access: Access) -> rusqlite::Result<Connection> {
    let start = |connection: Connection| {
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(match access {
            Access::Read => "PRAGMA query_only = ON; BEGIN; SELECT count(*) FROM sqlite_schema",
            // Checking references would scan the unindexed ones on every delete; `verify` checks them instead.
            _ => "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -16000",
        })?;
        Ok(connection)
    };
    // A reader that may write can remove the -wal and -shm files as it leaves.
    let ordinary = || {
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
            .and_then(start)
    };
    if access != Access::Read || beside(path, "-wal").exists() {
        return ordinary();
    }
    // On a read-only copy those files cannot be made at all, and with no -wal nobody is writing.
    let immutable = || {
        let uri = format!("file:{}?immutable=1", utf8_percent_encode(&path.to_string_lossy(), NON_ALPHANUMERIC));
        Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI).and_then(start)
    };
    if path.metadata().is_ok_and(|file| file.permissions().readonly()) {
        immutable()
    } else {
        ordinary().or_else(|_| immutable())
    }
}

/// A reader takes the file as it is, and a writer migrates it. Returns the format that the file then has.
fn prepare(connection: &Connection, path: &Path, access: Access) -> Result<usize> {
    let found = format_of(connection, path)?;
    match (found, access) {
        (Some(format), Access::Read) => return Ok(format),
        (None, Access::Read | Access::Annotate | Access::Write) => return Err(no_database(path)),
        _ => {}
    }
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    if found != Some(MIGRATIONS.len()) {
        migrate(connection, path)?;
    }
    Ok(MIGRATIONS.len())
}

fn no_database(path: &Path) -> anyhow::Error {
    hinted(
        format!("there is no database at {}", path.display()),
        "run `tfhist ingest SOURCE` first, pass --db, or try `tfhist demo`",
    )
}
