//! The account and region of a resource. Names repeat across both.

use std::collections::BTreeSet;

use serde::Serialize;

use super::table::is_account_wide;
use crate::evidence::Event;
use crate::terraform::Value;

/// Services whose resources are in no region, and the region in which they log outside GovCloud and China.
const GLOBAL_SERVICES: [(&str, &str); 10] = [
    ("iam", "us-east-1"),
    ("route53", "us-east-1"),
    ("route53domains", "us-east-1"),
    ("cloudfront", "us-east-1"),
    ("organizations", "us-east-1"),
    ("budgets", "us-east-1"),
    ("shield", "us-east-1"),
    ("waf", "us-east-1"),
    ("globalaccelerator", "us-west-2"),
    ("networkmanager", "us-west-2"),
];

fn global_region(service: &str) -> Option<&'static str> {
    GLOBAL_SERVICES.iter().find(|(name, _)| *name == service).map(|(_, region)| *region)
}

/// The service of a type of resource that is in no region.
fn global_service(kind: &str) -> Option<&str> {
    let service = kind.strip_prefix("aws_")?.split('_').next()?;
    // Route 53 Resolver shares the prefix, and is regional.
    (global_region(service).is_some() && !kind.starts_with("aws_route53_resolver_")).then_some(service)
}

/// Whether a type of resource, such as `aws_iam_role_policy`, is in no region.
pub fn is_global_type(kind: &str) -> bool {
    global_service(kind).is_some()
}

/// Where a resource lives. A part that is not known, or that a global resource does not have, is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Scope {
    pub account: String,
    pub region: String,
    #[serde(skip)]
    partition: String,
    /// As the ARN spells it.
    #[serde(skip)]
    pub service: String,
}

impl Scope {
    pub fn of_arn(arn: &str) -> Option<Self> {
        let mut parts = arn.strip_prefix("arn:")?.split(':').map(str::to_owned);
        let (partition, service) = (parts.next()?, parts.next()?);
        let (region, account) = (parts.next()?, parts.next()?);
        Some(Self { account, region, partition, service })
    }

    /// A bucket's ARN has no region, but its attributes do.
    pub fn of(held: &Value) -> Self {
        let arn = ["arn", "id"].into_iter().find_map(|attribute| Self::of_arn(held.text_of(attribute)?));
        let mut scope = arn.unwrap_or_default();
        if scope.region.is_empty() && !scope.is_global() {
            scope.region = held.text_of("region").unwrap_or_default().to_owned();
        }
        scope
    }

    /// A DNS record, an inline policy and an attachment have no ARN, so only their type says that they are global.
    pub fn of_resource(kind: &str, held: &Value) -> Self {
        let mut scope = Self::of(held);
        if let Some(service) = global_service(kind).filter(|_| scope.service.is_empty()) {
            let mentioned = held.entries().find_map(|(_, value)| Self::of_arn(value.as_str()?));
            scope = Self { service: service.into(), partition: mentioned.unwrap_or_default().partition, ..scope };
        }
        scope
    }

    /// The scope of whatever is in a region.
    pub fn of_region(region: &str) -> Self {
        Self { region: region.to_owned(), ..Self::default() }
    }

    /// The same, in the partition of the first neighbour that names one, unless it names its own.
    pub fn beside(self, neighbours: &[Self]) -> Self {
        let partition = self.partition().or(neighbours.iter().find_map(Self::partition));
        Self { partition: partition.unwrap_or_default().to_owned(), ..self }
    }

    fn partition(&self) -> Option<&str> {
        match self.region.as_str() {
            _ if !self.partition.is_empty() => Some(&self.partition),
            "" => None,
            region if region.starts_with("us-gov-") => Some("aws-us-gov"),
            region if region.starts_with("cn-") => Some("aws-cn"),
            _ => Some("aws"),
        }
    }

    fn is_global(&self) -> bool {
        global_region(&self.service).is_some()
    }

