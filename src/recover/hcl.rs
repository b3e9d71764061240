//! Values as a configuration spells them.

use crate::terraform::{Path, PathStep, Value};
use crate::text::is_unprintable;

/// As a string of HCL, in which nothing is interpolated.
pub fn quoted(text: &str) -> String {
    let mut literal = String::new();
    for c in text.chars() {
        match c {
            '"' | '\\' => literal.extend(['\\', c]),
            '\n' => literal += "\\n",
            c if is_unprintable(c) => literal += &format!("\\U{:08x}", u32::from(c)),
            c => literal.push(c),
        }
    }
    format!("\"{}\"", literal.replace("${", "$${").replace("%{", "%%{"))
}

/// A key with an index after it is a block, and one with another key after it is a map.
pub fn assignment(path: &Path, value: &Value) -> String {
    match &path.0[..] {
        [PathStep::Key(block), PathStep::Index(_), rest @ ..] if !rest.is_empty() => {
            format!("{block} {{ {} }}", assignment(&Path(rest.to_vec()), value))
        }
        [PathStep::Key(name)] if value.items().iter().any(Value::is_container) => {
            let blocks = value.items().iter().map(|block| format!("{name} {}", body(block)));
            blocks.collect::<Vec<_>>().join("\n")
        }
        [PathStep::Key(name), rest @ ..] => {
            let keys = Path(rest.to_vec()).keys().map(quoted).collect::<Vec<_>>();
            let nested = keys.iter().rev().fold(literal(value), |inner, key| format!("{{ {key} = {inner} }}"));
            let note = if keys.is_empty() { "" } else { " # beside its other keys" };
            format!("{name} = {nested}{note}")
        }
        _ => format!("{path} = {}", literal(value)),
    }
}

fn body(block: &Value) -> String {
    let set = block.entries().filter(|(_, field)| !field.is_empty());
    let lines: Vec<String> = set.map(|(name, field)| format!("  {name} = {}\n", literal(field))).collect();
    format!("{{\n{}}}", lines.concat())
}

pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::List(members) => format!("[{}]", members.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Map(map) => {
            let entries: Vec<String> =
                map.iter().map(|(key, inner)| format!("{} = {}", quoted(key), literal(inner))).collect();
            format!("{{ {} }}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terraform::testing::{json, path};

    #[test]
    fn a_value_is_spelled_as_the_configuration_would() {
        for (attribute, value, expected) in [
            ("memory_size", "512", "memory_size = 512"),
            ("description", r#""costs ${x} \"y\"""#, r#"description = "costs $${x} \"y\"""#),
            ("scaling_config[0].max_size", "4", "scaling_config { max_size = 4 }"),
            (r#"tags["team/name"]"#, r#""a""#, r#"tags = { "team/name" = "a" } # beside its other keys"#),
            (
                "ingress",
                r#"[{"from_port": 0, "cidr_blocks": ["a"], "note": ""}]"#,
                "ingress {\n  cidr_blocks = [\"a\"]\n  from_port = 0\n}",
            ),
        ] {
            assert_eq!(assignment(&path(attribute), &json(value)), expected);
        }
    }
}
