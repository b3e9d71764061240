//! Makes a request say what its call really did, for the few calls whose response tells that better.
//!
//! Nothing else of a response is kept, because one can hold new credentials.

use crate::terraform::{List, Map, Value};

pub fn correct(name: &str, request: &mut Value, response: &Value) {
    let Value::Map(request) = request else { return };
    match name {
        "DeleteParameters" => leave_out_invalid_names(request, response),
        "RevokeSecurityGroupIngress" | "RevokeSecurityGroupEgress" => {
            leave_out_unknown_rules(request, response);
            spell_out_rule_ids(request, response);
        }
        _ => {}
    }
}

/// EC2 wraps each list in an object.
fn items_of(list: Option<&Value>) -> &List {
    list.unwrap_or(&Value::Null).items_of("items")
}

fn as_items(items: Vec<Value>) -> Value {
    object("items", Value::List(items.into()))
}

fn object(name: &str, value: Value) -> Value {
    Value::Map(Map::of_one(name, value))
}

fn leave_out_invalid_names(request: &mut Map, response: &Value) {
    let invalid = response.items_of("invalidParameters");
    if let Some(Value::List(names)) = request.get_mut("names") {
        names.to_mut().retain(|name| !invalid.contains(name));
    }
}

/// In a default VPC, revoking a rule that is not there is no error.
fn leave_out_unknown_rules(request: &mut Map, response: &Value) {
    let unknown = items_of(response.get("unknownIpPermissionSet"));
    if unknown.is_empty() {
        return;
    }
    let is_same_rule =
        |a: &Value, b: &Value| ["ipProtocol", "fromPort", "toPort"].iter().all(|field| a.get(field) == b.get(field));
    let mut known = items_of(request.get("ipPermissions")).to_vec();
    known.retain(|rule| !unknown.iter().any(|other| is_same_rule(rule, other)));
    request.insert("ipPermissions", as_items(known));
    // The older form of the request has its one rule at the top.
    for field in ["ipProtocol", "fromPort", "toPort", "cidrIp"] {
        request.remove(field);
    }
}

/// The console revokes rules by their ids, which a security group's state does not have.
fn spell_out_rule_ids(request: &mut Map, response: &Value) {
    let names_rules = request.contains_key("ipProtocol") || !items_of(request.get("ipPermissions")).is_empty();
    let revoked = items_of(response.get("revokedSecurityGroupRuleSet"));
    let permissions: Option<Vec<Value>> = revoked.iter().map(as_permission).collect();
    if let Some(permissions) = permissions.filter(|permissions| !permissions.is_empty() && !names_rules) {
        request.insert("ipPermissions", as_items(permissions));
    }
}

fn as_permission(rule: &Value) -> Option<Value> {
    // The response's name for a rule's peer, and the request's list and field for it.
    const PEERS: [(&str, &str, &str); 4] = [
        ("cidrIpv4", "ipRanges", "cidrIp"),
        ("cidrIpv6", "ipv6Ranges", "cidrIpv6"),
        ("prefixListId", "prefixListIds", "prefixListId"),
        ("referencedGroupId", "groups", "groupId"),
    ];
    let mut permission = Map::of_one("ipProtocol", rule.get("ipProtocol")?.clone());
    for port in ["fromPort", "toPort"] {
        if let Some(number) = rule.get(port) {
            permission.insert(port, number.clone());
        }
    }
    let (name, list, field) = PEERS.into_iter().find(|(name, ..)| rule.get(name).is_some())?;
    permission.insert(list, as_items(vec![object(field, rule.get(name)?.clone())]));
    Some(Value::Map(permission))
}
