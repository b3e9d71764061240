//! Who an entry is by. The ledger, its filter and the table of actors all ask here, so they cannot disagree.

use serde::Serialize;

use crate::history::History;
use crate::report::unrecorded::Unrecorded;

#[derive(Clone, Copy, Serialize)]
pub struct Author<'a> {
    pub name: Option<&'a str>,
    /// Why the changes cannot be counted as that person's, or as anybody's.
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// These are the versions that the coverage counts.
    NoWriter,
    /// The writer is known, but the version before it is not, so it may hold other people's changes.
    AfterGap,
    /// Of a change that no version shows. A name is then only the best explanation.
    NoActor,
}

impl<'a> Author<'a> {
    pub fn of_version(history: &'a History, at: usize) -> Self {
        let version = &history.versions[at];
        let name = version.writer.actor.as_deref();
        let doubt = if name.is_none() {
            Some(Doubt::NoWriter)
        } else if version.is_readable() && history.author(at).is_none() {
            Some(Doubt::AfterGap)
        } else {
            None
        };
        Self { name, doubt }
    }

    pub fn of_change(change: &'a Unrecorded) -> Self {
        let doubt = change.proven_actor().is_none().then_some(Doubt::NoActor);
        Self { name: change.actor.as_deref(), doubt }
    }
}
