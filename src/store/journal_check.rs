//! Walks the journal's chain, and compares it with the record.

use anyhow::Result;
use foldhash::HashMap;

use super::journal::{Subject, link};
use super::journal_facts::{order_fact, original_fact};
use super::{Departure, Sha256, Store};
use crate::sorting::Sorting;

/// What walking the chain and comparing it with the record found.
#[derive(Default)]
pub struct JournalCheck {
    pub entries: usize,
    pub faults: Vec<String>,
}

impl Store {
    pub fn check_journal(&self) -> Result<JournalCheck> {
        let (mut check, mut previous) = (JournalCheck::default(), Sha256::default());
        let mut journalled = HashMap::<(String, i64), Option<Sha256>>::default();
        self.each("SELECT id, time, kind, subject, fact, note, hash FROM journal ORDER BY id", [], |row| {
            let (kind, subject, fact, note): (String, _, _, Option<String>) =
                (row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?);
            let hash = row.get(6)?;
            if link(&previous, row.get(1)?, &kind, subject, fact, note.as_deref()) != hash {
                check.faults.push(format!("the journal's chain is broken at entry {}", row.get::<_, i64>(0)?));
            }
            (previous, check.entries) = (hash, check.entries + 1);
            journalled.insert((kind, subject), fact);
            Ok(())
        })?;
        let mut compare = |kind: Subject, row: i64, fact: Option<Sha256>, name: &dyn Fn() -> String| match (
            journalled.remove(&(kind.to_string(), row)).flatten(),
            fact,
        ) {
            (None, Some(_)) => check.faults.push(format!("{kind} {} is not in the journal", name())),
            (Some(_), None) => check.faults.push(format!("{kind} {} is gone from the database", name())),
            (then, now) if then != now => {
                check.faults.push(format!("{kind} {} differs from what the journal recorded", name()))
            }
            _ => {}
        };
        for state in self.states()? {
            let of_state = |id: &str| format!("{id} of {}", state.name());
            compare(Subject::State, state.row, Some(state.fact()), &|| state.url.clone());
            let versions = self.versions(state.row)?;
            compare(Subject::Order, state.row, order_fact(&versions), &|| of_state("of the versions"));
            for version in versions {
                compare(Subject::Version, version.row, version.fact(&state.url), &|| of_state(&version.id));
                let departure = version.departure.map(Departure::fact);
                compare(Subject::Departure, version.row, departure, &|| of_state(&version.id));
                let sealed = self.one("SELECT base, data FROM originals WHERE version = ?", [version.row], |row| {
                    Ok(original_fact(row.get(0)?, row.get_ref(1)?.as_blob()?))
                })?;
                compare(Subject::Original, version.row, sealed, &|| of_state(&version.id));
            }
            for lock in self.locks(state.row)? {
                compare(Subject::Lock, lock.row, lock.fact(&state.url), &|| of_state(&lock.version_id));
            }
            for (row, acknowledgement) in self.acknowledgements(state.row)? {
                compare(Subject::Acknowledgement, row, Some(acknowledgement.fact(&state.url)), &|| {
                    of_state(&acknowledgement.finding)
                });
            }
        }
        for file in self.evidence_files()? {
            compare(Subject::Evidence, file.row, Some(self.evidence_fact(&file)?), &|| file.name.clone());
        }
        let mut gone: Vec<_> =
            journalled.into_iter().filter(|(_, fact)| fact.is_some()).map(|(subject, _)| subject).collect();
        gone.order();
        check.faults.extend(
            gone.into_iter().map(|(kind, row)| format!("a journalled {kind} (row {row}) is gone from the database")),
        );
        Ok(check)
    }
}
