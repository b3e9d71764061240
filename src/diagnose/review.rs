//! Which findings a rule or a question is about.

use serde::Deserialize;

use super::finding::{Finding, Severity};
use super::risks::Risk;
use super::statement::Kind;
use crate::store::State;
use crate::terraform::{Address, AddressPattern, Path};
use crate::text::wildcard_match;

/// An `[[ignore]]` or `[[severity]]` entry. What it is about must fit every field that is given.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FindingRule {
    pub state: Option<String>,
    pub address: Option<String>,
    pub attribute: Option<String>,
    pub kind: Option<Kind>,
    #[serde(default)]
    pub reason: String,
    /// Only a `[[severity]]` entry has it.
    pub severity: Option<Severity>,
}

impl FindingRule {
    pub fn matches_everything(&self) -> bool {
        self.state.is_none() && self.address.is_none() && self.attribute.is_none() && self.kind.is_none()
    }

    pub fn matches(&self, state: &State, finding: &Finding) -> bool {
        let fits_address = |pattern: &str| {
            let pattern = AddressPattern::new(pattern);
            finding.address.as_deref().is_some_and(|address| names(&pattern, address))
                && finding.addresses.iter().all(|address| pattern.matches(address))
        };
        self.kind.is_none_or(|kind| kind == finding.kind)
            && self.address.as_deref().is_none_or(fits_address)
            && self.fits(state, finding.attribute.as_ref())
    }

    /// A rule that names a kind of finding fits only the risks that come from one.
    pub fn matches_risk(&self, state: &State, risk: &Risk) -> bool {
        let fits_address =
            |pattern: &str| risk.address.as_ref().is_some_and(|address| AddressPattern::new(pattern).matches(address));
        self.kind.is_none_or(|kind| risk.finding.as_ref().is_some_and(|finding| finding.kind == kind))
            && self.address.as_deref().is_none_or(fits_address)
            && self.fits(state, risk.attribute.as_ref())
    }

    fn fits(&self, state: &State, attribute: Option<&Path>) -> bool {
        let fits_attribute = |pattern: &str| {
            let fits = |path: &Path| {
                wildcard_match(pattern, &path.to_string())
                    || Path::parse(pattern).is_some_and(|given| given.covers(path))
            };
            attribute.is_some_and(fits)
        };
        self.state.as_deref().is_none_or(|name| state.is_called(name))
            && self.attribute.as_deref().is_none_or(fits_attribute)
    }
}

fn names(pattern: &AddressPattern, address: &str) -> bool {
    Address::parse(address).map_or_else(|| pattern.covers(address), |address| pattern.matches(&address))
}

impl Finding {
    /// Whether it is about what `pattern` names, or about the whole state.
    pub fn is_about(&self, pattern: &AddressPattern) -> bool {
        let is_whole_state = self.address.is_none() && self.addresses.is_empty();
        is_whole_state
            || self.address.iter().any(|address| names(pattern, address))
            || self.addresses.iter().any(|member| pattern.matches(member))
    }
}
