//! One state's share of a question: what of it lies in the period and concerns the addresses.
//!
//! With addresses, whatever cannot be looked into is kept if it falls in their lifetime. A gap, an unreadable version or
//! an apply with no log may have changed them, and nothing says that it did not.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashSet;

use super::finding::Finding;
use super::run_record::RunRecord;
use super::stored::Diagnosed;
use super::unrecorded::Unrecorded;
use crate::diff::{Action, Change};
use crate::history::History;
use crate::store::{Position, Span, Status};
use crate::terraform::{Address, AddressPattern, Path};
use crate::time::Period;

/// A focus, with the versions and runs that are in it.
pub struct Excerpt<'a> {
    focus: Focus<'a>,
    /// Oldest first.
    pub versions: Vec<Position>,
    /// Oldest first.
    pub runs: Vec<RunRecord>,
}

impl<'a> Excerpt<'a> {
    pub fn of(focus: Focus<'a>) -> Result<Self> {
        let (mut versions, mut runs) =
            (focus.history.versions.written_in(focus.period), focus.diagnosed.runs(focus.period)?);
        versions.retain(|at| focus.concerns_version(*at));
        runs.retain(|run| focus.has_run(run));
        Ok(Self { focus, versions, runs })
    }
}

impl<'a> Deref for Excerpt<'a> {
    type Target = Focus<'a>;

    fn deref(&self) -> &Focus<'a> {
        &self.focus
    }
}

/// A state, and the period and the resources of it that a question is about.
pub struct Focus<'a> {
    pub history: Rc<History<'a>>,
    pub diagnosed: Rc<Diagnosed<'a>>,
    pub period: Period,
    /// `None` for the whole state.
    resources: Option<Chosen>,
}

/// The resources that some patterns name, under every name that they have had.
struct Chosen {
    patterns: Vec<AddressPattern>,
    names: HashSet<Address>,
    /// By the version that made them.
    changes: BTreeMap<Position, Vec<Change>>,
    /// From the version that brought the first of them to the one that removed the last.
    lifetime: Span,
}

impl<'a> Focus<'a> {
    /// With no patterns, it is of the whole state.
    pub fn new(
        history: Rc<History<'a>>,
        diagnosed: Rc<Diagnosed<'a>>,
        period: Period,
        patterns: &[&AddressPattern],
    ) -> Result<Self> {
        let resources = if patterns.is_empty() { None } else { Some(Chosen::follow(&history, patterns)?) };
        Ok(Self { history, diagnosed, period, resources })
    }

    pub fn is_whole_history(&self) -> bool {
        self.resources.is_none() && self.period == Period::default()
    }

    pub fn concerns_version(&self, at: Position) -> bool {
        let Some(resources) = &self.resources else { return true };
        if self.history.versions[at].is_readable() {
            resources.changes.contains_key(&at)
        } else {
            self.is_tracked_at(at)
        }
    }

    fn has_run(&self, run: &RunRecord) -> bool {
        if !self.period.overlaps(Some(run.started), Some(run.ended)) {
            return false;
        }
        let next_version = run.base.map_or(Position::FIRST, Position::next);
        let is_unseen_apply = run.lacks_log() && run.may_apply() && self.is_tracked_at(next_version);
        self.resources.is_none()
            || is_unseen_apply
            || run.wrote.iter().any(|at| self.concerns_version(*at))
            || run.tried.iter().chain(&run.mentioned).any(|address| self.has_address(address))
    }

    pub fn has_finding(&self, finding: &Finding) -> bool {
        let is_about = |own: &Chosen| {
            own.patterns.iter().any(|pattern| finding.is_about(pattern))
                || finding.addresses.iter().any(|address| own.names.contains(address))
        };
        finding.overlaps(self.period) && self.resources.as_ref().is_none_or(is_about)
    }

    pub fn has_address(&self, address: &Address) -> bool {
        let has_it =
            |own: &Chosen| own.names.contains(address) || own.patterns.iter().any(|pattern| pattern.matches(address));
        self.resources.as_ref().is_none_or(has_it)
    }

    /// Whether something unseen just before this version can have changed what the excerpt is about.
    pub fn is_tracked_at(&self, at: Position) -> bool {
        self.resources.as_ref().is_none_or(|resources| resources.lifetime.contains(at))
    }

    /// Whether this version is the deletion of the whole state, or an empty file in its place.
    pub fn deletes_state(&self, at: Position) -> bool {
        let versions = &self.history.versions;
        match at.previous() {
            Some(before) => versions[at].is_wiped() && !versions[before].is_wiped(),
            // Some tools begin a state with an empty file.
            None => versions[at].status == Status::Deleted,
        }
    }

    /// A replacement deletes the old object, and counts too.
    pub fn has_deletion(&self, at: Position) -> Result<bool> {
        let counts = self.history.versions[at].counts;
        Ok(match &self.resources {
            _ if self.deletes_state(at) => true,
            Some(own) => own.changes.get(&at).into_iter().flatten().any(|change| change.action.ends_an_object()),
            None if counts.removed > 0 || counts.changed == 0 => counts.removed > 0,
            None => self.history.actions_at(at)?.values().flatten().any(|action| action.ends_an_object()),
        })
    }

    /// In address order, with those that have no effect.
    pub fn changes_at(&self, at: Position) -> Result<Vec<Change>> {
        match &self.resources {
            Some(resources) => Ok(resources.changes.get(&at).cloned().unwrap_or_default()),
            None => self.history.changes_at(at),
        }
    }

    /// Oldest first.
    pub fn unrecorded(&self) -> Result<Vec<Unrecorded>> {
        let mut changes = self.diagnosed.unrecorded(self.period)?;
        changes.retain_mut(|change| change.narrow(|address| self.has_address(address)));
        Ok(changes)
    }
}

impl Chosen {
    fn follow(history: &History, patterns: &[&AddressPattern]) -> Result<Self> {
        let (mut objects, mut seen) = (Vec::new(), HashSet::default());
        for pattern in patterns {
            objects.extend(history.objects(Some(pattern))?.into_iter().filter(|object| seen.insert(object.row)));
        }
        let (entries, stays) = history.trace(&objects, &Path::default(), true)?;
        let mut present = HashSet::default();
        let mut changes = BTreeMap::<Position, Vec<Change>>::new();
        for entry in entries {
            if let Some(source) = &entry.change.moved_from {
                present.remove(source);
            }
            if entry.change.action == Action::Delete {
                present.remove(&entry.change.address);
            } else {
                present.insert(entry.change.address.clone());
            }
            changes.entry(entry.at).or_default().push(entry.change);
        }
        let from = changes.keys().next().copied().unwrap_or_default();
        let until = changes.keys().next_back().filter(|_| present.is_empty()).map(|last| last.next());
        Ok(Self {
            patterns: patterns.iter().map(|pattern| (*pattern).clone()).collect(),
            names: stays.into_iter().map(|stay| stay.object.address).collect(),
            changes,
            lifetime: Span { from, until },
        })
    }
}
