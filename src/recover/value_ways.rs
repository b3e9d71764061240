//! The ways back where the state still tracks a resource, and has a wrong value for it.

use super::goal::Goal;
use super::import_blocks::quoted;
use super::way::Way;
use crate::diagnose::{Command, Finding, Kind, Remedy};
use crate::terraform::{Address, Path, Step, Value};
use crate::text::some_of;

/// With more resources than this, a command is about the whole state.
const MAX_TARGETS: usize = 8;

pub fn of(goal: &Goal, finding: &Finding) -> Vec<Way> {
    let is_deletion = finding.kind == Kind::OutOfBand && finding.attribute.is_none();
    let has_tracked = !tracked(finding).is_empty();
    match finding.kind {
        Kind::FailedApply => vec![refresh(goal, finding), retry(goal, finding)],
        Kind::OutOfBand if is_deletion => vec![accept_deletion(goal, finding), create_again(goal, finding)],
        Kind::OutOfBand => vec![keep(goal, finding), undo(goal, finding)],
        Kind::Unpersisted if has_tracked => vec![refresh(goal, finding)],
        _ if matches!(finding.remedy, Remedy::Refresh { .. }) && has_tracked => vec![refresh(goal, finding)],
        _ => Vec::new(),
    }
}

/// The finding's addresses without those that the state lost. A refresh does not bring a lost one back.
fn tracked(finding: &Finding) -> Vec<&Address> {
    let is_tracked = |address: &&Address| finding.losses.iter().all(|loss| loss.address != **address);
    finding.addresses.iter().filter(is_tracked).collect()
}

fn targeted(goal: &Goal, finding: &Finding, arguments: &[&str]) -> Command {
    let mut targets: Vec<String> =
        tracked(finding).iter().map(|address| format!("-target={}", address.instance_text())).collect();
    targets.dedup();
    if targets.len() > MAX_TARGETS {
        targets.clear();
    }
    goal.terraform(&arguments.iter().copied().chain(targets.iter().map(String::as_str)).collect::<Vec<_>>())
}

fn refresh(goal: &Goal, finding: &Finding) -> Way {
    let mut effect =
        format!("The state records the real values of {}. Nothing real changes.", some_of(tracked(finding), 3));
    let mut configuration = None;
    if finding.kind == Kind::FailedApply {
        configuration = setting(finding, finding.real_value.as_ref());
        effect += " The next plan tries the update again, unless you put the real value into the configuration.";
    }
    let commands = vec![targeted(goal, finding, &["apply", "-refresh-only"])];
    Way { configuration, ..Way::new("refresh", "Refresh the state", effect, commands) }
}

fn retry(goal: &Goal, finding: &Finding) -> Way {
    let effect = "Remove the cause of the error first. This changes the real resource. If the plan shows no change, the \
                  provider does not read this value back: apply the old value, and then the new one.";
    let configuration = setting(finding, finding.state_value.as_ref());
    Way {
        configuration,
        ..Way::new("retry", "Try the update again", effect.into(), vec![targeted(goal, finding, &["apply"])])
    }
}

fn keep(goal: &Goal, finding: &Finding) -> Way {
    let effect = "Put the real value into the configuration, and let the state record it. Nothing real changes. The plan \
                  should then show no change.";
    let commands = vec![targeted(goal, finding, &["apply", "-refresh-only"]), targeted(goal, finding, &["plan"])];
    Way {
        configuration: setting(finding, finding.real_value.as_ref()),
        ..Way::new("keep", "Keep the change", effect.into(), commands)
    }
}

fn undo(goal: &Goal, finding: &Finding) -> Way {
    let effect =
        "This changes the real resource back. Terraform does that only for a value that the configuration sets.";
    let commands = vec![targeted(goal, finding, &["apply"])];
    Way {
        configuration: setting(finding, finding.state_value.as_ref()),
        ..Way::new("undo", "Undo the change", effect.into(), commands)
    }
}

fn accept_deletion(goal: &Goal, finding: &Finding) -> Way {
    let effect = "Take the resource out of the configuration, and let the state drop it. Nothing real changes.";
    Way::new("keep", "Accept the deletion", effect.into(), vec![targeted(goal, finding, &["apply", "-refresh-only"])])
}

fn create_again(goal: &Goal, finding: &Finding) -> Way {
    let effect = "This creates a new, empty object. What the old one held comes back only from a backup of your own.";
    Way::new("undo", "Create it again", effect.into(), vec![targeted(goal, finding, &["apply"])])
}

/// `size = 2`, inside the blocks that lead to it. `None` if the value is not known, or is secret.
fn setting(finding: &Finding, value: Option<&Value>) -> Option<String> {
    let value = value.filter(|value| !value.holds_secret())?;
    Some(assignment(finding.attribute.as_ref()?, value))
}

/// A key with an index after it is a block, and one with another key after it is a map.
fn assignment(path: &Path, value: &Value) -> String {
    match &path.0[..] {
        [Step::Key(block), Step::Index(_), rest @ ..] if !rest.is_empty() => {
            format!("{block} {{ {} }}", assignment(&Path(rest.to_vec()), value))
        }
        [Step::Key(name)] if value.items().iter().any(Value::is_container) => {
            let blocks = value.items().iter().map(|block| format!("{name} {}", body(block)));
            blocks.collect::<Vec<_>>().join("\n")
        }
        [Step::Key(name), rest @ ..] => {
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

fn literal(value: &Value) -> String {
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
