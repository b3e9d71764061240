//! Pairs the blocks of two lists by content, since a state does not say whether a list is a set.

use std::cmp::Reverse;
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::sorting::Sorting;
use crate::terraform::{Path, Value};

/// Beyond this many comparisons, edited blocks are paired in order instead.
const MAX_COMPARISONS: usize = 250_000;
const IDENTIFYING_KEYS: [&str; 5] = ["name", "key", "id", "Sid", "device_name"];

/// (index before, index after) for each block that is on both sides, in the order of `after`.
pub fn align(before: &[&Value], after: &[&Value]) -> Vec<(usize, usize)> {
    if before.len() == 1 && after.len() == 1 {
        return vec![(0, 0)];
    }
    let mut unpaired = HashMap::<&Value, VecDeque<usize>>::default();
    before.iter().enumerate().for_each(|(old, block)| unpaired.entry(block).or_default().push_back(old));
    let (mut pairs, mut added) = (Vec::new(), Vec::new());
    for (new, block) in after.iter().enumerate() {
        match unpaired.get_mut(block).and_then(VecDeque::pop_front) {
            Some(old) => pairs.push((old, new)),
            None => added.push(new),
        }
    }
    let mut removed: Vec<usize> = unpaired.into_values().flatten().collect();
    removed.order();
    if removed.len() * added.len() > MAX_COMPARISONS {
        pairs.extend(removed.into_iter().zip(added));
    } else if !removed.is_empty() && !added.is_empty() {
        pairs.extend(pair_by_likeness(before, &removed, after, &added));
    }
    pairs.order_by_key(|(_, new)| *new);
    pairs
}

/// Pairs the most alike first, and only blocks that share a name or half of what they say.
fn pair_by_likeness(before: &[&Value], removed: &[usize], after: &[&Value], added: &[usize]) -> Vec<(usize, usize)> {
    let added_facts: Vec<_> = added.iter().map(|new| facts(after[*new])).collect();
    let mut candidates = Vec::new();
    for &old in removed {
        let old_facts = facts(before[old]);
        for (&new, new_facts) in added.iter().zip(&added_facts) {
            let total = old_facts.len().max(new_facts.len());
            let percent = (100 * old_facts.intersection(new_facts).count()).checked_div(total).unwrap_or(100);
            let names = IDENTIFYING_KEYS.iter().find_map(|key| {
                before[old].get(key).zip(after[new].get(key)).filter(|(a, b)| !a.is_empty() && !b.is_empty())
            });
            let score = match names {
                Some((a, b)) if a == b => 100 + percent,
                Some(_) => percent * 2 / 3,
                None => percent,
            };
            if score >= 50 {
                candidates.push((Reverse(score), old.abs_diff(new), old, new));
            }
        }
    }
    candidates.order();
    let (mut old_taken, mut new_taken, mut pairs) = (HashSet::default(), HashSet::default(), Vec::new());
    for (_, _, old, new) in candidates {
        if !old_taken.contains(&old) && new_taken.insert(new) {
            old_taken.insert(old);
            pairs.push((old, new));
        }
    }
    pairs
}

/// What a block sets, without types, so that a flat block finds its upgraded self.
fn facts(block: &Value) -> HashSet<(Path, Vec<&str>)> {
    let set = block.leaves().into_iter().filter(|(_, value)| !value.is_zero());
    set.map(|(path, value)| (path, value.scalars())).collect()
}
