//! Checks that a source still holds the bytes that were recorded from it.

use anyhow::{Context, Result, bail};
use foldhash::HashSet;
use sha2::Digest;

use super::originals::entry_of;
use super::verify::{Check, Verification};
use crate::diagnose::{Diagnosed, Kind};
use crate::history::{Catalogue, History};
use crate::ingest::{Newest, find_stored, leavings};
use crate::source::{self, Keeping, Network, ReadError, Source, prefetch};
use crate::store::{Leaving, Origin, Sha256, Version};
use crate::text::{count, some_of};

pub fn verify_source(history: &History, found: &mut Verification) -> Result<()> {
    let (store, state, all) = (history.store, &history.state, &history.versions);
    let (network, mut purged) = (Network::default(), Vec::new());
    for origin in store.origins(state.row)? {
        let versions: Vec<&Version> =
            all.iter().filter(|version| version.origin == origin.row && version.sha256.is_some()).collect();
        if all.iter().all(|version| version.origin != origin.row) {
            continue;
        }
        if origin.spec.url == "-" {
            found.warnings.push(
                format!(
                    "{}: {} from standard input cannot be compared",
                    state.name(),
                    count(versions.len(), "version")
                )
                .into(),
            );
            continue;
        }
        let source =
            source::open(&origin.spec, network, None).with_context(|| format!("cannot check {}", state.name()))?;
        let deleted = deleted_by_hand(all, &origin, &*source)?;
        let digest = |index: usize| {
            source
                .read(&origin.key, &entry_of(versions[index]), None)
                .map(|bytes| Sha256::from(sha2::Sha256::digest(bytes)))
        };
        let sizes: Vec<u64> = versions.iter().map(|version| version.size).collect();
        prefetch(&sizes, network.concurrency, digest, |queue| {
            for version in &versions {
                // A snapshot's file, and an object without versioning, are overwritten in the ordinary course of things.
                let is_fixed = version.keeping != Keeping::UntilOverwritten;
                match queue.next() {
                    Ok(sha256) if version.sha256 == Some(sha256) => found.source_matched += 1,
                    Ok(_) | Err(ReadError::Altered(_)) if is_fixed => found.fail(
                        Check::Source,
                        format!(
                            "{}: the source's version {} has other bytes than were recorded",
                            state.name(),
                            version.id
                        ),
                    ),
                    Err(ReadError::Missing) if deleted.contains(&version.row) => purged.push(version.row),
                    Ok(_) | Err(ReadError::Missing | ReadError::Altered(_)) => found.source_expired += 1,
                    Err(ReadError::Archived) => found.warnings.push(
                        format!("{}: version {} is archived, and was not compared", state.name(), version.id).into(),
                    ),
                    Err(error) => bail!("cannot check version {} of {}: {error}", version.id, state.name()),
                }
            }
            Ok(())
        })?;
    }
    report_purged(history, &purged, found)
}

/// The rows of the versions that no lifecycle rule can have removed, whether or not an ingest has noticed.
fn deleted_by_hand(versions: &[Version], origin: &Origin, source: &dyn Source) -> Result<HashSet<i64>> {
    let entries = source.versions_of(&origin.key)?;
    let matches = find_stored(versions, source, &origin.key, &entries);
    let mut is_listed = vec![false; versions.len()];
    for at in matches.iter().flatten() {
        is_listed[*at] = true;
    }
    let mut deleted = HashSet::default();
    for (at, leaving) in leavings(versions, origin.row, &is_listed, Newest::among(&matches)) {
        if versions[at].departure.map_or(leaving, |noted| noted.manner) != Leaving::Expired {
            deleted.insert(versions[at].row);
        }
    }
    Ok(deleted)
}

/// It stops being a fault once its finding is resolved or acknowledged.
fn report_purged(history: &History, rows: &[i64], found: &mut Verification) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    found.source_purged += rows.len();
    let purged = || history.versions.iter().filter(|version| rows.contains(&version.row));
    let is_noted = purged().all(|version| version.departure.is_some());
    let diagnosed = Diagnosed::of(&Catalogue::new(history.store), &history.state)?;
    let is_open =
        diagnosed.findings()?.iter().any(|finding| finding.kind == Kind::VersionPurged && finding.needs_attention());
    if is_open || !is_noted {
        let (number, ids) = (count(rows.len(), "version"), some_of(purged().map(|version| &version.id), 3));
        found.fail(Check::Purge, format!("{}: somebody deleted {number} from the source: {ids}", history.state.name()));
    }
    Ok(())
}
