//! The AWS CLI's command that takes back one entry.
//!
//! A value from a state reaches a command only through [`Cli::text`] or [`Cli::json`]. The shell gets it quoted, and the CLI
//! never gets one that it would take for an option or for a file to read.

use serde_json::{Value as Json, json};

use super::change::{Shape, ValueChange};
use crate::calls::Scope;
use crate::sentence::Command;
use crate::terraform::{PathStep, Value};
use crate::text::is_unprintable;

/// The fields of a route, each with its option.
const DESTINATIONS: [(&str, &str); 3] = [
    ("cidr_block", "--destination-cidr-block"),
    ("ipv6_cidr_block", "--destination-ipv6-cidr-block"),
    ("destination_prefix_list_id", "--destination-prefix-list-id"),
];
const ROUTE_TARGETS: [(&str, &str); 10] = [
    ("gateway_id", "--gateway-id"),
    ("nat_gateway_id", "--nat-gateway-id"),
    ("transit_gateway_id", "--transit-gateway-id"),
    ("vpc_peering_connection_id", "--vpc-peering-connection-id"),
    ("network_interface_id", "--network-interface-id"),
    ("vpc_endpoint_id", "--vpc-endpoint-id"),
    ("egress_only_gateway_id", "--egress-only-internet-gateway-id"),
    ("carrier_gateway_id", "--carrier-gateway-id"),
    ("local_gateway_id", "--local-gateway-id"),
    ("core_network_arn", "--core-network-arn"),
];

/// `resource` is the attributes of the changed resource. `None` for another kind, or if a value is not known or is secret.
pub fn undo(change: &ValueChange, resource: &Value) -> Option<Command> {
    let kind = change.address().kind().replace("aws_default_", "aws_");
    let entry = if change.is_addition() { change.real.as_ref()? } else { &change.recorded };
    let PathStep::Key(attribute) = change.path.0.first()? else { return None };
    let cli = match (kind.as_str(), attribute.as_str(), change.shape) {
        ("aws_security_group", "ingress" | "egress", Shape::Block) => group_rule(change, entry, resource, attribute),
        ("aws_network_acl", "ingress" | "egress", Shape::Block) => acl_rule(change, entry, resource, attribute),
        ("aws_route_table", "route", Shape::Block) => route(change, entry, resource),
        ("aws_iam_role", "inline_policy", Shape::Block) => inline_policy(change, entry, resource),
        ("aws_iam_role", "managed_policy_arns", Shape::Member) => {
            let action = if change.is_addition() { "detach-role-policy" } else { "attach-role-policy" };
            AwsCommand::new("iam", action).text("--role-name", name_of(resource))?.text("--policy-arn", entry.as_str())
        }
        ("aws_s3_bucket", "policy", Shape::Value) if change.is_addition() => {
            AwsCommand::new("s3api", "delete-bucket-policy").text("--bucket", resource.text_of("id"))
        }
        (_, "tags", Shape::Value) if kind.starts_with("aws_") => tag(change, &kind, resource),
        _ => None,
    }?;
    let region = Scope::of(resource).region;
    let is_regional = !region.is_empty() && !kind.starts_with("aws_iam_");
    let cli = if is_regional { cli.text("--region", Some(&region))? } else { cli };
    Some(Command::new(&cli.0))
}

/// A rule of a group has no key but its content, so it is only ever added or removed.
fn group_rule(change: &ValueChange, rule: &Value, group: &Value, direction: &str) -> Option<AwsCommand> {
    let id = group.text_of("id")?;
    let mut permission = json!({"IpProtocol": rule.get("protocol")?.scalar_text()?});
    for (field, name) in [("from_port", "FromPort"), ("to_port", "ToPort")] {
        if let Some(port) = number_in(rule, field) {
            permission[name] = port.into();
        }
    }
    let sources = [
        ("cidr_blocks", "IpRanges", "CidrIp"),
        ("ipv6_cidr_blocks", "Ipv6Ranges", "CidrIpv6"),
        ("prefix_list_ids", "PrefixListIds", "PrefixListId"),
        ("security_groups", "UserIdGroupPairs", "GroupId"),
    ];
    let named =
        sources.into_iter().find_map(|(field, list, name)| Some((list, name, rule.items_of(field).only()?.as_str()?)));
    let own_group =
        (rule.get("self").is_some_and(|flag| !flag.is_zero())).then_some(("UserIdGroupPairs", "GroupId", id));
    let (list, name, source) = named.or(own_group)?;
    // A group of another account is `ACCOUNT/GROUP`.
    permission[list] = match source.split_once('/').filter(|_| name == "GroupId") {
        Some((account, group)) => json!([{"UserId": account, "GroupId": group}]),
        None => json!([{name: source}]),
    };
    let verb = if change.is_addition() { "revoke" } else { "authorize" };
    let cli = AwsCommand::new("ec2", &format!("{verb}-security-group-{direction}")).text("--group-id", Some(id))?;
    Some(cli.json("--ip-permissions", &json!([permission])))
}

