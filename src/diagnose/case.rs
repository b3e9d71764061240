//! One state's history, laid out for the detectors.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use crate::correlate::{Attempt, Recorded, Run, Runs, Trail};
use crate::diff::{Action, Edit};
use crate::evidence::Event;
use crate::history::{Entry, History};
use crate::store::Version;
use crate::terraform::{Address, Mode, Path, Value};

pub struct Case<'a> {
    pub history: &'a History<'a>,
    pub recorded: Recorded<'a>,
    pub versions: &'a [Version],
    pub runs: &'a Runs,
    pub trail: Trail,
    /// Each address's changes, oldest first, without noise, data sources, or anything across a break.
    pub changes: &'a BTreeMap<Address, Vec<Entry>>,
    by_version: Vec<Vec<&'a Entry>>,
    moves: HashMap<&'a Address, Vec<&'a Entry>>,
}

pub fn with_case<T>(history: &History, runs: &Runs, work: impl FnOnce(&Case) -> T) -> Result<T> {
    let versions = &history.versions[..];
    let is_break: Vec<bool> = (0..versions.len()).map(|at| starts_afresh(history, at)).collect();
    let mut changes = BTreeMap::new();
    for (address, mut entries) in history.all_changes()?.into_iter().filter(|(address, _)| address.mode() != Mode::Data)
    {
        entries.retain(|entry| !is_break[entry.at]);
        changes.insert(address, entries);
    }
    let (mut by_version, mut moves) = (vec![Vec::new(); versions.len()], HashMap::<_, Vec<_>>::default());
    for entry in changes.values().flatten() {
        by_version[entry.at].push(entry);
        entry.change.moved_from.iter().for_each(|source| moves.entry(source).or_default().push(entry));
    }
    let trail = history.trail(|_| true)?;
    history.with_recorded(|recorded| {
        work(&Case { history, recorded, versions, runs, trail, changes: &changes, by_version, moves })
    })
}

/// After a deletion or under a new lineage, a version is not an edit of the one before it.
fn starts_afresh(history: &History, at: usize) -> bool {
    let versions = &history.versions;
    versions[at].after_gap
        && history.previous(at).is_some_and(|previous| {
            !versions[at].shares_lineage(&versions[previous]) || versions[previous..at].iter().any(Version::is_wiped)
        })
}

/// How the state stopped holding a value.
pub struct Departure {
    pub at: usize,
    /// What it held next. `None` if the attribute or the whole resource went.
    pub value: Option<Value>,
}

impl<'a> Case<'a> {
    pub fn changes_at(&self, at: usize) -> &[&'a Entry] {
        &self.by_version[at]
    }

