//! The history of a state's lock file.

use anyhow::Result;
use rusqlite::params;

use super::journal::Subject;
use super::{Lock, Store};
use crate::terraform::LockInfo;
use crate::time::Time;

impl Store {
    /// Oldest first.
    pub fn locks(&self, state: i64) -> Result<Vec<Lock>> {
        let sql = "SELECT id, version_id, taken, released, is_read, who, operation, terraform_version, created, lock_id
                   FROM locks WHERE state = ? ORDER BY taken, id";
        self.all(sql, [state], |row| {
            let info = LockInfo {
                id: row.get(9)?,
                who: row.get(5)?,
                operation: row.get(6)?,
                terraform_version: row.get(7)?,
                created: row.get(8)?,
            };
            let info = row.get::<_, bool>(4)?.then_some(info);
            Ok(Lock { row: row.get(0)?, version_id: row.get(1)?, taken: row.get(2)?, released: row.get(3)?, info })
        })
    }

    pub fn add_lock(&self, state: i64, version_id: &str, taken: Time, released: Option<Time>) -> Result<Lock> {
        let sql = "INSERT INTO locks (state, version_id, taken, released) VALUES (?, ?, ?, ?)";
        let row = self.insert(sql, params![state, version_id, taken, released])?;
        self.note_lock(taken)?;
        Ok(Lock { row, version_id: version_id.to_owned(), taken, released, info: None })
    }

    pub fn update_lock(&self, state_url: &str, lock: &Lock) -> Result<()> {
        let sql =
            "UPDATE locks SET released = ?, is_read = ?, who = ?, operation = ?, terraform_version = ?, created = ?,
                   lock_id = ? WHERE id = ?";
        let LockInfo { id, who, operation, terraform_version, created } = lock.info.clone().unwrap_or_default();
        self.run(
            sql,
            params![lock.released, lock.info.is_some(), who, operation, terraform_version, created, id, lock.row],
        )?;
        self.note_lock(lock.taken)?;
        match lock.fact(state_url) {
            Some(fact) => self.journal(Subject::Lock, lock.row, Some(fact), None),
            None => Ok(()),
        }
    }

    /// How far `time` is from the start of the lock that was held then, or taken within `slack` after it.
    pub fn distance_to_lock(&self, state: i64, time: Time, slack: i64) -> Result<Option<i64>> {
        let sql = "SELECT min(abs(taken - ?2)) FROM
                       (SELECT taken, released FROM locks WHERE state = ?1 AND taken <= ?2 + ?3 ORDER BY taken DESC LIMIT 3)
                   WHERE coalesce(released, ?2) >= ?2 - 1000";
        self.scalar(sql, params![state, time, slack])
    }
}
