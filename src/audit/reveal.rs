//! Puts secrets back for `--show-sensitive`, by finding the value in the original that has their fingerprint.

use anyhow::Result;
use foldhash::HashMap;

use super::Originals;
use crate::diff::Change;
use crate::store::Position;
use crate::terraform::{Address, Fingerprint, Marked, Value, read_whole};

pub struct Revealer<'a> {
    originals: Originals<'a>,
    known: HashMap<Fingerprint, Value>,
    /// The last version that was read.
    parsed: Option<(Position, HashMap<Address, Value>)>,
}

impl<'a> Revealer<'a> {
    pub fn new(originals: Originals<'a>) -> Self {
        Self { originals, known: HashMap::default(), parsed: None }
    }

    /// `value` is part of what `address` holds in the version at `at`.
    pub fn reveal(&mut self, value: &mut Value, address: &Address, at: Position) -> Result<()> {
        restore(value, &self.known);
        if !value.holds_secret() {
            return Ok(());
        }
        let instances = match self.parsed.take().filter(|(parsed, _)| *parsed == at) {
            Some((_, instances)) => instances,
            None => {
                let all = read_whole(&self.originals.plain(at)?)?.1.into_iter();
                let keys = self.originals.history.store.secret_keys()?;
                all.map(|Marked { address, instance, .. }| (keys.mask(&address), instance.attributes)).collect()
            }
        };
        instances.get(address).into_iter().for_each(|attributes| self.learn(attributes));
        self.parsed = Some((at, instances));
        restore(value, &self.known);
        Ok(())
    }

    /// `moved_from` is where the instance was in the version at `from`, if not at the change's own address.
    pub fn reveal_change(
        &mut self,
        change: &mut Change,
        moved_from: Option<&Address>,
        from: Option<Position>,
        to: Position,
    ) -> Result<()> {
        if let (Some(before), Some(from)) = (&mut change.edit.before, from) {
            self.reveal(before, moved_from.unwrap_or(&change.address), from)?;
        }
        change.edit.after.as_mut().map_or(Ok(()), |after| self.reveal(after, &change.address, to))
    }

    fn learn(&mut self, value: &Value) {
        self.known.insert(self.originals.history.store.key.of_value(value), value.clone());
        value.items().iter().chain(value.entries().map(|(_, inner)| inner)).for_each(|inner| self.learn(inner));
        value.document().iter().for_each(|document| self.learn(document));
    }
}

fn restore(value: &mut Value, known: &HashMap<Fingerprint, Value>) {
    match value {
        Value::Secret(fingerprint) | Value::Document(fingerprint, _) | Value::Text(fingerprint, _) => {
            if let Some(clear) = known.get(fingerprint) {
                *value = clear.clone();
            }
        }
        Value::List(items) => items.to_mut().iter_mut().for_each(|item| restore(item, known)),
        Value::Map(map) => map.values_mut().for_each(|inner| restore(inner, known)),
        _ => {}
    }
}