    pub fn changes_of(&self, address: &Address) -> &'a [Entry] {
        self.changes.get(address).map_or(&[], Vec::as_slice)
    }

    /// The changes to an address in the versions after `after`, up to and including `upto`.
    pub fn changes_between(&self, address: &Address, after: usize, upto: usize) -> &'a [Entry] {
        let all = self.changes_of(address);
        let later = &all[all.partition_point(|entry| entry.at <= after)..];
        &later[..later.partition_point(|entry| entry.at <= upto)]
    }

    /// Each managed resource with its changes.
    pub fn managed(&self) -> impl Iterator<Item = (&'a Address, &'a [Entry])> + use<'a> {
        self.changes
            .iter()
            .filter(|(address, _)| address.is_managed())
            .map(|(address, entries)| (address, &entries[..]))
    }

    /// Each managed resource that a change, a plan, a log or a call names, in order.
    pub fn resources(&self) -> BTreeSet<&Address> {
        let named = self.changes.keys().chain(self.runs.dossiers.keys()).chain(self.trail.0.keys());
        named.filter(|address| address.is_managed()).collect()
    }

    /// The version that was current when a call changed what was noticed at `base`.
    pub fn stale_at(&self, call: Option<&Rc<Event>>, base: usize) -> usize {
        call.and_then(|call| self.recorded.current_at(call.time)).map_or(base, |at| at.min(base))
    }

    /// Whether the attempt set the attribute. With no plan to say, it did if it refreshed first or changed nothing else.
    pub fn has_set(&self, address: &Address, attempt: &Attempt, path: &Path) -> bool {
        let by_run = || self.run(attempt.run).refreshed(address) || self.left_unchanged(address, attempt.run);
        attempt.succeeded() && attempt.plan().map_or_else(by_run, |plan| plan.may_change(path))
    }

    pub fn run(&self, index: usize) -> &'a Run {
        &self.runs.all[index]
    }

    pub fn same(&self, a: &Option<Value>, b: &Option<Value>) -> bool {
        fn members(value: &Option<Value>) -> Option<Vec<&Value>> {
            let Some(Value::List(items)) = value else { return None };
            let mut members: Vec<&Value> = items.iter().collect();
            members.sort_unstable();
            Some(members)
        }
        self.recorded.differ.equivalent(a.as_ref(), b.as_ref()) || members(a).is_some_and(|a| Some(a) == members(b))
    }

    /// Where an instance went after `after`, and in which version.
    pub fn moved(&self, address: &Address, after: usize) -> Option<(&'a Address, usize)> {
        let later = self.moves.get(address)?.iter().filter(|entry| entry.at > after);
        later.min_by_key(|entry| entry.at).map(|entry| (&entry.change.address, entry.at))
    }

    /// The first version after `after` that changes the attribute, replaces or removes the resource, or starts afresh.
    pub fn departure(&self, address: &Address, path: &Path, after: usize) -> Option<Departure> {
        let (mut address, mut from) = (address, after);
        loop {
            let moved = self.moved(address, from);
            let ends_it = |entry: &&Entry| match entry.change.action {
                Action::Delete | Action::Replace => true,
                Action::Update => entry.change.edit.path.overlaps(path),
                _ => false,
            };
            // An attribute can change in the very version that moves its resource.
            let changes = self.changes_between(
                address,
                if from == after { from } else { from - 1 },
                moved.map_or(usize::MAX, |(_, at)| at),
            );
            let found = changes.iter().find(ends_it).map(|entry| entry.at);
            match (found, moved) {
                (None, Some((target, at))) => (address, from) = (target, at),
                _ => {
                    let afresh =
                        (from + 1..found.unwrap_or(self.versions.len())).find(|at| starts_afresh(self.history, *at));
                    let at = afresh.or(found)?;
                    return Some(Departure { at, value: self.recorded.value(address, path, at) });
                }
            }
        }
    }

    /// The version that gave the attribute the value that it has at `at`, and the edit if it was an update.
    pub fn arrival(&self, address: &Address, path: &Path, at: usize) -> (usize, Option<&'a Edit>) {
        let all = self.changes_of(address);
        let mut earlier = all[..all.partition_point(|entry| entry.at <= at)].iter().rev();
        let gave_it = |entry: &&Entry| match entry.change.action {
            Action::Create | Action::Move => true,
            Action::Update | Action::Replace => entry.change.edit.path.overlaps(path),
            _ => false,
        };
        let edit = |entry: &'a Entry| (entry.change.action == Action::Update).then_some(&entry.change.edit);
        earlier.find(gave_it).map_or((0, None), |entry| (entry.at, edit(entry)))
    }

    /// Whether the run that wrote this version is known to have changed the resource itself, and successfully.
    pub fn was_applied(&self, address: &Address, at: usize) -> bool {
        self.runs.dossier(address).attempts_in(self.runs.index_of(at)).iter().any(|attempt| attempt.succeeded())
    }

    /// Whether the run is known to have left the resource as it was in the state.
    fn left_unchanged(&self, address: &Address, run: usize) -> bool {
        self.run(run)
            .effect(self.recorded)
            .is_some_and(|(base, after)| self.changes_between(address, base, after).is_empty())
    }

    /// Whether this version can only have read the resource: it was a refresh, or its log has no step for it.
    pub fn was_only_read(&self, address: &Address, at: usize) -> bool {
        let (run, dossier) = (self.runs.writer_of(at), self.runs.dossier(address));
        let has_no_step = run.whole_log().is_some() && dossier.attempts_in(self.runs.index_of(at)).is_empty();
        !self.history.is_edge(at) && (has_no_step || self.versions[at].operation_is("refresh"))
    }

    /// The first apply after run `after` that read the resource, found no drift in it and left it alone.
    pub fn next_clean_refresh(&self, address: &Address, after: usize, before_version: usize) -> Option<usize> {
        let dossier = self.runs.dossier(address);
        let runs = (after + 1..self.runs.all.len())
            .take_while(|index| self.run(*index).after().is_none_or(|at| at < before_version));
        runs.into_iter().find(|index| {
            let run = self.run(*index);
            run.whole_log().is_some()
                && run.refreshed(address)
                && run.effect(self.recorded).is_some()
                && dossier.attempts_in(*index).is_empty()
                && dossier.sighting_in(*index).is_none()
        })
    }
}
