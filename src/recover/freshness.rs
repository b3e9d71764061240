//! Checks that the source still gives the version that the database takes for current.

use anyhow::Result;
use sha2::Digest;

use super::goal::Goal;
use crate::error::{hinted, one_line};
use crate::source::{self, Keeping, ListedVersion, Network, Recognition, Source};
use crate::store::{Origin, Version};

/// Returns a warning if there is no way to know.
pub fn check(goal: &Goal) -> Result<Option<String>> {
    let history = goal.history;
    let (name, current) = (history.state.name(), history.current().map(|at| &history.versions[at]));
    let origin = current.or(history.versions.last()).map(|version| version.origin);
    let origins = history.store.origins(history.state.row)?;
    let Some(origin) = origins.iter().find(|other| Some(other.row) == origin).filter(|origin| origin.spec.url != "-")
    else {
        return Ok(Some(format!(
            "{name} came from standard input, so nothing shows whether it has been written since"
        )));
    };
    let cannot_check = |error| {
        let cause = format!("cannot check whether {name} has been written since the last ingest: {}", one_line(&error));
        hinted(cause, "restore access to the source; import blocks (-o FILE.tf) need none")
    };
    let source = source::open(&origin.spec, Network::default(), None).map_err(cannot_check)?;
    if source.has_unlisted_write() {
        let cause = format!("{name} has changes that are not committed, and a push would undo them");
        return Err(hinted(cause, "commit them, run `tfhist ingest`, and try again"));
    }
    if !is_current(&*source, origin, current).map_err(cannot_check)? {
        return Err(hinted(
            format!("{name} has changed in its source since the last ingest, and a push would undo that"),
            "run `tfhist ingest`, look at `tfhist log`, and try again",
        ));
    }
    Ok(None)
}

fn is_current(source: &dyn Source, origin: &Origin, current: Option<&Version>) -> Result<bool> {
    match (source.versions_of(&origin.key)?.last(), current) {
        (Some(newest), Some(current)) => is_same(source, origin, newest, current),
        (newest, current) => Ok(newest.is_none() && current.is_none()),
    }
}

fn is_same(source: &dyn Source, origin: &Origin, newest: &ListedVersion, current: &Version) -> Result<bool> {
    Ok(match source.capabilities().recognition {
        Recognition::Id => {
            newest.id == current.id && (newest.keeping != Keeping::UntilOverwritten || newest.etag == current.etag)
        }
        Recognition::Checksum | Recognition::Commit => newest.etag == current.etag,
        Recognition::File | Recognition::Bytes => {
            current.sha256 == Some(sha2::Sha256::digest(source.read(&origin.key, newest, None)?).into())
        }
    })
}
