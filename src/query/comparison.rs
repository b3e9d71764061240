//! The difference between two versions of one state, with the cause of each change.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashSet;

use super::inquiry::{Inquiry, Secrets};
use crate::correlate::VersionChange;
use crate::diagnose::{Diagnosed, common};
use crate::diff::{Action, Change};
use crate::history::{History, Reader, Relabelled, Upstream};
use crate::store::{Counts, Explanation, Position, Version};
use crate::terraform::{Address, AddressPattern, Mode, Path, Value};

/// Of more removed resources than this, the rest are only named.
const DESCRIBED_REMOVALS: usize = 200;
const TRAITS: usize = 8;
/// The attributes that say best what a resource was.
const TELLING: [&str; 24] = [
    "name",
    "identifier",
    "bucket",
    "function_name",
    "type",
    "protocol",
    "ip_protocol",
    "from_port",
    "to_port",
    "port",
    "cidr_blocks",
    "cidr_block",
    "cidr_ipv4",
    "destination_cidr_block",
    "source_security_group_id",
    "referenced_security_group_id",
    "role",
    "member",
    "policy_arn",
    "records",
    "instance_type",
    "engine",
    "description",
    "id",
];

/// Which changes were asked for.
#[derive(Clone, Default)]
pub struct ChangeFilter {
    pub address: Option<AddressPattern>,
    pub with_noise: bool,
}

pub struct ExplainedChange {
    pub change: Change,
    pub explanation: Explanation,
    /// The outputs of other states that its value came from.
    pub came_from: Vec<Upstream>,
}

/// One instance's changes.
pub struct InstanceChanges {
    /// Never empty.
    pub changes: Vec<ExplainedChange>,
    /// What it was, if it is gone and its attributes are not spelled out.
    pub traits: Vec<(String, Value)>,
}

/// Whether a creation or deletion is listed attribute by attribute.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only that of an output, or of what was asked for by its address.
    Brief,
    Full,
}

pub struct Comparison<'a> {
    pub history: Rc<History<'a>>,
    pub from: Option<Position>,
    pub to: Position,
    pub changes: Vec<Change>,
    pub relabelled: Vec<Relabelled>,
    pub hidden_noise: usize,
    pub filter: ChangeFilter,
}

impl<'a> Comparison<'a> {
    pub fn new(history: &Rc<History<'a>>, from: Option<Position>, to: Position, filter: &ChangeFilter) -> Result<Self> {
        let mut changes = history.compare(from, to)?;
        let mut relabelled = from.map_or(Ok(Vec::new()), |from| history.relabelled(from, to))?;
        if let Some(pattern) = &filter.address {
            let mut addresses: HashSet<Address> =
                history.objects(Some(pattern))?.into_iter().map(|object| object.address).collect();
            let moved = changes
                .iter()
                .filter(|change| change.moved_from.as_ref().is_some_and(|source| addresses.contains(source)));
            addresses.extend(moved.map(|change| change.address.clone()).collect::<Vec<_>>());
            changes.retain(|change| addresses.contains(&change.address));
            relabelled.retain(|found| addresses.contains(&found.address));
        }
        let all = changes.len();
        changes.retain(|change| filter.with_noise || !change.edit.noise);
        Ok(Self {
            history: history.clone(),
            from,
            to,
            hidden_noise: all - changes.len(),
            changes,
            relabelled,
            filter: filter.clone(),
        })
    }

    /// A higher schema version and a new identity come with a provider's upgrade, and count only as noise does.
    pub fn is_empty(&self) -> bool {
        let counts =
            |found: &Relabelled| self.filter.with_noise || found.after.schema_version < found.before.schema_version;
        self.changes.is_empty() && !self.relabelled.iter().any(counts)
    }

    pub fn is_one_step(&self) -> bool {
        self.from == self.history.previous(self.to)
    }

