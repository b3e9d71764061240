//! What people have said about findings: acknowledgements, and rules that ignore expected churn.

use foldhash::HashMap;
use serde::Deserialize;

use super::finding::{Confidence, Finding, Kind, Severity};
use super::telling::finding_id;
use crate::store::{Acknowledgement, State};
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

    pub(super) fn matches(&self, state: &State, finding: &Finding) -> bool {
        let fits_state =
            |name: &str| [state.name(), &state.key, &state.url].iter().any(|text| wildcard_match(name, text));
        let fits_address = |pattern: &str| {
            finding.address.as_deref().is_some_and(|address| names(&AddressPattern::new(pattern), address))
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
        let is_whole_state = self.address.is_none() && self.members.is_empty();
        is_whole_state
            || self.address.iter().any(|address| names(pattern, address))
            || self.members.iter().any(|member| pattern.matches(member))
    }
}

/// The same thing can happen twice to an attribute whose value in the state never changes.
pub fn make_ids_unique(findings: &mut [Finding]) {
    let mut seen = HashMap::<String, usize>::default();
    for finding in findings {
        let repeats = *seen.entry(finding.id.clone()).and_modify(|repeats| *repeats += 1).or_default();
        if repeats > 0 {
            finding.id = finding_id(&[&finding.id, &repeats.to_string()]);
        }
    }
}

/// One that has lapsed, because severity or confidence rose, is still shown.
pub fn apply_acknowledgements(findings: &mut [Finding], acknowledgements: Vec<(i64, Acknowledgement)>) {
    for (_, given) in acknowledgements {
        if let Some(finding) = findings.iter_mut().find(|finding| finding.id == given.finding) {
            finding.acknowledged = given.severity.parse().is_ok_and(|then: Severity| finding.severity <= then)
                && given.confidence.parse().is_ok_and(|then: Confidence| finding.confidence <= then);
            finding.acknowledgement = Some(given);
        }
    }
}
