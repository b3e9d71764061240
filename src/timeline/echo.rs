//! Tells drift that only echoes another managed resource, as `inline_policy` does an `aws_iam_role_policy`.
//!
//! The other resource refers to the one that drifted, and something happened to it since the drifted value was last
//! written. It is surely an echo if that resource holds the very values that came or went, or is there to manage them.

use std::collections::{BTreeMap, BTreeSet};

use super::chronicle::Chronicle;
use super::divergence::Divergence;
use super::fact::{About, FactKind, Told};
use super::inputs::Inputs;
use super::referrers::Referrers;
use super::resource::{Resource, ResourceIndex, Resources};
use crate::calls::{managers_of, members_of};
use crate::correlate::RunIndex;
use crate::diff::{Action, Differ, protocol_name, same};
use crate::store::Position;
use crate::terraform::{Address, Path, Value};

pub enum Echo {
    Sure,
    /// This part of the resource changed just before, and the attribute may follow from it.
    Perhaps(Address),
}

pub struct EchoFinder<'a> {
    pub inputs: Inputs<'a>,
    pub resources: &'a Resources,
    pub referrers: &'a Referrers<'a>,
    pub chronicles: &'a BTreeMap<ResourceIndex, Chronicle>,
}

/// A resource that refers to the one that drifted, and to which something happened.
struct Relative<'a> {
    resource: &'a Resource,
    /// What it held, or was read to hold, around each thing that happened.
    values: Vec<Value>,
    /// Whether the last of those came after the drifted value was last known.
    is_recent: bool,
}

impl<'a> EchoFinder<'a> {
    pub fn echo(&self, index: ResourceIndex, found: &Divergence) -> Option<Echo> {
        let (resource, path, base) = (self.resources.get(index), found.unit.path()?, found.opened_by.base?);
        let held = resource.instance(self.inputs.recorded, base)?;
        let since = self.last_written(resource, path, base);
        let others = self.referrers.of(&held.attributes).into_iter().filter(|other| *other != index);
        let relatives: Vec<Relative> = others.filter_map(|other| self.relative(other, since, found)).collect();
        if self.hold_the_difference(&relatives, found) {
            return Some(Echo::Sure);
        }
        // A rule or a list has values that would show in its owner. A flag or a count is spelled in another way there.
        let is_structure =
            [Some(&found.state_value), found.real_value.as_ref()].into_iter().flatten().any(Value::is_container);
        let has_known_members = members_of(resource.kind(), path).is_some() || path.root() == Some("tags");
        let mut perhaps = None;
        for relative in relatives.iter().filter(|relative| relative.is_recent) {
            let kind = relative.resource.kind();
            let is_manager = managers_of(resource.kind(), path).iter().any(|manager| manager == kind);
            let is_list_of_names = is_structure && found.unit.set().is_none();
            if (is_manager && !has_known_members && !is_list_of_names)
                || (!is_structure && is_named_after(kind, resource.kind(), path))
            {
                return Some(Echo::Sure);
            }
            if !is_structure && !has_known_members && kind.starts_with(&format!("{}_", resource.kind())) {
                perhaps = Some(Echo::Perhaps(relative.resource.address_at(Some(base)).clone()));
            }
        }
        perhaps
    }

    /// The version that last created the resource or changed this top-level attribute.
    fn last_written(&self, resource: &Resource, path: &Path, base: Position) -> Position {
        let earlier = resource.changes(self.inputs.changes).take_while(|changed| changed.at <= base);
        let writes = earlier.filter(|changed| {
            changed.change.action == Action::Create || changed.change.edit.path.root() == path.root()
        });
        writes.last().map_or(Position::FIRST, |changed| changed.at)
    }

