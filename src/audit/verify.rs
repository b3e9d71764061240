//! Checks a database's structure, content, derived tables and journal.

use anyhow::Result;
use serde::Serialize;
use sha2::Digest;

use crate::diagnose::stored_diagnosis_agrees;
use crate::history::Catalogue;
use crate::ingest::{
    content_digest, count_resources, derive, placements_are_current, rebuild, refresh_writers, replay,
};
use crate::secrets::seal::{SEAL_KEY_VARIABLE, SealKey};
use crate::sentence::Text;
use crate::store::{Derived, Removed, State, Store, is_damage};
use crate::text::{count, named_enum};

named_enum!(Check { Structure = "structure", Content = "content", Derived = "derived", Journal = "journal", Head = "head", Source = "source", Purge = "purge" });

const UNSETTLED: &str = "an ingest has not finished, so actors and the places of evidence were not checked, and \
                         secrets that it learned of may still be stored; `tfhist verify --repair` finishes its work";

impl Check {
    fn repair(self) -> &'static str {
        match self {
            Self::Derived => "run `tfhist verify --repair`",
            Self::Content => "restore a backup, or run `tfhist forget STATE` and ingest the state again",
            Self::Structure | Self::Journal => "restore a backup, or ingest into a new database",
            Self::Head => "check the hash; this is another database, an older copy, or one that was rewritten",
            Self::Source => {
                "find out who altered the source; `tfhist export VERSION --redacted` gives what was recorded"
            }
            Self::Purge => "run `tfhist ingest` and `tfhist diagnose`, and then recover or acknowledge the finding",
        }
    }
}

#[derive(Serialize)]
pub struct Fault {
    pub check: Check,
    pub message: String,
    pub repair: &'static str,
}

#[derive(Default, Serialize)]
pub struct Verification {
    pub states: usize,
    pub versions: usize,
    pub journal_entries: usize,
    pub journal_head: Option<String>,
    pub sealed_checked: usize,
    /// Versions whose bytes the source still has.
    pub source_matched: usize,
    /// Versions that a lifecycle rule can have removed, which is no fault.
    pub source_expired: usize,
    /// Versions that somebody deleted.
    pub source_purged: usize,
    #[serde(skip)]
    pub removals: Vec<Removed>,
    #[serde(skip)]
    pub faults: Vec<Fault>,
    #[serde(skip)]
    pub warnings: Vec<Text>,
}

impl Verification {
    /// For a database that is too damaged to list its states.
    pub fn unreadable(error: &anyhow::Error) -> Self {
        let mut found = Self::default();
        found.fail(Check::Structure, format!("{error:#}"));
        found
    }

    pub(super) fn fail(&mut self, check: Check, message: String) {
        self.faults.push(Fault { check, message, repair: check.repair() });
    }

    /// Damage that stops one check is a result of it, and the others go on.
    fn attempt(&mut self, check: Check, subject: &str, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match work(self) {
            Err(error) if is_damage(&error) => self.fail(check, format!("{subject}: {error:#}")),
            other => other?,
        }
        Ok(())
    }
}

pub fn verify(store: &Store, states: &[State], seal_key: Option<&SealKey>, head: Option<&str>) -> Result<Verification> {
    let mut found = Verification { states: states.len(), ..Verification::default() };
    found.attempt(Check::Structure, "the file", |found| {
        store.check_structure()?.into_iter().for_each(|fault| found.fail(Check::Structure, fault));
        Ok(())
    })?;
    found.attempt(Check::Journal, "the journal", |found| check_journal(store, head, found))?;
    seal_key.map_or(Ok(()), |key| store.check_seal_key(key))?;
    for state in states {
        let sound = found.faults.len();
        found.attempt(Check::Content, state.name(), |found| check_content(store, state, found))?;
        // What is derived from damaged content differs too, and rebuilding it would mend nothing.
        if found.faults.len() == sound {
            found.attempt(Check::Derived, state.name(), |found| check_changes(store, state, found))?;
            found.attempt(Check::Derived, state.name(), |found| check_writers(store, state, found))?;
        }
        if found.faults.len() == sound {
            found.attempt(Check::Derived, state.name(), |found| check_diagnosis(store, state, found))?;
        }
        found.attempt(Check::Content, state.name(), |found| {
            seal_key.map_or(Ok(()), |key| check_sealed(store, state, key, found))
        })?;
    }
    let is_sound = found.faults.is_empty();
    found.attempt(Check::Content, "the evidence", |found| {
        let names_differ = store.is_current(Derived::EventNames)? && !store.event_index_agrees()?;
        let spans_differ = store.is_current(Derived::EventSpans)? && !store.event_spans_agree()?;
        if names_differ || spans_differ {
            found.fail(Check::Derived, "the CloudTrail index differs from the events".into());
        }
        if !store.is_settled()? {
            // The copy of an older format has all its migration's work still to do.
            found.warnings.extend((!store.is_copy()).then(|| UNSETTLED.into()));
        } else if is_sound && store.is_current(Derived::Matches)? && !placements_are_current(store)? {
            found.fail(Check::Derived, "plans or logs are attached to other states than the record gives".into());
        }
        Ok(())
    })?;
    if seal_key.is_none() && store.has_sealed_originals().unwrap_or(false) {
        found.warnings.push(format!("the sealed originals were not checked; set {SEAL_KEY_VARIABLE}").into());
    }
    Ok(found)
}

