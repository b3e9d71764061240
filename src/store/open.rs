//! Opens the database: the writer's lock, the format, and transactions.

use std::cell::Cell;
use std::cell::RefCell;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;
use rusqlite::{Connection, ErrorCode};

use super::cache::BodyCache;
use super::connect::{self, beside};
use super::migrate::{MIGRATIONS, format_of, migrate, not_ours};
use super::{Derived, Sha256};
use crate::error::hinted;
use crate::files::private;
use crate::secrets::FingerprintKey;
use crate::sieve::Probe;
use crate::terraform::Fingerprint;

/// A kill loses this much work, and `ack` waits this long.
const LONGEST_BATCH: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Sees one consistent moment, and leaves the file as it is. Of an older format it reads a migrated copy.
    Read,
    /// Short writes that may interleave with an ingest.
    Annotate,
    /// Holds the writer's lock on a database that must exist.
    Write,
    /// The same, creating the database if need be.
    Create,
}

/// What a store has that lives in memory, and no longer reads its file.
pub(super) struct PrivateCopy {
    pub files_head: Option<Sha256>,
}

pub struct Store {
    pub(super) connection: Connection,
    pub(super) cache: RefCell<BodyCache>,
    /// If evidence is due to be masked only for secrets that this process has learned: those.
    pub(super) new_secrets: RefCell<Option<HashMap<Fingerprint, Probe>>>,
    pub(super) copy: Option<PrivateCopy>,
    is_in_batch: Cell<bool>,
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
        let connection = if access == Access::Read { connect::to_read(path) } else { connect::to_write(path) };
        let connection = connection.map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => not_ours(path),
            _ => anyhow!(error).context(format!("cannot open {shown}")),
        })?;
        let format = prepare(&connection, path, access)?;
        let key: Vec<u8> = connection
            .query_row("SELECT value FROM settings WHERE name = 'fingerprint_key'", [], |row| row.get(0))
            .with_context(|| format!("cannot open {shown}"))?;
        let store = Self {
            connection,
            cache: RefCell::default(),
            new_secrets: RefCell::default(),
            copy: None,
            is_in_batch: Cell::new(false),
            key: FingerprintKey::new(&key),
            path: path.to_owned(),
            _writer_lock: writer_lock,
        };
        if format < MIGRATIONS.len() { store.into_private_copy() } else { Ok(store) }
    }

    /// A migrated copy that can be changed while the file stays as it is. It is in memory, since it can hold secrets.
    pub fn into_private_copy(self) -> Result<Self> {
        if self.is_copy() {
            return Ok(self);
        }
        let connection = connect::to_copy_of(&self.connection)?;
        migrate(&connection, &self.path)?;
        let copy = Self {
            copy: Some(PrivateCopy { files_head: self.journal_head()? }),
            connection,
            cache: RefCell::default(),
            new_secrets: RefCell::default(),
            ..self
        };
        // Format 1 has none, and questions need them.
        if !copy.is_current(Derived::EventSpans)? {
            copy.rebuild_event_spans()?;
            copy.mark_current(Derived::EventSpans)?;
        }
        Ok(copy)
    }

    pub fn is_copy(&self) -> bool {
        self.copy.is_some()
    }

    /// To the same content, for reading while a statement runs on the first.
    pub(super) fn second_connection(&self) -> Result<Connection> {
        Ok(match &self.copy {
            Some(_) => connect::to_copy_of(&self.connection)?,
            None => connect::to_read(&self.path)?,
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

    /// Does each of many small jobs. Their transactions are whole or undone as ever, and are committed together.
    pub fn in_batches<T>(&self, jobs: &[T], mut work: impl FnMut(&T) -> Result<()>) -> Result<()> {
        let mut jobs = jobs.iter().peekable();
        while jobs.peek().is_some() {
            self.transaction(|| {
                let began = Instant::now();
                self.is_in_batch.set(true);
                let mut outcome = Ok(());
                while let Some(job) = jobs.next_if(|_| outcome.is_ok() && began.elapsed() < LONGEST_BATCH) {
                    outcome = work(job);
                }
                self.is_in_batch.set(false);
                outcome
            })?;
        }
        Ok(())
    }

    fn part_of_batch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run("SAVEPOINT part", [])?;
        let outcome = work();
        if outcome.is_err() {
            self.cache.take();
            // After some errors, such as a full disk, SQLite has undone the whole batch, and the caller stops.
            if self.connection.is_autocommit() {
                return outcome;
            }
            self.run("ROLLBACK TO part", [])?;
        }
        self.run("RELEASE part", [])?;
        outcome
    }

    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_in_batch.get() {
            return self.part_of_batch(work);
        }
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

/// A reader takes the file as it is, and a writer migrates it. Returns the format that the file then has.
fn prepare(connection: &Connection, path: &Path, access: Access) -> Result<usize> {
    let found = format_of(connection, path)?;
    match (found, access) {
        (Some(format), Access::Read) => return Ok(format),
        (None, Access::Read | Access::Annotate | Access::Write) => return Err(no_database(path)),
        _ => {}
    }
    // Most tables are small or empty, and each takes whole pages. This sets the size only of a new file.
    connection.execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")?;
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
