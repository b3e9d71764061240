//! Tells drift that only echoes another managed resource, as `inline_policy` does an `aws_iam_role_policy`.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::drift::Episode;
use crate::diagnose::case::Case;
use crate::diff::Action;
use crate::terraform::{Address, Instance, Path, Value, is_real_id};

pub enum Echo<'a> {
    /// The other resource holds the values, or is there to manage this attribute.
    Sure,
    /// This part of the resource changed just before, and the attribute may follow from it.
    Perhaps(&'a Address),
}

/// A resource that refers to the one that drifted, and that Terraform touched since the attribute was last written.
struct Relative<'a> {
    address: &'a Address,
    /// Before and after it was touched.
    sides: Vec<Rc<Instance>>,
    /// Whether that was after the last time that the drifted resource was read.
    is_recent: bool,
}

pub fn echo<'a>(case: &Case<'a>, referrers: &Referrers<'a>, address: &Address, episode: &Episode) -> Option<Echo<'a>> {
    let (edit, relatives) = (&episode.edit, relatives(case, referrers, address, episode));
    let (before, after) = (telling_scalars(&edit.before), telling_scalars(&edit.after));
    let differing = if after.is_subset(&before) { before.difference(&after) } else { after.difference(&before) };
    let is_held = |text: &&str| {
        let same = |other: &&str| {
            other == text || (text.starts_with('{') && case.same(&Some((*other).into()), &Some((*text).into())))
        };
        relatives.iter().flat_map(|relative| &relative.sides).any(|side| side.attributes.scalars().iter().any(same))
    };
    if differing.clone().next().is_some() && differing.clone().all(is_held) {
        return Some(Echo::Sure);
    }
    // A rule or a list has values that would show in its owner. A flag or a count is spelled in another way there.
    let is_structure =
        [&edit.before, &edit.after].into_iter().flatten().any(|value| value.is_container() && !value.is_empty());
    let mut recent =
        relatives.iter().filter(|relative| relative.is_recent && !is_structure).map(|relative| relative.address);
    if recent.clone().any(|relative| manages(relative, address, &edit.path)) {
        return Some(Echo::Sure);
    }
    recent.find(|relative| relative.kind().starts_with(&format!("{}_", address.kind()))).map(Echo::Perhaps)
}

/// `aws_s3_bucket_versioning` manages the `versioning` of an `aws_s3_bucket`.
fn manages(relative: &Address, address: &Address, path: &Path) -> bool {
    let is_same_service = relative.kind().split('_').take(2).eq(address.kind().split('_').take(2));
    let mut words = path.root().unwrap_or_default().split('_');
    is_same_service && words.any(|word| relative.kind().rsplit('_').next() == Some(word))
}

fn relatives<'a>(
    case: &Case<'a>,
    referrers: &Referrers<'a>,
    address: &Address,
    episode: &Episode,
) -> Vec<Relative<'a>> {
    let (since, upto) =
        (case.arrival(address, &episode.edit.path, episode.base).0, episode.absorbed.unwrap_or(episode.base));
    let Some(own) = (case.recorded.instance)(address, upto) else { return Vec::new() };
    let runs = case.runs.index_of(since)..=episode.run.unwrap_or(0);
    let relative = |other: &'a Address| {
        let changed = case.changes_of(other).iter().map(|entry| entry.at).filter(|at| (since..=upto).contains(at));
        // Putting drift back changes a resource and leaves its state alone.
        let repairs = case.runs.dossier(other).attempts.iter().filter(|attempt| runs.contains(&attempt.run));
        let touches: BTreeSet<usize> =
            changed.chain(repairs.filter_map(|attempt| case.run(attempt.run).after())).collect();
        let last = *touches.last()?;
        let sides = touches
            .iter()
            .flat_map(|at| [at.saturating_sub(1), *at])
            .filter_map(|at| (case.recorded.instance)(other, at));
        let is_recent =
            last >= episode.base || episode.window.earliest.is_none_or(|read| case.runs.writer_of(last).ended >= read);
        Some(Relative { address: other, sides: sides.collect(), is_recent })
    };
    let others: BTreeSet<&Address> =
        names(&own).filter_map(|name| referrers.of(case, name)).flatten().copied().collect();
    others.into_iter().filter(|other| *other != address).filter_map(relative).collect()
}

fn names(instance: &Instance) -> impl Iterator<Item = &str> {
    ["id", "arn", "name"].into_iter().filter_map(|name| instance.attributes.text_of(name))
}

/// For each top-level value, the resources that hold it. It takes a body of each, so it is built only when needed.
#[derive(Default)]
pub struct Referrers<'a>(OnceCell<HashMap<u64, Vec<&'a Address>>>, RandomState);

impl<'a> Referrers<'a> {
    fn of(&self, case: &Case<'a>, name: &str) -> Option<&Vec<&'a Address>> {
        let index = || {
            let mut index = HashMap::<u64, Vec<&Address>>::default();
            for (address, entries) in case.managed() {
                let arrivals = entries
                    .iter()
                    .filter(|entry| matches!(entry.change.action, Action::Create | Action::Replace | Action::Move));
                let positions: BTreeSet<usize> =
                    arrivals.map(|entry| entry.at).chain([case.versions.len() - 1]).collect();
                let mut held: Vec<_> =
                    positions.into_iter().filter_map(|at| (case.recorded.instance)(address, at)).collect();
                held.dedup_by(|a, b| Rc::ptr_eq(a, b));
                let values = held
                    .iter()
                    .flat_map(|held| held.attributes.entries())
                    .flat_map(|(_, value)| value.items().iter().chain([value]));
                let hashes: BTreeSet<u64> = values
                    .filter_map(Value::as_str)
                    .filter(|text| is_real_id(text))
                    .map(|text| self.1.hash_one(text))
                    .collect();
                hashes.into_iter().for_each(|hash| index.entry(hash).or_default().push(address));
            }
            index
        };
        self.0.get_or_init(index).get(&self.1.hash_one(name))
    }
}

/// Any resource can hold `true` or `0`.
fn telling_scalars(value: &Option<Value>) -> BTreeSet<&str> {
    value.iter().flat_map(Value::scalars).filter(|text| !matches!(*text, "" | "0" | "true" | "false")).collect()
}
