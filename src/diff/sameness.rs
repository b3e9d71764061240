//! When two values, from different sources, are the same.

use super::attributes::Differ;
use super::document::normalised_document;
use super::drift_noise::as_time;
use super::markers::{given_fields, is_blank};
use crate::sorting::Sorting;
use crate::terraform::{Fingerprint, Map, Path, Value};

/// Maps whose values are the user's own text, which no API rewrites.
const FREE_TEXT: [&str; 4] = ["tags", "labels", "environment", "description"];

/// How the names of attributes end whose case APIs ignore: enumerations, host names and database identifiers.
const CASELESS: [&str; 14] = [
    "window",
    "protocol",
    "type",
    "mode",
    "status",
    "state",
    "tier",
    "engine",
    "identifier",
    "group_name",
    "domain_name",
    "dns_name",
    "cidr_block",
    "location",
];

/// Whether two values differ at most in type, order, emptiness or the spelling of a document or a time.
pub fn same(differ: Differ, a: &Value, b: &Value) -> bool {
    // A choice differs from another choice, but a provider can also leave it out.
    let are_unset = || a.is_unset() && b.is_unset() && (is_blank(a) || is_blank(b));
    if a == b || are_unset() || differ.equivalent(Some(a), Some(b)) {
        return true;
    }
    if (a.holds_secret() || b.holds_secret()) && same_under_masks(differ, a, b) {
        return true;
    }
    if let Some(time) = as_time(a) {
        return as_time(b) == Some(time);
    }
    if let (Value::List(a), Value::List(b)) = (a, b) {
        let [a, b] = a.without_common_chunks(b).map(canonical_members);
        return a == b;
    }
    match (canonical(a), canonical(b)) {
        // Only the provider's schema knows whether one parameter is a list of one.
        (Value::List(members), single) | (single, Value::List(members)) if !single.is_container() => {
            members.only() == Some(&single)
        }
        (a, b) => a == b,
    }
}

/// What fingerprints can show of that: that both are unset, or that two lists have the same members.
fn same_under_masks(differ: Differ, a: &Value, b: &Value) -> bool {
    let zeros = [Value::Bool(false), Value::Number("0".into())].map(|zero| differ.fingerprint(&zero));
    let is_unset = |value: &Value| value.is_unset() || value.mask().is_some_and(|mask| zeros.contains(&mask));
    let members = |list: &Value| {
        let mut fingerprints: Vec<_> = list.items().iter().map(|member| differ.fingerprint(member)).collect();
        fingerprints.order();
        fingerprints
    };
    match (a, b) {
        (Value::List(_), Value::List(_)) => members(a) == members(b),
        (masked @ Value::Secret(_), Value::List(list)) | (Value::List(list), masked @ Value::Secret(_))
            if !list.is_empty() =>
        {
            let mut in_order = list.to_vec();
            in_order.order();
            differ.fingerprint(masked) == differ.fingerprint(&Value::List(in_order.into()))
        }
        _ => is_unset(a) && is_unset(b),
    }
}

/// Whether an API is known to give this attribute's values another spelling than they were asked for in.
pub fn may_be_respelled(path: &Path) -> bool {
    let name = path.keys().next_back().unwrap_or_default();
    name.ends_with("version") || CASELESS.iter().any(|ending| name.ends_with(ending))
}

/// Whether `actual` is what an API makes of a request for `requested`.
pub fn alike(differ: Differ, path: &Path, requested: &Value, actual: &Value) -> bool {
    if same(differ, requested, actual) {
        return true;
    }
    match (requested, actual) {
        (Value::String(requested), Value::String(actual)) => is_respelling(path, requested, actual),
        // A block comes back with its defaults filled in.
        (Value::Map(fields), Value::Map(_)) if !requested.is_unset() => fields.iter().all(|(name, field)| {
            is_blank(field) || alike(differ, path, field, actual.get(name).unwrap_or(&Value::Null))
        }),
        _ => false,
    }
}

pub fn is_free_text(path: &Path) -> bool {
    path.root().is_some_and(|root| FREE_TEXT.contains(&root))
}

fn is_respelling(path: &Path, requested: &str, actual: &str) -> bool {
    if is_free_text(path) || requested.is_empty() || actual.is_empty() {
        return false;
    }
    let is_arn_of = |arn: &str, name: &str| {
        arn.starts_with("arn:") && arn.strip_suffix(name).is_some_and(|start| start.ends_with(['/', ':']))
    };
    let is_version = path.keys().next_back().is_some_and(|name| name.ends_with("version"));
    let is_fuller_version = is_version && actual.strip_prefix(requested).is_some_and(|rest| rest.starts_with('.'));
    let is_protocol = path.keys().next_back().is_some_and(|name| name.ends_with("protocol"));
    let ignores_case = path.keys().next_back().is_some_and(|name| CASELESS.iter().any(|ending| name.ends_with(ending)));
    // A DNS name can end with a dot.
    let (plain_requested, plain_actual) = (requested.trim_end_matches('.'), actual.trim_end_matches('.'));
    plain_requested == plain_actual
        || (ignores_case && plain_requested.eq_ignore_ascii_case(plain_actual))
        || is_arn_of(requested, actual)
        || is_arn_of(actual, requested)
        || is_fuller_version
        || (is_protocol && protocol_name(requested) == protocol_name(actual))
}