    /// The region in whose CloudTrail its calls are, if that is known.
    pub fn logging_region(&self) -> Option<&str> {
        if !self.region.is_empty() {
            return Some(&self.region);
        }
        let usual = global_region(&self.service)?;
        Some(match self.partition.as_str() {
            "aws-us-gov" => "us-gov-west-1",
            "aws-cn" if self.service == "iam" => "cn-north-1",
            "aws-cn" => "cn-northwest-1",
            _ => usual,
        })
    }

    /// CloudTrail's name for the service.
    pub fn event_source(&self) -> &str {
        match self.service.as_str() {
            "cloudwatch" => "monitoring",
            "mq" => "amazonmq",
            "application-autoscaling" => "autoscaling",
            same => same,
        }
    }
}

/// The accounts and regions that a state's ARNs name. A resource with no ARN of its own is taken to be in one of them.
#[derive(Default)]
pub struct Home {
    accounts: BTreeSet<String>,
    regions: BTreeSet<String>,
}

impl Home {
    pub fn new(scopes: impl IntoIterator<Item = Scope>) -> Self {
        let mut home = Self::default();
        for Scope { account, region, .. } in scopes {
            home.accounts.insert(account);
            home.regions.insert(region);
        }
        home.accounts.remove("");
        home.regions.remove("");
        home
    }

    /// Whether the call was made where the resource lives.
    pub fn admits(&self, event: &Event, held: &Value) -> bool {
        let scope = Scope::of(held);
        // A bucket's name and an EC2 id are unique in the world.
        let is_unique = matches!(event.service.as_str(), "s3" | "ec2");
        let fits = |called: &str, own: &str, usual: &BTreeSet<String>| match own {
            _ if called.is_empty() => true,
            "" => is_unique || usual.is_empty() || usual.contains(called),
            own => own == called,
        };
        let has_no_region = event.service == "s3" || global_region(&event.service).is_some();
        if is_account_wide(event) {
            // Only its place ties such a call to a resource, so the place must be beyond doubt.
            let is_only_account = self.accounts.iter().eq([&event.account]);
            return is_only_account && (has_no_region || scope.region == event.region);
        }
        fits(&event.account, &scope.account, &self.accounts)
            && (has_no_region || fits(&event.region, &scope.region, &self.regions))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terraform::testing::json;

    #[test]
    fn a_global_type_logs_in_the_global_region_of_its_partition_with_or_without_an_arn() {
        for (kind, attributes, neighbour, expected) in [
            ("aws_route53_record", r#"{"id": "Z1_www_A"}"#, "", Some("us-east-1")),
            ("aws_route53_record", r#"{"id": "Z1_www_A"}"#, "eu-west-1", Some("us-east-1")),
            ("aws_route53_record", r#"{"id": "Z1_www_A"}"#, "cn-north-1", Some("cn-northwest-1")),
            ("aws_iam_role_policy", r#"{"id": "app:read"}"#, "us-gov-east-1", Some("us-gov-west-1")),
            (
                "aws_iam_role_policy_attachment",
                r#"{"policy_arn": "arn:aws-cn:iam::aws:policy/A"}"#,
                "",
                Some("cn-north-1"),
            ),
            ("aws_globalaccelerator_listener", r#"{"id": "arn:aws:globalaccelerator::1:a/b"}"#, "", Some("us-west-2")),
            ("aws_route53_resolver_rule_association", r#"{"id": "r-1", "region": "eu-west-1"}"#, "", Some("eu-west-1")),
            ("aws_route53_resolver_rule_association", r#"{"id": "r-1"}"#, "", None),
            ("aws_route", r#"{"id": "r-1"}"#, "eu-west-1", None),
        ] {
            let scope = Scope::of_resource(kind, &json(attributes)).beside(&[Scope::of_region(neighbour)]);
            assert_eq!(scope.logging_region(), expected, "{kind} {attributes} {neighbour}");
        }
    }
}
