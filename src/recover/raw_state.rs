//! A state file as text, in which instances are added or taken out and the header is set while every other byte stays.

use std::mem::discriminant;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::hinted;
use crate::sorting::Sorting;
use crate::terraform::{Address, Value, version4};

#[derive(Deserialize)]
pub struct RawState<'a> {
    #[serde(skip)]
    text: &'a str,
    #[serde(default)]
    version: Value,
    #[serde(borrow)]
    serial: Option<&'a RawValue>,
    #[serde(borrow)]
    lineage: Option<&'a RawValue>,
    #[serde(borrow)]
    resources: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ResourceHead<'a> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    provider: Option<String>,
    #[serde(borrow)]
    instances: &'a RawValue,
}

/// One entry of `resources`.
#[derive(Clone)]
pub struct RawResource<'a> {
    resource: Address,
    provider: Option<String>,
    text: &'a str,
    instances_text: &'a str,
    pub instances: Vec<(Address, &'a str)>,
}

pub struct StateEdit<'a> {
    /// Blocks that hold only the instances to add, which take the place of any at their addresses.
    pub additions: Vec<RawResource<'a>>,
    pub removed: HashSet<Address>,
    pub untainted: HashSet<Address>,
}

impl<'a> RawState<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Ok(Self { text, ..serde_json::from_str(text)? })
    }

    pub fn blocks(&self) -> Result<Vec<RawResource<'a>>> {
        if self.version.scalar_text() != Some("4") {
            bail!("it is not in state format 4, which Terraform 0.12 and later write");
        }
        let texts: Vec<&RawValue> = serde_json::from_str(self.resources.map_or("[]", RawValue::get))?;
        texts.into_iter().map(|text| RawResource::parse(text.get())).collect()
    }

    /// With this serial, and with this lineage if one is given.
    pub fn renumbered(&self, serial: u64, lineage: Option<&str>) -> Result<String> {
        let mut edits = vec![(self.serial.context("it has no serial")?.get(), serial.to_string())];
        if let Some(lineage) = lineage {
            edits.push((self.lineage.context("it has no lineage")?.get(), serde_json::to_string(lineage)?));
        }
        Ok(replaced(self.text, edits))
    }

    /// Terraform accepts blocks in any order.
    pub fn edited(&self, edit: StateEdit<'a>) -> Result<String> {
        let resources = self.resources.context("it has no list of resources")?.get();
        let added = edit.additions.iter().flat_map(|addition| &addition.instances);
        let mut unseen = edit.removed.clone();
        let mut leaving = edit.removed;
        leaving.extend(added.map(|(address, _)| address.clone()));
        let (mut blocks, mut places) = (Vec::<(RawResource, bool)>::new(), HashMap::default());
        for mut block in self.blocks()? {
            let is_concerned = |address: &Address| leaving.contains(address) || edit.untainted.contains(address);
            let is_edited = block.instances.iter().any(|(address, _)| is_concerned(address));
            block.instances.iter().for_each(|(address, _)| _ = unseen.remove(address));
            block.instances.retain(|(address, _)| !leaving.contains(address));
            places.insert(block.resource.clone(), blocks.len());
            blocks.push((block, is_edited));
        }
        if let Some(address) = unseen.iter().min() {
            bail!("{address} must be left out, and is not at that address there");
        }
        for addition in edit.additions {
            let Some(place) = places.get(&addition.resource) else {
                places.insert(addition.resource.clone(), blocks.len());
                blocks.push((addition, true));
                continue;
            };
            let (block, is_edited) = &mut blocks[*place];
            block.check_fit(&addition)?;
            block.instances.extend(addition.instances);
            *is_edited = true;
        }
        let mut texts = Vec::new();
        for (block, is_edited) in &blocks {
            if !is_edited {
                texts.push(block.text.to_owned());
            } else if !block.instances.is_empty() {
                texts.push(block.rewritten(&edit.untainted)?);
            }
        }
        Ok(replaced(self.text, vec![(resources, format!("[\n    {}\n  ]", texts.join(",\n    ")))]))
    }
}

impl<'a> RawResource<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let ResourceHead { module, mode, kind, name, provider, instances: list } = serde_json::from_str(text)?;
        let resource = version4::ResourceJson { module, mode, kind, name, instances: None }.address()?;
        let mut instances = Vec::new();
        for instance in serde_json::from_str::<Vec<&RawValue>>(list.get())? {
            let key: version4::ObjectKey = serde_json::from_str(instance.get())?;
            instances.push((key.address(&resource)?, instance.get()));
        }
        Ok(Self { resource, provider, text, instances_text: list.get(), instances })
    }

    /// The instances of one resource share a provider configuration, and a kind of key.
    fn check_fit(&self, addition: &Self) -> Result<()> {
        // Terraform and OpenTofu name the same provider in different registries.
        let provider = |block: &Self| block.provider.as_ref().map(|name| name.rsplit('/').next().map(str::to_owned));
        let kind_of_key = |block: &Self| block.instances.first().map(|(address, _)| address.key().map(discriminant));
        let hint = "write import blocks with -o FILE.tf, and give each the address that it has in the configuration";
        if provider(self) != provider(addition) {
            return Err(hinted(format!("{} uses another provider configuration now", self.resource), hint));
        }
        if kind_of_key(self).is_some_and(|kind| Some(kind) != kind_of_key(addition)) {
            return Err(hinted(format!("`count` or `for_each` of {} has changed", self.resource), hint));
        }
        Ok(())
    }

    fn rewritten(&self, untainted: &HashSet<Address>) -> Result<String> {
        let mut instances = self.instances.clone();
        instances.order_by(|a, b| a.0.cmp(&b.0));
        let mut texts = Vec::new();
        for (address, text) in instances {
            texts.push(if untainted.contains(&address) { without_taint(text)? } else { text.to_owned() });
        }
        let list = format!("[\n        {}\n      ]", texts.join(",\n        "));
        Ok(replaced(self.text, vec![(self.instances_text, list)]))
    }
}

/// Terraform takes an empty status for none.
fn without_taint(instance: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct WithStatus<'a> {
        #[serde(borrow)]
        status: Option<&'a RawValue>,
    }
    let status = serde_json::from_str::<WithStatus>(instance)?.status;
    Ok(replaced(instance, Vec::from_iter(status.map(|status| (status.get(), "\"\"".to_owned())))))
}

/// Each edit is a slice of `text`, and what takes its place.
fn replaced(text: &str, mut edits: Vec<(&str, String)>) -> String {
    let start_of = |part: &str| part.as_ptr() as usize - text.as_ptr() as usize;
    edits.order_by_key(|(part, _)| start_of(part));
    let (mut edited, mut copied) = (String::new(), 0);
    for (part, new) in edits {
        edited += &text[copied..start_of(part)];
        edited += &new;
        copied = start_of(part) + part.len();
    }
    edited + &text[copied..]
}