/// EC2 takes a protocol by its name or its number.
pub fn protocol_name(protocol: &str) -> String {
    match protocol.to_lowercase().as_str() {
        "all" => "-1",
        "1" => "icmp",
        "6" => "tcp",
        "17" => "udp",
        "58" => "icmpv6",
        name => name,
    }
    .to_owned()
}

/// One spelling for all values that are the same: scalars as text, lists in order, and no unset fields.
pub fn canonical(value: &Value) -> Value {
    if let Some(document) = normalised_document(value) {
        return Value::Map(Map::of_one("document", in_order(document)));
    }
    match value {
        Value::Map(_) => {
            Value::Map(given_fields(value).map(|(name, field)| (name.clone(), canonical(field))).collect())
        }
        Value::List(members) => Value::List(canonical_members(members.members()).into()),
        // A human log trims a heredoc.
        Value::String(text) if text.contains('\n') => text.trim().into(),
        Value::Text(_, parts) => Value::Text(Fingerprint::default(), trimmed(parts)),
        scalar => scalar.scalar_text().map_or_else(|| scalar.clone(), Value::from),
    }
}

fn canonical_members(members: Vec<&Value>) -> Vec<Value> {
    let mut members: Vec<Value> = members.into_iter().map(canonical).collect();
    members.order();
    members
}

fn trimmed(parts: &[Value]) -> Vec<Value> {
    let mut parts = parts.to_vec();
    if let [Value::String(first), .., Value::String(last)] = &mut parts[..] {
        *first = first.trim_start().into();
        *last = last.trim_end().into();
    }
    parts
}

/// A human log does not say where in a document's list the members that it leaves out are.
fn in_order(document: Value) -> Value {
    match document {
        Value::Map(fields) => Value::Map(fields.into_iter().map(|(name, field)| (name, in_order(field))).collect()),
        Value::List(members) => {
            let mut members: Vec<Value> = members.into_vec().into_iter().map(in_order).collect();
            members.order();
            Value::List(members.into())
        }
        Value::String(text) => Value::from(account_of_root(&text).unwrap_or(&text)),
        scalar => scalar,
    }
}

/// AWS stores a principal that is given as an account's id as the ARN of its root.
fn account_of_root(principal: &str) -> Option<&str> {
    let (_, account) = principal.strip_prefix("arn:")?.strip_suffix(":root")?.split_once(":iam::")?;
    Some(account)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::FingerprintKey;
    use crate::terraform::testing::{json, path};

    #[test]
    fn spelling_is_no_difference_and_each_look_alike_is_one() {
        let key = FingerprintKey::new(b"test");
        for (a, b, other) in [
            ("30", r#""30""#, "31"),
            ("null", "false", "true"),
            (
                r#""{\"AWS\": \"111\"}""#,
                r#""{\"AWS\": \"arn:aws:iam::111:root\"}""#,
                r#""{\"AWS\": \"arn:aws:iam::222:root\"}""#,
            ),
            (r#"["a", "b"]"#, r#"["b", "a"]"#, r#"["a"]"#),
            (r#""a""#, r#"["a"]"#, r#"["a", "b"]"#),
            (r#"{"port": 22, "self": false}"#, r#"{"port": 22}"#, r#"{"port": 22, "self": true}"#),
            (
                r#"{"action": [{"block": [{"custom_response": []}], "count": []}]}"#,
                r#"{"action": [{"block": [{}]}]}"#,
                r#"{"action": [{"block": [], "count": [{"custom_request_handling": []}]}]}"#,
            ),
            (
                r#"{"id": "a", "filter": [{}]}"#,
                r#"{"id": "a", "filter": []}"#,
                r#"{"id": "a", "filter": [{"prefix": "b"}]}"#,
            ),
            (r#""a\nb\n""#, r#""a\nb""#, r#""a\n b""#),
            (r#""2026-03-02T14:00:00Z""#, r#""2026-03-02T15:00:00+01:00""#, r#""2026-03-02T15:00:00Z""#),
        ] {
            assert!(same(Differ::new(&key), &json(a), &json(b)), "{a}");
            assert!(!same(Differ::new(&key), &json(a), &json(other)), "{a}");
        }
    }

    #[test]
    fn an_api_respells_settings_but_not_the_users_own_text() {
        let key = FingerprintKey::new(b"test");
        for (attribute, requested, actual, is_alike) in [
            ("engine_version", "8.0", "8.0.35", true),
            ("engine_version", "8.0", "8.01", false),
            ("task_definition", "web:7", "arn:aws:ecs:eu-west-1:1:task-definition/web:7", true),
            ("task_definition", "web:8", "arn:aws:ecs:eu-west-1:1:task-definition/web:7", false),
            ("maintenance_window", "Sun:05:00", "sun:05:00", true),
            ("handler", "Main.run", "main.run", false),
            ("tags.Stage", "Prod", "prod", false),
            ("ip_protocol", "6", "tcp", true),
        ] {
            let found = alike(Differ::new(&key), &path(attribute), &requested.into(), &actual.into());
            assert_eq!(found, is_alike, "{attribute}: {requested}");
        }
    }
}
