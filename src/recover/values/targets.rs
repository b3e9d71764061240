//! Narrows Terraform's commands to the resources of a finding.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::diagnose::Finding;
use crate::recover::goal::Goal;
use crate::sentence::Command;
use crate::terraform::Address;

/// With more resources than this, a refresh is of the whole state. An apply that changes anything real never is.
const MAX_REFRESH_TARGETS: usize = 8;

/// The finding's resources, by today's addresses if it knows them. A refresh does not bring back one that the state lost.
pub fn tracked(finding: &Finding) -> Vec<&Address> {
    let lost: HashSet<&Address> = finding.losses.iter().map(|loss| &loss.address).collect();
    let mut addresses: BTreeSet<&Address> = finding.open_values.iter().map(|open| &open.address).collect();
    if addresses.is_empty() {
        addresses.extend(&finding.addresses);
    }
    addresses.into_iter().filter(|address| !lost.contains(address)).collect()
}

pub fn targeted(goal: &Goal, arguments: &[&str], addresses: &[&Address]) -> Command {
    let instances: BTreeSet<&str> = addresses.iter().map(|address| address.instance_text()).collect();
    let targets: Vec<String> = instances.into_iter().map(|instance| format!("-target={instance}")).collect();
    goal.terraform(&arguments.iter().copied().chain(targets.iter().map(String::as_str)).collect::<Vec<_>>())
}

pub fn refresh_of(goal: &Goal, addresses: &[&Address]) -> Command {
    let targets = if addresses.len() > MAX_REFRESH_TARGETS { &[] } else { addresses };
    targeted(goal, &["apply", "-refresh-only"], targets)
}
