//! Says what harm a change does: it opens access, or turns off a safeguard. `harms.toml` has the attributes.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::finding::Severity;
use crate::terraform::{Path, Value};
use crate::text::{named_enum, wildcard_match};

const EVERYBODY: [&str; 7] =
    ["0.0.0.0/0", "::/0", "Internet", "allUsers", "allAuthenticatedUsers", "public-read", "public-read-write"];
const WORDS_FOR_OFF: [&str; 9] = ["", "false", "0", "disabled", "suspended", "none", "off", "inactive", "optional"];
const ADMINISTRATOR: &str = ":policy/AdministratorAccess";

named_enum!(Harm {
    OpensAccess = "opens-access",
    GrantsEverything = "grants-everything",
    StopsLogging = "stops-logging",
    StopsEncryption = "stops-encryption",
    StopsBackups = "stops-backups",
    AllowsDeletion = "allows-deletion",
});

/// What a finding's severity would be without its harm, and since which edition the table knows that harm.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Raise {
    pub from: Severity,
    pub edition: u32,
}

#[derive(Deserialize)]
struct HarmTable {
    rules: Vec<HarmRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HarmRule {
    harm: Harm,
    edition: u32,
    when: Direction,
    /// None stands for all.
    #[serde(default)]
    types: Vec<String>,
    attributes: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Off,
    On,
    Shorter,
}

static TABLE: LazyLock<HarmTable> =
    LazyLock::new(|| toml::from_str(include_str!("harms.toml")).expect("a valid table"));

pub fn newest_harm_edition() -> u32 {
    TABLE.rules.iter().map(|rule| rule.edition).max().unwrap_or(0)
}

/// With the edition of the rule that knows it. `kind` is the resource's type.
pub fn harm_of(kind: &str, path: &Path, before: &Value, after: &Value) -> Option<(Harm, u32)> {
    if matches!(path.root(), Some("tags" | "labels" | "description")) {
        return None;
    }
    let is_way_out = path.root() == Some("egress") || kind.contains("egress");
    for added in parts_of(after).iter().filter(|part| !parts_of(before).contains(part)) {
        if grants_everything(added) {
            return Some((Harm::GrantsEverything, 1));
        } else if !is_way_out && (is_open(added) || admits_anybody(added)) {
            return Some((Harm::OpensAccess, 1));
        }
    }
    let name = Vec::from_iter(path.keys()).join(".");
    let fits = |rule: &&HarmRule| {
        let is_harmful = match rule.when {
            Direction::Off => !is_off(before) && is_off(after),
            Direction::On => is_off(before) && !is_off(after),
            Direction::Shorter => before.items().iter().any(|member| after.items().iter().all(|kept| kept != member)),
        };
        is_harmful
            && (rule.types.is_empty() || rule.types.iter().any(|own| own == kind))
            && rule.attributes.iter().any(|pattern| wildcard_match(pattern, &name))
    };
    TABLE.rules.iter().filter(fits).min_by_key(|rule| rule.edition).map(|rule| (rule.harm, rule.edition))
}

/// Of a resource that is one rule, whose type does not say which way it goes.
pub fn lets_traffic_out(rule: &Value) -> bool {
    let mut directions = ["type", "direction"].into_iter().filter_map(|field| rule.text_of(field));
    let is_outbound = |direction: &str| ["egress", "outbound"].contains(&direction.to_lowercase().as_str());
    directions.any(is_outbound) || rule.get("egress") == Some(&Value::Bool(true))
}

/// A policy's statements, a list's members, or else the value itself.
fn parts_of(value: &Value) -> Vec<Value> {
    let policy = value.document().or_else(|| value.get("policy")?.document());
    match (policy.as_ref().and_then(|policy| policy.get("Statement")), value) {
        (Some(statements), _) => statements.elements().into_iter().cloned().collect(),
        (None, Value::List(members)) => members.to_vec(),
        (None, _) => vec![value.clone()],
    }
}

fn is_off(value: &Value) -> bool {
    value.is_empty() || value.scalar_text().is_some_and(|text| WORDS_FOR_OFF.contains(&text.to_lowercase().as_str()))
}

fn grants_everything(part: &Value) -> bool {
    let has_every_action = part
        .get("Action")
        .is_some_and(|actions| actions.scalars().iter().any(|action| ["*", "*:*", "iam:*"].contains(action)));
    (has_every_action && part.text_of("Effect") == Some("Allow"))
        || part.as_str().is_some_and(|arn| arn.ends_with(ADMINISTRATOR))
}

fn admits_anybody(statement: &Value) -> bool {
    let is_for_all = statement.get("Principal").is_some_and(|who| who.scalars().contains(&"*"));
    is_for_all && statement.text_of("Effect") == Some("Allow") && statement.get("Condition").is_none()
}

/// `value` is a rule, a route, a policy or a member of a list, or all the attributes of a resource that is one of those.
pub fn is_open(value: &Value) -> bool {
    if let Some(policy) = value.document().or_else(|| value.get("policy")?.document()) {
        let statements = policy.get("Statement").map(Value::elements).unwrap_or_default();
        return statements.into_iter().any(admits_anybody);
    }
    // A default route lets nobody in, unless it leads to an internet gateway.
    let is_route = value.entries().any(|(name, target)| name.ends_with("gateway_id") && !target.is_empty());
    if is_route {
        return names_everybody(value) && value.text_of("gateway_id").is_some_and(|id| id.starts_with("igw-"));
    }
    !is_denial(value) && (names_everybody(value) || value.text_of("source_address_prefix") == Some("*"))
}

pub fn names_everybody(value: &Value) -> bool {
    value.scalars().iter().any(|text| EVERYBODY.contains(text))
}

pub fn is_denial(rule: &Value) -> bool {
    let mut verdicts = ["action", "rule_action", "access"].into_iter().filter_map(|field| rule.text_of(field));
    verdicts.any(|verdict| verdict.eq_ignore_ascii_case("deny"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn harm(kind: &str, path: &str, before: serde_json::Value, after: serde_json::Value) -> Option<Harm> {
        let [before, after] = [before, after].map(|side| serde_json::from_str::<Value>(&side.to_string()).unwrap());
        harm_of(kind, &Path::parse(path).unwrap(), &before, &after).map(|(harm, _)| harm)
    }

    #[test]
    fn each_harm_is_found_and_its_way_back_is_none() {
        let policy = |action: &str, who: &str| {
            json!(json!({"Statement": [{"Effect": "Allow", "Action": action, "Principal": who}]}).to_string())
        };
        let ssh = json!({"from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"]});
        for (kind, path, before, after, expected) in [
            ("aws_security_group", "ingress", json!(null), ssh, Harm::OpensAccess),
            (
                "aws_vpc_security_group_ingress_rule",
                "cidr_ipv4",
                json!("10.0.0.0/8"),
                json!("0.0.0.0/0"),
                Harm::OpensAccess,
            ),
            (
                "aws_s3_bucket_policy",
                "policy",
                policy("s3:GetObject", "me"),
                policy("s3:GetObject", "*"),
                Harm::OpensAccess,
            ),
            ("aws_db_instance", "publicly_accessible", json!(false), json!(true), Harm::OpensAccess),
            ("aws_iam_policy", "policy", policy("s3:GetObject", "me"), policy("*", "me"), Harm::GrantsEverything),
            (
                "aws_iam_role",
                "managed_policy_arns",
                json!([]),
                json!(["arn:aws:iam::aws:policy/AdministratorAccess"]),
                Harm::GrantsEverything,
            ),
            ("aws_cloudtrail", "enable_logging", json!(true), json!(false), Harm::StopsLogging),
            (
                "aws_eks_cluster",
                "enabled_cluster_log_types",
                json!(["api", "audit"]),
                json!(["api"]),
                Harm::StopsLogging,
            ),
            ("aws_sqs_queue", "kms_master_key_id", json!("alias/q"), json!(""), Harm::StopsEncryption),
            ("aws_db_instance", "backup_retention_period", json!(7), json!(0), Harm::StopsBackups),
            (
                "aws_s3_bucket_versioning",
                "versioning_configuration[0].status",
                json!("Enabled"),
                json!("Suspended"),
                Harm::StopsBackups,
            ),
            ("aws_lb", "enable_deletion_protection", json!(true), json!(false), Harm::AllowsDeletion),
        ] {
            assert_eq!(harm(kind, path, before.clone(), after.clone()), Some(expected), "{kind} {path}");
            assert_eq!(harm(kind, path, after, before), None, "{kind} {path}");
        }
    }

    #[test]
    fn look_alikes_do_no_harm() {
        let rule = json!({"from_port": 443, "cidr_blocks": ["0.0.0.0/0"]});
        assert_eq!(harm("aws_security_group", "egress", json!(null), rule), None);
        assert_eq!(harm("aws_vpc", "tags.Zone", json!("Inside"), json!("Internet")), None);
        assert_eq!(harm("aws_db_instance", "backup_retention_period", json!(14), json!(7)), None);
        assert_eq!(harm("aws_sqs_queue", "visibility_timeout_seconds", json!(30), json!(0)), None);
        assert_eq!(harm("aws_cloudwatch_event_rule", "is_enabled", json!(true), json!(false)), None);
    }
}
