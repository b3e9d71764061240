//! Errors for an address or attribute that the history does not have, with what was probably meant.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{History, Stay};
use crate::error::hinted;
use crate::sentence::{Text, text};
use crate::store::{Object, Position};
use crate::terraform::{Address, AddressPattern, Path};
use crate::text::{closest, shell_word, some_of};

pub fn address_hint(pattern: &AddressPattern, known: &[Address]) -> Text {
    if pattern.as_str().bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
        return "this is not an address or a resource's id. A version goes after --at, and a finding's id after `tfhist diagnose`".into();
    }
    let blocks: BTreeSet<String> = known.iter().map(Address::block).collect();
    let instances = known.iter().map(Address::as_str).filter(|_| pattern.as_str().contains('['));
    let owner = known.iter().find(|address| pattern.as_str().starts_with(&format!("{address}.")));
    match (owner, closest(pattern.as_str(), blocks.iter().map(String::as_str).chain(instances))) {
        (Some(owner), _) => {
            let attribute = &pattern.as_str()[owner.as_str().len() + 1..];
            format!("an attribute is an argument of its own: {} {}", shell_word(owner.as_str()), shell_word(attribute))
                .into()
        }
        (None, Some(meant)) => format!("did you mean {}?", shell_word(meant)).into(),
        (None, None) => {
            "`tfhist show` lists the addresses, and `tfhist search TEXT` finds a resource by a part of its id".into()
        }
    }
}

impl History<'_> {
    pub(super) fn unknown_address(&self, pattern: &AddressPattern) -> Result<anyhow::Error> {
        let known: Vec<Address> = self.objects(None)?.into_iter().map(|object| object.address).collect();
        let cause = format!("no version of {} contains {}", self.state.name(), pattern.as_str());
        Ok(hinted(cause, address_hint(pattern, &known)))
    }

    /// For objects that the history has, but not in the version at `at`.
    pub(super) fn absent(&self, objects: &[Object], pattern: &AddressPattern, at: Position) -> Result<anyhow::Error> {
        let mut present = BTreeSet::new();
        for object in objects {
            present.extend(self.tenure(object)?.iter().filter(|(_, held)| held.is_some()).map(|(at, _)| *at));
        }
        let nearest = present.range(..at).next_back().or(present.first()).map(|at| self.short_id(*at));
        let trace = self.command(&["trace", pattern.as_str()]);
        Ok(hinted(
            format!("version {} of {} does not contain {}", self.short_id(at), self.state.name(), pattern.as_str()),
            text!(
                "try --at {nearest}; {trace} shows when it came and went",
                nearest = nearest.unwrap_or_default(),
                trace
            ),
        ))
    }

    /// Fails unless one of the objects has had the attribute at some time.
    pub fn check_attribute(&self, stays: &[Stay], attribute: &Path) -> Result<()> {
        let mut known = BTreeSet::new();
        for Stay { object, .. } in stays {
            for held in self.tenure(object)?.iter().rev().filter_map(|(_, held)| *held) {
                let instance = self.body(&object.address, held)?;
                if instance.attributes.at(&attribute.0).is_some() {
                    return Ok(());
                }
                known.extend(instance.attributes.entries().map(|(name, _)| name.to_string()));
                known.extend(instance.attributes.leaves().iter().map(|(path, _)| path.to_string()));
            }
        }
        let hint = match closest(&attribute.to_string(), known.iter().map(String::as_str)) {
            Some(meant) => format!("did you mean {}?", shell_word(meant)),
            None => format!("it has {}", some_of(&known, 12)),
        };
        let addresses = some_of(stays.iter().map(|stay| &stay.object.address), 2);
        Err(hinted(format!("no version of {addresses} has the attribute {attribute}"), hint))
    }
}
