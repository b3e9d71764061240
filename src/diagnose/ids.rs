//! A finding's id, which never changes once it has been given.
//!
//! A detector works out an id from what the finding is about, so that two databases with the same record agree. More evidence
//! or masking can change that id. So each id that is given is stored under the finding's *keys*, and a finding that has a known
//! key keeps that key's id. Its best keys are its *anchors*: the calls, readings and versions that show it, which hold no value.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use sha2::Digest;

use super::case::Case;
use super::finding::{Aliases, Finding};
use super::statement::Kind;
use crate::diff::Edit;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::{Address, Path, Value};

/// Each key with the id that it stands for. An anchor starts with `~`, so that nothing that a user types can match it.
pub type FindingKeys = BTreeMap<String, String>;

pub fn finding_id(parts: &[&str]) -> String {
    hex::encode(&sha2::Sha256::digest(parts.join("\0"))[..5])
}

impl Case<'_> {
    /// Of a finding about the version at `at` as a whole.
    pub fn id_at(&self, kind: Kind, at: Position) -> String {
        finding_id(&[&self.history.state.url, kind.as_str(), &self.versions[at].id, &self.versions[at].etag])
    }

    /// The id is that of the edit whose path sorts first. Less evidence can show fewer of them, and so give another's.
    pub fn identify(&self, finding: &mut Finding, address: &Address, edits: &[&Edit], base: Position) {
        if let Some(least) = edits.iter().min_by_key(|edit| &edit.path) {
            finding.id = self.id_of_edit(address, least, base);
        }
        finding.aliases.ids.extend(edits.iter().map(|edit| self.id_of_edit(address, edit, base)));
    }

    pub fn id_of_edit(&self, address: &Address, edit: &Edit, base: Position) -> String {
        let since = &self.versions[self.arrival(address, &edit.path, base)];
        let mut value = edit.after.as_ref().map(Value::scalars).unwrap_or_default();
        value.order();
        finding_id(&[&self.history.state.url, address.as_str(), &edit.path.to_string(), &since.id, &value.join(",")])
    }

    pub fn id_of_deletion(&self, address: &Address, base: Position) -> String {
        let created = &self.versions[self.arrival(address, &Path::default().key("id"), base)];
        finding_id(&[&self.history.state.url, address.as_str(), &created.id])
    }

    /// `witness` names what shows that the attribute went wrong. Masking can change an address, and leaves its row.
    pub fn anchor(&self, address: &Address, attribute: Option<&Path>, witness: &str) -> String {
        let object = self.history.or_nothing(self.history.object_at(address));
        let object = object.map_or(address.to_string(), |object| object.row.to_string());
        format!("~{}", finding_id(&[&object, attribute.and_then(Path::root).unwrap_or_default(), witness]))
    }
}

impl Finding {
    /// Makes it another finding than one about the same values, so that it takes over no acknowledgement.
    pub(super) fn set_apart_as(&mut self, name: &str) {
        self.id = finding_id(&[&self.id, name]);
        let absorbed_anchors = std::mem::take(&mut self.aliases.anchors);
        let anchors = absorbed_anchors.iter().map(|anchor| format!("~{}", finding_id(&[anchor, name]))).collect();
        self.aliases = Aliases { ids: Vec::new(), anchors, absorbed_anchors };
    }
}

/// Gives each finding its id, and brings `keys` up to date. An id that was `acknowledged` has been given too.
///
/// Findings claim known ids in three rounds: by their anchors, by the id that was worked out for them, and by their other ids.
/// Where findings have become one, it takes an id that was acknowledged, and the other ids become keys of it.
pub fn give_ids(findings: &mut [Finding], keys: &mut FindingKeys, acknowledged: &[&str]) {
    tell_repeats_apart(findings);
    drop_shared_anchors(findings);
    for id in acknowledged {
        keys.entry((*id).to_owned()).or_insert_with(|| (*id).to_owned());
    }
    let mut given: Vec<Option<String>> = vec![None; findings.len()];
    let mut taken = HashSet::<String>::default();
    let rounds: [fn(&Finding) -> &[String]; 3] = [
        |finding| &finding.aliases.anchors,
        |finding| std::slice::from_ref(&finding.id),
        |finding| &finding.aliases.ids,
    ];
    for keys_of in rounds {
        for (finding, given) in findings.iter().zip(&mut given).filter(|(_, given)| given.is_none()) {
            let free = keys_of(finding).iter().filter_map(|key| keys.get(key)).filter(|id| !taken.contains(*id));
            *given = free.min_by_key(|id| !acknowledged.contains(&id.as_str())).cloned();
            taken.extend(given.clone());
        }
    }
    for (finding, given) in findings.iter_mut().zip(given) {
        let mut id = given.clone().unwrap_or_else(|| finding.id.clone());
        while given.is_none() && !taken.insert(id.clone()) {
            id = finding_id(&[&id]);
        }
        finding.aliases.ids.insert(0, std::mem::replace(&mut finding.id, id));
    }
    note_keys(findings, keys, &taken);
}

/// `live` are the ids that findings have now.
fn note_keys(findings: &[Finding], keys: &mut FindingKeys, live: &HashSet<String>) {
    let mut heirs = HashMap::<String, &str>::default();
    for Finding { id, aliases, .. } in findings {
        let known = aliases.anchors.iter().chain(&aliases.absorbed_anchors).filter_map(|anchor| keys.get(anchor));
        heirs.extend(known.filter(|former| !live.contains(*former)).map(|former| (former.clone(), id.as_str())));
    }
    for id in keys.values_mut() {
        if let Some(heir) = heirs.get(id) {
            *id = (*heir).to_owned();
        }
    }
    for Finding { id, aliases, .. } in findings.iter().rev() {
        keys.extend(aliases.anchors.iter().chain(&aliases.ids).map(|key| (key.clone(), id.clone())));
    }
    keys.extend(live.iter().map(|id| (id.clone(), id.clone())));
}

/// The same thing can happen twice to an attribute whose value in the state never changes.
fn tell_repeats_apart(findings: &mut [Finding]) {
    let mut seen = HashMap::<String, usize>::default();
    for finding in findings {
        let others = &mut finding.aliases.ids;
        others.retain(|other| *other != finding.id);
        others.order();
        others.dedup();
        for id in std::iter::once(&mut finding.id).chain(others) {
            let repeats = *seen.entry(id.clone()).and_modify(|repeats| *repeats += 1).or_default();
            if repeats > 0 {
                *id = finding_id(&[id, &repeats.to_string()]);
            }
        }
    }
}

/// One refresh can show the changes of two people to one set, and then says nothing of which finding is which.
fn drop_shared_anchors(findings: &mut [Finding]) {
    let mut holders = HashMap::<String, BTreeSet<usize>>::default();
    for (index, finding) in findings.iter().enumerate() {
        for anchor in &finding.aliases.anchors {
            holders.entry(anchor.clone()).or_default().insert(index);
        }
    }
    for finding in findings {
        finding.aliases.anchors.retain(|anchor| holders[anchor].len() == 1);
    }
}
