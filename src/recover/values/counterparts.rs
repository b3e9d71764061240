//! Says whether an entry that was removed from a list has been overtaken by later changes.
//!
//! To narrow a rule is to remove one entry and add another, and each gets its own finding. If the second has been changed since,
//! to bring back the first no longer undoes anything: it makes a hole that somebody closed on purpose. An entry's counterparts
//! are the rules for any of its ports or, in a list with no ports, the entries that came when it went.

use anyhow::Result;

use super::change::ValueChange;
use crate::calls::Effect;
use crate::diagnose::{Finding, Managed};
use crate::diff::protocol_name;
use crate::evidence::Agent;
use crate::recover::goal::Goal;
use crate::recover::object_calls::ObjectCalls;
use crate::store::Position;
use crate::terraform::Value;

const SOURCES: [&str; 6] =
    ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "security_groups", "cidr_block", "ipv6_cidr_block"];

#[derive(Clone, PartialEq)]
struct Ports {
    protocol: String,
    from: i64,
    to: i64,
}

impl Ports {
    fn of(rule: &Value) -> Option<Self> {
        let protocol = protocol_name(rule.get("protocol")?.scalar_text()?);
        let port = |field| rule.get(field).and_then(Value::scalar_text).and_then(|port| port.parse().ok());
        let (from, to) = if protocol == "-1" { (None, None) } else { (port("from_port"), port("to_port")) };
        Some(Self { protocol, from: from.unwrap_or(0), to: to.unwrap_or(0) })
    }

    fn overlap(&self, other: &Self) -> bool {
        let is_for_all = self.protocol == "-1" || other.protocol == "-1";
        is_for_all || (self.protocol == other.protocol && self.from <= other.to && other.from <= self.to)
    }
}

/// A member of a list, or one source of a rule. A provider groups sources as it likes.
struct Entry {
    ports: Option<Ports>,
    words: Vec<String>,
}

impl Entry {
    fn all_of(item: &Value) -> Vec<Self> {
        let Some(ports) = Ports::of(item) else {
            let words = item.scalars().into_iter().filter(|word| !word.is_empty()).map(str::to_owned).collect();
            return vec![Self { ports: None, words }];
        };
        let mut sources: Vec<&str> =
            SOURCES.iter().filter_map(|name| item.get(name)).flat_map(Value::scalars).collect();
        sources.retain(|source| !source.is_empty());
        sources.extend(item.get("self").filter(|flag| !flag.is_zero()).map(|_| "self"));
        let entry = |source: &str| {
            let words = [source].into_iter().chain(item.text_of("action")).map(str::to_owned).collect();
            Self { ports: Some(ports.clone()), words }
        };
        sources.into_iter().map(entry).collect()
    }

    fn is_in(&self, list: &[Self]) -> bool {
        list.iter().any(|other| self.ports == other.ports && self.words.iter().all(|word| other.words.contains(word)))
    }

    fn shares_a_port_with(&self, other: &Self) -> bool {
        self.ports.as_ref().zip(other.ports.as_ref()).is_some_and(|(own, theirs)| own.overlap(theirs))
    }
}

/// The past of one list of one resource.
pub struct Counterparts {
    /// The list in each version that changed the resource, oldest first.
    lists: Vec<Value>,
    /// The entries that Terraform's calls have added or removed since the change from outside.
    touched: Vec<Entry>,
}

impl Counterparts {
    pub fn of(goal: &Goal, finding: &Finding, change: &ValueChange, current: Position) -> Result<Self> {
        let past: Vec<Managed> = goal.survey.tracking(|tracking| {
            let stays = tracking.stays_of(&tracking.loss_of(change.address(), current));
            stays.iter().rev().filter_map(|(address, stay)| tracking.managed(address, stay.from)).collect()
        })?;
        let lists = past.iter().map(|held| held.instance.attributes.at(&change.path.0).unwrap_or_default()).collect();
        let mut touched = Vec::new();
        if let Some((resource, began)) = past.last().zip(finding.began.latest) {
            let calls = ObjectCalls::of(goal.history)?.after(goal.history, resource, began)?;
            let by_terraform = calls.into_iter().filter(|(call, _)| call.agent == Agent::Terraform);
            for effect in by_terraform.flat_map(|(_, effects)| effects) {
                if let Effect::Add(path, item) | Effect::Remove(path, item) = effect
                    && path == *change.path
                {
                    touched.extend(Entry::all_of(&item));
                }
            }
        }
        Ok(Self { lists, touched })
    }

    /// Whether the counterparts of this item, which was removed from the list, have changed since.
    pub fn have_overtaken(&self, removed: &Value) -> bool {
        Entry::all_of(removed).iter().any(|entry| self.have_changed(entry))
    }

    fn have_changed(&self, removed: &Entry) -> bool {
        if self.touched.iter().any(|entry| entry.shares_a_port_with(removed)) {
            return true;
        }
        let entries = |list: &Value| list.items().iter().flat_map(Entry::all_of).collect::<Vec<_>>();
        let last_with_it = self.lists.iter().rposition(|list| removed.is_in(&entries(list)));
        let Some([before, after, .., today]) = last_with_it.map(|index| &self.lists[index..]) else { return false };
        let (before, after, today) = (entries(before), entries(after), entries(today));
        if removed.ports.is_none() {
            return after.iter().any(|entry| !entry.is_in(&before) && !entry.is_in(&today));
        }
        let lacks_one = |list: &[Entry], of: &[Entry]| {
            of.iter().any(|entry| entry.shares_a_port_with(removed) && !entry.is_in(list))
        };
        lacks_one(&today, &after) || lacks_one(&after, &today)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terraform::testing::json;

    fn is_overtaken(removed: &str, later_lists: [&str; 2]) -> bool {
        let lists = [removed, later_lists[0], later_lists[1]].map(|items| json(&format!("[{items}]")));
        Counterparts { lists: lists.into(), touched: Vec::new() }.have_overtaken(&json(removed))
    }

    #[test]
    fn only_a_change_to_its_ports_or_to_what_took_its_place_overtakes_an_entry() {
        let rule = |from: u16, to: u16, source: &str| {
            format!(r#"{{"protocol": "tcp", "from_port": {from}, "to_port": {to}, "cidr_blocks": ["{source}"]}}"#)
        };
        let (open, narrow) = (rule(22, 22, "0.0.0.0/0"), rule(22, 22, "10.0.0.0/8"));
        assert!(is_overtaken(&open, [&narrow, ""]));
        assert!(is_overtaken(&open, ["", &rule(20, 25, "10.0.0.0/8")]));
        assert!(!is_overtaken(&open, [&narrow, &format!("{narrow}, {}", rule(443, 443, "0.0.0.0/0"))]));
        assert!(is_overtaken(r#""admin""#, [r#""reader""#, ""]));
        assert!(!is_overtaken(r#""admin""#, [r#""reader""#, r#""reader", "logs""#]));
    }
}
