//! Recognises the undoing that lets everybody in.

use super::change::{Shape, ValueChange};
use crate::diagnose::{is_denial, is_open, names_everybody};

pub const WARNING: &str = "This opens access to the whole internet.";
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