fn acl_rule(change: &ValueChange, rule: &Value, acl: &Value, direction: &str) -> Option<AwsCommand> {
    let mut cli = AwsCommand::new("ec2", &format!("{}-network-acl-entry", verb_for_keyed_entry(change)));
    cli = cli.text("--network-acl-id", acl.text_of("id"))?.json("--rule-number", &number_in(rule, "rule_no")?.into());
    cli.0.push(format!("--{direction}"));
    if change.is_addition() {
        return Some(cli);
    }
    let protocol = match rule.get("protocol")?.scalar_text()? {
        "tcp" => 6,
        "udp" => 17,
        "icmp" => 1,
        "icmpv6" => 58,
        number => number.parse::<i64>().ok()?,
    };
    cli.0.push(format!("--protocol={protocol}"));
    cli = cli.text("--rule-action", rule.text_of("action"))?;
    cli = cli.first_of(rule, &[("cidr_block", "--cidr-block"), ("ipv6_cidr_block", "--ipv6-cidr-block")])?;
    let number = |field| number_in(rule, field);
    Some(match protocol {
        6 | 17 => cli.json("--port-range", &json!({"From": number("from_port")?, "To": number("to_port")?})),
        1 | 58 => cli.json("--icmp-type-code", &json!({"Type": number("icmp_type")?, "Code": number("icmp_code")?})),
        _ => cli,
    })
}

fn route(change: &ValueChange, route: &Value, table: &Value) -> Option<AwsCommand> {
    let cli = AwsCommand::new("ec2", &format!("{}-route", verb_for_keyed_entry(change)));
    let cli = cli.text("--route-table-id", table.text_of("id"))?.first_of(route, &DESTINATIONS)?;
    if change.is_addition() { Some(cli) } else { cli.first_of(route, &ROUTE_TARGETS) }
}

fn verb_for_keyed_entry(change: &ValueChange) -> &'static str {
    if change.is_addition() {
        "delete"
    } else if change.is_removal() {
        "create"
    } else {
        "replace"
    }
}

fn inline_policy(change: &ValueChange, policy: &Value, role: &Value) -> Option<AwsCommand> {
    let action = if change.is_addition() { "delete-role-policy" } else { "put-role-policy" };
    let cli = AwsCommand::new("iam", action)
        .text("--role-name", name_of(role))?
        .text("--policy-name", policy.text_of("name"))?;
    if change.is_addition() {
        return Some(cli);
    }
    let document: Json = serde_json::from_str(policy.text_of("policy")?).ok()?;
    document.is_object().then(|| cli.json("--policy-document", &document))
}

