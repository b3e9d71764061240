//! How a finding starts out: its identity, its versions, and its values in words.

use sha2::Digest;

use super::case::Case;
use super::finding::{Confidence, Finding, FindingStatus, Kind, Moment, Severity, VersionRef, Window};
use crate::diff::{Detail, Edit, details};
use crate::terraform::{Address, Path, Value};
use crate::text::{shorten, some_of};
use crate::time::{Time, describe_duration};

const VALUE_CHARS: usize = 120;
const MEMBERS: usize = 4;

pub fn finding_id(parts: &[&str]) -> String {
    hex::encode(&sha2::Sha256::digest(parts.join("\0"))[..5])
}

impl Finding {
    pub(super) fn tell(&mut self, moment: Moment) {
        self.evidence.push(moment);
    }

    /// Ends it at a known time or, with `earliest`, somewhere in a window.
    pub(super) fn end(&mut self, earliest: Option<Time>, latest: Time, version: Option<VersionRef>) {
        (self.status, self.resolved) = (FindingStatus::Resolved, version);
        self.ended = Window::between(earliest.unwrap_or(latest), latest);
    }

    /// "for 3 h 12 min", or "since then" while it lasts.
    pub(super) fn lasted(&self) -> String {
        let length = |from: Option<Time>, to: Option<Time>| Some(describe_duration(to? - from?));
        match (length(self.began.latest, self.ended.latest), self.ended.earliest == self.ended.latest) {
            (Some(length), true) => format!("for {length}"),
            (Some(length), false) => format!("for up to {length}"),
            (None, _) => "from then on".into(),
        }
    }
}

impl Case<'_> {
    pub fn version(&self, at: usize) -> VersionRef {
        let version = &self.versions[at];
        VersionRef {
            at,
            id: version.id.clone(),
            short: self.history.short_id(at),
            serial: version.header.serial,
            time: version.time,
        }
    }

    /// An open finding that the version at `at` is the first to show.
    pub fn finding(&self, kind: Kind, severity: Severity, confidence: Confidence, at: usize) -> Finding {
        let (state, version) = (&self.history.state, &self.versions[at]);
        Finding {
            id: finding_id(&[&state.url, kind.as_str(), &version.id, &version.etag]),
            state: state.name().to_owned(),
            state_id: state.url.clone(),
            kind,
            severity,
            confidence,
            status: FindingStatus::Open,
            address: None,
            members: Vec::new(),
            attribute: None,
            side_effects: Vec::new(),
            last_good: self.recorded.previous(at).map(|previous| self.version(previous)),
            first_bad: Some(self.version(at)),
            resolved: None,
            began: Window::at(version.time),
            ended: Window::default(),
            state_value: None,
            real_value: None,
            sensitive_paths: Vec::new(),
            caused_by: self.history.author(at).map(str::to_owned),
            recorded_by: version.writer.actor.clone(),
            acknowledged: false,
            acknowledgement: None,
            summary: String::new(),
            evidence: Vec::new(),
            would_settle: None,
            advice: None,
            next: Some(self.history.command(&["diff", &self.history.short_id(at)])),
        }
    }

    /// Makes a finding about a whole resource or module.
    pub fn about_resource(&self, finding: &mut Finding, address: &str) {
        finding.id = finding_id(&[&finding.id, address]);
        finding.address = Some(address.to_owned());
    }

    /// Makes a finding about `edits`, the first being the main one. Each starts from the value held at `base`.
    ///
    /// Its id leaves out the kind and whatever else more evidence can change.
    pub fn about_edits(&self, finding: &mut Finding, address: &Address, edits: &[&Edit], base: usize) {
        let (main, least) = (edits[0], edits.iter().min_by_key(|edit| &edit.path).unwrap_or(&edits[0]));
        let since = &self.versions[self.arrival(address, &least.path, base).0];
        let mut value = least.after.as_ref().map(Value::scalars).unwrap_or_default();
        value.sort_unstable();
        finding.id =
            finding_id(&[&finding.state_id, address.as_str(), &least.path.to_string(), &since.id, &value.join(",")]);
        (finding.address, finding.attribute) = (Some(address.to_string()), Some(main.path.clone()));
        finding.side_effects = edits[1..].iter().map(|edit| edit.path.clone()).collect();
        finding.side_effects.dedup();
        finding.next = Some(self.history.command(&["trace", address.as_str(), &main.path.to_string()]));
    }

    /// A value in few words, with the address that owns each id in it.
    pub fn show(&self, value: &Option<Value>, about: &Address) -> String {
        let one = |value: &Value| {
            let owners = value.as_str().map(|id| self.owners(id)).unwrap_or_default();
            let text = shorten(&value.to_string(), VALUE_CHARS).into_owned();
            match owners.iter().find(|owner| owner.is_managed() && *owner != about) {
                Some(owner) if !owners.contains(about) => format!("{text} ({owner})"),
                _ => text,
            }
        };
        match value {
            None | Some(Value::Null) => "unset".into(),
            Some(Value::List(members)) => format!("[{}]", some_of(members.iter().map(one), MEMBERS)),
            Some(Value::Map(block)) => {
                one(&Value::Map(block.clone().into_iter().filter(|(_, value)| !value.is_zero()).collect()))
            }
            Some(value) => one(value),
        }
    }

    /// An edit's old and new value. Of two documents, only the parts that differ.
    pub fn contrast(&self, edit: &Edit, about: &Address) -> (String, String) {
        let is_document = edit.before.as_ref().is_some_and(|value| value.document().is_some());
        let (mut old, mut new) = (Vec::new(), Vec::new());
        let part = |path: &Path, value: &Value| format!("{path}: {}", shorten(&value.to_string(), VALUE_CHARS));
        for detail in details(self.recorded.differ, edit).iter().filter(|_| is_document) {
            match detail {
                Detail::Removed { path, value } => old.push(part(path, value)),
                Detail::Added { path, value } => new.push(part(path, value)),
                Detail::Changed { path, before, after } => {
                    old.push(part(path, before));
                    new.push(part(path, after));
                }
                _ => {}
            }
        }
        let excerpt = |parts: &[String]| {
            if parts.is_empty() { "{…}".into() } else { format!("{{… {} …}}", some_of(parts, 2)) }
        };
        match old.is_empty() && new.is_empty() {
            true => (self.show(&edit.before, about), self.show(&edit.after, about)),
            false => (excerpt(&old), excerpt(&new)),
        }
    }

    pub fn names_a_resource(&self, value: &Option<Value>) -> bool {
        value.iter().any(|value| value.scalars().iter().take(MEMBERS).any(|text| !self.owners(text).is_empty()))
    }

    /// The addresses that have had this id. They only adorn a finding, so a failed lookup gives none.
    pub fn owners(&self, id: &str) -> Vec<Address> {
        self.history.store.owners(self.history.state.row, id).unwrap_or_default()
    }
}
