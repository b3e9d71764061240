//! Reads a denied call that has no parameters. What it wanted is unknown, so it may have asked for all that it can set.

use super::effect::{Effect, Meaning};
use super::identity::short_name;
use super::table::{ANY_TYPE, TABLE};
use super::tiers::meaning;
use crate::diff::Differ;
use crate::evidence::Event;
use crate::terraform::{Path, Value};

/// What a call asks of a resource whose attributes are `held`, with or without parameters. `None` if it is not about it.
pub fn meaning_of_any(differ: Differ, event: &Event, kind: &str, held: &Value) -> Option<Meaning> {
    if event.is_bare_refusal() { meaning_of_refusal(event, kind, held) } else { meaning(differ, event, kind, held) }
}

/// `None` unless the call can be about this resource. One whose message names no resource can be about any of its type.
fn meaning_of_refusal(event: &Event, kind: &str, held: &Value) -> Option<Meaning> {
    if event.refused_resource().is_some_and(|name| !has_name(held, name)) {
        return None;
    }
    let mut meaning = None::<Meaning>;
    for row in TABLE.rows_for(event).filter(|row| row.types.iter().any(|other| other == kind || other == ANY_TYPE)) {
        let effects = &mut meaning.get_or_insert_default().effects;
        let changes_tags = row.tag.is_some() || row.untag.is_some() || row.retag.is_some();
        let tags = changes_tags.then(|| Path::default().key("tags"));
        for effect in row.attributes().cloned().chain(tags).map(Effect::Hide) {
            if !effects.contains(&effect) {
                effects.push(effect);
            }
        }
    }
    meaning
}

/// A part of another resource, such as a role's inline policy, is named by that resource. So any attribute counts.
fn has_name(held: &Value, name: &str) -> bool {
    let texts: Vec<&str> = held.entries().filter_map(|(_, value)| value.as_str()).collect();
    if texts.iter().any(|text| text.trim_end_matches(":*") == name) {
        return true;
    }
    // An ARN says more than the name at its end: two clusters can each have a service called `web`.
    if held.text_of("arn").and_then(sort_of_arn).is_some_and(|own| sort_of_arn(name) == Some(own)) {
        return false;
    }
    let name = short_name(name);
    texts.iter().any(|text| !text.starts_with("arn:") && short_name(text) == name)
}

/// Its service, and its type of resource if it gives one.
fn sort_of_arn(arn: &str) -> Option<(&str, &str)> {
    let parts: Vec<&str> = arn.splitn(6, ':').collect();
    let ["arn", _, service, _, _, resource] = parts[..] else { return None };
    Some((service, resource.split_once(['/', ':']).map_or("", |(sort, _)| sort)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terraform::testing::{json, path};

    fn denied(service: &str, name: &str, end_of_message: &str) -> Event {
        let message =
            format!("AccessDenied: User: arn:aws:sts::1:assumed-role/ci/job is not authorized {end_of_message}");
        Event { error: Some(message), ..Event::example(service, name, "null") }
    }

    #[test]
    fn a_denied_call_is_about_the_resource_in_its_message_and_not_about_a_namesake() {
        let role = r#"{"name": "app", "arn": "arn:aws:iam::1:role/app"}"#;
        let group = r#"{"name": "/a/web", "arn": "arn:aws:logs:eu-west-1:1:log-group:/a/web"}"#;
        let stream = |name: &str| format!("arn:aws:logs:eu-west-1:1:log-group:{name}:log-stream:");
        for (service, name, kind, held, own, other) in [
            ("iam", "UpdateRole", "aws_iam_role", role, "role app", "role app-2"),
            ("iam", "PutRolePolicy", "aws_iam_role_policy", r#"{"name": "s3", "role": "app"}"#, "role app", "role web"),
            ("logs", "PutRetentionPolicy", "aws_cloudwatch_log_group", group, &stream("/a/web"), &stream("/b/web")),
        ] {
            for reason in ["because no identity-based policy allows it", "with an explicit deny in a policy"] {
                let meaning = |resource: &str| {
                    let event = denied(service, name, &format!("to perform: x on resource: {resource} {reason}"));
                    meaning_of_refusal(&event, kind, &json(held))
                };
                assert!(meaning(own).is_some_and(|meaning| !meaning.effects.is_empty()), "{own}");
                assert_eq!(meaning(other), None, "{other}");
            }
        }
    }

    #[test]
    fn it_explains_only_what_its_call_can_set() {
        let event = denied("iam", "UpdateRole", "to perform: iam:UpdateRole with an explicit deny");
        let effects = meaning_of_refusal(&event, "aws_iam_role", &json(r#"{"name": "app"}"#)).unwrap().effects;
        assert!(effects.contains(&Effect::Hide(path("max_session_duration"))));
        assert!(!effects.contains(&Effect::Hide(path("assume_role_policy"))));
        assert_eq!(meaning_of_refusal(&event, "aws_iam_user", &json(r#"{"name": "app"}"#)), None);
    }
}
