//! The account and region of a resource. Names repeat across both.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::evidence::Event;
use crate::terraform::Value;

/// Services whose resources are in no region.
const GLOBAL_SERVICES: [&str; 3] = ["iam", "route53", "cloudfront"];

/// Whether a type of resource, such as `aws_iam_role_policy`, is in no region.
pub fn is_global_type(kind: &str) -> bool {
    kind.split('_').nth(1).is_some_and(|service| GLOBAL_SERVICES.contains(&service))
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

    fn is_global(&self) -> bool {
        GLOBAL_SERVICES.contains(&self.service.as_str())
    }

    /// The region in whose CloudTrail its calls are, if that is known.
    pub fn logging_region(&self) -> Option<&str> {
        match self.partition.as_str() {
            _ if !self.region.is_empty() => Some(&self.region),
            _ if !self.is_global() => None,
            "aws-us-gov" => Some("us-gov-west-1"),
            "aws-cn" if self.service == "iam" => Some("cn-north-1"),
            "aws-cn" => Some("cn-northwest-1"),
            _ => Some("us-east-1"),
        }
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
        let has_no_region = event.service == "s3" || GLOBAL_SERVICES.contains(&event.service.as_str());
        fits(&event.account, &scope.account, &self.accounts)
            && (has_no_region || fits(&event.region, &scope.region, &self.regions))
    }
}
