//! Keeps a sensitive structure in the state's spelling throughout a plan.
//!
//! A refresh turns null into "" and puts sets in another order. In the clear that is seen to mean nothing, but once the
//! structure is masked, only two different fingerprints are left.

use foldhash::HashMap;

use crate::diff::canonical;
use crate::terraform::{Address, Path, PathStep, Value};

/// For each resource and sensitive path, the spelling that the plan first gave, which is the state's.
#[derive(Default)]
pub struct Respellings(HashMap<(Address, Path), Value>);

impl Respellings {
    /// A resource's drift must come before its planned change.
    pub fn undo(&mut self, address: &Address, secrets: &[Path], before: &mut Value, after: &mut Value) {
        for path in secrets {
            let Some(old) = before.at(&path.0).filter(Value::is_container) else { continue };
            let stored = self.0.entry((address.clone(), path.clone())).or_insert(old);
            for side in [&mut *before, &mut *after] {
                if let Some(value) = at_mut(side, &path.0)
                    && value != stored
                    && canonical(value) == canonical(stored)
                {
                    *value = stored.clone();
                }
            }
        }
    }
}

fn at_mut<'v>(value: &'v mut Value, steps: &[PathStep]) -> Option<&'v mut Value> {
    let Some((step, rest)) = steps.split_first() else { return Some(value) };
    match (value, step) {
        (Value::Map(map), PathStep::Key(key)) => at_mut(map.get_mut(key)?, rest),
        (Value::List(list), PathStep::Index(index)) => at_mut(list.to_mut().get_mut(*index)?, rest),
        _ => None,
    }
}
