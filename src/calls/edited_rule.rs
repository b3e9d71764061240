//! Finds the set that an edited rule belongs to.
//!
//! `ModifySecurityGroupRules` names a rule by an id that a group's state does not have, and does not say whether the rule
//! is for ingress or egress. People change one thing at a time, so the rule that it was resembles the rule that it is.

use super::row::Members;
use crate::diff::protocol_name;
use crate::terraform::Value;

/// How close a set's nearest member is to the edited rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// The set has no member that could have been edited.
    NoRules,
    Unlike,
    /// A member has its ports or its source.
    Alike,
    /// The set has that very rule, so only a description can have changed.
    Same,
}

pub(super) fn likeness(edited: &Value, set: &Value, members: &Members, own_id: Option<&str>) -> Likeness {
    let of_member = |member: &Value| match (has_ports(member, edited), has_source(member, edited, members, own_id)) {
        (true, true) => Likeness::Same,
        (false, false) => Likeness::Unlike,
        _ => Likeness::Alike,
    };
    set.items().iter().map(of_member).max().unwrap_or(Likeness::NoRules)
}

fn has_ports(member: &Value, edited: &Value) -> bool {
    let text = |rule: &Value, name: &str| rule.get(name).and_then(Value::scalar_text).unwrap_or("0").to_owned();
    let protocol = protocol_name(&text(edited, "protocol"));
    let has_range = ["from_port", "to_port"].iter().all(|port| text(member, port) == text(edited, port));
    protocol == protocol_name(&text(member, "protocol")) && (protocol == "-1" || has_range)
}

fn has_source(member: &Value, edited: &Value, members: &Members, own_id: Option<&str>) -> bool {
    let allows_itself = member.get("self") == Some(&Value::Bool(true));
    members.spread.iter().any(|name| {
        let Some(source) = edited.get(name) else { return false };
        member.items_of(name).contains(source) || (allows_itself && source.as_str() == own_id)
    })
}
