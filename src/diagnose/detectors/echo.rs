//! Tells drift that only echoes another managed resource, as `inline_policy` does an `aws_iam_role_policy`.

use std::collections::BTreeSet;

use crate::diagnose::case::Case;
use crate::diff::Edit;
use crate::terraform::{Address, Value};

/// Whether all that `edit` adds or removes belongs to resources that refer to this one and changed since `since`.
pub fn is_echo(case: &Case, address: &Address, edit: &Edit, since: usize, upto: usize) -> bool {
    let Some(own) = (case.recorded.instance)(address, upto) else { return false };
    let names: Vec<&str> = ["id", "arn", "name"].iter().filter_map(|name| own.attributes.text_of(name)).collect();
    let changed = (since..=upto).flat_map(|at| case.changes_at(at)).map(|entry| (&entry.change.address, entry.at));
    let changed: BTreeSet<(&Address, usize)> =
        changed.filter(|(other, _)| other.is_managed() && *other != address).collect();
    let sides = changed
        .into_iter()
        .flat_map(|(other, at)| [at.saturating_sub(1), at].map(|at| (case.recorded.instance)(other, at)));
    let refers = |held: &Value| {
        held.entries().any(|(name, value)| name != "tags" && value.scalars().iter().any(|text| names.contains(text)))
    };
    let referrers: Vec<_> = sides.flatten().filter(|other| refers(&other.attributes)).collect();
    let is_held = |text: &&str| {
        let same = |other: &&str| {
            other == text || case.recorded.differ.equivalent(Some(&Value::from(*other)), Some(&Value::from(*text)))
        };
        referrers.iter().any(|other| other.attributes.scalars().iter().any(same))
    };
    let [before, after] = [&edit.before, &edit.after].map(|value| {
        let scalars = value.iter().flat_map(Value::scalars);
        scalars.filter(|text| !Value::from(*text).is_zero()).collect::<BTreeSet<&str>>()
    });
    let differing: Vec<&str> =
        if after.is_subset(&before) { before.difference(&after) } else { after.difference(&before) }.copied().collect();
    !differing.is_empty() && differing.iter().all(is_held)
}
