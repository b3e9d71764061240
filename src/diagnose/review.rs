//! What people have said about findings: acknowledgements, and rules that ignore expected churn.

use serde::Deserialize;

use super::finding::{Finding, Kind, Severity};
use crate::store::{Acknowledgement, State};
use crate::terraform::{Address, AddressPattern, Path};
use crate::text::wildcard_match;
use crate::timeline::Confidence;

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

    pub(super) fn matches(&self, state: &State, finding: &Finding) -> bool {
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

/// One that has lapsed, because severity or confidence rose, is still shown. A finding keeps the id that it was
/// acknowledged under.
pub fn apply_acknowledgements(findings: &mut [Finding], acknowledgements: Vec<(i64, Acknowledgement)>) {
    for (_, given) in acknowledgements {
        let by_id = findings.iter().position(|finding| finding.id == given.finding);
        let by_other_id = || {
            findings
                .iter()
                .position(|finding| finding.acknowledgement.is_none() && finding.other_ids.contains(&given.finding))
        };
        let Some(index) = by_id.or_else(by_other_id) else { continue };
        let finding = &mut findings[index];
        finding.other_ids.push(std::mem::replace(&mut finding.id, given.finding.clone()));
        let confidence =
            if given.is_of_format_1 { finding.confidence.min(Confidence::Likely) } else { finding.confidence };
        finding.acknowledged = given.severity.parse().is_ok_and(|then: Severity| finding.severity <= then)
            && given.confidence.parse().is_ok_and(|then: Confidence| confidence <= then);
        finding.acknowledgement = Some(given);
    }
}