fn tag(change: &ValueChange, kind: &str, resource: &Value) -> Option<AwsCommand> {
    let [_, PathStep::Key(key)] = &change.path.0[..] else { return None };
    // An empty string is a value that a tag can have.
    let earlier = if change.recorded == Value::Null { None } else { Some(change.recorded.scalar_text()?) };
    if let Some(entity) = kind.strip_prefix("aws_iam_") {
        let (option, name) = match entity {
            "role" | "user" | "instance_profile" => (format!("--{}-name", entity.replace('_', "-")), name_of(resource)),
            "policy" => ("--policy-arn".into(), resource.text_of("arn")),
            _ => return None,
        };
        let verb = if earlier.is_some() { "tag" } else { "untag" };
        let cli = AwsCommand::new("iam", &format!("{verb}-{}", entity.replace('_', "-"))).text(&option, name)?;
        return Some(match earlier {
            Some(value) => cli.json("--tags", &json!([{"Key": key, "Value": value}])),
            None => cli.json("--tag-keys", &json!([key])),
        });
    }
    let scope = Scope::of(resource);
    if scope.service == "ec2" {
        let (action, tag) = match earlier {
            Some(value) => ("create-tags", json!({"Key": key, "Value": value})),
            None => ("delete-tags", json!({"Key": key})),
        };
        return Some(
            AwsCommand::new("ec2", action).text("--resources", resource.text_of("id"))?.json("--tags", &json!([tag])),
        );
    }
    // The tagging API works only in the resource's own region.
    let arn = resource.text_of("arn").filter(|_| !scope.region.is_empty());
    let action = if earlier.is_some() { "tag-resources" } else { "untag-resources" };
    let cli = AwsCommand::new("resourcegroupstaggingapi", action).text("--resource-arn-list", arn)?;
    Some(match earlier {
        Some(value) => cli.json("--tags", &json!({key.as_str(): value})),
        None => cli.json("--tag-keys", &json!([key])),
    })
}

fn name_of(resource: &Value) -> Option<&str> {
    resource.text_of("name").or(resource.text_of("id"))
}

fn number_in(entry: &Value, field: &str) -> Option<i64> {
    entry.get(field)?.scalar_text()?.parse().ok()
}

struct AwsCommand(Vec<String>);

impl AwsCommand {
    fn new(service: &str, action: &str) -> Self {
        Self(vec!["aws".into(), service.into(), action.into()])
    }

    /// The CLI takes `-x` for an option and `[x]` for JSON, and reads `file://x` or `https://x` in place of the value.
    fn text(mut self, option: &str, value: Option<&str>) -> Option<Self> {
        let is_plain = |text: &&str| {
            !text.is_empty()
                && !text.starts_with(['-', '[', '{'])
                && !text.contains("://")
                && !text.contains(is_unprintable)
        };
        self.0.extend([option.to_owned(), value.filter(is_plain)?.to_owned()]);
        Some(self)
    }

    /// What would steer a terminal is escaped, which leaves the document the same.
    fn json(mut self, option: &str, value: &Json) -> Self {
        let mut text = String::new();
        for c in value.to_string().chars() {
            if is_unprintable(c) { text += &format!("\\u{:04x}", u32::from(c)) } else { text.push(c) }
        }
        self.0.extend([option.to_owned(), text]);
        self
    }

