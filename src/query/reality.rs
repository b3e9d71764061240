//! What was really there at a point of a state's history, as far as its findings say.

use foldhash::HashMap;

use crate::diagnose::{Difference, Finding, Kind, Point};
use crate::diff::Differ;
use crate::history::History;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::{Address, Instance, Map, Path, PathStep, Value};
use crate::time::Time;
use crate::time_zone::Tz;
use crate::timeline::{Confidence, Layout, Unit, value_at};

/// An attribute, or a whole resource, that the state has wrong.
#[derive(Clone)]
pub struct Diverged {
    /// `None` if the resource no longer exists.
    pub attribute: Option<Path>,
    /// `None` if it is not known. Of a set, it is the whole set.
    pub real_value: Option<Value>,
    /// Of a set: the members that only the state has, and those that only reality has.
    pub entries: [Vec<Value>; 2],
    pub finding_id: String,
    pub kind: Kind,
    /// Something that left no trace may have ended it.
    pub may_have_ended: bool,
}

impl Diverged {
    pub fn is_of_entries(&self) -> bool {
        self.entries.iter().any(|members| !members.is_empty())
    }
}

/// A state's differences, by address.
pub(super) struct Reality<'f> {
    by_address: HashMap<&'f Address, Vec<(&'f Finding, &'f Difference)>>,
}

impl<'f> Reality<'f> {
    pub fn new(findings: &'f [Finding]) -> Self {
        let mut by_address = HashMap::<_, Vec<_>>::default();
        for finding in findings {
            for difference in &finding.differences {
                for address in &difference.addresses {
                    by_address.entry(address).or_default().push((finding, difference));
                }
            }
        }
        Self { by_address }
    }

    pub fn knows_of(&self, address: &Address) -> bool {
        self.by_address.contains_key(address)
    }

    /// Those that hold at the point, the proven ones apart from the others.
    pub fn differences(
        &self,
        address: &Address,
        attribute: &Path,
        point: Point,
    ) -> [Vec<(&'f Finding, &'f Difference)>; 2] {
        let all = self.by_address.get(address).into_iter().flatten().copied();
        let active =
            all.filter(|(_, difference)| difference.holds_at(point) && difference.concerns(address, attribute));
        let is_proven = |(finding, difference): &(&Finding, &Difference)| {
            finding.confidence.min(difference.confidence) > Confidence::Possible
        };
        <[_; 2]>::from(active.partition::<Vec<_>, _>(is_proven))
    }

    /// What proven findings say of an instance that the state holds.
    pub fn diverged(&self, differ: Differ, address: &Address, held: &Instance, point: Point) -> Vec<Diverged> {
        let [mut proven, _] = self.differences(address, &Path::default(), point);
        proven
            .retain(|(_, difference)| difference.unit != Unit::Existence || difference.real_value == Some(Value::Null));
        proven.order_by_key(|(finding, difference)| (difference.unit.path(), &finding.id));
        let mut all = Vec::new();
        for own in proven.chunk_by(|a, b| (a.1.unit.path(), &a.0.id) == (b.1.unit.path(), &b.0.id)) {
            let (finding, attribute) = (own[0].0, own[0].1.unit.path());
            let of_attribute = proven.iter().map(|(_, other)| *other).filter(|other| other.unit.path() == attribute);
            let members = |side: fn(&Difference) -> Option<&Value>| {
                let of_sets = own.iter().filter(|(_, difference)| difference.unit.set().is_some());
                of_sets
                    .filter_map(|(_, difference)| side(difference))
                    .filter(|member| **member != Value::Null)
                    .cloned()
                    .collect()
            };
            all.push(Diverged {
                real_value: attribute
                    .map_or(Some(Value::Null), |path| real_value(differ, address, held, path, of_attribute)),
                attribute: attribute.cloned(),
                entries: [members(|own| Some(&own.state_value)), members(|own| own.real_value.as_ref())],
                finding_id: finding.id.clone(),
                kind: finding.kind,
                may_have_ended: own.iter().any(|(_, own)| own.unsure_from.is_some_and(|from| from <= point)),
            });
        }
        all
    }
}

/// The point that a version's name stands for: now for `latest`, a time for a time, and else the version's writing.
pub(super) fn point_named(history: &History, at: Position, name: &str, zone: Tz) -> (Point, Option<Time>) {
    match Time::parse_argument(name, zone) {
        _ if name == "latest" => (Point::after(Some(at), Time(i64::MAX)), None),
        Some(time) if history.versions[at].id != name => (Point::after(Some(at), time), Some(time)),
        _ => (Point::of_version(&history.versions, at), Some(history.versions[at].time)),
    }
}

/// What the instance holds at `attribute`, with the differences put right. `None` if one of them has no known value.
pub(super) fn real_value<'d>(
    differ: Differ,
    address: &Address,
    held: &Instance,
    attribute: &Path,
    differences: impl IntoIterator<Item = &'d Difference>,
) -> Option<Value> {
    let mut attributes = held.attributes.clone();
    for difference in differences {
        let real = difference.real_value.clone()?;
        match &difference.unit {
            Unit::Existence => return (real == Value::Null).then_some(real),
            Unit::Attribute(path) => put(&mut attributes, &path.0, real)?,
            // Reality has no order of members for an index to go by.
            Unit::Member { set, .. } if !attribute.covers(set) => return None,
            Unit::Member { set, key } => {
                let blocks = value_at(&attributes, set);
                let mut members =
                    Layout::new(differ, address.kind()).members(set, blocks.items(), attributes.text_of("id"));
                members.insert(key.clone(), real);
                put(
                    &mut attributes,
                    &set.0,
                    Value::List(members.into_values().filter(|member| *member != Value::Null).collect()),
                )?;
            }
        }
    }
    Some(attributes.at(&attribute.0).unwrap_or_default())
}

/// `None` if the path leads nowhere.
fn put(into: &mut Value, steps: &[PathStep], value: Value) -> Option<()> {
    if *into == Value::Null && !steps.is_empty() {
        *into = Value::Map(Map::default());
    }
    match (steps, into) {
        ([], into) => *into = value,
        ([PathStep::Key(key)], Value::Map(map)) if value == Value::Null => drop(map.remove(key.as_str())),
        ([PathStep::Key(key), rest @ ..], Value::Map(map)) => put(map.get_or_insert(key, Value::Null), rest, value)?,
        ([PathStep::Index(index), rest @ ..], Value::List(items)) => put(items.to_mut().get_mut(*index)?, rest, value)?,
        _ => return None,
    }
    Some(())
}
