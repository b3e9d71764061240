//! One state's history and timelines, laid out for diagnosis.

use anyhow::Result;
use foldhash::HashMap;

use super::tracking::Tracking;
use crate::correlate::{Recorded, Runs, VersionChange};
use crate::diff::{Action, same};
use crate::history::History;
use crate::store::{Position, Span, Version};
use crate::terraform::{Address, Path, Value};
use crate::timeline::{self, Changes, Timelines};

pub struct Case<'a> {
    pub history: &'a History<'a>,
    pub recorded: Recorded<'a>,
    pub versions: &'a [Version],
    pub runs: &'a Runs,
    pub timelines: &'a Timelines,
    /// A finding about several resources is told with this one's values.
    pub focus: Option<&'a Address>,
    /// Each address's changes, oldest first, without those of a version that starts afresh.
    changes: Vec<(&'a Address, Vec<&'a VersionChange>)>,
    by_version: Vec<Vec<&'a VersionChange>>,
    /// By the address that was left.
    moves: HashMap<&'a Address, Vec<&'a VersionChange>>,
    /// The versions that start afresh, oldest first.
    fresh_starts: Vec<Position>,
}

pub fn with_case<T>(
    history: &History,
    runs: &Runs,
    focus: Option<&Address>,
    work: impl FnOnce(&Case) -> T,
) -> Result<T> {
    let changes = history.all_changes()?;
    let timelines = history.timelines(runs, &changes, timeline::Wanted::All)?;
    history.with_recorded(|recorded| work(&Case { focus, ..Case::new(history, recorded, runs, &changes, &timelines) }))
}

impl<'a> Case<'a> {
    fn new(
        history: &'a History<'a>,
        recorded: Recorded<'a>,
        runs: &'a Runs,
        all_changes: &'a Changes,
        timelines: &'a Timelines,
    ) -> Self {
        let fresh_starts: Vec<Position> = recorded.positions().filter(|at| recorded.starts_afresh(*at)).collect();
        let mut changes = Vec::new();
        let mut by_version = vec![Vec::new(); recorded.versions.len()];
        let mut moves = HashMap::<_, Vec<_>>::default();
        for (address, own) in all_changes {
            let own: Vec<_> = own.iter().filter(|changed| fresh_starts.binary_search(&changed.at).is_err()).collect();
            for changed in own.iter().copied() {
                by_version[changed.at.0].push(changed);
                if let Some(source) = &changed.change.moved_from {
                    moves.entry(source).or_default().push(changed);
                }
            }
            changes.push((address, own));
        }
        Self {
            history,
            recorded,
            versions: recorded.versions,
            runs,
            timelines,
            focus: None,
            changes,
            by_version,
            moves,
            fresh_starts,
        }
    }

    pub fn tracking(&self) -> Tracking<'a> {
        Tracking { history: self.history, recorded: self.recorded }
    }

    /// Each resource and output with its changes.
    pub fn all_changes(&self) -> impl Iterator<Item = (&'a Address, &[&'a VersionChange])> {
        self.changes.iter().map(|(address, own)| (*address, &own[..]))
    }

    pub fn changes_at(&self, at: Position) -> &[&'a VersionChange] {
        &self.by_version[at.0]
    }

    pub fn changes_in(&self, address: &Address, span: Span) -> &[&'a VersionChange] {
        let Ok(index) = self.changes.binary_search_by(|(other, _)| other.cmp(&address)) else { return &[] };
        let all = &self.changes[index].1;
        let later = &all[all.partition_point(|changed| changed.at < span.from)..];
        &later[..later.partition_point(|changed| span.contains(changed.at))]
    }

    /// The first version after `after` that changes the address at all.
    pub fn next_change(&self, address: &Address, after: Position) -> Option<Position> {
        Some(self.changes_in(address, Span::onwards(after.next())).first()?.at)
    }

    /// The first move away from an address after `after`.
    pub fn next_move(&self, address: &Address, after: Position) -> Option<&'a VersionChange> {
        let later = self.moves.get(address)?.iter().filter(|moved| moved.at > after);
        later.min_by_key(|moved| moved.at).copied()
    }

    /// The first version after `after` that changes the attribute, replaces or removes the resource, or starts afresh.
    pub fn departure(&self, address: &Address, path: &Path, after: Position) -> Option<Position> {
        let ends_it = |changed: &&&VersionChange| match changed.change.action {
            Action::Delete | Action::Replace => true,
            Action::Update => changed.change.edit.path.overlaps(path),
            _ => false,
        };
        let fresh_start = self.fresh_starts.iter().copied().find(|at| *at > after);
        let (mut address, mut from, mut last_move) = (address, after.next(), after);
        loop {
            let moved = self.next_move(address, last_move);
            let stay = Span { from, until: moved.map(|moved| moved.at.next()) };
            if let Some(found) = self.changes_in(address, stay).iter().find(ends_it) {
                return Some(fresh_start.map_or(found.at, |fresh| fresh.min(found.at)));
            }
            let Some(moved) = moved else { return fresh_start };
            // An attribute can change in the very version that moves its resource.
            (address, from, last_move) = (&moved.change.address, moved.at, moved.at);
        }
    }

    /// The version that gave the attribute the value that it has at `at`.
    pub fn arrival(&self, address: &Address, path: &Path, at: Position) -> Position {
        let gave_it = |changed: &&&VersionChange| match changed.change.action {
            Action::Create | Action::Move => true,
            Action::Update | Action::Replace => changed.change.edit.path.overlaps(path),
            _ => false,
        };
        let earlier = self.changes_in(address, Span { from: Position::FIRST, until: Some(at.next()) });
        earlier.iter().rfind(gave_it).map_or(Position::FIRST, |changed| changed.at)
    }

    /// `None` is the same as unset.
    pub fn same(&self, a: &Option<Value>, b: &Option<Value>) -> bool {
        let [a, b] = [a, b].map(|value| value.as_ref().unwrap_or(&Value::Null));
        same(self.recorded.differ, a, b)
    }

    pub fn short_id(&self, at: Position) -> String {
        self.history.short_id(at)
    }

    /// Who made this version's changes.
    pub fn author(&self, at: Position) -> Option<String> {
        self.history.author(at).map(str::to_owned)
    }

    /// The addresses that have had this id.
    pub fn owners(&self, id: &str) -> Vec<Address> {
        self.history.or_nothing(self.history.store.owners(self.history.state.row, id))
    }
}
