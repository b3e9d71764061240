//! Recognises the values that let everybody in.

use super::change::{Shape, ValueChange};
use crate::terraform::Value;

pub const WARNING: &str = "This opens access to the whole internet.";
const EVERYBODY: [&str; 7] =
    ["0.0.0.0/0", "::/0", "Internet", "allUsers", "allAuthenticatedUsers", "public-read", "public-read-write"];
/// A switch with `public` and one of these in its name keeps the public out.
const BARRIERS: [&str; 4] = ["block", "restrict", "ignore", "prevent"];

/// Whether to undo the change would let everybody in.
pub fn is_opened_by_undo(change: &ValueChange) -> bool {
    let name = change.path.keys().next_back().unwrap_or_default();
    if change.path.root() == Some("tags") {
        return false;
    }
    if change.is_addition() && change.shape == Shape::Block {
        return change.real.as_ref().is_some_and(|rule| is_denial(rule) && names_everybody(rule));
    }
    match change.recorded.scalar_text() {
        Some(switch @ ("true" | "false")) if change.shape == Shape::Value && name.contains("public") => {
            (switch == "true") != BARRIERS.iter().any(|word| name.contains(word))
        }
        _ => is_open(&change.recorded),
    }
}

/// `value` is a rule, a route, a policy or a member of a list, or all the attributes of a resource that is one of those.
pub fn is_open(value: &Value) -> bool {
    if let Some(policy) = value.document().or_else(|| value.get("policy")?.document()) {
        let statements = policy.get("Statement").map(Value::elements).unwrap_or_default();
        return statements.into_iter().any(|statement| {
            let is_for_all = statement.get("Principal").is_some_and(|who| who.scalars().contains(&"*"));
            is_for_all && statement.text_of("Effect") == Some("Allow") && statement.get("Condition").is_none()
        });
    }
    // A default route lets nobody in, unless it leads to an internet gateway.
    let is_route = value.entries().any(|(name, target)| name.ends_with("gateway_id") && !target.is_empty());
    if is_route {
        return names_everybody(value) && value.text_of("gateway_id").is_some_and(|id| id.starts_with("igw-"));
    }
    !is_denial(value) && (names_everybody(value) || value.text_of("source_address_prefix") == Some("*"))
}

fn names_everybody(value: &Value) -> bool {
    value.scalars().iter().any(|text| EVERYBODY.contains(text))
}

fn is_denial(rule: &Value) -> bool {
    let mut verdicts = ["action", "rule_action", "access"].into_iter().filter_map(|field| rule.text_of(field));
    verdicts.any(|verdict| verdict.eq_ignore_ascii_case("deny"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terraform::testing::json;

    #[test]
    fn each_open_value_has_a_look_alike_that_lets_nobody_in() {
        let policy = |effect: &str| {
            format!(r#""{{\"Statement\": [{{\"Effect\": \"{effect}\", \"Principal\": {{\"AWS\": \"*\"}}}}]}}""#)
        };
        for (open, closed) in [
            (r#"{"ipv6_cidr_blocks": ["::/0"]}"#, r#"{"cidr_blocks": ["10.0.0.0/8"]}"#),
            (r#"{"cidr_block": "0.0.0.0/0", "action": "allow"}"#, r#"{"cidr_block": "0.0.0.0/0", "action": "deny"}"#),
            (
                r#"{"cidr_block": "0.0.0.0/0", "gateway_id": "igw-1"}"#,
                r#"{"cidr_block": "0.0.0.0/0", "nat_gateway_id": "nat-1"}"#,
            ),
            (r#""public-read""#, r#""private""#),
            (&policy("Allow"), &policy("Deny")),
        ] {
            assert!(is_open(&json(open)) && !is_open(&json(closed)), "{open}");
        }
    }
}
