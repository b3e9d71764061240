//! The values that a finding leaves wrong, each beside what the state holds today, and which of them no refresh reads.

use super::case::Case;
use super::finding::OpenValue;
use super::folding::{Incident, Strand};
use crate::correlate::Position;
use crate::diff::Change;
use crate::secrets::is_credential;
use crate::terraform::{Path, Value};
use crate::text::some_of;
use crate::timeline::{Cause, Doubt, Layout, Unit, is_never_read_back, value_at};

/// Whether a refresh leaves this value in the state, whatever is real.
pub fn is_unread(kind: &str, path: &Path, value: &Value) -> bool {
    is_never_read_back(kind, path) || (value.holds_secret() && is_credential(kind, path))
}

pub fn changes_unread_value(change: &Change) -> bool {
    let mut values = change.edit.before.iter().chain(&change.edit.after);
    values.any(|value| is_unread(change.address.kind(), &change.edit.path, value))
}

/// How to make Terraform send such a value, which it believes to be set.
pub fn how_to_send_again(path: &Path, value: &Value) -> &'static str {
    if path.keys().any(|name| name.contains("_wo_")) {
        "Raise the number again, and apply."
    } else if value.holds_secret() {
        "Give it a new value, and apply."
    } else {
        "Apply another value, and then the one that you want."
    }
}

impl Case<'_> {
    pub fn open_values(&self, incident: &Incident) -> Vec<OpenValue> {
        let main = incident.main().first;
        let is_its_own_change = |strand: &&Strand| {
            let found = strand.first;
            let only_followed = found.cause == Cause::Outside && main.call.is_some() && found.call.is_none();
            let is_side_effect = only_followed || matches!(found.doubt, Some(Doubt::NobodySetsIt | Doubt::MayBeEcho));
            found.unit.path() == main.unit.path() || !is_side_effect
        };
        let open = incident.strands.iter().filter(|strand| strand.last.end().is_none());
        open.filter(is_its_own_change).map(|strand| self.open_value(strand)).collect()
    }

    fn open_value(&self, strand: &Strand) -> OpenValue {
        let (found, resource) = (strand.first, &strand.chronicle.resource);
        let now = self.history.current().map(Position);
        let held = now.and_then(|now| resource.instance(self.recorded, now));
        let today = held.and_then(|held| self.value_of(&found.unit, resource.kind(), &held.attributes));
        let known = [Some(&found.state_value), Some(&strand.last.state_value), strand.last.real_value.as_ref()];
        let is_known = |today: &Value| known.iter().any(|value| self.same(&value.cloned(), &Some(today.clone())));
        let root = found.unit.path().and_then(Path::root);
        let configured = strand.chronicle.configured_for(found);
        let is_configured = configured.map(|names| names.iter().any(|name| Some(name.as_str()) == root));
        OpenValue {
            address: resource.address_at(now).clone(),
            unit: found.unit.clone(),
            recorded: found.state_value.clone(),
            real: strand.last.real_value.clone(),
            is_outdated: strand.last.real_value.is_some() && today.is_some_and(|today| !is_known(&today)),
            is_unread: found.unit.path().is_some_and(|path| is_unread(resource.kind(), path, &found.state_value)),
            is_configured: if strand.last.is_contested { Some(true) } else { is_configured },
        }
    }

    fn value_of(&self, unit: &Unit, kind: &str, attributes: &Value) -> Option<Value> {
        let value = value_at(attributes, unit.path()?);
        let Unit::Member { set, key } = unit else { return Some(value) };
        let layout = Layout::new(self.recorded.differ, kind);
        Some(layout.members(set, value.items(), attributes.text_of("id")).remove(key).unwrap_or_default())
    }

    /// For a state that has lost these changes to older content.
    pub fn advice_for_outdated<'c>(&self, undone: impl IntoIterator<Item = &'c Change>) -> String {
        let undone = undone.into_iter().filter(|change| change.address.is_managed() && !change.edit.noise);
        let (unread, others): (Vec<&Change>, Vec<&Change>) = undone.partition(|change| changes_unread_value(change));
        let mut advice = String::from("The state is out of date.");
        if unread.is_empty() || !others.is_empty() {
            advice += " Refresh it, and put back the resources that it lost.";
        }
        if !unread.is_empty() {
            let paths = some_of(unread.iter().map(|change| &change.edit.path), 3);
            advice += &format!(" No refresh reads {paths} back, so the next apply sends what the configuration has.");
        }
        advice
    }
}