    fn relative(&self, index: ResourceIndex, since: Position, found: &Divergence) -> Option<Relative<'a>> {
        let (recorded, runs, resource) = (self.inputs.recorded, self.inputs.runs, self.resources.get(index));
        let period = runs.index_of(since)..=found.opened_by.slot.run;
        let (mut positions, mut values, mut last) = (BTreeSet::new(), Vec::new(), None::<RunIndex>);
        let upto = found.recorded_in.or(found.opened_by.base);
        for changed in
            resource.changes(self.inputs.changes).filter(|changed| since <= changed.at && Some(changed.at) <= upto)
        {
            positions.extend(changed.at.previous().into_iter().chain([changed.at]));
            last = last.max(Some(runs.index_of(changed.at)));
        }
        // Putting drift back changes a resource and leaves its state alone, and so does the drift itself.
        let facts = self.chronicles.get(&index).into_iter().flat_map(|chronicle| &chronicle.facts);
        for fact in facts
            .filter(|fact| period.contains(&fact.slot.run) && matches!(fact.about, About::Unit(_) | About::Resource))
        {
            let stated = if let Told::Value(value) = &fact.value { Some(value) } else { None };
            let is_drift = fact.kind == FactKind::Read && stated != fact.from.as_ref();
            let is_call = fact.kind == FactKind::Set && fact.about != About::Resource;
            if is_drift || is_call || matches!(fact.kind, FactKind::Tried(_)) {
                positions.extend(fact.base);
                values.extend(stated.cloned());
                last = last.max(Some(fact.slot.run));
            }
        }
        let last = runs.all.get(last?.0);
        values.extend(positions.into_iter().filter_map(|at| Some(resource.instance(recorded, at)?.attributes.clone())));
        let is_recent =
            last.is_none_or(|last| last.after() >= found.opened_by.base || found.began.earliest <= Some(last.ended));
        Some(Relative { resource, values, is_recent })
    }

    fn hold_the_difference(&self, relatives: &[Relative], found: &Divergence) -> bool {
        let differ = self.inputs.recorded.differ;
        let before = telling_scalars(differ, &found.state_value);
        let after = found.real_value.as_ref().map(|real| telling_scalars(differ, real)).unwrap_or_default();
        let differing: Vec<&&Value> = if after.is_subset(&before) {
            before.difference(&after).collect()
        } else {
            after.difference(&before).collect()
        };
        let is_held_by = |relative: &Relative, scalar: &Value| {
            relative.values.iter().flat_map(scalars_and_masks).any(|other| is_same_scalar(differ, scalar, other))
        };
        if differing.is_empty() {
            return relatives.iter().any(|relative| is_same_rule_for_own_group(relative, found));
        }
        // One rule with the port and another with the source do not make up this rule.
        if found.unit.set().is_some() {
            return relatives.iter().any(|relative| differing.iter().all(|scalar| is_held_by(relative, scalar)));
        }
        differing.iter().all(|scalar| relatives.iter().any(|relative| is_held_by(relative, scalar)))
    }
}

/// A rule that allows all traffic within its own group has no value that another rule could not have too.
fn is_same_rule_for_own_group(relative: &Relative, found: &Divergence) -> bool {
    let is_for_all = |protocol: Option<&str>| protocol.is_some_and(|protocol| protocol_name(protocol) == "-1");
    let is_flagged = |rule: &Value| rule.get("self") == Some(&Value::Bool(true));
    let mut sides = [&found.state_value].into_iter().chain(&found.real_value);
    let Some(direction) = found.unit.set().and_then(Path::root) else { return false };
    let is_its_rule = |rule: &Value| {
        let source = rule.text_of("source_security_group_id").or(rule.text_of("referenced_security_group_id"));
        let is_within_group = is_flagged(rule) || (source.is_some() && source == rule.text_of("security_group_id"));
        let has_direction = rule.text_of("type") == Some(direction) || relative.resource.kind().contains(direction);
        is_within_group && has_direction && is_for_all(rule.text_of("protocol").or(rule.text_of("ip_protocol")))
    };
    sides.any(|member| is_flagged(member) && is_for_all(member.text_of("protocol")))
        && relative.values.iter().any(is_its_rule)
}

/// `aws_s3_bucket_versioning` manages the `versioning` of an `aws_s3_bucket`.
fn is_named_after(other_kind: &str, kind: &str, path: &Path) -> bool {
    let is_same_service = other_kind.split('_').take(2).eq(kind.split('_').take(2));
    let mut words = path.root().unwrap_or_default().split('_');
    is_same_service && words.any(|word| other_kind.rsplit('_').next() == Some(word))
}

/// Any resource can hold `true` or `0`.
fn telling_scalars<'v>(differ: Differ, value: &'v Value) -> BTreeSet<&'v Value> {
    let commonplace =
        ["".into(), Value::Number("0".into()), Value::Number("-1".into()), Value::Bool(true), Value::Bool(false)];
    let mut scalars = scalars_and_masks(value);
    scalars.retain(|scalar| !commonplace.iter().any(|common| is_same_scalar(differ, scalar, common)));
    scalars.into_iter().collect()
}

fn scalars_and_masks(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null => Vec::new(),
        Value::List(items) => items.iter().flat_map(scalars_and_masks).collect(),
        Value::Map(map) => map.values().flat_map(scalars_and_masks).collect(),
        scalar => vec![scalar],
    }
}

fn is_same_scalar(differ: Differ, a: &Value, b: &Value) -> bool {
    let (Some(text), Some(other)) = (a.scalar_text(), b.scalar_text()) else {
        // A child resource has its one source in a list, which is masked as a whole.
        let is_list_of = |list: &Value, member: &Value| {
            differ.fingerprint(list) == differ.fingerprint(&Value::list_of(member.clone()))
        };
        return differ.fingerprint(a) == differ.fingerprint(b) || is_list_of(a, b) || is_list_of(b, a);
    };
    text == other || (text.starts_with('{') && same(differ, a, b))
}
