//! Tells drift that only echoes another managed resource, as `inline_policy` does an `aws_iam_role_policy`.

use std::collections::BTreeSet;

use crate::diagnose::case::Case;
use crate::diff::Edit;
use crate::history::Entry;
use crate::terraform::{Address, Value};

/// Whether all that `edit` adds or removes belongs to resources that refer to this one and changed since `since`.
pub fn is_echo(case: &Case, address: &Address, edit: &Edit, since: usize, upto: usize) -> bool {
    let Some(own) = (case.recorded.instance)(address, upto) else { return false };
    let (before, after) = (set_scalars(&edit.before), set_scalars(&edit.after));
    let differing = if after.is_subset(&before) { before.difference(&after) } else { after.difference(&before) };
    let differing: Vec<&str> = differing.copied().collect();
    let holds = |value: &Value, text: &str| {
        let same = |other: &&str| {
            *other == text || (text.starts_with('{') && case.same(&Some((*other).into()), &Some(text.into())))
        };
        value.scalars().iter().any(same)
    };
    let is_related = |Entry { change, .. }: &&&Entry| {
        let mut values = [&change.edit.before, &change.edit.after].into_iter().flatten();
        let is_whole = change.edit.path.is_empty();
        change.address.is_managed()
            && change.address != *address
            && (is_whole || values.any(|value| differing.iter().any(|text| holds(value, text))))
    };
    let related = (since..=upto).flat_map(|at| case.changes_at(at)).filter(is_related);
    let related: BTreeSet<(&Address, usize)> = related.map(|entry| (&entry.change.address, entry.at)).collect();
    let sides = related
        .into_iter()
        .flat_map(|(other, at)| [at.saturating_sub(1), at].map(|at| (case.recorded.instance)(other, at)));
    let names: Vec<&str> = ["id", "arn", "name"].iter().filter_map(|name| own.attributes.text_of(name)).collect();
    let refers = |held: &Value| {
        held.entries()
            .any(|(name, value)| !name.starts_with("tags") && value.scalars().iter().any(|text| names.contains(text)))
    };
    let referrers: Vec<_> = sides.flatten().filter(|other| refers(&other.attributes)).collect();
    !differing.is_empty() && differing.iter().all(|text| referrers.iter().any(|other| holds(&other.attributes, text)))
}

fn set_scalars(value: &Option<Value>) -> BTreeSet<&str> {
    value.iter().flat_map(Value::scalars).filter(|text| !Value::from(*text).is_zero()).collect()
}
