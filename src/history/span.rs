//! The versions of one state to compare, for two moments that mean the same in every state.

use super::versions::History;
use crate::time::Time;

#[derive(Clone, Copy)]
pub enum Moment {
    At(Time),
    Latest,
}

impl Moment {
    pub fn time(self) -> Option<Time> {
        match self {
            Self::At(time) => Some(time),
            Self::Latest => None,
        }
    }
}

/// An end is `None` if the state did not exist then.
pub struct Span {
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub is_deletion: bool,
    /// Sentences on what the ends do not show.
    pub notes: Vec<String>,
}

impl History<'_> {
    /// `None` if the same version was current at both moments.
    pub fn span_between(&self, from: Moment, to: Moment) -> Option<Span> {
        let current = |moment| match moment {
            Moment::At(time) => self.version_at(time),
            Moment::Latest => self.current(),
        };
        let (first, last) = (current(from), current(to));
        if first == last {
            return None;
        }
        let mut notes = Vec::new();
        let mut from = self.content_at(first, &mut notes);
        let to = self.content_at(last, &mut notes);
        if first.is_none() && self.starts_late() {
            from = self.versions.iter().position(|version| version.is_readable());
            notes.push("Its known history starts later than that, so earlier changes are not shown.".into());
        } else if from.is_none() && to.is_some() {
            notes.push("It had no content at the first time.".into());
        }
        let is_deletion = from.is_some() && to.is_none();
        if is_deletion {
            let resources = from.map_or(0, |from| self.versions[from].resources);
            notes.push(format!(
                "The whole state is missing or empty at the second time. Resources before: {resources}."
            ));
        }
        Some(Span { from, to, is_deletion, notes })
    }

    fn content_at(&self, at: Option<usize>, notes: &mut Vec<String>) -> Option<usize> {
        let version = &self.versions[at?];
        if version.is_wiped() {
            return None;
        }
        if version.is_readable() {
            return at;
        }
        notes.push(format!("Version {} is {}, so its changes are not shown.", self.short_id(at?), version.status));
        self.previous(at?)
    }
}