fn check_journal(store: &Store, head: Option<&str>, found: &mut Verification) -> Result<()> {
    found.journal_head = store.journal_head()?.map(hex::encode);
    let journal = store.check_journal()?;
    found.journal_entries = journal.entries;
    found.removals = store.removals(None)?;
    journal.faults.into_iter().for_each(|fault| found.fail(Check::Journal, fault));
    if let Some(head) = head
        && !store.journal_contains(head)?
    {
        found.fail(Check::Head, format!("the journal does not pass through {head}"));
    }
    Ok(())
}

fn check_content(store: &Store, state: &State, found: &mut Verification) -> Result<()> {
    found.versions += store.versions(state.row)?.len();
    for object in store.objects(state.row, "")? {
        let mut is_sound = true;
        store.each_body(object.row, |held, text| {
            let instance = Store::parse_body(text)?;
            is_sound &=
                held.digest == store.key.of_instance(&object.address, &instance) && held.tainted == instance.tainted;
            Ok(())
        })?;
        if !is_sound {
            found.fail(
                Check::Content,
                format!("{}: the content of {} differs from its digest", state.name(), object.address),
            );
        }
    }
    let mut wrong = Vec::new();
    replay(store, state.row, |version, _, live| {
        wrong.extend((version.content != Some(content_digest(live))).then(|| version.id.clone()));
        Ok(())
    })?;
    if let Some(first) = wrong.first() {
        found.fail(
            Check::Content,
            format!(
                "{}: {}, from {first} on, do not hold what was recorded",
                state.name(),
                count(wrong.len(), "version")
            ),
        );
    }
    Ok(())
}

fn check_changes(store: &Store, state: &State, found: &mut Verification) -> Result<()> {
    // What another edition of the code derived is no damage. The next command that writes rebuilds it.
    if !store.is_current(Derived::Changes)? {
        return Ok(());
    }
    let (mut changes_agree, mut counts_agree, mut total) = (true, true, 0);
    let live = replay(store, state.row, |version, touches, live| {
        let counts = derive(store, touches, |object, changes| {
            total += changes.len();
            changes_agree &= store.changes_at(object, version.row)?.into_iter().map(|stored| stored.change).eq(changes);
            Ok(())
        })?;
        counts_agree &= counts == version.counts && count_resources(live) == version.resources;
        Ok(())
    })?;
    let heads = store.heads(state.row)?;
    let names: Result<Vec<bool>> = heads.iter().map(|(object, _)| store.names_are_current(object.row)).collect();
    let checks = [
        (changes_agree && total == store.count_changes(state.row)?, "attribute changes"),
        (counts_agree, "counts of changes"),
        (heads.iter().all(|(object, head)| live.get(&object.address) == head.as_ref()), "newest instances"),
        (names?.into_iter().all(|agrees| agrees), "resource names"),
    ];
    for (_, what) in checks.into_iter().filter(|(agrees, _)| !agrees) {
        found.fail(Check::Derived, format!("{}: the {what} differ from what the record gives", state.name()));
    }
    Ok(())
}

fn check_writers(store: &Store, state: &State, found: &mut Verification) -> Result<()> {
    if state.unsettled || !store.is_current(Derived::Matches)? {
        return Ok(());
    }
    if !refresh_writers(store, state.row, &mut store.versions(state.row)?)?.is_empty() {
        found.fail(Check::Derived, format!("{}: the actors and gaps differ from what the record gives", state.name()));
    }
    Ok(())
}

fn check_diagnosis(store: &Store, state: &State, found: &mut Verification) -> Result<()> {
    let is_current = Derived::PARTS.iter().map(|part| store.is_current(*part)).collect::<Result<Vec<_>>>()?;
    if store.is_settled()?
        && !is_current.contains(&false)
        && !stored_diagnosis_agrees(Catalogue::new(store).history(state)?)?
    {
        found.fail(
            Check::Derived,
            format!("{}: the findings and causes differ from what the record gives", state.name()),
        );
    }
    Ok(())
}

fn check_sealed(store: &Store, state: &State, key: &SealKey, found: &mut Verification) -> Result<()> {
    let mut previous: Option<(i64, Vec<u8>)> = None;
    for version in store.versions(state.row)? {
        if store.is_sealed(version.row)? {
            let (bytes, _) =
                store.unseal(key, version.row, previous.as_ref().map(|(row, bytes)| (*row, &bytes[..])))?;
            if version.sha256 != Some(sha2::Sha256::digest(&bytes).into()) {
                found.fail(
                    Check::Content,
                    format!("{}: the sealed original of {} differs from its SHA-256", state.name(), version.id),
                );
            }
            (previous, found.sealed_checked) = (Some((version.row, bytes)), found.sealed_checked + 1);
        }
    }
    Ok(())
}

/// Rebuilds everything that is derived. The record is left as it is.
pub fn repair(store: &Store, states: &[State]) -> Result<()> {
    for part in Derived::PARTS {
        rebuild(store, part, states)?;
    }
    Ok(())
}
