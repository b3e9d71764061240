//! Marks each group of derived tables with the edition of the code that built it.
//!
//! A better differ or index then leads to a quiet rebuild by the next command that writes, and not to a report of damage.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::Store;
use crate::text::named_enum;

named_enum!(Derived {
    /// Attribute changes, their counts, and the names of resources.
    Changes = "changes",
    /// Who wrote each version, and which state each plan or log belongs to.
    Matches = "matches",
    /// What each plan or log was matched by.
    Clues = "clues",
    EventNames = "event-names",
    EventSpans = "event-spans",
    /// Findings, the causes of changes, and the changes that no version shows.
    Diagnoses = "diagnoses",
});

impl Derived {
    pub const PARTS: [Self; 6] =
        [Self::Changes, Self::Matches, Self::Clues, Self::EventNames, Self::EventSpans, Self::Diagnoses];

    /// Raise a part's edition whenever the code would derive it differently from the same record.
    fn edition(self) -> u32 {
        match self {
            Self::Clues | Self::EventSpans | Self::Diagnoses => 1,
            Self::Changes => 2,
            Self::Matches => 3,
            Self::EventNames => 4,
        }
    }

    /// What a database holds that has no mark for this part: format 1 built the first edition of those that it had.
    fn unmarked_edition(self) -> Option<u32> {
        match self {
            Self::Changes | Self::Matches | Self::EventNames => Some(1),
            Self::Clues | Self::EventSpans | Self::Diagnoses => None,
        }
    }
}

/// A new database holds nothing that other code derived, so its first ingest need not be followed by a rebuild.
pub(super) fn mark_all_current(connection: &Connection) -> Result<()> {
    for part in Derived::PARTS {
        connection.execute("INSERT INTO derivations VALUES (?, ?)", params![part.as_str(), part.edition()])?;
    }
    Ok(())
}

impl Store {
    /// Whether this part was built as the present code would build it.
    pub fn is_current(&self, part: Derived) -> Result<bool> {
        let marked = self.scalar("SELECT edition FROM derivations WHERE part = ?", [part.as_str()])?;
        Ok(marked.or(part.unmarked_edition()) == Some(part.edition()))
    }

    /// Has the part rebuilt before the command ends or, if it is killed, by the next one that writes.
    pub fn mark_outdated(&self, part: Derived) -> Result<()> {
        self.run("INSERT OR REPLACE INTO derivations VALUES (?, 0)", [part.as_str()]).map(drop)
    }

    pub fn mark_current(&self, part: Derived) -> Result<()> {
        self.run("INSERT OR REPLACE INTO derivations VALUES (?, ?)", params![part.as_str(), part.edition()]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Access;

    #[test]
    fn a_new_database_has_nothing_to_rebuild() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("new.db"), Access::Create, || ()).unwrap();
        for part in Derived::PARTS {
            assert!(store.is_current(part).unwrap(), "{part}");
        }
    }
}
