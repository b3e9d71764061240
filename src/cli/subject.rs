//! Lets a resource's id or ARN stand wherever an address does.

use anyhow::Result;

use super::context::Context;
use crate::history::Catalogue;
use crate::store::{Access, Store};
use crate::terraform::AddressPattern;

impl Context {
    /// Turns each id or ARN into its address. If all of them are ids, only the states that have them stay selected.
    pub fn resolve_ids<'p>(&mut self, patterns: impl IntoIterator<Item = &'p mut AddressPattern>) -> Result<()> {
        let patterns: Vec<_> = patterns.into_iter().collect();
        if patterns.is_empty() {
            return Ok(());
        }
        let mut store = Store::open(&self.database, Access::Read, || ())?;
        if !store.is_masked()? {
            store = self.with_masking_finished(store)?;
        }
        let catalogue = Catalogue::new(&store);
        let (mut states, mut are_all_ids) = (Vec::new(), true);
        for pattern in patterns {
            let Some(found) = catalogue.identify(&self.states, pattern)? else {
                are_all_ids = false;
                continue;
            };
            let name = pattern.as_str();
            let place = match &found.states[..] {
                [state] if store.has_several_states()? => format!("{} in {}", found.address, state.name()),
                _ => found.address.to_string(),
            };
            match found.until {
                None => self.note(&format!("{name} is {place}")),
                Some(until) => self.warn(format!(
                    "{name} was {place} until {}. What that address holds after that is another object",
                    until.display(self.zone)
                )),
            }
            states.extend(found.states.into_iter().map(|state| state.url));
            *pattern = AddressPattern::new(found.address.as_str());
        }
        if are_all_ids {
            self.states = states;
        }
        drop(catalogue);
        self.reader.replace(Some(store));
        Ok(())
    }
}
