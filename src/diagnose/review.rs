//! Which findings a rule or a question is about.

use serde::Deserialize;

use super::finding::Finding;
use super::statement::Kind;
use crate::store::State;
use crate::terraform::{Address, AddressPattern, Path};
use crate::text::wildcard_match;

/// An `[[ignore]]` entry. A finding must fit every field that is given.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IgnoreRule {
    pub state: Option<String>,
    pub address: Option<String>,
    pub attribute: Option<String>,
    pub kind: Option<Kind>,
    pub reason: String,
}

impl IgnoreRule {
    pub fn matches_everything(&self) -> bool {
        self.state.is_none() && self.address.is_none() && self.attribute.is_none() && self.kind.is_none()
    }

    pub fn matches(&self, state: &State, finding: &Finding) -> bool {
        let fits_state =
            |name: &str| [state.name(), &state.key, &state.url].iter().any(|text| wildcard_match(name, text));
        let fits_address = |pattern: &str| {
            let pattern = AddressPattern::new(pattern);
            finding.address.as_deref().is_some_and(|address| names(&pattern, address))
                && finding.addresses.iter().all(|address| pattern.matches(address))
        };
        let fits_attribute = |pattern: &str| {
            let fits = |path: &Path| {
                wildcard_match(pattern, &path.to_string())
                    || Path::parse(pattern).is_some_and(|given| given.covers(path))
            };
            finding.attribute.as_ref().is_some_and(fits)
        };
        self.kind.is_none_or(|kind| kind == finding.kind)
            && self.state.as_deref().is_none_or(fits_state)
            && self.address.as_deref().is_none_or(fits_address)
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