    /// Those whose changes it has.
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.history.between(self.from, self.to).map(|at| &self.history.versions[at])
    }

    pub fn spans_gap(&self) -> bool {
        self.versions().any(|version| version.after_gap)
    }

    /// Of the managed resources.
    pub fn add_counts(&self, counts: &mut Counts) {
        for group in self.changes.chunk_by(|a, b| a.address == b.address).filter(|group| group[0].address.is_managed())
        {
            counts.add(group.iter().map(|change| change.action));
        }
    }

    pub fn readers(&self, inquiry: &Inquiry) -> Result<Vec<Reader>> {
        let first = self.from.map_or(Position::FIRST, Position::next);
        if first > self.to {
            return Ok(Vec::new());
        }
        let changed = self.changes.iter().filter(|change| !change.edit.noise).map(|change| &change.address);
        inquiry.links.readers(&self.history, self.history.versions[first].time, self.to, changed)
    }

    /// In address order. All of them at once may not fit in memory.
    pub fn each_instance(
        &self,
        inquiry: &Inquiry,
        depth: Depth,
        secrets: Secrets,
        mut visit: impl FnMut(InstanceChanges) -> Result<()>,
    ) -> Result<()> {
        let (history, everything) = (&*self.history, Path::default());
        let (diagnosed, mut revealer, mut removals) =
            (inquiry.diagnosed(&history.state)?, secrets.revealer(history)?, 0);
        for group in self.changes.chunk_by(|a, b| a.address == b.address) {
            let address = &group[0].address;
            let is_spelled_out =
                depth == Depth::Full || self.filter.address.is_some() || address.mode() == Mode::Output;
            let steps = self.steps_between(address)?;
            let mut changes = Vec::new();
            for mut change in unfolded(
                history,
                group,
                self.from,
                self.to,
                is_spelled_out.then_some(&everything),
                self.filter.with_noise,
            )? {
                let (explanation, came_from) = match &steps {
                    None => (
                        diagnosed.causes(&history.versions[self.to])?.of(address, &change.edit),
                        inquiry.links.came_from(history, self.to, address, &change.edit)?,
                    ),
                    Some(steps) => (
                        explain_sum(history, &diagnosed, steps, &change)?,
                        inquiry.links.came_from_between(history, self.from, self.to, &change)?,
                    ),
                };
                if let Some(revealer) = &mut revealer {
                    let source = group.iter().find_map(|change| change.moved_from.as_ref());
                    revealer.reveal_change(&mut change, source, self.from, self.to)?;
                }
                changes.push(ExplainedChange { change, explanation, came_from });
            }
            let mut traits = Vec::new();
            if let Some(from) =
                self.from.filter(|_| group[0].action == Action::Delete && address.is_managed() && !is_spelled_out)
            {
                removals += 1;
                if removals <= DESCRIBED_REMOVALS {
                    traits = traits_at(history, address, from)?;
                }
            }
            if !changes.is_empty() {
                visit(InstanceChanges { changes, traits })?;
            }
        }
        Ok(())
    }

    /// What each version in between did to the address. `None` if there is only one. A comparison backwards has none.
    fn steps_between(&self, address: &Address) -> Result<Option<Vec<VersionChange>>> {
        if self.is_one_step() {
            return Ok(None);
        }
        let Some(object) = self.history.object_at(address)? else { return Ok(Some(Vec::new())) };
        let mut steps = self.history.changes(&object, &Path::default(), false)?;
        steps.retain(|step| Some(step.at) > self.from && step.at <= self.to);
        Ok(Some(steps))
    }
}

/// A change that several versions add up to has the cause of the last one that made it. Blocks shift in their lists, so a block
/// is known by its value or, failing that, has what all changes to its list agree on.
fn explain_sum(history: &History, diagnosed: &Diagnosed, steps: &[VersionChange], sum: &Change) -> Result<Explanation> {
    let explain =
        |step: &VersionChange| Ok(diagnosed.causes(&history.versions[step.at])?.of(&sum.address, &step.change.edit));
    let is_in_same_list = |step: &&VersionChange| step.change.edit.path.root() == sum.edit.path.root();
    let made_it = |step: &&VersionChange| {
        let (own, whole) = (&step.change.edit, &sum.edit);
        if own.path.is_empty() {
            return step.change.action == sum.action
                || (step.change.action == Action::Create
                    && sum.action != Action::Delete
                    && !is_in_same_list(step)
                    && !whole.path.has_index());
        }
        if !whole.path.has_index() {
            return !whole.path.is_empty() && own.path.overlaps(&whole.path);
        }
        let is_same_leaf = own.path.keys().eq(whole.path.keys());
        is_same_leaf && own.after == whole.after && (own.after.is_some() || own.before == whole.before)
    };
    match steps.iter().rfind(made_it) {
        Some(step) => explain(step),
        None => Ok(common(&steps.iter().filter(is_in_same_list).map(explain).collect::<Result<Vec<_>>>()?)),
    }
}

/// One instance's changes, with a creation or deletion spelled out at or below `attribute`, if there is one.
pub(super) fn unfolded(
    history: &History,
    group: &[Change],
    from: Option<Position>,
    to: Position,
    attribute: Option<&Path>,
    with_noise: bool,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for change in group.iter().cloned() {
        match attribute {
            Some(attribute) => changes.extend(history.spelled_out(change, from, to, attribute)?),
            None => changes.push(change),
        }
    }
    changes.retain(|change| with_noise || !change.edit.noise);
    Ok(changes)
}

pub fn traits_at(history: &History, address: &Address, at: Position) -> Result<Vec<(String, Value)>> {
    Ok(history.instance_at(address, at)?.map(|held| traits_of(&held.attributes)).unwrap_or_default())
}

/// The few attributes by which a person knows a resource. A type that has none of the usual ones gives its first plain values.
fn traits_of(attributes: &Value) -> Vec<(String, Value)> {
    let is_plain = |value: &Value| {
        !value.is_empty() && !value.holds_secret() && value.elements().iter().all(|part| part.scalar_text().is_some())
    };
    let name_tag = attributes.get("tags").and_then(|tags| tags.get("Name")).map(|name| ("tags.Name", name));
    let mut traits: Vec<(&str, &Value)> = name_tag.into_iter().collect();
    traits.extend(TELLING.iter().filter_map(|name| Some((*name, attributes.get(name)?))));
    traits.retain(|(_, value)| is_plain(value));
    if traits.iter().all(|(name, _)| *name == "id") {
        let others = attributes.entries().filter(|(name, value)| *name != "id" && is_plain(value) && !value.is_zero());
        traits.extend(others.take(TRAITS / 2).map(|(name, value)| (name.as_str(), value)));
    }
    let mut seen = HashSet::default();
    traits.retain(|(_, value)| value.as_str().is_none_or(|text| seen.insert(text)));
    traits.into_iter().take(TRAITS).map(|(name, value)| (name.to_owned(), value.clone())).collect()
}
