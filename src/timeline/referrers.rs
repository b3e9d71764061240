//! Which resources refer to which.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::inputs::Inputs;
use super::resource::{ResourceIndex, Resources};
use crate::diff::Action;
use crate::terraform::{Value, is_real_id};

/// For the hash of each top-level string, the resources that hold it. That takes a body of each, so it is built only
/// when it is first needed.
pub struct Referrers<'a> {
    inputs: Inputs<'a>,
    resources: &'a Resources,
    holders: OnceCell<HashMap<u64, BTreeSet<ResourceIndex>>>,
    hasher: RandomState,
}

impl<'a> Referrers<'a> {
    pub fn new(inputs: Inputs<'a>, resources: &'a Resources) -> Self {
        Self { inputs, resources, holders: OnceCell::new(), hasher: RandomState::default() }
    }

    /// The resources that hold the id, ARN or name in these attributes. Their own resource is one of them.
    pub fn of(&self, attributes: &Value) -> BTreeSet<ResourceIndex> {
        let holders = self.holders.get_or_init(|| self.index());
        let names = ["id", "arn", "name"].into_iter().filter_map(|name| attributes.text_of(name));
        names.filter_map(|name| holders.get(&self.hasher.hash_one(name))).flatten().copied().collect()
    }

    fn index(&self) -> HashMap<u64, BTreeSet<ResourceIndex>> {
        let mut holders = HashMap::<u64, BTreeSet<ResourceIndex>>::default();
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
                for text in values.filter_map(Value::as_str).filter(|text| is_real_id(text)) {
                    holders.entry(self.hasher.hash_one(text)).or_default().insert(index);
                }
            }
        }
        holders
    }
}
