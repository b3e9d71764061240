//! Follows secrets from state to state through `terraform_remote_state`.
//!
//! Terraform drops an output's mark when another state reads it. So each value that a data source has read is compared with
//! the outputs of the same name. They are linked if the data source's settings point to that output's state, or if the two
//! have had the same value, which their fingerprints show even where one is masked. The side that still has the value in the
//! clear then learns the other side's secrets in it, and is scrubbed like any state that learns of a secret late.
//!
//! All of this works from what is stored, so it does not matter which state came first. A scrub that masks another output
//! makes it due again, and so a secret follows a chain of states to its end.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use crate::history::located_producer;
use crate::secrets::Redactor;
use crate::store::{Chore, Store};
use crate::terraform::{Address, Fingerprint, Instance, Mode, Path, REMOTE_STATE, Value};

/// Whether a value can pass between states at this address.
pub fn is_link(address: &Address) -> bool {
    address.mode() == Mode::Output || address.kind() == REMOTE_STATE
}

/// Whether this new content can have brought a secret from another state, or can pass one on.
pub fn may_share_a_secret(store: &Store, address: &Address, instance: &Instance) -> Result<bool> {
    let mut is_secret = false;
    for (name, value) in shared_values(address, instance) {
        if value.holds_secret() {
            store.note_secret_output(name)?;
        }
        is_secret = is_secret || store.is_secret_output(name)?;
    }
    Ok(is_secret)
}

/// An output's value, or those that a data source has read, each with the output's name.
fn shared_values<'a>(address: &'a Address, instance: &'a Instance) -> Vec<(&'a str, &'a Value)> {
    if address.mode() == Mode::Output {
        return vec![(address.name(), &instance.attributes)];
    }
    outputs_read(instance).1.entries().map(|(name, value)| (name.as_str(), value)).collect()
}

/// Before Terraform 0.12, the outputs were the data source's own attributes.
fn outputs_read(instance: &Instance) -> (Path, &Value) {
    match instance.attributes.get("outputs") {
        Some(outputs) => (Path::default().key("outputs"), outputs),
        None => (Path::default(), &instance.attributes),
    }
}

pub fn share_secrets(store: &Store) -> Result<()> {
    store.set_due(Chore::ShareSecrets, false)?;
    let mut has_secret = false;
    for object in store.outputs_and_remote_states()? {
        store.each_body(object.row, |_, text| {
            has_secret |= may_share_a_secret(store, &object.address, &Store::parse_body(text)?)?;
            Ok(())
        })?;
    }
    if !has_secret {
        return Ok(());
    }
    let mut sharing = Sharing { store, outputs: HashMap::default(), redactors: HashMap::default() };
    for reader in store.states_with_remote_state()? {
        for object in store.remote_states_in(reader)? {
            store
                .each_body(object.row, |_, text| sharing.follow(reader, &object.address, &Store::parse_body(text)?))?;
        }
    }
    for (state, mut redactor) in sharing.redactors {
        store.add_knowledge(state, &redactor.take_learned())?;
    }
    Ok(())
}

/// One output of one state, through its whole history.
struct Output {
    state: i64,
    values: HashMap<Fingerprint, Value>,
    /// Whether any of them is masked as a whole.
    is_masked: bool,
}

/// One value that a data source has read.
struct SharedValue<'a> {
    state: i64,
    data_source: &'a Address,
    path: Path,
    value: &'a Value,
}

struct Sharing<'a> {
    store: &'a Store,
    /// By name.
    outputs: HashMap<String, Rc<Vec<Output>>>,
    /// By state.
    redactors: HashMap<i64, Redactor>,
}

impl Sharing<'_> {
    fn follow(&mut self, reader: i64, data_source: &Address, instance: &Instance) -> Result<()> {
        let producer = located_producer(self.store, reader, instance)?;
        let (base, read) = outputs_read(instance);
        for (name, value) in read.entries().filter(|(_, value)| !value.is_empty()) {
            if !self.store.is_secret_output(name)? {
                continue;
            }
            let reading = SharedValue { state: reader, data_source, path: base.key(name), value };
            let fingerprint = self.store.key.of_value(value);
            for output in self.outputs_called(name)?.iter().filter(|output| output.state != reader) {
                let same = output.values.get(&fingerprint);
                if output.is_masked && (same.is_some() || producer == Some(output.state)) {
                    self.mark(&reading, output.state)?;
                }
                if let Some(given) = same.filter(|given| *given != value) {
                    self.exchange(&reading, output.state, given)?;
                }
            }
        }
        Ok(())
    }

    /// Masks what the data source reads from a masked output in every version, unless that is only a name.
    fn mark(&mut self, reading: &SharedValue, producer: i64) -> Result<()> {
        let producer = self.redactor(producer)?;
        let is_only_names =
            !reading.value.holds_secret() && reading.value.scalars().iter().all(|text| producer.is_identity(text));
        if !is_only_names {
            self.redactor(reading.state)?.learn_marks(reading.data_source, std::slice::from_ref(&reading.path));
        }
        Ok(())
    }

    /// `given` is the same value as the reading's, and is masked in another way.
    fn exchange(&mut self, reading: &SharedValue, producer: i64, given: &Value) -> Result<()> {
        let downstream = self.redactor(producer)?.secrets_in(reading.value);
        let upstream = self.redactor(reading.state)?.generated_secrets_in(given);
        self.redactor(reading.state)?.learn_secrets(downstream);
        self.redactor(producer)?.learn_secrets(upstream);
        Ok(())
    }

    fn redactor(&mut self, state: i64) -> Result<&mut Redactor> {
        Ok(match self.redactors.entry(state) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(self.store.redactor(Some(state))?),
        })
    }

    fn outputs_called(&mut self, name: &str) -> Result<Rc<Vec<Output>>> {
        if let Some(outputs) = self.outputs.get(name) {
            return Ok(outputs.clone());
        }
        let (store, address, mut outputs) = (self.store, Address::output(name), Vec::new());
        for state in store.states_with_address(&address)? {
            let Some(object) = store.object_at(state, &address)? else { continue };
            let mut values = HashMap::default();
            store.each_body(object, |_, text| {
                let value = Store::parse_body(text)?.attributes.get("value").cloned().unwrap_or_default();
                values.insert(store.key.of_value(&value), value);
                Ok(())
            })?;
            let is_masked = values.values().any(|value| matches!(value, Value::Secret(_)));
            outputs.push(Output { state, values, is_masked });
        }
        Ok(self.outputs.entry(name.to_owned()).or_insert(Rc::new(outputs)).clone())
    }
}
