//! The id by which a type is imported, which is not always its `id`. `import_ids.txt` has the table, and its notation.

use super::value::Value;
use crate::text::wildcard_match;

const TABLE: &str = include_str!("import_ids.txt");

#[derive(Debug, PartialEq)]
pub enum ImportId {
    Known(String),
    /// The provider cannot import this type.
    Impossible,
    /// What it is imported by is a secret, or is masked.
    Secret,
    /// The table has this form for it, and a part of that is not known.
    Incomplete(&'static str),
    NotInTable,
}

impl ImportId {
    /// As an `import` block needs it. From version 6 on, the AWS provider gives a resource a `region` of its own, and looks
    /// for it in the provider's region unless the id ends in `@REGION`.
    pub fn with_region(self, kind: &str, attributes: &Value) -> Self {
        // A bucket had a `region` before that, and has a `bucket_region` too since then.
        let is_from_version_6 = kind != "aws_s3_bucket" || attributes.get("bucket_region").is_some();
        // A log stream's importer takes the ending for a part of the stream's name.
        let region =
            attributes.text_of("region").filter(|region| !region.is_empty() && kind != "aws_cloudwatch_log_stream");
        match (self, region) {
            (Self::Known(id), Some(region)) if kind.starts_with("aws_") && is_from_version_6 => {
                Self::Known(format!("{id}@{region}"))
            }
            (same, _) => same,
        }
    }
}

/// Each pattern of types with its forms, in the table's order.
fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = TABLE.lines().filter(|line| !line.starts_with('#'));
    let pairs = lines.filter_map(|line| line.split_once(" <- "));
    pairs.flat_map(|(kinds, forms)| kinds.split_whitespace().map(move |kind| (kind, forms.trim())))
}

pub fn import_id(kind: &str, attributes: &Value) -> ImportId {
    let Some((_, forms)) = rows().find(|(pattern, _)| wildcard_match(pattern, kind)) else {
        return ImportId::NotInTable;
    };
    match forms {
        "impossible" => return ImportId::Impossible,
        "secret" => return ImportId::Secret,
        _ => {}
    }
    let mut first_failure = None;
    for form in forms.split(" | ") {
        match filled(form, attributes) {
            Ok(id) => return ImportId::Known(id),
            Err(failure) => drop(first_failure.get_or_insert(failure)),
        }
    }
    first_failure.unwrap_or(ImportId::NotInTable)
}

fn filled(form: &'static str, attributes: &Value) -> Result<String, ImportId> {
    let (mut id, mut rest) = (String::new(), form);
    while let Some((literal, field, after)) = next_field(rest) {
        let (name, filter) = field.split_once(':').unwrap_or((field, ""));
        let value = if name.is_empty() { attributes } else { attributes.get(name).unwrap_or(&Value::Null) };
        if value.holds_secret() {
            return Err(ImportId::Secret);
        }
        id += literal;
        id += &filtered(value, filter).ok_or(ImportId::Incomplete(form))?;
        rest = after;
    }
    Ok(id + rest)
}

/// The text before the first `{field}`, the field, and the text after it.
fn next_field(form: &str) -> Option<(&str, &str, &str)> {
    let (literal, rest) = form.split_once('{')?;
    let (field, after) = rest.split_once('}')?;
    Some((literal, field, after))
}

fn filtered(value: &Value, filter: &str) -> Option<String> {
    if filter == "sources" {
        return rule_sources(value);
    }
    let text = value.scalar_text().filter(|text| !text.is_empty() && !value.holds_placeholder())?;
    match filter {
        "last" => text.rsplit('/').next().map(str::to_owned),
        "last_two" => {
            text.split_once('/').map(|(_, rest)| rest.to_owned()).filter(|rest| rest.matches('/').count() == 1)
        }
        "protocol" if text == "-1" => Some("all".into()),
        _ => Some(text.to_owned()),
    }
}

/// The last part of an `aws_security_group_rule`'s import id.
fn rule_sources(rule: &Value) -> Option<String> {
    let named = ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "source_security_group_id"];
    let mut sources: Vec<&str> = named.iter().filter_map(|name| rule.get(name)).flat_map(Value::scalars).collect();
    if rule.get("self") == Some(&Value::Bool(true)) {
        sources.push("self");
    }
    sources.retain(|source| !source.is_empty());
    (!sources.is_empty()).then(|| sources.join("_"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terraform::testing::json;

    #[test]
    fn a_type_is_imported_by_what_the_table_says_or_not_at_all() {
        let known = |id: &str| ImportId::Known(id.into());
        for (kind, attributes, expected) in [
            ("aws_vpc", r#"{"id": "vpc-1"}"#, known("vpc-1")),
            ("aws_db_instance", r#"{"id": "db-M5ENSH", "identifier": "orders"}"#, known("orders")),
            ("aws_db_instance", r#"{"id": "db-M5ENSH"}"#, ImportId::Incomplete("{identifier}")),
            ("aws_ecs_service", r#"{"cluster": "arn:aws:ecs:r:1:cluster/prod", "name": "web"}"#, known("prod/web")),
            ("aws_ecs_service", r#"{"id": "arn:aws:ecs:r:1:service/prod/web"}"#, known("prod/web")),
            (
                "aws_ecs_service",
                r#"{"id": "arn:aws:ecs:r:1:service/web"}"#,
                ImportId::Incomplete("{cluster:last}/{name}"),
            ),
            ("aws_iam_role", r#"{"id": "***"}"#, ImportId::Incomplete("{id}")),
            ("random_password", r#"{"id": "none"}"#, ImportId::Secret),
            ("null_resource", r#"{"id": "1"}"#, ImportId::Impossible),
            ("aws_not_yet_invented", r#"{"id": "x-1"}"#, ImportId::NotInTable),
        ] {
            assert_eq!(import_id(kind, &json(attributes)), expected, "{kind} {attributes}");
        }
    }

    #[test]
    fn only_a_resource_of_the_aws_providers_version_6_is_imported_with_its_region() {
        for (kind, attributes, expected) in [
            ("aws_vpc", r#"{"id": "vpc-1", "region": "eu-west-1"}"#, "vpc-1@eu-west-1"),
            ("aws_vpc", r#"{"id": "vpc-1"}"#, "vpc-1"),
            ("aws_s3_bucket", r#"{"id": "b", "region": "eu-west-1", "bucket_region": "eu-west-1"}"#, "b@eu-west-1"),
            ("aws_s3_bucket", r#"{"id": "b", "region": "eu-west-1"}"#, "b"),
            ("aws_cloudwatch_log_stream", r#"{"log_group_name": "g", "name": "s", "region": "eu-west-1"}"#, "g:s"),
            ("google_compute_subnetwork", r#"{"id": "s", "region": "us-east1"}"#, "s"),
        ] {
            let attributes = json(attributes);
            assert_eq!(import_id(kind, &attributes).with_region(kind, &attributes), ImportId::Known(expected.into()));
        }
    }

    #[test]
    fn no_type_has_two_rows_and_every_filter_is_known() {
        let mut seen = foldhash::HashSet::default();
        for (kind, mut forms) in rows() {
            assert!(seen.insert(kind), "{kind}");
            while let Some((_, field, after)) = next_field(forms) {
                let filter = field.split_once(':').map_or("", |(_, filter)| filter);
                assert!(["", "last", "last_two", "protocol", "sources"].contains(&filter), "{kind}");
                forms = after;
            }
        }
    }
}
