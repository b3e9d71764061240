//! Which resources refer to which.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::inputs::Inputs;
use super::resource::{ResourceIndex, Resources};
use crate::diff::Action;
use crate::terraform::{Fingerprint, Value, is_real_id};

/// For the fingerprint of each top-level string, the resources that hold it. That takes a body of each, so it is built only
/// when it is first needed.
pub struct Referrers<'a> {
    inputs: Inputs<'a>,
    resources: &'a Resources,
    holders: OnceCell<HashMap<Fingerprint, BTreeSet<ResourceIndex>>>,
}

impl<'a> Referrers<'a> {
    pub fn new(inputs: Inputs<'a>, resources: &'a Resources) -> Self {
        Self { inputs, resources, holders: OnceCell::new() }
    }

    /// The resources that hold the id, ARN or name in these attributes. Their own resource is one of them.
    pub fn of(&self, attributes: &Value) -> BTreeSet<ResourceIndex> {
        let holders = self.holders.get_or_init(|| self.index());
        let names = ["id", "arn", "name"].into_iter().filter_map(|name| attributes.get(name));
        names
            .filter_map(|name| holders.get(&self.inputs.recorded.differ.fingerprint(name)))
            .flatten()
            .copied()
            .collect()
    }

    fn index(&self) -> HashMap<Fingerprint, BTreeSet<ResourceIndex>> {
        let mut holders = HashMap::<Fingerprint, BTreeSet<ResourceIndex>>::default();
        for (index, resource) in self.resources.iter() {
            let mut positions = BTreeSet::new();
            for changed in resource.changes(self.inputs.changes) {
                if matches!(changed.change.action, Action::Create | Action::Replace) {
                    positions.insert(changed.at);
                }
            }
            positions.extend(self.inputs.recorded.positions().next_back());
            for instance in positions.into_iter().filter_map(|at| resource.instance(self.inputs.recorded, at)) {
                let values = instance.attributes.entries().flat_map(|(_, value)| value.items().iter().chain([value]));
                for name in values.filter(|value| value.mask().is_some() || value.as_str().is_some_and(is_real_id)) {
                    holders.entry(self.inputs.recorded.differ.fingerprint(name)).or_default().insert(index);
                }
            }
        }
        holders
    }
}
