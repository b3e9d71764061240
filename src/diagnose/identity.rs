//! How a finding starts out, and the id that it keeps.
//!
//! Acknowledgements and scripts hold ids, so what goes into one never changes. It leaves out the kind and whatever else
//! more evidence can change.

use foldhash::HashMap;
use sha2::Digest;

use super::case::Case;
use super::finding::{Finding, FindingStatus, Kind, Remedy, Severity, VersionRef};
use crate::correlate::Position;
use crate::diff::Edit;
use crate::source::TimeBasis;
use crate::terraform::{Address, Path, Value};
use crate::time::Window;
use crate::timeline::Confidence;

pub fn finding_id(parts: &[&str]) -> String {
    hex::encode(&sha2::Sha256::digest(parts.join("\0"))[..5])
}

/// The same thing can happen twice to an attribute whose value in the state never changes.
pub fn make_ids_unique(findings: &mut [Finding]) {
    let mut seen = HashMap::<String, usize>::default();
    for finding in findings {
        finding.other_ids.retain(|other| *other != finding.id);
        finding.other_ids.sort_unstable();
        finding.other_ids.dedup();
        for id in std::iter::once(&mut finding.id).chain(&mut finding.other_ids) {
            let repeats = *seen.entry(id.clone()).and_modify(|repeats| *repeats += 1).or_default();
            if repeats > 0 {
                *id = finding_id(&[id, &repeats.to_string()]);
            }
        }
    }
}

impl Finding {
    /// Makes it about a whole resource or module.
    pub(super) fn about_resource(&mut self, address: &Address) {
        self.id = finding_id(&[&self.id, address.as_str()]);
        self.address = Some(address.to_string());
        self.addresses = vec![address.clone()];
    }
}

impl Case<'_> {
    pub fn version(&self, at: Position) -> VersionRef {
        let version = &self.versions[at];
        VersionRef {
            at,
            id: version.id.clone(),
            short: self.short_id(at),
            serial: version.header.serial,
            time: version.time,
        }
    }

    /// An open finding that the version at `at` is the first to show.
    pub fn finding(&self, kind: Kind, severity: Severity, confidence: Confidence, at: Position) -> Finding {
        let (state, version) = (&self.history.state, &self.versions[at]);
        Finding {
            id: self.id_at(kind, at),
            other_ids: Vec::new(),
            state: state.name().to_owned(),
            state_id: state.url.clone(),
            kind,
            other_state_id: None,
            other_addresses: Vec::new(),
            severity,
            confidence,
            status: FindingStatus::Open,
            address: None,
            addresses: Vec::new(),
            attribute: None,
            side_effects: Vec::new(),
            last_good: self.recorded.previous(at).map(|previous| self.version(previous)),
            first_bad: Some(self.version(at)),
            resolved: None,
            began: match version.time_basis {
                TimeBasis::AtOrBefore => Window {
                    earliest: at.previous().map(|before| self.versions[before].time),
                    latest: Some(version.time),
                },
                _ => Window::at(version.time),
            },
            ended: Window::default(),
            state_value: None,
            real_value: None,
            sensitive_paths: Vec::new(),
            caused_by: self.author(at),
            caused_by_principal: self.author(at).and(version.writer.principal.clone()),
            recorded_by: version.writer.actor.clone(),
            provenance: self.history.provenance(at.0),
            acknowledged: false,
            acknowledgement: None,
            summary: String::new(),
            evidence: Vec::new(),
            would_settle: None,
            advice: None,
            next: Some(self.tfhist(&["diff", &self.short_id(at)])),
            recover: None,
            losses: Vec::new(),
            remedy: Remedy::Nothing,
            open_values: Vec::new(),
        }
    }

    /// Of a finding about the version at `at` as a whole.
    pub fn id_at(&self, kind: Kind, at: Position) -> String {
        finding_id(&[&self.history.state.url, kind.as_str(), &self.versions[at].id, &self.versions[at].etag])
    }

    /// Makes a finding about `edits`, the first being the main one. Each starts from the value held at `base`.
    pub fn about_edits(&self, finding: &mut Finding, address: &Address, edits: &[&Edit], base: Position) {
        self.identify(finding, address, edits, base);
        self.about_attributes(finding, address, edits.iter().map(|edit| &edit.path));
        finding.next = Some(self.tfhist(&["trace", address.as_str(), &edits[0].path.to_string()]));
    }

    /// The first of `paths` is the main one.
    pub fn about_attributes<'p>(
        &self,
        finding: &mut Finding,
        address: &Address,
        mut paths: impl Iterator<Item = &'p Path>,
    ) {
        finding.address = Some(address.to_string());
        finding.addresses = vec![address.clone()];
        finding.attribute = paths.next().cloned();
        let mut seen = foldhash::HashSet::default();
        let others = paths.filter(|path| Some(*path) != finding.attribute.as_ref() && seen.insert(*path));
        finding.side_effects = others.cloned().collect();
    }

    /// The id is that of the edit whose path sorts first. Less evidence can show fewer of them, and so give another's.
    pub fn identify(&self, finding: &mut Finding, address: &Address, edits: &[&Edit], base: Position) {
        if let Some(least) = edits.iter().min_by_key(|edit| &edit.path) {
            finding.id = self.id_of_edit(address, least, base);
        }
        finding.other_ids.extend(edits.iter().map(|edit| self.id_of_edit(address, edit, base)));
    }

    pub fn id_of_edit(&self, address: &Address, edit: &Edit, base: Position) -> String {
        let since = &self.versions[self.arrival(address, &edit.path, base)];
        let mut value = edit.after.as_ref().map(Value::scalars).unwrap_or_default();
        value.sort_unstable();
        finding_id(&[&self.history.state.url, address.as_str(), &edit.path.to_string(), &since.id, &value.join(",")])
    }

    pub fn id_of_deletion(&self, address: &Address, base: Position) -> String {
        let created = &self.versions[self.arrival(address, &Path::default().key("id"), base)];
        finding_id(&[&self.history.state.url, address.as_str(), &created.id])
    }
}
