//! The smallest difference between what a state recorded and what is real.
//!
//! A list of rules is never spelled out whole. As it was at the incident, it has the rules that were removed on purpose since.

use foldhash::HashSet;

use crate::diagnose::OpenValue;
use crate::recover::hcl::{assignment, literal, quoted};
use crate::sorting::Sorting;
use crate::terraform::{Address, Path, PathStep, Value};
use crate::text::printable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// One block of a set, such as a rule.
    Block,
    /// One member of a list of strings or numbers.
    Member,
    /// A whole attribute, or one key of a map.
    Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ValueSide {
    Recorded,
    Real,
}

/// A value is null on the side that lacks it.
#[derive(Clone)]
pub struct ValueChange<'a> {
    pub open: &'a OpenValue,
    pub path: &'a Path,
    pub shape: Shape,
    pub recorded: Value,
    /// `None` if it is not known.
    pub real: Option<Value>,
}

/// Nothing for a resource's existence, or for a value that has been given a third one since.
pub fn changes_of(open: &OpenValue) -> Vec<ValueChange<'_>> {
    let Some(path) = open.unit.path() else { return Vec::new() };
    let change = |shape, recorded: &Value, real: Option<&Value>| ValueChange {
        open,
        path,
        shape,
        recorded: recorded.clone(),
        real: real.cloned(),
    };
    let mut changes = Vec::new();
    if let Some(real) = open.real.as_ref().filter(|real| is_plain_list(real) && is_plain_list(&open.recorded)) {
        changes.extend(only_in(real, &open.recorded).map(|added| change(Shape::Member, &Value::Null, Some(added))));
        changes.extend(only_in(&open.recorded, real).map(|gone| change(Shape::Member, gone, Some(&Value::Null))));
    }
    if changes.is_empty() && !open.is_outdated {
        let shape = if open.unit.set().is_some() { Shape::Block } else { Shape::Value };
        changes.push(change(shape, &open.recorded, open.real.as_ref()));
    }
    changes
}

fn is_plain_list(value: &Value) -> bool {
    value.is_empty() || (matches!(value, Value::List(_)) && !value.items().iter().any(Value::is_container))
}

fn only_in<'v>(list: &'v Value, other: &'v Value) -> impl Iterator<Item = &'v Value> {
    let other: HashSet<&Value> = other.items().iter().collect();
    list.items().iter().filter(move |member| !other.contains(member))
}

impl ValueChange<'_> {
    pub fn address(&self) -> &Address {
        &self.open.address
    }

    pub fn is_addition(&self) -> bool {
        self.recorded.is_empty()
    }

    pub fn is_removal(&self) -> bool {
        self.real.as_ref().is_some_and(Value::is_empty)
    }

    /// "ingress of aws_security_group.db".
    pub fn name(&self) -> String {
        format!("{} of {}", self.path, self.address())
    }

    /// What the configuration needs in order to have that side. `None` if a value is not known, or is secret.
    fn lines(&self, side: ValueSide) -> Option<String> {
        let (wanted, other) = match side {
            ValueSide::Recorded => (&self.recorded, self.real.as_ref()),
            ValueSide::Real => (self.real.as_ref()?, Some(&self.recorded)),
        };
        let is_shown = |value: &Value| !value.holds_secret() && !value.holds_placeholder();
        let other = other.filter(|other| !other.is_empty() && is_shown(other));
        let path = printable(&self.path.to_string()).into_owned();
        if !is_shown(wanted) {
            return None;
        }
        Some(match (self.shape, wanted.is_empty(), &self.path.0[..]) {
            (Shape::Block, true, _) => format!("# No {path} block for {}", literal(other?)),
            (Shape::Block, false, _) => {
                let place =
                    other.map_or("Beside the other blocks".into(), |old| format!("In place of {}", literal(old)));
                format!("# {place}:\n{}", assignment(self.path, &Value::list_of(wanted.clone())))
            }
            (Shape::Member, true, _) => format!("# {path} without {}", literal(other?)),
            (Shape::Member, false, _) => format!("# {path} with {}, beside its other members", literal(wanted)),
            (Shape::Value, _, [PathStep::Key(map), PathStep::Key(key)]) if *wanted == Value::Null => {
                format!("# {} without the key {}", printable(map), quoted(key))
            }
            (Shape::Value, ..) => assignment(self.path, wanted),
        })
    }
}

/// The lines for all the changes, under the address of each resource if there are several.
pub fn configuration(changes: &[&ValueChange], side: ValueSide) -> Option<String> {
    let mut changes = changes.to_vec();
    changes.order_by_key(|change| change.address().clone());
    let resources: Vec<&[&ValueChange]> = changes.chunk_by(|a, b| a.address() == b.address()).collect();
    let mut lines = Vec::new();
    for own in &resources {
        let own_lines: Vec<String> = own.iter().filter_map(|change| change.lines(side)).collect();
        if resources.len() > 1 && !own_lines.is_empty() {
            lines.push(format!("# In {}:", own[0].address()));
        }
        lines.extend(own_lines);
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}
