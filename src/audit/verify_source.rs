//! Checks that a source still holds the bytes that were recorded from it.

use anyhow::{Context, Result, bail};
use sha2::Digest;

use super::originals::entry_of;
use super::verify::{Check, Verification};
use crate::source::{self, Network, ReadError, TimeBasis, prefetch};
use crate::store::{Sha256, State, Store, Version};
use crate::text::count;

pub fn verify_source(store: &Store, state: &State, found: &mut Verification) -> Result<()> {
    let (all, network) = (store.versions(state.row)?, Network::default());
    for origin in store.origins(state.row)? {
        let versions: Vec<&Version> =
            all.iter().filter(|version| version.origin == origin.row && version.sha256.is_some()).collect();
        if origin.spec.url == "-" {
            found.warnings.push(format!(
                "{}: {} from standard input cannot be compared",
                state.name(),
                count(versions.len(), "version")
            ));
            continue;
        }
        let source =
            source::open(&origin.spec, network, None).with_context(|| format!("cannot check {}", state.name()))?;
        let digest = |index: usize| {
            source
                .read(&origin.key, &entry_of(versions[index]), None)
                .map(|bytes| Sha256::from(sha2::Sha256::digest(bytes)))
        };
        let sizes: Vec<u64> = versions.iter().map(|version| version.size).collect();
        prefetch(&sizes, network.concurrency, digest, |queue| {
            for version in &versions {
                // A snapshot's file, and an object without versioning, are overwritten in the ordinary course of things.
                let is_fixed = version.time_basis != TimeBasis::Snapshot && version.id != "null";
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
                    Ok(_) | Err(ReadError::Missing | ReadError::Altered(_)) => found.source_expired += 1,
                    Err(ReadError::Archived) => found.warnings.push(format!(
                        "{}: version {} is archived, and was not compared",
                        state.name(),
                        version.id
                    )),
                    Err(error) => bail!("cannot check version {} of {}: {error}", version.id, state.name()),
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}
