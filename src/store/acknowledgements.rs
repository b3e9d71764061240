//! Who reviewed a finding, and what they said.

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use super::journal::Subject;
use super::{State, Store};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Acknowledgement {
    #[serde(skip)]
    pub finding: String,
    pub by: String,
    pub note: String,
    pub time: Time,
    /// As they were when it was reviewed. The acknowledgement ends if the severity rises.
    pub severity: String,
    pub confidence: String,
    /// That of the table of harms then.
    #[serde(skip)]
    pub harm_edition: u32,
}

impl Store {
    /// With their rows.
    pub fn acknowledgements(&self, state: i64) -> Result<Vec<(i64, Acknowledgement)>> {
        let sql = "SELECT id, finding, who, note, time, severity, confidence, harm_edition FROM acknowledgements WHERE state = ?";
        self.all(sql, [state], |row| {
            let acknowledgement = Acknowledgement {
                finding: row.get(1)?,
                by: row.get(2)?,
                note: row.get(3)?,
                time: row.get(4)?,
                severity: row.get(5)?,
                confidence: row.get(6)?,
                harm_edition: row.get(7)?,
            };
            Ok((row.get(0)?, acknowledgement))
        })
    }

    pub fn acknowledge(&self, state: &State, acknowledgement: &Acknowledgement) -> Result<()> {
        let Acknowledgement { finding, by, note, time, severity, confidence, harm_edition } = acknowledgement;
        self.withdraw_acknowledgement(state, finding, by)?;
        let sql = "INSERT INTO acknowledgements (state, finding, who, note, time, severity, confidence, harm_edition)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let row = self.insert(sql, params![state.row, finding, by, note, time, severity, confidence, harm_edition])?;
        self.journal(Subject::Acknowledgement, row, Some(acknowledgement.fact(&state.url)), None)
    }

    /// Whether there was one.
    pub fn withdraw_acknowledgement(&self, state: &State, finding: &str, by: &str) -> Result<bool> {
        let sql = "DELETE FROM acknowledgements WHERE state = ? AND finding = ? RETURNING id";
        let Some(row) = self.scalar(sql, params![state.row, finding])? else { return Ok(false) };
        self.journal(Subject::Acknowledgement, row, None, Some(&format!("{finding} withdrawn by {by}")))?;
        Ok(true)
    }
}
