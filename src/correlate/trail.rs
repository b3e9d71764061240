//! Finds the CloudTrail events that name each resource.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;

use crate::evidence::Event;
use crate::terraform::Address;

/// The events that name each managed resource, oldest first.
#[derive(Default)]
pub struct Trail(pub BTreeMap<Address, Vec<Rc<Event>>>);

impl Trail {
    /// `names` are the ids, ARNs and names that each address has had.
    pub fn new(names: &[(String, bool, Address)], events: Vec<Event>) -> Self {
        let (mut owners, mut arns) = (HashMap::<&str, Vec<&Address>>::default(), HashMap::default());
        for (name, _, address) in names.iter().filter(|(.., address)| address.is_managed()) {
            owners.entry(name).or_default().push(address);
            if name.starts_with("arn:") {
                arns.insert(address, name.as_str());
            }
        }
        let mut trail = Self::default();
        for event in events.into_iter().map(Rc::new) {
            let named = event.names().into_iter().filter_map(|name| Some((name, owners.get(name)?)));
            let named = named.flat_map(|(name, owners)| owners.iter().map(move |address| (name, *address)));
            let fitting = named.filter(|(name, address)| {
                name.starts_with("arn:") || arns.get(address).is_none_or(|arn| is_in_scope(&event, arn))
            });
            for address in fitting.map(|(_, address)| address).collect::<BTreeSet<_>>() {
                trail.0.entry(address.clone()).or_default().push(event.clone());
            }
        }
        trail
    }

    pub fn of(&self, address: &Address) -> &[Rc<Event>] {
        self.0.get(address).map_or(&[], Vec::as_slice)
    }
}

/// Where an ARN says that a resource lives, as CloudTrail spells it. A global resource leaves parts empty.
pub struct Scope<'a> {
    pub service: &'a str,
    pub region: &'a str,
    account: &'a str,
}

impl<'a> Scope<'a> {
    pub fn of(arn: &'a str) -> Option<Self> {
        let mut parts = arn.split(':').skip(2);
        let (service, region, account) = (parts.next()?, parts.next()?, parts.next()?);
        Some(Self { service: if service == "cloudwatch" { "monitoring" } else { service }, region, account })
    }
}

/// Names repeat across services, regions and accounts.
fn is_in_scope(event: &Event, arn: &str) -> bool {
    let Some(Scope { service, region, account }) = Scope::of(arn) else { return true };
    let agree = |a: &str, b: &str| a.is_empty() || b.is_empty() || a == b;
    (agree(service, &event.service) || event.service == "tagging")
        && agree(region, &event.region)
        && agree(account, &event.account)
}