    /// The first of these fields that the entry sets.
    fn first_of(self, entry: &Value, fields: &[(&str, &str)]) -> Option<Self> {
        let (field, option) =
            fields.iter().find(|(field, _)| entry.get(field).is_some_and(|value| !value.is_empty()))?;
        self.text(option, entry.text_of(field))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::OpenValue;
    use crate::recover::values::change::changes_of;
    use crate::terraform::Address;
    use crate::terraform::testing::{json, path};
    use crate::timeline::Unit;

    const NETWORK: &str = r#"{"id": "x-1", "arn": "arn:aws:ec2:eu-west-1:1:thing/x-1"}"#;
    const ROLE: &str = r#"{"id": "app", "name": "app", "arn": "arn:aws:iam::1:role/app"}"#;

    /// The words that a shell makes of each command.
    fn commands(kind: &str, resource: &str, attribute: &str, recorded: &str, real: &str) -> Vec<Vec<String>> {
        let (recorded, real) = (json(recorded), json(real));
        let is_block = [&recorded, &real].iter().any(|side| matches!(side, Value::Map(_)));
        let open = OpenValue {
            address: Address::parse(&format!("{kind}.x")).unwrap(),
            unit: if is_block {
                Unit::Member { set: path(attribute), key: Value::Null }
            } else {
                Unit::Attribute(path(attribute))
            },
            recorded,
            real: Some(real),
            is_outdated: false,
            is_unread: false,
            is_configured: None,
        };
        let commands = changes_of(&open).into_iter().filter_map(|change| undo(&change, &json(resource)));
        commands.map(|command| shlex::split(&command.spell(&Default::default())).unwrap()).collect()
    }

    #[test]
    fn each_kind_of_entry_is_taken_back_by_its_own_command() {
        let rule = r#"{"protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"]}"#;
        let (by_nat, by_gateway) = (
            r#"{"cidr_block": "0.0.0.0/0", "nat_gateway_id": "nat-1"}"#,
            r#"{"cidr_block": "0.0.0.0/0", "gateway_id": "igw-1"}"#,
        );
        let denial = r#"{"rule_no": 90, "action": "deny", "protocol": "-1", "cidr_block": "10.0.0.0/8"}"#;
        let policy = r#"{"name": "p", "policy": "{\n \"Statement\": []}"}"#;
        let queue = r#"{"id": "q", "arn": "arn:aws:sqs:eu-west-1:1:q"}"#;
        let all = [
            commands("aws_security_group", NETWORK, "ingress", "null", rule),
            commands("aws_default_security_group", NETWORK, "egress", r#"{"protocol": "-1", "self": true}"#, "null"),
            commands("aws_route_table", NETWORK, "route", "null", by_gateway),
            commands("aws_route_table", NETWORK, "route", by_nat, by_gateway),
            commands("aws_network_acl", NETWORK, "ingress", denial, "null"),
            commands("aws_network_acl", NETWORK, "egress", "null", denial),
            commands("aws_iam_role", ROLE, "inline_policy", "null", policy),
            commands("aws_iam_role", ROLE, "inline_policy", policy, "null"),
            commands("aws_iam_role", ROLE, "managed_policy_arns", r#"["arn:a", "arn:b"]"#, r#"["arn:b", "arn:c"]"#),
            commands("aws_iam_role", ROLE, "tags.Team", r#""a""#, r#""b""#),
            commands("aws_vpc", NETWORK, "tags.Team", "null", r#""b""#),
            commands("aws_sqs_queue", queue, "tags.Team", r#""a""#, "null"),
        ];
        let lines: Vec<String> =
            all.concat().iter().map(|words| words[1..].join(" ").replace(" --region eu-west-1", " @")).collect();
        let expected = [
            r#"ec2 revoke-security-group-ingress --group-id x-1 --ip-permissions [{"IpProtocol":"tcp","FromPort":22,"ToPort":22,"IpRanges":[{"CidrIp":"0.0.0.0/0"}]}] @"#,
            r#"ec2 authorize-security-group-egress --group-id x-1 --ip-permissions [{"IpProtocol":"-1","UserIdGroupPairs":[{"GroupId":"x-1"}]}] @"#,
            "ec2 delete-route --route-table-id x-1 --destination-cidr-block 0.0.0.0/0 @",
            "ec2 replace-route --route-table-id x-1 --destination-cidr-block 0.0.0.0/0 --nat-gateway-id nat-1 @",
            "ec2 create-network-acl-entry --network-acl-id x-1 --rule-number 90 --ingress --protocol=-1 --rule-action deny --cidr-block 10.0.0.0/8 @",
            "ec2 delete-network-acl-entry --network-acl-id x-1 --rule-number 90 --egress @",
            "iam delete-role-policy --role-name app --policy-name p",
            r#"iam put-role-policy --role-name app --policy-name p --policy-document {"Statement":[]}"#,
            "iam detach-role-policy --role-name app --policy-arn arn:c",
            "iam attach-role-policy --role-name app --policy-arn arn:a",
            r#"iam tag-role --role-name app --tags [{"Key":"Team","Value":"a"}]"#,
            r#"ec2 delete-tags --resources x-1 --tags [{"Key":"Team"}] @"#,
            r#"resourcegroupstaggingapi tag-resources --resource-arn-list arn:aws:sqs:eu-west-1:1:q --tags {"Team":"a"} @"#,
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_value_stays_text_for_the_shell_and_for_the_cli() {
        let hostile = "'; $(touch x) `y` \n\u{1b}[2J\u{202e}";
        let words = commands("aws_vpc", NETWORK, "tags.Team", &Json::from(hostile).to_string(), "null").concat();
        assert!(!words.concat().contains(is_unprintable));
        assert_eq!(serde_json::from_str::<Json>(&words[6]).unwrap()[0]["Value"], hostile);
        for name in ["--endpoint-url=x", "file://notes.txt", "a\nb"] {
            let policy = json!({"name": name}).to_string();
            assert!(commands("aws_iam_role", ROLE, "inline_policy", "null", &policy).is_empty(), "{name}");
        }
    }
}
